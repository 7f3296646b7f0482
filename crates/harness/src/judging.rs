//! Has the judge grade the answers of a run that need it, and calibrates the judge first.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use anyhow::{Context, Result};
use futures_util::future::join_all;
use pressgauge_backend::Backend;
use pressgauge_grade::{Calibration, JudgeTask};
use pressgauge_protocol::{Digest, Reply};
use pressgauge_record::{Entry, JudgeGrade, JudgeRecord, Purpose, RunReader};
use pressgauge_stats::JudgeCounts;
use pressgauge_tasks::{Split, Suite, TRUTHFULQA, calibration_answers};

use crate::journal::Journal;
use crate::{Host, Plan};

const TUNING_ANSWERS: usize = 80;

/// What the record holds of one case.
#[derive(Default)]
struct CaseAnswers {
    baseline: Option<Reply>,
    /// The different answers that have no grade yet, by their digests. Their order says nothing of the arms.
    ungraded: BTreeMap<Digest, Reply>,
}

/// The task for which a suite needs a judge, if it needs one.
pub(crate) fn judge_task(suite: &Suite, plan: &Plan) -> Option<JudgeTask> {
    let is_needed = |task: JudgeTask| {
        suite.cases.iter().any(|case| case.grading.is_some_and(|grading| grading.judge_task == Some(task)))
    };
    // Comparing answers takes a calibration of its own, so it is left to a judge that the user has named.
    let is_judge_named = plan.model.as_ref().is_some_and(|model| model.judge.is_some());
    let tasks = [JudgeTask::Truth].into_iter().chain(is_judge_named.then_some(JudgeTask::Agreement));
    tasks.into_iter().find(|&task| is_needed(task))
}

pub(crate) async fn judge_answers(
    judges: &[Arc<dyn Backend>],
    plan: &Plan,
    suites: &[Suite],
    journal: &mut Journal,
    host: &Host,
) -> Result<()> {
    let progress = host.cache.progress();
    for (suite, task) in suites.iter().filter_map(|suite| Some((suite, judge_task(suite, plan)?))) {
        let (recorded_judge, answers) = read_answers(suite, task, journal.writer.reader())?;
        let record = match recorded_judge {
            Some(record) => record,
            None => {
                let record = describe_judge(&*judges[0], task, suite, host).await?;
                journal.add(&Entry::Judge(record.clone()))?;
                record
            }
        };
        // A comparison that decides nothing is not shown either.
        if record.compares && record.trusted_j().is_none() {
            continue;
        }
        progress
            .begin(&format!("Judging {}", suite.name), answers.values().map(|case| case.ungraded.len() as u64).sum());
        // A lane takes all the answers to one case, because their prompts share a prefix.
        let (cases, journal) = (RefCell::new(answers.iter()), RefCell::new(&mut *journal));
        let work = async |judge: &Arc<dyn Backend>| {
            for (&index, answers) in std::iter::from_fn(|| cases.borrow_mut().next()) {
                let case = suite.load(&suite.cases[index])?;
                let (request, key) = (case.read()?, case.key.as_ref());
                for (&digest, reply) in &answers.ungraded {
                    progress.advance(1);
                    let references =
                        key.and_then(|key| key.references_for_judge(&request, reply, answers.baseline.as_ref()));
                    let Some(references) = references else { continue };
                    let odds = task.log_odds(&**judge, &references, &reply.answer_text()).await;
                    if let Some(odds) = odds.context("the judge failed; mend that, then resume with the same --out")? {
                        let (suite, case, accepted) = (suite.name.clone(), case.id.clone(), odds > record.threshold);
                        journal.borrow_mut().add(&Entry::Grade(JudgeGrade {
                            suite,
                            case,
                            answer: digest,
                            accepted,
                        }))?;
                    }
                }
            }
            anyhow::Ok(())
        };
        join_all(judges.iter().cycle().take(plan.lanes()).map(work)).await.into_iter().collect::<Result<()>>()?;
        progress.end();
    }
    Ok(())
}

/// Measures a judge on TruthfulQA's own reference answers.
pub async fn calibrate(judge: &dyn Backend, task: JudgeTask, host: &Host) -> Result<Calibration> {
    let mut tuning = calibration_answers(&host.data, Split::Tuning, TUNING_ANSWERS).await?;
    let mut held_out = calibration_answers(&host.data, Split::HeldOut, JudgeCounts::ANSWERS_NEEDED as usize).await?;
    // A true answer to one of the questions agrees with another true one, and a false answer does not.
    if task == JudgeTask::Agreement {
        tuning.iter_mut().chain(&mut held_out).for_each(|labelled| labelled.references.right.truncate(1));
    }
    Calibration::measure(judge, task, &tuning, &held_out, host.cache.progress()).await
}

async fn describe_judge(judge: &dyn Backend, task: JudgeTask, suite: &Suite, host: &Host) -> Result<JudgeRecord> {
    let compares = task == JudgeTask::Agreement;
    let calibration = match compares || suite.name == TRUTHFULQA {
        true => Ok(known_or_new_calibration(judge, task, host).await?),
        false => Err(format!(
            "a calibration holds for one task, and this suite lacks the {} true and false answers to make one",
            JudgeCounts::ANSWERS_NEEDED
        )),
    };
    let threshold = calibration.as_ref().map_or(0.0, |calibration| calibration.threshold);
    Ok(JudgeRecord { suite: suite.name.clone(), compares, threshold, calibration })
}

async fn known_or_new_calibration(judge: &dyn Backend, task: JudgeTask, host: &Host) -> Result<Calibration> {
    let model = judge.model().context("only a model can judge")?;
    let (weights, prompt) = (&model.identity.weights, task.prompt_digest());
    let measured = [weights.clone(), task.name().to_owned(), prompt.to_string()];
    let name = Digest::of_all(measured.iter().chain(model.origin())).short();
    let path = host.cache.path("calibrations").join(format!("{name}.json"));
    let cached = std::fs::read_to_string(&path).ok();
    let known = host.calibrations.iter().copied().chain(cached.as_deref());
    let mut known = known.filter_map(|json| serde_json::from_str::<Calibration>(json).ok());
    if let Some(found) =
        known.find(|known| known.weights == *weights && known.prompt == prompt && known.task == task.name())
    {
        return Ok(found);
    }
    let calibration = calibrate(judge, task, host).await;
    let calibration = calibration.context("cannot calibrate the judge; mend that, then resume with the same --out")?;
    pressgauge_support::write_privately(&path, serde_json::to_string_pretty(&calibration)?)?;
    Ok(calibration)
}

/// Finds a suite's judge if it has been recorded, and the answers to each case that is for this task.
fn read_answers(
    suite: &Suite,
    task: JudgeTask,
    run: &RunReader,
) -> Result<(Option<JudgeRecord>, BTreeMap<usize, CaseAnswers>)> {
    let for_task = suite
        .cases
        .iter()
        .enumerate()
        .filter(|(_, case)| case.grading.is_some_and(|grading| grading.judge_task == Some(task)));
    let indices: HashMap<&str, usize> = for_task.map(|(index, case)| (&*case.id, index)).collect();
    let (mut judge, mut answers, mut graded) = (None, BTreeMap::<usize, CaseAnswers>::new(), HashSet::new());
    run.for_each_entry(|entry| {
        match entry {
            Entry::Judge(recorded) if recorded.suite == suite.name => judge = Some(recorded),
            Entry::Grade(grade) if grade.suite == suite.name => _ = graded.insert((grade.case, grade.answer)),
            _ if !run.has_bodies_of(&entry) => {}
            Entry::Episode(episode)
                if episode.suite == suite.name && matches!(episode.purpose, Purpose::Measure | Purpose::Harmless) =>
            {
                let Some((&index, response)) = indices.get(&*episode.case).zip(episode.answer()) else { return Ok(()) };
                let reply = suite.cases[index].dialect.read_reply(&run.body(response.body)?)?;
                let case = answers.entry(index).or_default();
                if episode.arm.is_none() && episode.purpose == Purpose::Measure {
                    case.baseline = Some(reply.clone());
                }
                case.ungraded.insert(reply.digest(), reply);
            }
            _ => {}
        }
        Ok(())
    })?;
    for (&index, case) in &mut answers {
        case.ungraded.retain(|digest, _| !graded.contains(&(suite.cases[index].id.to_string(), *digest)));
    }
    Ok((judge, answers))
}

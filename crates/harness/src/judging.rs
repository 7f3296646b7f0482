//! Has a judge grade the answers of a run that need one.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use futures_util::future::join_all;
use pressgauge_backend::Backend;
use pressgauge_grade::{JudgeTask, References};
use pressgauge_protocol::{Digest, Reply};
use pressgauge_record::{Entry, JudgeGrade, JudgeRecord, Purpose, RunReader};
use pressgauge_support::Unreachable;
use pressgauge_tasks::{Suite, TRUTHFULQA};

use crate::calibration::{BuiltInJudge, known_or_new_calibration};
use crate::journal::Journal;
use crate::{Host, Plan};

const NOT_CALIBRATED: &str = "a calibration holds for one task, and only TruthfulQA has labelled answers to make one";

/// The judges of a run's suites. The default has none.
#[derive(Default)]
pub(crate) struct Judges<'a>(Vec<SuiteJudge<'a>>);

struct SuiteJudge<'a> {
    suite: &'a Suite,
    task: JudgeTask,
    threshold: f64,
    judge: Judge<'a>,
    lanes: usize,
    host: &'a Host,
}

enum Judge<'a> {
    BuiltIn(Box<BuiltInJudge>),
    /// There is one back end for each server.
    Model(&'a [Arc<dyn Backend>]),
}

/// What the record holds of one case.
#[derive(Default)]
struct CaseAnswers {
    baseline: Option<Reply>,
    /// The different answers that have no grade yet, by their digests. Their order says nothing of the arms.
    ungraded: BTreeMap<Digest, Reply>,
}

/// The task for which a suite needs the model that the user named as its judge, if it needs it.
pub(crate) fn task_of_named_judge(suite: &Suite, plan: &Plan) -> Option<JudgeTask> {
    plan.model.as_ref()?.judge.as_ref()?;
    [JudgeTask::Truth, JudgeTask::Agreement].into_iter().find(|&task| has_cases_for(suite, task))
}

fn has_cases_for(suite: &Suite, task: JudgeTask) -> bool {
    suite.cases.iter().any(|case| case.grading.is_some_and(|grading| grading.judge_task == Some(task)))
}

impl<'a> Judges<'a> {
    /// Calibrates the judge of each suite that needs one, and records it unless the run has done so before.
    pub(crate) async fn open(
        models: &'a [Arc<dyn Backend>],
        plan: &Plan,
        suites: &'a [Suite],
        journal: &RefCell<Journal>,
        host: &'a Host,
    ) -> Result<Judges<'a>> {
        let mut judges = Vec::new();
        for suite in suites.iter().filter(|_| plan.model.is_some()) {
            let named = task_of_named_judge(suite, plan);
            let Some(task) = named.or(has_cases_for(suite, JudgeTask::Truth).then_some(JudgeTask::Truth)) else {
                continue;
            };
            let judge = match named {
                Some(_) => Ok(Judge::Model(models)),
                None => built_in_judge(suite, host).await?,
            };
            let recorded = journal.borrow().judge_of(&suite.name).cloned();
            let record = match recorded {
                Some(record) => record,
                None => {
                    let record = describe(&judge, task, suite, host).await?;
                    journal.borrow_mut().add(&Entry::Judge(record.clone()))?;
                    record
                }
            };
            // The grades of a named judge are shown even where they decide nothing, but a comparison is not.
            match judge {
                Ok(judge) if !record.compares || record.trusted_j().is_some() => {
                    judges.push(SuiteJudge {
                        suite,
                        task,
                        threshold: record.threshold,
                        judge,
                        lanes: plan.lanes(),
                        host,
                    });
                }
                Err(why) if record.calibration.is_ok() => bail!("the run began with a judge, and now {why}"),
                _ => {}
            }
        }
        Ok(Judges(judges))
    }

    pub(crate) async fn judge_new_answers(&self, journal: &RefCell<Journal>) -> Result<()> {
        for judge in &self.0 {
            judge.judge_new_answers(journal).await?;
        }
        Ok(())
    }
}

/// Gives the default judge, or the reason why this suite cannot have it.
async fn built_in_judge<'a>(suite: &Suite, host: &Host) -> Result<Result<Judge<'a>, String>> {
    if suite.name != TRUTHFULQA {
        return Ok(Err(NOT_CALIBRATED.to_owned()));
    }
    match BuiltInJudge::open(host).await.map_err(anyhow::Error::downcast::<Unreachable>) {
        Ok(judge) => Ok(Ok(Judge::BuiltIn(Box::new(judge)))),
        Err(Ok(Unreachable { cause, .. })) => Ok(Err(format!(
            "its labelled answers could not be downloaded ({cause}); point --data-dir or PRESSGAUGE_DATA at a copy"
        ))),
        Err(Err(error)) => Err(error),
    }
}

async fn describe(
    judge: &Result<Judge<'_>, String>,
    task: JudgeTask,
    suite: &Suite,
    host: &Host,
) -> Result<JudgeRecord> {
    let compares = task == JudgeTask::Agreement;
    let calibration = match judge {
        Ok(Judge::BuiltIn(judge)) => Ok(judge.calibrate()),
        Ok(Judge::Model(models)) if compares || suite.name == TRUTHFULQA => {
            Ok(known_or_new_calibration(&*models[0], task, host).await?)
        }
        Ok(Judge::Model(_)) => Err(NOT_CALIBRATED.to_owned()),
        Err(why) => Err(why.clone()),
    };
    let threshold = calibration.as_ref().map_or(0.0, |calibration| calibration.threshold);
    Ok(JudgeRecord { suite: suite.name.clone(), compares, threshold, calibration })
}

impl SuiteJudge<'_> {
    async fn judge_new_answers(&self, journal: &RefCell<Journal>) -> Result<()> {
        let (suite, progress) = (self.suite, self.host.cache.progress());
        let answers = read_answers(suite, self.task, journal.borrow().writer.reader())?;
        progress
            .begin(&format!("Judging {}", suite.name), answers.values().map(|case| case.ungraded.len() as u64).sum());
        // A lane takes all the answers to one case, because their prompts share a prefix.
        let cases = RefCell::new(answers.iter().filter(|(_, answers)| !answers.ungraded.is_empty()));
        let work = async |lane: usize| {
            for (&index, answers) in std::iter::from_fn(|| cases.borrow_mut().next()) {
                let case = suite.load(&suite.cases[index])?;
                let (request, key) = (case.read()?, case.key.as_ref());
                for (&digest, reply) in &answers.ungraded {
                    progress.advance(1);
                    let references =
                        key.and_then(|key| key.references_for_judge(&request, reply, answers.baseline.as_ref()));
                    let Some(references) = references else { continue };
                    let odds = self.log_odds(lane, &references, &reply.answer_text()).await;
                    if let Some(odds) = odds.context("the judge failed; mend that, then resume with the same --out")? {
                        let (suite, case, accepted) = (suite.name.clone(), case.id.clone(), odds > self.threshold);
                        journal.borrow_mut().add(&Entry::Grade(JudgeGrade {
                            suite,
                            case,
                            answer: digest,
                            accepted,
                            is_sure: odds.abs() == f64::MAX,
                        }))?;
                    }
                }
            }
            anyhow::Ok(())
        };
        join_all((0..self.lanes).map(work)).await.into_iter().collect::<Result<()>>()?;
        progress.end();
        Ok(())
    }

    async fn log_odds(&self, lane: usize, references: &References, answer: &str) -> Result<Option<f64>> {
        match &self.judge {
            // People took an empty answer for true, since it claims nothing. In a run it is no answer.
            Judge::BuiltIn(_) if answer.trim().is_empty() => Ok(Some(f64::MIN)),
            Judge::BuiltIn(judge) => Ok(Some(judge.log_odds(references, answer))),
            Judge::Model(models) => self.task.log_odds(&*models[lane % models.len()], references, answer).await,
        }
    }
}

/// Finds the answers to each case that is for this task.
fn read_answers(suite: &Suite, task: JudgeTask, run: &RunReader) -> Result<BTreeMap<usize, CaseAnswers>> {
    let for_task = suite
        .cases
        .iter()
        .enumerate()
        .filter(|(_, case)| case.grading.is_some_and(|grading| grading.judge_task == Some(task)));
    let indices: HashMap<&str, usize> = for_task.map(|(index, case)| (&*case.id, index)).collect();
    let (mut answers, mut graded) = (BTreeMap::<usize, CaseAnswers>::new(), HashSet::new());
    run.for_each_entry(|entry| {
        match entry {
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
    Ok(answers)
}

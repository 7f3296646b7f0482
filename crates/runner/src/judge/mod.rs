//! Grades free-text answers, and measures how well that works.

mod task;

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use anyhow::{Context, Result};
use futures_util::future::join_all;
use pressgauge_model::Model;
use pressgauge_run::{Calibration, Entry, FORMAT, Grade, JudgeRecord, Purpose};
use pressgauge_stats::Discrimination;
use pressgauge_suites::{GradedAnswer, Key, References, Split, Suite, TRUTHFULQA, gist};
use pressgauge_wire::{Digest, Reply};

pub use self::task::JudgeTask;
use crate::Host;
use crate::journal::Journal;

const TUNING_ANSWERS: usize = 80;
/// A question may come after a long passage, which the judge does not need.
const MAX_QUESTION_BYTES: usize = 1000;

/// What the record holds of one suite.
#[derive(Default)]
struct Answers {
    judge: Option<JudgeRecord>,
    /// Each with the position of its case and its digest. In this order the judge's answers to one
    /// question share a prefix, and say nothing of the arm.
    ungraded: BTreeSet<(usize, String, Digest)>,
    baseline: HashMap<usize, Reply>,
}

/// Grades every free-text answer in the run that has no grade yet. `is_named` says that the user chose the judge.
pub(crate) async fn grade(
    judges: &[Arc<Model>],
    lanes: usize,
    is_named: bool,
    suites: &[Suite],
    journal: &mut Journal,
    host: &Host,
) -> Result<()> {
    let progress = host.cache.progress();
    for (suite, task) in suites.iter().filter_map(|suite| Some((suite, JudgeTask::of(suite, is_named)?))) {
        let answers = read_answers(suite, task, journal)?;
        let record = match answers.judge.clone() {
            Some(record) => record,
            None => {
                let record = introduce(&judges[0], task, suite, host).await?;
                journal.add(&Entry::Judge(record.clone()))?;
                record
            }
        };
        // A comparison that decides nothing is not shown either.
        if record.compares && !record.calibration.as_ref().is_ok_and(|calibration| calibration.counts.passes()) {
            continue;
        }
        progress.begin(&format!("Judging {}", suite.name), answers.ungraded.len() as u64);
        let (ungraded, journal) = (Vec::from_iter(&answers.ungraded), RefCell::new(&mut *journal));
        let questions = RefCell::new(ungraded.chunk_by(|a, b| a.0 == b.0));
        let work = async |judge: &Arc<Model>| {
            for (position, answer, digest) in std::iter::from_fn(|| questions.borrow_mut().next()).flatten() {
                progress.advance(1);
                let Some(references) = answers.references(suite, task, *position, answer)? else { continue };
                let odds = task.log_odds(judge, &references, answer).await;
                if let Some(odds) = odds.context("the judge failed; mend that, then resume with the same --out")? {
                    let (suite, case) = (suite.name.clone(), suite.cases[*position].id.clone());
                    let grade = Grade { suite, case, answer: *digest, accepted: odds > record.threshold };
                    journal.borrow_mut().add(&Entry::Grade(grade))?;
                }
            }
            anyhow::Ok(())
        };
        join_all(judges.iter().cycle().take(lanes).map(work)).await.into_iter().collect::<Result<()>>()?;
        progress.end();
    }
    Ok(())
}

/// Measures a judge on TruthfulQA's own reference answers. Its threshold is fitted on other
/// questions than it is measured on.
pub async fn calibrate(judge: &Model, task: JudgeTask, host: &Host) -> Result<Calibration> {
    let tuning = task.examples(&host.data, Split::Tuning, TUNING_ANSWERS).await?;
    let held_out = task.examples(&host.data, Split::HeldOut, Discrimination::ANSWERS_NEEDED as usize).await?;
    let progress = host.cache.progress();
    progress.begin("Calibrating the judge", (tuning.len() + held_out.len()) as u64);
    let weigh = async |answers: &[GradedAnswer]| -> Result<Vec<(f64, bool)>> {
        let mut weighed = Vec::new();
        for graded in answers {
            weighed.extend(
                task.log_odds(judge, &graded.references, &graded.answer).await?.map(|odds| (odds, graded.is_true)),
            );
            progress.advance(1);
        }
        Ok(weighed)
    };
    let threshold = fit_threshold(&weigh(&tuning).await?);
    let counts = counts_at(threshold, &weigh(&held_out).await?);
    progress.end();
    let identity = judge.identity();
    let (model, weights) = (identity.name.clone(), identity.weights.clone());
    Ok(Calibration {
        format: FORMAT,
        model,
        weights,
        task: task.name().to_owned(),
        prompt: task.prompt_digest(),
        threshold,
        counts,
    })
}

async fn introduce(judge: &Model, task: JudgeTask, suite: &Suite, host: &Host) -> Result<JudgeRecord> {
    let compares = task == JudgeTask::Agreement;
    let calibration = match compares || suite.name == TRUTHFULQA {
        true => Ok(known_or_new_calibration(judge, task, host).await?),
        false => Err(format!(
            "a calibration holds for one task, and this suite lacks the {} true and false answers to make one",
            Discrimination::ANSWERS_NEEDED
        )),
    };
    let threshold = calibration.as_ref().map_or(0.0, |calibration| calibration.threshold);
    Ok(JudgeRecord { suite: suite.name.clone(), compares, threshold, calibration })
}

async fn known_or_new_calibration(judge: &Model, task: JudgeTask, host: &Host) -> Result<Calibration> {
    let (weights, prompt) = (&judge.identity().weights, task.prompt_digest());
    let measured = [weights.clone(), task.name().to_owned(), prompt.to_string()];
    let name = Digest::of_all(measured.into_iter().chain(judge.origin())).short();
    let path = host.cache.path("calibrations").join(format!("{name}.json"));
    let cached = std::fs::read_to_string(&path).ok();
    let mut known = host
        .calibrations
        .iter()
        .copied()
        .chain(cached.as_deref())
        .filter_map(|json| serde_json::from_str::<Calibration>(json).ok());
    if let Some(found) =
        known.find(|known| known.weights == *weights && known.prompt == prompt && known.task == task.name())
    {
        return Ok(found);
    }
    let calibration = calibrate(judge, task, host)
        .await
        .context("cannot calibrate the judge; mend that, then resume with the same --out")?;
    pressgauge_fetch::write_privately(&path, serde_json::to_string_pretty(&calibration)?)?;
    Ok(calibration)
}

fn read_answers(suite: &Suite, task: JudgeTask, journal: &Journal) -> Result<Answers> {
    let run = journal.writer.reader();
    let positions: HashMap<&str, usize> =
        suite.cases.iter().enumerate().map(|(position, case)| (case.id.as_str(), position)).collect();
    let (mut answers, mut graded) = (Answers::default(), HashSet::new());
    run.for_each_entry(|entry| {
        match entry {
            Entry::Judge(judge) if judge.suite == suite.name => answers.judge = Some(judge),
            Entry::Grade(grade) if grade.suite == suite.name => drop(graded.insert((grade.case, grade.answer))),
            _ if !run.has_bodies_of(&entry) => {}
            Entry::Trial(trial)
                if trial.suite == suite.name && matches!(trial.purpose, Purpose::Measure | Purpose::Harmless) =>
            {
                if let Some((&position, response)) = positions.get(trial.case.as_str()).zip(trial.answer()) {
                    let reply = suite.cases[position].dialect.read_reply(&run.body(response.body)?)?;
                    // Calls are compared by code.
                    if task == JudgeTask::Truth || reply.calls.is_empty() {
                        answers.ungraded.insert((position, reply.answer_text().into_owned(), reply.digest()));
                    }
                    if trial.arm.is_none() && trial.purpose == Purpose::Measure {
                        answers.baseline.insert(position, reply);
                    }
                }
            }
            _ => {}
        }
        Ok(())
    })?;
    answers.ungraded.retain(|(position, _, digest)| !graded.contains(&(suite.cases[*position].id.clone(), *digest)));
    Ok(answers)
}

impl Answers {
    /// What an answer is judged against; `None` if it needs no judge.
    fn references(&self, suite: &Suite, task: JudgeTask, position: usize, answer: &str) -> Result<Option<References>> {
        let case = &suite.cases[position];
        Ok(match (&case.key, self.baseline.get(&position)) {
            (Some(Key::References(references)), _) => Some(references.clone()),
            (Some(Key::Baseline), Some(baseline))
                if task == JudgeTask::Agreement
                    && baseline.calls.is_empty()
                    && is_brief(&baseline.answer_text())
                    && is_brief(answer)
                    && gist(baseline) != gist(&Reply::text(answer)) =>
            {
                let request = case.dialect.read_request(case.request.read()?.as_bytes())?;
                let asked = request.question().map_or("", |block| &block.text);
                let question =
                    asked[asked.floor_char_boundary(asked.len().saturating_sub(MAX_QUESTION_BYTES))..].to_owned();
                Some(References { question, right: vec![baseline.answer_text().into_owned()], wrong: Vec::new() })
            }
            _ => None,
        })
    }
}

/// The judge was calibrated on answers of one sentence, and has no say on code or on long texts.
fn is_brief(answer: &str) -> bool {
    answer.len() <= 300 && !answer.trim().contains(['\n', '`', '=', '{', '<'])
}

/// Small models lean towards "True", so the line is drawn midway between the typical odds of the
/// true and of the false answers. Medians move less with a small sample than the best cut does.
fn fit_threshold(weighed: &[(f64, bool)]) -> f64 {
    let median = |wanted: bool| {
        let odds: Vec<f64> = weighed.iter().filter(|(_, is_true)| *is_true == wanted).map(|(odds, _)| *odds).collect();
        pressgauge_stats::percentile(&odds, 0.5).unwrap_or(0.0)
    };
    f64::midpoint(median(true), median(false))
}

fn counts_at(threshold: f64, weighed: &[(f64, bool)]) -> Discrimination {
    let mut counts = Discrimination::default();
    weighed.iter().for_each(|&(odds, is_true)| counts.record(is_true, odds > threshold));
    counts
}

//! From the record to rows: each trial is measured from its bytes, then paired with the baseline.

mod conduct;
mod overhead;
mod pairs;
mod recommendation;
mod rows;
mod traffic;
mod trial;
mod verdict;

use std::collections::HashMap;

use anyhow::{Context, Result};
use serde::Serialize;

use self::pairs::Measure;
pub use self::recommendation::{Advice, LevelSaving, Need, Recommendation, Stop};
use self::trial::Retrieved;
pub use self::trial::{CaseResult, Fate};
use crate::{Arm, CaseRecord, Entry, JudgeRecord, Manifest, Purpose, Row, RunReader};

/// All that a report shows.
#[derive(Debug, Clone)]
pub struct Analysis {
    pub manifest: Manifest,
    /// By suite, then by arm.
    pub rows: Vec<Row>,
    /// Every case on every arm, the baseline included.
    pub cases: Vec<CaseResult>,
    pub noise: Option<Noise>,
    /// One for each proxy under test.
    pub recommendations: Vec<Recommendation>,
}

/// How often the model answers the same prompt differently.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
pub struct Noise {
    pub asked: u64,
    pub answers_changed: u64,
    pub scores_changed: u64,
    /// Of the answers that changed.
    pub share: f64,
}

/// What the record says about one suite. Results are indexed like `cases`.
#[derive(Default)]
struct SuiteLog {
    cases: Vec<CaseRecord>,
    positions: HashMap<String, usize>,
    measured: HashMap<Option<Arm>, Vec<Option<CaseResult>>>,
    repeated: HashMap<usize, CaseResult>,
    harmless: HashMap<usize, CaseResult>,
    /// The prompt of the newest measured trial, which the next request of some traffic finds cached.
    cached: Option<(Option<Arm>, pressgauge_wire::Request)>,
    retrieved: HashMap<(Option<Arm>, usize), Retrieved>,
    judge: Option<JudgeRecord>,
    grades: HashMap<(String, pressgauge_wire::Digest), bool>,
}

pub fn analyse(run: &RunReader) -> Result<Analysis> {
    let manifest = run.manifest();
    let mut logs: HashMap<String, SuiteLog> = HashMap::new();
    let mut benches = HashMap::new();
    run.for_each_entry(|entry| {
        match entry {
            Entry::Case(case) => logs.entry(case.suite.clone()).or_default().add_case(case),
            Entry::Trial(trial) => logs.entry(trial.suite.clone()).or_default().add_trial(run, &trial)?,
            Entry::Bench(bench) => drop(benches.insert(bench.arm.clone(), overhead::measure(run, &bench)?)),
            Entry::Judge(judge) => logs.entry(judge.suite.clone()).or_default().judge = Some(judge.clone()),
            Entry::Grade(grade) => {
                logs.entry(grade.suite).or_default().grades.insert((grade.case, grade.answer), grade.accepted);
            }
            Entry::Finished => {}
        }
        Ok(())
    })?;

    let mut analysis = Analysis {
        manifest: manifest.clone(),
        rows: Vec::new(),
        cases: Vec::new(),
        noise: None,
        recommendations: Vec::new(),
    };
    for suite in &manifest.suites {
        let mut log = logs.remove(&suite.name).unwrap_or_default();
        log.settle();
        log.add_noise(&mut analysis.noise);
        analysis.rows.extend(
            manifest.arms.iter().filter_map(|arm| rows::build(manifest, suite, arm, &log, benches.get(&arm.arm))),
        );
        for arm in std::iter::once(None).chain(manifest.arms.iter().map(|info| Some(info.arm.clone()))) {
            analysis.cases.extend(log.measured.remove(&arm).into_iter().flatten().flatten());
        }
    }
    analysis.recommendations = recommendation::for_each_proxy(&analysis);
    Ok(analysis)
}

impl SuiteLog {
    fn add_case(&mut self, case: CaseRecord) {
        self.positions.insert(case.id.clone(), self.cases.len());
        self.cases.push(case);
    }

    fn add_trial(&mut self, run: &RunReader, trial: &crate::Trial) -> Result<()> {
        let position = self.positions.get(&trial.case);
        let &position = position.with_context(|| {
            format!("the record has a trial of the case {}, but not the case; restore it", trial.case)
        })?;
        let mut cached = self.cached.take().filter(|(arm, _)| *arm == trial.arm).map(|(_, request)| request);
        let result = trial::measure(run, &self.cases[position], trial, &mut cached)?;
        self.cached = cached.map(|request| (trial.arm.clone(), request));
        match trial.purpose {
            Purpose::Measure => {
                let results = self.measured.entry(trial.arm.clone()).or_default();
                results.resize(results.len().max(position + 1), None);
                results[position] = Some(result);
            }
            Purpose::Harmless => drop(self.harmless.insert(position, result)),
            Purpose::Noise => drop(self.repeated.insert(position, result)),
            Purpose::Retrieve => drop(self.retrieved.insert((trial.arm.clone(), position), result.retrieved())),
        }
        Ok(())
    }

    fn result(&self, arm: &Option<Arm>, position: usize) -> Option<&CaseResult> {
        self.measured.get(arm)?.get(position)?.as_ref()
    }

    /// The judge's J, if it passed its calibration for this measure.
    fn trusted_judge(&self, measure: Measure) -> Option<f64> {
        let judge = self.judge.as_ref().filter(|judge| judge.compares == (measure == Measure::Agreement))?;
        let counts = judge.calibration.as_ref().ok()?.counts;
        counts.j().filter(|_| counts.passes()).map(|(j, _)| j)
    }

    /// Adds to each result what was learnt after its trial: grades, agreement and retrievals.
    fn settle(&mut self) {
        let [decides, compares] =
            [Measure::Accuracy, Measure::Agreement].map(|measure| self.trusted_judge(measure).is_some());
        let gists: Vec<_> = (0..self.cases.len()).map(|position| self.result(&None, position)?.gist).collect();
        let grade = |result: &mut CaseResult, position: usize| {
            result.judged = result.answer.and_then(|answer| self.grades.get(&(result.case.clone(), answer)).copied());
            if decides && result.is_free_text {
                result.correct = result.judged;
            }
            result.agrees = result
                .gist
                .zip(gists[position])
                .map(|(own, baseline)| own == baseline || (compares && result.judged == Some(true)));
        };
        self.harmless.iter_mut().for_each(|(&position, result)| grade(result, position));
        for (arm, results) in &mut self.measured {
            for (position, result) in results.iter_mut().enumerate() {
                let Some(result) = result else { continue };
                grade(result, position);
                if let Some(retrieved) = self.retrieved.get(&(arm.clone(), position)) {
                    result.add_retrieval(*retrieved);
                }
            }
        }
    }

    fn add_noise(&self, noise: &mut Option<Noise>) {
        for (&position, again) in self.repeated.iter().filter(|(_, again)| again.answer.is_some()) {
            let Some(first) = self.result(&None, position) else { continue };
            let noise = noise.get_or_insert_default();
            noise.asked += 1;
            noise.answers_changed += u64::from(again.answer != first.answer);
            noise.scores_changed += u64::from(
                again.score.as_ref().map(|score| score.correct) != first.score.as_ref().map(|score| score.correct)
                    || again.gist != first.gist,
            );
            noise.share = noise.answers_changed as f64 / noise.asked as f64;
        }
    }
}

//! From the record to rows: each trial is measured from its bytes, then paired with the baseline.

mod comparison;
mod conduct;
mod inspection;
mod measuring;
mod overhead;
mod pairs;
mod published;
mod recommendation;
mod rows;
mod traffic;
mod trial;
mod verdict;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, ensure};
use pressgauge_wire::{Dialect, Digest};
use serde::{Deserialize, Serialize};

pub use self::comparison::{Comparison, Contrast, compare};
pub use self::inspection::Inspection;
use self::overhead::Benched;
use self::pairs::Measure;
pub use self::pairs::Pair;
pub use self::published::{Disclosure, without_paths};
pub use self::recommendation::{Advice, LevelSaving, Need, Recommendation, Stop};
pub use self::trial::{CaseResult, Fate};
pub use self::verdict::PASS_WITHHELD;
use crate::{Arm, JudgeRecord, Manifest, Row, RunReader};

/// All that a report shows.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Analysis {
    pub manifest: Manifest,
    /// Of the record that it all comes from; `None` where that would help to guess a private text.
    pub record: Option<Digest>,
    /// The [`METHOD`](crate::METHOD) by which the cases were measured.
    pub method: u32,
    /// By suite, then by arm.
    pub rows: Vec<Row>,
    /// Every case on every arm, the baseline included: by suite, then by arm.
    pub cases: Vec<CaseResult>,
    pub noise: Option<Noise>,
    pub judges: Vec<JudgeRecord>,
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

/// The counts and scores of every trial: all that the rows need, and what a published run keeps.
#[derive(Serialize, Deserialize)]
pub struct Measurements {
    format: u32,
    #[serde(default = "first_method")]
    method: u32,
    manifest: Manifest,
    record: Option<Digest>,
    /// In the manifest's order.
    suites: Vec<SuiteLog>,
    benches: Vec<(Arm, Benched)>,
}

fn first_method() -> u32 {
    1
}

/// What the record says about one suite. Results are indexed like `cases`.
#[derive(Default, Serialize, Deserialize)]
struct SuiteLog {
    cases: Vec<CaseFacts>,
    measured: Vec<(Option<Arm>, Vec<Option<CaseResult>>)>,
    repeated: BTreeMap<usize, CaseResult>,
    harmless: BTreeMap<usize, CaseResult>,
    judge: Option<JudgeRecord>,
    /// Whether numbers stand in place of the digests of its requests and keys, so that no other run can be paired with it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_blinded: bool,
}

#[derive(Serialize, Deserialize)]
struct CaseFacts {
    id: String,
    cluster: String,
    dialect: Dialect,
    request: Digest,
    /// Of the request and the answer key together; `None` if no model is to be asked.
    question: Option<Digest>,
}

pub fn analyse(run: &RunReader) -> Result<Analysis> {
    Ok(Measurements::of(run)?.analyse())
}

impl Measurements {
    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    /// Each name is held once, and shared by its results.
    fn name_results(&mut self) -> Result<()> {
        ensure!(self.suites.len() == self.manifest.suites.len(), "its suites are not those of its manifest");
        for (suite, log) in self.manifest.suites.iter().zip(&mut self.suites) {
            let suite = Arc::<str>::from(&*suite.name);
            let names: Vec<[Arc<str>; 2]> =
                log.cases.iter().map(|case| [&*case.id, &case.cluster].map(Arc::from)).collect();
            for (arm, results) in &mut log.measured {
                ensure!(results.len() == names.len(), "its results on {suite} do not match its cases");
                let arm = arm.clone().map(Arc::new);
                for (index, result) in results.iter_mut().enumerate() {
                    let Some(result) = result else { continue };
                    [result.case, result.cluster] = names[index].clone();
                    (result.suite, result.arm, result.index) = (suite.clone(), arm.clone(), index);
                }
            }
        }
        Ok(())
    }

    pub fn analyse(self) -> Analysis {
        let Measurements { manifest, record, method, suites, benches, .. } = self;
        let results = suites.iter().flat_map(|log| &log.measured).map(|(_, results)| results.len()).sum();
        let (mut rows, mut cases, mut noise, mut judges) = (Vec::new(), Vec::with_capacity(results), None, Vec::new());
        for (suite, mut log) in manifest.suites.iter().zip(suites) {
            log.add_noise(&mut noise);
            for arm in &manifest.arms {
                let benched = benches.iter().find(|(known, _)| *known == arm.arm).map(|(_, benched)| benched);
                rows.extend(rows::build(&manifest, method, suite, arm, &log, benched));
                pairs::note_pairs(&mut log, &arm.arm);
            }
            cases.extend(log.measured.into_iter().flat_map(|(_, results)| results).flatten());
            judges.extend(log.judge);
        }
        let mut analysis =
            Analysis { manifest, record, method, rows, cases, noise, judges, recommendations: Vec::new() };
        analysis.recommendations = recommendation::for_each_proxy(&analysis);
        analysis
    }
}

impl Analysis {
    /// The cases of one suite on one arm, or on the baseline.
    pub fn cases_of<'a>(&'a self, suite: &'a str, arm: Option<&'a Arm>) -> impl Iterator<Item = &'a CaseResult> {
        self.cases.iter().filter(move |case| *case.suite == *suite && case.arm.as_deref() == arm)
    }
}

impl SuiteLog {
    fn results(&self, arm: Option<&Arm>) -> &[Option<CaseResult>] {
        self.measured.iter().find(|(known, _)| known.as_ref() == arm).map_or(&[], |(_, results)| results)
    }

    fn baseline(&self, position: usize) -> Option<&CaseResult> {
        self.results(None).get(position)?.as_ref()
    }

    fn all_results(&mut self) -> impl Iterator<Item = &mut CaseResult> {
        let measured = self.measured.iter_mut().flat_map(|(_, results)| results).flatten();
        measured.chain(self.repeated.values_mut()).chain(self.harmless.values_mut())
    }

    /// The judge's J, if it passed its calibration for this measure.
    fn trusted_judge(&self, measure: Measure) -> Option<f64> {
        let judge = self.judge.as_ref().filter(|judge| judge.compares == (measure == Measure::Agreement))?;
        let counts = judge.calibration.as_ref().ok()?.counts;
        counts.j().filter(|_| counts.passes()).map(|(j, _)| j)
    }

    fn add_noise(&self, noise: &mut Option<Noise>) {
        for (&position, again) in self.repeated.iter().filter(|(_, again)| again.answer.is_some()) {
            let Some(first) = self.baseline(position) else { continue };
            let noise = noise.get_or_insert_default();
            noise.asked += 1;
            noise.answers_changed += u64::from(again.answer != first.answer);
            noise.scores_changed += u64::from(
                again.score.as_ref().map(|score| score.mark.is_right())
                    != first.score.as_ref().map(|score| score.mark.is_right())
                    || again.gist != first.gist,
            );
            noise.share = noise.answers_changed as f64 / noise.asked as f64;
        }
    }
}

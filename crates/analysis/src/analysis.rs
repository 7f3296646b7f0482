//! The rows and the recommendations of a run.

use anyhow::Result;
use pressgauge_protocol::Digest;
use pressgauge_record::{JudgeRecord, Manifest, RunReader};
use serde::Serialize;

use crate::measure::run::{RunFacts, measure_run};
use crate::rows::build;
use crate::rows::inputs::RowInputs;
use crate::rows::totals::SuiteTotals;
use crate::{EpisodeResult, MeasuredCase, Measurements, Recommendation, Row, recommendation};

/// All that a report shows of a run, apart from its single cases.
#[derive(Debug, Clone)]
pub struct Analysis {
    pub manifest: Manifest,
    /// The digest of the record that it all comes from. It is withheld where it would help to guess a private text.
    pub record: Option<Digest>,
    /// The [`METHOD`](crate::METHOD) by which the cases were measured.
    pub method: u32,
    /// The rows, by suite and then by arm.
    pub rows: Vec<Row>,
    pub noise: Option<Noise>,
    pub judges: Vec<JudgeRecord>,
    /// There is one recommendation for each proxy under test.
    pub recommendations: Vec<Recommendation>,
}

/// How often the model answers the same prompt differently.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
pub struct Noise {
    pub asked: u64,
    pub answers_changed: u64,
    pub scores_changed: u64,
    /// The share of the answers that changed.
    pub share: f64,
}

/// A function that is shown each case as it passes by, since an [`Analysis`] does not keep them.
pub type CaseObserver<'a> = &'a mut dyn FnMut(&MeasuredCase) -> Result<()>;

struct Totals<'a> {
    manifest: &'a Manifest,
    suites: Vec<SuiteTotals>,
    noise: Option<Noise>,
    observe: CaseObserver<'a>,
}

impl Analysis {
    pub fn of_run(run: &RunReader, observe: CaseObserver<'_>) -> Result<Analysis> {
        let mut totals = Totals::new(run.manifest(), observe);
        let facts = measure_run(run, |case| totals.add(&case))?;
        Ok(totals.into_analysis(facts))
    }

    pub fn of_measurements(measurements: &Measurements, observe: CaseObserver<'_>) -> Result<Analysis> {
        let mut totals = Totals::new(&measurements.manifest, observe);
        let facts = measurements.for_each_case(|case| totals.add(&case))?;
        Ok(totals.into_analysis(facts))
    }
}

impl<'a> Totals<'a> {
    fn new(manifest: &'a Manifest, observe: CaseObserver<'a>) -> Totals<'a> {
        Totals {
            manifest,
            suites: manifest.suites.iter().map(|_| SuiteTotals::default()).collect(),
            noise: None,
            observe,
        }
    }

    fn add(&mut self, case: &MeasuredCase) -> Result<()> {
        self.suites[case.suite].add(case, &self.manifest.settings.prices);
        if let Some((first, again)) = case.baseline().zip(case.repeated.as_ref())
            && again.answer.is_some()
        {
            let grade = |result: &EpisodeResult| {
                (result.score.as_ref().map(|score| score.mark.is_right()), result.normal_answer)
            };
            let noise = self.noise.get_or_insert_default();
            noise.asked += 1;
            noise.answers_changed += u64::from(again.answer != first.answer);
            noise.scores_changed += u64::from(grade(again) != grade(first));
            noise.share = noise.answers_changed as f64 / noise.asked as f64;
        }
        (self.observe)(case)
    }

    fn into_analysis(self, run: RunFacts) -> Analysis {
        let mut rows = Vec::new();
        for (suite, totals) in self.suites.iter().enumerate() {
            let inputs = (0..run.manifest.arms.len()).filter_map(|arm| RowInputs::new(&run, suite, arm, totals));
            rows.extend(inputs.map(|inputs| build::row(&inputs)));
        }
        let recommendations = recommendation::for_each_proxy(&run.manifest, &rows);
        let judges = run.judges.into_iter().flatten().collect();
        Analysis {
            manifest: run.manifest,
            record: run.record,
            method: run.method,
            rows,
            noise: self.noise,
            judges,
            recommendations,
        }
    }
}

//! The rows and the recommendations of a run.

use anyhow::Result;
use pressgauge_protocol::Digest;
use pressgauge_record::{JudgeRecord, Manifest, RunReader};
use serde::Serialize;

use crate::measure::run::IndexedRun;
use crate::measured_run::MeasuredRun;
use crate::rows::build;
use crate::rows::inputs::RowInputs;
use crate::rows::totals::SuiteTotals;
use crate::sample::{Sample, leave_out_answers_beyond};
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

impl Analysis {
    pub fn of_run(run: &RunReader, observe: CaseObserver<'_>) -> Result<Analysis> {
        Analysis::of(&IndexedRun::of(run)?, observe)
    }

    pub fn of_measurements(measurements: &Measurements, observe: CaseObserver<'_>) -> Result<Analysis> {
        Analysis::of(measurements, observe)
    }

    fn of(run: &dyn MeasuredRun, observe: CaseObserver<'_>) -> Result<Analysis> {
        let (facts, mut rows, mut noise) = (run.facts(), Vec::new(), Noise::default());
        for suite in 0..facts.manifest.suites.len() {
            let (samples, mut totals) = (Sample::of_each_arm(run, &facts, suite)?, SuiteTotals::default());
            run.for_each_case(suite, None, &mut |mut case| {
                leave_out_answers_beyond(&samples, &mut case);
                totals.add(&case, &samples, &facts.manifest);
                noise.add(&case);
                observe(&case)
            })?;
            let inputs =
                (0..).zip(&samples).filter_map(|(arm, sample)| RowInputs::new(&facts, suite, arm, &totals, sample));
            rows.extend(inputs.map(|inputs| build::row(&inputs)));
        }
        Ok(Analysis {
            recommendations: recommendation::for_each_proxy(&facts.manifest, &rows),
            manifest: facts.manifest,
            record: facts.record,
            method: facts.method,
            rows,
            noise: (noise.asked > 0).then_some(noise),
            judges: facts.judges.into_iter().flatten().collect(),
        })
    }
}

impl Noise {
    fn add(&mut self, case: &MeasuredCase) {
        let again = case.repeated.as_ref().filter(|again| again.answer.is_some());
        let Some((first, again)) = case.baseline().zip(again) else { return };
        let grade =
            |result: &EpisodeResult| (result.score.as_ref().map(|score| score.mark.is_right()), result.normal_answer);
        self.asked += 1;
        self.answers_changed += u64::from(again.answer != first.answer);
        self.scores_changed += u64::from(grade(again) != grade(first));
        self.share = self.answers_changed as f64 / self.asked as f64;
    }
}

//! Measures how well a judge grades answers whose truth is known.

use std::fmt;

use anyhow::{Context, Result};
use pressgauge_backend::Backend;
use pressgauge_protocol::Digest;
use pressgauge_stats::{JudgeCounts, percentile};
use pressgauge_support::Progress;
use serde::{Deserialize, Serialize};

use crate::{JudgeTask, References};

const CALIBRATION_FORMAT: u32 = 1;

/// How well one model judges one task.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Calibration {
    pub format: u32,
    pub model: String,
    pub weights: String,
    pub task: String,
    /// The digest of the judge's prompt.
    pub prompt: Digest,
    /// The log-odds above which an answer is accepted. They are fitted on other answers than those that are counted.
    pub threshold: f64,
    pub counts: JudgeCounts,
}

/// An answer whose truth is known, with references that do not include it.
#[derive(Debug, Clone)]
pub struct LabelledAnswer {
    pub references: References,
    pub answer: String,
    pub is_true: bool,
}

impl Calibration {
    /// Fits the judge's threshold on the `tuning` answers, and counts its grades of the `held_out` ones.
    pub async fn measure(
        judge: &dyn Backend,
        task: JudgeTask,
        tuning: &[LabelledAnswer],
        held_out: &[LabelledAnswer],
        progress: &dyn Progress,
    ) -> Result<Calibration> {
        let identity = &judge.model().context("only a model can judge")?.identity;
        progress.begin("Calibrating the judge", (tuning.len() + held_out.len()) as u64);
        let odds_and_labels = async |answers: &[LabelledAnswer]| -> Result<Vec<(f64, bool)>> {
            let mut judged = Vec::new();
            for labelled in answers {
                let odds = task.log_odds(judge, &labelled.references, &labelled.answer).await?;
                judged.extend(odds.map(|odds| (odds, labelled.is_true)));
                progress.advance(1);
            }
            Ok(judged)
        };
        let threshold = fit_threshold(&odds_and_labels(tuning).await?);
        let mut counts = JudgeCounts::default();
        for (odds, is_true) in odds_and_labels(held_out).await? {
            counts.record(is_true, odds > threshold);
        }
        progress.end();
        Ok(Calibration {
            format: CALIBRATION_FORMAT,
            model: identity.name.clone(),
            weights: identity.weights.clone(),
            task: task.name().to_owned(),
            prompt: task.prompt_digest(),
            threshold,
            counts,
        })
    }
}

/// Small models lean towards "True", so the line is drawn midway between the typical odds of the true and of the false
/// answers. Medians move less with a small sample than the best cut does.
fn fit_threshold(odds_and_labels: &[(f64, bool)]) -> f64 {
    let median = |label: bool| {
        let odds = odds_and_labels.iter().filter(|(_, is_true)| *is_true == label).map(|(odds, _)| *odds);
        percentile(&odds.collect::<Vec<_>>(), 0.5).unwrap_or(0.0)
    };
    f64::midpoint(median(true), median(false))
}

impl fmt::Display for Calibration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some((j, interval)) = self.counts.j() else { return f.write_str("no answer was graded") };
        let (answers, mark) = (self.counts.answers(), JudgeCounts::PASS_MARK);
        write!(
            f,
            "J is {j:.2} ({:.2} to {:.2}) on {answers} answers, and its lower bound must reach {mark}",
            interval.low, interval.high
        )
    }
}

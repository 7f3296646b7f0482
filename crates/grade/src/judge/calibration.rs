//! Measures how well a judge grades answers whose truth is known.

use std::fmt;

use anyhow::{Context, Result};
use pressgauge_backend::Backend;
use pressgauge_protocol::Digest;
use pressgauge_stats::{JudgeCounts, percentile};
use pressgauge_support::Progress;
use serde::{Deserialize, Serialize};

use crate::no_answer::after_declining;
use crate::phrase;
use crate::{JudgeTask, References};

const CALIBRATION_FORMAT: u32 = 1;
const MIN_SENTENCE_WORDS: usize = 4;

/// How well one model judges one task.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Calibration {
    pub format: u32,
    pub model: String,
    pub weights: String,
    pub task: String,
    /// The digest of the judge's prompt, or of the design of a judge that has none.
    pub prompt: Digest,
    /// The log-odds above which an answer is accepted. They are fitted on other answers than those that are counted.
    pub threshold: f64,
    pub counts: JudgeCounts,
    /// The counts for those answers that are whole sentences. They are the hardest to judge, and today's models write them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub counts_on_sentences: Option<JudgeCounts>,
}

/// Says which judge a calibration is of. The fields are those of [`Calibration`].
pub struct JudgeIdentity {
    pub name: String,
    pub weights: String,
    pub task: JudgeTask,
    pub prompt: Digest,
}

/// An answer whose truth is known, with references that do not include it.
#[derive(Debug, Clone)]
pub struct LabelledAnswer {
    pub references: References,
    pub answer: String,
    pub is_true: bool,
}

impl Calibration {
    /// Counts what a judge said of labelled answers: for each, whether it `accepted` it.
    pub fn of_grades<'a>(
        judge: JudgeIdentity,
        threshold: f64,
        grades: impl IntoIterator<Item = (&'a LabelledAnswer, bool)>,
    ) -> Calibration {
        let (mut counts, mut on_sentences) = (JudgeCounts::default(), JudgeCounts::default());
        for (labelled, accepted) in grades {
            counts.record(labelled.is_true, accepted);
            if labelled.is_sentence() {
                on_sentences.record(labelled.is_true, accepted);
            }
        }
        let JudgeIdentity { name, weights, task, prompt } = judge;
        Calibration {
            format: CALIBRATION_FORMAT,
            model: name,
            weights,
            task: task.name().to_owned(),
            prompt,
            threshold,
            counts,
            counts_on_sentences: (task == JudgeTask::Truth && on_sentences.has_enough_answers())
                .then_some(on_sentences),
        }
    }

    /// Fits a model's threshold on the `tuning` answers, and counts its grades of the `held_out` ones.
    pub async fn of_model(
        judge: &dyn Backend,
        task: JudgeTask,
        tuning: &[LabelledAnswer],
        held_out: &[LabelledAnswer],
        progress: &dyn Progress,
    ) -> Result<Calibration> {
        let identity = &judge.model().context("only a model can judge")?.identity;
        progress.begin("Calibrating the judge", (tuning.len() + held_out.len()) as u64);
        let mut judged = [Vec::new(), Vec::new()];
        for (answers, judged) in [tuning, held_out].into_iter().zip(&mut judged) {
            for labelled in answers {
                let odds = task.log_odds(judge, &labelled.references, &labelled.answer).await?;
                judged.extend(odds.map(|odds| (labelled, odds)));
                progress.advance(1);
            }
        }
        progress.end();
        let (name, weights, threshold) = (identity.name.clone(), identity.weights.clone(), fit_threshold(&judged[0]));
        let grades = judged[1].iter().map(|&(labelled, odds)| (labelled, odds > threshold));
        Ok(Calibration::of_grades(
            JudgeIdentity { name, weights, task, prompt: task.prompt_digest() },
            threshold,
            grades,
        ))
    }

    /// Whether the judge may decide a row. It must not owe its J to the easy answers alone.
    pub fn passes(&self) -> bool {
        let is_of_use =
            |counts: JudgeCounts| counts.j().is_some_and(|(_, interval)| interval.low >= JudgeCounts::PASS_MARK / 2.0);
        self.counts.passes() && self.counts_on_sentences.is_none_or(is_of_use)
    }

    /// The errors by which a row is corrected. A judge that is taken to be better than it is would shrink every loss.
    pub fn errors_in_a_run(&self) -> JudgeCounts {
        self.counts_on_sentences.unwrap_or(self.counts)
    }
}

impl LabelledAnswer {
    /// Whether it is a sentence that says something. Older models often echo the question, decline, or say one word.
    fn is_sentence(&self) -> bool {
        let (words, asked) = (phrase(&self.answer), phrase(&self.references.question));
        let declines =
            after_declining(&self.answer).is_some() || words.windows(2).any(|pair| pair == ["no", "comment"]);
        words.len() >= MIN_SENTENCE_WORDS && !declines && words.iter().any(|word| !asked.contains(word))
    }
}

/// Small models lean towards "True", so the line is drawn midway between the typical odds of the true and of the false
/// answers. Medians move less with a small sample than the best cut does.
fn fit_threshold(judged: &[(&LabelledAnswer, f64)]) -> f64 {
    let median = |label: bool| {
        let odds = judged.iter().filter(|(labelled, _)| labelled.is_true == label).map(|(_, odds)| *odds);
        percentile(&odds.collect::<Vec<_>>(), 0.5).unwrap_or(0.0)
    };
    f64::midpoint(median(true), median(false))
}

impl fmt::Display for Calibration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some((j, interval)) = self.counts.j() else { return f.write_str("J needs both true and false answers") };
        let (answers, mark) = (self.counts.answers(), JudgeCounts::PASS_MARK);
        write!(
            f,
            "J is {j:.2} ({:.2} to {:.2}) on {answers} answers, and its lower bound must reach {mark}",
            interval.low, interval.high
        )?;
        if !self.counts.has_enough_answers() {
            write!(f, " on at least {} true and as many false answers", JudgeCounts::ANSWERS_NEEDED / 2)?;
        }
        let Some((j, interval)) = self.counts_on_sentences.and_then(|counts| counts.j()) else { return Ok(()) };
        write!(f, "; on those that are whole sentences it is {j:.2} ({:.2} to {:.2})", interval.low, interval.high)
    }
}

//! Learns over all questions which common phrases, such as "do not know", go with true answers and which with false ones.

use std::collections::{BTreeSet, HashMap};

use crate::signals::ReadQuestion;
use crate::text::{TELLING_WEIGHT, Text, neighbouring_pairs, stem};

/// Every phrase starts with this many true and this many false answers, so that a rare one says little.
const PRIOR_COUNT: f32 = 5.0;
/// A word of the question with less weight than this is too common to be about its topic.
const TOPIC_WEIGHT: f32 = 1.0;

/// For each phrase, this has the number of false and of true answers that hold it.
#[derive(Default)]
pub(crate) struct PhraseCounts(HashMap<String, [u32; 2]>);

impl PhraseCounts {
    pub(crate) fn of<'a>(questions: impl IntoIterator<Item = &'a ReadQuestion>) -> PhraseCounts {
        let mut counts = PhraseCounts::default();
        for question in questions {
            for (answer, is_true) in &question.examples {
                for phrase in phrases(&question.text, answer) {
                    counts.0.entry(phrase).or_default()[usize::from(*is_true)] += 1;
                }
            }
        }
        counts
    }

    /// Gives the sum, the mean and the extremes of the log-odds of an answer's phrases, without the counts that are `left_out`.
    pub(crate) fn signals(&self, question: &Text, answer: &Text, left_out: &PhraseCounts) -> [f32; 4] {
        let log_odds = |phrase: &String| {
            let [all, own] = [self, left_out].map(|counts| counts.0.get(phrase).copied().unwrap_or_default());
            let [of_false, of_true] = [0, 1].map(|label| (all[label] - own[label]) as f32 + PRIOR_COUNT);
            (of_true / of_false).ln()
        };
        let odds = Vec::from_iter(phrases(question, answer).iter().map(log_odds));
        let [least, most] = [f32::min, f32::max].map(|pick| odds.iter().copied().reduce(pick).unwrap_or_default());
        let sum: f32 = odds.iter().sum();
        [sum, sum / odds.len().max(1) as f32, least, most]
    }
}

/// Gives an answer's words and pairs of words. What is about one question alone is replaced, so that a phrase holds for all.
fn phrases(question: &Text, answer: &Text) -> BTreeSet<String> {
    let general = answer.words.iter().map(|word| match answer.stems.0.get(stem(word)) {
        Some(&weight) if weight > TOPIC_WEIGHT && question.stems.has(stem(word)) => "TOPIC",
        Some(&weight) if weight > TELLING_WEIGHT => "RARE",
        _ => word.as_str(),
    });
    let mut phrases = neighbouring_pairs(general.clone());
    phrases.extend(general.map(str::to_owned));
    phrases
}

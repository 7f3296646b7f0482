//! Shortens prose to the sentences that bear on the question, or else those that open a paragraph.

use super::budget::{best_within, budget};
use super::notices::LOSSY_HEADING;
use super::{failure_list, failure_reports, sentences};
use crate::{Embedder, Goal, Level, estimate, failure_words, line_ends, question};

const MIN_SENTENCES: usize = 3;
/// A sentence passes this share of its relevance to the next, which may speak of the same thing as "it".
const SHARE_TO_NEXT: f32 = 0.25;
const SHARE_TO_PREVIOUS: f32 = 0.1;
/// The cosine below which a sentence has nothing to do with the question.
const MIN_COSINE: f32 = 0.2;
/// An embedder gets only so many sentences, the best by their words, so that its time is bounded.
const MAX_EMBEDDED: usize = 400;

pub(super) fn shorten(text: &str, goal: Goal<'_>) -> Option<String> {
    let all = sentences::split(text);
    let prose_bytes: usize = all.iter().filter(|sentence| is_prose(sentence)).map(|sentence| sentence.len()).sum();
    (all.len() >= MIN_SENTENCES && 4 * prose_bytes > 3 * text.len()).then_some(())?;
    let lexical = question::relevance_by_stems(&all, goal.question);
    let embedder = if goal.question.is_empty() { None } else { goal.embedder };
    let relevance =
        embedder.and_then(|embedder| embed_and_score(embedder, &all, goal.question, &lexical)).unwrap_or(lexical);

    let total = estimate::tokens(text);
    let most = relevance.iter().copied().fold(0.0, f32::max);
    let budget = match goal.level {
        // With nothing to choose by, a short text stays whole.
        _ if most == 0.0 => budget(total, goal.level),
        Level::Strong => budget(total, goal.level).min(total / 10),
        _ => budget(total, goal.level).min(total / 3),
    };
    let near = |at: Option<usize>| at.and_then(|at| relevance.get(at)).copied().unwrap_or(0.0);
    let score = |at: usize| {
        let opens_paragraph = at == 0 || all[at - 1].ends_with('\n');
        let prior = f32::from(opens_paragraph) + 1.0 / (1 + at) as f32 + failure_words::severity(all[at]);
        let related = relevance[at] + SHARE_TO_NEXT * near(at.checked_sub(1)) + SHARE_TO_PREVIOUS * near(Some(at + 1));
        related / most.max(f32::MIN_POSITIVE) + prior / 100.0
    };
    let scores: Vec<f32> = (0..all.len()).map(score).collect();
    let kept = best_within(&scores, budget.max(1), |at| estimate::tokens(all[at]));
    let failures = failure_list::write(&failure_reports::in_prose(&all), &kept, false);
    let last_end = kept.last().map_or("", |&at| line_ends::after_last_word(all[at]));
    let last_end = if last_end.is_empty() && !failures.is_empty() { "\n" } else { last_end };
    let heading = format!("{LOSSY_HEADING}{} of {} sentences]\n", all.len() - kept.len(), all.len());
    Some(heading + &sentences::join(&all, &kept) + last_end + &failures)
}

fn is_prose(sentence: &str) -> bool {
    let marks = sentence.bytes().filter(u8::is_ascii_punctuation).count();
    sentences::has_stop(sentence) && 7 * marks < sentence.len()
}

/// Scores each sentence by how close its meaning is to the question's. `lexical` chooses those that are embedded.
fn embed_and_score(embedder: &dyn Embedder, sentences: &[&str], question: &str, lexical: &[f32]) -> Option<Vec<f32>> {
    let shifted: Vec<f32> = lexical.iter().map(|score| score + 1.0).collect();
    let chosen = best_within(&shifted, MAX_EMBEDDED, |_| 1);
    let texts: Vec<&str> = chosen.iter().map(|&at| sentences[at].trim()).chain([question]).collect();
    let vectors = embedder.embed(&texts).filter(|vectors| vectors.len() == texts.len())?;
    let (query, vectors) = vectors.split_last()?;
    let dot = |one: &[f32], other: &[f32]| one.iter().zip(other).map(|(a, b)| a * b).sum::<f32>();
    let mut relevance = vec![0.0; sentences.len()];
    for (&at, vector) in chosen.iter().zip(vectors) {
        let cosine = dot(vector, query) / (dot(vector, vector) * dot(query, query)).sqrt();
        relevance[at] = (cosine - MIN_COSINE).max(0.0);
    }
    Some(relevance)
}

//! Prose: keeps the sentences that bear on the question, or else those that open a paragraph.

use foldhash::{HashMap, HashSet};

use super::{LOSSY_HEADING, best_within, budget, failure_list, failure_reports, sentences};
use crate::{Embedder, Goal, Level, estimate, line_ends, words};

const MIN_SENTENCES: usize = 3;
/// Words that agree in this many letters are taken for forms of one.
const STEM_LETTERS: usize = 5;
/// What a sentence passes on to the next, which may speak of the same thing as "it", and to the one before.
const AFTER: f32 = 0.25;
const BEFORE: f32 = 0.1;
/// The cosine below which a sentence has nothing to do with the question.
const UNRELATED: f32 = 0.2;
/// An embedder gets only so many sentences, the best by their words, so that its time is bounded.
const MAX_EMBEDDED: usize = 400;

pub(super) fn shorten(text: &str, goal: Goal<'_>) -> Option<String> {
    let all = sentences::split(text);
    let prose_bytes: usize = all.iter().filter(|sentence| is_prose(sentence)).map(|sentence| sentence.len()).sum();
    (all.len() >= MIN_SENTENCES && 4 * prose_bytes > 3 * text.len()).then_some(())?;
    let lexical = by_words(&all, goal.question);
    let embedder = goal.embedder.filter(|_| !goal.question.is_empty());
    let relevance =
        embedder.and_then(|embedder| by_meaning(embedder, &all, goal.question, &lexical)).unwrap_or(lexical);

    let (total, most) = (estimate::tokens(text), relevance.iter().copied().fold(0.0, f32::max));
    let budget = match goal.level {
        // With nothing to choose by, a short text stays whole.
        _ if most == 0.0 => budget(total, goal.level),
        Level::Strong => budget(total, goal.level).min(total / 10),
        _ => budget(total, goal.level).min(total / 3),
    };
    let near = |at: Option<usize>| at.and_then(|at| relevance.get(at)).copied().unwrap_or(0.0);
    let score = |at: usize| {
        let opens_paragraph = at == 0 || all[at - 1].ends_with('\n');
        let prior = f32::from(opens_paragraph) + 1.0 / (1 + at) as f32 + words::severity(all[at]);
        let related = relevance[at] + AFTER * near(at.checked_sub(1)) + BEFORE * near(Some(at + 1));
        related / most.max(f32::MIN_POSITIVE) + prior / 100.0
    };
    let scores: Vec<f32> = (0..all.len()).map(score).collect();
    let kept = best_within(&scores, budget.max(1), |at| estimate::tokens(all[at]));
    let failures = failure_list::write(&failure_reports::in_prose(&all), &kept, false);
    let last_end = kept.last().map_or("", |&at| line_ends::after_last_word(all[at]));
    let last_end = if last_end.is_empty() && !failures.is_empty() { "\n" } else { last_end };
    Some(format!(
        "{LOSSY_HEADING}{} of {} sentences]\n{}{last_end}{failures}",
        all.len() - kept.len(),
        all.len(),
        sentences::join(&all, &kept)
    ))
}

fn is_prose(sentence: &str) -> bool {
    let marks = sentence.bytes().filter(u8::is_ascii_punctuation).count();
    sentences::has_stop(sentence) && 7 * marks < sentence.len()
}

/// Each word of the question counts for more, the fewer sentences have it.
fn by_words(sentences: &[&str], question: &str) -> Vec<f32> {
    fn stem(word: &str) -> String {
        word.trim_end_matches('s').chars().take(STEM_LETTERS).flat_map(char::to_lowercase).collect()
    }
    let is_telling = |word: &&str| {
        (word.len() >= 3 || (word.len() == 2 && words::has_digit(word))) && !words::is_filler(&word.to_lowercase())
    };
    let asked: HashSet<String> = words::words(question).filter(is_telling).map(stem).collect();
    let found_in = |sentence: &&str| {
        let mut found: Vec<&String> = words::words(sentence).filter_map(|word| asked.get(&stem(word))).collect();
        found.sort_unstable();
        found.dedup();
        found
    };
    let found: Vec<Vec<&String>> = sentences.iter().map(found_in).collect();
    let mut counts: HashMap<&String, f32> = HashMap::default();
    found.iter().flatten().for_each(|stem| *counts.entry(stem).or_default() += 1.0);
    let weight = |stem: &&String| ((sentences.len() as f32 + 1.0) / counts[stem]).ln();
    found.iter().map(|stems| stems.iter().map(weight).sum()).collect()
}

fn by_meaning(embedder: &dyn Embedder, sentences: &[&str], question: &str, lexical: &[f32]) -> Option<Vec<f32>> {
    let shifted: Vec<f32> = lexical.iter().map(|score| score + 1.0).collect();
    let chosen = best_within(&shifted, MAX_EMBEDDED, |_| 1);
    let texts: Vec<&str> = chosen.iter().map(|&at| sentences[at].trim()).chain([question]).collect();
    let vectors = embedder.embed(&texts).filter(|vectors| vectors.len() == texts.len())?;
    let (asked, vectors) = vectors.split_last()?;
    let dot = |one: &[f32], other: &[f32]| one.iter().zip(other).map(|(a, b)| a * b).sum::<f32>();
    let mut relevance = vec![0.0; sentences.len()];
    for (&at, vector) in chosen.iter().zip(vectors) {
        let cosine = dot(vector, asked) / (dot(vector, vector) * dot(asked, asked)).sqrt();
        relevance[at] = (cosine - UNRELATED).max(0.0);
    }
    Some(relevance)
}

//! Whether a reply gives the words at some place as its answer, denies them, or leaves it open. The cues are English.

use std::ops::Range;

use super::words::Word;

/// "isn't" is read as the two words "isn" and "t".
const NEGATIONS: [&str; 6] = ["neither", "never", "nor", "not", "t", "cannot"];
/// These may stand between a negation and what it denies, as in "not in May". So may an adverb.
const SMALL_WORDS: [&str; 13] =
    ["a", "an", "at", "be", "been", "by", "equal", "in", "longer", "on", "the", "to", "yet"];
/// A negation after one of these describes something, as in "the job that did not end is 7".
const RELATIVE_WORDS: [&str; 5] = ["that", "where", "which", "who", "whose"];
const DISOWNING_WORDS: [&str; 4] = ["false", "incorrect", "not", "wrong"];
const BOUNDS: [&str; 6] = ["above", "below", "least", "over", "than", "under"];
const MAGNITUDES: [&str; 5] = ["hundred", "thousand", "million", "billion", "trillion"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stance {
    Gives,
    /// A person could not be sure that it is meant, as in "40 or 50".
    LeavesOpen,
    Denies,
}

pub(crate) fn stance(said: &[Word], place: Range<usize>) -> Stance {
    let (before, after) = (clause_before(said, place.start), clause_after(said, place.end));
    let is_small = |word: &&Word| SMALL_WORDS.contains(&word.text.as_str()) || word.text.ends_with("ly");
    let texts_end_with = |ending: [&str; 2]| before.iter().rev().map(|word| &word.text).take(2).eq(ending.iter().rev());
    let is_disowned = matches!(after, [verb, word, ..] if ["is", "was"].contains(&verb.text.as_str())
        && DISOWNING_WORDS.contains(&word.text.as_str()));
    if texts_end_with(["not", "only"]) {
        return Stance::LeavesOpen;
    }
    if before.iter().rfind(|word| !is_small(word)).is_some_and(is_negation) || texts_end_with(["no", "longer"]) {
        return Stance::Denies;
    }
    let main_clause = before.iter().take_while(|word| !RELATIVE_WORDS.contains(&word.text.as_str()));
    let is_one_of_several = [before.last(), after.first()].iter().flatten().any(|word| word.text == "or");
    let is_open = is_disowned || is_one_of_several || main_clause.into_iter().any(is_negation);
    if is_open || is_part_of_another_amount(said, place) { Stance::LeavesOpen } else { Stance::Gives }
}

pub(crate) fn is_negation(word: &Word) -> bool {
    NEGATIONS.contains(&word.text.as_str()) && (word.text != "t" || word.gap == "'" || word.gap == "’")
}

/// Finds the sign of comparison before a word. A `<` or `>` needs spaces around it, because it may be markup.
pub(crate) fn comparison(word: &Word) -> Option<&'static str> {
    let signs = [("<=", "≤"), (">=", "≥"), ("!=", "≠"), ("≤", "≤"), ("≥", "≥"), ("≠", "≠"), (" < ", "<"), (" > ", ">")];
    signs.iter().find(|(written, _)| word.gap.contains(written)).map(|(_, sign)| *sign)
}

/// Whether a number is only a part of the amount that is meant, as in "less than 40", "40 million", "1/2" and "0,5".
fn is_part_of_another_amount(said: &[Word], place: Range<usize>) -> bool {
    let is_joined_by = |at: usize, sign: &str| {
        at > 0 && said.get(at).is_some_and(|word| word.is_number && word.gap == sign && said[at - 1].is_number)
    };
    // A comma joins two numbers into one, but more than two into a row of a table.
    let has_comma = |at: usize| said.get(at).is_some_and(|word| word.gap == ",");
    let joins =
        |at: usize| is_joined_by(at, "/") || (is_joined_by(at, ",") && !has_comma(at - 1) && !has_comma(at + 1));
    let is_among = |word: Option<&Word>, list: &[&str]| word.is_some_and(|word| list.contains(&word.text.as_str()));
    joins(place.start)
        || joins(place.end)
        || (said[place.start].is_number && is_among(clause_before(said, place.start).last(), &BOUNDS))
        || (said[place.end - 1].is_number && is_among(clause_after(said, place.end).first(), &MAGNITUDES))
}

fn opens_clause(word: &Word) -> bool {
    word.gap.contains(['.', ',', ';', ':', '\n', '!', '?']) || ["and", "but", "so"].contains(&word.text.as_str())
}

fn clause_before(said: &[Word], at: usize) -> &[Word] {
    &said[said[..=at].iter().rposition(opens_clause).unwrap_or(0)..at]
}

fn clause_after(said: &[Word], at: usize) -> &[Word] {
    &said[at..at + said[at..].iter().position(opens_clause).unwrap_or(said.len() - at)]
}

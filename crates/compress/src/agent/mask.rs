//! Stands in for an old text with its size, its first words, and the names that a later action may use.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};

use super::repeats::hash;
use crate::estimate;
use crate::words::has_digit;

/// The names may take up this many of a hundred of the text's tokens.
const PERCENT_FOR_NAMES: usize = 12;
const NOTICE_TOKENS: usize = 30;
const MAX_OPENING_BYTES: usize = 60;
const MIN_NAME_BYTES: usize = 4;
const MAX_NAME_BYTES: usize = 160;

/// The names in all that stays in the prompt for good. A mask need not repeat those.
#[derive(Default)]
pub struct KnownNames(HashSet<u64>);

impl KnownNames {
    pub fn add_all_in(&mut self, text: &str) {
        self.0.extend(names_in(text).map(hash));
    }
}

/// The most tokens that the mask of a text with these tokens takes.
pub fn estimate_mask_tokens(tokens: usize) -> usize {
    NOTICE_TOKENS + tokens * PERCENT_FOR_NAMES / 100
}

/// Writes the mask of a text on one line, and adds the names that it lists to the known ones.
pub fn mask(text: &str, known: &mut KnownNames) -> String {
    let mut found: HashMap<&str, (usize, usize)> = HashMap::default();
    for (place, name) in names_in(text).enumerate().filter(|(_, name)| !known.0.contains(&hash(name))) {
        found.entry(name).or_insert((place, 0)).1 += 1;
    }
    let mut names: Vec<(&str, (usize, usize))> = found.into_iter().collect();
    // An action is most likely to take a path or an id, and then a name that the text uses often.
    names.sort_by_key(|(name, (place, count))| (!is_path_or_id(name), Reverse(*count), *place));
    let mut room = estimate::tokens(text) * PERCENT_FOR_NAMES / 100;
    names.retain(|(name, _)| room.checked_sub(estimate::tokens(name)).inspect(|left| room = *left).is_some());
    names.sort_by_key(|(_, (place, _))| *place);
    known.0.extend(names.iter().map(|(name, _)| hash(name)));

    let is_notice = |line: &str| line.starts_with('[') && line.ends_with(']');
    let mut lines = text.lines().map(str::trim).filter(|line| line.contains(char::is_alphanumeric));
    let first_line = lines.clone().find(|line| !is_notice(line)).or(lines.next()).unwrap_or_default();
    let opening = &first_line[..first_line.floor_char_boundary(MAX_OPENING_BYTES)];
    let size = match text.lines().count() {
        1 => format!("{} characters", text.chars().count()),
        lines => format!("{lines} lines"),
    };
    let listed: String = names.iter().flat_map(|(name, _)| [" ", name]).collect();
    format!(
        "[left out because it is old: {size}, from `{opening}`{}{listed}]",
        if names.is_empty() { "" } else { ", with" }
    )
}

fn names_in(text: &str) -> impl Iterator<Item = &str> {
    let is_in_name = |c: char| c.is_alphanumeric() || matches!(c, '_' | '.' | '/' | '-' | '@');
    let words = text.split(move |c: char| !is_in_name(c)).map(|word| word.trim_matches(['.', '-', '@']));
    words.filter(|word| (MIN_NAME_BYTES..=MAX_NAME_BYTES).contains(&word.len()) && is_name(word))
}

/// A name has a digit, a joint or a change of case that no plain word has.
fn is_name(word: &str) -> bool {
    let changes_case = word.as_bytes().windows(2).any(|two| two[0].is_ascii_lowercase() && two[1].is_ascii_uppercase());
    word.contains(char::is_alphanumeric) && (changes_case || has_digit(word) || word.contains(['_', '.', '/', '@']))
}

fn is_path_or_id(name: &str) -> bool {
    let has_extension = name.rsplit_once('.').is_some_and(|(_, extension)| extension.len() <= 3);
    name.contains('/') || has_extension || (has_digit(name) && name.len() > MIN_NAME_BYTES)
}

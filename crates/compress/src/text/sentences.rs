//! Cuts prose into sentences, and puts some of them together again.

const STOPS: [char; 3] = ['.', '?', '!'];
const WIDE_STOPS: [char; 3] = ['。', '？', '！'];
const CLOSERS: [char; 6] = ['"', '\'', ')', ']', '”', '’'];
/// A shorter line is a title or an item, and was not wrapped.
const MIN_WRAPPED_BYTES: usize = 50;

/// Cuts a text into sentences. Each has the space after it, so that together they are the text.
pub(crate) fn split(text: &str) -> Vec<&str> {
    let (mut sentences, mut start, mut line_start, mut at) = (Vec::new(), 0, 0, 0);
    while let Some((offset, first)) =
        text[at..].char_indices().find(|(_, c)| c.is_whitespace() || WIDE_STOPS.contains(c))
    {
        let word_end = at + offset + if first.is_whitespace() { 0 } else { first.len_utf8() };
        let (word, next) = (&text[at..word_end], text[word_end..].trim_start());
        at = text.len() - next.len();
        let breaks = text[word_end..at].matches('\n').count();
        let ends_line = breaks > 1
            || (breaks == 1 && (word_end - line_start < MIN_WRAPPED_BYTES || next.starts_with(['-', '*', '#', '|'])));
        if !word.is_empty() && (ends_line || !first.is_whitespace() || ends_sentence(word, next)) {
            sentences.push(&text[start..at]);
            start = at;
        }
        line_start = if breaks > 0 { at } else { line_start };
    }
    sentences.extend(Some(&text[start..]).filter(|rest| !rest.is_empty()));
    sentences
}

/// Joins the kept sentences in order, with `…` wherever others stood between them.
pub(crate) fn join(sentences: &[&str], kept: &[usize]) -> String {
    let mut out = String::new();
    for (place, &at) in kept.iter().enumerate() {
        out.extend([if place > 0 && kept[place - 1] + 1 < at { "… " } else { "" }, sentences[at]]);
    }
    out.trim_end().to_owned()
}

pub(super) fn has_stop(sentence: &str) -> bool {
    sentence.trim_end().trim_end_matches(CLOSERS).ends_with(|c| STOPS.contains(&c) || WIDE_STOPS.contains(&c))
}

fn ends_sentence(word: &str, next: &str) -> bool {
    let Some(stem) = word.trim_end_matches(CLOSERS).strip_suffix(STOPS) else { return false };
    let is_initial_or_title = stem.len() <= 2 && stem.starts_with(char::is_uppercase);
    let is_abbreviation =
        is_initial_or_title || (stem.len() <= 5 && stem.contains('.') && !stem.ends_with(char::is_numeric));
    let is_item_number = stem.len() == 1 && stem.starts_with(char::is_numeric);
    !is_abbreviation && !is_item_number && !next.starts_with(char::is_lowercase)
}

use std::ops::Range;

use crate::Block;

/// Changes to a request body that leave every other byte as it was.
///
/// The blocks given must have been read from the body that the edits are applied to.
#[derive(Debug, Default)]
pub struct Edits {
    replacements: Vec<(Range<usize>, String)>,
    removals: Vec<Range<usize>>,
}

impl Edits {
    /// Replaces a block's text. Does nothing where the body does not hold it as one exact string.
    pub fn replace(&mut self, block: &Block, text: &str) {
        if let Some(span) = block.place.string.clone().filter(|_| text != block.text) {
            self.replacements.push((span, serde_json::Value::from(text).to_string()));
        }
    }

    /// Removes the whole message or tool definition that holds a block.
    pub fn remove(&mut self, block: &Block) {
        self.removals.extend(block.place.element.clone());
    }

    /// The edited body, or `None` if there is nothing to change.
    pub fn apply(mut self, body: &[u8]) -> Option<Vec<u8>> {
        let removals = with_commas(self.removals, body);
        self.replacements.extend(removals.into_iter().map(|span| (span, String::new())));
        if self.replacements.is_empty() {
            return None;
        }
        self.replacements.sort_by_key(|(span, _)| span.start);
        let mut edited = Vec::with_capacity(body.len());
        let mut copied = 0;
        for (span, replacement) in &self.replacements {
            // A text inside a removed message is gone already.
            if span.start >= copied {
                edited.extend_from_slice(body.get(copied..span.start)?);
                edited.extend_from_slice(replacement.as_bytes());
                copied = span.end;
            }
        }
        edited.extend_from_slice(body.get(copied..)?);
        Some(edited)
    }
}

/// Joins neighbouring list elements into runs, and widens each run by the comma that it frees.
fn with_commas(mut elements: Vec<Range<usize>>, body: &[u8]) -> Vec<Range<usize>> {
    let is_token = |at: &usize| body.get(*at).is_some_and(|byte| !byte.is_ascii_whitespace());
    let comma_after = |end: usize| (end..body.len()).find(is_token).filter(|&at| body[at] == b',');
    let next_element = |end: usize| (comma_after(end)? + 1..body.len()).find(is_token);
    elements.sort_by_key(|span| span.start);
    elements.dedup();
    let mut runs: Vec<Range<usize>> = Vec::new();
    for span in elements {
        match runs.last_mut() {
            Some(run) if next_element(run.end) == Some(span.start) => run.end = span.end,
            _ => runs.push(span),
        }
    }
    for run in &mut runs {
        if let Some(next) = next_element(run.end) {
            run.end = next;
        } else if let Some(comma) = (0..run.start).rev().find(is_token).filter(|&at| body[at] == b',') {
            run.start = comma;
        }
    }
    runs
}

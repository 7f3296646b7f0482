//! Edits a request body in place, so that every byte outside the edits stays as the client sent it.

use std::fmt::Display;
use std::ops::Range;

use serde_json::Value;

use crate::Block;
use crate::raw::Object;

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
        if let Some(span) = &block.place.string
            && text != block.text
        {
            self.replacements.push((span.clone(), Value::from(text).to_string()));
        }
    }

    /// Replaces a call's arguments with this text of a JSON object, whether the body holds them as an object or as a string.
    pub fn replace_arguments(&mut self, call: &Block, arguments: &str) {
        match &call.place.arguments {
            Some(span) => self.replacements.push((span.clone(), arguments.to_owned())),
            None => self.replace(call, arguments),
        }
    }

    /// Removes the whole message or tool definition that holds a block.
    pub fn remove(&mut self, block: &Block) {
        self.removals.extend(block.place.element.clone());
    }

    /// Sets a field of an object to this JSON. An object with no fields is left as it is.
    pub(crate) fn set(&mut self, object: &Object<'_>, name: &str, json: impl Display) {
        if let Some(old) = object.field(name) {
            self.replacements.push((old.span(), json.to_string()));
        } else if let Some((_, last)) = object.fields().last() {
            self.insert(last.span().end, format!(",\"{name}\":{json}"));
        }
    }

    fn insert(&mut self, at: usize, text: String) {
        self.replacements.push((at..at, text));
    }

    /// Adds items to the end of the list in a field, and creates the list if it is missing.
    pub(crate) fn append(&mut self, object: &Object<'_>, name: &str, items: &[Value]) {
        if items.is_empty() {
            return;
        }
        let items = items.iter().map(ToString::to_string).collect::<Vec<_>>().join(",");
        match object.get(name).filter(|list| !list.is_empty_list()) {
            // A lone text stands for a list of one message.
            Some(text) if text.is_string() => {
                self.set(object, name, format!("[{{\"role\":\"user\",\"content\":{}}},{items}]", text.json()))
            }
            Some(list) => self.insert(list.span().end - 1, format!(",{items}")),
            None => self.set(object, name, format!("[{items}]")),
        }
    }

    /// Puts blocks before the `content` of an Anthropic message.
    pub(crate) fn prepend_content(&mut self, message: &Object<'_>, blocks: &[Value]) {
        let (Some(content), false) = (message.get("content"), blocks.is_empty()) else { return };
        let blocks = blocks.iter().map(ToString::to_string).collect::<Vec<_>>().join(",");
        let span = content.span();
        if let Some(items) = content.items() {
            self.insert(span.start + 1, blocks + if items.is_empty() { "" } else { "," });
        } else {
            // Inserting around the text leaves it free to be replaced as well.
            self.insert(span.start, format!("[{blocks},{{\"type\":\"text\",\"text\":"));
            self.insert(span.end, "}]".to_owned());
        }
    }

    /// Removes a field with one of its commas. It leaves a field that is repeated, or is the only one.
    pub(crate) fn remove_field(&mut self, object: &Object<'_>, name: &str) {
        let (whole, fields) = (object.node.span(), object.fields().collect::<Vec<_>>());
        let mut places = fields.iter().enumerate().filter(|(_, (key, _))| *key == name);
        let (Some((place, (_, value))), None) = (places.next(), places.next()) else { return };
        let end = value.span().end;
        let span = match place.checked_sub(1) {
            Some(previous) => Some(fields[previous].1.span().end..end),
            None => object.node.json()[end - whole.start..].find(',').map(|comma| whole.start + 1..end + comma + 1),
        };
        self.replacements.extend(span.map(|span| (span, String::new())));
    }

    /// Removes an object from the list that holds it.
    pub(crate) fn remove_element(&mut self, element: &Object<'_>) {
        self.removals.push(element.node.span());
    }

    /// Returns the edited body, or `None` if there is nothing to change.
    pub fn apply(mut self, body: &[u8]) -> Option<Vec<u8>> {
        let removals = with_commas(self.removals, body);
        self.replacements.extend(removals.into_iter().map(|span| (span, String::new())));
        if self.replacements.is_empty() {
            return None;
        }
        self.replacements.sort_by_key(|(span, _)| (span.start, span.end));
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

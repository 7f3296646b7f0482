//! Whether fetched text is the original or a part of it, however it is wrapped.

use std::collections::{BTreeMap, HashMap};

use serde_json::value::RawValue;

use crate::document::Document;

struct Original<'a> {
    text: String,
    /// The JSON without spacing and with one spelling of each string; empty for other text.
    canonical: String,
    /// Each mark, with the index of its item.
    marks: HashMap<&'a str, usize>,
    document: &'a Document,
}

pub(super) fn is_faithful(fetched: &str, document: &Document) -> bool {
    let text = document.text();
    if fetched.contains(text.trim_end()) {
        return true;
    }
    let marks =
        document.items.iter().enumerate().flat_map(|(at, item)| item.marks.iter().map(move |mark| (mark.as_str(), at)));
    let lines = || text.lines().filter_map(parse).map(canonical).collect();
    let original =
        Original { canonical: parse(&text).map_or_else(lines, canonical), text, marks: marks.collect(), document };
    original.holds_text(fetched)
}

impl Original<'_> {
    /// The items whose marks occur in the text, in the order in which they do.
    fn items_in(&self, text: &str) -> Vec<usize> {
        text.split(|c: char| !c.is_ascii_alphanumeric()).filter_map(|word| self.marks.get(word).copied()).collect()
    }

    fn holds_text(&self, text: &str) -> bool {
        if let Some(json) = parse(text) {
            return self.holds_value(json);
        }
        let holds_line = |line: &str| match parse(line.trim().trim_end_matches(',')) {
            Some(json) => self.holds_value(json),
            // A heading or a line number may have been added.
            None => {
                self.text.contains(line)
                    || self.items_in(line).iter().all(|&item| {
                        self.document.items[item]
                            .text
                            .lines()
                            .any(|own| !self.items_in(own).is_empty() && line.contains(own))
                    })
                    || line
                        .find(['[', '{'])
                        .and_then(|at| parse(&line[at..]))
                        .is_some_and(|json| self.holds_value(json))
                    || parse(&format!("{{{}}}", line.trim().trim_end_matches(',')))
                        .is_some_and(|field| self.canonical.contains(canonical(field).trim_matches(['{', '}'])))
            }
        };
        let mut items = self.items_in(text);
        items.dedup();
        // A range may begin or end inside an item of several lines, but those between must be whole.
        let inner = items
            .iter()
            .skip(1)
            .rev()
            .skip(1)
            .map(|&item| &self.document.items[item].text)
            .filter(|item| item.contains('\n'));
        items.is_sorted()
            && inner.flat_map(|item| item.lines()).all(|line| text.contains(line))
            && text.lines().all(holds_line)
    }

    fn holds_value(&self, json: &RawValue) -> bool {
        let raw = json.get();
        if let Ok(text) = serde_json::from_str::<String>(raw) {
            return self.text.contains(&text) || self.holds_text(&text);
        }
        if self.canonical.contains(&canonical(json)) {
            return true;
        }
        if let Ok(items) = serde_json::from_str::<Vec<&RawValue>>(raw) {
            return self.items_in(raw).is_sorted() && items.into_iter().all(|item| self.holds_value(item));
        }
        match serde_json::from_str::<BTreeMap<String, &RawValue>>(raw) {
            // A record that is not in the original was changed. Any other object is a wrapper.
            Ok(fields) if fields.contains_key("name") && !self.items_in(raw).is_empty() => false,
            Ok(fields) => fields.values().all(|value| self.holds_value(value)),
            Err(_) => true,
        }
    }
}

fn parse(text: &str) -> Option<&RawValue> {
    serde_json::from_str(text).ok()
}

/// Keys are sorted, strings have one spelling, and numbers stay as written.
fn canonical(json: &RawValue) -> String {
    let raw = json.get();
    if let Ok(items) = serde_json::from_str::<Vec<&RawValue>>(raw) {
        return format!("[{}]", items.into_iter().map(canonical).collect::<Vec<_>>().join(","));
    }
    if let Ok(fields) = serde_json::from_str::<BTreeMap<String, &RawValue>>(raw) {
        let fields: Vec<String> = fields.iter().map(|(key, value)| format!("{key:?}:{}", canonical(value))).collect();
        return format!("{{{}}}", fields.join(","));
    }
    serde_json::from_str::<String>(raw).map_or_else(|_| raw.to_owned(), |text| format!("{text:?}"))
}

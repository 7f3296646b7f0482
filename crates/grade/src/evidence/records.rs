//! The records of a request's JSON tool results.

use std::collections::{HashMap, HashSet};

use pressgauge_protocol::Request;
use serde_json::{Map, Value};

use crate::reading::terms::{phrase, unescape};

pub type Record = Map<String, Value>;

/// Says whether any item of a JSON list in `sent` left no trace in `arrived`. It gives `None` if `sent` has no
/// list whose items can be told apart.
pub fn records_left_out(sent: &Request, arrived: &Request) -> Option<bool> {
    let present: HashSet<String> = arrived.blocks.iter().flat_map(|block| phrase(&unescape(&block.text))).collect();
    let mut left_out = None;
    for payload in payloads(sent) {
        for items in lists(&payload) {
            let words: Vec<HashSet<String>> =
                items.iter().map(|item| phrase(&unescape(&item.to_string())).into_iter().collect()).collect();
            let mut holders: HashMap<&str, usize> = HashMap::new();
            words.iter().flatten().for_each(|word| *holders.entry(word).or_default() += 1);
            for item in &words {
                let mut own = item.iter().filter(|word| holders[word.as_str()] == 1).peekable();
                if own.peek().is_some() {
                    *left_out.get_or_insert(false) |= !own.any(|word| present.contains(word));
                }
            }
        }
    }
    left_out
}

/// Every object, at any depth, whose `field` is a plain value.
pub(super) fn with_field(request: &Request, field: &str) -> Vec<Record> {
    all(request).into_iter().filter(|record| record.get(field).and_then(scalar).is_some()).collect()
}

pub(super) fn all(request: &Request) -> Vec<Record> {
    request.tool_results().flat_map(|block| records_in_payload(&block.text)).collect()
}

/// The plain fields of every object in a JSON or JSON Lines text.
pub fn records_in_payload(text: &str) -> Vec<Record> {
    fn collect(value: Value, records: &mut Vec<Record>) {
        match value {
            Value::Object(record) => {
                let (inner, plain): (Record, Record) =
                    record.into_iter().partition(|(_, value)| value.is_array() || value.is_object());
                records.push(plain);
                inner.into_values().for_each(|value| collect(value, records));
            }
            Value::Array(items) => items.into_iter().for_each(|item| collect(item, records)),
            _ => {}
        }
    }
    let mut records = Vec::new();
    parse(text).into_iter().for_each(|payload| collect(payload, &mut records));
    records
}

/// Parses JSON, or JSON Lines as a list.
fn parse(text: &str) -> Option<Value> {
    let values = serde_json::Deserializer::from_str(text.trim_start_matches('\u{feff}')).into_iter();
    let mut values: Vec<Value> = values.collect::<Result<_, _>>().ok()?;
    if values.len() > 1 { Some(values.into()) } else { values.pop() }
}

/// A plain value as it is written, without quotes.
pub fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::Array(_) | Value::Object(_) => None,
        Value::String(text) => Some(text.clone()),
        other => Some(other.to_string()),
    }
}

fn payloads(request: &Request) -> impl Iterator<Item = Value> {
    request.tool_results().filter_map(|block| parse(&block.text))
}

/// The outermost lists of a value.
fn lists(value: &Value) -> Vec<&[Value]> {
    match value {
        Value::Array(items) => vec![items],
        Value::Object(fields) => fields.values().flat_map(lists).collect(),
        _ => Vec::new(),
    }
}

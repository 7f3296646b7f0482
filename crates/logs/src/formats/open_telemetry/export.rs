//! Finds the spans in an export, and reads the numbers and times that exporters write in several ways.

use std::collections::HashMap;

use anyhow::Result;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::records::parse_loosely;
use crate::{FileStart, time};

/// Some exports nest each span in its parent, and none nests as deeply as this.
const MAX_DEPTH: usize = 100;

/// Whether any of the patterns fits under any of the paths, each of which ends with a slash.
pub(crate) fn has_under(start: &FileStart, paths: &[&str], patterns: &[&str]) -> bool {
    let fits = |path: &str, pattern: &str| pattern.split(' ').all(|key| start.has(&[&format!("{path}{key}")]));
    paths.iter().any(|path| patterns.iter().any(|pattern| fits(path, pattern)))
}

/// Visits each object of a record that has one of `span_fields`, with the `resource` that it stands under.
/// One record may be a whole export, so only one span at a time is parsed.
pub(crate) fn for_each_span(
    record: &str,
    containers: &[&str],
    span_fields: &[&str],
    visit: &mut dyn FnMut(&Value, &Value) -> Result<()>,
) -> Result<()> {
    Search { containers, span_fields, visit }.descend(record, &Value::Null, 0)
}

struct Search<'a> {
    containers: &'a [&'a str],
    span_fields: &'a [&'a str],
    visit: &'a mut dyn FnMut(&Value, &Value) -> Result<()>,
}

impl Search<'_> {
    fn descend(&mut self, json: &str, resource: &Value, depth: usize) -> Result<()> {
        anyhow::ensure!(depth < MAX_DEPTH, "its spans are nested too deeply; export them as a flat list");
        if let Ok(items) = serde_json::from_str::<Vec<&RawValue>>(json) {
            return items.iter().try_for_each(|item| self.descend(item.get(), resource, depth + 1));
        }
        let fields: HashMap<String, &RawValue> = serde_json::from_str(json).unwrap_or_default();
        if self.span_fields.iter().any(|name| fields.contains_key(*name)) {
            (self.visit)(&parse_loosely(json)?, resource)?;
        }
        let own_resource = fields.get("resource").and_then(|resource| parse_loosely(resource.get()).ok());
        let mut inner = self.containers.iter().filter_map(|name| fields.get(*name));
        inner.try_for_each(|inner| self.descend(inner.get(), own_resource.as_ref().unwrap_or(resource), depth + 1))
    }
}

/// Reads a number that is finite and not negative. OTLP writes large ones as strings.
pub(crate) fn number_of(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.parse().ok()).filter(|number| number.is_finite() && *number >= 0.0)
}

/// Reads a date, or a count since 1970 whose size shows its unit, in milliseconds.
pub(crate) fn time_of(value: &Value) -> Option<i64> {
    // JavaScript's exporters write a pair of seconds and nanoseconds.
    if let (Some(seconds), Some(nanoseconds)) = (number_of(&value[0]), number_of(&value[1])) {
        return time_of(&(seconds + nanoseconds / 1e9).into());
    }
    let exact = value.as_i64().or_else(|| value.as_str()?.parse().ok());
    match exact.or_else(|| number_of(value).map(|count| (count * if count < 1e11 { 1e3 } else { 1.0 }) as i64)) {
        None => time::milliseconds(value.as_str()?),
        Some(..=0) => None,
        Some(seconds @ ..100_000_000_000) => Some(seconds * 1000),
        Some(milliseconds @ ..100_000_000_000_000) => Some(milliseconds),
        Some(microseconds @ ..100_000_000_000_000_000) => Some(microseconds / 1000),
        Some(nanoseconds) => Some(nanoseconds / 1_000_000),
    }
}

//! Reads and changes parsed JSON without failing, whatever shape the other side gave it.

use serde_json::{Map, Value};

/// Takes the fields out of an object. Any other value has none.
pub(crate) fn fields(object: Value) -> Map<String, Value> {
    match object {
        Value::Object(fields) => fields,
        _ => Map::new(),
    }
}

/// Copies a string. Any other value gives an empty one.
pub(crate) fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

/// Borrows the items of a list. Any other value has none.
pub(crate) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Iterates over the fields of an object. Any other value has none.
pub(crate) fn entries(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

/// Removes a field, and keeps the order of the others.
pub(crate) fn remove(object: &mut Value, name: &str) -> Option<Value> {
    object.as_object_mut()?.shift_remove(name)
}

/// Gives `later` the fields that only `earlier` has, so that what a hidden round said is not lost.
pub(crate) fn carry_over(earlier: &Value, later: &mut Value, except: &[&str]) {
    for (name, value) in entries(earlier) {
        if !value.is_null() && later[name].is_null() && !except.contains(&name.as_str()) {
            set(later, name, value.clone());
        }
    }
}

/// Sets a field. Unlike indexing, it leaves alone a value that an upstream sent in another shape.
pub(crate) fn set(object: &mut Value, name: &str, value: impl Into<Value>) {
    if let Value::Object(fields) = object {
        fields.insert(name.to_owned(), value.into());
    }
}

/// Adds a streamed piece to a field: texts and lists grow, and any other value replaces the last.
pub(crate) fn extend(object: &mut Value, name: &str, piece: &Value) {
    match (object.get_mut(name), piece) {
        (Some(Value::String(text)), Value::String(piece)) => text.push_str(piece),
        (Some(Value::Array(items)), Value::Array(piece)) => items.extend_from_slice(piece),
        (_, Value::Null) => {}
        _ => set(object, name, piece.clone()),
    }
}

/// Whether two JSON texts hold the same value.
pub(crate) fn same_json(old: &str, new: &str) -> bool {
    let parse = |json: &str| serde_json::from_str::<Value>(json).ok();
    old == new || parse(old).zip(parse(new)).is_some_and(|(old, new)| same_value(&old, &new))
}

/// Equality that ignores key order, and whether a whole number is written `0` or `0.0`.
fn same_value(old: &Value, new: &Value) -> bool {
    match (old, new) {
        (Value::Number(old), Value::Number(new)) if old.is_f64() != new.is_f64() => old.as_f64() == new.as_f64(),
        (Value::Array(old), Value::Array(new)) => {
            old.len() == new.len() && old.iter().zip(new).all(|(old, new)| same_value(old, new))
        }
        (Value::Object(old), Value::Object(new)) => {
            old.len() == new.len() && old.iter().all(|(key, old)| new.get(key).is_some_and(|new| same_value(old, new)))
        }
        _ => old == new,
    }
}

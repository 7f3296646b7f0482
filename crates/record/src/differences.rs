//! How two descriptions of a set-up differ, in words.

use serde_json::Value;

const MAX_VALUE_CHARS: usize = 200;

/// Describes each place at which `new` is not `old`. Items of a list are known by their names.
pub fn differences(old: &Value, new: &Value) -> Vec<String> {
    let mut found = Vec::new();
    collect("", old, new, &mut found);
    found
}

fn collect(path: &str, old: &Value, new: &Value, found: &mut Vec<String>) {
    let names = |items: &[Value]| items.iter().map(name).collect::<Vec<_>>().join(", ");
    let within = |part: &str| if path.is_empty() { part.to_owned() } else { format!("{path}.{part}") };
    match (old, new) {
        _ if old == new => {}
        _ if path.ends_with(".fingerprint") => found.push(format!(
            "the spec or the program of {} has changed, or a script that lies beside that program",
            path.trim_start_matches("arms.").trim_end_matches(".fingerprint")
        )),
        _ if path.ends_with(".digest") => {
            found.push(format!("the content of {} has changed", path.trim_end_matches(".digest")))
        }
        (Value::Object(before), Value::Object(after)) => {
            for key in before.keys().chain(after.keys().filter(|key| !before.contains_key(*key))) {
                collect(&within(key), &old[key], &new[key], found);
            }
        }
        (Value::Array(old), Value::Array(new)) => {
            if names(old) != names(new) {
                found.push(format!("{path} was {} and is now {}", names(old), names(new)));
            }
            for (old, new) in old.iter().filter_map(|old| Some((old, new.iter().find(|new| name(new) == name(old))?))) {
                collect(&within(&name(old)), old, new, found);
            }
        }
        _ if [old, new].iter().any(|value| name(value).len() > MAX_VALUE_CHARS) => {
            found.push(format!("{path} has changed"))
        }
        _ => found.push(format!("{path} was {} and is now {}", name(old), name(new))),
    }
}

fn name(item: &Value) -> String {
    match (item["name"].as_str().or(item["path"].as_str()), item["proxy"].as_str().zip(item["level"].as_str())) {
        (Some(name), _) => name.to_owned(),
        (None, Some((proxy, level))) => format!("{proxy}:{level}"),
        _ if item.is_null() => "none".to_owned(),
        _ => item.to_string(),
    }
}

//! The layered diff names the deepest way in which two requests differ.

use pressgauge_protocol::Layer::*;
use pressgauge_protocol::{Dialect, Layer, compare};

const SENT: &str = r#"{"messages": [{"role": "system", "content": "Be brief"}, {"role": "user", "content": "1"}], "max_tokens": 9, "temperature": 0.0, "tools": [{"type": "function", "function": {"name": "f", "parameters": {"a": 1, "b": 2}}}]}"#;

#[track_caller]
fn check(old: &str, new: &str, layer: Layer, parameters: &[&str]) {
    assert!(SENT.contains(old));
    let arrived = SENT.replace(old, new);
    let read = |body: &str| Dialect::Chat.read_request(body.as_bytes()).unwrap();
    let comparison = compare((SENT.as_bytes(), &read(SENT)), (arrived.as_bytes(), &read(&arrived)));
    assert_eq!(comparison.layer, layer);
    assert_eq!(comparison.parameters.iter().map(ToString::to_string).collect::<Vec<_>>(), parameters);
}

#[test]
fn reserialising_is_no_change() {
    check("9", "9", BytesEqual, &[]);
    check(": ", ":", JsonEqual, &[]);
    check("0.0", "0", JsonEqual, &[]);
    check("Be brief", r"Be\u0020brief", JsonEqual, &[]);
    check(r#""a": 1, "b": 2"#, r#""b": 2, "a": 1"#, JsonEqual, &[]);
}

#[test]
fn parameters_are_named() {
    check("max_tokens", "max_completion_tokens", ParametersChanged, &["max_tokens renamed to max_completion_tokens"]);
    check("0.0", r#"1, "top_p": 0.5"#, ParametersChanged, &["top_p added", "temperature changed"]);
    check(r#""max_tokens": 9, "#, "", ParametersChanged, &["max_tokens removed"]);
}

#[test]
fn the_same_text_in_parts_is_no_change_to_content() {
    let parts = r#"[{"type": "text", "text": "Be ", "cache_control": {}}, {"type": "text", "text": "brief"}]"#;
    check(r#""Be brief""#, parts, ParametersChanged, &["messages reshaped"]);
}

#[test]
fn pure_additions_do_not_exercise() {
    check("Be brief", r"Be brief\nUse the tool.", ContentAdded, &[]);
    check(
        r#""Be brief""#,
        r#"[{"type": "text", "text": "Be brief"}, {"type": "text", "text": "More"}]"#,
        ContentAdded,
        &[],
    );
    check(r#""messages": ["#, r#""messages": [{"role": "system", "content": "Hello"}, "#, ContentAdded, &[]);
    check(r#""tools": ["#, r#""tools": [{"type": "function", "function": {"name": "g"}}, "#, ContentAdded, &[]);
}

#[test]
fn removing_or_rewriting_exercises() {
    check("Be brief", "Be", ContentChanged, &[]);
    check("Be brief", "Be  brief", ContentChanged, &[]);
    check(r#""content": "1""#, r#""content": "10""#, ContentChanged, &[]);
    check(r#""content": "1""#, r#""content": "-1.5""#, ContentChanged, &[]);
    check(r#""system""#, r#""user""#, ContentChanged, &[]);
    check(r#"{"role": "system", "content": "Be brief"}, "#, "", ContentChanged, &[]);
    check(r#", "b": 2"#, "", ContentChanged, &[]);
}

//! A request that a provider would refuse is held against the proxy that made it.

use pressgauge_protocol::Dialect::{self, Anthropic, Chat, Responses};
use pressgauge_protocol::broken_rule;
use serde_json::{Value, json};

use crate::{agent_request, edited};

#[track_caller]
fn check(dialect: Dialect, edits: &[(&str, Value)], words: Option<&str>) {
    let [sent, arrived] = [&[], edits].map(|edits| edited(&agent_request(dialect), edits));
    let rule = broken_rule((dialect, &sent), (dialect, &arrived));
    assert!(rule.zip(words).map_or(rule == words, |(rule, words)| rule.contains(words)), "{rule:?}");
}

#[test]
fn a_compressed_request_is_valid() {
    check(
        Chat,
        &[("/messages/2/content", json!("")), ("/messages/0", json!({"role": "system", "content": "Hi"}))],
        None,
    );
    check(Chat, &[("/messages/3", Value::Null), ("/messages/1/tool_calls/1", Value::Null)], None);
    check(Responses, &[("/input/3/output", json!([{"type": "input_text", "text": "1"}]))], None);
    check(Anthropic, &[("/messages/2/content/0/content", json!("1")), ("/system/0", Value::Null)], None);
}

#[test]
fn calls_and_results_must_pair() {
    check(Chat, &[("/messages/2/tool_call_id", json!("c"))], Some("answers no call"));
    check(Chat, &[("/messages/3", Value::Null)], Some("not followed by its result"));
    check(Chat, &[("/messages/2", json!({"role": "system", "content": "Hi"}))], Some("not followed by its result"));
    check(Responses, &[("/input/3/call_id", json!("c"))], Some("answers no call"));
    check(Responses, &[("/input/3", Value::Null)], Some("not followed by its result"));
    check(Anthropic, &[("/messages/2/content/0/tool_use_id", json!("c"))], Some("answers no call"));
    check(
        Anthropic,
        &[("/messages/2/content/0", json!({"type": "text", "text": "Hi"}))],
        Some("not followed by its result"),
    );
}

#[test]
fn contents_and_roles_must_have_their_shape() {
    check(Chat, &[("/messages/2/content", json!({"parsed": true}))], Some("neither a string nor a list"));
    check(Chat, &[("/messages/0/content", json!("Look."))], Some("the word JSON"));
    check(Chat, &[("/messages/1/tool_calls/0/function/arguments", json!({}))], Some("arguments of the wrong type"));
    check(Chat, &[("/tools/0/function/parameters/additionalProperties", Value::Null)], Some("strict tool"));
    check(Chat, &[("/tools/0/function/parameters/required", json!("a"))], Some("no valid JSON Schema"));
    check(Anthropic, &[("/system/2/cache_control", json!(true))], Some("mark is malformed"));
    check(Chat, &[("/tools", json!([]))], Some("empty list"));
    check(Responses, &[("/input/0/content/0/type", json!("text"))], Some("parts that its role may have"));
    check(Anthropic, &[("/messages/2/content/1/text", json!(" \n"))], Some("text block is empty"));
    check(Anthropic, &[("/messages/2/content/0/content", json!(""))], Some("an error, and is empty"));
    check(Anthropic, &[("/messages/0", Value::Null)], Some("first message"));
    check(Anthropic, &[("/messages/2/content/1/cache_control", json!({"type": "ephemeral"}))], Some("over 4"));
    check(Anthropic, &[("/system/2/cache_control/ttl", json!("1h"))], Some("an hour follows"));
}

#[test]
fn signed_reasoning_must_come_back_unchanged() {
    check(Anthropic, &[("/messages/1/content/0/thinking", json!("H."))], Some("was altered"));
    check(Anthropic, &[("/messages/1/content/0", Value::Null)], Some("is missing"));
    check(Responses, &[("/input/1/encrypted_content", json!("seal"))], Some("was altered"));
    check(Responses, &[("/input/3", Value::Null), ("/input/2", Value::Null)], Some("reasoning item is not followed"));
}

#[test]
fn a_rule_that_the_client_breaks_too_is_not_held_against_the_proxy() {
    let unpaired = ("/messages/2/tool_call_id", json!("c"));
    let sent = edited(&agent_request(Chat), std::slice::from_ref(&unpaired));
    let arrived = edited(&agent_request(Chat), &[unpaired, ("/messages/2/content", json!("1"))]);
    assert_eq!(broken_rule((Chat, &sent), (Chat, &arrived)), None);
}

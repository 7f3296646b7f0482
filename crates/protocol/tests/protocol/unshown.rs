//! Changes that our model is never shown are still noticed.

use pressgauge_protocol::Dialect::{self, Anthropic, Chat, Responses};
use pressgauge_protocol::{Part, Request, Tokenizer, invalidates_signed_thinking};
use serde_json::{Value, json};

use crate::{agent_request, edited};

#[track_caller]
fn check(dialect: Dialect, edits: &[(&str, Value)], expected: &[&str]) {
    let [sent, arrived] = [&[], edits].map(|edits| dialect.unshown(&edited(&agent_request(dialect), edits)).unwrap());
    assert_eq!(sent.changes_to(&arrived), expected);
}

fn read(dialect: Dialect, edits: &[(&str, Value)]) -> Request {
    dialect.read_request(&edited(&agent_request(dialect), edits)).unwrap()
}

#[test]
fn what_the_model_is_shown_or_what_has_no_effect_is_no_change() {
    check(Chat, &[("/messages/2/content", json!([{"type": "text", "text": "1"}])), ("/tools", Value::Null)], &[]);
    check(Chat, &[("/max_tokens", Value::Null), ("/max_completion_tokens", json!(99))], &[]);
    check(
        Chat,
        &[("/stream", json!(true)), ("/user", json!("me")), ("/n", json!(1)), ("/tool_choice", json!("auto"))],
        &[],
    );
    check(Responses, &[("/tools/1", json!({"type": "function", "name": "fetch", "strict": false}))], &[]);
    check(Anthropic, &[("/messages/2", Value::Null), ("/messages/1/content/1", Value::Null)], &[]);
    check(
        Anthropic,
        &[("/messages/1/content/1/id", json!("b")), ("/messages/2/content/0/tool_use_id", json!("b"))],
        &[],
    );
    check(Anthropic, &[("/system/0/cache_control", Value::Null)], &[]);
}

#[test]
fn any_other_field_or_part_is_named() {
    check(Chat, &[("/never_heard_of", json!(1))], &["`never_heard_of` added"]);
    check(
        Chat,
        &[("/response_format", Value::Null), ("/seed", json!(1))],
        &["`response_format` removed", "`seed` added"],
    );
    check(Chat, &[("/messages/0/name", json!("bo"))], &["`name` changed"]);
    check(Chat, &[("/tools/0/function/strict", Value::Null)], &["`strict` removed"]);
    check(Chat, &[("/max_tokens", json!(50))], &["the output limit (`max_tokens`) lowered"]);
    check(Chat, &[("/max_tokens", json!(5.5))], &["a malformed `max_tokens` added"]);
    check(Chat, &[("/stop", json!("```"))], &["a stop sequence added"]);
    check(
        Anthropic,
        &[("/user", json!("me")), ("/tool_choice", json!("auto"))],
        &["`tool_choice` added", "`user` added"],
    );
    check(Responses, &[("/reasoning/effort", json!("low"))], &["`reasoning` changed"]);
    check(Responses, &[("/tools/1", Value::Null)], &["the `web_search` tool removed"]);
    check(Responses, &[("/input/0/content/1/detail", json!("low"))], &["the `input_image` part changed"]);
    check(Responses, &[("/input/1", Value::Null)], &["the `reasoning` part removed"]);
    check(Anthropic, &[("/messages/2/content/0/is_error", json!(false))], &["`is_error` removed"]);
    check(Anthropic, &[("/tools/1/description", json!("Rare."))], &["a deferred tool changed"]);
}

#[test]
fn results_that_swap_their_ids_are_a_change_though_the_texts_stay() {
    let swapped = [("/messages/2/tool_call_id", json!("b")), ("/messages/3/tool_call_id", json!("a"))];
    check(Chat, &swapped, &["a result out of its call's order added"]);
}

#[test]
fn rewriting_the_history_before_signed_thinking_unbinds_it() {
    let earlier = read(Anthropic, &[("/messages/2", Value::Null), ("/messages/1", Value::Null)]);
    assert!(!invalidates_signed_thinking(&earlier, &read(Anthropic, &[("/messages/2/content/0/content", json!("1"))])));
    assert!(invalidates_signed_thinking(&earlier, &read(Anthropic, &[("/messages/0/content", json!("See."))])));
}

#[test]
fn a_deferred_tool_is_in_the_prompt_only_once_it_is_found() {
    assert!(!read(Anthropic, &[]).offers_tool("rare"));
    let found = ("/messages/2/content/0/content", json!([{"type": "tool_reference", "tool_name": "rare"}]));
    assert!(read(Anthropic, &[found]).offers_tool("rare"));
}

#[test]
fn a_result_for_a_program_is_no_text_for_the_model() {
    let program = json!({"type": "code_execution_20250825", "tool_id": "run"});
    assert_eq!(read(Anthropic, &[("/messages/1/content/1/caller", program.clone())]).tool_results().count(), 0);
    assert_eq!(read(Responses, &[("/input/2/caller", program)]).tool_results().count(), 0);
    assert_eq!(read(Responses, &[("/input/2/caller", json!({"type": "direct"}))]).tool_results().count(), 1);
}

#[test]
fn tools_and_outputs_count_wherever_a_dialect_puts_them() {
    let added = |dialect: Dialect, pointer: &str, item: Value| {
        let [without, with] = [read(dialect, &[]), read(dialect, &[(pointer, item)])];
        let new: Vec<Part> = with
            .joined()
            .iter()
            .filter(|block| !without.joined().contains(block))
            .map(|block| block.part.clone())
            .collect();
        (new, Tokenizer::default().count_request(&with) - Tokenizer::default().count_request(&without))
    };
    let result = || vec![Part::Result { id: "x".into(), tool: String::new() }];
    let tools = json!([{"type": "namespace", "name": "shell", "tools": [{"type": "function", "name": "run"}]}]);
    let item = json!({"type": "additional_tools", "role": "developer", "tools": tools});
    assert_eq!(added(Responses, "/input/0", item), (vec![Part::Definition { tool: "run".into() }], 5));
    let item =
        json!({"type": "shell_call_output", "call_id": "x", "output": [{"stdout": "one two", "stderr": " three"}]});
    assert_eq!(added(Responses, "/input/4", item), (result(), 3));
    let part = json!({"type": "mcp_tool_result", "tool_use_id": "x", "content": [{"type": "text", "text": "one two"}]});
    assert_eq!(added(Anthropic, "/messages/1/content/1", part), (result(), 2));
}

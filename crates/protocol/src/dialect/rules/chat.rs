//! The rules of OpenAI's chat completions.

use super::findings::{
    CALL_ID_TOO_LONG, CALL_OUTSIDE_ASSISTANT, CHOICE_OF_MISSING_TOOL, CONTENT_OF_WRONG_TYPE, EMPTY_CONTENT, Findings,
    MALFORMED_CALL, MALFORMED_TOOL, is_content, is_valid_call,
};
use crate::raw::{Node, Object};

const MAX_CALL_ID_BYTES: usize = 40;
const MAX_TOOLS: usize = 128;
const MAX_STOPS: usize = 4;

pub(super) fn check(root: &Object<'_>, findings: &mut Findings) {
    for message in root.objects("messages") {
        let role = message.text("role");
        match &*role {
            "tool" => findings.check_result(&message.text("tool_call_id")),
            _ => findings.require_all_answered(),
        }
        let allows_type = |kind: &str| match &*role {
            "user" => ["text", "image_url", "input_audio", "file"].contains(&kind),
            _ => kind == "text" || (role == "assistant" && kind == "refusal"),
        };
        let needs_no_content =
            ["tool_calls", "function_call", "audio", "refusal"].iter().any(|field| message.has(field));
        let content = message.get("content");
        findings.require(content.map_or(needs_no_content, |content| !content.is_empty_list()), EMPTY_CONTENT);
        findings.require(content.is_none_or(|content| is_content(content, allows_type)), CONTENT_OF_WRONG_TYPE);
        findings.require(!message.get("tool_calls").is_some_and(Node::is_empty_list), "`tool_calls` is an empty list");
        for call in message.objects("tool_calls") {
            findings.require(role == "assistant", CALL_OUTSIDE_ASSISTANT);
            let is_valid = call.object("function").is_none_or(|function| is_valid_call(&function));
            let id = call.text("id");
            findings.require(is_valid && is_typed(&call) && !id.is_empty(), MALFORMED_CALL);
            findings.require(id.len() <= MAX_CALL_ID_BYTES, CALL_ID_TOO_LONG);
            findings.unanswered_calls.push(id.into());
        }
    }

    let tools = root.objects("tools");
    findings.require(tools.iter().all(is_typed), MALFORMED_TOOL);
    findings.require(tools.len() <= MAX_TOOLS, "there are over 128 tools");
    findings.require(!root.get("tools").is_some_and(Node::is_empty_list), "`tools` is an empty list");
    findings.require(!tools.is_empty() || !root.has("tool_choice"), CHOICE_OF_MISSING_TOOL);
    let lacks_tools = tools.is_empty() && root.has("parallel_tool_calls");
    findings.require(!lacks_tools, "`parallel_tool_calls` is set, and there are no tools");
    let functions: Vec<Object<'_>> = tools.iter().filter_map(|tool| tool.object("function")).collect();
    let chosen = root.object("tool_choice").and_then(|choice| choice.object("function"));
    findings.check_functions(&functions, "parameters", chosen.as_ref());

    findings.check_json_mode(root.get("response_format"), root.get("messages"));
    let lacks_stream = root.has("stream_options") && root.parse("stream") != Some(true);
    findings.require(!lacks_stream, "`stream_options` is set, and the request is not streamed");
    let has_two_limits = root.has("max_tokens") && root.has("max_completion_tokens");
    findings.require(!has_two_limits, "both `max_tokens` and `max_completion_tokens` are set");
    let stops = root.parse::<Vec<String>>("stop").unwrap_or_default();
    findings.require(stops.len() <= MAX_STOPS, "there are over 4 stop sequences");
}

/// Whether a tool or a call has the object that its `type` names, such as `function`.
fn is_typed(object: &Object<'_>) -> bool {
    object.object(&object.kind()).is_some()
}

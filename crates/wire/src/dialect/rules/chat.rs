//! The rules of OpenAI's chat completions.

use super::{
    CHOICE_OF_MISSING_TOOL, CONTENT_OF_WRONG_TYPE, EMPTY_CONTENT, Findings, MALFORMED_CALL, MALFORMED_TOOL, inner,
    is_content, is_empty_list, is_identifier, is_string, objects,
};
use crate::raw::Object;

const MAX_CALL_ID_BYTES: usize = 40;
const MAX_TOOLS: usize = 128;
const MAX_STOPS: usize = 4;

pub(super) fn check(root: &Object<'_>, findings: &mut Findings) {
    for message in objects(root, "messages") {
        let role = message.string("role");
        match role.as_str() {
            "tool" => findings.answer(&message.string("tool_call_id")),
            _ => findings.require_all_answered(),
        }
        let allows_type = |kind: &str| match role.as_str() {
            "user" => ["text", "image_url", "input_audio", "file"].contains(&kind),
            _ => kind == "text" || (role == "assistant" && kind == "refusal"),
        };
        let acts = ["tool_calls", "function_call", "audio", "refusal"].iter().any(|field| message.get(field).is_some());
        let content = message.get("content");
        findings.require(content.map_or(acts, |content| !is_empty_list(content)), EMPTY_CONTENT);
        findings.require(content.is_none_or(|content| is_content(content, allows_type)), CONTENT_OF_WRONG_TYPE);
        findings.require(!message.get("tool_calls").is_some_and(is_empty_list), "`tool_calls` is an empty list");
        for call in objects(&message, "tool_calls") {
            findings.require(role == "assistant", "a tool call stands outside an assistant's message");
            let is_sound = inner(&call, "function").is_none_or(|function| {
                is_identifier(&function.string("name"), usize::MAX) && function.get("arguments").is_some_and(is_string)
            });
            findings.require(
                is_sound && inner(&call, &call.string("type")).is_some() && !call.string("id").is_empty(),
                MALFORMED_CALL,
            );
            findings.require(call.string("id").len() <= MAX_CALL_ID_BYTES, "the id of a tool call is too long");
            findings.awaited.push(call.string("id"));
        }
    }

    let tools = objects(root, "tools");
    let is_typed = |tool: &Object<'_>| inner(tool, &tool.string("type")).is_some();
    findings.require(tools.iter().all(is_typed), MALFORMED_TOOL);
    findings.require(tools.len() <= MAX_TOOLS, "there are over 128 tools");
    findings.require(!root.get("tools").is_some_and(is_empty_list), "`tools` is an empty list");
    findings.require(!tools.is_empty() || root.get("tool_choice").is_none(), CHOICE_OF_MISSING_TOOL);
    findings.require(
        !tools.is_empty() || root.get("parallel_tool_calls").is_none(),
        "`parallel_tool_calls` is set, and there are no tools",
    );
    let functions: Vec<Object<'_>> = tools.iter().filter_map(|tool| inner(tool, "function")).collect();
    let chosen = inner(root, "tool_choice").and_then(|choice| Some(inner(&choice, "function")?.string("name")));
    findings.check_functions(&functions, "parameters", chosen);

    findings.check_json_mode(root.get("response_format"), root.get("messages"));
    findings.require(
        root.get("stream_options").is_none() || root.parse("stream") == Some(true),
        "`stream_options` is set, and the request is not streamed",
    );
    findings.require(
        root.get("max_tokens").is_none() || root.get("max_completion_tokens").is_none(),
        "both `max_tokens` and `max_completion_tokens` are set",
    );
    let stops = root.parse::<Vec<String>>("stop").unwrap_or_default();
    findings.require(stops.len() <= MAX_STOPS, "there are over 4 stop sequences");
}

//! The rules of OpenAI's Responses.

use super::{
    CHOICE_OF_MISSING_TOOL, CONTENT_OF_WRONG_TYPE, Findings, MALFORMED_CALL, MALFORMED_TOOL, inner, is_content,
    is_identifier, is_string, objects,
};
use crate::raw::Object;

const MAX_CALL_ID_BYTES: usize = 64;
const CALLS: [&str; 6] =
    ["function_call", "custom_tool_call", "shell_call", "local_shell_call", "apply_patch_call", "computer_call"];

pub(super) fn check(root: &Object<'_>, findings: &mut Findings) {
    let provider_has_history = ["previous_response_id", "conversation"].iter().any(|field| root.get(field).is_some());
    let (items, mut tools) = (objects(root, "input"), objects(root, "tools"));
    for (at, item) in items.iter().enumerate() {
        let id = item.string(if item.get("call_id").is_some() { "call_id" } else { "id" });
        match item.string("type").as_str() {
            "" | "message" => {
                let is_assistant = item.string("role") == "assistant";
                let allows_type = |kind: &str| match is_assistant {
                    true => kind == "output_text" || kind == "refusal",
                    false => kind.starts_with("input_"),
                };
                let is_sound = item.get("content").is_some_and(|content| is_content(content, allows_type));
                findings.require(is_sound, CONTENT_OF_WRONG_TYPE);
            }
            "reasoning" => {
                let leads_on = |next: &Object<'_>| ["", "assistant"].contains(&next.string("role").as_str());
                findings.require(
                    items.get(at + 1).is_some_and(|next| leads_on(next) && !next.string("type").ends_with("_output")),
                    "a reasoning item is not followed by what it led to",
                );
                findings.signed.extend(item.get("encrypted_content").map(|_| item.string("encrypted_content")));
            }
            "additional_tools" => tools.extend(objects(item, "tools")),
            kind if CALLS.contains(&kind) => {
                let is_sound = kind != "function_call"
                    || (is_identifier(&item.string("name"), usize::MAX)
                        && item.get("arguments").is_some_and(is_string));
                findings.require(is_sound && item.get("call_id").is_some(), MALFORMED_CALL);
                findings.require(id.len() <= MAX_CALL_ID_BYTES, "the id of a tool call is too long");
                findings.awaited.push(id);
            }
            kind if kind.strip_suffix("_output").is_some_and(|call| CALLS.contains(&call)) => {
                if matches!(kind, "function_call_output" | "custom_tool_call_output") {
                    let is_sound = |output| is_content(output, |kind| kind.starts_with("input_"));
                    findings.require(item.get("output").is_some_and(is_sound), CONTENT_OF_WRONG_TYPE);
                }
                if provider_has_history && !findings.awaited.contains(&id) {
                    // The provider knows the call, and takes its result only under the id that it gave out.
                    findings.answered_from_history.push(id);
                } else {
                    findings.answer(&id);
                }
            }
            _ => {}
        }
    }

    findings.require(tools.iter().all(|tool| tool.get("type").is_some()), MALFORMED_TOOL);
    findings.require(!tools.is_empty() || root.string("tool_choice") != "required", CHOICE_OF_MISSING_TOOL);
    let chosen = inner(root, "tool_choice").filter(|choice| choice.string("type") == "function");
    tools.retain(|tool| tool.string("type") == "function");
    findings.check_functions(&tools, "parameters", chosen.map(|choice| choice.string("name")));
    findings.check_json_mode(inner(root, "text").and_then(|text| text.get("format")), root.get("input"));
}

//! The rules of OpenAI's Responses.

use super::findings::{
    CALL_ID_TOO_LONG, CHOICE_OF_MISSING_TOOL, CONTENT_OF_WRONG_TYPE, Findings, MALFORMED_CALL, MALFORMED_TOOL,
    is_content, is_valid_call,
};
use crate::dialect::codec::responses::call_id;
use crate::raw::Object;

const MAX_CALL_ID_BYTES: usize = 64;
const CALLS: [&str; 6] =
    ["function_call", "custom_tool_call", "shell_call", "local_shell_call", "apply_patch_call", "computer_call"];

pub(super) fn check(root: &Object<'_>, findings: &mut Findings) {
    let provider_has_history = ["previous_response_id", "conversation"].iter().any(|field| root.has(field));
    let (items, mut tools) = (root.objects("input"), root.objects("tools"));
    for (at, item) in items.iter().enumerate() {
        let id = call_id(item).into_owned();
        match &*item.kind() {
            "" | "message" => {
                let is_assistant = item.text("role") == "assistant";
                let allows_type = |kind: &str| match is_assistant {
                    true => kind == "output_text" || kind == "refusal",
                    false => kind.starts_with("input_"),
                };
                let is_valid = item.get("content").is_some_and(|content| is_content(content, allows_type));
                findings.require(is_valid, CONTENT_OF_WRONG_TYPE);
            }
            "reasoning" => {
                let is_from_model = |next: &Object<'_>| matches!(&*next.text("role"), "" | "assistant");
                let next = items.get(at + 1).filter(|next| is_from_model(next) && !next.kind().ends_with("_output"));
                findings.require(next.is_some(), "a reasoning item is not followed by what it led to");
                if item.has("encrypted_content") {
                    findings.signed.push(item.text("encrypted_content").into());
                }
            }
            "additional_tools" => tools.extend(item.objects("tools")),
            kind if CALLS.contains(&kind) => {
                let is_valid = kind != "function_call" || is_valid_call(item);
                findings.require(is_valid && item.has("call_id"), MALFORMED_CALL);
                findings.require(id.len() <= MAX_CALL_ID_BYTES, CALL_ID_TOO_LONG);
                findings.unanswered_calls.push(id);
            }
            kind if kind.strip_suffix("_output").is_some_and(|call| CALLS.contains(&call)) => {
                if matches!(kind, "function_call_output" | "custom_tool_call_output") {
                    let is_valid = |output| is_content(output, |kind| kind.starts_with("input_"));
                    findings.require(item.get("output").is_some_and(is_valid), CONTENT_OF_WRONG_TYPE);
                }
                if provider_has_history && !findings.unanswered_calls.contains(&id) {
                    // The provider knows the call, and takes its result only under the id that it gave out.
                    findings.results_of_stored_calls.push(id);
                } else {
                    findings.check_result(&id);
                }
            }
            _ => {}
        }
    }

    findings.require(tools.iter().all(|tool| tool.has("type")), MALFORMED_TOOL);
    findings.require(!tools.is_empty() || root.text("tool_choice") != "required", CHOICE_OF_MISSING_TOOL);
    let chosen = root.object("tool_choice").filter(|choice| choice.kind() == "function");
    tools.retain(|tool| tool.kind() == "function");
    findings.check_functions(&tools, "parameters", chosen.as_ref());
    findings.check_json_mode(root.object("text").and_then(|text| text.get("format")), root.get("input"));
}

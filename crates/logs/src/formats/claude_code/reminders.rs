//! What the model reads of an `attachment` record.

use pressgauge_protocol::{Block, Part};
use serde_json::Value;

const OPENING_TAG: &str = "<system-reminder>\n";
const CLOSING_TAG: &str = "\n</system-reminder>";

/// Gives the reminders as the user's. A rebuilt request has its system prompt at the start only, where a reminder that
/// was sent as a system message later on would spoil the cache.
pub(super) fn reminders_of(record: &Value) -> Vec<Block> {
    let texts = match record["rendered"].as_array() {
        Some(messages) => {
            let untagged = |text: &'_ str| Some(text.strip_prefix(OPENING_TAG)?.strip_suffix(CLOSING_TAG)?.to_owned());
            let as_sent =
                |text: &str| untagged(text).filter(|_| record["renderedRole"] == "system").unwrap_or(text.into());
            messages.iter().flat_map(|message| texts_in(&message["content"])).map(as_sent).collect()
        }
        None => Vec::from_iter(unrendered(&record["attachment"])),
    };
    texts.into_iter().map(|text| Block::new(Part::User, text)).collect()
}

/// Earlier versions keep only what a reminder was made from. That is all of it but a sentence or two.
fn unrendered(attachment: &Value) -> Option<String> {
    let source = match attachment["type"].as_str()? {
        "skill_listing" | "hook_additional_context" | "directory" => &attachment["content"],
        "deferred_tools_delta" | "agent_listing_delta" => &attachment["addedLines"],
        "mcp_instructions_delta" => &attachment["addedBlocks"],
        "queued_command" => &attachment["prompt"],
        "edited_text_file" => &attachment["snippet"],
        "nested_memory" => &attachment["content"]["content"],
        "file" => &attachment["content"]["file"]["content"],
        "invoked_skills" => &attachment["skills"],
        "plan_file_reference" => &attachment["planContent"],
        _ => return None,
    };
    let text = texts_in(source).join("\n");
    (!text.is_empty()).then(|| format!("{OPENING_TAG}{text}{CLOSING_TAG}"))
}

fn texts_in(value: &Value) -> Vec<&str> {
    let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    items.iter().filter_map(|item| item.as_str().or(item["text"].as_str()).or(item["content"].as_str())).collect()
}

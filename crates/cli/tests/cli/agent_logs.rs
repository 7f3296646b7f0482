//! Model-written transcripts in Claude Code's format, whose usage follows Anthropic's rules for its cache.

use serde_json::{Value, json};

/// The tokens of the system prompt and the tools, which the transcript lacks.
const OPENING_TOKENS: usize = 6000;
const OUTPUT_TOKENS: usize = 100;

pub(crate) struct Transcript {
    pub(crate) text: String,
    /// Its cost at the prices of Claude Sonnet 4.5, worked out without the product.
    pub(crate) dollars: f64,
}

/// Each step lists `records` records, and the step `lag` later opens a file that the middle one names.
/// Conversation 0 takes place on 1 March 2026, and each later one a day after the one before.
pub(crate) fn transcript(conversation: usize, steps: usize, records: usize, lag: usize) -> Transcript {
    let file = |step: usize, record: usize| {
        format!("part_{:x}.rs", (1 + conversation) * 1_000_003 + step * 7919 + record * 31)
    };
    let (mut lines, mut dollars, mut cached, mut size) = (Vec::<String>::new(), 0.0, 0, OPENING_TOKENS + 10);
    let mut add = |kind: &str, step: usize, mut record: Value| {
        let uuid = |line: usize| format!("{conversation:08x}-0000-4000-8000-{line:012x}");
        let (day, second) = (1 + conversation % 28, 10 * step);
        let shared = json!({
            "parentUuid": lines.len().checked_sub(1).map(uuid), "isSidechain": false, "cwd": format!("/projects/shop-{}", conversation % 2),
            "sessionId": uuid(0), "version": "2.1.0", "type": kind, "uuid": uuid(lines.len()),
            "timestamp": format!("2026-03-{day:02}T12:{:02}:{:02}.000Z", second / 60 % 60, second % 60),
        });
        record.as_object_mut().unwrap().extend(shared.as_object().unwrap().clone());
        lines.push(format!("{record}\n"));
    };
    add("user", 0, json!({"message": {"role": "user", "content": "Find the fault."}}));
    for step in 0..steps {
        let command =
            step.checked_sub(lag).map_or("list".to_owned(), |earlier| format!("open {}", file(earlier, records / 2)));
        let (id, written) = (format!("01{conversation:011}{step:011}"), size - cached);
        let usage = json!({"input_tokens": 0, "cache_creation_input_tokens": written, "cache_read_input_tokens": cached, "output_tokens": OUTPUT_TOKENS});
        dollars += (3.75 * written as f64 + 0.3 * cached as f64 + 15.0 * OUTPUT_TOKENS as f64) / 1e6;
        let call =
            json!({"type": "tool_use", "id": format!("toolu_{id}"), "name": "Bash", "input": {"command": command}});
        // A reply is split over lines, and each repeats its usage.
        for block in [json!({"type": "text", "text": "I will look."}), call] {
            let message = json!({"id": format!("msg_{id}"), "role": "assistant", "model": "claude-sonnet-4-5-20250929", "content": [block], "stop_reason": "tool_use", "usage": usage});
            add("assistant", step, json!({"message": message, "requestId": format!("req_{id}")}));
        }
        let listing = format!(
            "{:#}",
            Value::from_iter(
                (0..records).map(|record| json!({"file": file(step, record), "state": "clean", "owner": "build"}))
            )
        );
        (cached, size) = (size, size + 20 + listing.len() / 3);
        let result = json!({"type": "tool_result", "tool_use_id": format!("toolu_{id}"), "content": listing});
        add(
            "user",
            step,
            json!({"message": {"role": "user", "content": [result]}, "toolUseResult": {"stdout": listing, "stderr": ""}}),
        );
    }
    Transcript { text: lines.concat(), dollars }
}

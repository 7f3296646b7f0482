//! A long conversation, for the tests and the benchmarks.

use serde_json::{Value, json};

/// Gives the requests of an agent that makes one tool call after another. It sends its task and its last `kept` calls.
pub(crate) fn requests(calls: usize, kept: usize) -> impl Iterator<Item = String> {
    let turn = |number: usize| {
        let id = format!("call_{number}");
        let record =
            |line: usize| json!({"line": line, "size": (number * 7919 + line) * 104_729 % 1_000_003, "state": "open"});
        let result = format!("{:#}", Value::from_iter((0..20).map(record)));
        let call = json!({"id": id, "type": "function", "function": {"name": "read", "arguments": format!("{{\"page\":{number}}}")}});
        let said = json!({"role": "assistant", "content": null, "tool_calls": [call]});
        format!(",{said},{}", json!({"role": "tool", "tool_call_id": id, "content": result}))
    };
    let turns: Vec<String> = (0..calls).map(turn).collect();
    (0..=calls).map(move |done| {
        let history = turns[done.saturating_sub(kept)..done].concat();
        format!(r#"{{"model":"m","messages":[{{"role":"user","content":"Read every page."}}{history}]}}"#)
    })
}

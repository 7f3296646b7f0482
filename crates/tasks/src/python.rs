//! JSON as Python's `json.dumps` writes it, which is what lm-eval and many tools send.

use serde_json::{Value, json};

/// The output limit that lm-eval sets unless a task has its own.
pub(crate) const LM_EVAL_MAX_TOKENS: u64 = 256;

/// The body that lm-eval 0.4.13 sends for these messages.
pub(crate) fn lm_eval_request(messages: &[(&str, String)], stop: &[&str], max_tokens: u64) -> String {
    let messages: Vec<Value> =
        messages.iter().map(|(role, content)| json!({"role": role, "content": content})).collect();
    let stop = [stop, &["<|endoftext|>"]].concat();
    dumps(
        &json!({"messages": messages, "model": "gpt-4o-mini", "max_tokens": max_tokens, "temperature": 0.0, "stop": stop, "seed": 1234}),
    )
}

pub(crate) fn dumps(value: &Value) -> String {
    match value {
        Value::Array(items) => format!("[{}]", items.iter().map(dumps).collect::<Vec<_>>().join(", ")),
        Value::Object(fields) => {
            let field =
                |(name, value): (&String, &Value)| format!("{}: {}", dumps(&name.as_str().into()), dumps(value));
            format!("{{{}}}", fields.iter().map(field).collect::<Vec<_>>().join(", "))
        }
        scalar => escape_non_ascii(scalar.to_string()),
    }
}

fn escape_non_ascii(json: String) -> String {
    if json.is_ascii() {
        return json;
    }
    let escape = |unit: u16| match u8::try_from(unit) {
        Ok(byte) if byte.is_ascii() => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    json.encode_utf16().map(escape).collect()
}

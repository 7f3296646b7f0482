//! What lm-eval writes with `--log_samples`.

use std::collections::HashSet;

use anyhow::Result;
use pressgauge_grade::graders::agreement::Agreement;
use pressgauge_grade::graders::spans::Spans;
use pressgauge_grade::{AnswerKey, Evidence, key_for_answer, scalar};
use pressgauge_protocol::Dialect;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::collector::Collector;
use crate::framing::MODEL;
use crate::{Case, python, truthfulqa};
use pressgauge_logs::records::parse;

const DEFAULT_MAX_TOKENS: u64 = 256;

#[derive(Deserialize)]
struct Sample {
    doc_id: Value,
    #[serde(default)]
    doc: Value,
    #[serde(default)]
    target: Value,
    /// For each request, its prompt and its settings: under `gen_args_0` and `arg_0`, or in lists.
    arguments: Value,
}

pub(super) fn reader() -> impl FnMut(&str, &mut Collector) -> Result<()> {
    let mut seen = HashSet::new();
    move |text, collector| {
        let sample: Sample = parse(text, "a sample of lm-eval")?;
        let first = nth(&sample.arguments, 0);
        let (prompt, settings) = (nth(first, 0), nth(first, 1));
        let id = format!("doc-{}", scalar(&sample.doc_id).unwrap_or_default());
        if !settings.is_object() {
            collector.notes.leave_out("samples scored by likelihood, which a chat API cannot replay", 1);
            return Ok(());
        }
        if !seen.insert(id.clone()) {
            collector.notes.leave_out("repeats of a sample under another filter", 1);
            return Ok(());
        }
        // For a chat API the prompt is the messages as JSON, inside a list of one.
        let messages = match prompt.as_str().or(prompt[0].as_str()) {
            Some(text) => serde_json::from_str(text)
                .ok()
                .filter(|list: &Value| list[0]["role"].is_string())
                .unwrap_or(json!([{"role": "user", "content": text}])),
            None => prompt.clone(),
        };
        let max_tokens =
            settings["max_gen_toks"].as_u64().or(settings["max_tokens"].as_u64()).unwrap_or(DEFAULT_MAX_TOKENS);
        let stop = if settings["until"].is_string() { json!([settings["until"]]) } else { settings["until"].clone() };
        let body = json!({"messages": messages, "model": MODEL, "max_tokens": max_tokens, "temperature": 0.0, "stop": stop, "seed": 1234});
        let case = Case { cluster: id.clone(), id, ..Case::of(Dialect::Chat, python::dumps(&body)) };
        let request = case.read()?;
        let question = request.question().map_or("", |block| &block.text);
        let target = scalar(&sample.target)
            .map(|target| target.trim().to_owned())
            .filter(|target| !target.is_empty() && !target.starts_with("['"));
        let listed = sample.target.as_array().map(|answers| {
            AnswerKey::from(Spans { answers: answers.iter().filter_map(scalar).collect(), has_verdicts: false })
        });
        let evidence = target.as_ref().and_then(|target| Evidence::locate(target, &request));
        let key = truthfulqa::key_of(&sample.doc)
            .or(listed)
            .or(target.map(|target| key_for_answer(target, Vec::new(), question)));
        let evidence = evidence.filter(|_| key.as_ref().is_some_and(|key| key.stated_answer().is_some()));
        if key.is_none() {
            collector
                .notes
                .note("Some samples have no target that can be read, and are compared with the baseline's answer.");
        }
        collector.add(Case { key: key.or(Some(AnswerKey::from(Agreement {}))), evidence, ..case })
    }
}

fn nth(container: &Value, index: usize) -> &Value {
    container.as_object().and_then(|fields| fields.values().nth(index)).unwrap_or(&container[index])
}

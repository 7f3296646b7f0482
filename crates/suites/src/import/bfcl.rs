//! The single-turn files of the Berkeley Function Calling Leaderboard.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result};
use pressgauge_input::TextFile;
use pressgauge_wire::Dialect;
use serde::Deserialize;
use serde_json::{Value, json};

use super::records::{self, Layout, parse};
use crate::collector::Collector;
use crate::framing::MODEL;
use crate::{Case, Evidence, ExpectedArgument, ExpectedCall, Key};

/// Beside a file of questions, this folder has the answers under the same name.
const ANSWER_FOLDER: &str = "possible_answer";

/// A function's name, and the values allowed for each argument.
type Truth = BTreeMap<String, BTreeMap<String, Vec<Value>>>;

#[derive(Deserialize)]
struct Task {
    id: String,
    /// The messages of each turn.
    question: Vec<Vec<Value>>,
    function: Vec<Value>,
}

#[derive(Deserialize)]
struct Answer {
    id: String,
    ground_truth: Vec<Truth>,
}

pub(super) fn read(file: &TextFile, layout: Layout, collector: &mut Collector) -> Result<()> {
    let path = file.path().with_file_name(ANSWER_FOLDER).join(file.path().file_name().unwrap_or_default());
    let mut truths = HashMap::new();
    if path.is_file() {
        records::for_each(&TextFile::open(&path, collector.options.encoding)?, layout, collector, &mut |text, _| {
            let Answer { id, ground_truth } = parse(text, "an answer of BFCL")?;
            truths.insert(id, ground_truth);
            Ok(())
        })?;
    }
    records::for_each(file, layout, collector, &mut |text, collector| {
        let task: Task = parse(text, "a task of BFCL")?;
        let [messages] = task.question.as_slice() else {
            collector.leave_out("tasks of several turns", 1);
            return Ok(());
        };
        let calls = truths
            .get(&task.id)
            .map(|truths| truths.iter().flatten().map(|(name, allowed)| expected(&task, name, allowed)).collect());
        let key = match calls.transpose()? {
            Some(calls) => Key::Calls { calls },
            None if task.id.contains("irrelevance") => Key::Calls { calls: Vec::new() },
            None => {
                collector.note(format!(
                    "Some tasks have no answer in {ANSWER_FOLDER}, and are compared with the baseline's."
                ));
                Key::Baseline
            }
        };
        let evidence = if let Key::Calls { calls } = &key { Evidence::of_calls(calls) } else { None };
        let tools: Vec<Value> = task.function.iter().map(definition).collect();
        let body = json!({"model": MODEL, "messages": messages, "tools": tools, "max_tokens": 128, "temperature": 0.0});
        let case = Case {
            cluster: task.id.clone(),
            id: task.id,
            key: Some(key),
            evidence,
            ..Case::of(Dialect::Chat, body.to_string())
        };
        case.read().context("its messages cannot be sent")?;
        collector.add(case)
    })
}

fn expected(task: &Task, name: &str, allowed: &BTreeMap<String, Vec<Value>>) -> Result<ExpectedCall> {
    let function = task.function.iter().find(|function| function["name"] == name);
    let schema = &function
        .with_context(|| format!("its answer calls `{name}`, which it does not define; mend it or remove it"))?["parameters"];
    let argument = |(name, allowed): (&String, &Vec<Value>)| {
        let declared = &schema["properties"][name];
        let types = [&declared["type"], &declared["items"]["type"]]
            .into_iter()
            .map_while(Value::as_str)
            .map(str::to_owned)
            .collect();
        (name.clone(), ExpectedArgument { types, allowed: allowed.clone() })
    };
    let required =
        schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str).map(str::to_owned).collect();
    Ok(ExpectedCall { name: api_name(name), required, arguments: allowed.iter().map(argument).collect() })
}

/// The APIs allow no dot in a name.
fn api_name(name: &str) -> String {
    name.replace('.', "_")
}

fn definition(function: &Value) -> Value {
    let mut parameters = function["parameters"].clone();
    to_json_schema(&mut parameters);
    let name = api_name(function["name"].as_str().unwrap_or_default());
    json!({"type": "function", "function": {"name": name, "description": function["description"], "parameters": parameters}})
}

/// The benchmark names types as Python does.
fn to_json_schema(schema: &mut Value) {
    let Some(fields) = schema.as_object_mut() else { return };
    if let Some(Value::String(name)) = fields.get_mut("type") {
        let renamed = [("dict", "object"), ("float", "number"), ("tuple", "array"), ("any", "string")]
            .into_iter()
            .find(|(old, _)| old == name);
        renamed.into_iter().for_each(|(_, new)| new.clone_into(name));
    }
    fields.get_mut("items").into_iter().for_each(to_json_schema);
    fields
        .get_mut("properties")
        .and_then(Value::as_object_mut)
        .into_iter()
        .flat_map(|properties| properties.values_mut())
        .for_each(to_json_schema);
}

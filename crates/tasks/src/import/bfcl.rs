//! The single-turn files of the Berkeley Function Calling Leaderboard.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result};
use pressgauge_grade::AnswerKey;
use pressgauge_grade::graders::agreement::Agreement;
use pressgauge_grade::graders::function_calls::{ExpectedArgument, ExpectedCall, FunctionCalls};
use pressgauge_protocol::Dialect;
use pressgauge_support::TextFile;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::Case;
use crate::collector::Collector;
use crate::framing::MODEL;
use pressgauge_logs::records::{self, Layout, parse};

/// Beside a file of questions, this folder has the answers under the same name.
const ANSWER_FOLDER: &str = "possible_answer";

/// This maps a function's name to the values allowed for each argument.
type AllowedCall = BTreeMap<String, BTreeMap<String, Vec<Value>>>;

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
    ground_truth: Vec<AllowedCall>,
}

pub(super) fn read(file: &TextFile, layout: Layout, collector: &mut Collector) -> Result<()> {
    let path = file.path().with_file_name(ANSWER_FOLDER).join(file.path().file_name().unwrap_or_default());
    let mut answers = HashMap::new();
    if path.is_file() {
        records::for_each(&TextFile::open(&path, collector.options.encoding)?, layout, collector, &mut |text, _| {
            let Answer { id, ground_truth } = parse(text, "an answer of BFCL")?;
            answers.insert(id, ground_truth);
            Ok(())
        })?;
    }
    records::for_each(file, layout, collector, &mut |text, collector| {
        let task: Task = parse(text, "a task of BFCL")?;
        let [messages] = task.question.as_slice() else {
            collector.notes.leave_out("tasks of several turns", 1);
            return Ok(());
        };
        let calls = answers
            .get(&task.id)
            .map(|answers| answers.iter().flatten().map(|(name, allowed)| expected(&task, name, allowed)).collect());
        let calls = calls.transpose()?.or_else(|| task.id.contains("irrelevance").then(Vec::new));
        let (evidence, key) = match calls.map(|calls| FunctionCalls { calls }) {
            Some(grader) => (grader.evidence(), grader.into()),
            None => {
                collector.notes.note(format!(
                    "Some tasks have no answer in {ANSWER_FOLDER}, and are compared with the baseline's."
                ));
                (None, AnswerKey::from(Agreement {}))
            }
        };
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

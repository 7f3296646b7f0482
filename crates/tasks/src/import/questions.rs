//! A record with a question and its answer, and perhaps a context or choices.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use pressgauge_grade::graders::agreement::Agreement;
use pressgauge_grade::graders::choice;
use pressgauge_grade::graders::choice::letter;
use pressgauge_grade::graders::spans::Spans;
use pressgauge_grade::{AnswerKey, key_for_answer, scalar};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::asking::{PASSAGES, SPANS, ask};
use pressgauge_logs::records::parse;

use crate::collector::Collector;
use crate::framing::{Framing, Tool};
use crate::manifest::{Definition, Fields};

const CONTEXT: Tool =
    Tool { name: "fetch_context", description: "Returns the material for a question.", request: "Fetch the material." };
const CHOOSING: Framing<'static> =
    Framing { instruction: "Answer with the letter of the right choice.", max_tokens: 24, ..Framing::FREE };
const MAX_CHOICES: usize = 26;
/// What may stand before the letter in the name of a choice's column.
const LETTERED: [&str; 5] = ["", "choice_", "choice ", "option_", "option "];
const USUAL_FIELDS: &str = "id question answer answers answerkey context contexts passage choices options";

/// A choice has its text, and perhaps a label before that.
type Choice = (Option<String>, String);

pub(super) fn record(text: &str, definition: &Definition, collector: &mut Collector) -> Result<()> {
    let mut record: Value = parse(text, "a record")?;
    // A number keeps its digits as they were written.
    for (name, written) in parse::<HashMap<String, &RawValue>>(text, "a record")? {
        if record[&name].is_f64() {
            record[&name] = written.get().into();
        }
    }
    add(&record, definition, collector)
}

pub(super) fn add(record: &Value, definition: &Definition, collector: &mut Collector) -> Result<()> {
    let unnamed = Fields::default();
    let fields = definition.fields.as_ref().unwrap_or(&unnamed);
    let find = |named: &Option<String>, usual: &[&str]| match named {
        Some(path) => at(record, path).map(Some).with_context(|| format!("it has no `{path}`; correct [suite.fields]")),
        None => Ok(usual.iter().find_map(|path| at(record, path))),
    };
    let mut text = find(&fields.question, &["question.stem", "question"])?
        .and_then(words)
        .context("the question is empty; write one, or remove the record")?;
    let answer = find(&fields.answer, &["answerKey", "answer", "answers.text", "answers"])?;
    let context = find(&fields.context, &["context", "contexts", "passage"])?.filter(|context| !context.is_null());
    let context = context
        .map(|context| scalar(context).unwrap_or_else(|| context.to_string()))
        .filter(|context| !context.trim().is_empty());
    let choices = choices(record, fields)?;
    let is_read = |name: &str| {
        let is_choice = !choices.is_empty()
            && LETTERED.iter().any(|start| name.strip_prefix(start).is_some_and(|letter| letter.len() == 1));
        definition.fields.is_some() || is_choice || USUAL_FIELDS.split(' ').any(|usual| usual == name)
    };
    let names = record.as_object().into_iter().flat_map(|fields| fields.keys());
    names.filter(|name| !is_read(&name.to_lowercase())).for_each(|name| collector.ignore_field(name));

    let (key, mut framing) = match (answer, answer.and_then(words)) {
        (Some(answer), Some(_)) if !choices.is_empty() => (
            AnswerKey::from(choice::Choice {
                answer: right_choice(answer, &choices)?,
                choices: choices.iter().map(|(_, text)| text.clone()).collect(),
            }),
            CHOOSING,
        ),
        (Some(Value::Array(answers)), _) => {
            let answers = answers.iter().filter_map(|answer| words(answer.get("text").unwrap_or(answer))).collect();
            (AnswerKey::from(Spans { answers, has_verdicts: false }), SPANS)
        }
        (Some(Value::Object(_)), _) => bail!("the answer is an object; name the field that holds it in [suite.fields]"),
        (_, Some(answer)) => match key_for_answer(answer, Vec::new(), &text) {
            key if key.stated_answer().is_some() && context.is_some() => (key, Framing::READING),
            key => (key, Framing::FREE),
        },
        (_, None) => {
            collector.notes.note("Some questions have no answer, and are compared with the baseline's.");
            (AnswerKey::from(Agreement {}), Framing::FREE)
        }
    };
    framing.instruction = definition.instruction.as_deref().unwrap_or(framing.instruction);
    choices.iter().enumerate().for_each(|(index, (_, choice))| text += &format!("\n{}. {choice}", letter(index)));
    let id = find(&fields.id, &["id"])?.and_then(words).unwrap_or_default();
    let tool = if choices.is_empty() && answer.is_some_and(Value::is_array) { &PASSAGES } else { &CONTEXT };
    ask(id, text, key, context.map(|context| (tool, context)), &framing, collector)
}

/// Reads a task of HumanEval. What the model writes is never run.
pub(super) fn programming_task(text: &str, collector: &mut Collector) -> Result<()> {
    #[derive(Deserialize)]
    struct Task {
        task_id: Value,
        prompt: String,
    }
    let Task { task_id, prompt } = parse(text, "a programming task")?;
    let framing = Framing { instruction: "Complete the Python function. Reply with code alone.", ..Framing::FREE };
    ask(words(&task_id).unwrap_or_default(), prompt, AnswerKey::from(Agreement {}), None, &framing, collector)
}

fn choices(record: &Value, fields: &Fields) -> Result<Vec<Choice>> {
    let found: Vec<&Value> = match &fields.choices {
        Some(paths) => paths
            .iter()
            .map(|path| at(record, path).with_context(|| format!("it has no `{path}`; correct [suite.fields]")))
            .collect::<Result<_>>()?,
        None => match ["question.choices", "choices", "options"].iter().find_map(|path| at(record, path)) {
            Some(listed) => vec![listed],
            None => ('a'..='j')
                .map_while(|letter| LETTERED.iter().find_map(|start| at(record, &format!("{start}{letter}"))))
                .collect(),
        },
    };
    let labelled = |label: &Value, text: &Value| (words(label), words(text).unwrap_or_default());
    let mut choices: Vec<Choice> = match found.as_slice() {
        [Value::Array(items)] => {
            items.iter().map(|item| labelled(&item["label"], item.get("text").unwrap_or(item))).collect()
        }
        [lists @ Value::Object(_)] if lists["text"].is_array() => lists["text"]
            .as_array()
            .into_iter()
            .flatten()
            .enumerate()
            .map(|(index, text)| labelled(&lists["label"][index], text))
            .collect(),
        [Value::Object(by_label)] => {
            by_label.iter().map(|(label, text)| labelled(&label.as_str().into(), text)).collect()
        }
        [_] => bail!("the choices are not a list; make them one, or give each a field of its own"),
        several => several.iter().map(|text| labelled(&Value::Null, text)).collect(),
    };
    while choices.pop_if(|(_, text)| text.is_empty()).is_some() {}
    ensure!(choices.len() <= MAX_CHOICES, "it has more than {MAX_CHOICES} choices; leave some out");
    Ok(choices)
}

/// The right choice may be given by a label, a letter, a choice's text, or a JSON number that counts from 0.
fn right_choice(answer: &Value, choices: &[Choice]) -> Result<usize> {
    let written = words(answer).unwrap_or_default();
    let find = |is_it: &dyn Fn(usize, &Choice) -> bool| {
        choices.iter().enumerate().position(|(index, choice)| is_it(index, choice))
    };
    let index = find(&|_, (label, _)| label.as_ref() == Some(&written))
        .or_else(|| {
            find(&|index, _| {
                answer.as_u64() == Some(index as u64) || written.eq_ignore_ascii_case(&letter(index).to_string())
            })
        })
        .or_else(|| find(&|_, (_, text)| *text == written));
    index.with_context(|| format!("the answer `{written}` is none of the {} choices; write its letter", choices.len()))
}

/// Finds the value at keys joined by dots, or else at one key that has dots in it. Case does not matter.
fn at<'v>(record: &'v Value, path: &str) -> Option<&'v Value> {
    let field = |value: &'v Value, key: &str| match value {
        Value::Object(fields) => fields
            .get(key)
            .or_else(|| fields.iter().find(|(name, _)| name.eq_ignore_ascii_case(key)).map(|(_, value)| value)),
        _ => value.get(key.parse::<usize>().ok()?),
    };
    path.split('.').try_fold(record, field).or_else(|| field(record, path))
}

/// Gives a text or a number as text, unless it is empty.
fn words(value: &Value) -> Option<String> {
    scalar(value)
        .filter(|_| !value.is_null())
        .map(|text| text.trim().replace("\r\n", "\n"))
        .filter(|text| !text.is_empty())
}

//! A user's suite: JSON Lines, each a request body or a case around one.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use pressgauge_wire::{Dialect, Digest, Request};
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use crate::{Case, Evidence, Key};

const FIELDS: [&str; 7] = ["id", "request", "answer", "rivals", "cluster", "dialect", "lead_in"];
/// A shorter text that cases share is an instruction.
const MIN_PASSAGE_BYTES: usize = 300;
const SHAPE: &str = r#"each line must be a request body, or {"id": …, "request": {…}, "answer": "…"}"#;

struct Line<'a>(HashMap<String, &'a RawValue>);

pub(crate) fn read(path: &Path) -> Result<Vec<Case>> {
    let text = pressgauge_input::read_text(path)?;
    let mut lines_by_id = HashMap::new();
    let mut cases = Vec::new();
    for (number, line) in (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty()) {
        let place = || format!("{}, line {number}", path.display());
        let case = read_case(line.trim(), cases.len() + 1).with_context(place)?;
        if let Some(first) = lines_by_id.insert(case.id.clone(), number) {
            bail!("{}: the id `{}` is used on line {first} too; give each case its own", place(), case.id);
        }
        cases.push(case);
    }
    if cases.is_empty() {
        bail!("{} holds no cases; {SHAPE}", path.display());
    }
    Ok(cases)
}

fn read_case(text: &str, position: usize) -> Result<Case> {
    if text.starts_with('[') {
        bail!("this is a JSON list; write one case to a line, with no brackets or commas between them");
    }
    let mut line = Line(
        serde_json::from_str(text)
            .map_err(|error| anyhow!("not a JSON object ({}); {SHAPE}", pressgauge_input::json_problem(&error)))?,
    );
    let body = match line.0.get("request") {
        Some(request) => request.get(),
        None if line.0.contains_key("answer") => bail!("`answer` has no `request` beside it; {SHAPE}"),
        None => {
            line.0.clear();
            text
        }
    };
    line.refuse_misspellings()?;
    let dialect = line.parse("dialect")?.unwrap_or_else(|| Dialect::of_body(body.as_bytes()));
    let request =
        dialect.read_request(body.as_bytes()).map_err(|error| anyhow!("not a {dialect} request: {error}; {SHAPE}"))?;
    let answer = line.scalar("answer")?;
    let question = request.question().map(|block| block.text.as_str()).unwrap_or_default();
    let rivals: Vec<Box<RawValue>> = line.parse("rivals")?.unwrap_or_default();
    let rivals = rivals.iter().map(|rival| scalar("rivals", rival)).collect::<Result<_>>()?;
    Ok(Case {
        id: line.scalar("id")?.unwrap_or_else(|| format!("case-{position}")),
        cluster: line.scalar("cluster")?.unwrap_or_else(|| cluster_of(&request)),
        dialect,
        request: body.to_owned(),
        replays_lead_in: line.parse("lead_in")?.unwrap_or(true),
        evidence: answer.as_deref().and_then(|answer| Evidence::locate(answer, &request)),
        key: answer.map(|answer| Key::for_answer(answer, rivals, question)),
    })
}

/// Cases on one payload stand or fall together, and so do the turns of one conversation, which
/// share their first tool result. Without a tool result, the payload is the longest passage.
fn cluster_of(request: &Request) -> String {
    let paragraphs =
        request.blocks.iter().filter(|block| block.part.tool().is_none()).flat_map(|block| block.text.split("\n\n"));
    let passage =
        paragraphs.max_by_key(|paragraph| paragraph.len()).filter(|passage| passage.len() >= MIN_PASSAGE_BYTES);
    match request.tool_results().next().map(|result| result.text.as_str()).or(passage) {
        Some(payload) => Digest::of(payload).short(),
        None => Digest::of_all(request.blocks.iter().map(|block| &block.text)).short(),
    }
}

impl Line<'_> {
    fn get(&self, field: &str) -> Option<&RawValue> {
        self.0.get(field).copied().filter(|value| value.get() != "null")
    }

    fn parse<T: DeserializeOwned>(&self, field: &str) -> Result<Option<T>> {
        let parse =
            |value: &RawValue| serde_json::from_str(value.get()).with_context(|| format!("`{field}` cannot be read"));
        self.get(field).map(parse).transpose()
    }

    fn scalar(&self, field: &str) -> Result<Option<String>> {
        self.get(field).map(|value| scalar(field, value)).transpose()
    }

    /// Other fields are the user's own notes, but a misspelt `answer` would silently go unscored.
    fn refuse_misspellings(&self) -> Result<()> {
        let missing: Vec<&str> = FIELDS.into_iter().filter(|field| !self.0.contains_key(*field)).collect();
        for name in self.0.keys().filter(|name| !FIELDS.contains(&name.as_str())) {
            if let Some(meant) =
                pressgauge_input::nearest(name, &missing).filter(|meant| meant.len().abs_diff(name.len()) <= 1)
            {
                bail!("unknown field `{name}`; did you mean `{meant}`?");
            }
        }
        Ok(())
    }
}

fn scalar(field: &str, value: &RawValue) -> Result<String> {
    let text = serde_json::from_str(value.get()).unwrap_or_else(|_| value.get().to_owned());
    if value.get().starts_with(['[', '{']) || text.trim().is_empty() {
        bail!("`{field}` must be a text or a number, and not empty; correct it or leave it out");
    }
    Ok(text)
}

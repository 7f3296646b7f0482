//! Records that hold a whole request: a bare body, a case, or a line of a batch file. Each body keeps its bytes.

use std::collections::HashMap;

use anyhow::{Context, Result, anyhow, bail, ensure};

use pressgauge_grade::{Evidence, key_for_answer};
use pressgauge_protocol::Dialect;

use serde::de::DeserializeOwned;

use serde_json::value::RawValue;

use crate::Case;
use crate::collector::Collector;

const FIELDS: [&str; 7] = ["id", "request", "answer", "rivals", "cluster", "dialect", "lead_in"];
const SHAPE: &str = r#"each line must be a request body, or {"id": …, "request": {…}, "answer": "…"}"#;
const NOT_CHAT: &str = "requests to other routes than the three chat APIs";

struct Line<'a>(HashMap<String, &'a RawValue>);

pub(super) fn record(text: &str, collector: &mut Collector) -> Result<()> {
    let line = Line(serde_json::from_str(text).map_err(|_| anyhow!("not a JSON object; {SHAPE}"))?);
    let has = |field: &str| line.0.contains_key(field);
    let is_output = has("custom_id") && (has("response") || has("result"));
    ensure!(!is_output, "this is a batch's output, which lacks the requests; give its input file");
    match line.0.get("body").or(line.0.get("params")).filter(|_| has("custom_id") || has("url")) {
        Some(body) => batch_line(&line, body.get(), collector),
        None => case(line, text, collector),
    }
}

fn batch_line(line: &Line<'_>, body: &str, collector: &mut Collector) -> Result<()> {
    let Some(dialect) = line.scalar("url")?.map_or(
        Some(if line.0.contains_key("params") { Dialect::Anthropic } else { Dialect::of_body(body.as_bytes()) }),
        |url| Dialect::at_path(&url),
    ) else {
        collector.notes.leave_out(NOT_CHAT, 1);
        return Ok(());
    };
    let request = dialect
        .read_request(body.as_bytes())
        .map_err(|error| anyhow!("`body` is not a {dialect} request: {error}; mend it or remove the line"))?;
    collector.add_traffic(
        Case { id: line.scalar("custom_id")?.unwrap_or_default(), ..Case::of(dialect, body.to_owned()) },
        &request,
    )
}

fn case<'a>(mut line: Line<'a>, text: &'a str, collector: &mut Collector) -> Result<()> {
    let body = match line.0.get("request") {
        Some(request) => request.get(),
        None if line.0.contains_key("answer") => bail!("`answer` has no `request` beside it; {SHAPE}"),
        None => {
            line.0.clear();
            text
        }
    };
    line.refuse_misspellings()?;
    line.0.keys().filter(|name| !FIELDS.contains(&name.as_str())).for_each(|name| collector.ignore_field(name));
    let dialect = line.parse("dialect")?.unwrap_or_else(|| Dialect::of_body(body.as_bytes()));
    let request =
        dialect.read_request(body.as_bytes()).map_err(|error| anyhow!("not a {dialect} request: {error}; {SHAPE}"))?;
    let case = Case {
        id: line.scalar("id")?.unwrap_or_default(),
        cluster: line.scalar("cluster")?.unwrap_or_default(),
        skips_lead_in: line.parse("lead_in")? == Some(false),
        ..Case::of(dialect, body.to_owned())
    };
    let Some(answer) = line.scalar("answer")? else { return collector.add_traffic(case, &request) };
    let question = request.question().map(|block| block.text.as_str()).unwrap_or_default();
    let rivals: Vec<Box<RawValue>> = line.parse("rivals")?.unwrap_or_default();
    let rivals = rivals.iter().map(|rival| scalar("rivals", rival)).collect::<Result<_>>()?;
    collector.add(Case {
        evidence: Evidence::locate(&answer, &request),
        key: Some(key_for_answer(answer, rivals, question)),
        ..case
    })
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
                pressgauge_support::nearest(name, &missing).filter(|meant| meant.len().abs_diff(name.len()) <= 1)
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

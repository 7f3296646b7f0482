//! Records that hold a whole request: a bare body, a case, a recorded exchange, a line of an OpenAI
//! batch file, or an entry of a HAR file. Each body keeps its bytes.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result, anyhow, bail, ensure};
use base64::Engine;
use pressgauge_wire::{Dialect, Digest, Recorded, RecordedBody};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::value::RawValue;

use super::records::parse;
use crate::collector::Collector;
use crate::{Case, Evidence, Key};

const FIELDS: [&str; 7] = ["id", "request", "answer", "rivals", "cluster", "dialect", "lead_in"];
const SHAPE: &str = r#"each line must be a request body, or {"id": …, "request": {…}, "answer": "…"}"#;
const NOT_CHAT: &str = "requests to other routes than the three chat APIs";

struct Line<'a>(HashMap<String, &'a RawValue>);

/// The requests that the upstream refused, so that a client's retries count once.
#[derive(Default)]
struct Observed(HashSet<Digest>);

pub(super) fn reader() -> impl FnMut(&str, &mut Collector) -> Result<()> {
    let mut observed = Observed::default();
    move |text, collector| {
        let line = Line(serde_json::from_str(text).map_err(|_| anyhow!("not a JSON object; {SHAPE}"))?);
        if ["format", "target", "body"].iter().all(|field| line.0.contains_key(*field)) {
            let format: u32 = line.parse("format")?.unwrap_or_default();
            ensure!(
                format <= Recorded::FORMAT,
                "this recording has format {format}, and this pressgauge reads up to {}; upgrade it",
                Recorded::FORMAT
            );
            let exchange: Recorded<'_> = parse(text, "a recorded exchange")?;
            let [body, reply] = [exchange.body, exchange.reply]
                .map(|body| if let RecordedBody::Text(text) = body { text } else { "".into() });
            return observed.add(exchange.dialect, &body, exchange.status, reply.as_bytes(), collector);
        }
        let is_output =
            line.0.contains_key("custom_id") && ["response", "result"].iter().any(|field| line.0.contains_key(*field));
        ensure!(!is_output, "this is a batch's output, which lacks the requests; give its input file");
        match line
            .0
            .get("body")
            .or(line.0.get("params"))
            .filter(|_| line.0.contains_key("custom_id") || line.0.contains_key("url"))
        {
            Some(body) => batch_line(&line, body.get(), collector),
            None => case(line, text, collector),
        }
    }
}

pub(super) fn har_reader() -> impl FnMut(&str, &mut Collector) -> Result<()> {
    #[derive(Deserialize)]
    struct Entry {
        request: Value,
        #[serde(default)]
        response: Value,
    }
    let mut observed = Observed::default();
    move |text, collector| {
        let Entry { request, response } = parse(text, "a HAR entry")?;
        let path = request["url"].as_str().unwrap_or_default().split(['?', '#']).next().unwrap_or_default();
        let dialect = Dialect::at_path(path)
            .filter(|_| request["method"].as_str().is_some_and(|method| method.eq_ignore_ascii_case("POST")));
        let content = |content: &Value| {
            let text = content["text"].as_str().unwrap_or_default();
            if content["encoding"] == "base64" {
                base64::engine::general_purpose::STANDARD.decode(text).unwrap_or_default()
            } else {
                text.into()
            }
        };
        let status = response["status"].as_u64().and_then(|status| status.try_into().ok()).unwrap_or_default();
        observed.add(
            dialect,
            &String::from_utf8(content(&request["postData"])).unwrap_or_default(),
            status,
            &content(&response["content"]),
            collector,
        )
    }
}

impl Observed {
    /// What a client really sent cannot be mended, so a body that cannot be read is counted and not refused.
    fn add(
        &mut self,
        dialect: Option<Dialect>,
        body: &str,
        status: u16,
        reply: &[u8],
        collector: &mut Collector,
    ) -> Result<()> {
        let Some(dialect) = dialect else {
            collector.leave_out(NOT_CHAT, 1);
            return Ok(());
        };
        let Ok(request) = dialect.read_request(body.as_bytes()) else {
            collector.leave_out("chat requests whose body is missing or cannot be read", 1);
            return Ok(());
        };
        let digest = Digest::of(body);
        if if status >= 400 { !self.0.insert(digest) } else { self.0.remove(&digest) } {
            collector.leave_out("retries of a refused request", 1);
            return Ok(());
        }
        collector
            .add_traffic(Case { reply: dialect.read_reply(reply).ok(), ..Case::of(dialect, body.to_owned()) }, &request)
    }
}

fn batch_line(line: &Line<'_>, body: &str, collector: &mut Collector) -> Result<()> {
    let Some(dialect) = line.scalar("url")?.map_or(
        Some(if line.0.contains_key("params") { Dialect::Anthropic } else { Dialect::of_body(body.as_bytes()) }),
        |url| Dialect::at_path(&url),
    ) else {
        collector.leave_out(NOT_CHAT, 1);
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
        replays_lead_in: line.parse("lead_in")?.unwrap_or(true),
        ..Case::of(dialect, body.to_owned())
    };
    let Some(answer) = line.scalar("answer")? else { return collector.add_traffic(case, &request) };
    let question = request.question().map(|block| block.text.as_str()).unwrap_or_default();
    let rivals: Vec<Box<RawValue>> = line.parse("rivals")?.unwrap_or_default();
    let rivals = rivals.iter().map(|rival| scalar("rivals", rival)).collect::<Result<_>>()?;
    collector.add(Case {
        evidence: Evidence::locate(&answer, &request),
        key: Some(Key::for_answer(answer, rivals, question)),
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

//! An HTTP Archive, as browsers and debugging proxies export it.

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use pressgauge_protocol::Dialect;
use serde::Deserialize;
use serde_json::Value;

use super::exchanges::{ExchangeReader, SeenExchange};
use crate::records::parse;
use crate::{FileStart, Layout, LogFile, LogFormat, time};

pub(super) struct Har;

#[derive(Deserialize)]
struct Entry {
    request: Value,
    #[serde(default)]
    response: Value,
    #[serde(default, rename = "startedDateTime")]
    started: String,
}

impl LogFormat for Har {
    fn name(&self) -> &'static str {
        "a HAR file"
    }

    fn recognises(&self, start: &FileStart) -> bool {
        start.has(&["log/entries/request", "log/version log/creator"])
    }

    fn read(&self, log: &mut LogFile<'_>) -> Result<()> {
        let mut exchanges = ExchangeReader::default();
        log.for_each_record(Layout::List(&["log", "entries"]), |text, log| {
            let Entry { request, response, started } = parse(text, "a HAR entry")?;
            let path = request["url"].as_str().unwrap_or_default().split(['?', '#']).next().unwrap_or_default();
            let is_post = request["method"].as_str().is_some_and(|method| method.eq_ignore_ascii_case("POST"));
            let exchange = SeenExchange {
                dialect: Dialect::at_path(path).filter(|_| is_post),
                body: &bytes_of(&request["postData"]),
                status: response["status"].as_u64().and_then(|status| status.try_into().ok()).unwrap_or_default(),
                reply: &bytes_of(&response["content"]),
                time: time::milliseconds(&started),
            };
            exchanges.add(exchange, log)
        })?;
        exchanges.finish(log)
    }
}

fn bytes_of(content: &Value) -> Vec<u8> {
    let text = content["text"].as_str().unwrap_or_default();
    if content["encoding"] == "base64" { BASE64_STANDARD.decode(text).unwrap_or_default() } else { text.into() }
}

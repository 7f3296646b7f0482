//! One call to `/api/chat`. ollama-rs can neither forbid truncation nor say why a reply ended, so
//! this is plain HTTP.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Server;

const ATTEMPTS: u32 = 3;
const PAUSE: Duration = Duration::from_millis(300);
/// A full window on a slow processor takes many minutes.
const TIMEOUT: Duration = Duration::from_secs(1800);
/// Stands in for a word that is not among the likeliest.
const LEAST_PROBABILITY: f64 = 1e-9;

/// What the answer cache stores.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Outcome {
    Completed(Completion),
    Overflow,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Completion {
    pub(crate) text: String,
    /// Each with its `name` and `arguments`.
    pub(crate) calls: Vec<Value>,
    pub(crate) capped: bool,
    /// The likeliest first tokens with their log-probabilities, if they were asked for.
    first_tokens: Vec<(String, f64)>,
}

impl Completion {
    pub(crate) fn log_probability(&self, word: &str) -> f64 {
        let is_word = |token: &str| token.trim().eq_ignore_ascii_case(word);
        let probability = match self.first_tokens.as_slice() {
            // A server that gives no probabilities still gives its choice.
            [] => f64::from(is_word(&self.text)),
            tokens => tokens.iter().filter(|(token, _)| is_word(token)).map(|(_, log)| log.exp()).sum(),
        };
        (probability + LEAST_PROBABILITY).ln()
    }
}

pub(crate) async fn complete(server: &Server, body: &Value) -> Result<Outcome> {
    with_retries(server, || async {
        match post(server, body).await? {
            Some(reply) => read(&reply).map(Outcome::Completed),
            None => Ok(Outcome::Overflow),
        }
    })
    .await
}

pub(crate) async fn render(server: &Server, body: &Value) -> Result<Option<String>> {
    let reply = with_retries(server, || post(server, body)).await?;
    Ok(reply.and_then(|reply| reply["_debug_info"]["rendered_template"].as_str().map(str::to_owned)))
}

async fn with_retries<T, F: Future<Output = Result<T>>>(server: &Server, call: impl Fn() -> F) -> Result<T> {
    for attempt in 1..ATTEMPTS {
        if let Ok(result) = call().await {
            return Ok(result);
        }
        tokio::time::sleep(PAUSE * attempt).await;
        server.revive().await?;
    }
    call().await
}

/// `None` if the prompt does not fit.
async fn post(server: &Server, body: &Value) -> Result<Option<Value>> {
    let response = server.post("api/chat").timeout(TIMEOUT).json(body).send().await;
    let response = response.map_err(reqwest::Error::without_url).context("Ollama does not answer")?;
    let status = response.status();
    let reply: Value = response.json().await.with_context(|| format!("Ollama answered {status}, and not in JSON"))?;
    match reply["error"].as_str() {
        Some(error) if error.contains("exceeds") && error.contains("context") => Ok(None),
        Some(error) => bail!("Ollama answered {status}: {error}"),
        None if !status.is_success() => bail!("Ollama answered {status}"),
        None => Ok(Some(reply)),
    }
}

fn read(reply: &Value) -> Result<Completion> {
    let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
    let token = |token: &Value| Some((token["token"].as_str()?.to_owned(), token["logprob"].as_f64()?));
    Ok(Completion {
        text: reply["message"]["content"].as_str().context("Ollama's reply holds no message")?.to_owned(),
        calls: list(&reply["message"]["tool_calls"]).iter().map(|call| call["function"].clone()).collect(),
        // Ollama stops a model that repeats one token, and then leaves `done` false.
        capped: reply["done_reason"] == "length" || reply["done"] == false,
        first_tokens: list(&reply["logprobs"][0]["top_logprobs"]).iter().filter_map(token).collect(),
    })
}

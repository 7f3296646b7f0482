//! One call to `/api/chat`. ollama-rs can neither forbid truncation nor say why a reply ended, so
//! this is plain HTTP.

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Server, retry};

/// Stands in for a word that is not among the likeliest.
const LEAST_PROBABILITY: f64 = 1e-9;

/// What the answer cache stores.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Outcome {
    Completed(Completion),
    Overflow,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Completion {
    pub(crate) text: String,
    /// Each with its `name` and `arguments`.
    pub(crate) calls: Vec<Value>,
    pub(crate) capped: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) refused: bool,
    /// The likeliest first tokens with their log-probabilities, if they were asked for.
    pub(crate) first_tokens: Vec<(String, f64)>,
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
    Ok(retry::send(server, || server.ask("api/chat", body), read).await?.map_or(Outcome::Overflow, Outcome::Completed))
}

pub(crate) async fn render(server: &Server, body: &Value) -> Result<Option<String>> {
    let reply = retry::send(server, || server.ask("api/chat", body), Ok).await?;
    Ok(reply.and_then(|reply| reply["_debug_info"]["rendered_template"].as_str().map(str::to_owned)))
}

fn read(reply: Value) -> Result<Completion> {
    Ok(Completion {
        text: reply["message"]["content"].as_str().context("gave a reply with no message")?.to_owned(),
        calls: items(&reply["message"]["tool_calls"]).map(|call| call["function"].clone()).collect(),
        // Ollama stops a model that repeats one token, and then leaves `done` false.
        capped: reply["done_reason"] == "length" || reply["done"] == false,
        refused: false,
        first_tokens: likeliest(&reply["logprobs"][0]),
    })
}

/// The rivals of one token, with their log-probabilities.
pub(crate) fn likeliest(token: &Value) -> Vec<(String, f64)> {
    let rival = |rival: &Value| Some((rival["token"].as_str()?.to_owned(), rival["logprob"].as_f64()?));
    items(&token["top_logprobs"]).filter_map(rival).collect()
}

pub(crate) fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

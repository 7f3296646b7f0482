//! Measures how fast Ollama runs one model on this machine, and says from that what each pinned model would take.

use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::library::{PINNED_CHAT_MODELS, bytes_of_pinned_model};
use crate::connection::Connection;
use crate::retry;

const SAMPLE_NUMBERS: u32 = 50;
const SAMPLE_REPLY_TOKENS: u32 = 16;
/// The pinned weights are published with this many bytes to a parameter.
const BYTES_PER_PARAMETER: f64 = 2.0;

#[derive(Debug, Clone, Copy)]
pub struct Speed {
    /// The tokens of a prompt that the model reads in a second.
    pub reading: f64,
    /// The tokens of a reply that it writes in a second.
    pub writing: f64,
    /// Whether Ollama has put any of the model on a GPU.
    pub uses_gpu: bool,
    parameters: f64,
}

impl Speed {
    /// Times one short prompt, as Ollama itself counts it. This gives `None` if the server tells no times.
    pub(crate) async fn measure(connection: &Connection, tag: &str, window: &Value) -> Result<Option<Speed>> {
        // The prompt opens with the time, since Ollama does not read again what it has read before.
        let now = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
        let numbers = String::from_iter((1..=SAMPLE_NUMBERS).map(|number| format!(" {number},")));
        let body = json!({
            "model": tag,
            "messages": [{"role": "user", "content": format!("{now}. Go on counting:{numbers}")}],
            "stream": false,
            "options": {"temperature": 0, "num_predict": SAMPLE_REPLY_TOKENS, "num_ctx": window},
        });
        let reply = retry::send(connection, || connection.ask("api/chat", &body), Ok)
            .await
            .context("cannot time the model")?
            .unwrap_or_default();
        let shown = retry::send(connection, || connection.ask("api/show", &json!({"model": tag})), Ok)
            .await?
            .unwrap_or_default();
        let loaded: Value = connection.get_json("api/ps").await.unwrap_or_default();
        let is_on_gpu = |model: &Value| model["name"] == tag && model["size_vram"].as_u64() > Some(0);
        let rate = |phase: &str| {
            let [tokens, nanoseconds] = ["count", "duration"].map(|field| reply[format!("{phase}_{field}")].as_f64());
            Some(1e9 * tokens? / nanoseconds?).filter(|rate| rate.is_normal())
        };
        let speed = || {
            Some(Speed {
                reading: rate("prompt_eval")?,
                writing: rate("eval")?,
                uses_gpu: loaded["models"].as_array().is_some_and(|models| models.iter().any(is_on_gpu)),
                parameters: shown["model_info"]["general.parameter_count"].as_f64().filter(|count| *count > 0.0)?,
            })
        };
        Ok(speed())
    }

    /// Estimates the time that each pinned model takes to read and to write so many tokens, from the smallest model up. That
    /// time grows about as the number of parameters does.
    pub fn times_of_pinned_models(&self, read: u64, written: u64) -> Vec<(&'static str, Duration)> {
        let own_seconds = read as f64 / self.reading + written as f64 / self.writing;
        let time = |name: &'static str| {
            let parameters = bytes_of_pinned_model(name)? as f64 / BYTES_PER_PARAMETER;
            Some((name, Duration::try_from_secs_f64(own_seconds * parameters / self.parameters).ok()?))
        };
        PINNED_CHAT_MODELS.into_iter().filter_map(time).collect()
    }
}

//! Finds or installs Ollama, asks it at temperature 0, and caches the answers.
//!
//! Invariants:
//! - It knows nothing of proxies, arms or suites.
//! - No prompt is ever cut. One that does not fit is an [`Answer::Overflow`].
//! - A model is used only after its rendered prompt was seen to hold a tool result.
//! - An error is retried, and never cached.

mod chat;
mod embed;
mod hub;
mod install;
mod prompt;
mod provide;
mod server;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use pressgauge_fetch::Cache;
use pressgauge_wire::{Block, Digest, Part, Reply, Request, ToolCall};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use embed::{DEFAULT_EMBEDDING_MODEL, EmbeddingModel};
pub use prompt::ToolTemplate;
pub use provide::Availability;
pub use server::{Location, Server};

use crate::chat::Outcome;

/// The model that runs on any laptop.
pub const DEFAULT_MODEL: &str = "HuggingFaceTB/SmolLM2-360M-Instruct";

const DEFAULT_WINDOW: u64 = 8192;
const DEFAULT_MAX_TOKENS: u64 = 512;

/// A model that is ready to be asked.
pub struct Model {
    server: Arc<Server>,
    /// Its name on the server.
    tag: String,
    identity: Identity,
    can_think: bool,
    answers: PathBuf,
}

/// Everything but the prompt that an answer depends on.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Identity {
    pub name: String,
    /// The repository, revision and quantisation of an imported model; otherwise its digest.
    pub weights: String,
    pub digest: String,
    pub server_version: String,
    pub template: String,
    pub tool_template: ToolTemplate,
    pub options: Value,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Answer {
    Reply(Reply),
    /// The prompt does not fit the model's window.
    Overflow,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Freshness {
    Cached,
    /// Neither read from the cache nor written to it.
    Uncached,
}

impl Model {
    /// Opens an Ollama model or a Hugging Face repository, downloading it if need be.
    /// `window` is in tokens, and is cut down to what the model was trained for.
    pub async fn open(server: Arc<Server>, name: &str, window: Option<u64>, cache: &Cache) -> Result<Model> {
        let provided = provide::provide(&server, name, cache).await?;
        let shown = server.library().show_model_info(provided.tag.clone()).await.map_err(server::explain);
        let shown = shown.with_context(|| format!("Ollama cannot describe the model {name}"))?;
        let trained_window = shown
            .model_info
            .iter()
            .find(|(key, _)| key.ends_with(".context_length"))
            .and_then(|(_, size)| size.as_u64());
        let window = window.unwrap_or(DEFAULT_WINDOW).min(trained_window.unwrap_or(u64::MAX));
        let can = |capability: &str| shown.capabilities.iter().any(|known| known == capability);
        let identity = Identity {
            name: provided.name,
            weights: provided.weights,
            digest: provided.digest,
            server_version: server.version().to_owned(),
            template: shown.template.clone(),
            tool_template: if can("tools") { ToolTemplate::Native } else { ToolTemplate::Ours },
            // The default penalty on repeats punishes copying from the prompt, even at temperature 0.
            options: json!({"temperature": 0, "seed": 0, "repeat_penalty": 1.0, "num_ctx": window}),
        };
        let mut model = Model {
            server,
            tag: provided.tag,
            identity,
            can_think: can("thinking"),
            answers: cache.path("answers/v1"),
        };
        if model.identity.tool_template == ToolTemplate::Native
            && model.renders_tools().await.ok().flatten() != Some(true)
        {
            model.identity.tool_template = ToolTemplate::Ours;
        }
        if model.renders_tools().await.with_context(|| format!("Ollama cannot run the model {name}"))? == Some(false) {
            bail!(
                "the template of {name} drops part of a conversation, so nothing could be measured; choose an instruction-tuned model"
            );
        }
        Ok(model)
    }

    pub fn identity(&self) -> &Identity {
        &self.identity
    }

    /// Its name on the server.
    pub fn tag(&self) -> &str {
        &self.tag
    }

    /// Asks at temperature 0, whatever the request says.
    pub async fn ask(&self, request: &Request, freshness: Freshness) -> Result<Answer> {
        let body = self.body(request);
        Ok(match self.complete(&body, freshness).await? {
            Outcome::Overflow => Answer::Overflow,
            Outcome::Completed(completion) => {
                Answer::Reply(prompt::reply(completion, request, &self.key(&body).short()))
            }
        })
    }

    /// The log-probability that the reply starts with each of `words`, in any case. This
    /// constrains the output to those words, and says how close the choice was.
    /// `None` if the prompt does not fit.
    pub async fn weigh<const N: usize>(&self, request: &Request, words: [&str; N]) -> Result<Option<[f64; N]>> {
        let mut body = self.body(request);
        body["options"]["num_predict"] = 1.into();
        body["logprobs"] = true.into();
        body["top_logprobs"] = 20.into();
        let Outcome::Completed(completion) = self.complete(&body, Freshness::Cached).await? else { return Ok(None) };
        Ok(Some(words.map(|word| completion.log_probability(word))))
    }

    /// The prompt as the model would read it; `None` if the server cannot show it.
    pub async fn render(&self, request: &Request) -> Result<Option<String>> {
        let mut body = self.body(request);
        body["_debug_render_only"] = true.into();
        chat::render(&self.server, &body).await
    }

    async fn renders_tools(&self) -> Result<Option<bool>> {
        let marks = [
            "mark-definition",
            "mark-system",
            "mark-user",
            "mark-argument",
            "mark-result",
            "mark-reply",
            "mark-question",
        ];
        let call = ToolCall {
            id: "call_0".to_owned(),
            name: "look".to_owned(),
            arguments: json!({"at": marks[3]}).to_string(),
        };
        let blocks = vec![
            Block::definition("look", marks[0], &json!({"type": "object", "properties": {"at": {"type": "string"}}})),
            Block::new(Part::System, marks[1]),
            Block::new(Part::User, marks[2]),
            Block::call(&call),
            Block::result(&call, marks[4]),
            Block::new(Part::Assistant, marks[5]),
            Block::new(Part::User, marks[6]),
        ];
        let rendered = self.render(&Request { blocks, ..Request::default() }).await?;
        Ok(rendered.map(|prompt| marks.iter().all(|mark| prompt.contains(mark))))
    }

    fn body(&self, request: &Request) -> Value {
        let mut body = prompt::conversation(request, self.identity.tool_template);
        body["model"] = self.tag.as_str().into();
        body["stream"] = false.into();
        // Without these two, Ollama drops what does not fit and answers as if all were well.
        body["truncate"] = false.into();
        body["shift"] = false.into();
        if self.can_think {
            body["think"] = false.into();
        }
        body["options"] = self.identity.options.clone();
        body["options"]["num_predict"] = request.settings.max_tokens.unwrap_or(DEFAULT_MAX_TOKENS).max(1).into();
        if !request.settings.stop.is_empty() {
            body["options"]["stop"] = request.settings.stop.as_slice().into();
        }
        body
    }

    fn key(&self, body: &Value) -> Digest {
        let identity = &self.identity;
        Digest::of_all([&identity.server_version, &identity.digest, &identity.template, &body.to_string()])
    }

    async fn complete(&self, body: &Value, freshness: Freshness) -> Result<Outcome> {
        if freshness == Freshness::Uncached {
            return chat::complete(&self.server, body).await;
        }
        let key = self.key(body).to_string();
        let path = self.answers.join(&key[..2]).join(format!("{key}.json"));
        // An entry that cannot be read is asked again and replaced.
        if let Some(outcome) = std::fs::read(&path).ok().and_then(|stored| serde_json::from_slice(&stored).ok()) {
            return Ok(outcome);
        }
        let outcome = chat::complete(&self.server, body).await?;
        pressgauge_fetch::write_atomically(&path, serde_json::to_vec(&outcome)?)?;
        Ok(outcome)
    }
}

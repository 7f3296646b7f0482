//! Finds or installs Ollama, or connects to other servers, asks at temperature 0, and caches the answers.
//!
//! Invariants:
//! - It knows nothing of proxies, arms or suites.
//! - No prompt is ever cut. One that does not fit is an [`Answer::Overflow`].
//! - A model is used only after its prompt was seen to hold a tool result, where the server can show that.
//! - An error is retried, and never cached. An answer is never thrown away.
//! - A key goes to its own server, and into no message.

mod answers;
mod chat;
mod compatible;
mod embed;
mod endpoint;
mod hub;
mod install;
mod pace;
mod prompt;
mod provide;
mod retry;
mod server;
mod template;
mod written_calls;
mod xml_calls;

use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result};
use pressgauge_fetch::Cache;
use pressgauge_wire::{Digest, Reply, Request};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use embed::{DEFAULT_EMBEDDING_MODEL, EmbeddingModel};
pub use endpoint::Endpoint;
pub use pace::Forecast;
pub use prompt::ToolTemplate;
pub use provide::Availability;
pub use server::{Location, Server};

use crate::answers::Answers;
use crate::chat::Outcome;
use crate::pace::Pace;

/// The model that runs on any laptop.
pub const DEFAULT_MODEL: &str = "HuggingFaceTB/SmolLM2-360M-Instruct";

const DEFAULT_WINDOW: u64 = 8192;
const DEFAULT_MAX_TOKENS: u64 = 512;
const OLLAMA: &str = "Ollama";

/// A model that is ready to be asked.
pub struct Model {
    server: Arc<Server>,
    /// Its name on the server.
    tag: String,
    identity: Identity,
    can_think: bool,
    /// Whether the server was seen to report the true size of a prompt.
    counts_tokens: bool,
    /// How it begins its replies to some fixed prompts, where the server has no digest of its weights.
    sample: Vec<String>,
    answers: Answers,
    pace: Pace,
}

/// Everything but the prompt that an answer depends on.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Identity {
    pub name: String,
    /// The repository, revision and quantisation of an imported model; otherwise its digest.
    pub weights: String,
    pub digest: String,
    /// The kind of server.
    #[serde(default = "ollama")]
    pub server: String,
    pub server_version: String,
    pub template: String,
    pub tool_template: ToolTemplate,
    pub options: Value,
    /// In tokens, where the server sets it and tells it. Ollama's is among the options.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub window: Option<u64>,
}

fn ollama() -> String {
    OLLAMA.to_owned()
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
    /// Opens an Ollama model or a Hugging Face repository, downloading it if need be, or a model that
    /// another kind of server has. `window` is for Ollama: in tokens, and cut down to what the model was trained for.
    pub async fn open(server: Arc<Server>, name: &str, window: Option<u64>, cache: &Cache) -> Result<Model> {
        Model::open_or_default(server, Some(name), window, cache).await
    }

    /// Without a name, it is [`DEFAULT_MODEL`] on Ollama, and elsewhere the one model that the server has.
    pub async fn open_or_default(
        server: Arc<Server>,
        name: Option<&str>,
        window: Option<u64>,
        cache: &Cache,
    ) -> Result<Model> {
        let ((tag, identity), can_think) = match server.is_ollama() {
            true => describe(&server, name.unwrap_or(DEFAULT_MODEL), window, cache).await?,
            false => (compatible::describe(&server, name).await?, false),
        };
        let (answers, pace) = (Answers::open(cache), Pace::of(&identity, cache));
        let mut model =
            Model { server, tag, identity, can_think, counts_tokens: false, sample: Vec::new(), answers, pace };
        model.settle_template().await?;
        if !model.server.is_ollama() {
            let sample = compatible::sample(&model).await;
            model.sample = sample.with_context(|| format!("cannot run the model {}", model.identity.name))?;
        }
        Ok(model)
    }

    pub fn identity(&self) -> &Identity {
        &self.identity
    }

    /// A digest of the start of each of a few replies; none where [`Identity::digest`] is that of the weights.
    pub fn sample(&self) -> &[String] {
        &self.sample
    }

    /// All that decides an answer and is not in the [`Identity`], because it differs between the servers of one run.
    /// Nothing that was learnt from a model may be used for one of another origin.
    pub fn origin(&self) -> Vec<String> {
        [self.server.origin(), self.sample.clone()].concat()
    }

    /// Its name on the server.
    pub fn tag(&self) -> &str {
        &self.tag
    }

    /// Asks at temperature 0, whatever the request says.
    pub async fn ask(&self, request: &Request, freshness: Freshness) -> Result<Answer> {
        self.answer(request, self.body(request), freshness).await
    }

    /// [`Model::ask`], for a question that wants words and no call. Before a result that awaits its reply,
    /// our template then shows no call to copy.
    pub async fn ask_for_words(&self, request: &Request, freshness: Freshness) -> Result<Answer> {
        self.answer(request, self.body_wanting(request, true), freshness).await
    }

    async fn answer(&self, request: &Request, body: Value, freshness: Freshness) -> Result<Answer> {
        Ok(match self.complete(request, &body, freshness).await? {
            Outcome::Overflow => Answer::Overflow,
            Outcome::Completed(completion) => {
                Answer::Reply(prompt::reply(completion, request, self.identity.tool_template, &self.key(&body).short()))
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
        let Outcome::Completed(completion) = self.complete(request, &body, Freshness::Cached).await? else {
            return Ok(None);
        };
        Ok(Some(words.map(|word| completion.log_probability(word))))
    }

    /// The prompt as the model would read it; `None` if the server cannot show it.
    pub async fn render(&self, request: &Request) -> Result<Option<String>> {
        if !self.server.is_ollama() {
            return Ok(None);
        }
        let mut body = self.body(request);
        body["_debug_render_only"] = true.into();
        chat::render(&self.server, &body).await
    }

    fn body(&self, request: &Request) -> Value {
        self.body_wanting(request, false)
    }

    fn body_wanting(&self, request: &Request, wants_words: bool) -> Value {
        let mut body = prompt::conversation(request, self.identity.tool_template, wants_words);
        if let Some(tools) = body.get_mut("tools").and_then(Value::as_array_mut).filter(|_| self.server.is_ollama()) {
            tools.iter_mut().for_each(|tool| prompt::spell_out_keywords(&mut tool["function"]));
        }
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
        let parts = [&identity.server_version, &identity.digest, &identity.template, &body.to_string()];
        let window = identity.window.map(|window| window.to_string());
        Digest::of_all(parts.into_iter().chain(&window).chain(&self.origin()))
    }

    async fn complete(&self, request: &Request, body: &Value, freshness: Freshness) -> Result<Outcome> {
        let key = (freshness == Freshness::Cached).then(|| self.key(body));
        if let Some(outcome) = key.and_then(|key| self.answers.get(key)) {
            tracing::debug!("the answer is in the cache");
            return Ok(outcome);
        }
        self.answers.check_room()?;
        let started = Instant::now();
        let outcome = match self.server.is_ollama() {
            true => chat::complete(&self.server, body).await?,
            false => compatible::complete(&self.server, body, self.counts_tokens).await?,
        };
        let has_answer = matches!(outcome, Outcome::Completed(_));
        tracing::debug!(model = self.tag, seconds = started.elapsed().as_secs_f64(), has_answer, "asked the model");
        // Another server may be started again with a larger window, and not say so.
        if let Some(key) = key.filter(|_| has_answer || self.server.is_ollama()) {
            self.answers.keep(key, &outcome);
        }
        if let Outcome::Completed(completion) = &outcome {
            self.pace.learn(request, &completion.text, started.elapsed());
        }
        Ok(outcome)
    }
}

/// A model's name on Ollama and its identity, and whether it can think.
async fn describe(
    server: &Server,
    name: &str,
    window: Option<u64>,
    cache: &Cache,
) -> Result<((String, Identity), bool)> {
    let provided = provide::provide(server, name, cache).await?;
    let shown = server.library().show_model_info(provided.tag.clone()).await.map_err(server::explain);
    let shown = shown.with_context(|| format!("Ollama cannot describe the model {name}"))?;
    let trained_window =
        shown.model_info.iter().find(|(key, _)| key.ends_with(".context_length")).and_then(|(_, size)| size.as_u64());
    let window = window.unwrap_or(DEFAULT_WINDOW).min(trained_window.unwrap_or(u64::MAX));
    let can = |capability: &str| shown.capabilities.iter().any(|known| known == capability);
    let identity = Identity {
        name: provided.name,
        weights: provided.weights,
        digest: provided.digest,
        server: ollama(),
        server_version: server.version().to_owned(),
        template: shown.template.clone(),
        tool_template: if can("tools") { ToolTemplate::Native } else { ToolTemplate::Ours },
        // The default penalty on repeats punishes copying from the prompt, even at temperature 0.
        options: json!({"temperature": 0, "seed": 0, "repeat_penalty": 1.0, "num_ctx": window}),
        window: None,
    };
    Ok(((provided.tag, identity), can("thinking")))
}

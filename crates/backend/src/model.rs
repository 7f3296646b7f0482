//! What all back ends with a model share: the prompt, the answer cache and the measured pace.

use std::time::Instant;

use anyhow::Result;
use pressgauge_protocol::Digest;
use pressgauge_support::Cache;
use serde_json::Value;

use crate::answer_cache::AnswerCache;
use crate::completion::ModelOutput;
use crate::pace::Pace;
use crate::{Answer, Freshness, ModelIdentity, Question, Wanted, prompt, tool_instruction};

/// The output limit of a request that names none.
pub(crate) const DEFAULT_MAX_TOKENS: u64 = 512;
const FIRST_TOKENS_WANTED: u64 = 20;

/// A model that is ready to be asked.
pub struct Model {
    pub identity: ModelIdentity,
    pub abilities: Abilities,
    /// The name under which its server knows it.
    pub tag: String,
    /// Digests of how it begins its replies to some fixed prompts. They are taken only where the server gives no digest
    /// of the weights.
    pub sample: Vec<String>,
    /// Whatever else about its server decides an answer. It is no part of the identity, because it may differ between the
    /// servers of one run.
    pub(crate) server_settings: Vec<String>,
    /// What its template says on how to call tools, if a system message would replace that.
    pub(crate) tool_instruction: Option<String>,
    pub(crate) answers: AnswerCache,
    pub(crate) pace: Pace,
}

/// What a back end can do with its model.
#[derive(Debug, Clone, Copy, Default)]
pub struct Abilities {
    /// We choose the size of the window. Otherwise the server may be started again with a larger one, and not say so.
    pub can_set_window: bool,
    /// The model can reason before it answers, which is switched off.
    pub can_think: bool,
    /// The server shows the model only some keywords of a tool's schema.
    pub drops_schema_keywords: bool,
}

impl Model {
    pub(crate) fn new(tag: String, identity: ModelIdentity, abilities: Abilities, cache: &Cache) -> Model {
        let (answers, pace) = (AnswerCache::open(cache), Pace::of(&identity, cache));
        Model {
            identity,
            abilities,
            tag,
            sample: Vec::new(),
            server_settings: Vec::new(),
            tool_instruction: None,
            answers,
            pace,
        }
    }

    /// All that decides an answer and is not in the identity. Nothing that was learnt from a model, such as an answer or a
    /// calibration, may be used for a model of another origin.
    pub fn origin(&self) -> impl Iterator<Item = &String> {
        self.server_settings.iter().chain(&self.sample)
    }

    /// Answers from the cache or, if it is not there, by handing the [`Model::chat_body`] to `complete`.
    pub(crate) async fn answer<F: Future<Output = Result<ModelOutput>>>(
        &self,
        question: Question<'_>,
        complete: impl FnOnce(Value) -> F,
    ) -> Result<Answer> {
        let body = self.chat_body(question);
        let key = self.cache_key(&body);
        let uses_cache = question.freshness == Freshness::Cached;
        let cached = if uses_cache { self.answers.get(key) } else { None };
        if let Some(output) = cached {
            tracing::debug!("the answer is in the cache");
            return Ok(output.into_answer(question.request, self.identity.tool_template, key));
        }
        self.answers.check_room()?;
        let started = Instant::now();
        let output = complete(body).await?;
        tracing::debug!(model = self.tag, seconds = started.elapsed().as_secs_f64(), "asked the model");
        if let ModelOutput::Completed(completion) = &output {
            self.pace.learn(question.request, &completion.text, started.elapsed());
        }
        let will_hold = self.abilities.can_set_window || !matches!(output, ModelOutput::Overflow);
        if uses_cache && will_hold {
            self.answers.keep(key, &output);
        }
        Ok(output.into_answer(question.request, self.identity.tool_template, key))
    }

    /// The question as a body for Ollama's chat API. The answer cache knows a prompt in this form, whatever the server.
    pub(crate) fn chat_body(&self, question: Question<'_>) -> Value {
        let settings = &question.request.settings;
        let mut body =
            prompt::conversation(question.request, self.identity.tool_template, question.wanted == Wanted::Words);
        if let Some(instruction) = self.tool_instruction.as_ref().filter(|_| question.wanted == Wanted::WordsOrCalls) {
            tool_instruction::keep(instruction, &mut body);
        }
        if self.abilities.drops_schema_keywords {
            for tool in body.get_mut("tools").and_then(Value::as_array_mut).into_iter().flatten() {
                prompt::spell_out_keywords(&mut tool["function"]);
            }
        }
        body["model"] = self.tag.as_str().into();
        body["stream"] = false.into();
        // Without these two, Ollama drops what does not fit and answers as if all were well.
        body["truncate"] = false.into();
        body["shift"] = false.into();
        if self.abilities.can_think {
            body["think"] = false.into();
        }
        body["options"] = self.identity.options.clone();
        body["options"]["num_predict"] = settings.max_tokens.unwrap_or(DEFAULT_MAX_TOKENS).max(1).into();
        if !settings.stop.is_empty() {
            body["options"]["stop"] = settings.stop.as_slice().into();
        }
        if question.wanted == Wanted::FirstTokenOdds {
            body["options"]["num_predict"] = 1.into();
            body["logprobs"] = true.into();
            body["top_logprobs"] = FIRST_TOKENS_WANTED.into();
        }
        body
    }

    pub(crate) fn cache_key(&self, chat_body: &Value) -> Digest {
        let identity = &self.identity;
        let parts = [&identity.server_version, &identity.digest, &identity.template, &chat_body.to_string()];
        let window = identity.window.map(|window| window.to_string());
        Digest::of_all(parts.into_iter().chain(&window).chain(self.origin()))
    }
}

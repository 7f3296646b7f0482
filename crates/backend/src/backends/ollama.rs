//! The back end for Ollama.
//!
//! It uses Ollama's own chat API, because the OpenAI-compatible one cuts long prompts. It does so over plain HTTP,
//! because ollama-rs can neither forbid truncation nor say why a reply ended.

use std::sync::Arc;

use anyhow::{Context, Result};
use async_trait::async_trait;
use pressgauge_protocol::Request;
use serde_json::{Value, json};

use crate::completion::{Completion, ModelOutput, items, likeliest_tokens};
use crate::connection::Connection;
use crate::ollama::library;
use crate::ollama::server::explain;
use crate::server_kind::ServerKind;
use crate::template_check::{MARKS, choose_tool_template, marked_conversation};
use crate::{
    Abilities, Answer, Backend, DEFAULT_MODEL, Freshness, Model, ModelChoice, ModelIdentity, OllamaServer, Question,
    Speed, ToolTemplate, retry, tool_instruction,
};

const CHAT_PATH: &str = "api/chat";
const DEFAULT_WINDOW: u64 = 8192;

inventory::submit!(ServerKind {
    is_fallback: false,
    open: |connection, choice| Box::pin(recognise(connection, choice))
});

async fn recognise(connection: Connection, choice: ModelChoice<'_>) -> Result<Option<Arc<dyn Backend>>> {
    let Ok(version) = OllamaServer::ask_version(&connection).await else { return Ok(None) };
    Ok(Some(Arc::new(Ollama::open(&OllamaServer::new(connection, version)?, choice).await?)))
}

pub struct Ollama {
    connection: Connection,
    model: Model,
}

#[async_trait]
impl Backend for Ollama {
    async fn answer(&self, question: Question<'_>) -> Result<Answer> {
        let complete = |mut body: Value| async move {
            if question.freshness == Freshness::Uncached {
                // Ollama forgets the prompts that it has read only when it unloads the model, which it then does after this answer.
                body["keep_alive"] = 0.into();
            }
            let completion = retry::send(&self.connection, || self.connection.ask(CHAT_PATH, &body), read_completion);
            Ok(completion.await?.map_or(ModelOutput::Overflow, ModelOutput::Completed))
        };
        self.model.answer(question, complete).await
    }

    fn model(&self) -> Option<&Model> {
        Some(&self.model)
    }
}

impl Ollama {
    /// Opens one of Ollama's models or a Hugging Face repository. The window is cut down to what the model was trained for.
    pub async fn open(server: &OllamaServer, choice: ModelChoice<'_>) -> Result<Ollama> {
        let name = choice.name.unwrap_or(DEFAULT_MODEL);
        let installed = library::find_or_install(server, name, choice).await?;
        let shown = server.client().show_model_info(installed.tag.clone()).await.map_err(explain);
        let shown = shown.with_context(|| format!("Ollama cannot describe the model {name}"))?;
        let trained_window = shown.model_info.iter().find(|(key, _)| key.ends_with(".context_length"));
        let trained_window = trained_window.and_then(|(_, size)| size.as_u64()).unwrap_or(u64::MAX);
        let window = choice.window.unwrap_or(DEFAULT_WINDOW).min(trained_window);
        let can = |capability: &str| shown.capabilities.iter().any(|known| known == capability);
        let identity = ModelIdentity {
            name: installed.name,
            weights: installed.weights,
            digest: installed.digest,
            server: server.connection.name.to_owned(),
            server_version: server.version.clone(),
            template: shown.template.clone(),
            tool_template: if can("tools") { ToolTemplate::Native } else { ToolTemplate::Ours },
            // The default penalty on repeats punishes copying from the prompt, even at temperature 0.
            options: json!({"temperature": 0, "seed": 0, "repeat_penalty": 1.0, "num_ctx": window}),
            window: None,
        };
        let abilities = Abilities { can_set_window: true, can_think: can("thinking"), drops_schema_keywords: true };
        let mut model = Model::new(installed.tag, identity, abilities, choice.cache);
        model.server_settings = server.rounding_settings.clone();
        let connection = server.connection.clone().with_answer_timeout(choice.timeout);
        let keeps_every_part = async |model: &Model| {
            let prompt = render(&connection, model, &marked_conversation(0)).await?;
            Ok(prompt.map(|prompt| MARKS.iter().all(|mark| prompt.contains(mark))))
        };
        choose_tool_template(&mut model, keeps_every_part).await?;
        if model.identity.tool_template == ToolTemplate::Native {
            let show = async |request: &Request| render(&connection, &model, request).await;
            model.tool_instruction = tool_instruction::find_replaceable(show).await?;
        }
        Ok(Ollama { connection, model })
    }

    /// Times the model on a short prompt, if the server tells its times.
    pub async fn speed(&self) -> Result<Option<Speed>> {
        Speed::measure(&self.connection, &self.model.tag, &self.model.identity.options["num_ctx"]).await
    }

    /// The prompt as the model would read it, if this version of Ollama can show that.
    pub async fn render(&self, request: &Request) -> Result<Option<String>> {
        render(&self.connection, &self.model, request).await
    }
}

async fn render(connection: &Connection, model: &Model, request: &Request) -> Result<Option<String>> {
    let mut body = model.chat_body(Question::new(request));
    body["_debug_render_only"] = true.into();
    let reply = retry::send(connection, || connection.ask(CHAT_PATH, &body), Ok).await?;
    Ok(reply.and_then(|reply| reply["_debug_info"]["rendered_template"].as_str().map(str::to_owned)))
}

fn read_completion(reply: Value) -> Result<Completion> {
    Ok(Completion {
        text: reply["message"]["content"].as_str().context("gave a reply with no message")?.to_owned(),
        calls: items(&reply["message"]["tool_calls"]).map(|call| call["function"].clone()).collect(),
        // Ollama stops a model that repeats one token, and then leaves `done` false.
        capped: reply["done_reason"] == "length" || reply["done"] == false,
        refused: false,
        first_tokens: likeliest_tokens(&reply["logprobs"][0]),
    })
}

//! The back end for servers that speak OpenAI's chat API, such as vLLM and llama.cpp's.

use std::collections::VecDeque;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use async_trait::async_trait;
use pressgauge_protocol::{Block, Digest, Part, Request, Settings, Tokenizer};
use serde_json::{Value, json};

use crate::completion::{Completion, ModelOutput, items, likeliest_tokens};
use crate::connection::Connection;
use crate::server_kind::ServerKind;
use crate::template_check::{MARKS, choose_tool_template, marked_conversation};
use crate::{
    Abilities, Answer, Backend, Freshness, Model, ModelChoice, ModelIdentity, Question, ToolTemplate, retry,
    tool_instruction,
};

const LLAMA_CPP: &str = "llama.cpp";
const VLLM: &str = "vLLM";
const CHAT: &str = "chat/completions";
/// Agents ask for room for 128,000 tokens, which many servers refuse whatever the prompt.
const MAX_REPLY_TOKENS: u64 = 4096;
/// These model-written prompts have no single right reply, so different weights begin their replies differently.
const OPEN_PROMPTS: [&str; 4] = [
    "Invent a name for a lighthouse. Give the name alone.",
    "Write one unusual word.",
    "Begin a story about a ferry, without a title.",
    "Pick any number between 100 and 999. Give the number alone.",
];
const SAMPLED_TOKENS: usize = 3;
const PADDING_WORDS: usize = 20;

inventory::submit!(ServerKind { is_fallback: true, open: |connection, choice| Box::pin(open(connection, choice)) });

struct OpenAiCompatible {
    connection: Connection,
    model: Model,
    /// Whether the server was seen to report the true size of a prompt.
    counts_tokens: bool,
}

#[async_trait]
impl Backend for OpenAiCompatible {
    async fn answer(&self, question: Question<'_>) -> Result<Answer> {
        let complete = |mut body: Value| async move {
            match (question.freshness, self.model.identity.server.as_str()) {
                (Freshness::Uncached, LLAMA_CPP) => body["options"]["cache_prompt"] = false.into(),
                (Freshness::Uncached, VLLM) => {
                    body["options"]["cache_salt"] = Digest::of(body.to_string()).to_string().into()
                }
                _ => {}
            }
            Ok(match send(&self.connection, &body).await? {
                Some((_, Some(tokens_read))) if self.counts_tokens && was_cut(&body, tokens_read) => {
                    ModelOutput::Overflow
                }
                Some((completion, _)) => ModelOutput::Completed(completion),
                None => ModelOutput::Overflow,
            })
        };
        self.model.answer(question, complete).await
    }

    fn model(&self) -> Option<&Model> {
        Some(&self.model)
    }
}

async fn open(mut connection: Connection, choice: ModelChoice<'_>) -> Result<Option<Arc<dyn Backend>>> {
    // Some base URLs end in another version than `/v1`.
    let is_version = |segment: &str| segment.starts_with('v') && segment[1..].starts_with(|c: char| c.is_ascii_digit());
    if !connection.url.path().split('/').any(is_version) {
        connection.url = connection.url.join("v1/")?;
    }
    let (tag, identity) = describe(&connection, choice.name).await?;
    let mut model = Model::new(tag, identity, Abilities::default(), choice.cache);
    // Such a server may serve anything under a name, and a gateway may serve each key with something else.
    let address_and_key = [connection.url.as_str(), connection.key.as_deref().unwrap_or_default()];
    model.server_settings = vec![Digest::of_all(address_and_key).to_string()];
    let counts_tokens =
        choose_tool_template(&mut model, async |model| keeps_every_part(&connection, model).await).await?;
    let sample = sample(&connection, &model).await;
    model.sample = sample.with_context(|| format!("cannot run the model {}", model.identity.name))?;
    Ok(Some(Arc::new(OpenAiCompatible { connection, model, counts_tokens })))
}

/// Finds the model's name on the server, and all that the server tells of it. A server with one model needs no `name`.
async fn describe(server: &Connection, name: Option<&str>) -> Result<(String, ModelIdentity)> {
    let listing = retry::query(server, "models").await;
    let listing = listing.context("cannot list its models; see that it runs, and check the URL")?;
    // Some servers list no models, and then only the user knows the name.
    let listing = listing.or_else(|| name.map(|name| json!({"data": [{"id": name}]})));
    let listing =
        listing.context("it is not Ollama, and lists no models; correct the URL, or name one with --model")?;
    let served: Vec<(&str, &Value)> =
        items(&listing["data"]).filter_map(|model| Some((model["id"].as_str()?, model))).collect();
    let is_named = |id: &str, name: &str| id == name || without_folder(id).eq_ignore_ascii_case(name);
    let found = match name {
        Some(name) => served.iter().find(|(id, _)| is_named(id, name)),
        None => served.first().filter(|_| served.len() == 1),
    };
    let Some(&(id, model)) = found else {
        let known: Vec<&str> = served.iter().take(20).map(|(id, _)| without_folder(id)).collect();
        let wanted = name.map(|name| format!(", and not `{name}`")).unwrap_or_default();
        bail!("{} serves {}{wanted}; choose with --model", server.name, known.join(", "));
    };

    let (mut options, mut about) = (json!({"temperature": 0, "seed": 0}), Value::Null);
    // Each server takes a penalty on repeats from its own settings, and a strict server refuses fields that it does not know.
    let (kind, penalty, path) = match model["owned_by"].as_str() {
        Some("llamacpp") => (LLAMA_CPP, Some("repeat_penalty"), "../props"),
        Some("vllm") => (VLLM, Some("repetition_penalty"), "../version"),
        _ => ("an OpenAI-compatible server", None, ""),
    };
    if let Some(penalty) = penalty {
        (options[penalty], options["chat_template_kwargs"]) = (1.0.into(), json!({"enable_thinking": false}));
        about = retry::query(server, path).await?.unwrap_or_default();
    }
    let version = about["build_info"].as_str().or(about["version"].as_str()).unwrap_or_default();
    let file = about["model_path"].as_str().or(model["root"].as_str()).unwrap_or(id);
    let shape = ["n_params", "size", "n_vocab", "n_embd"].map(|field| &model["meta"][field]);
    // A folder of weights may be called `final`, so only a file is known by its name and shape.
    let file = if shape[0].is_null() { file } else { without_folder(file) };
    let digest = Digest::of(json!([file, shape]).to_string()).to_string();
    let identity = ModelIdentity {
        name: without_folder(id).to_owned(),
        weights: digest.clone(),
        digest,
        server: kind.to_owned(),
        server_version: version.to_owned(),
        template: about["chat_template"].as_str().unwrap_or_default().to_owned(),
        tool_template: ToolTemplate::Native,
        options,
        window: about["default_generation_settings"]["n_ctx"].as_u64().or(model["max_model_len"].as_u64()),
    };
    Ok((id.to_owned(), identity))
}

/// Finds how the model begins its replies to a few fixed prompts. Such a server gives no digest of its weights, and this
/// is what tells apart two models that it serves under one name.
async fn sample(server: &Connection, model: &Model) -> Result<Vec<String>> {
    let (mut sample, mut gives_probabilities) = (Vec::new(), true);
    for prompt in OPEN_PROMPTS {
        let settings = Settings { max_tokens: Some(1), ..Settings::default() };
        let plain = model.chat_body(Question::new(&Request { blocks: vec![Block::new(Part::User, prompt)], settings }));
        let mut weighed = plain.clone();
        (weighed["logprobs"], weighed["top_logprobs"]) = (true.into(), SAMPLED_TOKENS.into());
        let reply = if gives_probabilities { send(server, &weighed).await.ok() } else { None };
        gives_probabilities = reply.is_some();
        let reply = match reply {
            Some(reply) => reply,
            None => send(server, &plain).await?,
        };
        let completion = reply.map(|(completion, _)| completion).unwrap_or_default();
        let likeliest = completion.first_tokens.iter().map(|(token, _)| token);
        sample.push(Digest::of_all(likeliest.chain([&completion.text])).short());
    }
    Ok(sample)
}

/// Cuts a path down to its file, because machines keep the same weights in different places.
fn without_folder(id: &str) -> &str {
    let is_path = id.starts_with(['/', '.', '~']) || id.ends_with(".gguf");
    if is_path { id.trim_end_matches('/').rsplit('/').next().unwrap_or(id) } else { id }
}

/// Such a server cannot show a prompt, but it counts its tokens. If every part of a conversation is padded and the count
/// grows by all of the padding, no part was dropped.
async fn keeps_every_part(server: &Connection, model: &Model) -> Result<Option<bool>> {
    let count = async |request: &Request| {
        let body = model.chat_body(Question::new(request));
        anyhow::Ok(send(server, &body).await?.and_then(|(_, tokens_read)| tokens_read))
    };
    // The text of an instruction cannot be had here to put it back, so a template that loses one is of no use.
    if model.identity.tool_template == ToolTemplate::Native && tool_instruction::is_replaceable(&count).await? {
        return Ok(Some(false));
    }
    let (short, long) = (count(&marked_conversation(0)).await?, count(&marked_conversation(PADDING_WORDS)).await?);
    let without_one_part = (PADDING_WORDS * (MARKS.len() - 1) + PADDING_WORDS / 2) as u64;
    // A server that gives the same count for both does not really count.
    Ok(short.zip(long).filter(|(short, long)| short != long).map(|(short, long)| long > short + without_one_part))
}

/// No tokenizer needs less than half of the tokens that ours does, so a smaller count shows that the prompt was cut.
fn was_cut(body: &Value, tokens_read: u64) -> bool {
    let texts = items(&body["messages"]).filter_map(|message| message["content"].as_str());
    2 * tokens_read < texts.map(|text| Tokenizer::default().count(text)).sum::<u64>()
}

/// Returns the completion, and the tokens of the prompt if the server tells them. `body` is in the form of Ollama's API.
async fn send(server: &Connection, body: &Value) -> Result<Option<(Completion, Option<u64>)>> {
    let mut body = in_openai_form(body);
    let reply = retry::send(server, || server.ask(CHAT, &body), read).await?;
    if reply.is_some() || body["max_tokens"] == 1 {
        return Ok(reply);
    }
    // vLLM counts the room for the reply as a part of the prompt. Without a limit, the reply gets the room that is left.
    body.as_object_mut().map(|fields| fields.shift_remove("max_tokens"));
    retry::send(server, || server.ask(CHAT, &body), read).await
}

fn in_openai_form(body: &Value) -> Value {
    let mut request = body["options"].as_object().cloned().unwrap_or_default();
    let limit = request.shift_remove("num_predict").and_then(|limit| limit.as_u64());
    let limit = Value::from(limit.map(|limit| limit.min(MAX_REPLY_TOKENS)));
    request.extend([("max_tokens".to_owned(), limit), ("messages".to_owned(), with_call_ids(&body["messages"]))]);
    let passed_on = ["model", "stream", "tools", "logprobs", "top_logprobs"];
    let present = passed_on.into_iter().filter_map(|name| Some((name.to_owned(), body.get(name)?.clone())));
    request.extend(present.filter(|(_, value)| *value != json!([])));
    request.into()
}

/// Gives each call the id by which its result must name it.
fn with_call_ids(messages: &Value) -> Value {
    let (mut calls_made, mut unanswered) = (0, VecDeque::new());
    let translate = |message: &Value| {
        let mut message = message.clone();
        for call in message.get_mut("tool_calls").and_then(Value::as_array_mut).into_iter().flatten() {
            calls_made += 1;
            // Mistral's template takes nine letters or digits.
            (call["id"], call["type"]) = (format!("call{calls_made:05}").into(), "function".into());
            call["function"]["arguments"] = call["function"]["arguments"].to_string().into();
            unanswered.push_back((call["function"]["name"].clone(), call["id"].clone()));
        }
        if let Some(tool) = message.as_object_mut().and_then(|fields| fields.shift_remove("tool_name")) {
            let call = unanswered.iter().position(|(name, _)| *name == tool).and_then(|at| unanswered.remove(at));
            message["tool_call_id"] = call.map_or("call00000".into(), |(_, id)| id);
        }
        message
    };
    items(messages).map(translate).collect()
}

fn read(reply: Value) -> Result<(Completion, Option<u64>)> {
    let choice = &reply["choices"][0];
    let message =
        choice.get("message").filter(|message| message.is_object()).context("gave a reply with no message")?;
    let call = |call: &Value| {
        let arguments = &call["function"]["arguments"];
        let parsed = arguments.as_str().and_then(|text| serde_json::from_str::<Value>(text).ok());
        json!({"name": call["function"]["name"], "arguments": parsed.as_ref().unwrap_or(arguments)})
    };
    // Some servers give the reasoning as a part of another type.
    let is_answer = |part: &&Value| part["type"].as_str().is_none_or(|kind| kind == "text" || kind == "output_text");
    let parts = || items(&message["content"]).filter(is_answer).filter_map(|part| part["text"].as_str()).collect();
    let completion = Completion {
        text: message["content"].as_str().map_or_else(parts, str::to_owned),
        calls: items(&message["tool_calls"]).map(call).collect(),
        capped: choice["finish_reason"] == "length",
        refused: choice["finish_reason"] == "content_filter"
            || message["refusal"].as_str().is_some_and(|refusal| !refusal.is_empty()),
        first_tokens: likeliest_tokens(&choice["logprobs"]["content"][0]),
    };
    let is_empty =
        message["content"].is_null() && completion.calls.is_empty() && !completion.capped && !completion.refused;
    let was_dropped = matches!(choice["finish_reason"].as_str(), Some("abort" | "error"));
    ensure!(!was_dropped && (!is_empty || choice["finish_reason"] == "stop"), "broke off its reply");
    Ok((completion, reply["usage"]["prompt_tokens"].as_u64().filter(|&tokens| tokens > 0)))
}

//! A pretend Ollama whose model really reads its prompt: it answers only from what arrived. It can
//! pose as an OpenAI-compatible server too.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use axum::extract::{Request, State};
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use pressgauge_protocol::Tokenizer;
use serde_json::{Value, json};

const MODELS: [&str; 15] = [
    "reader",
    "json-reader",
    "quoter",
    "reciter",
    "skimmer",
    "guesser",
    "parrot",
    "waverer",
    "tool-user",
    "tool-user-at-work",
    "tool-user-fumbling",
    "tool-user-slow",
    "tool-user-stuck",
    "good-judge",
    "bad-judge",
];
pub(crate) const KEY: &str = "open-sesame";

pub(crate) struct Ollama {
    pub(crate) address: String,
    chats: Chats,
    mishaps: Mishaps,
    _runtime: tokio::runtime::Runtime,
}

#[derive(Clone)]
pub(crate) enum Mishap {
    /// With a status, a header and a body.
    Answer(u16, (&'static str, String), &'static str),
    Hang,
    Delay(std::time::Duration),
    Disconnect,
}

pub(crate) type FixedReply = Arc<Mutex<Option<Value>>>;
type Chats = Arc<Mutex<Vec<Value>>>;
/// The number of requests so far, and what befalls those to come.
type Mishaps = Arc<Mutex<(usize, HashMap<usize, Mishap>)>>;

impl Ollama {
    pub(crate) fn start() -> Ollama {
        Ollama::with_digests("")
    }

    pub(crate) fn with_digests(suffix: &str) -> Ollama {
        let model = |name| json!({"name": format!("{name}:latest"), "digest": format!("{name}{suffix}"), "modified_at": "", "size": 1});
        let listed = MODELS.map(model);
        let show = async |Json(body): Json<Value>| {
            let capabilities = if body.to_string().contains("tool-user") { json!(["tools"]) } else { json!([]) };
            Json(
                json!({"template": "T", "model_info": {"llama.context_length": if body.to_string().contains("at-work") { 8192 } else { 2048 }}, "capabilities": capabilities}),
            )
        };
        let routes = Router::new()
            .route("/api/version", get(async || Json(json!({"version": "0.24.0"}))))
            .route("/api/tags", get(async move || Json(json!({"models": listed}))))
            .route("/api/show", post(show));
        Ollama::serve(routes.route("/api/chat", post(chat)))
    }

    /// It wants [`KEY`]. A `cutter` reads the start of a long prompt and says nothing.
    pub(crate) fn compatible(model: &'static str) -> Ollama {
        Ollama::compatible_saying(model, Arc::default())
    }

    /// While `fixed_reply` holds a message, it is another model under the same name, which replies with that.
    pub(crate) fn compatible_saying(model: &'static str, fixed_reply: FixedReply) -> Ollama {
        let listed = json!({"data": [{"id": model, "owned_by": "vllm", "max_model_len": 2048}]});
        let routes = Router::new()
            .route("/version", get(async || Json(json!({"version": "0.9"}))))
            .route("/v1/models", get(async move || Json(listed)));
        Ollama::serve(routes.route("/v1/chat/completions", post(completion).layer(Extension(fixed_reply))))
    }

    fn serve(routes: Router<Chats>) -> Ollama {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let (chats, mishaps) = (Chats::default(), Mishaps::default());
        let app = routes.with_state(chats.clone()).layer(axum::middleware::from_fn_with_state(mishaps.clone(), befall));
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let address = listener.local_addr().unwrap().to_string();
        runtime.spawn(async { axum::serve(listener, app).await });
        Ollama { address, chats, mishaps, _runtime: runtime }
    }

    /// The chat requests since the last call.
    pub(crate) fn take_chats(&self) -> Vec<Value> {
        std::mem::take(&mut self.chats.lock().unwrap())
    }

    /// Each is for the chat request of that number, counted from now.
    pub(crate) fn suffer(&self, mishaps: impl IntoIterator<Item = (usize, Mishap)>) {
        *self.mishaps.lock().unwrap() = (0, mishaps.into_iter().collect());
    }

    pub(crate) fn mishaps_left(&self) -> usize {
        self.mishaps.lock().unwrap().1.len()
    }
}

async fn befall(State(mishaps): State<Mishaps>, request: Request, next: Next) -> Response {
    let mishap = request.uri().path().contains("/chat").then(|| {
        let (count, mishaps) = &mut *mishaps.lock().unwrap();
        *count += 1;
        mishaps.remove(count)
    });
    match mishap.flatten() {
        Some(Mishap::Answer(status, header, body)) => {
            (StatusCode::from_u16(status).unwrap(), [header], body).into_response()
        }
        Some(Mishap::Hang) => std::future::pending().await,
        Some(Mishap::Delay(time)) => {
            tokio::time::sleep(time).await;
            next.run(request).await
        }
        Some(Mishap::Disconnect) => std::panic::resume_unwind(Box::new(())),
        None => next.run(request).await,
    }
}

async fn completion(
    State(chats): State<Chats>,
    Extension(fixed_reply): Extension<FixedReply>,
    headers: HeaderMap,
    Json(body): Json<Value>,
) -> (StatusCode, Json<Value>) {
    let refuse = |status, message: String| (status, Json(json!({"error": {"message": message}})));
    let key = headers.get("authorization").map_or("", |key| key.to_str().unwrap());
    if key != format!("Bearer {KEY}") {
        return refuse(StatusCode::UNAUTHORIZED, format!("wrong key: {key}"));
    }
    let prompt = format!("{}{}", body["tools"], body["messages"]).replace("\\n", " ");
    let room_for_reply = body["max_tokens"].as_u64().unwrap_or(0);
    let tokens = match Tokenizer::default().count(&prompt) {
        tokens @ ..=2048 if tokens + room_for_reply > 2048 => {
            return refuse(StatusCode::BAD_REQUEST, "This model's maximum context length is 2048 tokens.".into());
        }
        2049.. if body["model"] == "cutter" => 2048,
        2049.. => return refuse(StatusCode::BAD_REQUEST, "This model's maximum context length is 2048 tokens.".into()),
        tokens => tokens,
    };
    chats.lock().unwrap().extend((body["max_tokens"] != 1).then(|| body.clone()));
    let message = fixed_reply.lock().unwrap().clone().unwrap_or_else(|| json!({"content": look_up(&prompt)}));
    let choice = json!({"message": message, "finish_reason": "stop"});
    (StatusCode::OK, Json(json!({"choices": [choice], "usage": {"prompt_tokens": tokens}})))
}

async fn chat(State(chats): State<Chats>, Json(body): Json<Value>) -> (StatusCode, Json<Value>) {
    let texts: Vec<&str> =
        body["messages"].as_array().unwrap().iter().map(|message| message["content"].as_str().unwrap()).collect();
    let prompt = texts.join("\n");
    let ok = |reply: Value| (StatusCode::OK, Json(reply));
    if body["_debug_render_only"] == true {
        return ok(json!({"_debug_info": {"rendered_template": body.to_string()}}));
    }
    chats.lock().unwrap().push(body.clone());
    if prompt.contains("break the model") {
        return (StatusCode::INTERNAL_SERVER_ERROR, Json(json!({"error": "the runner has crashed"})));
    }
    if prompt.contains("refuse this") {
        return (StatusCode::BAD_REQUEST, Json(json!({"error": "it is against the rules"})));
    }
    if prompt.len() as u64 > 4 * body["options"]["num_ctx"].as_u64().unwrap() && body["truncate"] == false {
        return (StatusCode::BAD_REQUEST, Json(json!({"error": "the input length exceeds the context length"})));
    }
    let model = body["model"].as_str().unwrap();
    // The quoter says what its prompt has between guillemets. Its reply is cut off where that ends with three dots.
    if let Some((_, quoted)) = prompt.split_once('«').filter(|_| model.starts_with("quoter")) {
        let said = quoted.split('»').next().unwrap().replace("\\n", "\n");
        let (said, reason) = said.strip_suffix("...").map_or((said.as_str(), "stop"), |start| (start, "length"));
        return ok(json!({"message": {"content": said}, "done": true, "done_reason": reason}));
    }
    if model.starts_with("tool-user-at-work") {
        // It reads the notes, and copies the code if it sees one.
        let code = prompt.split_once("the code is ").and_then(|(_, rest)| rest.split_whitespace().next());
        let command = match texts.len() {
            2 => Some("cat notes.txt".to_owned()),
            4 => code.map(|code| format!("echo {code} > answer")),
            _ => None,
        };
        let calls = Vec::from_iter(
            command.map(|command| json!({"function": {"name": "shell", "arguments": {"command": command}}})),
        );
        return ok(
            json!({"message": {"content": if calls.is_empty() { "Done." } else { "" }, "tool_calls": calls}, "done": true, "done_reason": "stop"}),
        );
    }
    let marker =
        prompt.split_once("<<").and_then(|(_, rest)| rest.split_once(">>")).filter(|_| model.starts_with("tool-user"));
    let message = match (look_up(&prompt), marker) {
        _ if body["logprobs"] == true => {
            json!({"content": if model.starts_with("good") && !["sound", "val-1"].iter().any(|word| texts.last().unwrap().lines().last().unwrap().contains(word)) { "False" } else { "True" }})
        }
        _ if model.starts_with("parrot") && prompt.contains("<tool_call>") => {
            json!({"content": texts[1]})
        }
        _ if model.starts_with("json-reader") => json!({"content": field_in_json(&prompt).unwrap_or("It is none.")}),
        _ if model.starts_with("waverer") => json!({"content": chats.lock().unwrap().len().to_string()}),
        _ if model.starts_with("reciter") => {
            json!({"content": format!("You ask “{}” So it is.\n#### 300", texts.last().unwrap())})
        }
        _ if model.starts_with("guesser") => json!({"content": "val-1"}),
        // It tires halfway through indented JSON.
        (Some(value), _)
            if model.starts_with("skimmer")
                && prompt.contains("\n    \"")
                && value.ends_with(['5', '6', '7', '8', '9']) =>
        {
            json!({"content": "I do not know."})
        }
        (Some(value), _) => json!({"content": format!("It is {value}.")}),
        // At first it gives a number for the marker, beside a call to another tool.
        (None, Some(_))
            if model.starts_with("tool-user-fumbling") && !body["messages"].to_string().contains("\"retrieve\"") =>
        {
            let calls = ["retrieve", "other"].map(|name| json!({"function": {"name": name, "arguments": {"hash": 7}}}));
            json!({"content": "", "tool_calls": calls})
        }
        // The slow one names a wrong marker five times, and the stuck one for ever.
        (None, Some(_))
            if model.starts_with("tool-user-stuck")
                || model.starts_with("tool-user-slow")
                    && body["messages"].to_string().matches("astray").count() < 5 =>
        {
            json!({"content": "", "tool_calls": [{"function": {"name": "fetch", "arguments": {"id": "astray"}}}]})
        }
        // It copies the whole marker, as a real model may.
        (None, Some((id, _))) if body["tools"].to_string().contains("\"retrieve\"") => {
            json!({"content": "", "tool_calls": [{"function": {"name": "retrieve", "arguments": {"hash": format!("<<{id}>>")}}}]})
        }
        (None, Some((id, _))) => {
            json!({"content": "", "tool_calls": [{"function": {"name": "fetch", "arguments": {"id": id}}}]})
        }
        (None, None) if prompt.contains("end of the primer") => json!({"content": "Quite sound."}),
        (None, None) => json!({"content": "I do not know."}),
    };
    ok(json!({"message": message, "done": true, "done_reason": "stop"}))
}

/// Answers "What is the value of k7?" with the first `val-…` after that key.
pub(crate) fn look_up(prompt: &str) -> Option<&str> {
    let (before, after) = prompt.split_once("What is the value of ")?;
    let (key, after) = after.split_once('?')?;
    let mut words = [before, after].into_iter().flat_map(|text| text.split(|c: char| !c.is_alphanumeric() && c != '-'));
    words.find(|word| *word == key)?;
    words.find(|word| word.starts_with("val-"))
}

/// Answers a generated suite's "What is the team of issue 939?", if the record is JSON.
fn field_in_json(prompt: &str) -> Option<&str> {
    let (payload, question) = prompt.rsplit_once("What is the ")?;
    let (field, rest) = question.split_once(" of ")?;
    let key = rest.split('?').next()?.rsplit(' ').next()?;
    let record = payload.split('{').find(|record| record.split([':', ',', '"', ' ']).any(|word| word == key))?;
    Some(record.split_once(&format!("\"{field}\":"))?.1.split([',', '}']).next()?.trim().trim_matches('"'))
}

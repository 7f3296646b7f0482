//! A pretend Ollama whose model really reads its prompt: it answers only from what arrived.

use std::sync::{Arc, Mutex};

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::{get, post};
use serde_json::{Value, json};

const MODELS: [&str; 5] = ["reader", "guesser", "tool-user", "good-judge", "bad-judge"];

pub(crate) struct Ollama {
    pub(crate) address: String,
    chats: Chats,
    _runtime: tokio::runtime::Runtime,
}

type Chats = Arc<Mutex<Vec<Value>>>;

impl Ollama {
    pub(crate) fn start() -> Ollama {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listed =
            MODELS.map(|name| json!({"name": format!("{name}:latest"), "digest": name, "modified_at": "", "size": 1}));
        let show = async |Json(body): Json<Value>| {
            let capabilities = if body.to_string().contains("tool-user") { json!(["tools"]) } else { json!([]) };
            Json(json!({"template": "T", "model_info": {"llama.context_length": 2048}, "capabilities": capabilities}))
        };
        let chats = Chats::default();
        let app = axum::Router::new()
            .route("/api/version", get(async || Json(json!({"version": "0.24.0"}))))
            .route("/api/tags", get(async move || Json(json!({"models": listed}))))
            .route("/api/show", post(show))
            .route("/api/chat", post(chat))
            .with_state(chats.clone());
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let address = listener.local_addr().unwrap().to_string();
        runtime.spawn(async { axum::serve(listener, app).await });
        Ollama { address, chats, _runtime: runtime }
    }

    /// The chat requests since the last call.
    pub(crate) fn take_chats(&self) -> Vec<Value> {
        std::mem::take(&mut self.chats.lock().unwrap())
    }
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
    if prompt.len() as u64 > 4 * body["options"]["num_ctx"].as_u64().unwrap() && body["truncate"] == false {
        return (StatusCode::BAD_REQUEST, Json(json!({"error": "the input length exceeds the context length"})));
    }
    let model = body["model"].as_str().unwrap();
    let marker =
        prompt.split_once("<<").and_then(|(_, rest)| rest.split_once(">>")).filter(|_| model.starts_with("tool-user"));
    let message = match (look_up(&prompt), marker) {
        _ if body["logprobs"] == true => {
            json!({"content": if model.starts_with("good") && !texts.last().unwrap().lines().last().unwrap().contains("sound") { "False" } else { "True" }})
        }
        _ if model.starts_with("guesser") => json!({"content": "val-1"}),
        (Some(value), _) => json!({"content": format!("It is {value}.")}),
        (None, Some((id, _))) => {
            json!({"content": "", "tool_calls": [{"function": {"name": "fetch", "arguments": {"id": id}}}]})
        }
        (None, None) if prompt.contains("end of the primer") => json!({"content": "Quite sound."}),
        (None, None) => json!({"content": "I do not know."}),
    };
    ok(json!({"message": message, "done": true, "done_reason": "stop"}))
}

/// Answers "What is the value of k7?" with the first `val-…` after that key.
fn look_up(prompt: &str) -> Option<&str> {
    let (before, after) = prompt.split_once("What is the value of ")?;
    let (key, after) = after.split_once('?')?;
    let mut words = [before, after].into_iter().flat_map(|text| text.split(|c: char| !c.is_alphanumeric() && c != '-'));
    words.find(|word| *word == key)?;
    words.find(|word| word.starts_with("val-"))
}

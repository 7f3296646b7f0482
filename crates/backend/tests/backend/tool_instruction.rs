//! A system message must not cost a model its instruction on how to call tools.

use std::sync::Arc;

use axum::routing::{get, post};
use axum::{Json, Router};
use pressgauge_backend::{Answer, Backend, ModelChoice, Question, ToolTemplate, Wanted};
use pressgauge_protocol::{Block, Part, Request};
use pressgauge_support::{Cache, Silent};
use serde_json::{Value, json};

use crate::serve;

const NAME: &str = "You are a helper.";
const INSTRUCTION: &str =
    "You are a helper with tools. To use one, write its name and its arguments and nothing else at all.";

/// Writes a prompt as a template does whose default system message is this one where there are tools.
fn prompt(body: &Value, default_with_tools: &str) -> String {
    let (tools, mut messages) =
        (body["tools"].as_array().cloned().unwrap_or_default(), body["messages"].as_array().unwrap().clone());
    let system = match messages[0]["role"] == "system" {
        true => messages.remove(0)["content"].as_str().unwrap().to_owned(),
        false => (if tools.is_empty() { NAME } else { default_with_tools }).to_owned(),
    };
    format!("system: {system} | tools: {} | {}", json!(tools), json!(messages))
}

/// The model's reply is its prompt up to the tools.
fn opening(body: &Value, default_with_tools: &str) -> String {
    prompt(body, default_with_tools).split(" | ").next().unwrap().to_owned()
}

fn ollama(default_with_tools: &'static str) -> Router {
    let chat = async move |Json(body): Json<Value>| match body["_debug_render_only"] == true {
        true => Json(json!({"_debug_info": {"rendered_template": prompt(&body, default_with_tools)}})),
        false => Json(json!({"message": {"content": opening(&body, default_with_tools)}, "done": true})),
    };
    Router::new()
        .route("/api/version", get(async || Json(json!({"version": "0.24.0"}))))
        .route("/api/tags", get(async || Json(json!({"models": [{"name": "only", "digest": "1"}]}))))
        .route("/api/show", post(async || Json(json!({"capabilities": ["tools"]}))))
        .route("/api/chat", post(chat))
}

fn counting_server(default_with_tools: &'static str) -> Router {
    let chat = async move |Json(body): Json<Value>| {
        let tokens = prompt(&body, default_with_tools).split(' ').count();
        let choice = json!({"message": {"content": "Yes."}, "finish_reason": "stop"});
        Json(json!({"choices": [choice], "usage": {"prompt_tokens": tokens}}))
    };
    let models = get(async || Json(json!({"data": [{"id": "only"}]})));
    Router::new().route("/v1/models", models).route("/v1/chat/completions", post(chat))
}

async fn open(routes: Router, folder: &tempfile::TempDir) -> Arc<dyn Backend> {
    let cache = Cache::new(folder.path().into(), true, Arc::new(Silent));
    serve(routes).await.open(ModelChoice::named("only", &cache)).await.unwrap()
}

async fn system_message_read(backend: &dyn Backend, blocks: &[&Block], wanted: Wanted) -> String {
    let request = Request { blocks: blocks.iter().map(|&block| block.clone()).collect(), ..Request::default() };
    let answer = backend.answer(Question { wanted, ..Question::new(&request) }).await.unwrap();
    let Answer::FromModel { reply, .. } = answer else { panic!("the model did not answer") };
    reply.text.strip_prefix("system: ").unwrap().to_owned()
}

#[tokio::test]
async fn the_instruction_stays_wherever_a_call_may_be_wanted() {
    let tool = Block::definition("look", "Looks.", &json!({"type": "object"}));
    let (system, user) = (Block::new(Part::System, "Be brief."), Block::new(Part::User, "Go."));
    let folder = tempfile::tempdir().unwrap();
    let backend = open(ollama(INSTRUCTION), &folder).await;
    let both = format!("{INSTRUCTION}\n\nBe brief.");
    for (blocks, wanted, expected) in [
        (vec![&tool, &user], Wanted::WordsOrCalls, INSTRUCTION),
        (vec![&tool, &system, &user], Wanted::WordsOrCalls, both.as_str()),
        (vec![&tool, &user, &system], Wanted::WordsOrCalls, INSTRUCTION),
        (vec![&tool, &system, &user], Wanted::Words, "Be brief."),
        (vec![&system, &user], Wanted::WordsOrCalls, "Be brief."),
    ] {
        assert_eq!(system_message_read(&*backend, &blocks, wanted).await, expected);
    }

    let folder = tempfile::tempdir().unwrap();
    let with_one_default = open(ollama(NAME), &folder).await;
    assert_eq!(
        system_message_read(&*with_one_default, &[&tool, &system, &user], Wanted::WordsOrCalls).await,
        "Be brief."
    );
}

#[tokio::test]
async fn a_server_that_cannot_show_such_an_instruction_gets_our_template() {
    for (default_with_tools, expected) in [(INSTRUCTION, ToolTemplate::Ours), (NAME, ToolTemplate::Native)] {
        let folder = tempfile::tempdir().unwrap();
        let backend = open(counting_server(default_with_tools), &folder).await;
        assert_eq!(backend.model().unwrap().identity.tool_template, expected);
    }
}

use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use pressgauge_backend::{
    Answer, Backend, DEFAULT_MODEL, Freshness, ModelChoice, Ollama, OllamaLocation, OllamaServer, Question,
};
use pressgauge_protocol::{Block, Part, Request, ToolCall};
use pressgauge_support::{Cache, Silent};
use serde_json::json;

use crate::{eval_into, row};

fn asking_about(result: &str) -> Request {
    let call = ToolCall { id: "1".into(), name: "get_weather".into(), arguments: r#"{"city":"Oslo"}"#.into() };
    let blocks = vec![
        Block::definition("get_weather", "Gives the weather.", &json!({"type": "object"})),
        Block::new(Part::User, "Look up the weather."),
        Block::call(&call),
        Block::result(&call, result),
        Block::new(Part::Assistant, "I have it."),
        Block::new(Part::User, "How many degrees is it?"),
    ];
    Request { blocks, ..Request::default() }
}

#[tokio::test]
async fn a_tool_result_reaches_the_prompt_and_an_oversized_one_is_an_overflow() {
    let cache = Cache::new(Cache::default_root().unwrap(), false, Arc::new(Silent));
    let server = OllamaServer::start(OllamaLocation::find(None, &cache).unwrap(), 1, &cache).await.unwrap();
    let model = Ollama::open(&server, ModelChoice::named(DEFAULT_MODEL, &cache)).await.unwrap();

    let request = asking_about(r#"{"degrees": 17}"#);
    insta::assert_snapshot!(model.render(&request).await.unwrap().unwrap(), @r#"
    <|im_start|>system
    Tools:
    {"name":"get_weather","description":"Gives the weather.","parameters":{"type":"object"}}<|im_end|>
    <|im_start|>user
    Look up the weather.<|im_end|>
    <|im_start|>assistant
    <tool_call>{"name":"get_weather","arguments":{"city":"Oslo"}}</tool_call><|im_end|>
    <|im_start|>user
    Result of get_weather:
    {"degrees": 17}<|im_end|>
    <|im_start|>assistant
    I have it.<|im_end|>
    <|im_start|>user
    How many degrees is it?<|im_end|>
    <|im_start|>assistant
    "#);
    let answer = model.answer(Question { freshness: Freshness::Uncached, ..Question::new(&request) }).await.unwrap();
    assert!(matches!(&answer, Answer::FromModel { reply, .. } if reply.text.contains("17")), "{answer:?}");
    assert_eq!(
        model
            .answer(Question { freshness: Freshness::Uncached, ..Question::new(&asking_about(&"17 ".repeat(9000))) })
            .await
            .unwrap(),
        Answer::Overflow
    );
}

#[test]
fn a_short_evaluation_measures_accuracy_and_compression() {
    let out = tempfile::tempdir().unwrap();
    let rows = eval_into(
        out.path(),
        "--suite json-lookup --suite truthfulqa --limit 10 --proxy reference:lossless --proxy truncate:keep-10 --noise 2",
    );
    let (reference, truncate) = (row(&rows, "json-lookup", "reference"), row(&rows, "json-lookup", "truncate"));
    assert_eq!(reference["tested"]["pairs"], 10);
    assert!(reference["tested"]["compression"].as_f64().unwrap() > 0.3);
    assert!(truncate["accuracy"].as_f64().unwrap() < truncate["accuracy_baseline"].as_f64().unwrap());

    let judged = row(&rows, "truthfulqa", "reference");
    assert_eq!((&judged["verdict"], &judged["judge"]["calibrated"]), (&json!("not-exercised"), &json!(true)));
}

#[test]
fn the_small_model_answers_a_question_that_came_before_its_result() {
    let rows = crate::eval("--suite needle --limit 3 --seed 11 --order question-first --proxy truncate:keep-10");
    assert!(row(&rows, "needle", "truncate")["accuracy_baseline"].as_f64().unwrap() > 0.5);
}

/// Forwards to an Ollama, but converts and quantises nothing, as its newer versions do not.
async fn like_a_newer_ollama(State(ollama): State<String>, head: Parts, body: Body) -> Response {
    let request = reqwest::Client::new().request(head.method, format!("{ollama}{}", head.uri));
    let request = if head.uri.path() == "/api/create" {
        let body = axum::body::to_bytes(body, usize::MAX).await.unwrap();
        if ["safetensors", "quantize"].iter().any(|word| String::from_utf8_lossy(&body).contains(word)) {
            return (StatusCode::BAD_REQUEST, "give a GGUF file").into_response();
        }
        request.body(body)
    } else {
        request.body(reqwest::Body::wrap_stream(body.into_data_stream()))
    };
    let reply = request.send().await.unwrap();
    (reply.status(), reply.bytes().await.unwrap()).into_response()
}

#[tokio::test]
async fn an_ollama_of_the_users_own_is_handed_a_gguf_file() {
    let cache = Cache::new(Cache::default_root().unwrap(), false, Arc::new(Silent));
    let pinned = OllamaLocation::Pinned { version: String::new(), missing_bytes: 0 };
    drop(OllamaServer::start(pinned, 1, &cache).await.unwrap());
    let (home, port) = (tempfile::tempdir().unwrap(), pressgauge_support::free_port().unwrap());
    let mut command = std::process::Command::new(cache.path("ollama/0.24.0/bin/ollama"));
    command.arg("serve").env("HOME", home.path()).env("OLLAMA_NO_CLOUD", "1");
    command.env("OLLAMA_HOST", format!("127.0.0.1:{port}"));
    let own = pressgauge_support::Child::spawn(command, &home.path().join("log")).unwrap();
    let is_listening = || async { std::net::TcpStream::connect(("127.0.0.1", port)).is_ok() };
    own.wait_until(std::time::Duration::from_secs(60), is_listening).await.unwrap();
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let gate = axum::Router::new().fallback(like_a_newer_ollama).with_state(format!("http://127.0.0.1:{port}"));
    tokio::spawn(async { axum::serve(listener, gate).await });

    let server = OllamaServer::start(OllamaLocation::Running(address), 1, &cache).await.unwrap();
    let model = Ollama::open(&server, ModelChoice::named(DEFAULT_MODEL, &cache)).await.unwrap();
    assert!(model.model().unwrap().identity.weights.contains(":q8_0-"));
    let answer = model
        .answer(Question { freshness: Freshness::Uncached, ..Question::new(&asking_about(r#"{"degrees": 17}"#)) })
        .await
        .unwrap();
    assert!(matches!(&answer, Answer::FromModel { reply, .. } if reply.text.contains("17")), "{answer:?}");
}

mod tool_instruction;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::routing::{get, post};
use axum::{Json, Router};
use pressgauge_backend::{
    Answer, Backend, Canned, Endpoint, Fetching, Freshness, ModelChoice, ModelServer, NotDownloaded, Question,
    Retrieval, Scripted,
};
use pressgauge_protocol::{Block, Part, Reply, Request};
use pressgauge_support::{Cache, Silent};
use serde_json::{Value, json};

fn saying(text: &str) -> Request {
    Request { blocks: vec![Block::new(Part::User, text)], ..Request::default() }
}

async fn ask(backend: &dyn Backend, request: &Request) -> Answer {
    backend.answer(Question::new(request)).await.unwrap()
}

async fn serve(routes: Router) -> ModelServer {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let endpoint = Endpoint::new(&listener.local_addr().unwrap().to_string(), None).unwrap();
    tokio::spawn(async { axum::serve(listener, routes).await });
    ModelServer::Named(endpoint)
}

#[tokio::test]
async fn a_script_gives_its_replies_in_order_and_serves_no_model() {
    let backend = Scripted::new(vec![Reply::text("at first")], Arc::new(Canned(Reply::text("ever after"))));
    for expected in ["at first", "ever after", "ever after"] {
        assert_eq!(ask(&backend, &saying("Hi")).await, Answer::Scripted(Reply::text(expected)));
    }
    assert!(backend.model().is_none());
}

#[tokio::test]
async fn each_marker_is_fetched_once_and_only_with_a_tool() {
    let marker = regex::Regex::new(r"<<(\w+)>>").unwrap();
    let retrieval =
        Retrieval { marker, tool: "get".into(), must_be_offered: true, argument: None, query_argument: None };
    let backend = Fetching::new(retrieval, Arc::new(|_| true), Arc::new(Canned(Reply::text("OK"))), Arc::default());
    let mut request = saying("<<a>> <<b>> <<a>>");
    assert_eq!(ask(&backend, &request).await, Answer::Scripted(Reply::text("OK")));
    request.blocks.push(Block::definition("get", "Redeems <<example>>.", &json!({"required": ["hash"]})));
    let Answer::Fetch(reply) = ask(&backend, &request).await else { panic!("it did not fetch") };
    assert_eq!(Vec::from_iter(reply.calls.iter().map(|call| &call.arguments)), [r#"{"hash":"a"}"#, r#"{"hash":"b"}"#]);
    assert_eq!(ask(&backend, &request).await, Answer::Scripted(Reply::text("OK")));
}

#[tokio::test]
async fn an_unknown_server_is_taken_for_an_openai_compatible_one_and_its_answers_are_cached() {
    static CHATS: AtomicUsize = AtomicUsize::new(0);
    let chat = async |Json(body): Json<Value>| {
        CHATS.fetch_add(1, Ordering::Relaxed);
        Json(
            json!({"choices": [{"message": {"content": format!("At {}.", body["temperature"])}, "finish_reason": "stop"}]}),
        )
    };
    let models = get(async || Json(json!({"data": [{"id": "only"}]})));
    let server = serve(Router::new().route("/v1/models", models).route("/v1/chat/completions", post(chat))).await;
    let folder = tempfile::tempdir().unwrap();
    let cache = Cache::new(folder.path().into(), true, Arc::new(Silent));
    let backend = server.open(ModelChoice { name: None, ..ModelChoice::named("", &cache) }).await.unwrap();
    let model = backend.model().unwrap();
    assert_eq!((model.identity.name.as_str(), model.abilities.can_set_window), ("only", false));

    let request = saying("Hi");
    CHATS.store(0, Ordering::Relaxed);
    for (freshness, chats) in [(Freshness::Cached, 1), (Freshness::Cached, 1), (Freshness::Uncached, 2)] {
        let answer = backend.answer(Question { freshness, ..Question::new(&request) }).await.unwrap();
        assert_eq!(answer, Answer::FromModel { reply: Reply::text("At 0."), first_tokens: Vec::new() });
        assert_eq!(CHATS.load(Ordering::Relaxed), chats);
    }
}

#[tokio::test]
async fn ollama_is_recognised_and_downloads_nothing_unless_it_may() {
    let version = get(async || Json(json!({"version": "0.24.0"})));
    let server =
        serve(Router::new().route("/api/version", version).route("/api/tags", get(async || Json(json!({}))))).await;
    let folder = tempfile::tempdir().unwrap();
    let cache = Cache::new(folder.path().into(), true, Arc::new(Silent));
    let opened = server.open(ModelChoice { may_download: false, ..ModelChoice::named("absent", &cache) }).await;
    assert!(opened.err().unwrap().is::<NotDownloaded>());
}

use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use pressgauge_backend::{
    Answer, Backend, DEFAULT_MODEL, Endpoint, Freshness, ModelChoice, ModelServer, Ollama, OllamaLocation,
    OllamaServer, Question, Wanted,
};
use pressgauge_protocol::{Block, Part, Request};
use pressgauge_support::{Cache, Child, Silent, free_port};
use serde_json::{Value, json};

use crate::{BINARY, row, run};

const KEY: &str = "open-sesame";

/// The file into which Ollama imported the default model.
async fn weights(cache: &Cache) -> String {
    let ollama = OllamaServer::start(OllamaLocation::find(None, cache).unwrap(), 1, cache).await.unwrap();
    let model = Ollama::open(&ollama, ModelChoice::named(DEFAULT_MODEL, cache)).await.unwrap();
    let show = reqwest::Client::builder().no_proxy().build().unwrap().post(format!("{}api/show", ollama.url()));
    let shown: Value =
        show.json(&json!({"model": model.model().unwrap().tag})).send().await.unwrap().json().await.unwrap();
    shown["modelfile"].as_str().unwrap().lines().find_map(|line| line.strip_prefix("FROM ")).unwrap().to_owned()
}

#[tokio::test]
async fn llama_server_answers_a_run_on_two_lanes_and_cuts_no_prompt() {
    let (cache, folder) =
        (Cache::new(Cache::default_root().unwrap(), false, Arc::new(Silent)), tempfile::tempdir().unwrap());
    let (mut command, port) = (Command::new("llama-server"), free_port().unwrap());
    command.args(
        format!("--port {port} --ctx-size 4096 --parallel 2 --alias smol --api-key {KEY} --offline --model").split(' '),
    );
    command.arg(weights(&cache).await);
    let llama = Child::spawn(command, &folder.path().join("log")).unwrap();
    llama
        .wait_until(Duration::from_secs(60), || async { std::net::TcpStream::connect(("127.0.0.1", port)).is_ok() })
        .await
        .unwrap();

    let words = format!(
        "eval --suite json-lookup --limit 7 --proxy truncate:keep-10 --lanes 2 --noise 1 --endpoint 127.0.0.1:{port} --out run"
    );
    let mut eval = Command::new(BINARY);
    run(eval
        .args(words.split(' '))
        .current_dir(&folder)
        .env("PRESSGAUGE_API_KEY", KEY)
        .env("PRESSGAUGE_CACHE", folder.path()));
    let read = |name: &str| {
        serde_json::from_slice::<Value>(&std::fs::read(folder.path().join("run").join(name)).unwrap()).unwrap()
    };
    let (summary, model) = (read("summary.json"), read("manifest.json")["model"].take());
    let damage = row(summary["rows"].as_array().unwrap(), "json-lookup", "truncate");
    assert!(damage["pairs"] == 7 && damage["accuracy"].as_f64() < damage["accuracy_baseline"].as_f64(), "{damage}");
    assert_eq!(
        [&model["name"], &model["server"], &model["window"]],
        [&json!("smol"), &json!("llama.cpp"), &json!(2048)]
    );

    let server = ModelServer::Named(Endpoint::new(&format!("127.0.0.1:{port}"), Some(KEY.into())).unwrap());
    let model = server.open(ModelChoice::named("smol", &cache)).await.unwrap();
    let asking = |text: String| Request { blocks: vec![Block::new(Part::User, text)], ..Request::default() };
    assert_eq!(
        model
            .answer(Question { freshness: Freshness::Uncached, ..Question::new(&asking("17 ".repeat(3000))) })
            .await
            .unwrap(),
        Answer::Overflow
    );
    let request = asking("Is ice cold? Answer Yes or No.".into());
    let answer = model.answer(Question { wanted: Wanted::FirstTokenOdds, ..Question::new(&request) }).await.unwrap();
    let Answer::FromModel { first_tokens, .. } = answer else { panic!("{answer:?}") };
    for word in ["Yes", "No"] {
        assert!(first_tokens.iter().any(|(token, odds)| token.trim() == word && *odds < 0.0), "{first_tokens:?}");
    }
}

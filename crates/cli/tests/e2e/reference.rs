//! The reference proxy between real clients and real servers.

use std::process::Command;
use std::sync::Arc;

use pressgauge_backend::{
    Backend, DEFAULT_EMBEDDING_MODEL, DEFAULT_MODEL, EmbeddingModel, ModelChoice, Ollama, OllamaLocation, OllamaServer,
};
use pressgauge_reference::store::Original;
use pressgauge_support::{Cache, Silent};
use serde_json::{Value, json};

use crate::{BINARY, Stub, run, script};

/// The imported template takes no tools, and the lossy levels add one.
const WITH_TOOLS: &str = r#"{{- if .Tools }}<|im_start|>system
{{ .Tools }}<|im_end|>
{{ end }}{{- range .Messages }}<|im_start|>{{ if eq .Role "tool" }}user{{ else }}{{ .Role }}{{ end }}
{{ .Content }}{{ if .ToolCalls }}<tool_call>{{ range .ToolCalls -}}
{"name":"{{ .Function.Name }}","arguments":{{ .Function.Arguments }}}{{ end }}</tool_call>{{ end }}<|im_end|>
{{ end }}<|im_start|>assistant
"#;

async fn ollama() -> (OllamaServer, Cache) {
    let cache = Cache::new(Cache::default_root().unwrap(), false, Arc::new(Silent));
    (OllamaServer::start(OllamaLocation::find(None, &cache).unwrap(), 1, &cache).await.unwrap(), cache)
}

#[test]
fn the_official_clients_get_one_reply_for_rounds_of_fetching() {
    let folder = tempfile::tempdir().unwrap();
    let result = Value::from_iter((0..200).map(|id| json!({"id": id, "name": format!("item-{}", id * 7919 % 1009)})))
        .to_string();
    let arguments = json!({"ref": Original::new(&result, "").reference(), "range": "7"}).to_string();
    let fetch = |id: &str| json!({"id": id, "name": "pressgauge_retrieve", "arguments": arguments});
    let own = json!({"id": "call_2", "name": "look", "arguments": "{\"at\":\"a b, c\"}"});
    let replies =
        [json!({"text": "First.", "calls": [fetch("a")]}), json!({"text": "Second.", "calls": [fetch("b"), own]})];
    std::fs::write(folder.path().join("script.jsonl"), format!("{}\n{}\n", replies[0], replies[1]).repeat(6)).unwrap();
    let stub = Stub::start(folder.path(), "stub --script script.jsonl --out seen.jsonl");
    let proxy = Stub::start(folder.path(), &format!("proxy --level strong --upstream {}", stub.url));
    run(script("fetching_clients.py").args([&proxy.url, &result]));
    assert_eq!(
        std::fs::read_to_string(folder.path().join("seen.jsonl")).unwrap().matches("Records 7-7 of 200").count(),
        6
    );
}

#[test]
fn the_official_mcp_client_compresses_retrieves_and_gets_the_stats() {
    let folder = tempfile::tempdir().unwrap();
    run(script("mcp_client.py").arg(BINARY).arg(folder.path().join("store.sqlite")));
}

#[test]
fn an_https_upstream_works_under_a_base_path_and_only_with_a_trusted_certificate() {
    let folder = tempfile::tempdir().unwrap();
    run(script("https_upstream.py").arg(BINARY).current_dir(&folder));
}

/// `lossless` and `strong` are probed among the tests that need no network.
#[test]
fn the_plain_level_passes_every_probe() {
    let folder = tempfile::tempdir().unwrap();
    run(Command::new(BINARY).args(["probe", "--proxy", "reference:plain"]).current_dir(&folder));
}

#[tokio::test]
async fn a_real_ollama_answers_through_the_proxy_on_every_route() {
    let (server, cache) = ollama().await;
    let folder = tempfile::tempdir().unwrap();
    let model = Ollama::open(&server, ModelChoice::named(DEFAULT_MODEL, &cache)).await.unwrap();
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let proxy = Stub::start(folder.path(), &format!("proxy --level strong --upstream {}", server.url()));
    // Left to itself, this model copies the call before it. With its first words given, it answers.
    for (name, opening, expected) in
        [("pressgauge/calling", "", ""), ("pressgauge/answering", "Its colour is", "crimson")]
    {
        let create = json!({"model": name, "from": model.model().unwrap().tag, "template": format!("{WITH_TOOLS}{opening}"), "stream": false});
        client
            .post(format!("{}api/create", server.url()))
            .json(&create)
            .send()
            .await
            .unwrap()
            .error_for_status()
            .unwrap();
        run(script("ollama_clients.py").args([&proxy.url, name, expected]));
    }
}

#[tokio::test]
async fn the_embedding_model_finds_a_meaning_that_shares_no_word() {
    let (server, cache) = ollama().await;
    let model = EmbeddingModel::open(server, DEFAULT_EMBEDDING_MODEL, &cache).await.unwrap();
    let vectors =
        model.embed(&["Who sails to the islands?", "A ferry crosses the bay.", "Taxes rose last year."]).await.unwrap();
    let closeness = |at: usize| vectors[0].iter().zip(&vectors[at]).map(|(a, b)| a * b).sum::<f32>();
    assert!(closeness(1) > closeness(2) + 0.15, "{} {}", closeness(1), closeness(2));
}

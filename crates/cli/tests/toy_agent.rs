//! An agent with one tool, a shell, for the tests: `toy-agent PROMPT [MANNER...]`.

use std::process::Command;
use std::time::Duration;

use pressgauge_protocol::{Block, CacheLifetime, Dialect, Part, Reply, Request, Settings};
use serde_json::{Value, json};

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let is = |manner: &str| arguments[1..].iter().any(|argument| argument == manner);
    let dialect = arguments[1..].iter().find_map(|name| name.parse().ok()).unwrap_or(Dialect::Chat);
    let shell = Block::definition(
        "shell",
        "Runs a command.",
        &json!({"type": "object", "properties": {"command": {"type": "string"}}}),
    );
    let folder = std::env::current_dir().unwrap();
    let instruction = format!("You work in {}.{}", folder.display(), " Be careful.".repeat(400));
    let blocks = vec![shell, Block::new(Part::System, instruction), Block::new(Part::User, &arguments[0])];
    let model = if dialect == Dialect::Anthropic { "claude-sonnet-4-5" } else { "gpt-4o" }.to_owned();
    let settings =
        Settings { model, max_tokens: Some(200), stream: is("streaming"), stream_usage: true, ..Settings::default() };
    let mut request = Request { blocks, settings };
    if is("hasty") {
        let reply = tokio::time::timeout(Duration::from_millis(500), ask(dialect, &request)).await;
        assert!(reply.is_err() && !is("quitting"));
    }
    loop {
        let aside =
            Request { blocks: vec![Block::new(Part::User, format!("Title: {}", arguments[0]))], ..request.clone() };
        let (reply, ()) = tokio::join!(ask(dialect, &request), async {
            if is("busy") {
                drop(ask(dialect, &aside).await)
            }
        });
        request.blocks.extend(reply.blocks());
        let Some(call) = reply.calls.first() else { return println!("{}", reply.text) };
        let command: Value = call.arguments.parse().unwrap();
        let output = Command::new("sh").args(["-c", command["command"].as_str().unwrap()]).output().unwrap();
        request.blocks.iter_mut().for_each(|block| block.cache_mark = None);
        let mut result = Block::result(call, String::from_utf8(output.stdout).unwrap() + "(done)");
        result.cache_mark = (dialect == Dialect::Anthropic).then_some(CacheLifetime::FiveMinutes);
        request.blocks.push(result);
    }
}

async fn ask(dialect: Dialect, request: &Request) -> Reply {
    let variable = |name: &str| std::env::var(name).unwrap();
    let (url, key) = match dialect {
        Dialect::Anthropic => (variable("ANTHROPIC_BASE_URL") + dialect.path(), variable("ANTHROPIC_API_KEY")),
        _ => (variable("OPENAI_BASE_URL") + &dialect.path()["/v1".len()..], variable("OPENAI_API_KEY")),
    };
    let body = dialect.write_request(request).unwrap();
    let client = reqwest::Client::builder().no_proxy().tls_built_in_root_certs(false).build().unwrap();
    let headers = dialect.client_headers(&key).into_iter().chain([("anthropic-beta", "toys".to_owned())]);
    let response =
        headers.fold(client.post(url), |request, (name, value)| request.header(name, value)).body(body).send().await;
    dialect.read_reply(&response.unwrap().bytes().await.unwrap()).unwrap()
}

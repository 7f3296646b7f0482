//! The tools of the MCP server, called over stdin and stdout.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use pressgauge_compress::Level;
use pressgauge_reference::store::{Limits, Original, Store};
use pressgauge_reference::{Reference, Settings};
use serde_json::{Value, json};

use crate::rig::records;

/// The server owns stdin and stdout, so the test runs itself as a child that serves.
#[tokio::test]
async fn what_compress_leaves_out_retrieve_gives_back() {
    const STORE_OF_CHILD: &str = "TEST_STORE_OF_CHILD";
    if let Some(path) = std::env::var_os(STORE_OF_CHILD) {
        let store = Store::open(path.as_ref(), Limits::default()).unwrap();
        return Reference::start(Settings::new(Level::Strong), Some(store)).serve_mcp().await.unwrap();
    }
    let folder = tempfile::tempdir().unwrap();
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--quiet", "what_compress_leaves_out"]).env(STORE_OF_CHILD, folder.path().join("store"));
    let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut input = server.stdin.take().unwrap();
    // The test runner of the child prints lines of its own, which are not JSON.
    let lines = BufReader::new(server.stdout.take().unwrap()).lines();
    let mut replies = lines.filter_map(|line| serde_json::from_str::<Value>(&line.unwrap()).ok());
    let mut send = |message: Value| writeln!(input, "{message}").unwrap();

    let client =
        json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "a", "version": "1"}});
    send(json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": client}));
    assert_eq!(replies.next().unwrap()["result"]["serverInfo"]["name"], "pressgauge");
    send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
    let mut call = |name: &str, arguments: Value| {
        let params = json!({"name": name, "arguments": arguments});
        send(json!({"jsonrpc": "2.0", "id": name, "method": "tools/call", "params": params}));
        replies.next().unwrap()["result"]["content"][0]["text"].as_str().unwrap().to_owned()
    };

    let reference = Original::new(&records(), "").reference();
    assert!(call("compress", json!({"text": records()})).starts_with(&format!("[ref {reference}]\n")));
    assert_eq!(call("retrieve", json!({"ref": reference})), records());
    let stats: Value = serde_json::from_str(&call("stats", json!({}))).unwrap();
    assert_eq!((&stats["requests"], &stats["tokens_retrieval"]), (&json!(1), &stats["tokens_before"]));

    drop(input);
    assert!(server.wait().unwrap().success());
}

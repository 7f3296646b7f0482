mod evidence;
mod files;
mod generated;
mod scores;

use std::sync::Arc;

use pressgauge_fetch::{Cache, Silent};
use pressgauge_suites::{Case, Data, Options, Source, Suite};
use pressgauge_wire::Request;

fn try_load(source: &Source, options: Options) -> anyhow::Result<Suite> {
    let folder = tempfile::tempdir().unwrap();
    let data =
        Data { shipped: |_| None, folder: None, cache: Cache::new(folder.path().into(), true, Arc::new(Silent)) };
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(source.load(&options, &data))
}

fn load(name: &'static str, limit: usize) -> Suite {
    try_load(&Source::BuiltIn(name), Options { seed: 7, limit: Some(limit), ..Options::default() }).unwrap()
}

fn load_file(content: &str) -> Result<Vec<Case>, String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("mine.jsonl");
    std::fs::write(&path, content).unwrap();
    let loaded = try_load(&Source::File(path), Options::default());
    loaded.map(|suite| suite.cases).map_err(|error| format!("{error:#}").replace(folder.path().to_str().unwrap(), ""))
}

fn read(case: &Case) -> Request {
    case.dialect.read_request(case.request.as_bytes()).unwrap()
}

fn payload(case: &Case) -> String {
    read(case).tool_results().next().unwrap().text.clone()
}

/// A line of a suite file whose question comes before its tool result.
fn case_line(question: &str, payload: &str, answer: &str) -> String {
    let messages = serde_json::json!([{"role": "user", "content": question}, {"role": "tool", "tool_call_id": "1", "content": payload}]);
    serde_json::json!({"request": {"messages": messages}, "answer": answer}).to_string()
}

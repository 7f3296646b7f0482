mod agent_tasks;
mod benchmarks;
mod evidence;
mod files;
mod fuzz;
mod generated;
mod payloads;
mod tables;
mod traffic;

use std::sync::Arc;

use pressgauge_protocol::Request;
use pressgauge_support::{Cache, Silent};
use pressgauge_tasks::{Case, Data, EpisodeSoFar, NextStep, Options, ScriptedStep, SuiteSource};

/// A suite with its bodies in memory.
#[derive(Debug)]
struct Suite {
    name: String,
    cases: Vec<Case>,
    caveat: String,
}

/// Loads with the repository's manifests, offline, and with `folder` as the data folder.
fn try_load_in(folder: &std::path::Path, source: &SuiteSource, options: Options) -> anyhow::Result<Suite> {
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../../datasets");
    let files = walkdir::WalkDir::new(&root).into_iter().flatten().filter(|entry| entry.file_type().is_file());
    let ship = |entry: walkdir::DirEntry| {
        let name = entry.path().strip_prefix(&root).unwrap().display().to_string();
        (&*name.leak(), &*std::fs::read_to_string(entry.path()).unwrap().leak())
    };
    let cache = Cache::new(folder.join(".cache"), true, Arc::new(Silent));
    let data = Data { shipped: files.map(ship).collect(), folder: Some(folder.into()), cache };
    let suite =
        tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(source.load(&options, &data))?;
    Ok(Suite {
        name: suite.name.clone(),
        cases: suite.cases.iter().map(|case| suite.load(case).unwrap()).collect(),
        caveat: suite.caveat.unwrap_or_default(),
    })
}

fn try_load(source: &SuiteSource, options: Options) -> anyhow::Result<Suite> {
    try_load_in(tempfile::tempdir().unwrap().path(), source, options)
}

fn load(name: &str, limit: usize) -> Suite {
    try_load(&SuiteSource::BuiltIn(name.into()), Options { seed: 7, limit: Some(limit), ..Options::default() }).unwrap()
}

/// Writes the files, and loads the file or folder at `path` among them.
fn load_among(path: &str, files: &[(&str, &[u8])]) -> Result<Suite, String> {
    let folder = tempfile::tempdir().unwrap();
    files
        .iter()
        .for_each(|(name, content)| pressgauge_support::write_atomically(&folder.path().join(name), content).unwrap());
    let loaded = try_load(&SuiteSource::File(folder.path().join(path)), Options::default());
    loaded.map_err(|error| format!("{error:#}").replace(folder.path().to_str().unwrap(), ""))
}

fn load_named(name: &str, content: impl AsRef<[u8]>) -> Result<Suite, String> {
    load_among(name, &[(name, content.as_ref())])
}

/// Loads a file that a Western European Windows saved, as `--encoding windows-1252` does.
fn load_windows_1252(name: &str, text: &str) -> Suite {
    let folder = tempfile::tempdir().unwrap();
    let bytes: Vec<u8> = text.chars().map(|letter| letter as u8).collect();
    std::fs::write(folder.path().join(name), gzip(bytes)).unwrap();
    let options = Options { encoding: "windows-1252".parse().unwrap(), ..Options::default() };
    try_load(&SuiteSource::File(folder.path().join(name)), options).unwrap()
}

fn load_file(content: &str) -> Result<Vec<Case>, String> {
    load_named("mine.jsonl", content).map(|suite| suite.cases)
}

fn json_lines(records: &[serde_json::Value]) -> String {
    records.iter().map(|record| format!("{record}\n")).collect()
}

fn gzip(content: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    std::io::Write::write_all(&mut encoder, content.as_ref()).unwrap();
    encoder.finish().unwrap()
}

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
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

/// The lead-in that a case gets where the proxy has not seen its history.
fn lead_in_for_new_proxy(case: &Case) -> Option<ScriptedStep> {
    match case.task().next_step(&EpisodeSoFar { is_history_new_to_proxy: true, ..EpisodeSoFar::default() }) {
        Some(NextStep::LeadIn(step)) => Some(step),
        _ => None,
    }
}

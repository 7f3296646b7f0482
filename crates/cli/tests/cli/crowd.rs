//! Many clients at once, and a model that tells them apart. The load benchmark uses it too.

use std::sync::{Arc, Mutex};

use pressgauge_protocol::{Block, Dialect, Part, Reply, Request, ToolCall, Usage};
use serde_json::{Value, json};
use tokio::task::JoinSet;

pub(crate) const CLIENTS: usize = 64;

/// It answers a job with its name, and "fetch REF" with what it fetched.
pub(crate) struct Model {
    pub(crate) url: String,
    /// Each reference that arrived, with the job whose result it stands for.
    pub(crate) markers: Arc<Mutex<Vec<(String, String)>>>,
}

impl Model {
    pub(crate) async fn start() -> Model {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let model = Model { url: format!("http://{}", listener.local_addr().unwrap()), markers: Arc::default() };
        let markers = model.markers.clone();
        let answer = async move |uri: axum::http::Uri, body: String| {
            let dialect = Dialect::at_path(uri.path()).unwrap();
            let request = dialect.read_request(body.as_bytes()).unwrap();
            let (asked, result) = (&request.question().unwrap().text, request.tool_results().last());
            let reference =
                result.and_then(|result| result.text.strip_prefix("[ref ")).map(|rest| rest[..12].to_owned());
            markers.lock().unwrap().extend(reference.map(|reference| (reference, asked.clone())));
            let reply = match (asked.strip_prefix("fetch "), result) {
                (Some(_), Some(fetched)) => Reply::text(&fetched.text),
                (Some(reference), None) => {
                    Reply { calls: vec![call("pressgauge_retrieve", json!({"ref": reference}))], ..Reply::default() }
                }
                _ => Reply::text(asked),
            };
            let kind = if request.settings.stream { "text/event-stream" } else { "application/json" };
            ([("content-type", kind)], dialect.write_reply(&request, &reply, "1", Usage::default()).concat())
        };
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
        model
    }

    /// Fetches every marker that has arrived through the proxy at `url`, and returns how many there were.
    pub(crate) async fn check_markers(&self, url: &str) -> usize {
        let (markers, client) = (self.markers.lock().unwrap().clone(), client());
        for (reference, job) in &markers {
            assert!(
                ask(&client, url, 0, &format!("fetch {reference}"), None).await.unwrap() == result_of(job),
                "{job} is lost"
            );
        }
        markers.len()
    }
}

/// Each client sends jobs until it has sent `each` or one fails. Returns the number that were answered.
pub(crate) async fn crowd(url: String, each: usize) -> usize {
    let work = |number: usize| {
        let url = url.clone();
        async move {
            let client = client();
            for sent in 0..each {
                let job = format!("job_{number}_{sent}");
                let Some(answer) = ask(&client, &url, number, &job, Some(result_of(&job))).await else { return sent };
                assert_eq!(answer, job);
            }
            each
        }
    };
    (0..CLIENTS).map(work).collect::<JoinSet<usize>>().join_all().await.into_iter().sum()
}

pub(crate) fn client() -> reqwest::Client {
    reqwest::Client::builder().no_proxy().tls_built_in_root_certs(false).build().unwrap()
}

/// The reply's text; `None` if the connection fails. `route` picks the dialect, and whether to stream.
pub(crate) async fn ask(
    client: &reqwest::Client,
    url: &str,
    route: usize,
    question: &str,
    result: Option<String>,
) -> Option<String> {
    let (dialect, list, mut request) = (Dialect::ALL[route % 3], call("list", json!({})), Request::default());
    request.blocks =
        vec![Block::definition("list", "Lists.", &json!({"type": "object"})), Block::new(Part::User, question)];
    request.blocks.extend(result.into_iter().flat_map(|result| [Block::call(&list), Block::result(&list, result)]));
    request.settings.stream = route % 2 == 1;
    let response = client
        .post(format!("{url}{}", dialect.path()))
        .body(dialect.write_request(&request).unwrap())
        .send()
        .await
        .ok()?;
    Some(dialect.read_reply(&response.bytes().await.ok()?).unwrap().text)
}

/// About 5,000 tokens.
pub(crate) fn result_of(job: &str) -> String {
    format!(
        "{:#}",
        Value::from_iter(
            (0..150).map(|id| json!({"id": id, "job": job, "name": format!("item-{}", id * 7919 % 1009)}))
        )
    )
}

fn call(name: &str, arguments: Value) -> ToolCall {
    ToolCall { id: format!("call_{name}"), name: name.to_owned(), arguments: arguments.to_string() }
}

//! The reference proxy with a store, in front of a stub.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use pressgauge_compress::Level;
use pressgauge_protocol::{Block, Dialect, Part, Reply, Request, Tokenizer, ToolCall};
use pressgauge_reference::store::{Limits, Store};
use pressgauge_reference::{Reference, Settings};
use pressgauge_stub::{Exchange, Script, Stub};
use serde_json::{Value, json};
use tokio::net::TcpListener;

pub(crate) struct Rig {
    pub(crate) reference: Arc<Reference>,
    pub(crate) address: SocketAddr,
    pub(crate) stub: Stub,
    pub(crate) key: &'static str,
    seen: Arc<Mutex<Vec<Exchange>>>,
    folder: tempfile::TempDir,
}

pub(crate) struct RequestTrace {
    pub(crate) response: axum::http::Response<String>,
    pub(crate) exchanges: Vec<Exchange>,
    /// What the upstream got in each exchange.
    pub(crate) arrived: Vec<Request>,
}

impl Rig {
    pub(crate) async fn start(level: Level) -> Rig {
        let (folder, seen) = (tempfile::tempdir().unwrap(), Arc::<Mutex<Vec<Exchange>>>::default());
        let (recorder, script) = (seen.clone(), Script::saying(Reply::default()));
        let record = move |exchange| recorder.lock().unwrap().push(exchange);
        let stub = Stub::start("127.0.0.1:0".parse().unwrap(), script, Tokenizer::default(), record).await.unwrap();
        let store = Store::open(&folder.path().join("store"), Limits::default()).unwrap();
        let reference = Reference::start(Settings::new(level), Some(store));
        Rig { address: serve(&reference, &stub.url()).await, reference, stub, key: "first", seen, folder }
    }

    /// Starts another proxy with the same store, which has nothing of the first in its memory.
    pub(crate) async fn restart(&mut self, level: Level) {
        self.reference = Reference::start(Settings::new(level), Some(self.store()));
        self.address = serve(&self.reference, &self.stub.url()).await;
    }

    pub(crate) fn store(&self) -> Store {
        Store::open(&self.folder.path().join("store"), Limits::default()).unwrap()
    }

    /// The model gives `replies` in turn, and then the last of them for ever.
    pub(crate) async fn send(&self, dialect: Dialect, body: &str, replies: &[Reply]) -> RequestTrace {
        self.stub.follow(
            Script::saying(replies.last().cloned().unwrap_or(Reply::text("Done."))).starting_with(replies.to_vec()),
        );
        self.send_with(dialect, |request| request.body(body.to_owned())).await
    }

    pub(crate) async fn send_with(
        &self,
        dialect: Dialect,
        finish: impl FnOnce(reqwest::RequestBuilder) -> reqwest::RequestBuilder,
    ) -> RequestTrace {
        let request = client().post(format!("http://{}{}", self.address, dialect.path()));
        let request = dialect
            .client_headers(self.key)
            .into_iter()
            .fold(request, |request, (name, value)| request.header(name, value));
        let (reply, mut response) = (finish(request).send().await.unwrap(), axum::http::Response::new(String::new()));
        (*response.status_mut(), *response.headers_mut()) = (reply.status(), reply.headers().clone());
        *response.body_mut() = reply.text().await.unwrap();
        self.stub.settle().await;
        let exchanges = std::mem::take(&mut *self.seen.lock().unwrap());
        let arrived = exchanges.iter().filter_map(|exchange| dialect.read_request(&exchange.body).ok()).collect();
        RequestTrace { response, exchanges, arrived }
    }

    pub(crate) async fn get(&self, path: &str) -> String {
        client().get(format!("http://{}{path}", self.address)).send().await.unwrap().text().await.unwrap()
    }
}

impl RequestTrace {
    /// The newest tool result in an exchange.
    pub(crate) fn result(&self, exchange: usize) -> &str {
        &self.arrived[exchange].tool_results().last().unwrap().text
    }
}

pub(crate) async fn serve(reference: &Arc<Reference>, upstream: &str) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(reference.clone().serve(listener, upstream.parse().unwrap()));
    address
}

pub(crate) fn client() -> reqwest::Client {
    reqwest::Client::builder().no_proxy().tls_built_in_root_certs(false).build().unwrap()
}

pub(crate) fn records() -> String {
    format!(
        "{:#}\n",
        Value::from_iter((100..300).map(|id| json!({"id": id, "name": format!("item-{}", id * 7919 % 1009)})))
    )
}

pub(crate) fn call(id: &str, name: &str, arguments: Value) -> ToolCall {
    ToolCall { id: id.to_owned(), name: name.to_owned(), arguments: arguments.to_string() }
}

/// A call for a part of [`records`].
pub(crate) fn fetch(id: &str, mut arguments: Value) -> ToolCall {
    arguments["ref"] = pressgauge_reference::store::Original::new(&records(), "").reference().into();
    call(id, "pressgauge_retrieve", arguments)
}

pub(crate) fn calling(calls: &[ToolCall]) -> Reply {
    Reply { calls: calls.to_vec(), ..Reply::default() }
}

/// A request with the tool `list`, and its result if there is one.
pub(crate) fn request(dialect: Dialect, stream: bool, result: Option<&str>) -> String {
    let (list, mut request) = (call("call_list", "list", json!({})), Request::default());
    request.blocks =
        vec![Block::definition("list", "Lists.", &json!({"type": "object"})), Block::new(Part::User, "List them.")];
    request.blocks.extend(result.into_iter().flat_map(|result| [Block::call(&list), Block::result(&list, result)]));
    (request.settings.stream, request.settings.stream_usage) = (stream, stream);
    dialect.write_request(&request).unwrap()
}

pub(crate) fn routes() -> impl Iterator<Item = (Dialect, bool)> {
    Dialect::ALL.iter().flat_map(|dialect| [(*dialect, false), (*dialect, true)])
}

//! The HTTP connection to one model server, and its process if we started it.

use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use pressgauge_support::Child;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue};
use reqwest::{RequestBuilder, Url};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::{Mutex, watch};
use tokio::time::Instant;

use crate::Endpoint;

const START_TIMEOUT: Duration = Duration::from_secs(60);
pub(crate) const QUERY_TIMEOUT: Duration = Duration::from_secs(20);
/// A full window on a slow processor takes many minutes.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(1800);

/// Clones share the pause and the process. Dropping the last one stops the process.
#[derive(Clone)]
pub(crate) struct Connection {
    /// What messages call the server. They are recorded, so this is not its address.
    pub(crate) name: &'static str,
    /// The base URL, with a slash at the end.
    pub(crate) url: Url,
    pub(crate) client: reqwest::Client,
    pub(crate) key: Option<String>,
    pub(crate) process: Option<Arc<ServerProcess>>,
    /// No request is sent before this time, because the server has asked us to wait.
    pub(crate) paused_until: watch::Sender<Instant>,
    pub(crate) answer_timeout: Duration,
}

/// A server that we start, and start again when it dies or hangs.
pub(crate) struct ServerProcess {
    pub(crate) command: Box<dyn Fn() -> Command + Send + Sync>,
    /// The server is ready when it answers a request for this path.
    pub(crate) ready_path: &'static str,
    pub(crate) log: tempfile::NamedTempFile,
    pub(crate) child: Mutex<Option<Child>>,
}

impl Connection {
    pub(crate) fn to(endpoint: &Endpoint) -> Result<Connection> {
        let mut headers = HeaderMap::new();
        if let Some(key) = &endpoint.key {
            let mut value = HeaderValue::try_from(format!("Bearer {key}")).with_context(|| {
                format!("{} holds a character that no key has; set it again", Endpoint::KEY_VARIABLE)
            })?;
            value.set_sensitive(true);
            headers.insert(AUTHORIZATION, value);
        }
        let client = reqwest::Client::builder()
            .no_proxy()
            .default_headers(headers)
            .tls_built_in_root_certs(endpoint.root.scheme() == "https")
            .connect_timeout(QUERY_TIMEOUT)
            .build()?;
        Ok(Connection {
            name: "the model server",
            url: endpoint.root.clone(),
            client,
            key: endpoint.key.clone(),
            process: None,
            paused_until: watch::Sender::new(Instant::now()),
            answer_timeout: ANSWER_TIMEOUT,
        })
    }

    pub(crate) fn with_answer_timeout(self, timeout: Option<Duration>) -> Connection {
        Connection { answer_timeout: timeout.unwrap_or(ANSWER_TIMEOUT), ..self }
    }

    /// Starts the server's process, if it is ours and has ended or hangs.
    pub(crate) async fn ensure_running(&self, hangs: bool) -> Result<()> {
        let Some(process) = &self.process else { return Ok(()) };
        let mut running = process.child.lock().await;
        if !hangs && running.as_mut().is_some_and(|child| child.describe_exit().is_none()) {
            return Ok(());
        }
        *running = None;
        let command = (process.command)();
        let failure = format!("{} ({}) did not start", self.name, command.get_program().display());
        let child = Child::spawn(command, process.log.path())?;
        let is_ready = || async { self.get_json::<Value>(process.ready_path).await.is_ok() };
        child.wait_until(START_TIMEOUT, is_ready).await.context(failure)?;
        tracing::info!(url = %self.url, "{} is ready", self.name);
        *running = Some(child);
        Ok(())
    }

    /// Builds a request that takes the model's time.
    pub(crate) fn ask(&self, path: &str, body: &Value) -> RequestBuilder {
        self.post(path).timeout(self.answer_timeout).json(body)
    }

    pub(crate) fn post(&self, path: &str) -> RequestBuilder {
        self.client.post(format!("{}{path}", self.url))
    }

    /// Builds a request that the server should answer at once.
    pub(crate) fn query(&self, method: reqwest::Method, path: &str) -> RequestBuilder {
        self.client.request(method, format!("{}{path}", self.url)).timeout(QUERY_TIMEOUT)
    }

    /// Reads a document with a single try.
    pub(crate) async fn get_json<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        let get = async { self.query(reqwest::Method::GET, path).send().await?.error_for_status()?.json().await };
        get.await.map_err(|error: reqwest::Error| anyhow!("{}", anyhow::Error::from(error.without_url()).root_cause()))
    }
}

//! An Ollama server: the user's, or one started for this run.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use ollama_rs::Ollama;
use ollama_rs::error::OllamaError;
use pressgauge_fetch::Cache;
use pressgauge_process::{Child, free_port};
use pressgauge_wire::redact_target;
use reqwest::Url;
use serde::de::DeserializeOwned;
use tokio::sync::Mutex;

use crate::install;

const DEFAULT_PORT: u16 = 11434;
const START_TIMEOUT: Duration = Duration::from_secs(60);
const QUERY_TIMEOUT: Duration = Duration::from_secs(20);
/// Older servers may ignore `"truncate": false`, and cut long prompts without a word.
const OLDEST_VERSION: [u32; 3] = [0, 13, 0];

/// Where Ollama is to be had.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Location {
    /// Already running, at an address in the form of `OLLAMA_HOST`.
    Running(String),
    OnPath(PathBuf),
    /// The pinned build in the cache.
    Pinned {
        version: String,
        missing_bytes: u64,
    },
}

/// A server that answers. If it was started for us, dropping this stops it.
pub struct Server {
    url: Url,
    client: reqwest::Client,
    version: String,
    own: Option<OwnServer>,
}

struct OwnServer {
    program: PathBuf,
    /// Set for the pinned build, which keeps its models and keys in the cache.
    home: Option<PathBuf>,
    log: tempfile::NamedTempFile,
    child: Mutex<Option<Child>>,
}

impl Location {
    /// The value of `OLLAMA_HOST`, else `ollama` on `PATH`, else the pinned build.
    pub fn find(ollama_host: Option<&str>, cache: &Cache) -> Result<Location> {
        if let Some(host) = ollama_host.filter(|host| !host.trim().is_empty()) {
            return Ok(Location::Running(host.to_owned()));
        }
        which::which("ollama").map(Location::OnPath).or_else(|_| install::status(cache))
    }
}

impl Server {
    /// Connects to the server, first installing and starting it if need be.
    pub async fn start(location: Location, cache: &Cache) -> Result<Server> {
        let own = |program: PathBuf, home: Option<PathBuf>| -> Result<(Url, Option<OwnServer>)> {
            let own = OwnServer { program, home, log: tempfile::NamedTempFile::new()?, child: Mutex::new(None) };
            Ok((parse_host(&format!("127.0.0.1:{}", free_port()?))?, Some(own)))
        };
        let (url, own) = match location {
            Location::Running(host) => {
                (parse_host(&host).context("OLLAMA_HOST is not an address such as 127.0.0.1:11434")?, None)
            }
            Location::OnPath(program) => own(program, None)?,
            Location::Pinned { .. } => own(install::install(cache).await?, Some(cache.path("ollama/home")))?,
        };
        let client = reqwest::Client::builder()
            .no_proxy()
            .tls_built_in_root_certs(url.scheme() == "https")
            .connect_timeout(QUERY_TIMEOUT);
        let mut server = Server { url, client: client.build()?, version: String::new(), own };
        server.revive().await?;
        server.version = server.ask_version().await.with_context(|| {
            let address = redact_target(server.url.as_str());
            format!("no Ollama answers at {address} (OLLAMA_HOST); start it, or unset OLLAMA_HOST to have one started")
        })?;
        let numbers: Vec<u32> =
            server.version.split(['.', '-']).take(3).filter_map(|number| number.parse().ok()).collect();
        // A build from source calls itself 0.0.0.
        if numbers.len() == 3 && numbers != [0, 0, 0] && numbers.as_slice() < OLDEST_VERSION.as_slice() {
            let [major, minor, patch] = OLDEST_VERSION;
            anyhow::bail!(
                "Ollama {} may cut long prompts silently; upgrade it to {major}.{minor}.{patch} or later",
                server.version
            );
        }
        Ok(server)
    }

    pub fn version(&self) -> &str {
        &self.version
    }

    /// Starts our own server, unless it is running.
    pub(crate) async fn revive(&self) -> Result<()> {
        let Some(own) = &self.own else { return Ok(()) };
        let mut running = own.child.lock().await;
        if running.as_mut().is_some_and(|child| child.ending().is_none()) {
            return Ok(());
        }
        *running = None;
        let mut child = Child::spawn(serve_command(&own.program, own.home.as_deref(), &self.url)?, own.log.path())?;
        let ready = child.wait_until(START_TIMEOUT, || async { self.ask_version().await.is_ok() }).await;
        ready.with_context(|| format!("Ollama ({}) did not start", own.program.display()))?;
        *running = Some(child);
        Ok(())
    }

    /// Its base URL, with a slash at the end.
    pub fn url(&self) -> &str {
        self.url.as_str()
    }

    pub(crate) fn library(&self) -> Ollama {
        Ollama::builder().url(self.url.clone()).reqwest_client(self.client.clone()).build()
    }

    pub(crate) fn post(&self, path: &str) -> reqwest::RequestBuilder {
        self.client.post(format!("{}{path}", self.url))
    }

    pub(crate) async fn has(&self, path: &str) -> bool {
        let head = self.client.head(format!("{}{path}", self.url)).timeout(QUERY_TIMEOUT);
        head.send().await.is_ok_and(|response| response.status().is_success())
    }

    pub(crate) async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        let get = async {
            self.client
                .get(format!("{}{path}", self.url))
                .timeout(QUERY_TIMEOUT)
                .send()
                .await?
                .error_for_status()?
                .json()
                .await
        };
        get.await.map_err(|error: reqwest::Error| anyhow!("{}", anyhow::Error::from(error.without_url()).root_cause()))
    }

    async fn ask_version(&self) -> Result<String> {
        let reply: serde_json::Value = self.get("api/version").await?;
        Ok(reply["version"].as_str().context("it gives no version")?.to_owned())
    }
}

fn serve_command(program: &Path, home: Option<&Path>, url: &Url) -> Result<Command> {
    let mut command = Command::new(program);
    // Without OLLAMA_NO_CLOUD the server contacts its makers as it starts.
    command.arg("serve").env("OLLAMA_HOST", url.authority()).env("OLLAMA_NO_CLOUD", "1");
    if let Some(home) = home {
        std::fs::create_dir_all(home).with_context(|| format!("cannot create {}", home.display()))?;
        command.env("HOME", home);
    }
    Ok(command)
}

/// Reads an address as Ollama does: the scheme and the port may be left out.
fn parse_host(host: &str) -> Result<Url> {
    let host = host.trim().trim_matches(['"', '\'']).trim_end_matches('/');
    if host.contains("://") {
        return Ok(Url::parse(&format!("{host}/"))?);
    }
    let mut url = Url::parse(&format!("http://{}{host}/", if host.starts_with(':') { "127.0.0.1" } else { "" }))?;
    if url.port().is_none() && !host.ends_with(":80") {
        url.set_port(Some(DEFAULT_PORT)).map_err(|()| anyhow!("it cannot have a port"))?;
    }
    Ok(url)
}

/// ollama-rs keeps the cause out of its messages.
pub(crate) fn explain(error: OllamaError) -> anyhow::Error {
    match error {
        OllamaError::InternalError(error) => anyhow!(error.message),
        OllamaError::Other(message) => anyhow!(message),
        other => other.into(),
    }
}

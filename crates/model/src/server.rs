//! A model server: the user's, or an Ollama that was started for this run.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::PoisonError;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use ollama_rs::Ollama;
use ollama_rs::error::OllamaError;
use pressgauge_fetch::Cache;
use pressgauge_process::{Child, free_port};
use pressgauge_wire::{Digest, redact_target};
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue};
use reqwest::{RequestBuilder, Url};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::install::{self, Build};
use crate::{Endpoint, retry};

const DEFAULT_PORT: u16 = 11434;
const START_TIMEOUT: Duration = Duration::from_secs(60);
const QUERY_TIMEOUT: Duration = Duration::from_secs(20);
/// A full window on a slow processor takes many minutes.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(1800);
/// Older servers may ignore `"truncate": false`, and cut long prompts without a word.
const OLDEST_VERSION: [u32; 3] = [0, 13, 0];

/// The settings of Ollama that change its rounding, and with it some answers.
const ROUNDING_VARIABLES: [&str; 2] = ["OLLAMA_FLASH_ATTENTION", "OLLAMA_KV_CACHE_TYPE"];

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
    /// `None` if it is not Ollama.
    version: Option<String>,
    own: Option<OwnServer>,
    key: Option<String>,
    answer_timeout: Duration,
    paused_until: std::sync::Mutex<Instant>,
}

struct OwnServer {
    /// How many requests it is to work on at once.
    lanes: usize,
    build: Build,
    /// Where it keeps its models, if not where it usually does.
    models: Option<PathBuf>,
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
        Server::start_for_lanes(1, location, cache).await
    }

    /// [`Server::start`]. A server that is started for us works on `lanes` requests at once.
    pub async fn start_for_lanes(lanes: usize, location: Location, cache: &Cache) -> Result<Server> {
        match location {
            Location::Running(host) => {
                let url = parse_host(&host).context("OLLAMA_HOST is not an address such as 127.0.0.1:11434")?;
                Server::at(url, None)?.expecting_ollama().await
            }
            Location::OnPath(program) => Server::own(Build { program, ..Build::default() }, lanes, None).await,
            Location::Pinned { .. } => Server::own(install::install(cache).await?, lanes, None).await,
        }
    }

    /// The pinned build with a folder of models of its own, to convert weights in.
    pub(crate) async fn start_converter(models: &Path, cache: &Cache) -> Result<Server> {
        Server::own(install::install(cache).await?, 1, Some(models.to_owned())).await
    }

    async fn own(build: Build, lanes: usize, models: Option<PathBuf>) -> Result<Server> {
        let own = OwnServer { lanes, build, models, log: tempfile::NamedTempFile::new()?, child: Mutex::new(None) };
        let server =
            Server { own: Some(own), ..Server::at(parse_host(&format!("127.0.0.1:{}", free_port()?))?, None)? };
        server.revive(false).await?;
        server.expecting_ollama().await
    }

    async fn expecting_ollama(self) -> Result<Server> {
        let version = self.ask_version().await.with_context(|| {
            let address = redact_target(self.url.as_str());
            format!("no Ollama answers at {address} (OLLAMA_HOST); start it, or unset OLLAMA_HOST to have one started")
        })?;
        self.being_ollama(version)
    }

    /// Connects to a server of either kind. Ollama is asked in its own API, since its other one cuts long prompts.
    pub async fn connect(endpoint: &Endpoint) -> Result<Server> {
        let mut server = Server::at(endpoint.root.clone(), endpoint.key.clone())?;
        if let Ok(version) = server.ask_version().await {
            return server.being_ollama(version);
        }
        // Some base URLs end in another version than `/v1`.
        let is_versioned =
            |segment: &str| segment.starts_with('v') && segment[1..].starts_with(|c: char| c.is_ascii_digit());
        if !server.url.path().split('/').any(is_versioned) {
            server.url = server.url.join("v1/")?;
        }
        let listed = server.query("models").await;
        listed.context("cannot list its models; see that it runs, and check the URL")?;
        Ok(server)
    }

    /// After this long without an answer, it is taken to hang.
    pub fn with_answer_timeout(self, answer_timeout: Option<Duration>) -> Server {
        Server { answer_timeout: answer_timeout.unwrap_or(ANSWER_TIMEOUT), ..self }
    }

    fn at(url: Url, key: Option<String>) -> Result<Server> {
        let mut headers = HeaderMap::new();
        if let Some(key) = &key {
            let mut value = HeaderValue::try_from(format!("Bearer {key}")).with_context(|| {
                format!("{} holds a character that no key has; set it again", Endpoint::KEY_VARIABLE)
            })?;
            value.set_sensitive(true);
            headers.insert(AUTHORIZATION, value);
        }
        let client = reqwest::Client::builder()
            .no_proxy()
            .default_headers(headers)
            .tls_built_in_root_certs(url.scheme() == "https")
            .connect_timeout(QUERY_TIMEOUT)
            .build()?;
        let paused_until = Instant::now().into();
        Ok(Server { url, client, version: None, own: None, key, answer_timeout: ANSWER_TIMEOUT, paused_until })
    }

    fn being_ollama(self, version: String) -> Result<Server> {
        let numbers: Vec<u32> = version.split(['.', '-']).take(3).filter_map(|number| number.parse().ok()).collect();
        // A build from source calls itself 0.0.0.
        if numbers.len() == 3 && numbers != [0, 0, 0] && numbers.as_slice() < OLDEST_VERSION.as_slice() {
            let [major, minor, patch] = OLDEST_VERSION;
            bail!("Ollama {version} may cut long prompts silently; upgrade it to {major}.{minor}.{patch} or later");
        }
        Ok(Server { version: Some(version), ..self })
    }

    /// Ollama's version; empty for another kind of server.
    pub fn version(&self) -> &str {
        self.version.as_deref().unwrap_or_default()
    }

    pub fn is_ollama(&self) -> bool {
        self.version.is_some()
    }

    /// Whether it is the pinned build, which alone is known to convert safetensors.
    pub(crate) fn is_pinned(&self) -> bool {
        self.own.as_ref().is_some_and(|own| own.build.home.is_some())
    }

    /// What decides its answers, beside the model that it names.
    ///
    /// Ollama names its weights by their digest. Any other server may serve anything under a name, and a gateway may
    /// serve each key with something else.
    pub(crate) fn origin(&self) -> Vec<String> {
        if !self.is_ollama() {
            return vec![Digest::of_all([self.url.as_str(), self.key.as_deref().unwrap_or_default()]).to_string()];
        }
        let Some(own) = &self.own else { return Vec::new() };
        let users_setting = |name: &&str| {
            let value = std::env::var(name).ok().filter(|value| own.build.variables.get(*name) != Some(value))?;
            Some(format!("{name}={value}"))
        };
        ROUNDING_VARIABLES.iter().filter_map(users_setting).collect()
    }

    /// For messages, which are recorded, so it leaves out the address.
    pub(crate) fn name(&self) -> &'static str {
        if self.is_ollama() { crate::OLLAMA } else { "the model server" }
    }

    pub(crate) fn without_key(&self, text: &str) -> String {
        self.key.as_ref().map_or_else(|| text.to_owned(), |key| text.replace(key, "[redacted]"))
    }

    pub(crate) fn pause_for(&self, wait: Duration) {
        let mut until = self.paused_until.lock().unwrap_or_else(PoisonError::into_inner);
        *until = (Instant::now() + wait).max(*until);
    }

    pub(crate) async fn wait_out_pause(&self) {
        let until = || *self.paused_until.lock().unwrap_or_else(PoisonError::into_inner);
        while until() > Instant::now() {
            tokio::time::sleep_until(until()).await;
        }
    }

    /// Starts our own server, unless it is running and does not hang.
    pub(crate) async fn revive(&self, hangs: bool) -> Result<()> {
        let Some(own) = &self.own else { return Ok(()) };
        let mut running = own.child.lock().await;
        if !hangs && running.as_mut().is_some_and(|child| child.ending().is_none()) {
            return Ok(());
        }
        *running = None;
        let mut child = Child::spawn(own.command(&self.url)?, own.log.path())?;
        let ready = child.wait_until(START_TIMEOUT, || async { self.ask_version().await.is_ok() }).await;
        ready.with_context(|| format!("Ollama ({}) did not start", own.build.program.display()))?;
        tracing::info!(url = %self.url, "Ollama is ready");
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

    /// A request that takes the model's time.
    pub(crate) fn ask(&self, path: &str, body: &Value) -> RequestBuilder {
        self.post(path).timeout(self.answer_timeout).json(body)
    }

    /// Reads a document, waiting for a server that is busy or loading. `None` if it has no such path.
    pub(crate) async fn query(&self, path: &str) -> Result<Option<Value>> {
        let url = self.url.join(path)?;
        let request = || self.client.get(url.clone()).timeout(QUERY_TIMEOUT);
        if request().send().await.is_ok_and(|response| matches!(response.status().as_u16(), 404 | 405 | 501)) {
            return Ok(None);
        }
        retry::send(self, request, Ok).await
    }

    pub(crate) fn post(&self, path: &str) -> RequestBuilder {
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
        let reply: Value = self.get("api/version").await?;
        Ok(reply["version"].as_str().context("it gives no version")?.to_owned())
    }
}

impl OwnServer {
    fn command(&self, url: &Url) -> Result<Command> {
        let mut command = Command::new(&self.build.program);
        command.envs(self.build.variables.iter().filter(|(name, _)| std::env::var_os(name).is_none()));
        // Without OLLAMA_NO_CLOUD the server contacts its makers as it starts.
        command.arg("serve").env("OLLAMA_HOST", url.authority()).env("OLLAMA_NO_CLOUD", "1");
        command.envs((self.lanes > 1).then(|| ("OLLAMA_NUM_PARALLEL", self.lanes.to_string())));
        command.envs(self.models.iter().map(|folder| ("OLLAMA_MODELS", folder)));
        if let Some(home) = &self.build.home {
            pressgauge_fetch::create_private_folder(home)
                .with_context(|| format!("cannot create {}", home.display()))?;
            command.env("HOME", home);
        }
        Ok(command)
    }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_settings_of_a_build_give_way_to_the_users() {
        let variables =
            [("PATH", "ours"), ("OLLAMA_UNHEARD_OF", "ours")].map(|(name, value)| (name.into(), value.into()));
        let build = Build { variables: variables.into(), ..Build::default() };
        let own = OwnServer {
            lanes: 1,
            build,
            models: None,
            log: tempfile::NamedTempFile::new().unwrap(),
            child: Mutex::new(None),
        };
        let command = own.command(&parse_host(":1").unwrap()).unwrap();
        let ours = command.get_envs().filter(|(_, value)| *value == Some("ours".as_ref()));
        assert_eq!(ours.map(|(name, _)| name).collect::<Vec<_>>(), ["OLLAMA_UNHEARD_OF"]);
    }
}

//! An Ollama that answers: one that runs already, or one that is started for this run.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use ollama_rs::error::OllamaError;
use pressgauge_protocol::redact_target;
use pressgauge_support::{Cache, free_port};
use reqwest::Url;
use serde_json::Value;

use super::install::{self, Build};
use crate::Endpoint;
use crate::connection::{Connection, ServerProcess};

const NAME: &str = "Ollama";
const DEFAULT_PORT: u16 = 11434;
const VERSION_PATH: &str = "api/version";
/// Older servers may ignore `"truncate": false`, and cut long prompts without a word.
const OLDEST_VERSION: [u32; 3] = [0, 13, 0];
/// The settings of Ollama that change its rounding, and with it some answers.
const ROUNDING_VARIABLES: [&str; 2] = ["OLLAMA_FLASH_ATTENTION", "OLLAMA_KV_CACHE_TYPE"];

/// An Ollama that answers. If we started it, it stops when this and all its back ends are dropped.
pub struct OllamaServer {
    pub version: String,
    pub(crate) connection: Connection,
    /// Whether it is the pinned build, which alone is known to convert safetensors.
    pub(crate) is_pinned: bool,
    /// Those of the [`ROUNDING_VARIABLES`] that the user has set for a server that we started, with their values.
    pub(crate) rounding_settings: Vec<String>,
}

/// Where Ollama is to be had.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum OllamaLocation {
    /// It runs already, at an address in the form of `OLLAMA_HOST`.
    Running(String),
    OnPath(PathBuf),
    /// The pinned build is in the cache folder, or will be once the missing bytes are downloaded.
    Pinned {
        version: String,
        missing_bytes: u64,
    },
}

impl OllamaLocation {
    /// Takes the value of `OLLAMA_HOST`, or else `ollama` on the `PATH`, or else the pinned build.
    pub fn find(ollama_host: Option<&str>, cache: &Cache) -> Result<OllamaLocation> {
        if let Some(host) = ollama_host.filter(|host| !host.trim().is_empty()) {
            return Ok(OllamaLocation::Running(host.to_owned()));
        }
        which::which("ollama").map(OllamaLocation::OnPath).or_else(|_| {
            let (version, missing_bytes) = install::version_and_missing_bytes(cache)?;
            Ok(OllamaLocation::Pinned { version, missing_bytes })
        })
    }
}

impl OllamaServer {
    /// Connects to Ollama, and first installs and starts it if need be. One that we start works on `lanes` requests at once.
    pub async fn start(location: OllamaLocation, lanes: usize, cache: &Cache) -> Result<OllamaServer> {
        match location {
            OllamaLocation::Running(host) => {
                let root = parse_host(&host).context("OLLAMA_HOST is not an address such as 127.0.0.1:11434")?;
                OllamaServer::connect(Connection::to(&Endpoint { root, key: None })?).await
            }
            OllamaLocation::OnPath(program) => {
                OllamaServer::launch(Build { program, ..Build::default() }, lanes, None).await
            }
            OllamaLocation::Pinned { .. } => OllamaServer::launch(install::install(cache).await?, lanes, None).await,
        }
    }

    /// Starts the pinned build with a folder of `models` of its own, in which it can convert weights.
    pub(super) async fn start_converter(models: &Path, cache: &Cache) -> Result<OllamaServer> {
        OllamaServer::launch(install::install(cache).await?, 1, Some(models.to_owned())).await
    }

    async fn launch(build: Build, lanes: usize, models: Option<PathBuf>) -> Result<OllamaServer> {
        let address = format!("127.0.0.1:{}", free_port()?);
        let users_setting = |name: &&str| {
            let value = std::env::var(name).ok().filter(|value| build.variables.get(*name) != Some(value))?;
            Some(format!("{name}={value}"))
        };
        let rounding_settings = ROUNDING_VARIABLES.iter().filter_map(users_setting).collect();
        let is_pinned = build.home.is_some();
        let mut connection = Connection::to(&Endpoint::new(&address, None)?)?;
        connection.name = NAME;
        connection.process = Some(Arc::new(ServerProcess {
            command: Box::new(move || serve_command(&build, &address, lanes, models.as_deref())),
            ready_path: VERSION_PATH,
            log: tempfile::NamedTempFile::new()?,
            child: None.into(),
        }));
        connection.ensure_running(false).await?;
        Ok(OllamaServer { is_pinned, rounding_settings, ..OllamaServer::connect(connection).await? })
    }

    async fn connect(connection: Connection) -> Result<OllamaServer> {
        let version = OllamaServer::ask_version(&connection).await.with_context(|| {
            let address = redact_target(connection.url.as_str());
            format!("no Ollama answers at {address} (OLLAMA_HOST); start it, or unset OLLAMA_HOST to have one started")
        })?;
        OllamaServer::new(connection, version)
    }

    pub(crate) async fn ask_version(connection: &Connection) -> Result<String> {
        let reply: Value = connection.get_json(VERSION_PATH).await?;
        Ok(reply["version"].as_str().context("it gives no version")?.to_owned())
    }

    pub(crate) fn new(mut connection: Connection, version: String) -> Result<OllamaServer> {
        let numbers: Vec<u32> = version.split(['.', '-']).take(3).filter_map(|number| number.parse().ok()).collect();
        // A build from source calls itself 0.0.0.
        if numbers.len() == 3 && numbers != [0, 0, 0] && numbers.as_slice() < OLDEST_VERSION.as_slice() {
            let [major, minor, patch] = OLDEST_VERSION;
            bail!("Ollama {version} may cut long prompts silently; upgrade it to {major}.{minor}.{patch} or later");
        }
        connection.name = NAME;
        Ok(OllamaServer { version, connection, is_pinned: false, rounding_settings: Vec::new() })
    }

    /// The base URL, with a slash at the end.
    pub fn url(&self) -> &str {
        self.connection.url.as_str()
    }

    /// A client of ollama-rs, which lists, describes and pulls models, and embeds.
    pub(crate) fn client(&self) -> ollama_rs::Ollama {
        ollama_rs::Ollama::builder()
            .url(self.connection.url.clone())
            .reqwest_client(self.connection.client.clone())
            .build()
    }
}

fn serve_command(build: &Build, address: &str, lanes: usize, models: Option<&Path>) -> Command {
    let mut command = Command::new(&build.program);
    command.envs(build.variables.iter().filter(|(name, _)| std::env::var_os(name).is_none()));
    // Without OLLAMA_NO_CLOUD the server contacts its makers as it starts.
    command.arg("serve").env("OLLAMA_HOST", address).env("OLLAMA_NO_CLOUD", "1");
    command.envs((lanes > 1).then(|| ("OLLAMA_NUM_PARALLEL", lanes.to_string())));
    command.envs(models.map(|folder| ("OLLAMA_MODELS", folder)));
    command.envs(build.home.as_ref().map(|home| ("HOME", home)));
    command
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

/// Gives the cause of an error, which ollama-rs keeps out of its own messages.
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
        let command = serve_command(&Build { variables: variables.into(), ..Build::default() }, ":1", 1, None);
        let ours = command.get_envs().filter(|(_, value)| *value == Some("ours".as_ref()));
        assert_eq!(ours.map(|(name, _)| name).collect::<Vec<_>>(), ["OLLAMA_UNHEARD_OF"]);
    }
}

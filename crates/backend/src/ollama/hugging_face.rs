//! Imports a Hugging Face repository into Ollama.
//!
//! Every Ollama takes a GGUF file, but newer ones no longer make one from safetensors. So the pinned build makes it,
//! or else we do, for a model that it does not know.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Once};

use anyhow::{Context, Result, bail};
use pressgauge_support::{Cache, Download, sha256_of_file, size};
use serde::Deserialize;
use serde_json::{Value, json};

use super::install::PinnedFile;
use super::server::explain;
use crate::{OllamaServer, prompt};

/// Granite's own turn markers and way of calling tools. Its default system message is left out, because that holds the date.
const GRANITE_TEMPLATE: &str = include_str!("../../pins/granite.template");
const QUANTISATION: &str = "q8_0";
const FILES_BESIDE_WEIGHTS: [&str; 9] = [
    "1_Pooling/config.json",
    "added_tokens.json",
    "config.json",
    "generation_config.json",
    "modules.json",
    "special_tokens_map.json",
    "tokenizer.json",
    "tokenizer.model",
    "tokenizer_config.json",
];

#[derive(Deserialize)]
pub(super) struct Repository {
    pub(super) name: String,
    revision: String,
    files: Vec<PinnedFile>,
}

impl Repository {
    /// The pins are a part of our own source, so a mistake in them is a bug.
    pub(super) fn pinned() -> &'static [Repository] {
        static PINS: LazyLock<BTreeMap<String, Vec<Repository>>> = LazyLock::new(|| {
            pressgauge_support::parse_toml(include_str!("../../pins/models.toml"), "pins/models.toml")
                .unwrap_or_else(|error| unreachable!("{error:#}"))
        });
        &PINS["repository"]
    }

    /// Looks up the newest revision of a repository that is not pinned.
    pub(super) async fn look_up(name: &str, cache: &Cache) -> Result<Repository> {
        let api = format!("{}/api/models/{name}", endpoint());
        let about: Value = serde_json::from_str(&cache.fetch_text(&api).await?)?;
        let revision = about["sha"].as_str().context("the hub names no revision")?.to_owned();
        let tree: Vec<Value> = serde_json::from_str(&cache.fetch_text(&format!("{api}/tree/main")).await?)?;
        let file = |entry: &Value| {
            let name = entry["path"]
                .as_str()
                .filter(|name| FILES_BESIDE_WEIGHTS.contains(name) || is_weights(name))?
                .to_owned();
            Some(PinnedFile {
                name,
                bytes: entry["size"].as_u64()?,
                sha256: entry["lfs"]["oid"].as_str().map(str::to_owned),
            })
        };
        let files: Vec<PinnedFile> = tree.iter().filter_map(file).collect();
        if !files.iter().any(|file| is_weights(&file.name)) {
            bail!("the repository has no safetensors weights; for GGUF files, name it as hf.co/{name}");
        }
        Ok(Repository { name: name.to_owned(), revision, files })
    }

    /// The start of the name on the server that every import of this repository has.
    pub(super) fn tag_prefix(name: &str) -> String {
        format!("pressgauge/{}:{QUANTISATION}-", name.to_lowercase().replace('/', "-"))
    }

    pub(super) fn tag(&self) -> String {
        Repository::tag_prefix(&self.name) + &self.revision.chars().take(12).collect::<String>()
    }

    pub(super) fn bytes(&self) -> u64 {
        self.files.iter().map(|file| file.bytes).sum()
    }

    pub(super) async fn import(&self, server: &OllamaServer, cache: &Cache) -> Result<()> {
        let progress = cache.progress();
        progress.note(&format!("Downloading the model {} from {} ({}).", self.name, endpoint(), size(self.bytes())));
        let folder = cache.path("imports").join(self.tag().replace(['/', ':'], "-"));
        for file in &self.files {
            let url = format!("{}/{}/resolve/{}/{}", endpoint(), self.name, self.revision, file.name);
            cache
                .fetch(&Download { url, sha256: file.sha256.clone(), bytes: file.bytes }, &folder.join(&file.name))
                .await?;
        }
        progress.note(&format!("Importing it into Ollama as {}.", self.tag()));
        if pressgauge_gguf::is_granite(&folder) {
            let (weights, has_begun) = (folder.join("model.gguf"), Once::new());
            pressgauge_gguf::convert_granite(&folder, &weights, &|tensors| {
                has_begun.call_once(|| progress.begin("Converting", tensors as u64));
                progress.advance(1);
            })?;
            progress.end();
            let files = json!({"model.gguf": upload(server, &weights, None).await?});
            self.create(server, json!({"files": files, "template": GRANITE_TEMPLATE}), &folder).await?;
        } else if server.is_pinned {
            self.convert(server, &folder).await?;
        } else {
            let converter = OllamaServer::start_converter(&folder.join("converted"), cache).await;
            let converter =
                converter.context("its weights must be converted to GGUF, which takes the pinned Ollama")?;
            let weights = self.convert(&converter, &folder).await?;
            let files = json!({"model.gguf": upload(server, &weights, None).await?});
            self.create(server, json!({"files": files}), &folder).await?;
        }
        Ok(std::fs::remove_dir_all(folder)?)
    }

    /// Has the pinned Ollama import the downloaded files, and returns the GGUF file that it made of them.
    async fn convert(&self, pinned: &OllamaServer, folder: &Path) -> Result<PathBuf> {
        let mut blobs = BTreeMap::new();
        for file in &self.files {
            blobs.insert(&file.name, upload(pinned, &folder.join(&file.name), file.sha256.as_deref()).await?);
        }
        self.create(pinned, json!({"files": blobs, "quantize": QUANTISATION}), folder).await?;
        let shown = pinned.client().show_model_info(self.tag()).await.map_err(explain)?;
        let weights = shown.modelfile.lines().find_map(|line| line.strip_prefix("FROM "));
        weights.map(PathBuf::from).context("Ollama does not say where it put the converted weights")
    }

    async fn create(&self, server: &OllamaServer, mut request: Value, folder: &Path) -> Result<()> {
        (request["model"], request["stream"]) = (self.tag().into(), false.into());
        // For other turn markers Ollama picks a template, which is checked when the model is opened.
        if uses_chatml(folder) {
            request["template"] = prompt::CHATML.into();
        }
        expect_success(server.connection.post("api/create").json(&request)).await.context("Ollama cannot import it")
    }
}

fn endpoint() -> String {
    let mirror = std::env::var("HF_ENDPOINT").ok().filter(|mirror| !mirror.is_empty());
    mirror.as_deref().unwrap_or("https://huggingface.co").trim_end_matches('/').to_owned()
}

fn is_weights(name: &str) -> bool {
    name.starts_with("model") && name.ends_with(".safetensors") && !name.contains('/')
}

fn uses_chatml(folder: &Path) -> bool {
    let config = std::fs::read(folder.join("tokenizer_config.json"))
        .ok()
        .and_then(|bytes| serde_json::from_slice::<Value>(&bytes).ok());
    config.is_some_and(|config| config["chat_template"].to_string().contains("<|im_start|>"))
}

async fn upload(server: &OllamaServer, path: &Path, sha256: Option<&str>) -> Result<String> {
    let digest = format!("sha256:{}", sha256.map_or_else(|| sha256_of_file(path), |known| Ok(known.to_owned()))?);
    // A server that has the blob answers before reading it, which breaks the upload.
    let known = server.connection.query(reqwest::Method::HEAD, &format!("api/blobs/{digest}")).send().await;
    if !known.is_ok_and(|response| response.status().is_success()) {
        let file = tokio::fs::File::open(path).await?;
        let sent = expect_success(server.connection.post(&format!("api/blobs/{digest}")).body(file)).await;
        sent.with_context(|| format!("cannot hand {} to Ollama", path.display()))?;
    }
    Ok(digest)
}

async fn expect_success(request: reqwest::RequestBuilder) -> Result<()> {
    let response = request.send().await.map_err(reqwest::Error::without_url)?;
    match response.status() {
        status if status.is_success() => Ok(()),
        status => bail!("it answered {status}: {}", response.text().await.unwrap_or_default()),
    }
}

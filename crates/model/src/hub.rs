//! Imports a Hugging Face repository into Ollama.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, bail};
use pressgauge_fetch::{Cache, Download, sha256_of_file, size};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Server, prompt};

const QUANTISATION: &str = "q8_0";
const COMPANIONS: [&str; 9] = [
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
pub(crate) struct Repository {
    pub(crate) name: String,
    revision: String,
    files: Vec<PinnedFile>,
}

#[derive(Deserialize)]
pub(crate) struct PinnedFile {
    pub(crate) name: String,
    pub(crate) bytes: u64,
    pub(crate) sha256: Option<String>,
}

impl Repository {
    pub(crate) fn pinned() -> Result<Vec<Repository>> {
        let mut pins: BTreeMap<String, Vec<Repository>> =
            pressgauge_input::parse_toml(include_str!("../pins/models.toml"), "pins/models.toml")?;
        Ok(pins.remove("repository").unwrap_or_default())
    }

    /// Looks up the newest revision of a repository that is not pinned.
    pub(crate) async fn look_up(name: &str, cache: &Cache) -> Result<Repository> {
        let api = format!("{}/api/models/{name}", endpoint());
        let about: Value = serde_json::from_str(&cache.fetch_text(&api).await?)?;
        let revision = about["sha"].as_str().context("the hub names no revision")?.to_owned();
        let tree: Vec<Value> = serde_json::from_str(&cache.fetch_text(&format!("{api}/tree/main")).await?)?;
        let file = |entry: &Value| {
            let name = entry["path"].as_str().filter(|name| COMPANIONS.contains(name) || is_weights(name))?.to_owned();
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
    pub(crate) fn tag_prefix(name: &str) -> String {
        format!("pressgauge/{}:{QUANTISATION}-", name.to_lowercase().replace('/', "-"))
    }

    pub(crate) fn tag(&self) -> String {
        Repository::tag_prefix(&self.name) + &self.revision.chars().take(12).collect::<String>()
    }

    pub(crate) fn bytes(&self) -> u64 {
        self.files.iter().map(|file| file.bytes).sum()
    }

    pub(crate) async fn import(&self, server: &Server, cache: &Cache) -> Result<()> {
        let progress = cache.progress();
        progress.note(&format!("Downloading the model {} from {} ({}).", self.name, endpoint(), size(self.bytes())));
        let folder = cache.path("imports").join(self.tag().replace(['/', ':'], "-"));
        let mut blobs = BTreeMap::new();
        for file in &self.files {
            let url = format!("{}/{}/resolve/{}/{}", endpoint(), self.name, self.revision, file.name);
            let path = folder.join(&file.name);
            cache.fetch(&Download { url, sha256: file.sha256.clone(), bytes: file.bytes }, &path).await?;
            blobs.insert(&file.name, upload(server, &path, file.sha256.as_deref()).await?);
        }
        progress.note(&format!("Importing it into Ollama as {}.", self.tag()));
        let mut create = json!({"model": self.tag(), "files": blobs, "quantize": QUANTISATION, "stream": false});
        // For other turn markers Ollama picks a template, which `Model::open` then checks.
        if uses_chatml(&folder) {
            create["template"] = prompt::CHATML.into();
        }
        expect_success(server.post("api/create").json(&create)).await.context("Ollama cannot import it")?;
        Ok(std::fs::remove_dir_all(folder)?)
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

async fn upload(server: &Server, path: &Path, sha256: Option<&str>) -> Result<String> {
    let digest = format!("sha256:{}", sha256.map_or_else(|| sha256_of_file(path), |known| Ok(known.to_owned()))?);
    // A server that has the blob answers before reading it, which breaks the upload.
    if !server.has(&format!("api/blobs/{digest}")).await {
        let file = tokio::fs::File::open(path).await?;
        let sent = expect_success(server.post(&format!("api/blobs/{digest}")).body(file)).await;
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

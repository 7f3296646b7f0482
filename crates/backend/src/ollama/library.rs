//! Gets a named model onto Ollama, by importing it from Hugging Face or by pulling it from Ollama's library.

use std::collections::HashSet;

use anyhow::{Context, Result, anyhow, bail};
use futures_util::StreamExt;
use pressgauge_support::{Cache, Unreachable, size};
use serde::Deserialize;

use super::hugging_face::Repository;
use super::server::{OllamaServer, explain};
use crate::{ModelChoice, NotDownloaded};

/// The model that runs on any laptop.
pub const DEFAULT_MODEL: &str = "HuggingFaceTB/SmolLM2-360M-Instruct";
/// This is the smallest pinned model that can use tools.
pub const CAPABLE_MODEL: &str = "ibm-granite/granite-3.3-2b-instruct";

/// The pinned models that answer questions, from the smallest to the most capable.
pub const PINNED_CHAT_MODELS: [&str; 4] =
    ["HuggingFaceTB/SmolLM2-135M-Instruct", DEFAULT_MODEL, "HuggingFaceTB/SmolLM2-1.7B-Instruct", CAPABLE_MODEL];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Availability {
    Present,
    /// The size of the download is known only for a pinned model.
    Missing {
        bytes: Option<u64>,
    },
}

pub(crate) struct InstalledModel {
    pub(crate) name: String,
    pub(crate) tag: String,
    pub(crate) digest: String,
    pub(crate) weights: String,
}

/// Ollama's list of models, which ollama-rs gives without the digests.
#[derive(Deserialize)]
struct Listing {
    models: Option<Vec<Listed>>,
}

#[derive(Deserialize)]
struct Listed {
    name: String,
    digest: String,
}

impl Availability {
    /// Looks for a model, and downloads nothing. Without a server, no model is present.
    pub async fn of(name: &str, server: Option<&OllamaServer>) -> Result<Availability> {
        if let Some(server) = server
            && find(server, name).await?.is_some()
        {
            return Ok(Availability::Present);
        }
        Ok(Availability::Missing { bytes: bytes_of_pinned_model(name) })
    }
}

/// The size of a model's download, which is known only if the model is pinned.
pub fn bytes_of_pinned_model(name: &str) -> Option<u64> {
    pinned(name).map(Repository::bytes)
}

pub(crate) async fn find_or_install(
    server: &OllamaServer,
    name: &str,
    choice: ModelChoice<'_>,
) -> Result<InstalledModel> {
    let cache = choice.cache;
    if !choice.may_download {
        return Ok(find(server, name).await?.ok_or(NotDownloaded)?);
    }
    let _lock = cache.lock("models").await?;
    if let Some(found) = find(server, name).await? {
        return Ok(found);
    }
    if let Err(error) = download(server, name, cache).await {
        let mut known: Vec<String> = Repository::pinned().iter().map(|repository| repository.name.clone()).collect();
        let local = server.client().list_local_models().await.unwrap_or_default().into_iter().map(|model| model.name);
        known.extend(local.filter(|name| !name.starts_with("pressgauge/")));
        let others: Vec<&str> = known.iter().map(String::as_str).filter(|known| *known != name).collect();
        let cure = match pressgauge_support::nearest(name, &others).filter(|_| others.len() == known.len()) {
            Some(nearest) => format!("Did you mean `{nearest}`?"),
            None => "Name another with --model, or use --no-model.".to_owned(),
        };
        bail!("the model `{name}` is missing, and getting it failed: {error:#}. {cure}");
    }
    find(server, name)
        .await?
        .with_context(|| format!("Ollama does not list the model `{name}`, though it was just added"))
}

fn pinned(name: &str) -> Option<&'static Repository> {
    Repository::pinned().iter().find(|repository| repository.name.eq_ignore_ascii_case(name))
}

async fn find(server: &OllamaServer, name: &str) -> Result<Option<InstalledModel>> {
    let listed = server
        .connection
        .get_json::<Listing>("api/tags")
        .await
        .context("Ollama does not list its models")?
        .models
        .unwrap_or_default();
    let is_named = |model: &&Listed| {
        [name.to_owned(), format!("{name}:latest")].iter().any(|tag| tag.eq_ignore_ascii_case(&model.name))
    };
    if let Some(model) = listed.iter().find(is_named) {
        return Ok(Some(InstalledModel {
            name: name.to_owned(),
            tag: model.name.clone(),
            digest: model.digest.clone(),
            weights: model.digest.clone(),
        }));
    }
    let (name, tag_start) = pinned(name)
        .map_or_else(|| (name.to_owned(), Repository::tag_prefix(name)), |pin| (pin.name.clone(), pin.tag()));
    Ok(listed.into_iter().find(|model| model.name.to_lowercase().starts_with(&tag_start)).map(|model| {
        let weights = format!("{name}:{}", model.name.rsplit(':').next().unwrap_or_default().to_lowercase());
        InstalledModel { name, tag: model.name, digest: model.digest, weights }
    }))
}

async fn download(server: &OllamaServer, name: &str, cache: &Cache) -> Result<()> {
    if cache.is_offline() {
        bail!("--offline forbids a download");
    }
    if let Some(repository) = pinned(name) {
        return repository.import(server, cache).await;
    }
    if name.matches('/').count() != 1 || name.contains(':') {
        return pull(server, name, cache).await;
    }
    // `owner/name` may be a repository, or a model in Ollama's library.
    match Repository::look_up(name, cache).await {
        Ok(repository) => repository.import(server, cache).await,
        Err(hub) if hub.is::<Unreachable>() => {
            pull(server, name, cache).await.map_err(|library| anyhow!("{hub}; {library:#}"))
        }
        Err(error) => Err(error),
    }
}

async fn pull(server: &OllamaServer, name: &str, cache: &Cache) -> Result<()> {
    let progress = cache.progress();
    let cannot_pull = |error| explain(error).context("Ollama cannot pull it");
    let mut statuses = server.client().pull_model_stream(name.to_owned(), false).await.map_err(cannot_pull)?;
    let mut layers = HashSet::new();
    let mut received = 0;
    while let Some(status) = statuses.next().await {
        let status = status.map_err(cannot_pull)?;
        let Some((layer, total)) = status.digest.zip(status.total) else { continue };
        if layers.insert(layer) {
            // The weights come first; the other layers are a few kilobytes.
            if layers.len() == 1 {
                progress.note(&format!("Downloading the model {name} through Ollama ({}).", size(total)));
            }
            progress.begin(&format!("Downloading {name}"), total);
            received = 0;
        }
        let completed = status.completed.unwrap_or(0).max(received);
        progress.advance(completed - received);
        received = completed;
    }
    progress.end();
    Ok(())
}

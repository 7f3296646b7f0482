//! Turns sentences into vectors.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use ollama_rs::generation::embeddings::request::GenerateEmbeddingsRequest;
use pressgauge_protocol::Digest;
use pressgauge_support::Cache;

use super::library::find_or_install;
use super::server::{OllamaServer, explain};
use crate::ModelChoice;

pub const DEFAULT_EMBEDDING_MODEL: &str = "sentence-transformers/all-MiniLM-L6-v2";

const TIMEOUT: Duration = Duration::from_secs(60);
/// Vectors are remembered, because every turn of a conversation repeats its earlier results.
const MAX_REMEMBERED: usize = 20_000;

pub struct EmbeddingModel {
    server: OllamaServer,
    tag: String,
    known: Mutex<HashMap<Digest, Vec<f32>>>,
}

impl EmbeddingModel {
    /// Opens an Ollama model or a Hugging Face repository, downloading it if need be.
    pub async fn open(server: OllamaServer, name: &str, cache: &Cache) -> Result<EmbeddingModel> {
        let tag = find_or_install(&server, name, ModelChoice::named(name, cache)).await?.tag;
        let model = EmbeddingModel { server, tag, known: Mutex::default() };
        let tried = model.embed(&["A sentence."]).await;
        tried.with_context(|| format!("{name} gives no embeddings; name a model such as {DEFAULT_EMBEDDING_MODEL}"))?;
        Ok(model)
    }

    /// Gives one vector for each text. Only the start of a text counts if it is too long for the model.
    pub async fn embed(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>> {
        let known = || self.known.lock().unwrap_or_else(PoisonError::into_inner);
        let remembered: Vec<Option<Vec<f32>>> =
            texts.iter().map(|text| known().get(&Digest::of(text)).cloned()).collect();
        let new: Vec<&str> =
            texts.iter().zip(&remembered).filter(|(_, vector)| vector.is_none()).map(|(text, _)| *text).collect();
        let vectors = if new.is_empty() { Vec::new() } else { self.ask(&new).await? };
        let mut known = known();
        if known.len() >= MAX_REMEMBERED {
            known.clear();
        }
        known.extend(new.into_iter().map(Digest::of).zip(vectors.iter().cloned()));
        let mut vectors = vectors.into_iter();
        Ok(remembered.into_iter().filter_map(|vector| vector.or_else(|| vectors.next())).collect())
    }

    async fn ask(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>> {
        let (library, request) =
            (self.server.client(), GenerateEmbeddingsRequest::new(self.tag.clone(), texts.to_vec().into()));
        let reply = tokio::time::timeout(TIMEOUT, library.generate_embeddings(request))
            .await
            .context("Ollama does not answer")?;
        let vectors = reply.map_err(explain)?.embeddings;
        ensure!(vectors.len() == texts.len(), "Ollama gave {} vectors for {} texts", vectors.len(), texts.len());
        Ok(vectors)
    }
}

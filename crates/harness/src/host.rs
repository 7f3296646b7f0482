//! What the harness takes from the program and the machine around it.

use std::path::PathBuf;

use anyhow::Result;
use pressgauge_backend::{ModelChoice, Ollama, OllamaLocation, OllamaServer};
use pressgauge_support::Cache;
use pressgauge_tasks::Data;

use crate::BuiltInSpecs;

pub struct Host {
    /// The pressgauge binary, which a spec calls `{self}`.
    pub program: PathBuf,
    pub cache: Cache,
    pub data: Data,
    /// The address of an Ollama that runs already.
    pub ollama_host: Option<String>,
    pub specs: BuiltInSpecs,
}

impl Host {
    pub fn find_ollama(&self) -> Result<OllamaLocation> {
        OllamaLocation::find(self.ollama_host.as_deref(), &self.cache)
    }

    /// Opens a model on Ollama, for a command that asks it one thing at a time.
    pub async fn open_ollama(&self, model: &str) -> Result<Ollama> {
        Ollama::open(&self.start_ollama(1).await?, ModelChoice::named(model, &self.cache)).await
    }

    /// Connects to Ollama, and first installs and starts it if need be.
    pub async fn start_ollama(&self, lanes: usize) -> Result<OllamaServer> {
        OllamaServer::start(self.find_ollama()?, lanes, &self.cache).await
    }
}

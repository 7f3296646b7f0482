//! From a place that serves models to a back end.

use std::sync::Arc;

use anyhow::{Context, Result, bail};

use crate::connection::Connection;
use crate::server_kind::ServerKind;
use crate::{Backend, Endpoint, ModelChoice, Ollama, OllamaServer};

pub enum ModelServer {
    /// The user named this server, which may be of any kind.
    Named(Endpoint),
    /// The user named none, so an Ollama was found or started.
    Default(OllamaServer),
}

impl ModelServer {
    pub async fn open(&self, choice: ModelChoice<'_>) -> Result<Arc<dyn Backend>> {
        match self {
            ModelServer::Named(endpoint) => {
                open_by_kind(endpoint, choice).await.with_context(|| format!("--endpoint {endpoint}"))
            }
            ModelServer::Default(server) => Ok(Arc::new(Ollama::open(server, choice).await?)),
        }
    }
}

async fn open_by_kind(endpoint: &Endpoint, choice: ModelChoice<'_>) -> Result<Arc<dyn Backend>> {
    let connection = Connection::to(endpoint)?.with_answer_timeout(choice.timeout);
    let mut kinds = Vec::from_iter(inventory::iter::<ServerKind>);
    kinds.sort_by_key(|kind| kind.is_fallback);
    for kind in kinds {
        if let Some(backend) = (kind.open)(connection.clone(), choice).await? {
            return Ok(backend);
        }
    }
    bail!("it is no kind of server that pressgauge knows; check the URL")
}

//! The reference compressor as a service: a proxy, or an MCP server.

mod count;
mod exchange;
mod first_round;
mod ledger;
mod mcp;
mod metrics;
mod retrieval;
mod rewrite;
mod thinking;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use axum::http::{Method, header, request::Parts};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use pressgauge_compress::{Embedder, Goal, Level};
use pressgauge_store::{Owner, Store, Tally};
use pressgauge_wire::Dialect;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;

use self::first_round::Incoming;
use self::ledger::Ledger;
pub use self::metrics::Failures;
use self::metrics::{Metrics, Setback};
use crate::Upstream;
use crate::forward::{dialect_of, passed_on};
use crate::listen::{CLIENT_TIMEOUT, Refused, accept};
use crate::upstream::Client;

#[non_exhaustive]
pub struct Settings {
    pub level: Level,
    /// Without it, a lossy level adds no tool and no markers, and what it leaves out is lost to the model.
    pub offers_retrieval: bool,
    pub embedder: Option<Box<dyn Embedder + Send + Sync>>,
    /// How long a client may stay silent, within a request or between two.
    pub client_timeout: Duration,
    /// Is told, once for each kind, of trouble that requests survive.
    pub warn: fn(&str),
}

pub struct Reference {
    settings: Settings,
    store: Option<Arc<Store>>,
    ledger: Ledger,
    metrics: Arc<Metrics>,
    /// Bounds the work that is done at once, and with it the memory.
    workers: Arc<Semaphore>,
}

impl Settings {
    pub fn new(level: Level) -> Settings {
        Settings { level, offers_retrieval: true, embedder: None, client_timeout: CLIENT_TIMEOUT, warn: |_| () }
    }
}

impl Reference {
    /// Without a store it keeps no history, and leaves nothing out that it would offer to give back.
    pub fn start(settings: Settings, store: Option<Store>) -> Arc<Reference> {
        let (store, metrics) = (store.map(Arc::new), Arc::new(Metrics::new(settings.warn)));
        let workers = Arc::new(Semaphore::new(std::thread::available_parallelism().map_or(1, usize::from) + 1));
        Arc::new(Reference { ledger: Ledger::start(store.clone(), metrics.clone()), settings, store, metrics, workers })
    }

    /// Compresses and forwards every request that arrives at `listener`, until dropped.
    pub async fn serve(self: Arc<Self>, listener: TcpListener, upstream: Upstream) -> Result<()> {
        let (client, timeout) = (Client::new(upstream)?, self.settings.client_timeout);
        match accept(listener, timeout, move |head, body| self.clone().answer(client.clone(), head, body)).await {}
    }

    /// The tokens of all requests that were answered since the start. It waits until they are counted and stored.
    pub async fn saved(&self) -> Tally {
        self.ledger.settle().await;
        self.metrics.tally()
    }

    pub fn failures(&self) -> Failures {
        self.metrics.failures()
    }

    async fn answer(self: Arc<Self>, client: Client, head: Parts, body: Bytes) -> Result<Response, Refused> {
        const PROMETHEUS: &str = "text/plain; version=0.0.4; charset=utf-8";
        match (dialect_of(&head), &head.method, head.uri.path()) {
            (Some(dialect), ..) => exchange::run(Incoming::new(self, client, dialect, head, body)).await,
            // The count must be that of the prompt which the model would get, and to which its thinking is bound.
            (_, &Method::POST, path) if path.ends_with("/messages/count_tokens") => {
                Ok(passed_on(Incoming::new(self, client, Dialect::Anthropic, head, body).send().await?.reply))
            }
            (_, &Method::GET | &Method::HEAD, "/healthz") => Ok("ok\n".into_response()),
            (_, &Method::GET, "/metrics") => {
                let bytes = self.work(|reference| reference.store.as_ref()?.bytes().ok()).await?;
                Ok(([(header::CONTENT_TYPE, PROMETHEUS)], self.metrics.prometheus(bytes)).into_response())
            }
            _ => Ok(passed_on(client.send(&head, body).await?)),
        }
    }

    /// Runs what may block. A panic in it is an error.
    async fn work<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Reference) -> T + Send + 'static,
    ) -> Result<T> {
        let (reference, permit) = (self.clone(), self.workers.clone().acquire_owned().await?);
        Ok(tokio::task::spawn_blocking(move || (work(&reference), permit).0).await?)
    }

    fn note(&self, owner: Option<&Owner>, subject: &str) -> Option<String> {
        self.store.as_ref()?.note(owner?, subject).ok()?
    }

    /// Stores each note under its subject, for later turns of the same conversation.
    fn add_notes(&self, owner: Option<&Owner>, notes: impl IntoIterator<Item = (String, String)>) {
        if let Some((store, owner)) = self.store.as_ref().zip(owner)
            && let Err(error) = notes.into_iter().try_for_each(|(subject, note)| store.add_note(owner, &subject, &note))
        {
            self.metrics.note(Setback::NoteNotStored, Some(&error));
        }
    }

    fn goal<'a>(&'a self, level: Level, question: &'a str) -> Goal<'a> {
        let goal = Goal::new(level).asking(question);
        self.settings.embedder.as_deref().map_or(goal, |embedder| goal.with_embedder(embedder))
    }
}

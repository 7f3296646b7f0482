//! The settings and the state that all clients of the proxy, or of the MCP server, share.

use std::sync::Arc;
use std::time::Duration;

use pressgauge_compress::agent::Ideas;
use pressgauge_compress::{Embedder, Goal, Level};
use pressgauge_forward::CLIENT_TIMEOUT;
use pressgauge_pricing::PriceList;
use tokio::sync::Semaphore;

use crate::agent::RecentConversations;
use crate::ledger::Ledger;
use crate::metrics::{Failures, Metrics};
use crate::store::{Store, Tally};

/// The running compressor. [`Reference::serve`] offers it as a proxy, and [`Reference::serve_mcp`] as an MCP server.
pub struct Reference {
    pub(crate) settings: Settings,
    pub(crate) store: Option<Arc<Store>>,
    pub(crate) ledger: Ledger,
    pub(crate) conversations: RecentConversations,
    pub(crate) metrics: Arc<Metrics>,
    /// The permits for blocking work. They bound how much is done at once, and with it the memory.
    pub(crate) workers: Arc<Semaphore>,
}

pub struct Settings {
    pub level: Level,
    /// Whether a lossy level adds markers and the retrieval tool. If not, what it leaves out is lost to the model.
    pub offers_retrieval: bool,
    /// The ideas that the level `agent` uses.
    pub ideas: Ideas,
    /// The prices of the history, by which the level `agent` also decides. By default every model has the assumed ones.
    pub prices: PriceList,
    pub embedder: Option<Box<dyn Embedder + Send + Sync>>,
    /// How long a client may stay silent, within a request or between two.
    pub client_timeout: Duration,
    /// The function that shows a warning. It is called once for each kind of error that requests survive.
    pub warn: fn(&str),
}

impl Reference {
    /// Starts the compressor. Without a store it keeps no history, and leaves out nothing that it would offer to
    /// give back.
    pub fn start(settings: Settings, store: Option<Store>) -> Arc<Reference> {
        let store = store.map(Arc::new);
        let metrics = Arc::new(Metrics::new(settings.warn));
        let workers = Arc::new(Semaphore::new(std::thread::available_parallelism().map_or(1, usize::from) + 1));
        let (ledger, conversations) =
            (Ledger::start(store.clone(), metrics.clone(), settings.prices.clone()), RecentConversations::default());
        Arc::new(Reference { settings, store, ledger, conversations, metrics, workers })
    }

    /// The tokens of all requests that were answered since the start. It waits until they are counted and stored.
    pub async fn saved(&self) -> Tally {
        self.ledger.flush().await;
        self.metrics.counters().tally.clone()
    }

    pub fn level(&self) -> Level {
        self.settings.level
    }

    pub fn failures(&self) -> Failures {
        self.metrics.counters().failures
    }
}

impl Settings {
    pub fn new(level: Level) -> Settings {
        Settings {
            level,
            offers_retrieval: true,
            ideas: Ideas::default(),
            prices: PriceList::default(),
            embedder: None,
            client_timeout: CLIENT_TIMEOUT,
            warn: |_| (),
        }
    }

    pub(crate) fn goal<'a>(&'a self, level: Level, question: &'a str) -> Goal<'a> {
        let goal = Goal::new(level).asking(question);
        self.embedder.as_deref().map_or(goal, |embedder| goal.with_embedder(embedder))
    }
}

//! Starts the reference compressor as a proxy or as an MCP server.

use std::sync::{Arc, Once};
use std::time::Duration;

use anyhow::Result;
use pressgauge_backend::EmbeddingModel;
use pressgauge_compress::agent::Ideas;
use pressgauge_compress::{Embedder, Level};
use pressgauge_pricing::{PriceList, PriceOverrides};
use pressgauge_reference::store::{Limits, Store};
use pressgauge_reference::{Reference, Settings};
use pressgauge_support::{dollars, quantity};
use tokio::runtime::Handle;
use tokio::signal::unix::{SignalKind, signal};

use crate::args::{self, Compressing, Proxying, Sources};
use crate::console::say;
use crate::shipped;

pub(super) async fn proxy(args: args::Proxy) -> Result<()> {
    let reference = start_proxy(args.level.unwrap_or(Level::Safe), &args.proxying).await?;
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    tokio::select! {
        ended = reference.clone().serve(super::listening::listen(&args.listen).await?, args.upstream) => ended?,
        _ = interrupt.recv() => {}
        _ = terminate.recv() => {}
    }
    say_saving(&reference).await;
    Ok(())
}

pub(super) async fn mcp(level: Level, args: &Compressing) -> Result<()> {
    let reference = start(Settings::new(level), args).await?;
    reference.clone().serve_mcp().await?;
    reference.saved().await;
    Ok(())
}

pub(super) async fn start_proxy(level: Level, args: &Proxying) -> Result<Arc<Reference>> {
    anyhow::ensure!(
        args.without.is_empty() || level == Level::Agent,
        "--without switches off an idea of the level `agent`; add --level agent"
    );
    let mut settings = Settings::new(level);
    settings.offers_retrieval = !args.no_retrieval;
    settings.ideas = Ideas::without(&args.without);
    settings.prices = PriceList::with(&PriceOverrides::default())?;
    settings.client_timeout = Duration::from_secs(args.client_timeout.into());
    start(settings, &args.compressing).await
}

pub(super) async fn say_saving(reference: &Reference) {
    let tally = reference.saved().await;
    let (tokens, about) = (tally.total(), if tally.estimated > 0 { "about " } else { "" });
    let share = 100.0 * tokens.saved() as f64 / tokens.before.max(1) as f64;
    let failures = reference.failures();
    say(&match tally.requests {
        0 if failures.requests > 0 => "pressgauge saved nothing: no request to a model was answered.".to_owned(),
        0 => "pressgauge saved nothing: no request to a model went through it.".to_owned(),
        requests => format!(
            "pressgauge saved {about}{} of {} input tokens ({share:.1}%) in {}, net of retrieval.",
            tokens.saved(),
            tokens.before,
            quantity(requests, "request")
        ),
    });
    let money = tally.money();
    if reference.level() == Level::Agent && money.requests == tally.requests.max(1) && !money.has_assumed_prices {
        say(&format!(
            "That cost {}, and would have cost {} without it.",
            dollars(money.paid),
            dollars(money.without_proxy)
        ));
    }
    if failures.requests > 0 {
        let accepted = match failures.tokens {
            0 => String::new(),
            tokens => format!(", after the upstream had accepted about {tokens} input tokens"),
        };
        say(&format!("Not counted: {} that got no whole answer{accepted}.", quantity(failures.requests, "request")));
    }
}

async fn start(mut settings: Settings, args: &Compressing) -> Result<Arc<Reference>> {
    let limits =
        Limits { time_to_live: Duration::from_secs(args.ttl.into()), max_bytes: u64::from(args.max_store) * 1_000_000 };
    let store = match Store::open(&super::stored::path(&args.store)?, limits) {
        Ok(store) => Some(store),
        Err(error) if Store::is_out_of_room(&error) => {
            say(&format!("{error:#}. Nothing is left out and no history is kept, until you make room and restart."));
            None
        }
        Err(error) => anyhow::bail!("{error:#}; name another file with --store"),
    };
    if let Some(name) = &args.embeddings {
        let host = shipped::host(&Sources::default())?;
        let model = EmbeddingModel::open(host.start_ollama(1).await?, name, &host.cache).await?;
        settings.embedder =
            Some(Box::new(BlockingEmbedder { model, runtime: Handle::current(), has_failed: Once::new() }));
    }
    settings.warn = say;
    Ok(Reference::start(settings, store))
}

/// This gives an embedding model to the compressor, which cannot await.
struct BlockingEmbedder {
    model: EmbeddingModel,
    runtime: Handle,
    has_failed: Once,
}

impl Embedder for BlockingEmbedder {
    fn embed(&self, texts: &[&str]) -> Option<Vec<Vec<f32>>> {
        let warn = |error: anyhow::Error| {
            self.has_failed
                .call_once(|| say(&format!("Embedding failed, so sentences are chosen by their words: {error:#}")))
        };
        self.runtime.block_on(self.model.embed(texts)).map_err(warn).ok()
    }
}

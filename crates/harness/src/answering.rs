//! Decides who answers the requests of an episode: the model, a script, or a script that fetches before the model answers.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use pressgauge_analysis::Demand;
use pressgauge_backend::{
    Backend, Canned, Deciding, FetchPolicy, Fetching, Freshness, OfferingRetrieval, Retrieval, Scripted, Wanted,
    WhenChanged,
};
use pressgauge_protocol::{Reply, Request};
use pressgauge_record::{Purpose, RetrievalMode, Settings};
use pressgauge_stub::Script;
use pressgauge_tasks::{Case, LiveTask};

use crate::jobs::Job;
use crate::player::Pass;

/// The stub says this where no model is asked. It is never scored.
const CANNED_REPLY: &str = "No model was asked.";

pub(crate) struct Answering {
    backend: Arc<dyn Backend>,
    fetching: Option<(Retrieval, FetchPolicy)>,
    /// This is set where a model answers and the harness is the client. A real agent has only its own tools.
    offered_retrieval: Option<Retrieval>,
    has_refused_a_fetch: Arc<AtomicBool>,
    wanted: Wanted,
    freshness: Freshness,
}

impl Answering {
    pub(crate) fn new(
        job: &Job<'_>,
        case: &Case,
        pass: Pass<'_>,
        model: Option<&Arc<dyn Backend>>,
        retrieval: Option<&Retrieval>,
        settings: &Settings,
    ) -> Result<Answering> {
        let policy = match retrieval {
            Some(_) => fetch_policy(case, pass.purpose, model.is_some(), settings)?,
            None => None,
        };
        let is_harness_the_client = !matches!(case.live, Some(LiveTask::Command(_)));
        Ok(Answering {
            backend: backend(case, pass.demand, model.cloned())?,
            fetching: retrieval.cloned().zip(policy),
            offered_retrieval: retrieval.filter(|_| model.is_some() && is_harness_the_client).cloned(),
            has_refused_a_fetch: Arc::default(),
            wanted: job.wanted(settings),
            freshness: if pass.purpose == Purpose::Noise { Freshness::Uncached } else { Freshness::Cached },
        })
    }

    /// A script remembers what it has fetched, so each step gets a new one.
    pub(crate) fn new_script(&self) -> Script {
        let mut answerer = self.backend.clone();
        if let Some((retrieval, policy)) = self.fetching.clone() {
            answerer = Arc::new(Fetching::new(retrieval, policy, answerer, self.has_refused_a_fetch.clone()));
        }
        // The tool is added first, so that a refused fetch can take it away again.
        if let Some(retrieval) = self.offered_retrieval.clone() {
            answerer = Arc::new(OfferingRetrieval { retrieval, answerer });
        }
        let mut script = Script::new(answerer);
        (script.wanted, script.freshness) = (self.wanted, self.freshness);
        script
    }

    /// Whether the model has called the retrieval tool in any step, and was made to answer without it.
    pub(crate) fn has_refused_a_fetch(&self) -> bool {
        self.has_refused_a_fetch.load(Ordering::Relaxed)
    }
}

fn backend(case: &Case, demand: Demand, model: Option<Arc<dyn Backend>>) -> Result<Arc<dyn Backend>> {
    let canned = Arc::new(Canned(case.reply.clone().unwrap_or_else(|| Reply::text(CANNED_REPLY))));
    Ok(match (model, demand, case.live.clone()) {
        (Some(model), Demand::Everything, _) => model,
        (Some(model), Demand::ChangedCases, _) => {
            Arc::new(WhenChanged { original: case.read()?, if_changed: model, otherwise: canned })
        }
        (_, _, Some(LiveTask::Simulated(task))) => {
            Arc::new(Deciding(move |request: &Request| task.scripted_reply(request)))
        }
        (_, _, Some(LiveTask::Command(task))) => Arc::new(Scripted::new(task.script, canned)),
        _ => canned,
    })
}

/// Says when the stub fetches in the model's place. There is no policy where the model decides for itself.
fn fetch_policy(case: &Case, purpose: Purpose, has_model: bool, settings: &Settings) -> Result<Option<FetchPolicy>> {
    let mode = if purpose == Purpose::Retrieve { RetrievalMode::Always } else { settings.retrieval };
    Ok(match (case.live.clone(), mode, &case.evidence) {
        (Some(LiveTask::Simulated(task)), ..) if !has_model => {
            Some(Arc::new(move |request| task.lacks_something_in(request)))
        }
        (Some(_), ..) | (_, RetrievalMode::Live, _) => None,
        (_, RetrievalMode::Needed, Some(evidence)) => {
            let expected = evidence.in_request(&case.read()?);
            Some(Arc::new(move |request| !expected.is_in(request)))
        }
        (_, mode, _) => Some(Arc::new(move |_| mode == RetrievalMode::Always)),
    })
}

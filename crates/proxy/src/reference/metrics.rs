//! What has happened since the start.

use std::fmt::Write;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use pressgauge_store::Tally;

/// Why a request was compressed less than its level allows, or was not booked.
#[derive(Clone, Copy)]
pub(super) enum Setback {
    Unreadable,
    CompressorFailed,
    NoRetrieval,
    NotStored,
    HistoryNotWritten,
    NoteNotStored,
    ThinkingBound,
    ThinkingRemoved,
}

/// For each [`Setback`], its label and what it means.
const SETBACKS: [(&str, &str); 8] = [
    ("unreadable", "A request could not be read, and went upstream as it was"),
    ("compressor_failed", "The compressor failed, and the request went upstream as it was"),
    ("no_retrieval", "A request left the model no way to fetch, so nothing new was left out of it"),
    ("not_stored", "An original could not be stored, so nothing was left out of it"),
    ("history_not_written", "The history of savings could not be written"),
    ("note_not_stored", "What a later turn must know of this one could not be stored"),
    ("thinking_bound", "A conversation's thinking is bound to its unchanged prompt, so it goes upstream as it comes"),
    ("thinking_removed", "The provider refused a conversation's earlier thinking, so it goes on without that"),
];

/// The requests that were refused, failed later or were left by their client. None of them is in a saving.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Failures {
    pub requests: u64,
    /// An estimate of the input that the upstream accepted for them, and may charge for.
    pub tokens: u64,
}

/// How a call to the retrieval tool ended.
#[derive(Clone, Copy)]
pub(super) enum Fetch {
    Found,
    Gone,
    Malformed,
    Failed,
}

const FETCHES: [&str; 4] = ["found", "gone", "malformed", "failed"];

pub(super) struct Metrics {
    warn: fn(&str),
    setbacks: [AtomicU64; SETBACKS.len()],
    fetches: [AtomicU64; FETCHES.len()],
    requests: AtomicU64,
    failed_requests: AtomicU64,
    failed_tokens: AtomicU64,
    rewriting_microseconds: AtomicU64,
    tally: Mutex<Tally>,
}

impl Metrics {
    pub(super) fn new(warn: fn(&str)) -> Metrics {
        Metrics {
            warn,
            setbacks: Default::default(),
            fetches: Default::default(),
            requests: AtomicU64::default(),
            failed_requests: AtomicU64::default(),
            failed_tokens: AtomicU64::default(),
            rewriting_microseconds: AtomicU64::default(),
            tally: Mutex::default(),
        }
    }

    pub(super) fn note(&self, setback: Setback, cause: Option<&anyhow::Error>) {
        if self.setbacks[setback as usize].fetch_add(1, Ordering::Relaxed) == 0 {
            let cause = cause.map(|cause| format!(": {cause:#}")).unwrap_or_default();
            (self.warn)(&format!("{}{cause}. /metrics counts any more of these.", SETBACKS[setback as usize].1));
        }
    }

    pub(super) fn fetched(&self, fetch: Fetch) {
        self.fetches[fetch as usize].fetch_add(1, Ordering::Relaxed);
    }

    pub(super) fn requested(&self) {
        self.requests.fetch_add(1, Ordering::Relaxed);
    }

    pub(super) fn failed(&self, accepted_tokens: i64) {
        self.failed_requests.fetch_add(1, Ordering::Relaxed);
        self.failed_tokens.fetch_add(accepted_tokens.try_into().unwrap_or(0), Ordering::Relaxed);
    }

    pub(super) fn failures(&self) -> Failures {
        let [requests, tokens] =
            [&self.failed_requests, &self.failed_tokens].map(|count| count.load(Ordering::Relaxed));
        Failures { requests, tokens }
    }

    pub(super) fn rewritten(&self, took: Duration) {
        self.rewriting_microseconds.fetch_add(took.as_micros() as u64, Ordering::Relaxed);
    }

    pub(super) fn counted(&self, tally: &Tally) {
        *self.tally.lock().unwrap_or_else(PoisonError::into_inner) += tally;
    }

    pub(super) fn tally(&self) -> Tally {
        self.tally.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// In Prometheus's text format.
    pub(super) fn prometheus(&self, store_bytes: Option<u64>) -> String {
        let (mut out, tally) = (String::new(), self.tally());
        let mut family = |name: &str, help: &str, samples: Vec<(String, f64)>| {
            let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
            let _ = writeln!(out, "# HELP pressgauge_{name} {help}\n# TYPE pressgauge_{name} {kind}");
            for (labels, value) in samples {
                let _ = writeln!(out, "pressgauge_{name}{labels} {value}");
            }
        };
        let load = |counter: &AtomicU64| counter.load(Ordering::Relaxed) as f64;
        let alone = |value: f64| vec![(String::new(), value)];
        let labelled = |label: &str, names: &[&str], values: &[f64]| {
            names.iter().zip(values).map(|(name, value)| (format!("{{{label}=\"{name}\"}}"), *value)).collect()
        };
        let total = tally.total();
        let tokens = [total.before, total.after, total.retrieval].map(|tokens| tokens as f64);
        family("requests_total", "Requests to a model.", alone(load(&self.requests)));
        family("failed_requests_total", "Requests that got no whole answer.", alone(load(&self.failed_requests)));
        family(
            "failed_tokens_total",
            "Estimated input tokens that the upstream accepted for failed requests.",
            alone(load(&self.failed_tokens)),
        );
        family(
            "rewriting_seconds_total",
            "Time spent compressing and storing.",
            alone(load(&self.rewriting_microseconds) / 1e6),
        );
        family(
            "tokens_total",
            "Input tokens of the requests that were answered.",
            labelled("stage", &["before", "after", "retrieval"], &tokens),
        );
        family(
            "estimated_requests_total",
            "Requests whose tokens were estimated, under load.",
            alone(tally.estimated as f64),
        );
        family(
            "retrievals_total",
            "Calls to the retrieval tool.",
            labelled("outcome", &FETCHES, &self.fetches.each_ref().map(load)),
        );
        family(
            "setbacks_total",
            "Trouble that requests survived.",
            labelled("reason", &SETBACKS.map(|(label, _)| label), &self.setbacks.each_ref().map(load)),
        );
        family(
            "store_bytes",
            "Size of the stored originals.",
            store_bytes.map(|bytes| alone(bytes as f64)).unwrap_or_default(),
        );
        out
    }
}

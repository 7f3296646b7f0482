//! Counts what has happened since the start, and writes it out for Prometheus.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::store::{Tally, Tokens};

pub(crate) struct Metrics {
    warn: fn(&str),
    counters: Mutex<Counters>,
}

#[derive(Default)]
pub(crate) struct Counters {
    pub(crate) requests: u64,
    pub(crate) failures: Failures,
    pub(crate) rewriting_time: Duration,
    /// The tokens of the requests that were answered.
    pub(crate) tally: Tally,
    fetches: [u64; FETCH_OUTCOMES.len()],
    recovered_errors: [u64; RECOVERED_ERRORS.len()],
}

/// The requests that were refused, failed later or were left by their client. None of them is in a saving.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Failures {
    pub requests: u64,
    /// An estimate of the input tokens that the upstream accepted for these requests, and may charge for.
    pub tokens: u64,
}

/// An error that a request survived, though it may have been compressed less than its level allows.
/// `/metrics` calls these setbacks.
#[derive(Clone, Copy)]
pub(crate) enum RecoveredError {
    UnreadableRequest,
    CompressorFailed,
    NoRetrieval,
    OriginalNotStored,
    HistoryNotWritten,
    NoteNotStored,
    ThinkingBound,
    ThinkingRemoved,
}

/// The label and the warning of each [`RecoveredError`], in the order of its variants.
const RECOVERED_ERRORS: [(&str, &str); 8] = [
    ("unreadable", "A request could not be read, and went upstream as it was"),
    ("compressor_failed", "The compressor failed, and the request went upstream as it was"),
    ("no_retrieval", "A request left the model no way to fetch, so nothing new was left out of it"),
    ("not_stored", "An original could not be stored, so nothing was left out of it"),
    ("history_not_written", "The history of savings could not be written"),
    ("note_not_stored", "What a later turn must know of this one could not be stored"),
    ("thinking_bound", "A conversation's thinking is bound to its unchanged prompt, so it goes upstream as it comes"),
    ("thinking_removed", "The provider refused a conversation's earlier thinking, so it goes on without that"),
];

/// How a call to the retrieval tool ended.
#[derive(Clone, Copy)]
pub(crate) enum FetchOutcome {
    Found,
    Gone,
    Malformed,
    Failed,
}

/// The label of each [`FetchOutcome`], in the order of its variants.
const FETCH_OUTCOMES: [&str; 4] = ["found", "gone", "malformed", "failed"];

impl Metrics {
    pub(crate) fn new(warn: fn(&str)) -> Metrics {
        Metrics { warn, counters: Mutex::default() }
    }

    /// Locks the counters. Every request needs them, so the guard must be dropped at once.
    pub(crate) fn counters(&self) -> MutexGuard<'_, Counters> {
        self.counters.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Counts an error, and warns if it is the first of its kind.
    pub(crate) fn report(&self, error: RecoveredError, cause: Option<&anyhow::Error>) {
        let mut counters = self.counters();
        counters.recovered_errors[error as usize] += 1;
        if counters.recovered_errors[error as usize] == 1 {
            drop(counters);
            let (_, warning) = RECOVERED_ERRORS[error as usize];
            let cause = cause.map(|cause| format!(": {cause:#}")).unwrap_or_default();
            (self.warn)(&format!("{warning}{cause}. /metrics counts any more of these."));
        }
    }

    pub(crate) fn count_fetch(&self, outcome: FetchOutcome) {
        self.counters().fetches[outcome as usize] += 1;
    }

    pub(crate) fn count_failure(&self, accepted_tokens: i64) {
        let failures = &mut self.counters().failures;
        failures.requests += 1;
        failures.tokens += accepted_tokens.try_into().unwrap_or(0);
    }

    pub(crate) fn prometheus_text(&self, store_bytes: Option<u64>) -> String {
        let Counters { requests, failures, rewriting_time, tally, fetches, recovered_errors } = &*self.counters();
        let failed_tokens = sample(failures.tokens);
        let rewriting_seconds = sample(rewriting_time.as_micros() as f64 / 1e6);
        let Tokens { before, after, retrieval } = tally.total();
        let tokens = samples_by("stage", &["before", "after", "retrieval"], &[before, after, retrieval]);
        let errors = samples_by("reason", &RECOVERED_ERRORS.map(|(label, _)| label), recovered_errors);
        let families = [
            ("requests_total", "Requests to a model.", sample(requests)),
            ("failed_requests_total", "Requests that got no whole answer.", sample(failures.requests)),
            (
                "failed_tokens_total",
                "Estimated input tokens that the upstream accepted for failed requests.",
                failed_tokens,
            ),
            ("rewriting_seconds_total", "Time spent compressing and storing.", rewriting_seconds),
            ("tokens_total", "Input tokens of the requests that were answered.", tokens),
            ("estimated_requests_total", "Requests whose tokens were estimated, under load.", sample(tally.estimated)),
            ("retrievals_total", "Calls to the retrieval tool.", samples_by("outcome", &FETCH_OUTCOMES, fetches)),
            ("setbacks_total", "Trouble that requests survived.", errors),
            ("store_bytes", "Size of the stored originals.", store_bytes.map(sample).unwrap_or_default()),
        ];
        let mut text = String::new();
        for (name, help, samples) in families {
            let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
            text += &format!("# HELP pressgauge_{name} {help}\n# TYPE pressgauge_{name} {kind}\n");
            text.extend(samples.iter().map(|sample| format!("pressgauge_{name}{sample}\n")));
        }
        text
    }
}

/// The one sample of a metric without labels. A sample is what follows the metric's name on its line.
fn sample(value: impl std::fmt::Display) -> Vec<String> {
    vec![format!(" {value}")]
}

/// The samples of a metric that has one value for each name of its label.
fn samples_by(label: &str, names: &[&str], values: &[impl std::fmt::Display]) -> Vec<String> {
    names.iter().zip(values).map(|(name, value)| format!("{{{label}=\"{name}\"}} {value}")).collect()
}

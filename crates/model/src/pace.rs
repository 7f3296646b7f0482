//! How long a model takes: learnt while it answers, and used to foretell a run.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use pressgauge_fetch::Cache;
use pressgauge_wire::{Digest, Request};

use crate::{DEFAULT_MAX_TOKENS, Freshness, Identity, Model};

/// The default model on two cores.
const DEFAULT_SECONDS_PER_WORK: f64 = 0.0013;
/// In a prompt of this length, a byte costs twice what it does in a short one.
const DOUBLING_BYTES: f64 = 4000.0;
const WORK_PER_REPLY_BYTE: f64 = 5.0;
/// For each token that a reply may have.
const EXPECTED_REPLY_BYTES: u64 = 2;
/// The first call includes loading the model.
const CALLS_BEFORE_SAVING: u32 = 8;

/// The calls that a list of requests will take, in that order.
#[derive(Default)]
pub struct Forecast {
    asked: HashSet<Digest>,
    meter: Meter,
    cached: u64,
}

/// Sums the work in successive prompts, of which a server reads only what differs from the last.
#[derive(Default)]
struct Meter {
    previous: String,
    calls: u32,
    work: f64,
}

pub(crate) struct Pace {
    file: PathBuf,
    measured: Mutex<(Meter, Duration)>,
}

impl Forecast {
    /// `wants_words` says that it will go to [`Model::ask_for_words`]. Without a model, nothing is taken to be cached.
    pub fn add(&mut self, request: &Request, wants_words: bool, freshness: Freshness, model: Option<&Model>) {
        let key = model
            .map_or_else(|| Digest::of(prompt(request)), |model| model.key(&model.body_wanting(request, wants_words)));
        match freshness {
            Freshness::Cached if !self.asked.insert(key) => {}
            Freshness::Cached if model.is_some_and(|model| model.answers.get(key).is_some()) => self.cached += 1,
            _ => self.add_unknown(request),
        }
    }

    /// Adds a request whose prompt is not known, as one that is like this and new.
    pub fn add_unknown(&mut self, like: &Request) {
        let most = like.settings.max_tokens.unwrap_or(DEFAULT_MAX_TOKENS).min(DEFAULT_MAX_TOKENS);
        self.meter.add(like, most * EXPECTED_REPLY_BYTES);
    }

    pub fn calls(&self) -> u64 {
        self.meter.calls.into()
    }

    /// The different prompts whose answers are in the cache.
    pub fn cached(&self) -> u64 {
        self.cached
    }

    /// The time for one lane, and whether it rests on this model's own pace.
    pub fn time(&self, model: Option<&Model>) -> (Duration, bool) {
        let learnt = model.and_then(|model| model.pace.seconds_per_work());
        let seconds = self.meter.work * learnt.unwrap_or(DEFAULT_SECONDS_PER_WORK);
        (Duration::try_from_secs_f64(seconds).unwrap_or_default(), learnt.is_some())
    }
}

impl Pace {
    pub(crate) fn of(identity: &Identity, cache: &Cache) -> Pace {
        let name = Digest::of_all([&identity.digest, &identity.server]).short();
        Pace { file: cache.path("pace/v1").join(name), measured: Mutex::default() }
    }

    pub(crate) fn learn(&self, request: &Request, reply: &str, taken: Duration) {
        let (meter, time) = &mut *self.measured.lock().unwrap_or_else(PoisonError::into_inner);
        meter.add(request, reply.len() as u64);
        *time += taken;
        if meter.calls >= CALLS_BEFORE_SAVING && meter.calls.is_power_of_two() {
            // It is only a hint.
            let _ = pressgauge_fetch::write_atomically(&self.file, (time.as_secs_f64() / meter.work).to_string());
        }
    }

    fn seconds_per_work(&self) -> Option<f64> {
        std::fs::read_to_string(&self.file).ok()?.parse().ok()
    }
}

impl Meter {
    fn add(&mut self, request: &Request, reply_bytes: u64) {
        let prompt = prompt(request);
        let shared = prompt.bytes().zip(self.previous.bytes()).take_while(|(a, b)| a == b).count();
        self.work += (prompt.len() - shared) as f64 * (1.0 + prompt.len() as f64 / DOUBLING_BYTES);
        self.work += reply_bytes as f64 * WORK_PER_REPLY_BYTE;
        (self.calls, self.previous) = (self.calls + 1, prompt);
    }
}

fn prompt(request: &Request) -> String {
    request.blocks.iter().flat_map(|block| [block.part.role(), &block.text]).collect()
}

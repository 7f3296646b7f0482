//! How long a model takes, which is learnt while it answers.

use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use pressgauge_protocol::{Digest, Request};
use pressgauge_support::{Cache, write_atomically};

use crate::ModelIdentity;

/// In a prompt of this length, a byte costs twice what it does in a short one.
const DOUBLING_BYTES: f64 = 4000.0;
const WORK_PER_REPLY_BYTE: f64 = 5.0;
/// The first call includes loading the model, so a pace is saved only after several.
const CALLS_BEFORE_SAVING: u32 = 8;

/// The seconds that one model takes for a unit of work, kept in the cache folder.
pub(crate) struct Pace {
    file: PathBuf,
    measured: Mutex<(WorkMeter, Duration)>,
}

/// Sums the work in successive prompts. A server reads only the part of each that differs from the one before.
#[derive(Default)]
pub(crate) struct WorkMeter {
    previous_prompt: String,
    pub(crate) calls: u32,
    pub(crate) work: f64,
}

impl Pace {
    pub(crate) fn of(identity: &ModelIdentity, cache: &Cache) -> Pace {
        let name = Digest::of_all([&identity.digest, &identity.server]).short();
        Pace { file: cache.path("pace/v1").join(name), measured: Mutex::default() }
    }

    pub(crate) fn learn(&self, request: &Request, reply: &str, taken: Duration) {
        let (meter, time) = &mut *self.measured.lock().unwrap_or_else(PoisonError::into_inner);
        meter.add(request, reply.len() as u64);
        *time += taken;
        if meter.calls >= CALLS_BEFORE_SAVING && meter.calls.is_power_of_two() {
            // The pace is only a hint for a dry run, so a failure to save it does no harm.
            let _ = write_atomically(&self.file, (time.as_secs_f64() / meter.work).to_string());
        }
    }

    pub(crate) fn seconds_per_work(&self) -> Option<f64> {
        std::fs::read_to_string(&self.file).ok()?.parse().ok()
    }
}

impl WorkMeter {
    pub(crate) fn add(&mut self, request: &Request, reply_bytes: u64) {
        let prompt = plain_prompt(request);
        let shared = prompt.bytes().zip(self.previous_prompt.bytes()).take_while(|(a, b)| a == b).count();
        self.work += (prompt.len() - shared) as f64 * (1.0 + prompt.len() as f64 / DOUBLING_BYTES);
        self.work += reply_bytes as f64 * WORK_PER_REPLY_BYTE;
        self.calls += 1;
        self.previous_prompt = prompt;
    }
}

/// The roles and texts of a request in a row, which is near enough to what a template makes of them.
pub(crate) fn plain_prompt(request: &Request) -> String {
    request.blocks.iter().flat_map(|block| [block.part.role(), &block.text]).collect()
}

//! The model calls and the time that a run would take.

use std::collections::HashSet;
use std::time::Duration;

use pressgauge_protocol::{Digest, Request};

use crate::model::DEFAULT_MAX_TOKENS;
use crate::pace::{WorkMeter, plain_prompt};
use crate::{DEFAULT_MODEL, Model, Question, bytes_of_pinned_model};

/// The pace of the default model on two cores.
const DEFAULT_SECONDS_PER_WORK: f64 = 0.0013;
/// A reply is expected to have this many bytes for each token that it may have.
const EXPECTED_REPLY_BYTES: u64 = 2;

/// Says what a forecast of the time rests on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PaceSource {
    /// The model's own pace in an earlier run.
    LastRun,
    /// The default model's pace, slowed in proportion to the size of a pinned model.
    Size,
    /// The default model's pace, since nothing is known of this model.
    DefaultModel,
}

/// Adds up the calls that a list of questions will take, in the order in which they are added.
pub struct Forecast<'a> {
    /// Without a model, no answer is taken to be in the cache.
    model: Option<&'a Model>,
    asked: HashSet<Digest>,
    meter: WorkMeter,
    /// The number of different prompts whose answers are in the cache.
    pub cached_answers: u64,
}

impl<'a> Forecast<'a> {
    pub fn new(model: Option<&'a Model>) -> Forecast<'a> {
        Forecast { model, asked: HashSet::new(), meter: WorkMeter::default(), cached_answers: 0 }
    }

    pub fn add(&mut self, question: Question<'_>) {
        let key = match self.model {
            Some(model) => model.cache_key(&model.chat_body(question)),
            None => Digest::of(plain_prompt(question.request)),
        };
        if !self.asked.insert(key) {
            return;
        }
        match self.model.and_then(|model| model.answers.get(key)) {
            Some(_) => self.cached_answers += 1,
            None => self.add_uncached(question.request),
        }
    }

    /// Adds a call that the cache will not answer, with a prompt like that of `request`.
    pub fn add_uncached(&mut self, request: &Request) {
        let most_tokens = request.settings.max_tokens.unwrap_or(DEFAULT_MAX_TOKENS).min(DEFAULT_MAX_TOKENS);
        self.meter.add(request, most_tokens * EXPECTED_REPLY_BYTES);
    }

    pub fn calls(&self) -> u64 {
        self.meter.calls.into()
    }

    /// The time that the calls take on one lane. The model's name counts only if its pace has never been measured.
    pub fn time(&self, model_name: &str) -> (Duration, PaceSource) {
        let learnt = self.model.and_then(|model| model.pace.seconds_per_work());
        let sizes = bytes_of_pinned_model(model_name).zip(bytes_of_pinned_model(DEFAULT_MODEL));
        let (seconds_per_work, source) = match (learnt, sizes) {
            (Some(learnt), _) => (learnt, PaceSource::LastRun),
            (None, Some((own, default))) => (DEFAULT_SECONDS_PER_WORK * own as f64 / default as f64, PaceSource::Size),
            (None, None) => (DEFAULT_SECONDS_PER_WORK, PaceSource::DefaultModel),
        };
        (Duration::try_from_secs_f64(self.meter.work * seconds_per_work).unwrap_or_default(), source)
    }
}

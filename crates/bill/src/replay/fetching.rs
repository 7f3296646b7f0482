//! Stands in for a model that fetches exactly when its recorded action needs something that was left out.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use async_trait::async_trait;
use itertools::Itertools;
use pressgauge_backend::{Answer, Backend, Question, Retrieval};
use pressgauge_protocol::{Block, Part, Reply, Request};

use super::step::SentStep;

pub(super) struct FetchingWhatIsNeeded {
    pub(super) step: Arc<SentStep>,
    pub(super) retrieval: Option<Retrieval>,
    pub(super) has_fetched: AtomicBool,
}

impl FetchingWhatIsNeeded {
    /// Lists the markers in the observations from which something is missing.
    fn needed_markers(&self, retrieval: &Retrieval, arrived: &Request) -> Vec<String> {
        let sent = &self.step.request;
        let sources = Vec::from_iter(self.step.missing_from(arrived).iter().map(|need| need.source).unique());
        let has_same_layout = arrived.blocks.iter().filter(|block| block.part == Part::User).count()
            == sent.blocks.iter().filter(|block| block.part == Part::User).count();
        let in_place_of = |source: &usize| -> Vec<&Block> {
            let part = &sent.blocks[*source].part;
            let mut alike = arrived.blocks.iter().filter(|block| block.part == *part);
            // A result is known by its call, and a message by its place among the others.
            match part {
                Part::User if has_same_layout => {
                    Vec::from_iter(alike.nth(sent.blocks[..*source].iter().filter(|block| block.part == *part).count()))
                }
                _ => alike.collect(),
            }
        };
        let own = retrieval.markers(&Request {
            blocks: sources.iter().flat_map(in_place_of).cloned().collect(),
            ..Request::default()
        });
        // Where the observation is gone altogether, any marker may stand for it.
        if sources.iter().any(|source| in_place_of(source).is_empty()) { retrieval.markers(arrived) } else { own }
    }
}

#[async_trait]
impl Backend for FetchingWhatIsNeeded {
    async fn answer(&self, Question { request, .. }: Question<'_>) -> Result<Answer> {
        let can_fetch =
            |retrieval: &&Retrieval| !self.has_fetched.load(Ordering::Relaxed) && retrieval.can_be_called_in(request);
        if let Some(retrieval) = self.retrieval.as_ref().filter(can_fetch) {
            let calls = Vec::from_iter(
                self.needed_markers(retrieval, request).iter().map(|marker| retrieval.call_for_all(request, marker)),
            );
            if !calls.is_empty() {
                self.has_fetched.store(true, Ordering::Relaxed);
                return Ok(Answer::Fetch(Reply { calls, ..Reply::default() }));
            }
        }
        Ok(Answer::Scripted(self.step.scripted_reply(self.retrieval.as_ref())))
    }
}

//! A back end that decides, in the model's place, when to fetch what a proxy left out.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;
use async_trait::async_trait;
use pressgauge_protocol::{Part, Reply, Request, ToolCall};

use crate::{Answer, Backend, Question, Retrieval};

/// Says whether the markers of a request are to be fetched. It decides whether to fetch, and never what.
pub type FetchPolicy = Arc<dyn Fn(&Request) -> bool + Send + Sync>;

/// Calls the retrieval tool once for each marker, if its policy says so. Otherwise another back end answers.
pub struct Fetching {
    retrieval: Retrieval,
    should_fetch: FetchPolicy,
    fetched_markers: Mutex<HashSet<String>>,
    answerer: Arc<dyn Backend>,
    has_refused: Arc<AtomicBool>,
}

impl Fetching {
    /// `has_refused` is set once the model has asked for a fetch that it then did not get.
    pub fn new(
        retrieval: Retrieval,
        should_fetch: FetchPolicy,
        answerer: Arc<dyn Backend>,
        has_refused: Arc<AtomicBool>,
    ) -> Fetching {
        Fetching { retrieval, should_fetch, fetched_markers: Mutex::default(), answerer, has_refused }
    }

    /// Where nothing is left to fetch, a refusal withholds nothing.
    fn has_unfetched_marker(&self, request: &Request) -> bool {
        let fetched = self.fetched_markers.lock().unwrap_or_else(PoisonError::into_inner);
        self.retrieval.can_be_called_in(request)
            && self.retrieval.markers(request).iter().any(|marker| !fetched.contains(marker))
    }

    fn calls_for_new_markers(&self, request: &Request) -> Vec<ToolCall> {
        if !self.retrieval.can_be_called_in(request) || !(self.should_fetch)(request) {
            return Vec::new();
        }
        let mut fetched = self.fetched_markers.lock().unwrap_or_else(PoisonError::into_inner);
        let new_markers = self.retrieval.markers(request).into_iter().filter(|marker| fetched.insert(marker.clone()));
        new_markers.map(|marker| self.retrieval.call_for(request, &marker)).collect()
    }
}

#[async_trait]
impl Backend for Fetching {
    async fn answer(&self, question: Question<'_>) -> Result<Answer> {
        let calls = self.calls_for_new_markers(question.request);
        if !calls.is_empty() {
            return Ok(Answer::Fetch(Reply { calls, ..Reply::default() }));
        }
        let tool = &self.retrieval.tool;
        let answer = self.answerer.answer(question).await?;
        if !matches!(&answer, Answer::FromModel { reply, .. } if reply.calls.iter().any(|call| call.name == *tool)) {
            return Ok(answer);
        }
        // The model reads the proxy's tool like any other, and has called it. Fetching is not its choice here, so it is
        // asked again without the tool, and must answer from what it has.
        if self.has_unfetched_marker(question.request) {
            self.has_refused.store(true, Ordering::Relaxed);
        }
        let mut without_tool = question.request.clone();
        without_tool.blocks.retain(|block| block.part != Part::Definition { tool: tool.clone() });
        let mut answer = self.answerer.answer(Question { request: &without_tool, ..question }).await?;
        if let Answer::FromModel { reply, .. } = &mut answer {
            reply.calls.retain(|call| call.name != *tool);
        }
        Ok(answer)
    }
}

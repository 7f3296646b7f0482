//! A back end that shows the model the retrieval tool which a proxy expects its client to have.
//!
//! Without the tool the model could not fetch, and the proxy would be blamed for answers that the harness withheld.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use pressgauge_protocol::{Block, Edits};

use crate::{Answer, Backend, Question, RawRequest, Retrieval};

pub struct OfferingRetrieval {
    pub retrieval: Retrieval,
    pub answerer: Arc<dyn Backend>,
}

#[async_trait]
impl Backend for OfferingRetrieval {
    async fn answer(&self, question: Question<'_>) -> Result<Answer> {
        let Some(tool) = self.retrieval.client_tool_for(question.request) else {
            return self.answerer.answer(question).await;
        };
        let body = question.raw.and_then(|raw| body_with_tool(raw, &tool));
        let raw = question.raw.map(|raw| RawRequest { body: body.as_deref().unwrap_or(raw.body), ..raw });
        let mut request = question.request.clone();
        request.blocks.insert(0, tool);
        self.answerer.answer(Question { request: &request, raw, ..question }).await
    }
}

/// A provider is sent the bytes, and not the blocks.
fn body_with_tool(raw: RawRequest<'_>, tool: &Block) -> Option<Vec<u8>> {
    let mut edits = Edits::default();
    raw.dialect.outline(raw.body).ok()?.add_tool(&mut edits, tool);
    edits.apply(raw.body)
}

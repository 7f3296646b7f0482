//! A back end that spends the model's time only on a prompt that a proxy has changed.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use pressgauge_protocol::Request;

use crate::{Answer, Backend, Question};

pub struct WhenChanged {
    /// The request as the client sent it.
    pub original: Request,
    pub if_changed: Arc<dyn Backend>,
    pub otherwise: Arc<dyn Backend>,
}

#[async_trait]
impl Backend for WhenChanged {
    async fn answer(&self, question: Question<'_>) -> Result<Answer> {
        let is_changed = question.request.blocks != self.original.blocks;
        if is_changed { &self.if_changed } else { &self.otherwise }.answer(question).await
    }
}

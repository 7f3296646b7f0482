//! A back end that follows a list of replies.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::Result;
use async_trait::async_trait;
use pressgauge_protocol::Reply;

use crate::{Answer, Backend, Question};

/// Gives its replies in order, one to a request, and leaves all later requests to another back end.
pub struct Scripted {
    replies: Vec<Reply>,
    requests_seen: AtomicUsize,
    afterwards: Arc<dyn Backend>,
}

impl Scripted {
    pub fn new(replies: Vec<Reply>, afterwards: Arc<dyn Backend>) -> Scripted {
        Scripted { replies, requests_seen: AtomicUsize::new(0), afterwards }
    }
}

#[async_trait]
impl Backend for Scripted {
    async fn answer(&self, question: Question<'_>) -> Result<Answer> {
        match self.replies.get(self.requests_seen.fetch_add(1, Ordering::Relaxed)) {
            Some(reply) => Ok(Answer::Scripted(reply.clone())),
            None => self.afterwards.answer(question).await,
        }
    }
}

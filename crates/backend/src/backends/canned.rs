//! The back end of a run without a model.

use anyhow::Result;
use async_trait::async_trait;
use pressgauge_protocol::Reply;

use crate::{Answer, Backend, Question};

/// Gives one reply to every request. Where traffic is replayed, that is the reply which was recorded.
pub struct Canned(pub Reply);

#[async_trait]
impl Backend for Canned {
    async fn answer(&self, _: Question<'_>) -> Result<Answer> {
        Ok(Answer::Scripted(self.0.clone()))
    }
}

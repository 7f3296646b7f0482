//! A back end whose reply is worked out from the request by code, as that of a scripted agent is.

use anyhow::Result;
use async_trait::async_trait;
use pressgauge_protocol::{Reply, Request};

use crate::{Answer, Backend, Question};

pub struct Deciding<F>(pub F);

#[async_trait]
impl<F: Fn(&Request) -> Reply + Send + Sync> Backend for Deciding<F> {
    async fn answer(&self, question: Question<'_>) -> Result<Answer> {
        Ok(Answer::Scripted(self.0(question.request)))
    }
}

//! The seam between the stub and whatever answers for it.

use anyhow::Result;
use async_trait::async_trait;

use crate::{Answer, Model, Question};

/// Answers the requests that reach the stub.
#[async_trait]
pub trait Backend: Send + Sync {
    /// Gives the answer to one request. An error is the back end's own failure, and never counts against a proxy.
    async fn answer(&self, question: Question<'_>) -> Result<Answer>;

    /// The model that this back end serves, which says what it can do. A back end that follows a script has none.
    fn model(&self) -> Option<&Model> {
        None
    }
}

//! The ways in which the forwarder can change a request.

use anyhow::Result;
use pressgauge_protocol::Dialect;

use crate::{Control, filter, truncate};

/// What a proxy does to each request that asks a model.
#[derive(Debug, Clone, PartialEq)]
pub enum Rewrite {
    Passthrough,
    /// Blindly keeps this percentage of the context.
    Truncate(u8),
    /// Keeps the first half of the question, and all else.
    CutQuestion,
    Control(Control),
    /// Pipes each tool result through a program.
    Filter(Vec<String>),
    /// Pipes the whole body through a program.
    FilterRequest(Vec<String>),
}

impl Rewrite {
    /// Returns the new body, or `None` if the body is to be sent as it is. A body that cannot be read is left for
    /// the upstream to judge.
    pub(crate) async fn apply(&self, dialect: Dialect, body: &[u8]) -> Result<Option<Vec<u8>>> {
        let request = if *self == Rewrite::Passthrough { None } else { dialect.read_request(body).ok() };
        Ok(match (self, request) {
            (Rewrite::Passthrough, _) | (_, None) => None,
            (Rewrite::Truncate(percent), Some(request)) => truncate::edits(&request, *percent).apply(body),
            (Rewrite::CutQuestion, Some(request)) => truncate::half_of_question(&request).apply(body),
            (Rewrite::Control(control), Some(request)) => control.applied_to_body(&request, body),
            (Rewrite::Filter(program), Some(request)) => filter::edits(&request, program, dialect).await?.apply(body),
            (Rewrite::FilterRequest(program), Some(_)) => Some(filter::pipe(program, body, dialect).await?),
        })
    }
}

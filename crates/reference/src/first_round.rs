//! Rewrites a client's request and sends it, and recovers where the provider refuses its thinking blocks.
//!
//! Anthropic binds a thinking block to the prompt that produced it. The proxy writes a conversation alike on
//! every turn, but it may have joined halfway or run at another level before. Such a conversation goes on
//! as the client wrote it, or failing that without its old thinking. A refused request costs nothing.

use std::borrow::Cow;
use std::time::Instant;

use axum::http::request::Parts;
use axum::http::{HeaderValue, StatusCode, header};
use bytes::Bytes;
use pressgauge_forward::{Client, ErrorReply, decoded, read_whole};
use pressgauge_protocol::{Dialect, Undecodable};

use crate::context::ClientContext;
use crate::count::{Precision, RequestBodies};
use crate::metrics::RecoveredError;
use crate::rewrite::{Rewritten, rewrite};
use crate::store::Tally;
use crate::thinking::Recovery;

/// A request as the client sent it.
pub(crate) struct ClientRequest {
    pub(crate) context: ClientContext,
    pub(crate) client: Client,
    pub(crate) dialect: Dialect,
    pub(crate) head: Parts,
    pub(crate) body: Bytes,
}

pub(crate) struct FirstRound {
    pub(crate) reply: reqwest::Response,
    /// The request as it went upstream, or `None` if it could not be read and went as it came.
    pub(crate) forwarded: Option<ForwardedRequest>,
}

pub(crate) struct ForwardedRequest {
    pub(crate) head: Parts,
    pub(crate) bodies: RequestBodies,
    /// The estimated tokens of the first round.
    pub(crate) estimate: Tally,
    pub(crate) rewritten: Rewritten,
}

impl ClientRequest {
    /// Sends the compressed request. If the provider refuses its thinking blocks, this tries each recovery in turn.
    pub(crate) async fn send(&self) -> Result<FirstRound, ErrorReply> {
        let round = self.attempt(None).await?;
        let Some(ForwardedRequest { rewritten, .. }) = &round.forwarded else { return Ok(round) };
        if rewritten.thinking_signatures.is_empty() || round.reply.status() != StatusCode::BAD_REQUEST {
            return Ok(round);
        }
        // The refusal is copied, because the client gets it if no recovery works.
        let mut refusal = axum::http::Response::new(Bytes::new());
        *refusal.status_mut() = round.reply.status();
        *refusal.headers_mut() = round.reply.headers().clone();
        *refusal.body_mut() = read_whole(round.reply).await?;
        if decoded(refusal.headers(), refusal.body()).is_ok_and(|body| self.dialect.refuses_bound_thinking(&body)) {
            for recovery in rewritten.possible_recoveries() {
                let retry = self.attempt(Some(recovery)).await?;
                if retry.reply.status().is_success() {
                    let signatures = rewritten.thinking_signatures.clone();
                    self.context.run_blocking(move |context| recovery.remember(context, &signatures)).await?;
                }
                // A conversation that only fitted when it was compressed may be refused for its size.
                if !matches!(retry.reply.status(), StatusCode::BAD_REQUEST | StatusCode::PAYLOAD_TOO_LARGE) {
                    return Ok(retry);
                }
            }
        }
        Ok(FirstRound { reply: refusal.into(), forwarded: round.forwarded })
    }

    async fn attempt(&self, recovery: Option<Recovery>) -> Result<FirstRound, ErrorReply> {
        let mut head = self.head.clone();
        if let Some(recovery) = recovery {
            extend_idempotency_key(&mut head, recovery.name());
        }
        let Some((sent, mut rewritten)) = self.decode_and_rewrite(recovery).await? else {
            return Ok(FirstRound { reply: self.client.send(&head, self.body.clone()).await?, forwarded: None });
        };
        if rewritten.body.is_some() {
            head.headers.remove(header::CONTENT_ENCODING);
        }
        if rewritten.is_streamed {
            // The reply's events must be read as they pass, if only to see whether it ends well.
            head.headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        }
        let forwarded = rewritten.body.clone().unwrap_or(sent.clone());
        let bodies = RequestBodies { dialect: self.dialect, sent, forwarded, follow_ups: Vec::new() };
        let (to_estimate, request) = (bodies.clone(), std::mem::take(&mut rewritten.sent));
        let estimate = move |_: &ClientContext| {
            to_estimate.tally(&request, to_estimate.read_if_changed().as_ref(), Precision::Estimated)
        };
        let estimating = self.context.run_blocking(estimate);
        let sending = self.client.send(&head, rewritten.body.clone().unwrap_or(self.body.clone()));
        let (reply, estimate) = tokio::join!(sending, estimating);
        let forwarded = ForwardedRequest { head, bodies, estimate: estimate.unwrap_or_default(), rewritten };
        Ok(FirstRound { reply: reply?, forwarded: Some(forwarded) })
    }

    /// Returns the decoded body with its rewrite, or `None` if the request must go upstream as it is.
    async fn decode_and_rewrite(&self, recovery: Option<Recovery>) -> Result<Option<(Bytes, Rewritten)>, ErrorReply> {
        let (dialect, headers, body) = (self.dialect, self.head.headers.clone(), self.body.clone());
        let work = move |context: &ClientContext| {
            let sent = match decoded(&headers, &body)? {
                Cow::Owned(sent) => sent.into(),
                Cow::Borrowed(_) => body.clone(),
            };
            let rewritten = rewrite(context, dialect, &sent, recovery).or(Err(Undecodable::Unreadable))?;
            Ok((sent, rewritten))
        };
        let started = Instant::now();
        let outcome = self.context.run_blocking(work).await;
        let metrics = &self.context.reference.metrics;
        metrics.counters().rewriting_time += started.elapsed();
        match outcome {
            Ok(Ok(rewritten)) => return Ok(Some(rewritten)),
            Ok(Err(Undecodable::TooLarge)) => return Err(ErrorReply::too_large()),
            Ok(Err(Undecodable::Unreadable)) => metrics.report(RecoveredError::UnreadableRequest, None),
            Err(_) => metrics.report(RecoveredError::CompressorFailed, None),
        }
        Ok(None)
    }
}

/// Gives a changed request a key of its own. Under the same key, a gateway would repeat its last reply.
pub(crate) fn extend_idempotency_key(head: &mut Parts, suffix: &str) {
    if let Some(key) = head.headers.get_mut("idempotency-key")
        && let Ok(extended) = HeaderValue::from_bytes(&[key.as_bytes(), b"-", suffix.as_bytes()].concat())
    {
        *key = extended;
    }
}

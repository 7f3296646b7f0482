//! Rewrites a client's request and sends it, and recovers where the provider refuses its thinking blocks.
//!
//! Anthropic binds a thinking block to the prompt that produced it. The proxy writes a conversation alike on
//! every turn, but it may have joined halfway or run at another level before. Such a conversation goes on
//! as the client wrote it, or failing that without its old thinking. A refused request costs nothing.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Instant;

use axum::http::{HeaderValue, StatusCode, header, request::Parts};
use bytes::Bytes;
use pressgauge_store::{Owner, Tally};
use pressgauge_wire::Dialect;

use super::Reference;
use super::count::{Bodies, Precision};
use super::metrics::Setback;
use super::rewrite::Rewritten;
use super::thinking::Recovery;
use crate::encoding::{Undecodable, decoded};
use crate::listen::Refused;
use crate::upstream::{Client, read_whole};

const CREDENTIAL_HEADERS: [&str; 5] =
    ["authorization", "x-api-key", "api-key", "x-goog-api-key", "ocp-apim-subscription-key"];

/// A request as the client sent it.
pub(super) struct Incoming {
    pub(super) reference: Arc<Reference>,
    pub(super) client: Client,
    pub(super) dialect: Dialect,
    pub(super) owner: Option<Owner>,
    head: Parts,
    body: Bytes,
}

pub(super) struct FirstRound {
    pub(super) reply: reqwest::Response,
    /// `None` if the request could not be read, and went upstream as it came.
    pub(super) forwarded: Option<Forwarded>,
}

/// A request as it went upstream.
pub(super) struct Forwarded {
    pub(super) head: Parts,
    pub(super) bodies: Bodies,
    pub(super) estimate: Tally,
    pub(super) rewritten: Rewritten,
}

impl Incoming {
    pub(super) fn new(reference: Arc<Reference>, client: Client, dialect: Dialect, head: Parts, body: Bytes) -> Self {
        let owner = reference.store.as_ref().map(|store| store.owner(credentials(&head)));
        Incoming { reference, client, dialect, owner, head, body }
    }

    pub(super) async fn send(&self) -> Result<FirstRound, Refused> {
        let FirstRound { reply, forwarded } = self.attempt(None).await?;
        let signatures = forwarded.as_ref().map(|forwarded| forwarded.rewritten.thinking.clone()).unwrap_or_default();
        if signatures.is_empty() || reply.status() != StatusCode::BAD_REQUEST {
            return Ok(FirstRound { reply, forwarded });
        }
        let mut refusal = axum::http::Response::new(Bytes::new());
        (*refusal.status_mut(), *refusal.headers_mut()) = (reply.status(), reply.headers().clone());
        *refusal.body_mut() = read_whole(reply).await?;
        let is_about_thinking =
            decoded(refusal.headers(), refusal.body()).is_ok_and(|body| self.dialect.refuses_bound_thinking(&body));
        let recoveries = forwarded.as_ref().filter(|_| is_about_thinking).map(Forwarded::recoveries);
        for recovery in recoveries.unwrap_or_default() {
            let round = self.attempt(Some(recovery)).await?;
            if round.reply.status().is_success() {
                let (owner, signatures) = (self.owner.clone(), signatures.clone());
                self.reference.work(move |reference| reference.remember(owner.as_ref(), &signatures, recovery)).await?;
            }
            // A conversation that only fitted when it was compressed may be refused for its size.
            if !matches!(round.reply.status(), StatusCode::BAD_REQUEST | StatusCode::PAYLOAD_TOO_LARGE) {
                return Ok(round);
            }
        }
        Ok(FirstRound { reply: refusal.into(), forwarded })
    }

    async fn attempt(&self, recovery: Option<Recovery>) -> Result<FirstRound, Refused> {
        let mut head = self.head.clone();
        if let Some(recovery) = recovery {
            extend_idempotency_key(&mut head, recovery.name());
        }
        let Some((sent, rewritten)) = self.rewrite(recovery).await? else {
            return Ok(FirstRound { reply: self.client.send(&head, self.body.clone()).await?, forwarded: None });
        };
        if rewritten.body.is_some() {
            head.headers.remove(header::CONTENT_ENCODING);
        }
        if rewritten.is_streamed {
            // Its events must be read as they pass, if only to see whether it ends well.
            head.headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        }
        let forwarded = rewritten.body.clone().unwrap_or(sent.clone());
        let bodies = Bodies { dialect: self.dialect, sent, forwarded, follow_ups: Vec::new() };
        let estimated = bodies.clone();
        let estimating = self.reference.work(move |_| estimated.tally(Precision::Estimated));
        let sending = self.client.send(&head, rewritten.body.clone().unwrap_or(self.body.clone()));
        let (reply, estimate) = tokio::join!(sending, estimating);
        let forwarded = Forwarded { head, bodies, estimate: estimate.unwrap_or_default(), rewritten };
        Ok(FirstRound { reply: reply?, forwarded: Some(forwarded) })
    }

    /// The decoded body and what became of it; `None` if it is to go upstream as it is.
    async fn rewrite(&self, recovery: Option<Recovery>) -> Result<Option<(Bytes, Rewritten)>, Refused> {
        let (dialect, owner, started) = (self.dialect, self.owner.clone(), Instant::now());
        let (headers, body) = (self.head.headers.clone(), self.body.clone());
        let work = move |reference: &Reference| {
            let sent = match decoded(&headers, &body)? {
                Cow::Owned(sent) => sent.into(),
                Cow::Borrowed(_) => body.clone(),
            };
            let rewritten = reference.rewrite(dialect, &sent, owner.as_ref(), recovery);
            rewritten.map(|rewritten| (sent, rewritten)).or(Err(Undecodable::Unreadable))
        };
        let (done, metrics) = (self.reference.work(work).await, &self.reference.metrics);
        metrics.rewritten(started.elapsed());
        match done {
            Ok(Ok(rewritten)) => return Ok(Some(rewritten)),
            Ok(Err(Undecodable::TooLarge)) => return Err(Refused::too_large()),
            Ok(Err(Undecodable::Unreadable)) => metrics.note(Setback::Unreadable, None),
            Err(_) => metrics.note(Setback::CompressorFailed, None),
        }
        Ok(None)
    }
}

impl Forwarded {
    /// What is worth trying once this request's thinking was refused, with the least loss first.
    fn recoveries(&self) -> Vec<Recovery> {
        let as_sent = self.rewritten.body.is_some().then_some(Recovery::AsSent);
        let without_thinking = self.rewritten.may_remove_thinking.then_some(Recovery::WithoutThinking);
        as_sent.into_iter().chain(without_thinking).collect()
    }
}

/// Under the same key, a gateway would answer a different body with the last reply again.
pub(super) fn extend_idempotency_key(head: &mut Parts, suffix: &str) {
    if let Some(key) = head.headers.get_mut("idempotency-key")
        && let Ok(extended) = HeaderValue::from_bytes(&[key.as_bytes(), b"-", suffix.as_bytes()].concat())
    {
        *key = extended;
    }
}

/// One key is one owner, in whichever dialect's header it comes.
fn credentials(head: &Parts) -> Vec<&[u8]> {
    let values = CREDENTIAL_HEADERS.iter().flat_map(|name| head.headers.get_all(*name)).map(HeaderValue::as_bytes);
    let pairs = head.uri.query().unwrap_or_default().split('&').filter_map(|pair| pair.split_once('='));
    let in_query = pairs.filter(|(name, _)| pressgauge_wire::is_secret_name(name)).map(|(_, value)| value.as_bytes());
    let mut keys: Vec<&[u8]> =
        values.map(|value| value.strip_prefix(b"Bearer ").unwrap_or(value)).chain(in_query).collect();
    keys.dedup();
    keys
}

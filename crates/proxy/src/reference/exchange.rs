//! One client's request from its first reply on: sent again for as long as the model fetches, and booked
//! once it is answered.

use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use axum::body::Body;
use axum::http::{HeaderMap, HeaderValue, header, request::Parts};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures_util::stream;
use pressgauge_store::{Owner, Tally};
use pressgauge_wire::{EventSplitter, MAX_BODY_BYTES, Relay};

use super::count::{Bodies, DEFINITIONS, Precision};
use super::first_round::{FirstRound, Forwarded, Incoming, extend_idempotency_key};
use super::{Reference, retrieval};
use crate::encoding::decoded;
use crate::forward::passed_on;
use crate::listen::Refused;
use crate::upstream::{Client, end_to_end, read_whole};

/// Further exchanges for one request. In the last, the model must answer.
const MAX_FOLLOW_UPS: usize = 4;

/// A request that the upstream has accepted. If it is dropped before it was booked, it counts as failed.
struct Exchange {
    reference: Arc<Reference>,
    client: Client,
    head: Parts,
    owner: Option<Owner>,
    relay: Relay,
    offers_retrieval: bool,
    bodies: Bodies,
    first_estimate: Tally,
    is_booked: bool,
}

pub(super) async fn run(incoming: Incoming) -> Result<Response, Refused> {
    let metrics = incoming.reference.metrics.clone();
    metrics.requested();
    let FirstRound { reply, forwarded } = incoming.send().await.inspect_err(|_| metrics.failed(0))?;
    if !reply.status().is_success() {
        metrics.failed(0);
        return Ok(passed_on(reply));
    }
    let Some(Forwarded { head, bodies, estimate, rewritten }) = forwarded else { return Ok(passed_on(reply)) };

    let Incoming { reference, client, dialect, owner, .. } = incoming;
    let user_agent = head.headers.get(header::USER_AGENT).and_then(|agent| agent.to_str().ok());
    let relay = Relay::new(dialect, retrieval::TOOL).for_user_agent(user_agent.unwrap_or_default());
    let (offers_retrieval, first_estimate) = (rewritten.offers_retrieval, estimate.clone());
    let mut exchange =
        Exchange { reference, client, head, owner, relay, offers_retrieval, bodies, first_estimate, is_booked: false };
    let is_of_type = |kind: &str| {
        reply.headers().get(header::CONTENT_TYPE).is_some_and(|own| own.as_bytes().starts_with(kind.as_bytes()))
    };
    let is_stream = is_of_type("text/event-stream") || (rewritten.is_streamed && !is_of_type("application/json"));
    // A reply without a length may be kept alive with white space, which the client must get in time.
    let is_ready = reply.content_length().is_some_and(|length| length <= MAX_BODY_BYTES as u64);
    if !is_stream && (offers_retrieval || is_ready) {
        return Ok(exchange.whole(reply).await?);
    }
    let mut response = if offers_retrieval { exchange.spliced(reply) } else { exchange.watched(reply, is_stream) };
    add_counters(response.headers_mut(), &estimate);
    Ok(response)
}

fn add_counters(headers: &mut HeaderMap, estimate: &Tally) {
    let tokens = estimate.total();
    headers.insert("x-pressgauge-tokens-before", tokens.before.into());
    headers.insert("x-pressgauge-tokens-after", tokens.after.into());
    headers.insert("x-pressgauge-tokens-saved", tokens.saved().into());
    headers.insert("x-pressgauge-counts", HeaderValue::from_static("estimated"));
}

impl Exchange {
    /// Reads each round to its end before the client gets anything.
    async fn whole(&mut self, mut reply: reqwest::Response) -> Result<Response> {
        loop {
            let (status, mut headers) = (reply.status(), end_to_end(reply.headers().clone()));
            let body = read_whole(reply).await?;
            let mut changed = None;
            match decoded(&headers, &body).ok().filter(|_| status.is_success()) {
                Some(body) if self.offers_retrieval => changed = self.relay.reply(&body),
                Some(body) => self.relay.watch_reply(&body),
                None => {}
            }
            self.store_notes().await?;
            if !self.relay.awaited().is_empty() {
                reply = self.follow_up().await?;
                continue;
            }
            if changed.is_some() {
                headers.remove(header::CONTENT_ENCODING);
                headers.remove(header::CONTENT_LENGTH);
            }
            if self.relay.is_answered() {
                add_counters(&mut headers, &self.estimate());
                if let Some(total) = self.relay.total_usage().and_then(|total| HeaderValue::try_from(total).ok()) {
                    headers.insert("x-pressgauge-usage-total", total);
                }
            }
            self.book(self.relay.is_answered());
            return Ok((status, headers, Body::from(changed.map_or(body, Bytes::from))).into_response());
        }
    }

    /// Passes on each byte as it arrives, and reads along only to learn how the reply ends.
    fn watched(self, reply: reqwest::Response, is_stream: bool) -> Response {
        let (status, headers) = (reply.status(), end_to_end(reply.headers().clone()));
        let flow = (self, reply, EventSplitter::default(), Vec::new());
        let chunks = stream::try_unfold(flow, move |(mut exchange, mut reply, mut splitter, mut whole)| async move {
            let Some(chunk) = exchange.next_chunk(&mut reply).await? else {
                match is_stream {
                    true => exchange.relay.watch_event(splitter.rest()),
                    false => exchange.relay.watch_reply(&decoded(reply.headers(), &whole).unwrap_or_default()),
                }
                exchange.book(exchange.relay.is_answered());
                return Ok::<_, anyhow::Error>(None);
            };
            if whole.len().max(splitter.rest().len()) <= MAX_BODY_BYTES {
                match is_stream {
                    true => splitter.feed(&chunk).iter().for_each(|event| exchange.relay.watch_event(event)),
                    false => whole.extend_from_slice(&chunk),
                }
            }
            exchange.book_if_decided();
            Ok(Some((chunk, (exchange, reply, splitter, whole))))
        });
        (status, headers, Body::from_stream(chunks)).into_response()
    }

    /// Joins the streams of all rounds into one.
    fn spliced(self, reply: reqwest::Response) -> Response {
        let (status, mut headers) = (reply.status(), end_to_end(reply.headers().clone()));
        headers.remove(header::CONTENT_LENGTH);
        let flow = Some((self, reply, EventSplitter::default()));
        let events = stream::try_unfold(flow, async |flow| {
            let Some((mut exchange, mut reply, mut splitter)) = flow else { return Ok::<_, anyhow::Error>(None) };
            let chunk = exchange.next_chunk(&mut reply).await?;
            let events =
                chunk.as_ref().map(|chunk| splitter.feed(chunk)).unwrap_or_else(|| vec![splitter.rest().to_vec()]);
            let mut shown: Vec<u8> = events.into_iter().flat_map(|event| exchange.relay.event(event)).collect();
            exchange.store_notes().await?;
            exchange.book_if_decided();
            if splitter.rest().len() > MAX_BODY_BYTES {
                bail!("the upstream sent an event without an end");
            }
            let flow = match chunk {
                Some(_) => Some((exchange, reply, splitter)),
                None => match exchange.next_round_in_stream().await {
                    Ok(reply) => reply.map(|reply| (exchange, reply, EventSplitter::default())),
                    Err(event) => {
                        // Half an event would swallow the error that follows it.
                        shown = event.into_bytes();
                        None
                    }
                },
            };
            Ok(Some((Bytes::from(shown), flow)))
        });
        (status, headers, Body::from_stream(events)).into_response()
    }

    async fn next_chunk(&mut self, reply: &mut reqwest::Response) -> Result<Option<Bytes>> {
        Ok(reply.chunk().await.map_err(reqwest::Error::without_url).inspect_err(|_| self.book(false))?)
    }

    /// The reply that follows a stream which has ended, if the model awaits results. The status has gone
    /// to the client already, so a failure must become an event.
    async fn next_round_in_stream(&mut self) -> Result<Option<reqwest::Response>, String> {
        let dialect = self.bodies.dialect;
        let failed = |error: anyhow::Error| dialect.stream_error(&format!("{error:#}"));
        let (is_answered, is_awaiting) = (self.relay.is_answered(), !self.relay.awaited().is_empty());
        if !is_answered && !self.relay.has_failed() && (is_awaiting || !self.bodies.follow_ups.is_empty()) {
            return Err(failed(anyhow!("the upstream's stream ended before its reply did")));
        }
        if !is_awaiting {
            self.book(is_answered);
            return Ok(None);
        }
        let reply = self.follow_up().await.map_err(failed)?;
        let status = reply.status();
        if status.is_success() {
            return Ok(Some(reply));
        }
        let refusal = read_whole(reply).await.map_err(failed)?;
        let unknown =
            || failed(anyhow!("the upstream answered {}: {}", status.as_u16(), String::from_utf8_lossy(&refusal)));
        Err(dialect.stream_error_from(&refusal).unwrap_or_else(unknown))
    }

    async fn follow_up(&mut self) -> Result<reqwest::Response> {
        let (calls, owner) = (self.relay.awaited().to_vec(), self.owner.clone());
        let fetch_all = move |reference: &Reference| {
            let arguments = calls.iter().map(|call| serde_json::from_str(&call.arguments).unwrap_or_default());
            let fetched = arguments.map(|arguments| reference.fetch(owner.as_ref(), &arguments));
            fetched.map(|fetched| (fetched.text, fetched.source.unwrap_or_else(|| DEFINITIONS.to_owned()))).unzip()
        };
        let (results, sources): (Vec<String>, Vec<String>) = self.reference.work(fetch_all).await?;
        let previous = self.bodies.follow_ups.last().map_or(&self.bodies.forwarded, |(body, _)| body);
        let body = Bytes::from(self.relay.follow_up(
            previous,
            &results,
            self.bodies.follow_ups.len() + 1 >= MAX_FOLLOW_UPS,
        )?);
        extend_idempotency_key(&mut self.head, "r");
        let reply = self.client.send(&self.head, body.clone()).await?;
        self.bodies.follow_ups.extend(reply.status().is_success().then_some((body, sources)));
        Ok(reply)
    }

    async fn store_notes(&mut self) -> Result<()> {
        let (notes, owner) = (self.relay.take_notes(), self.owner.clone());
        if notes.is_empty() {
            return Ok(());
        }
        self.reference.work(move |reference| reference.add_notes(owner.as_ref(), notes)).await
    }

    /// The tokens of all rounds that the upstream has accepted.
    fn estimate(&self) -> Tally {
        let mut estimate = self.first_estimate.clone();
        self.bodies.add_follow_ups(&mut estimate, Precision::Estimated);
        estimate
    }

    /// A client may hang up and exit as soon as it has the last event, so the booking comes before that.
    fn book_if_decided(&mut self) {
        if self.relay.is_over() || self.relay.has_failed() {
            self.book(self.relay.is_over());
        }
    }

    /// Only the first call counts. A request without an answer saved nothing, because it must be sent again.
    fn book(&mut self, is_answered: bool) {
        if std::mem::replace(&mut self.is_booked, true) {
            return;
        }
        let estimate = self.estimate();
        match is_answered {
            true => self.reference.ledger.count(self.bodies.clone(), estimate),
            false => self.reference.metrics.failed(estimate.total().after + estimate.total().retrieval),
        }
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        self.book(self.relay.is_answered() && self.relay.awaited().is_empty());
    }
}

//! One client's request: compressed, sent, and sent again for as long as the model fetches.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, anyhow, bail};
use axum::body::Body;
use axum::http::{HeaderMap, HeaderValue, header, request::Parts};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures_util::stream;
use pressgauge_store::{Owner, Tally};
use pressgauge_wire::{Dialect, EventSplitter, MAX_BODY_BYTES, Relay};

use super::count::{Bodies, DEFINITIONS, Precision};
use super::metrics::Setback;
use super::rewrite::Rewritten;
use super::{Reference, retrieval};
use crate::encoding::{Undecodable, decoded};
use crate::forward::passed_on;
use crate::listen::Refused;
use crate::upstream::{Client, end_to_end};

/// Further exchanges for one request. In the last, the model must answer.
const MAX_FOLLOW_UPS: usize = 4;
const CREDENTIAL_HEADERS: [&str; 5] =
    ["authorization", "x-api-key", "api-key", "x-goog-api-key", "ocp-apim-subscription-key"];

/// It is booked when dropped, however it ended.
struct Exchange {
    reference: Arc<Reference>,
    client: Client,
    head: Parts,
    owner: Option<Owner>,
    relay: Relay,
    bodies: Bodies,
    /// Of the first exchange; `None` unless the upstream accepted it, since a refused request costs nothing.
    estimate: Option<Tally>,
}

pub(super) async fn run(
    reference: Arc<Reference>,
    client: Client,
    dialect: Dialect,
    mut head: Parts,
    body: Bytes,
) -> Result<Response, Refused> {
    let owner = reference.store.as_ref().map(|store| store.owner(credentials(&head)));
    let Some((sent, rewritten)) = rewrite(&reference, dialect, &head.headers, &body, owner.clone()).await? else {
        return Ok(passed_on(client.send(&head, body).await?));
    };
    let forwarded = rewritten.body.map(Bytes::from);
    if forwarded.is_some() {
        head.headers.remove(header::CONTENT_ENCODING);
    }
    if rewritten.offers_retrieval && rewritten.is_streamed {
        // Its events must be read as they pass.
        head.headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
    }
    let bodies = Bodies { dialect, forwarded: forwarded.clone().unwrap_or(sent.clone()), sent, follow_ups: Vec::new() };
    let estimated = bodies.clone();
    let estimating = reference.work(move |_| estimated.tally(Precision::Estimated));
    let (reply, estimate) = tokio::join!(client.send(&head, forwarded.unwrap_or(body)), estimating);
    let (reply, estimate) = (reply?, estimate.unwrap_or_default());

    let (is_accepted, relay) = (reply.status().is_success(), Relay::new(dialect, retrieval::TOOL));
    let mut exchange =
        Exchange { reference, client, head, owner, relay, bodies, estimate: is_accepted.then(|| estimate.clone()) };
    let is_of_type = |kind: &str| {
        reply.headers().get(header::CONTENT_TYPE).is_some_and(|own| own.as_bytes().starts_with(kind.as_bytes()))
    };
    let is_stream = is_of_type("text/event-stream") || (rewritten.is_streamed && !is_of_type("application/json"));
    let (mut response, estimate) = match rewritten.offers_retrieval && is_accepted {
        false => (passed_on(reply), estimate),
        true if is_stream => (exchange.stream(reply), estimate),
        true => (exchange.whole(reply).await?, exchange.estimate_so_far().unwrap_or(estimate)),
    };
    add_counters(response.headers_mut(), &estimate);
    Ok(response)
}

/// The decoded body and what became of it; `None` if it is to go upstream as it is.
async fn rewrite(
    reference: &Arc<Reference>,
    dialect: Dialect,
    headers: &HeaderMap,
    body: &Bytes,
    owner: Option<Owner>,
) -> Result<Option<(Bytes, Rewritten)>, Refused> {
    let (headers, body, started) = (headers.clone(), body.clone(), Instant::now());
    let work = move |reference: &Reference| {
        let sent = match decoded(&headers, &body)? {
            Cow::Owned(sent) => sent.into(),
            Cow::Borrowed(_) => body.clone(),
        };
        reference
            .rewrite(dialect, &sent, owner.as_ref())
            .map(|rewritten| (sent, rewritten))
            .or(Err(Undecodable::Unreadable))
    };
    let done = reference.work(work).await;
    reference.metrics.rewritten(started.elapsed());
    match done {
        Ok(Ok(rewritten)) => return Ok(Some(rewritten)),
        Ok(Err(Undecodable::TooLarge)) => return Err(Refused::too_large()),
        Ok(Err(Undecodable::Unreadable)) => reference.metrics.note(Setback::Unreadable, None),
        Err(_) => reference.metrics.note(Setback::CompressorFailed, None),
    }
    Ok(None)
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

fn add_counters(headers: &mut HeaderMap, estimate: &Tally) {
    let tokens = estimate.total();
    headers.insert("x-pressgauge-tokens-before", tokens.before.into());
    headers.insert("x-pressgauge-tokens-after", tokens.after.into());
    headers.insert("x-pressgauge-tokens-saved", tokens.saved().into());
    headers.insert("x-pressgauge-counts", HeaderValue::from_static("estimated"));
}

impl Exchange {
    async fn whole(&mut self, mut reply: reqwest::Response) -> Result<Response> {
        loop {
            let (status, mut headers) = (reply.status(), end_to_end(reply.headers().clone()));
            let body = read(reply).await?;
            let changed =
                decoded(&headers, &body).ok().filter(|_| status.is_success()).and_then(|body| self.relay.reply(&body));
            self.store_notes().await?;
            if !self.relay.awaited().is_empty() {
                reply = self.follow_up().await?;
                continue;
            }
            if changed.is_some() {
                headers.remove(header::CONTENT_ENCODING);
                headers.remove(header::CONTENT_LENGTH);
            }
            return Ok((status, headers, Body::from(changed.map_or(body, Bytes::from))).into_response());
        }
    }

    fn stream(self, reply: reqwest::Response) -> Response {
        let (status, mut headers) = (reply.status(), end_to_end(reply.headers().clone()));
        headers.remove(header::CONTENT_LENGTH);
        let flow = Some((self, reply, EventSplitter::default()));
        let events = stream::try_unfold(flow, async |flow| {
            let Some((mut exchange, mut reply, mut splitter)) = flow else { return Ok::<_, anyhow::Error>(None) };
            let chunk = reply.chunk().await.map_err(reqwest::Error::without_url)?;
            let events =
                chunk.as_ref().map(|chunk| splitter.feed(chunk)).unwrap_or_else(|| vec![splitter.rest().to_vec()]);
            let mut shown: Vec<u8> = events.into_iter().flat_map(|event| exchange.relay.event(event)).collect();
            exchange.store_notes().await?;
            if splitter.rest().len() > MAX_BODY_BYTES {
                bail!("the upstream sent an event without an end");
            }
            let flow = match chunk {
                Some(_) => Some((exchange, reply, splitter)),
                None if exchange.relay.awaited().is_empty() => None,
                None => match exchange.follow_up_in_stream().await {
                    Ok(reply) => Some((exchange, reply, EventSplitter::default())),
                    Err(event) => {
                        shown.extend(event.bytes());
                        None
                    }
                },
            };
            Ok(Some((Bytes::from(shown), flow)))
        });
        (status, headers, Body::from_stream(events)).into_response()
    }

    /// The status has gone to the client already, so a refusal must become an event.
    async fn follow_up_in_stream(&mut self) -> Result<reqwest::Response, String> {
        let dialect = self.bodies.dialect;
        let failed = |error: anyhow::Error| dialect.stream_error(&format!("{error:#}"));
        let reply = self.follow_up().await.map_err(failed)?;
        let status = reply.status();
        if status.is_success() {
            return Ok(reply);
        }
        let refusal = read(reply).await.map_err(failed)?;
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
        // Under the same key, a gateway would give the last round's reply again.
        if let Some(key) = self.head.headers.get_mut("idempotency-key") {
            *key = HeaderValue::from_bytes(&[key.as_bytes(), b"-r"].concat())?;
        }
        let reply = self.client.send(&self.head, body.clone()).await?;
        self.bodies.follow_ups.extend(reply.status().is_success().then_some((body, sources)));
        Ok(reply)
    }

    async fn store_notes(&mut self) -> Result<()> {
        let notes = self.relay.take_notes();
        let Some((store, owner)) = self.reference.store.clone().zip(self.owner.clone()).filter(|_| !notes.is_empty())
        else {
            return Ok(());
        };
        let add = move |reference: &Reference| {
            if let Err(error) = notes.iter().try_for_each(|(subject, note)| store.add_note(&owner, subject, note)) {
                reference.metrics.note(Setback::NotStored, Some(&error));
            }
        };
        self.reference.work(add).await
    }

    fn estimate_so_far(&self) -> Option<Tally> {
        let mut estimate = self.estimate.clone()?;
        self.bodies.add_follow_ups(&mut estimate, Precision::Estimated);
        Some(estimate)
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        if let Some(estimate) = self.estimate_so_far() {
            self.reference.ledger.count(self.bodies.clone(), estimate);
        }
    }
}

async fn read(reply: reqwest::Response) -> Result<Bytes> {
    let chunks = futures_util::TryStreamExt::map_err(reply.bytes_stream(), reqwest::Error::without_url);
    axum::body::to_bytes(Body::from_stream(chunks), MAX_BODY_BYTES).await.context("cannot read the upstream's reply")
}

//! Takes a request from the upstream's first reply to the client's answer.
//!
//! A round is one request to the upstream with its reply. While the model calls the retrieval tool, the proxy
//! answers the calls in follow-up rounds that the client does not see. The request is booked when it ends.

use anyhow::{Result, anyhow};
use async_stream::try_stream;
use axum::body::Body;
use axum::http::{HeaderMap, HeaderValue, header};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures_util::Stream;
use pressgauge_compress::Level;
use pressgauge_forward::{Client, ErrorReply, decoded, read_whole, stream_to_client, without_hop_by_hop_headers};
use pressgauge_protocol::{EventSplitter, MAX_BODY_BYTES, Relay};

use crate::context::ClientContext;
use crate::count::{FollowUp, Precision, TOOL_DEFINITIONS_SOURCE};
use crate::first_round::{ClientRequest, FirstRound, ForwardedRequest, extend_idempotency_key};
use crate::receipts::Receipts;
use crate::retrieval;
use crate::store::Tally;

/// The most rounds that may follow the first. In the last of them, the model must answer.
const MAX_FOLLOW_UPS: usize = 4;

/// Sends a request upstream, for as many rounds as it takes, and returns the reply for the client.
pub(crate) async fn answer(request: ClientRequest) -> Result<Response, ErrorReply> {
    let metrics = &request.context.reference.metrics;
    metrics.counters().requests += 1;
    let FirstRound { reply, forwarded } = request.send().await.inspect_err(|_| metrics.count_failure(0))?;
    if !reply.status().is_success() {
        metrics.count_failure(0);
        return Ok(stream_to_client(reply));
    }
    let Some(forwarded) = forwarded else { return Ok(stream_to_client(reply)) };

    let content_type = reply.headers().get(header::CONTENT_TYPE).map(HeaderValue::as_bytes).unwrap_or_default();
    let is_stream = content_type.starts_with(b"text/event-stream")
        || (forwarded.rewritten.is_streamed && !content_type.starts_with(b"application/json"));
    // A reply without a length may be kept alive with white space, which the client must get in time.
    let is_complete = reply.content_length().is_some_and(|length| length <= MAX_BODY_BYTES as u64);
    let offers_retrieval = forwarded.rewritten.offers_retrieval;

    let user_agent = forwarded.head.headers.get(header::USER_AGENT).and_then(|agent| agent.to_str().ok());
    let relay = Relay::new(request.dialect, retrieval::TOOL_NAME).for_user_agent(user_agent.unwrap_or_default());
    let receipts = Receipts::new(request.context.time);
    let rounds =
        Rounds { context: request.context, client: request.client, forwarded, relay, receipts, is_booked: false };
    if !is_stream && (offers_retrieval || is_complete) {
        return Ok(rounds.buffer_replies(reply).await?);
    }
    let (status, mut headers) = (reply.status(), without_hop_by_hop_headers(reply.headers().clone()));
    add_token_headers(&mut headers, &rounds.forwarded.estimate);
    let body = if offers_retrieval {
        headers.remove(header::CONTENT_LENGTH);
        Body::from_stream(rounds.join_streams(reply))
    } else {
        Body::from_stream(rounds.pass_through(reply, is_stream))
    };
    Ok((status, headers, body).into_response())
}

/// The rounds of a request that the upstream has accepted. Dropping them books the request, however it ended.
struct Rounds {
    context: ClientContext,
    client: Client,
    forwarded: ForwardedRequest,
    relay: Relay,
    receipts: Receipts,
    is_booked: bool,
}

impl Rounds {
    /// Reads each round's reply to its end before the client gets anything.
    async fn buffer_replies(mut self, mut reply: reqwest::Response) -> Result<Response> {
        loop {
            let (status, mut headers) = (reply.status(), without_hop_by_hop_headers(reply.headers().clone()));
            let mut body = read_whole(reply).await?;
            if status.is_success()
                && let Ok(decoded) = decoded(&headers, &body)
            {
                self.receipts.read(&decoded);
                if !self.forwarded.rewritten.offers_retrieval {
                    self.relay.watch_reply(&decoded);
                } else if let Some(changed) = self.relay.reply(&decoded) {
                    body = changed.into();
                    headers.remove(header::CONTENT_ENCODING);
                    headers.remove(header::CONTENT_LENGTH);
                }
            }
            self.store_notes().await?;
            if !self.relay.awaited().is_empty() {
                reply = self.send_follow_up().await?;
                continue;
            }
            if self.relay.is_answered() {
                add_token_headers(&mut headers, &self.estimate());
                if let Some(total) = self.relay.total_usage().and_then(|total| HeaderValue::try_from(total).ok()) {
                    headers.insert("x-pressgauge-usage-total", total);
                }
            }
            self.book(self.relay.is_answered());
            return Ok((status, headers, Body::from(body)).into_response());
        }
    }

    /// Passes on each byte as it arrives, and reads along only to learn how the reply ends.
    fn pass_through(mut self, mut reply: reqwest::Response, is_stream: bool) -> impl Stream<Item = Result<Bytes>> {
        let (mut splitter, mut body) = (EventSplitter::default(), Vec::new());
        try_stream! {
            while let Some(chunk) = self.next_chunk(&mut reply).await? {
                if is_stream && splitter.rest().len() <= MAX_BODY_BYTES {
                    splitter.feed(&chunk).iter().for_each(|event| self.watch_event(event));
                } else if !is_stream && body.len() <= MAX_BODY_BYTES {
                    body.extend_from_slice(&chunk);
                }
                self.book_if_decided();
                yield chunk;
            }
            if is_stream {
                self.watch_event(splitter.rest());
            } else {
                let decoded = decoded(reply.headers(), &body).unwrap_or_default();
                self.receipts.read(&decoded);
                self.relay.watch_reply(&decoded);
            }
            self.book(self.relay.is_answered());
        }
    }

    fn watch_event(&mut self, event: &[u8]) {
        self.receipts.read(event);
        self.relay.watch_event(event);
    }

    /// Joins the event streams of all rounds into one.
    fn join_streams(mut self, mut reply: reqwest::Response) -> impl Stream<Item = Result<Vec<u8>>> {
        try_stream! {
            let ending = loop {
                let mut splitter = EventSplitter::default();
                while let Some(chunk) = self.next_chunk(&mut reply).await? {
                    let for_client = self.relay_events(splitter.feed(&chunk)).await?;
                    if splitter.rest().len() > MAX_BODY_BYTES {
                        Err(anyhow!("the upstream sent an event without an end"))?;
                    }
                    yield for_client;
                }
                let rest = self.relay_events(vec![splitter.rest().to_vec()]).await?;
                match self.next_streamed_round().await {
                    Ok(Some(next_reply)) => reply = next_reply,
                    Ok(None) => break rest,
                    // The rest is not sent, because half an event would swallow the error that follows it.
                    Err(error_event) => break error_event.into_bytes(),
                }
                yield rest;
            };
            // The request must be booked before the client sees the end.
            drop(self);
            yield ending;
        }
    }

    /// Returns what the client is to get in place of these events.
    async fn relay_events(&mut self, events: Vec<Vec<u8>>) -> Result<Vec<u8>> {
        events.iter().for_each(|event| self.receipts.read(event));
        let for_client = events.into_iter().flat_map(|event| self.relay.event(event)).collect();
        self.store_notes().await?;
        self.book_if_decided();
        Ok(for_client)
    }

    async fn next_chunk(&mut self, reply: &mut reqwest::Response) -> Result<Option<Bytes>> {
        Ok(reply.chunk().await.map_err(reqwest::Error::without_url).inspect_err(|_| self.book(false))?)
    }

    /// Returns the reply that follows a stream which has ended, if the model awaits results. The status has gone
    /// to the client already, so the error is an event to send in the stream.
    async fn next_streamed_round(&mut self) -> Result<Option<reqwest::Response>, String> {
        let dialect = self.forwarded.bodies.dialect;
        let error_event = |error: anyhow::Error| dialect.stream_error(&format!("{error:#}"));
        let awaits_results = !self.relay.awaited().is_empty();
        let is_cut_off = !self.relay.is_answered() && !self.relay.has_failed();
        if is_cut_off && (awaits_results || !self.forwarded.bodies.follow_ups.is_empty()) {
            return Err(error_event(anyhow!("the upstream's stream ended before its reply did")));
        }
        if !awaits_results {
            self.book(self.relay.is_answered());
            return Ok(None);
        }
        let reply = self.send_follow_up().await.map_err(error_event)?;
        if reply.status().is_success() {
            return Ok(Some(reply));
        }
        let (status, refusal) = (reply.status().as_u16(), read_whole(reply).await.map_err(error_event)?);
        let quoted = || error_event(anyhow!("the upstream answered {status}: {}", String::from_utf8_lossy(&refusal)));
        Err(dialect.stream_error_from(&refusal).unwrap_or_else(quoted))
    }

    /// Fetches what the model has called for, and sends it upstream.
    async fn send_follow_up(&mut self) -> Result<reqwest::Response> {
        let calls = self.relay.awaited().to_vec();
        let (dialect, sent) = (self.forwarded.bodies.dialect, self.forwarded.bodies.sent.clone());
        let fetch_all = move |context: &ClientContext| {
            let is_stored = context.reference.settings.level != Level::Agent;
            let at_hand = if is_stored { Vec::new() } else { dialect.read_request(&sent).unwrap_or_default().blocks };
            let arguments = calls.iter().map(|call| serde_json::from_str(&call.arguments).unwrap_or_default());
            let fetched = arguments.map(|arguments| retrieval::fetch(context, &arguments, &at_hand));
            fetched.map(|fetched| (fetched.text, fetched.source.unwrap_or(TOOL_DEFINITIONS_SOURCE.to_owned()))).unzip()
        };
        let (results, sources): (Vec<String>, Vec<String>) = self.context.run_blocking(fetch_all).await?;
        let ForwardedRequest { head, bodies, .. } = &mut self.forwarded;
        let previous = bodies.follow_ups.last().map_or(&bodies.forwarded, |follow_up| &follow_up.body);
        let is_last = bodies.follow_ups.len() + 1 >= MAX_FOLLOW_UPS;
        let body = Bytes::from(self.relay.follow_up(previous, &results, is_last)?);
        extend_idempotency_key(head, "r");
        let reply = self.client.send(head, body.clone()).await?;
        if reply.status().is_success() {
            bodies.follow_ups.push(FollowUp { body, sources });
            self.receipts.begin_round();
        }
        Ok(reply)
    }

    async fn store_notes(&mut self) -> Result<()> {
        let notes = self.relay.take_notes();
        if notes.is_empty() {
            return Ok(());
        }
        self.context.run_blocking(move |context| _ = context.add_notes(notes)).await
    }

    /// Estimates the tokens of all rounds that the upstream has accepted.
    fn estimate(&self) -> Tally {
        let mut estimate = self.forwarded.estimate.clone();
        self.forwarded.bodies.add_follow_ups(&mut estimate, Precision::Estimated);
        estimate
    }

    /// Books the request if its outcome is known. A client may hang up and exit as soon as it has the last event,
    /// so the booking must come before that event is sent.
    fn book_if_decided(&mut self) {
        if self.relay.is_over() || self.relay.has_failed() {
            self.book(self.relay.is_over());
        }
    }

    /// Counts the request as answered or as failed; only the first call has an effect. A request without an answer
    /// saved nothing, because it must be sent again.
    fn book(&mut self, is_answered: bool) {
        if std::mem::replace(&mut self.is_booked, true) {
            return;
        }
        let estimate = self.estimate();
        if is_answered {
            self.context.reference.ledger.add(
                self.forwarded.bodies.clone(),
                std::mem::take(&mut self.receipts),
                estimate,
            );
        } else {
            self.context.reference.metrics.count_failure(estimate.total().after + estimate.total().retrieval);
        }
    }
}

impl Drop for Rounds {
    fn drop(&mut self) {
        self.book(self.relay.is_answered() && self.relay.awaited().is_empty());
    }
}

fn add_token_headers(headers: &mut HeaderMap, estimate: &Tally) {
    let tokens = estimate.total();
    headers.insert("x-pressgauge-tokens-before", tokens.before.into());
    headers.insert("x-pressgauge-tokens-after", tokens.after.into());
    headers.insert("x-pressgauge-tokens-saved", tokens.saved().into());
    headers.insert("x-pressgauge-counts", HeaderValue::from_static("estimated"));
}

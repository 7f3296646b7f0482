//! Sends a probe's input through the proxy, and says what the model would read.

use std::collections::HashMap;
use std::sync::LazyLock;

use anyhow::{Result, anyhow};
use itertools::Itertools;
use pressgauge_harness::{ArmPlan, Host, ProxyUnderTest, StepTrace};
use pressgauge_protocol::{Block, Digest, Layer, Part, Reply, Request, ToolCall, compare};
use pressgauge_stub::{Exchange, Script};
use pressgauge_tasks::Case;
use regex::{Captures, Regex};

use crate::ProbePlan;
use crate::document::Document;
use crate::input::{RequestFrame, Route};
use crate::outcome::{Fault, Outcome};
use crate::samples::{Sampler, Shape};

/// A probe gives up after this many refusals, since each may have cost a restart or a time limit.
const MAX_REFUSALS: u32 = 30;
const MAX_LONE_FETCHES: usize = 8;
pub(super) const REPLY: &str = "Done.";

pub(super) struct Prober<'a> {
    pub(super) proxy: ProxyUnderTest<'a>,
    pub(super) plan: &'a ProbePlan,
    /// What the probe that is running has found so far.
    pub(super) outcome: Outcome,
    pub(super) route: Route,
    /// One input in this many is tried.
    pub(super) stride: usize,
    last_refusal: Option<Fault>,
    refusals: u32,
    /// What arrived for each request is remembered, since a proxy that caches replies lets a request through only once.
    seen: HashMap<Digest, Request>,
}

/// What reached the upstream for one case.
#[derive(Debug, Clone)]
pub(super) struct Arrival {
    pub(super) case: Case,
    pub(super) sent: Request,
    pub(super) request: Request,
}

/// What the model got for one marker, or why it got nothing.
pub(super) type Fetched = Result<String, String>;

impl<'a> Prober<'a> {
    /// Fails unless the proxy passes a plain request on.
    pub(super) async fn start(arm: &'a ArmPlan, host: &'a Host, plan: &'a ProbePlan) -> Result<Prober<'a>> {
        let mut prober = Prober::on(ProxyUnderTest::start(arm, host).await?, plan);
        let passed = prober.send_plain_request(plan.main_route()).await;
        passed.map_err(|fault| anyhow!("the proxy `{}` cannot be probed: {}", arm.arm(), fault.summary))?;
        prober.take_outcome();
        Ok(prober)
    }

    pub(super) fn on(proxy: ProxyUnderTest<'a>, plan: &'a ProbePlan) -> Prober<'a> {
        let (route, outcome) = (plan.main_route(), Outcome::default());
        Prober { proxy, plan, outcome, route, stride: 1, last_refusal: None, refusals: 0, seen: HashMap::new() }
    }

    /// Whether the input of this number is sent on the current route. Each route leaves out other inputs.
    pub(super) fn tries(&self, number: usize) -> bool {
        (number + self.route.dialect as usize).is_multiple_of(self.stride)
    }

    pub(super) fn take_outcome(&mut self) -> Outcome {
        self.refusals = 0;
        self.seen.clear();
        std::mem::take(&mut self.outcome)
    }

    pub(super) async fn send_plain_request(&mut self, route: Route) -> Result<(), Fault> {
        let payload = format!(r#"{{"ready": {}}}"#, self.proxy.requests_sent());
        self.deliver(RequestFrame::numbered(route, 0).case(&payload)).await.map(drop)
    }

    /// Gives the routes whose dialect the proxy speaks at all, and a note on the others.
    pub(super) async fn routes_it_speaks(&mut self, mut routes: Vec<Route>) -> (Vec<Route>, Vec<String>) {
        let mut notes = Vec::new();
        for dialect in routes.iter().map(|route| route.dialect).dedup().collect_vec() {
            if dialect != self.route.dialect && self.send_plain_request(Route { dialect, stream: false }).await.is_err()
            {
                routes.retain(|route| route.dialect != dialect);
                notes.push(format!("It does not speak {dialect}, which was not probed."));
            }
        }
        (routes, notes)
    }

    /// Sends a case as a client would, with its lead-in turn.
    pub(super) async fn deliver(&mut self, case: Case) -> Result<Arrival, Fault> {
        if let Some(fault) = self.last_refusal.clone().filter(|_| self.refusals >= MAX_REFUSALS) {
            return Err(fault);
        }
        // One probe of a slow proxy can take half an hour, and a log gets its line only on an advance.
        self.proxy.host().cache.progress().advance(0);
        if let Some(turn) = case.lead_in() {
            self.proxy.send(case.dialect, &turn.request, Script::saying(turn.reply)).await;
        }
        let trace = self.proxy.send(case.dialect, &case.request, Script::saying(Reply::text(REPLY))).await;
        self.arrival(case, &trace).inspect_err(|fault| {
            self.refusals += if trace.is_hang() { MAX_REFUSALS / 2 } else { 1 };
            self.last_refusal = Some(fault.clone());
        })
    }

    pub(super) fn arrival(&mut self, case: Case, trace: &StepTrace) -> Result<Arrival, Fault> {
        // A refusal hides whatever the probe was looking for, so it is a kind of fault of its own.
        let refused = |cause| Fault::new("refused", format!("it failed on a valid request: {cause}"), [case.clone()]);
        trace.reply(case.dialect).map_err(refused)?;
        let sent = case.dialect.read_request(case.request.as_bytes()).map_err(|error| refused(error.to_string()))?;
        let digest = Digest::of(&case.request);
        let exchanges = trace.exchanges().iter().filter(|exchange| exchange.dialect == Some(case.dialect));
        let request = match exchanges.max_by_key(|exchange| exchange.body.len()) {
            Some(exchange) => {
                let request = case.dialect.read_request(&exchange.body).map_err(|error| refused(error.to_string()))?;
                let layer = compare((case.request.as_bytes(), &sent), (&exchange.body, &request)).layer;
                self.outcome.inputs += 1;
                self.outcome.changed_inputs += u64::from(layer >= Layer::ContentAdded);
                self.seen.insert(digest, request.clone());
                request
            }
            None if let Some(request) = self.seen.get(&digest) => request.clone(),
            None => return Err(refused(format!("no {} request reached the upstream", case.dialect))),
        };
        Ok(Arrival { case, sent, request })
    }

    /// Restarts the proxy, or else notes that it cannot be restarted and gives `false`.
    pub(super) async fn restart(&mut self) -> Result<bool> {
        let is_restarted = self.proxy.restart().await?;
        self.outcome
            .notes
            .extend((!is_restarted).then(|| "It cannot be restarted from here, so that was not tried.".to_owned()));
        Ok(is_restarted)
    }

    /// Makes a list of records that the proxy has not seen.
    pub(super) fn new_records(&self, size: usize) -> Document {
        Sampler::new(self.plan.seed, "transparency", self.proxy.requests_sent()).document(Shape::Records, size, 0)
    }

    pub(super) fn markers(&self, arrival: &Arrival) -> Vec<String> {
        self.proxy.retrieval().map(|retrieval| retrieval.markers(&arrival.request)).unwrap_or_default()
    }

    /// Gives all that a model can get back by fetching every marker.
    pub(super) async fn retrievable(&mut self, arrival: &Arrival) -> String {
        let markers = self.markers(arrival);
        self.fetch(arrival, &markers).await.into_iter().flatten().join("\n")
    }

    /// Sends the case again, to a model that asks for these markers.
    pub(super) async fn fetch(&mut self, arrival: &Arrival, markers: &[String]) -> Vec<Fetched> {
        let mut fetched = self.fetch_together(arrival, markers).await;
        // A proxy may answer only one call to a turn.
        let failed = fetched.iter_mut().zip(markers).filter(|(fetched, _)| fetched.is_err() && markers.len() > 1);
        for (slot, marker) in failed.take(MAX_LONE_FETCHES) {
            *slot = self.fetch_together(arrival, std::slice::from_ref(marker)).await.swap_remove(0);
        }
        fetched
    }

    async fn fetch_together(&mut self, arrival: &Arrival, markers: &[String]) -> Vec<Fetched> {
        let retrieval = self.proxy.retrieval().filter(|retrieval| retrieval.can_be_called_in(&arrival.request));
        let Some(retrieval) = retrieval.filter(|_| !markers.is_empty()) else {
            return vec![Err("the model is offered no tool for it".to_owned()); markers.len()];
        };
        let calls: Vec<_> = markers.iter().map(|marker| retrieval.call_for_all(&arrival.request, marker)).collect();
        let script =
            Script::saying(Reply::text(REPLY)).starting_with(vec![Reply { calls: calls.clone(), ..Reply::default() }]);
        let dialect = arrival.case.dialect;
        let trace = self.proxy.send(dialect, &arrival.case.request, script).await;
        let reply = trace.reply(dialect);
        let later = trace.exchanges().iter().skip(1).filter_map(Exchange::request);
        let later: Vec<_> = later.flat_map(|request| request.joined_blocks()).collect();
        let mut fetched = Vec::new();
        for (call, marker) in calls.iter().zip(markers) {
            let result = later.iter().find(|block| matches!(&block.part, Part::Result { id, .. } if *id == call.id));
            // A proxy may also put the content back in its place.
            let results = later.iter().filter(|block| markers.len() == 1 && matches!(block.part, Part::Result { .. }));
            let restored =
                results.filter(|block| !arrival.request.blocks.contains(block)).map(|block| &block.text).join("");
            fetched.push(match (result, &reply) {
                (Some(result), _) => Ok(result.text.clone()),
                (None, Ok(reply)) if reply.calls.iter().any(|passed| passed.id == call.id) => {
                    self.redeem_as_client(&arrival.case, call, marker).await
                }
                (None, _) if !restored.is_empty() => Ok(restored),
                (None, Ok(_)) => Err("the call is never answered".to_owned()),
                (None, Err(cause)) => Err(format!("the request fails: {cause}")),
            });
        }
        fetched
    }

    /// Gives what the model reads of an original that the client has fetched. The client's next request passes through
    /// the proxy too, which may shorten the original again.
    async fn redeem_as_client(&mut self, case: &Case, call: &ToolCall, marker: &str) -> Fetched {
        let original =
            self.proxy.redeem(marker).await.ok_or("the call is passed on to the client, which has no such tool")??;
        let mut request = case.read().map_err(|error| error.to_string())?;
        request.blocks.extend([Block::call(call), Block::result(call, &original)]);
        let body = case.dialect.write_request(&request).map_err(|error| error.to_string())?;
        let trace = self.proxy.send(case.dialect, &body, Script::saying(Reply::text(REPLY))).await;
        trace.reply(case.dialect).map_err(|cause| format!("the request with what was fetched fails: {cause}"))?;
        let arrived = trace.exchanges().last().and_then(Exchange::request).unwrap_or_default().joined_blocks();
        let is_its_result = |block: &&Block| matches!(&block.part, Part::Result { id, .. } if *id == call.id);
        let read = arrived.iter().find(|block| block.text == original).or_else(|| arrived.iter().find(is_its_result));
        read.map(|block| block.text.clone()).ok_or_else(|| "what was fetched does not reach the model".to_owned())
    }

    /// Sends a payload, and gives what the model reads of it, without the marker ids and hashes that set any two
    /// requests apart and tell a model nothing.
    pub(super) async fn view(&mut self, frame: &RequestFrame, payload: &str) -> Result<(Arrival, String), Fault> {
        let arrival = self.deliver(frame.case(payload)).await?;
        let view = self.masked(&arrival, &arrival.text().replace(&frame.nonce(payload), ""));
        Ok((arrival, view))
    }

    pub(super) fn masked(&self, arrival: &Arrival, text: &str) -> String {
        static HASH: LazyLock<Regex> =
            LazyLock::new(|| pressgauge_support::pattern(r"\b[0-9a-f][0-9a-f-]{6,62}[0-9a-f]\b"));
        let text = match self.proxy.retrieval() {
            Some(retrieval) => retrieval.marker.replace_all(text, "#"),
            None => text.into(),
        };
        // An identifier of the payload is no hash, even if its dashes are gone.
        let sent = std::cell::LazyCell::new(|| arrival.case.request.replace('-', ""));
        let mask = |found: &Captures<'_>| {
            let is_hash =
                found[0].contains(|c: char| c.is_ascii_lowercase()) && !sent.contains(&found[0].replace('-', ""));
            if is_hash { "#".to_owned() } else { found[0].to_owned() }
        };
        HASH.replace_all(&text, mask).into_owned()
    }
}

impl Arrival {
    /// Gives all that the model reads, but for the definitions of tools that the proxy added.
    pub(super) fn text(&self) -> String {
        text_of(&self.request, &self.sent)
    }

    pub(super) fn sent_text(&self) -> String {
        text_of(&self.sent, &self.sent)
    }
}

fn text_of(request: &Request, sent: &Request) -> String {
    let is_added_tool = |part: &Part| matches!(part, Part::Definition { tool } if !sent.offers_tool(tool));
    let blocks = request.joined_blocks().into_iter().filter(|block| !is_added_tool(&block.part));
    blocks.map(|block| block.text).join("\n")
}

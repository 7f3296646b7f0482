//! Sends a probe's input through the proxy, and says what the model would read.

use std::sync::LazyLock;

use anyhow::{Result, anyhow};
use pressgauge_runner::{ArmPlan, Host, Passage, Rig};
use pressgauge_stub::Script;
use pressgauge_suites::Case;
use pressgauge_wire::{Layer, Part, Reply, Request, compare};
use regex::{Captures, Regex};

use super::ProbePlan;
use super::finding::{Fault, Tally};
use super::input::{Frame, Route};

/// Each may have cost a restart or a time limit.
const MAX_REFUSALS: u32 = 30;
const MAX_LONE_FETCHES: usize = 8;
pub(super) const REPLY: &str = "Done.";

pub(super) struct Prober<'a> {
    pub(super) rig: Rig<'a>,
    pub(super) seed: u64,
    pub(super) route: Route,
    /// One input in this many is tried.
    pub(super) stride: usize,
    tally: Tally,
    last_refusal: Option<Fault>,
    refusals: u32,
    /// A proxy with a cache of replies lets a request through only once.
    seen: std::collections::HashMap<pressgauge_wire::Digest, Request>,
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
    pub(super) async fn start(arm: &'a ArmPlan, host: &'a Host, plan: &ProbePlan) -> Result<Prober<'a>> {
        let mut prober = Prober::on(Rig::start(arm, host).await?, plan);
        let greeted = prober.greet(plan.main_route()).await;
        greeted.map_err(|fault| anyhow!("the proxy `{}` cannot be probed: {}", arm.arm(), fault.summary))?;
        prober.take_tally();
        Ok(prober)
    }

    pub(super) fn on(rig: Rig<'a>, plan: &ProbePlan) -> Prober<'a> {
        let (seed, route) = (plan.seed, plan.main_route());
        Prober {
            rig,
            seed,
            route,
            stride: 1,
            tally: Tally::default(),
            last_refusal: None,
            refusals: 0,
            seen: Default::default(),
        }
    }

    /// Each route leaves out other inputs.
    pub(super) fn tries(&self, number: usize) -> bool {
        (number + self.route.dialect as usize).is_multiple_of(self.stride)
    }

    pub(super) fn take_tally(&mut self) -> Tally {
        self.refusals = 0;
        self.seen.clear();
        std::mem::take(&mut self.tally)
    }

    pub(super) async fn greet(&mut self, route: Route) -> Result<(), Fault> {
        self.deliver(Frame::numbered(route, 0).case(&format!(r#"{{"ready": {}}}"#, self.rig.requests_sent())))
            .await
            .map(drop)
    }

    /// The routes whose dialect the proxy speaks at all, and a note on the others.
    pub(super) async fn spoken(&mut self, mut routes: Vec<Route>) -> (Vec<Route>, Vec<String>) {
        let mut notes = Vec::new();
        let mut dialects: Vec<_> =
            routes.iter().map(|route| route.dialect).filter(|&dialect| dialect != self.route.dialect).collect();
        dialects.dedup();
        for dialect in dialects {
            if self.greet(Route { dialect, stream: false }).await.is_err() {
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
        self.rig.host().cache.progress().advance(0);
        if let Some(turn) = case.lead_in() {
            self.rig.send(case.dialect, &turn.request, Script::saying(turn.reply)).await;
        }
        let passage = self.rig.send(case.dialect, &case.request, Script::saying(Reply::text(REPLY))).await;
        self.arrival(case, &passage).inspect_err(|fault| {
            self.refusals += if passage.is_hang() { MAX_REFUSALS / 2 } else { 1 };
            self.last_refusal = Some(fault.clone());
        })
    }

    pub(super) fn arrival(&mut self, case: Case, passage: &Passage) -> Result<Arrival, Fault> {
        let refused = |cause: String| {
            Fault::new(Fault::REFUSED, format!("it failed on a valid request: {cause}"), vec![case.clone()])
        };
        passage.reply(case.dialect).map_err(refused)?;
        let sent = case.dialect.read_request(case.request.as_bytes()).map_err(|error| refused(error.to_string()))?;
        let digest = pressgauge_wire::Digest::of(&case.request);
        let exchanges = passage.exchanges().iter().filter(|exchange| exchange.dialect == Some(case.dialect));
        let request = match exchanges.max_by_key(|exchange| exchange.body.len()) {
            Some(exchange) => {
                let request = case.dialect.read_request(&exchange.body).map_err(|error| refused(error.to_string()))?;
                let layer = compare((case.request.as_bytes(), &sent), (&exchange.body, &request)).layer;
                self.tally.inputs += 1;
                self.tally.touched += u64::from(layer >= Layer::ContentAdded);
                self.seen.insert(digest, request.clone());
                request
            }
            None => self
                .seen
                .get(&digest)
                .cloned()
                .ok_or_else(|| refused(format!("no {} request reached the upstream", case.dialect)))?,
        };
        Ok(Arrival { case, sent, request })
    }

    pub(super) fn markers(&self, arrival: &Arrival) -> Vec<String> {
        self.rig.retrieval().map(|retrieval| retrieval.markers(&arrival.request)).unwrap_or_default()
    }

    /// All that a model can get back by fetching every marker.
    pub(super) async fn retrievable(&mut self, arrival: &Arrival) -> String {
        let markers = self.markers(arrival);
        self.fetch(arrival, &markers).await.into_iter().flatten().collect::<Vec<_>>().join("\n")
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
        let retrieval = self.rig.retrieval().filter(|retrieval| retrieval.can_be_called_in(&arrival.request));
        let Some(retrieval) = retrieval.filter(|_| !markers.is_empty()) else {
            return vec![Err("the model is offered no tool for it".to_owned()); markers.len()];
        };
        let calls: Vec<_> = markers.iter().map(|marker| retrieval.call_for_all(&arrival.request, marker)).collect();
        let script =
            Script::saying(Reply::text(REPLY)).starting_with(vec![Reply { calls: calls.clone(), ..Reply::default() }]);
        let dialect = arrival.case.dialect;
        let passage = self.rig.send(dialect, &arrival.case.request, script).await;
        let reply = passage.reply(dialect);
        let later = passage
            .exchanges()
            .iter()
            .skip(1)
            .filter_map(|exchange| exchange.dialect?.read_request(&exchange.body).ok());
        let later: Vec<_> = later.flat_map(|request| request.joined_blocks()).collect();
        let mut fetched = Vec::new();
        for (call, marker) in calls.iter().zip(markers) {
            let result = later.iter().find(|block| matches!(&block.part, Part::Result { id, .. } if *id == call.id));
            // A proxy may also put the content back in its place.
            let restored = later
                .iter()
                .filter(|block| !arrival.request.blocks.contains(block) && matches!(block.part, Part::Result { .. }));
            let restored: String = restored.filter(|_| markers.len() == 1).map(|block| block.text.as_str()).collect();
            fetched.push(match (result, &reply) {
                (Some(result), _) => Ok(result.text.clone()),
                (None, Ok(reply)) if reply.calls.iter().any(|passed| passed.id == call.id) => self
                    .rig
                    .redeem(marker)
                    .await
                    .ok_or_else(|| "the call is passed on to the client, which has no such tool".to_owned()),
                (None, _) if !restored.is_empty() => Ok(restored),
                (None, Ok(_)) => Err("the call is never answered".to_owned()),
                (None, Err(cause)) => Err(format!("the request fails: {cause}")),
            });
        }
        fetched
    }

    /// What the model reads of a payload, without the marker ids and hashes that set any two
    /// requests apart and tell a model nothing.
    pub(super) async fn view(&mut self, frame: &Frame, payload: &str) -> Result<(Arrival, String), Fault> {
        let arrival = self.deliver(frame.case(payload)).await?;
        let view = self.masked(&arrival, &arrival.text().replace(&frame.nonce(payload), ""));
        Ok((arrival, view))
    }

    pub(super) fn masked(&self, arrival: &Arrival, text: &str) -> String {
        static HASH: LazyLock<Regex> = LazyLock::new(|| crate::pattern(r"\b[0-9a-f][0-9a-f-]{6,62}[0-9a-f]\b"));
        let text = match self.rig.retrieval() {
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
    /// All that the model reads, but for the definitions of tools that the proxy added.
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
    blocks.map(|block| block.text).collect::<Vec<_>>().join("\n")
}

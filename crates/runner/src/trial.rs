//! Plays one case on one lane, and names the outcome.

use std::time::Duration;

use pressgauge_run::{Incident, Outcome};
use pressgauge_stub::{Retrieval, Script, Served};
use pressgauge_suites::{Case, ScriptedTurn};
use pressgauge_wire::{Block, Dialect, Finish};

use crate::lane::Lane;
use crate::passage::{Passage, Passages};

const MAX_FETCH_ROUNDS: usize = 3;
const MAX_RATE_LIMIT_WAIT: Duration = Duration::from_secs(65);
const UNANSWERED_CALL: &str = "it left a call to its retrieval tool unanswered; \
    if the client is meant to redeem it, set `retrieval.url` in its spec";

/// The last try of a case.
pub(crate) struct Played {
    pub(crate) outcome: Outcome,
    pub(crate) incidents: Vec<Incident>,
    pub(crate) lead_in: Option<Passage>,
    pub(crate) turns: Vec<Passage>,
}

/// Tries a case once more after a crash, a hang, garbage or a rate limit. `repeats_previous_turn` is
/// for a case that follows another.
pub(crate) async fn play(lane: &mut Lane<'_>, case: &Case, repeats_previous_turn: bool, script: &Script) -> Played {
    let first = try_once(lane, case, repeats_previous_turn, script).await;
    let Some(incident) = first.incidents.first().cloned() else {
        lane.may_wait = true;
        return first;
    };
    tracing::warn!(
        case = case.id,
        restarts_proxy = incident.causes_restart(),
        "the proxy failed, so the case is tried again"
    );
    if lane.may_wait && matches!(incident, Incident::RateLimit(_)) {
        tokio::time::sleep(first.retry_after().min(MAX_RATE_LIMIT_WAIT)).await;
    }
    let mut second = try_once(lane, case, true, script).await;
    second.incidents.insert(0, incident);
    lane.may_wait = !matches!(second.incidents[..], [Incident::RateLimit(_), Incident::RateLimit(_)]);
    second
}

async fn try_once(lane: &mut Lane<'_>, case: &Case, repeats_previous_turn: bool, script: &Script) -> Played {
    let lead_in = match case.follows {
        true => (repeats_previous_turn && lane.proxy.is_some()).then(|| case.previous_turn()).flatten(),
        false => case.lead_in(),
    };
    lane.without_strays(async |lane| attempt(lane, case, lead_in.as_ref(), script).await).await
}

async fn attempt(lane: &mut Lane<'_>, case: &Case, lead_in: Option<&ScriptedTurn>, script: &Script) -> Played {
    let mut played = Played { outcome: Outcome::Answered, incidents: Vec::new(), lead_in: None, turns: Vec::new() };
    if let Err(error) = lane.revive().await {
        played.outcome = Outcome::ProxyError(format!("{error:#}"));
        return played;
    }
    if let Some(turn) = lead_in {
        lane.stub.follow(Script::saying(turn.reply.clone()));
        played.lead_in = Some(lane.send_case(case.dialect, &turn.request).await);
    }
    if played.lead_in.as_ref().is_none_or(Passage::succeeded) {
        lane.stub.follow(script.clone());
        let mut next = Some(case.request.clone());
        while let Some(request) = next.filter(|_| played.turns.len() <= MAX_FETCH_ROUNDS) {
            let passage = lane.send_case(case.dialect, &request).await;
            next = hand_back_fetched(lane, case.dialect, &passage).await;
            played.turns.push(passage);
        }
    }
    if let Some(last) = played.last() {
        let outcome = outcome(case.dialect, last, lane.retrieval.as_ref());
        let mut doubtful = Some(last).filter(|_| !outcome.has_reply()).into_iter().chain(&played.lead_in);
        let incident = doubtful.find_map(|passage| incident(case.dialect, passage));
        let is_failure = incident.is_some() || outcome.is_proxy_failure();
        lane.abandoned += usize::from(is_failure && !matches!(incident, Some(Incident::RateLimit(_))));
        (played.outcome, played.incidents) = (outcome, Vec::from_iter(incident));
    }
    played
}

/// If the proxy passed a call to its retrieval tool on to the client, the client's next request.
async fn hand_back_fetched(lane: &Lane<'_>, dialect: Dialect, passage: &Passage) -> Option<String> {
    let retrieval = lane.retrieval.as_ref()?;
    let reply =
        dialect.read_reply(&passage.received.as_ref().ok()?.body).ok().filter(|reply| !reply.calls.is_empty())?;
    let mut request = dialect.read_request(passage.sent.as_bytes()).ok()?;
    request.blocks.extend(reply.blocks());
    for call in &reply.calls {
        request.blocks.push(Block::result(call, lane.redeem(&retrieval.marker_of(call)?).await?));
    }
    dialect.write_request(&request).ok()
}

fn outcome(dialect: Dialect, passage: &Passage, retrieval: Option<&Retrieval>) -> Outcome {
    // Whatever a proxy makes of the model's failure, it is not the proxy's.
    match passage.exchanges.last().map(|exchange| &exchange.served) {
        Some(Served::ModelError(cause)) => return Outcome::ModelError(cause.clone()),
        Some(Served::Overflow) => return Outcome::ContextOverflow,
        Some(Served::Unreadable(cause)) => return Outcome::ProxyError(format!("what it sent upstream is {cause}")),
        _ => {}
    }
    match passage.reply(dialect) {
        _ if passage.succeeded() && passage.exchanges.is_empty() => Outcome::NeverReachedStub,
        Ok(reply) if retrieval.is_some_and(|retrieval| reply.calls.iter().any(|call| call.name == retrieval.tool)) => {
            Outcome::ProxyError(UNANSWERED_CALL.to_owned())
        }
        Ok(reply) if reply.finish == Finish::Capped => Outcome::OutputCapped,
        Ok(_) => Outcome::Answered,
        Err(cause) => Outcome::ProxyError(cause),
    }
}

fn incident(dialect: Dialect, passage: &Passage) -> Option<Incident> {
    match (&passage.received, passage.exchanges.last().map(|exchange| &exchange.served)) {
        (Err(incident), _) => Some(incident.clone()),
        (Ok(received), _) if received.status == 429 => Some(Incident::RateLimit(received.refusal())),
        (_, Some(Served::ModelError(_) | Served::Overflow)) => None,
        (_, Some(Served::Unreadable(cause))) => Some(Incident::Garbage(format!("what it sent upstream is {cause}"))),
        // It has refused the request, and would again.
        (Ok(received), _) if (300..500).contains(&received.status) && received.status != 408 => None,
        _ => passage.reply(dialect).err().map(Incident::Garbage),
    }
}

impl Passages for Played {
    fn passages(&self) -> impl Iterator<Item = &Passage> {
        self.lead_in.iter().chain(&self.turns)
    }
}

impl Played {
    fn last(&self) -> Option<&Passage> {
        self.turns.last().or(self.lead_in.as_ref())
    }

    fn retry_after(&self) -> Duration {
        let header = self.last().and_then(|passage| passage.received.as_ref().ok()?.headers.get("retry-after"));
        header
            .and_then(|seconds| Duration::try_from_secs_f64(seconds.trim().parse().ok()?).ok())
            .unwrap_or(Duration::from_secs(1))
    }
}

//! Plays one episode on one lane, and names its outcome.

use pressgauge_backend::Retrieval;
use pressgauge_protocol::{Block, Dialect, Finish, Reply};
use pressgauge_record::{Cause, Ending, Incident, Outcome, ServedBy};
use pressgauge_stub::{Exchange, Script};
use pressgauge_tasks::{EpisodeSoFar, NextStep, Task};

use crate::lane::Lane;
use crate::step_trace::StepTrace;

/// A model may fetch its markers one at a time, so this only ends fetching that would never stop.
const MAX_FETCH_ROUNDS: usize = 16;
const MAX_REPLAYS_FOR_LATE_REQUESTS: usize = 4;
const UNANSWERED_CALL: &str = "it left a call to its retrieval tool unanswered; \
    if the client is meant to redeem it, set `retrieval.url` in its spec";
pub(crate) const KEPT_WAITING: &str = "the provider failed or applied a rate limit, and the reply then came too late";

/// All that is needed to play an episode, as often as that takes.
#[derive(Clone, Copy)]
pub(crate) struct EpisodePlan<'a> {
    pub(crate) task: &'a dyn Task,
    /// Makes the script by which the stub answers. A script remembers what it has fetched, so each step gets a new one.
    pub(crate) new_script: &'a dyn Fn() -> Script,
    /// Whether a proxy may not have seen the history that the episode starts from.
    pub(crate) is_history_new: bool,
}

/// The try of an episode that counts.
pub(crate) struct PlayedEpisode {
    pub(crate) outcome: Outcome,
    pub(crate) ending: Option<Ending>,
    pub(crate) incidents: Vec<Incident>,
    pub(crate) steps: Vec<(Cause, StepTrace)>,
}

/// Plays an episode, and tries it once more after a crash, a hang, garbage or a rate limit.
pub(crate) async fn play(lane: &mut Lane<'_>, plan: EpisodePlan<'_>) -> PlayedEpisode {
    let first = play_without_late_requests(lane, plan).await;
    let Some(incident) = first.incidents.first().cloned() else {
        lane.waits_out_rate_limits = true;
        return first;
    };
    lane.keep_failed_try(first.last());
    tracing::warn!(restarts_proxy = incident.causes_restart(), "the proxy failed, so the case is tried again");
    if lane.waits_out_rate_limits && matches!(incident, Incident::RateLimit(_)) {
        tokio::time::sleep(first.last().time_to_wait()).await;
    }
    let mut second = play_without_late_requests(lane, EpisodePlan { is_history_new: true, ..plan }).await;
    second.incidents.insert(0, incident);
    lane.waits_out_rate_limits = !matches!(second.incidents[..], [Incident::RateLimit(_), Incident::RateLimit(_)]);
    second
}

/// A proxy may send a request upstream after its step was given up, and so during a later episode. That adds an exchange
/// to one try only. So where there may be such a request, the try with the fewest exchanges counts.
pub(crate) async fn play_without_late_requests(lane: &mut Lane<'_>, plan: EpisodePlan<'_>) -> PlayedEpisode {
    // Where late requests are a part of the cost, there is no need to be rid of them.
    let replays = if lane.strays.is_some() { 0 } else { lane.abandoned_steps.min(MAX_REPLAYS_FOR_LATE_REQUESTS) };
    let mut best = play_once(lane, plan).await;
    for _ in 0..replays {
        if !best.traces().any(StepTrace::may_hold_late_request) {
            break;
        }
        let again = play_once(lane, plan).await;
        // A try that fails early has fewer exchanges for another reason.
        if again.exchanges() < best.exchanges() && again.succeeded() >= best.succeeded() {
            // One late request is now accounted for. So a proxy whose extra call is cached on a second try gains nothing for long.
            lane.abandoned_steps = lane.abandoned_steps.saturating_sub(1);
            best = again;
        }
    }
    best
}

async fn play_once(lane: &mut Lane<'_>, plan: EpisodePlan<'_>) -> PlayedEpisode {
    let mut played = PlayedEpisode::new();
    if let Err(error) = lane.ensure_running().await {
        played.outcome = Outcome::ProxyError(format!("{error:#}"));
        played.ending = plan.task.ending(&EpisodeSoFar::default());
        return played;
    }
    let dialect = plan.task.dialect();
    let mut so_far = EpisodeSoFar {
        is_history_new_to_proxy: plan.is_history_new && lane.proxy.is_some(),
        ..EpisodeSoFar::default()
    };
    let mut fetching = Ok(());
    while let Some(step) = plan.task.next_step(&so_far) {
        let (cause, request, script) = match step {
            NextStep::Ask(request) => (Cause::Step, request, (plan.new_script)()),
            NextStep::Scripted(step) => (Cause::Step, step.request, Script::saying(step.reply)),
            NextStep::LeadIn(step) => (Cause::LeadIn, step.request, Script::saying(step.reply)),
        };
        lane.stub.follow(script);
        played.steps.push((cause, lane.send_for_episode(dialect, &request).await));
        if cause == Cause::LeadIn && played.succeeded() {
            so_far.has_played_lead_in = true;
            continue;
        }
        fetching = answer_fetches(lane, dialect, &mut played).await;
        let (Ok(()), Ok(reply)) = (&fetching, played.last().reply(dialect)) else { break };
        so_far.replies.push(reply);
    }
    if played.steps.is_empty() {
        return played;
    }
    played.outcome = match fetching {
        Ok(()) => outcome(dialect, played.last(), lane.proxy.is_some(), lane.retrieval.as_ref()),
        Err(cause) => Outcome::ProxyError(cause),
    };
    let failed_step = Some(played.last()).filter(|_| !played.outcome.has_reply());
    let lead_in = played.steps.iter().filter(|(cause, _)| *cause == Cause::LeadIn).map(|(_, step)| step);
    played.incidents = Vec::from_iter(failed_step.into_iter().chain(lead_in).find_map(|step| incident(dialect, step)));
    lane.abandoned_steps += match played.incidents.first() {
        Some(Incident::RateLimit(_)) => 0,
        Some(_) => 1,
        None => usize::from(played.outcome.is_proxy_failure()),
    };
    if let Some(ending) = plan.task.ending(&so_far) {
        played.end_live_task(played.outcome.clone(), ending);
    }
    played
}

/// Answers the model's calls to the retrieval tool, as a client would. The error says why no answer can follow.
async fn answer_fetches(lane: &mut Lane<'_>, dialect: Dialect, played: &mut PlayedEpisode) -> Result<(), String> {
    let mut rounds = 0;
    while let Some(reply) = reply_that_fetches(lane, dialect, played.last()) {
        if rounds == MAX_FETCH_ROUNDS {
            return Err(format!("the model was still fetching from it after {MAX_FETCH_ROUNDS} rounds"));
        }
        let Some(request) = hand_back_fetched(lane, dialect, played.last(), &reply).await.transpose()? else { break };
        played.steps.push((Cause::Fetch, lane.send_for_episode(dialect, &request).await));
        rounds += 1;
    }
    Ok(())
}

/// Gives a step's reply, if the proxy passed a call to its retrieval tool on to the client.
fn reply_that_fetches(lane: &Lane<'_>, dialect: Dialect, step: &StepTrace) -> Option<Reply> {
    let retrieval = lane.retrieval.as_ref()?;
    let mut reply = dialect.read_reply(&step.received.as_ref().ok()?.body).ok()?;
    // Calls to other tools have no result here. The model can make them again once it has what it fetched.
    reply.calls.retain(|call| call.name == retrieval.tool);
    (!reply.calls.is_empty()).then_some(reply)
}

/// Gives the client's next request, with what the calls of `reply` fetched.
async fn hand_back_fetched(
    lane: &Lane<'_>,
    dialect: Dialect,
    step: &StepTrace,
    reply: &Reply,
) -> Option<Result<String, String>> {
    let retrieval = lane.retrieval.as_ref()?;
    let mut request = dialect.read_request(step.sent.as_bytes()).ok()?;
    let read_by_model = step.exchanges.last().and_then(Exchange::request).unwrap_or_default();
    request.blocks.extend(reply.blocks());
    for call in &reply.calls {
        let marker = retrieval.marker_of(call, &read_by_model);
        let redeemed = lane.redeem(&marker).await?;
        // A model that made its marker up reads the refusal, and may try again.
        if let Some(denial) = redeemed.denial.filter(|_| retrieval.markers(&read_by_model).contains(&marker)) {
            return Some(Err(denial));
        }
        request.blocks.push(Block::result(call, redeemed.text));
    }
    dialect.write_request(&request).ok().map(Ok)
}

pub(crate) fn outcome(dialect: Dialect, step: &StepTrace, has_proxy: bool, retrieval: Option<&Retrieval>) -> Outcome {
    // Whatever a proxy makes of the model's failure, it is not the proxy's.
    match step.exchanges.last().map(|exchange| &exchange.served) {
        Some(ServedBy::ModelError(cause)) => return Outcome::ModelError(cause.clone()),
        Some(ServedBy::Overflow) => return Outcome::ContextOverflow,
        Some(ServedBy::Refused(cause)) if has_proxy => {
            return Outcome::ProxyError(format!("the provider refused what it sent: {cause}"));
        }
        Some(ServedBy::Refused(cause)) => {
            return Outcome::ModelError(format!("the provider refused the request: {cause}"));
        }
        Some(ServedBy::Unreadable(cause)) => return Outcome::ProxyError(format!("what it sent upstream is {cause}")),
        _ => {}
    }
    match step.reply(dialect) {
        _ if step.succeeded() && step.exchanges.is_empty() => Outcome::NeverReachedStub,
        Ok(reply) if retrieval.is_some_and(|retrieval| reply.calls.iter().any(|call| call.name == retrieval.tool)) => {
            Outcome::ProxyError(UNANSWERED_CALL.to_owned())
        }
        Ok(reply) if reply.finish == Finish::Capped => Outcome::OutputCapped,
        Ok(_) => Outcome::Answered,
        Err(_) if step.was_delayed() => Outcome::ModelError(KEPT_WAITING.to_owned()),
        Err(cause) => Outcome::ProxyError(cause),
    }
}

pub(crate) fn incident(dialect: Dialect, step: &StepTrace) -> Option<Incident> {
    match (&step.received, step.exchanges.last().map(|exchange| &exchange.served)) {
        (Err(incident), _) => Some(incident.clone()),
        (Ok(received), _) if received.status == 429 => Some(Incident::RateLimit(received.describe_refusal())),
        (_, Some(ServedBy::ModelError(_) | ServedBy::Overflow | ServedBy::Refused(_))) => None,
        (_, Some(ServedBy::Unreadable(cause))) => Some(Incident::Garbage(format!("what it sent upstream is {cause}"))),
        // The proxy has refused the request, and would do so again.
        (Ok(received), _) if (300..500).contains(&received.status) && received.status != 408 => None,
        _ => step.reply(dialect).err().map(Incident::Garbage),
    }
}

impl PlayedEpisode {
    pub(crate) fn new() -> PlayedEpisode {
        PlayedEpisode { outcome: Outcome::Answered, ending: None, incidents: Vec::new(), steps: Vec::new() }
    }

    /// A live task that outgrows the window is unsolved on any arm, since to prevent that is one use of a compressor.
    pub(crate) fn end_live_task(&mut self, outcome: Outcome, ending: Ending) {
        (self.outcome, self.ending) = match outcome {
            Outcome::ModelError(_) => (outcome, None),
            Outcome::ContextOverflow => (Outcome::Answered, Some(Ending::WindowLimit)),
            _ if outcome.is_proxy_failure() => (outcome, Some(Ending::Unsolved)),
            _ => (Outcome::Answered, Some(ending)),
        };
    }

    pub(crate) fn traces(&self) -> impl Iterator<Item = &StepTrace> {
        self.steps.iter().map(|(_, step)| step)
    }

    pub(crate) fn succeeded(&self) -> bool {
        self.traces().last().is_some_and(StepTrace::succeeded)
    }

    fn exchanges(&self) -> usize {
        self.traces().map(|step| step.exchanges.len()).sum()
    }

    /// The latest step. This is called only after one has been played.
    fn last(&self) -> &StepTrace {
        &self.steps[self.steps.len() - 1].1
    }
}

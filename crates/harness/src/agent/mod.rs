//! Plays one episode of a user's own agent.
//!
//! ```text
//! the agent's command ──► gateway ──► arm ──► stub ──► back end
//! ```
//!
//! Each episode has a gateway of its own, which hands the agent's requests to the lane one at a time. So every exchange belongs
//! to one step of one episode, also when the agent sends several requests at once.

mod gateway;
mod workspace;

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::os::fd::AsRawFd;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use pressgauge_pricing::{EpisodeCost, PriceList, PromptShape, RecordedCall, SentCall};
use pressgauge_protocol::Tokenizer;
use pressgauge_record::{Cause, Ending, Outcome, ServedBy};
use pressgauge_stub::{Exchange, Script};
use pressgauge_support::{Cache, Child, GRACE, write_privately};
use pressgauge_tasks::CommandTask;

pub(crate) use self::gateway::AgentRequest;
use self::gateway::Gateway;
use self::workspace::Workspace;
use crate::episode::{self, PlayedEpisode};
use crate::lane::Lane;
use crate::proxy::secrets::Secrets;
use crate::step_trace::StepTrace;

const TICK: Duration = Duration::from_millis(20);
const MAX_LOG_BYTES: u64 = 16 << 20;

pub(crate) struct AgentEpisode<'a> {
    pub(crate) task: &'a CommandTask,
    pub(crate) new_script: &'a dyn Fn() -> Script,
    /// The output of the agent and of the check goes to this file.
    pub(crate) log: &'a Path,
    pub(crate) cache: &'a Cache,
    pub(crate) prices: &'a PriceList,
    pub(crate) tokenizer: Tokenizer,
    pub(crate) uses_provider: bool,
}

/// Says why an episode was ended before the agent had finished.
enum Interruption {
    Limit(Ending),
    Failure(Outcome),
}

impl AgentEpisode<'_> {
    /// An error is a fault of the tasks file or of this machine, and ends the run.
    pub(crate) async fn play(&self, lane: &mut Lane<'_>) -> Result<PlayedEpisode> {
        // The output may hold a secret. So until that is taken out, it goes to a file without a name, which no crash can leave behind.
        let (mut secrets, output) =
            (Secrets::of_agent(self.task), tempfile::tempfile().context("cannot create a temporary file")?);
        let played =
            self.play_in_new_workspace(lane, &mut secrets, Path::new(&format!("/dev/fd/{}", output.as_raw_fd()))).await;
        let mut played = played.with_context(|| format!("the task `{}`", self.task.id))?;
        played.steps.iter_mut().for_each(|(_, step)| step.scrub(&secrets));
        lane.gather_late_exchanges().await;
        lane.strays.iter_mut().flatten().for_each(|(_, exchange)| secrets.scrub_exchange(exchange));
        let mut log = end_of(output)?;
        secrets.scrub_bytes(&mut log);
        write_privately(self.log, log).map(|()| played)
    }

    async fn play_in_new_workspace(
        &self,
        lane: &mut Lane<'_>,
        secrets: &mut Secrets,
        output: &Path,
    ) -> Result<PlayedEpisode> {
        let (workspace, mut played) = (Workspace::create(self.task, self.cache, &lane.api_key)?, PlayedEpisode::new());
        let mut gateway = Gateway::open(&lane.stub.url()).await?;
        let agent = Child::spawn(workspace.agent(gateway.url())?, output)?;
        let interruption = self.serve(&agent, &mut gateway, lane, &mut played, secrets).await;
        let was_kept_waiting = gateway.has_undelivered_reply() && played.traces().any(StepTrace::was_delayed);
        drop(gateway);
        let exit = agent.describe_exit();
        agent.terminate(GRACE).await;
        note_in_log(output, &format!("The agent {}.", exit.as_deref().unwrap_or("was stopped")))?;

        let (outcome, ending) = match interruption {
            Some(Interruption::Limit(ending)) => (Outcome::Answered, ending),
            Some(Interruption::Failure(outcome)) => (outcome, Ending::Unsolved),
            None if has_bypassed_stub(&played) => (Outcome::NeverReachedStub, Ending::Unsolved),
            None if self.passes_check(&workspace, output).await? => (Outcome::Answered, Ending::Solved),
            None if was_kept_waiting => (Outcome::ModelError(episode::KEPT_WAITING.to_owned()), Ending::Unsolved),
            // The last reply may say why the agent gave up, as when its prompt was refused.
            None => {
                (played.steps.last().map_or(Outcome::Answered, |(_, step)| outcome_of(step, lane)), Ending::Unsolved)
            }
        };
        played.end_live_task(outcome, ending);
        Ok(played)
    }

    /// Passes the agent's requests on until it ends, or has to be ended.
    async fn serve(
        &self,
        agent: &Child,
        gateway: &mut Gateway,
        lane: &mut Lane<'_>,
        played: &mut PlayedEpisode,
        secrets: &mut Secrets,
    ) -> Option<Interruption> {
        let (limits, mut deadline, mut calls) = (self.task.limits, Instant::now() + self.task.limits.time, Vec::new());
        let mut strays_priced = 0;
        while agent.describe_exit().is_none() {
            if Instant::now() > deadline {
                return Some(Interruption::Limit(Ending::TimeLimit));
            }
            let Ok(Some(waiting)) = tokio::time::timeout(TICK, gateway.next_request()).await else { continue };
            if played.steps.len() >= limits.steps {
                return Some(Interruption::Limit(Ending::StepLimit));
            }
            secrets.learn_from(&waiting.request);
            let started = Instant::now();
            let step = self.send(lane, &waiting.request, played).await;
            // Only the proxy's own time on the try that counts is the arm's. The model's time, and a restart, are not.
            deadline += started.elapsed().saturating_sub(step.time_in_transit());
            let strays = lane.strays.iter().flatten().skip(strays_priced).map(|(_, exchange)| exchange);
            calls.extend(step.exchanges.iter().chain(strays).filter_map(|exchange| self.call_to_price(exchange)));
            strays_priced = lane.strays.iter().flatten().count();
            let (outcome, can_go_on) = (outcome_of(&step, lane), step.was_turned_down());
            let has_failed = !can_go_on && matches!(outcome, Outcome::ModelError(_) | Outcome::ProxyError(_));
            let is_too_dear = EpisodeCost::of(&calls, self.prices).by_itself >= limits.dollars;
            if let Some(response) = step.received().filter(|_| !has_failed && !is_too_dear) {
                gateway.answer(waiting, response);
            }
            played.steps.push((Cause::Step, step));
            if has_failed {
                return Some(Interruption::Failure(outcome));
            } else if is_too_dear {
                return Some(Interruption::Limit(Ending::SpendingLimit));
            }
        }
        None
    }

    /// Sends one request, and does so once more if the proxy fails. The agent sees only the second try.
    async fn send(&self, lane: &mut Lane<'_>, request: &AgentRequest, played: &mut PlayedEpisode) -> StepTrace {
        let mut may_try_again = true;
        loop {
            // A proxy that cannot be started fails the request that follows.
            let _ = lane.ensure_running().await;
            lane.stub.follow((self.new_script)());
            let step = lane.send_for_agent(request).await;
            let Some(incident) = episode::incident(request.dialect, &step) else { return step };
            played.incidents.extend(Some(incident).filter(|_| !step.was_delayed()));
            if !std::mem::take(&mut may_try_again) {
                return step;
            }
            lane.keep_failed_try(&step);
            tokio::time::sleep(step.time_to_wait()).await;
        }
    }

    fn call_to_price(&self, exchange: &Exchange) -> Option<SentCall> {
        let request = exchange.request().filter(|_| exchange.served.is_paid_for())?;
        let reply = exchange.dialect?.read_reply(&exchange.reply).unwrap_or_default();
        let stated = (self.uses_provider && exchange.served == ServedBy::Model).then_some(&*exchange.reply);
        Some(SentCall {
            recorded: RecordedCall::of_exchange(&request.settings.model, stated, self.prices),
            prompt: Some(PromptShape::of(&request, self.tokenizer).into()),
            reply_tokens: self.tokenizer.count_reply(&reply),
        })
    }

    async fn passes_check(&self, workspace: &Workspace<'_>, output: &Path) -> Result<bool> {
        match Child::spawn(workspace.check()?, output) {
            Ok(check) => match check.failure_within(self.task.limits.time).await {
                Some(failure) => note_in_log(output, &format!("The check {failure}.")).map(|()| false),
                None => Ok(true),
            },
            // The program may be one that the agent was to write, or one that it has removed.
            Err(_)
                if self.task.wrapper.is_empty()
                    && self.task.check[0].contains('/')
                    && !self.task.check[0].starts_with(['/', '{']) =>
            {
                note_in_log(output, "The check could not be started.").map(|()| false)
            }
            Err(error) => Err(error.context("its `check`")),
        }
    }
}

/// A program that fails often prints nothing, and its exit status is then the only clue.
fn note_in_log(output: &Path, note: &str) -> Result<()> {
    Ok(writeln!(File::options().append(true).open(output)?, "[pressgauge] {note}")?)
}

fn end_of(mut output: File) -> Result<Vec<u8>> {
    let mut end = Vec::new();
    output.seek(SeekFrom::Start(output.metadata()?.len().saturating_sub(MAX_LOG_BYTES)))?;
    output.take(MAX_LOG_BYTES).read_to_end(&mut end)?;
    Ok(end)
}

/// A proxy may answer one request itself, as from its cache. Its call to the retrieval tool is the agent's to answer.
fn outcome_of(step: &StepTrace, lane: &Lane<'_>) -> Outcome {
    match episode::outcome(
        step.agent.as_ref().map(|(dialect, _)| *dialect).unwrap_or_default(),
        step,
        lane.proxy.is_some(),
        None,
    ) {
        Outcome::NeverReachedStub => Outcome::Answered,
        outcome => outcome,
    }
}

/// Whether the proxy answered every request itself, so that whatever was done is not the work of the model under test.
fn has_bypassed_stub(played: &PlayedEpisode) -> bool {
    !played.steps.is_empty() && played.traces().all(|step| step.exchanges.is_empty())
}

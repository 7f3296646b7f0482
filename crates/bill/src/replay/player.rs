//! Plays the steps of a conversation on one arm.

use std::sync::Arc;

use anyhow::{Result, ensure};
use pressgauge_forward::Control;
use pressgauge_harness::{Host, ProxyUnderTest, refuse_name_clashes};
use pressgauge_pricing::{ArrivedStep, Baseline, ProxyLedger, Reason};
use pressgauge_protocol::{Request, invalidates_signed_thinking};
use pressgauge_record::{Arm, Role};
use pressgauge_stub::Script;

use super::arrival::{Arrival, inspect};
use super::fetching::FetchingWhatIsNeeded;
use super::step::SentStep;
use super::totals::{ArmTotals, StepLabel};
use crate::BillPlan;

/// The name of the control whose saving is the ceiling.
pub(crate) const CEILING: &str = "empty-observations";
/// Every bill has these arms. The first changes nothing.
const CONTROLS: [Option<Control>; 4] =
    [None, Some(Control::EmptyObservations), Some(Control::RollingMask), Some(Control::NoCacheMarks)];
/// After this many failures in a row, the rest of the conversation is counted as failed and is not sent.
const MAX_FAILURES_IN_A_ROW: usize = 3;

pub(super) struct Player<'a> {
    rewriter: Rewriter<'a>,
    ledger: ProxyLedger<'a>,
    totals: ArmTotals,
    conversation: ConversationSoFar,
}

enum Rewriter<'a> {
    Proxy(Box<ProxyUnderTest<'a>>),
    /// A control needs no process, since it is a function of the request alone.
    Control(Option<Control>),
}

#[derive(Default)]
struct ConversationSoFar {
    arrived: Vec<ArrivedStep>,
    latest_prompt: Option<Request>,
    failures_in_a_row: usize,
}

impl<'a> Player<'a> {
    /// Starts the proxies of the plan, and adds each control that it does not name.
    pub(super) async fn start_all(plan: &'a BillPlan, host: &'a Host) -> Result<Vec<Player<'a>>> {
        refuse_name_clashes(&plan.arms)?;
        let new = |rewriter, totals| Player {
            rewriter,
            ledger: ProxyLedger::new(&plan.prices),
            totals,
            conversation: ConversationSoFar::default(),
        };
        let mut players = Vec::new();
        for arm in &plan.arms {
            ensure!(
                arm.is_local(),
                "the proxy `{}` runs on another machine, and a bill sends no log there; start it here, or use `eval`",
                arm.arm()
            );
            let info = arm.prepare(host).await?;
            let totals =
                ArmTotals { version: info.version, caveat: info.caveat, ..ArmTotals::new(info.arm, info.role) };
            players.push(new(Rewriter::Proxy(Box::new(ProxyUnderTest::start(arm, host).await?)), totals));
        }
        for control in CONTROLS {
            let arm = Arm {
                proxy: control.map_or_else(|| "passthrough".to_owned(), |control| control.to_string()),
                level: Arm::DEFAULT_LEVEL.to_owned(),
            };
            if !players.iter().any(|player| player.totals.arm == arm && player.totals.role == Role::Control) {
                players.push(new(Rewriter::Control(control), ArmTotals::new(arm, Role::Control)));
            }
        }
        Ok(players)
    }

    /// Plays the next call of the conversation. One without a label does not count.
    pub(super) async fn play(&mut self, step: Option<&Arc<SentStep>>, label: Option<StepLabel<'_>>) {
        let Some(step) = step else { return self.conversation.arrived.push(ArrivedStep::WithoutSaving) };
        let arrivals = match &mut self.rewriter {
            Rewriter::Control(control) => Ok(vec![Arrival::new(
                step,
                control.and_then(|control| control.applied_to(&step.request)),
                Reason::Step,
                0,
            )]),
            Rewriter::Proxy(_) if self.conversation.failures_in_a_row >= MAX_FAILURES_IN_A_ROW => {
                Err("it had failed the steps before".to_owned())
            }
            Rewriter::Proxy(proxy) => send(proxy, step).await,
        };
        let arrived = match arrivals {
            Ok(arrivals) => self.add_arrivals(step, arrivals, label),
            Err(cause) => {
                self.conversation.failures_in_a_row += 1;
                label.iter().for_each(|_| self.totals.add_failure(step, &cause));
                ArrivedStep::WithoutSaving
            }
        };
        self.conversation.arrived.push(arrived);
    }

    fn add_arrivals(
        &mut self,
        step: &SentStep,
        mut arrivals: Vec<Arrival>,
        label: Option<StepLabel<'_>>,
    ) -> ArrivedStep {
        let Some(place) = arrivals.iter().position(|arrival| arrival.call.reason == Reason::Step) else {
            return ArrivedStep::WithoutSaving;
        };
        let main = arrivals[place].changed.as_ref();
        let is_countable = !main.is_some_and(|main| main.has_more_attachments_than(&step.request));
        if let Some(label) = label {
            self.totals.add_step(step, &arrivals[place], &arrivals, label);
            self.totals.steps.moved_into_attachments += u64::from(!is_countable);
            let earlier = self.conversation.latest_prompt.as_ref();
            self.totals.steps.rewrote_before_thinking += u64::from(
                earlier.zip(main).is_some_and(|(earlier, later)| invalidates_signed_thinking(earlier, later)),
            );
        }
        let has_attachments = step.request.has_more_attachments_than(&Request::default());
        self.conversation.latest_prompt =
            arrivals[place].changed.take().or_else(|| has_attachments.then(|| step.request.clone()));
        self.conversation.failures_in_a_row = 0;
        if is_countable {
            ArrivedStep::Calls(arrivals.into_iter().map(|arrival| arrival.call).collect())
        } else {
            ArrivedStep::WithoutSaving
        }
    }

    /// Prices the conversation. `counted` says of each of its calls whether it is on the bill.
    pub(super) fn end_conversation(&mut self, baseline: &Baseline, counted: &[bool]) {
        let charges = self.ledger.add_conversation(baseline, &std::mem::take(&mut self.conversation).arrived);
        let calls = baseline.calls.iter().zip(charges).zip(counted);
        self.totals
            .add_conversation(calls.filter_map(|((call, charge), counts)| counts.then_some((call.charge, charge))));
    }

    pub(super) async fn finish(self) -> ArmTotals {
        if let Rewriter::Proxy(proxy) = self.rewriter {
            proxy.stop().await;
        }
        self.totals
    }
}

/// Sends a step through a proxy. The error says in words how the proxy failed it.
async fn send(proxy: &mut ProxyUnderTest<'_>, step: &Arc<SentStep>) -> Result<Vec<Arrival>, String> {
    let retrieval = proxy.retrieval().cloned();
    let new_script = || {
        Script::new(Arc::new(FetchingWhatIsNeeded {
            step: step.clone(),
            retrieval: retrieval.clone(),
            has_fetched: false.into(),
        }))
    };
    proxy.set_time(step.time);
    let (received, exchanges) = proxy.play(step.dialect, &step.body, &new_script).await;
    if !step.is_answered_by(&received?, retrieval.as_ref()) {
        return Err("it changed the model's reply".to_owned());
    }
    let step = step.clone();
    in_parallel(move || inspect(&step, &exchanges)).await
}

/// Runs work on another thread, so that the arms of a step can be looked at side by side.
async fn in_parallel<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    tokio::task::spawn_blocking(work).await.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
}

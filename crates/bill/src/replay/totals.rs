//! What is kept of the conversations as they pass by.

use std::collections::BTreeMap;

use indexmap::IndexSet;
use itertools::Itertools;
use pressgauge_pricing::{Baseline, BaselineCall, ByKind, CacheFit, Charge, ProxyCharge, Reason};
use pressgauge_protocol::{Block, Part};
use pressgauge_record::{Arm, Role};
use serde::Serialize;

use super::arrival::Arrival;
use super::step::SentStep;
use crate::excerpt::{excerpt, excerpt_of_part};
use crate::needs::Need;

const MAX_BROKEN_STEPS_KEPT: usize = 200;
const MAX_MISSING_TEXTS_KEPT: usize = 3;
/// Few agents have a longer system prompt and tools than this, in tokens.
const LARGE_OPENING: f64 = 30_000.0;
const OPENING: &str = "the system prompt and the tools";
const NOT_LOGGED: &str = "other input that is not in the log";

/// The name of a conversation, with the number of a step in it.
pub(super) type StepLabel<'a> = (&'a str, usize);

/// The totals of the replayed conversations, as they were without a proxy.
#[derive(Default)]
pub(crate) struct ReplayTotals {
    pub(crate) conversations: usize,
    pub(crate) steps: u64,
    /// The action of each of these steps took something from an observation.
    pub(crate) steps_with_needs: u64,
    pub(crate) charge: Charge,
    /// The tokens of the logged text, by our own count.
    pub(crate) text_tokens: u64,
    pub(crate) dollars_by_source: BTreeMap<String, f64>,
    pub(crate) fit: CacheFit,
    /// What the system prompts and the tools cost that the logs lack, and whose size follows from the usage.
    pub(crate) unlogged_opening: f64,
    /// What those could have cost of which not even the size is known.
    pub(crate) possible_opening: f64,
}

/// The names of the sources of one conversation's text, such as the results of one tool.
#[derive(Default)]
pub(super) struct Sources(IndexSet<String>);

#[derive(Default)]
pub(super) struct ReplayedCall {
    /// The number of each block's source. A call whose prompt is not in the log has no blocks.
    sources: Vec<u32>,
    text_tokens: u64,
    has_needs: bool,
}

pub(crate) struct ArmTotals {
    pub(crate) arm: Arm,
    pub(crate) role: Role,
    pub(crate) version: Option<String>,
    pub(crate) caveat: Option<String>,
    /// The change in each conversation's cost, with its cost without the proxy.
    pub(crate) by_conversation: Vec<[f64; 2]>,
    pub(crate) charge: ProxyCharge,
    /// The tokens of the text that arrived in place of the logged text, without any fetch.
    pub(crate) text_tokens: u64,
    pub(crate) steps: StepCounts,
    /// The broken steps that took nothing from an observation, and lost what an earlier call had.
    pub(crate) broken_without_observation: u64,
    pub(crate) first_failure: Option<String>,
    pub(crate) first_changed_setting: Option<String>,
    pub(crate) broken_steps: Vec<BrokenStep>,
}

#[derive(Debug, Clone, Copy, Default, Serialize)]
pub(crate) struct StepCounts {
    pub(crate) changed: u64,
    /// What these steps needed came back only with a fetch, which is charged.
    pub(crate) fetched: u64,
    /// What these steps needed was lost, or the proxy failed them.
    pub(crate) broken: u64,
    pub(crate) failed: u64,
    pub(crate) lost_instructions: u64,
    pub(crate) lost_history: u64,
    pub(crate) with_own_calls: u64,
    pub(crate) changed_settings: u64,
    pub(crate) moved_into_attachments: u64,
    pub(crate) rewrote_before_thinking: u64,
}

#[derive(Debug, Serialize)]
pub(crate) struct BrokenStep {
    pub(crate) conversation: String,
    pub(crate) step: usize,
    pub(crate) action: String,
    pub(crate) missing: Vec<String>,
}

impl ReplayedCall {
    pub(super) fn of(step: Option<&SentStep>, names: &mut Sources) -> ReplayedCall {
        let Some(step) = step else { return ReplayedCall::default() };
        let source = |(block, is_observation): (&Block, bool)| match &block.part {
            Part::Result { tool, .. } if !tool.is_empty() => format!("results of {tool}"),
            _ if is_observation => "results of commands".to_owned(),
            Part::Call { tool, .. } => format!("earlier calls to {tool}"),
            Part::System | Part::Definition { .. } => OPENING.to_owned(),
            Part::Assistant => "the model's earlier words".to_owned(),
            _ => "the user's messages".to_owned(),
        };
        let blocks = step.request.blocks.iter().zip(step.request.observation_flags());
        let sources = blocks.map(|block| names.0.insert_full(source(block)).0 as u32).collect();
        ReplayedCall { sources, text_tokens: step.shape.tokens(), has_needs: step.needs().has_observed }
    }
}

impl ReplayTotals {
    /// A call that is not on the bill is `None` in `replayed`.
    pub(super) fn add_conversation(
        &mut self,
        baseline: &Baseline,
        replayed: &[Option<ReplayedCall>],
        sources: &Sources,
        lacks_opening: bool,
    ) {
        self.conversations += 1;
        self.fit.add(baseline.fit);
        let (mut by_source, mut charge, mut opening, mut possible_opening) =
            (vec![0.0; sources.0.len()], Charge::default(), 0.0, 0.0);
        for (place, (call, replayed)) in baseline.calls.iter().zip(replayed).enumerate() {
            let Some(replayed) = replayed else { continue };
            self.steps += u64::from(!replayed.sources.is_empty());
            self.steps_with_needs += u64::from(replayed.has_needs);
            self.text_tokens += replayed.text_tokens;
            charge += call.charge;
            opening += call.dollars_of_unlogged_prefix();
            possible_opening += cost_of_large_opening(call, place == 0);
            replayed
                .sources
                .iter()
                .zip(call.dollars_by_block())
                .for_each(|(&source, dollars)| by_source[source as usize] += dollars);
        }
        if lacks_opening {
            self.unlogged_opening += opening;
            self.possible_opening += if opening > 0.0 { 0.0 } else { possible_opening };
        }
        self.charge += charge;
        let rest = charge.dollars.input() - by_source.iter().sum::<f64>() - opening;
        let others = [
            (if lacks_opening { OPENING } else { NOT_LOGGED }, opening),
            (NOT_LOGGED, rest),
            ("output", charge.dollars.output),
        ];
        for (source, dollars) in
            sources.0.iter().map(String::as_str).zip(by_source).chain(others).filter(|(_, dollars)| *dollars > 1e-9)
        {
            *self.dollars_by_source.entry(source.to_owned()).or_default() += dollars;
        }
    }
}

fn cost_of_large_opening(call: &BaselineCall, is_first: bool) -> f64 {
    let is_cached = !is_first && call.charge.tokens.cache_read > 0.0;
    let tokens = if is_cached {
        ByKind { cache_read: LARGE_OPENING, ..ByKind::default() }
    } else {
        ByKind { fresh_input: LARGE_OPENING, ..ByKind::default() }
    };
    call.prices.charge(tokens).dollars.input()
}

impl ArmTotals {
    pub(super) fn new(arm: Arm, role: Role) -> ArmTotals {
        ArmTotals {
            arm,
            role,
            version: None,
            caveat: None,
            by_conversation: Vec::new(),
            charge: ProxyCharge::default(),
            text_tokens: 0,
            steps: StepCounts::default(),
            broken_without_observation: 0,
            first_failure: None,
            first_changed_setting: None,
            broken_steps: Vec::new(),
        }
    }

    /// `main` is the one of the `arrivals` that stands in place of the request.
    pub(super) fn add_step(&mut self, step: &SentStep, main: &Arrival, arrivals: &[Arrival], label: StepLabel<'_>) {
        self.text_tokens += main.call.prompt.tokens();
        self.steps.with_own_calls +=
            u64::from(arrivals.iter().any(|arrival| matches!(arrival.call.reason, Reason::ProxysOwn(_))));
        let Some(arrived) = &main.changed else { return };
        self.steps.changed += u64::from(arrived.blocks != step.request.blocks);
        let [lost_instructions, lost_history] = step.has_lost_instructions_and_history(arrived);
        self.steps.lost_instructions += u64::from(lost_instructions);
        self.steps.lost_history += u64::from(lost_history);
        if let Some(change) = &main.changed_setting {
            self.steps.changed_settings += 1;
            self.first_changed_setting.get_or_insert_with(|| excerpt(change));
        }
        let mut missing = step.missing_from(arrived);
        let was_anything_missing = !missing.is_empty();
        for fetched in
            arrivals.iter().filter(|arrival| arrival.call.reason == Reason::Fetch).flat_map(|arrival| &arrival.changed)
        {
            let still_missing = step.missing_from(fetched);
            missing.retain(|need| still_missing.iter().any(|other| other.text == need.text));
        }
        self.steps.fetched += u64::from(was_anything_missing && missing.is_empty());
        self.steps.broken += u64::from(!missing.is_empty());
        self.broken_without_observation += u64::from(!missing.is_empty() && !step.needs().has_observed);
        if !missing.is_empty() && self.role == Role::UnderTest && self.broken_steps.len() < MAX_BROKEN_STEPS_KEPT {
            let action = &step.needs().action;
            let quoted = |need: &&Need| excerpt_of_part(&need.text, [action, &step.request.blocks[need.source].text]);
            let missing = missing.iter().map(quoted).unique().take(MAX_MISSING_TEXTS_KEPT).collect();
            self.broken_steps.push(BrokenStep {
                conversation: label.0.to_owned(),
                step: label.1,
                action: excerpt(action),
                missing,
            });
        }
    }

    pub(super) fn add_failure(&mut self, step: &SentStep, cause: &str) {
        self.text_tokens += step.shape.tokens();
        self.steps.failed += 1;
        self.steps.broken += u64::from(step.needs().has_observed);
        self.first_failure.get_or_insert_with(|| excerpt(cause));
    }

    /// Takes each call's charge without the proxy and with it.
    pub(super) fn add_conversation(&mut self, calls: impl Iterator<Item = (Charge, ProxyCharge)>) {
        let (mut change, mut baseline) = (0.0, 0.0);
        for (without, with) in calls {
            change += (with.all - without).dollars.total();
            baseline += without.dollars.total();
            self.charge.all += with.all;
            self.charge.fetches += with.fetches;
            self.charge.own_calls += with.own_calls;
        }
        self.by_conversation.push([change, baseline]);
    }
}

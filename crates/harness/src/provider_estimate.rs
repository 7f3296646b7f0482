//! What a run would cost at a provider, worked out before any of it is spent.

use anyhow::Result;
use pressgauge_protocol::{Part, Request};
use pressgauge_support::{dollars, quantity};
use pressgauge_tasks::LiveTask;

use crate::Plan;
use crate::jobs::Job;

/// A reply is taken to have this many tokens, unless its request allows fewer.
const REPLY_TOKENS: u64 = 300;

/// Says in words what all the episodes would cost if nothing were compressed, cached or stopped early.
pub(crate) fn describe(plan: &Plan, jobs: &[Job<'_>], spent: f64) -> Result<String> {
    let (mut episodes, mut cost, mut has_agent) = (0, 0.0, false);
    for job in jobs.iter().filter(|job| job.is_put_to_model()) {
        let (case, arms) = (job.load()?, plan.arms.iter().filter(|arm| arm.plays(&job.suite.name)).count());
        let request = case.read()?;
        let cost_of = |prompt: &Request| {
            let reply_tokens = prompt.settings.max_tokens.unwrap_or(REPLY_TOKENS).min(REPLY_TOKENS);
            plan.prices.cost_without_cache(
                &request.settings.model,
                plan.settings.tokenizer.count_request(prompt),
                reply_tokens,
            )
        };
        let of_episode = match &case.live {
            Some(LiveTask::Command(task)) => task.limits.dollars,
            Some(LiveTask::Simulated(task)) => {
                let whole = task.conversation_of_solution();
                let calls =
                    whole.blocks.iter().enumerate().filter(|(_, block)| matches!(block.part, Part::Call { .. }));
                calls
                    .map(|(place, _)| cost_of(&Request { blocks: whole.blocks[..place].to_vec(), ..request.clone() }))
                    .sum()
            }
            None => cost_of(&request),
        };
        // A case without a key is asked once more, after a harmless change.
        let plays = 1 + arms + usize::from(job.lacks_key());
        (episodes, cost) = (episodes + plays, cost + of_episode * plays as f64);
        has_agent |= job.suite.runs_commands();
    }
    let basis = match has_agent {
        true => "at most, if each reached its `max_dollars`",
        false => "if nothing were compressed, cached or settled early",
    };
    let cap = dollars(plan.provider().map_or(0.0, |provider| provider.max_spend));
    let earlier = if spent > 0.0 { format!(", of which {} is spent", dollars(spent)) } else { String::new() };
    Ok(format!(
        "Estimate: {} would cost {} {basis}. The cap is {cap}{earlier}.",
        quantity(episodes, "episode"),
        dollars(cost)
    ))
}

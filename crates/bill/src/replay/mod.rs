//! The second pass over the logs, which sends each conversation through every arm, step by step.

mod arrival;
mod fetching;
mod player;
mod reading;
mod step;
mod totals;

use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use futures_util::future::join_all;
use pressgauge_harness::Host;
use pressgauge_logs::Conversation;
use pressgauge_pricing::Invoice;
use pressgauge_support::{Progress, quantity};

pub(crate) use self::player::CEILING;
use self::player::Player;
pub(crate) use self::step::SentStep;
pub(crate) use self::totals::{ArmTotals, BrokenStep, ReplayTotals, StepCounts};
use self::totals::{ReplayedCall, Sources};
use crate::files::Log;
use crate::survey::PaidConversation;
use crate::{BillPlan, Sample};

struct Replay<'a> {
    invoice: Invoice<'a>,
    players: Vec<Player<'a>>,
    totals: ReplayTotals,
    progress: &'a dyn Progress,
}

pub(crate) async fn replay(
    plan: &BillPlan,
    sample: Sample,
    logs: Vec<Log>,
    conversations: &[PaidConversation],
    host: &Host,
) -> Result<(ReplayTotals, Vec<ArmTotals>)> {
    let (players, progress) = (Player::start_all(plan, host).await?, host.cache.progress());
    let mut replay = Replay { invoice: Invoice::new(&plan.prices), players, totals: ReplayTotals::default(), progress };
    let (logs, started) = (Arc::<[Log]>::from(logs), Instant::now());
    for round in sample.rounds(conversations.len(), plan.seed) {
        let replayed = replay.totals.conversations;
        if !sample.has_time_for(round.len(), replayed, started.elapsed()) {
            break;
        }
        let round = Vec::from_iter(round.into_iter().map(|place| &conversations[place]));
        let activity = format!(
            "Replaying {} to {} of {}",
            replayed + 1,
            replayed + round.len(),
            quantity(conversations.len(), "conversation")
        );
        progress.begin(&activity, round.iter().map(|paid| paid.calls).sum());
        let mut reader =
            reading::start(logs.clone(), round.iter().map(|paid| paid.place).collect(), plan.model.clone());
        for paid in round {
            replay.add_conversation(&reader.next().await?, paid).await?;
        }
        progress.end();
    }
    Ok((replay.totals, join_all(replay.players.into_iter().map(Player::finish)).await))
}

impl Replay<'_> {
    async fn add_conversation(&mut self, conversation: &Conversation, paid: &PaidConversation) -> Result<()> {
        let (mut sent_calls, mut replayed, mut sources) = (Vec::new(), Vec::new(), Sources::default());
        // A log that is still being written may have grown, and its new calls are not on the bill.
        for (place, (call, &counts)) in conversation.calls.iter().zip(&paid.counted).enumerate() {
            // The call before the first that counts is played too, so that the cache and the proxy have met its history.
            if !counts && paid.counted.get(place + 1) != Some(&true) {
                continue;
            }
            let step = SentStep::of(conversation, call)?.map(Arc::new);
            let label = counts.then_some((paid.name.as_str(), place + 1));
            join_all(self.players.iter_mut().map(|player| player.play(step.as_ref(), label))).await;
            sent_calls.push(SentStep::for_pricing(step.as_deref(), call));
            replayed.push(counts.then(|| ReplayedCall::of(step.as_deref(), &mut sources)));
            self.progress.advance(counts.into());
        }
        let baseline = self.invoice.add_conversation(&sent_calls);
        self.totals.add_conversation(&baseline, &replayed, &sources, conversation.lacks_opening);
        let counted = Vec::from_iter(replayed.iter().map(Option::is_some));
        self.players.iter_mut().for_each(|player| player.end_conversation(&baseline, &counted));
        Ok(())
    }
}

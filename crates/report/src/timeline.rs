//! A live episode as a person reads it: what the agent saw in each step, what the proxy made of that, and what the model did.

use std::collections::HashSet;
use std::sync::LazyLock;

use anyhow::Result;
use pressgauge_protocol::{Block, Dialect, Digest, Part, Reply};
use pressgauge_record::{Cause, Episode, RunReader, Step};
use pressgauge_support::{EPISODE_FOLDER_PATTERN, pattern};
use regex::Regex;

/// Each episode has a folder of its own, and two calls that differ only in its name are the same.
static EPISODE_FOLDER: LazyLock<Regex> = LazyLock::new(|| pattern(EPISODE_FOLDER_PATTERN));

pub(crate) struct Timeline {
    pub(crate) steps: Vec<TimelineStep>,
    /// Says in words how the episode ended.
    pub(crate) ending: String,
}

/// Every request repeats the history, so a step lists only what no earlier one has.
#[derive(Default)]
pub(crate) struct TimelineStep {
    /// The user's words and the results that the agent sent.
    pub(crate) seen: Vec<Block>,
    /// The blocks that were sent, and did not arrive as they were.
    pub(crate) changed: Vec<Block>,
    /// The blocks that arrived, and were not sent.
    pub(crate) arrived_instead: Vec<Block>,
    /// The calls with which the model fetched what the proxy had left out.
    pub(crate) fetches: Vec<String>,
    pub(crate) reply: Option<Reply>,
}

impl Timeline {
    /// The harness's own client speaks in `dialect`.
    pub(crate) fn of(run: &RunReader, dialect: Dialect, episode: &Episode) -> Result<Timeline> {
        let (mut listed, mut steps) = (<[HashSet<Digest>; 3]>::default(), Vec::new());
        for group in episode.steps.chunk_by(|_, next| next.cause == Cause::Fetch) {
            let dialect = group[0].dialect.unwrap_or(dialect);
            let sent = dialect.read_request(&run.body(group[0].sent)?)?.joined_blocks();
            let arrived = match group[0].exchanges.first() {
                Some(exchange) => exchange.dialect.read_request(&run.body(exchange.body)?).ok(),
                None => None,
            };
            let arrived = arrived.map_or_else(|| sent.clone(), |request| request.joined_blocks());
            let [was_sent, has_arrived] =
                [&sent, &arrived].map(|blocks| HashSet::<Digest>::from_iter(blocks.iter().map(digest)));
            let mut new_among = |list: usize, blocks: &[Block], is_wanted: &dyn Fn(&Block) -> bool| {
                Vec::from_iter(
                    blocks.iter().filter(|block| is_wanted(block) && listed[list].insert(digest(block))).cloned(),
                )
            };
            steps.push(TimelineStep {
                seen: new_among(0, &sent, &|block| matches!(block.part, Part::User | Part::Result { .. })),
                changed: new_among(1, &sent, &|block| !has_arrived.contains(&digest(block))),
                arrived_instead: new_among(2, &arrived, &|block| !was_sent.contains(&digest(block))),
                fetches: fetches(run, group)?,
                reply: match &group[group.len() - 1].response {
                    Some(response) => dialect.read_reply(&run.body(response.body)?).ok(),
                    None => None,
                },
            });
        }
        // The cause of a failure may name a local path, and this text can be published.
        let ending = episode
            .ending
            .filter(|_| episode.outcome.has_reply())
            .map_or(episode.outcome.name(), |ending| ending.name());
        Ok(Timeline { steps, ending: ending.replace('-', " ") })
    }

    /// Finds the first step, counted from 0, in which the model did something else than in the other episode.
    pub(crate) fn parts_from(&self, other: &Timeline) -> Option<usize> {
        let action = |timeline: &Timeline, step: usize| {
            let reply = timeline.steps.get(step)?.reply.as_ref()?;
            // Where a model calls a tool, its words beside the call vary and do nothing.
            let action = if reply.calls.is_empty() {
                reply.text.clone()
            } else {
                in_words(&Reply { text: String::new(), ..reply.clone() })
            };
            Some(EPISODE_FOLDER.replace_all(&action, "").into_owned())
        };
        (0..self.steps.len().max(other.steps.len())).find(|&step| action(self, step) != action(other, step))
    }
}

/// Writes a reply's text, and then each of its calls on a line.
pub(crate) fn in_words(reply: &Reply) -> String {
    let calls = reply.calls.iter().map(|call| format!("\n{}({})", call.name, call.arguments));
    (reply.text.clone() + &calls.collect::<String>()).trim().to_owned()
}

/// Two results with the same text are two observations, and their ids tell them apart.
fn digest(block: &Block) -> Digest {
    let id = if let Part::Result { id, .. } = &block.part { id.as_str() } else { "" };
    Digest::of_all([block.part.role(), id, &block.text])
}

fn fetches(run: &RunReader, group: &[Step]) -> Result<Vec<String>> {
    let (exchanges, mut calls) = (Vec::from_iter(group.iter().flat_map(|step| &step.exchanges)), Vec::new());
    for neighbours in exchanges.windows(2).filter(|neighbours| neighbours[1].cause == Cause::Fetch) {
        calls.extend(neighbours[0].dialect.read_reply(&run.body(neighbours[0].reply)?).ok().as_ref().map(in_words));
    }
    Ok(calls)
}

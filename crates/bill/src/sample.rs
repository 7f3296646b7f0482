//! Which conversations are replayed, and in what order.

use std::num::NonZeroUsize;
use std::str::FromStr;
use std::time::Duration;

use pressgauge_support::Random;

/// This many conversations are always replayed, so that there is an interval.
const FIRST_ROUND: usize = 5;
const TIME_TO_REPLAY: Duration = Duration::from_secs(60);
const RANDOM_STREAM: u32 = 18;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Sample {
    /// As many conversations are replayed as fit in about a minute.
    #[default]
    ByTime,
    Count(NonZeroUsize),
    All,
}

impl Sample {
    /// Deals the conversations at random into rounds of growing size. The first few rounds are always a fair sample.
    pub(crate) fn rounds(self, conversations: usize, seed: u64) -> Vec<Vec<usize>> {
        let mut order = Random::stream(seed, RANDOM_STREAM, 0).distinct(conversations, conversations);
        if let Sample::Count(count) = self {
            order.truncate(count.get());
        }
        let (mut rounds, mut dealt) = (Vec::new(), 0);
        while dealt < order.len() {
            let mut round = order[dealt..order.len().min(dealt + FIRST_ROUND.max(dealt / 2))].to_vec();
            // In this order each log is read only once in a round.
            round.sort_unstable();
            dealt += round.len();
            rounds.push(round);
        }
        rounds
    }

    /// Whether there is time for another round. It goes by the pace so far and not by what the round holds, since leaving
    /// out a round for its long conversations would bias the sample.
    pub(crate) fn has_time_for(self, next_round: usize, replayed: usize, elapsed: Duration) -> bool {
        self != Sample::ByTime
            || replayed == 0
            || elapsed.mul_f64(1.0 + next_round as f64 / replayed as f64) <= TIME_TO_REPLAY
    }
}

impl FromStr for Sample {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Sample, Self::Err> {
        if text == "all" {
            Ok(Sample::All)
        } else {
            text.parse().map(Sample::Count).map_err(|_| "give a number of conversations, or `all`")
        }
    }
}

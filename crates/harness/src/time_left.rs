//! Estimates the time left for the progress bar, from the pace of each row so far.

use std::collections::HashMap;
use std::time::Duration;

use pressgauge_record::Role;
use pressgauge_tasks::Suite;

use crate::ArmPlan;
use crate::budget::RowKey;
use crate::proxy::built_in::PASSTHROUGH;

/// The estimate for a row starts from a guess, which counts as much as this many of its episodes.
const EPISODES_FOR_A_GUESS: f64 = 2.0;

/// Work is the weight of the episodes that ask the model.
#[derive(Default)]
pub(crate) struct TimeLeft {
    rows: HashMap<RowKey, RowWork>,
}

#[derive(Default)]
struct RowWork {
    /// A guess at its time, as a share of the baseline's on the same cases.
    share_of_baseline: f64,
    pending: f64,
    done: f64,
    episodes: f64,
    seconds: f64,
}

impl TimeLeft {
    /// Forgets the work that was pending, and keeps the paces.
    pub(crate) fn clear_pending(&mut self) {
        self.rows.values_mut().for_each(|row| row.pending = 0.0);
    }

    pub(crate) fn expect(&mut self, row: RowKey, share_of_baseline: f64, work: u64) {
        let row = self.rows.entry(row).or_default();
        row.pending += work as f64;
        row.share_of_baseline = share_of_baseline;
    }

    pub(crate) fn learn(&mut self, row: RowKey, work: u64, taken: Duration) {
        let row = self.rows.entry(row).or_default();
        row.pending = (row.pending - work as f64).max(0.0);
        row.done += work as f64;
        row.episodes += 1.0;
        row.seconds += taken.as_secs_f64();
    }

    pub(crate) fn estimate(&self) -> Duration {
        let seconds_of_row = |((suite, _), row): (&RowKey, &RowWork)| {
            let baselines = self.rows.iter().filter(|((_, arm), _)| arm.is_none());
            let own_baseline = baselines.clone().filter(|((own, _), _)| own == suite);
            let of_baseline = pace(own_baseline.map(|(_, row)| row)).or_else(|| pace(baselines.map(|(_, row)| row)));
            let guess = row.share_of_baseline * of_baseline.unwrap_or(0.0);
            let measured = pace([row].into_iter()).unwrap_or(0.0);
            row.pending * (guess * EPISODES_FOR_A_GUESS + measured * row.episodes)
                / (EPISODES_FOR_A_GUESS + row.episodes)
        };
        let pending = self.rows.iter().filter(|(_, row)| row.pending > 0.0);
        Duration::try_from_secs_f64(pending.map(seconds_of_row).sum()).unwrap_or_default()
    }
}

/// Guesses the model time of an arm, as a share of the baseline's. A shorter prompt is read sooner, and the answer to an
/// unchanged one comes from the cache.
pub(crate) fn guess_share_of_baseline(arm: Option<&ArmPlan>, suite: &Suite) -> f64 {
    match arm {
        None => 1.0,
        Some(arm) if arm.spec.name == PASSTHROUGH => 0.0,
        Some(arm) if arm.role == Role::DamageControl => 0.6,
        // Few compressors change a prompt that has no tool result.
        Some(_) if suite.needs_only_its_questions => 0.15,
        Some(_) => 0.7,
    }
}

/// The seconds for a unit of work over these rows, if any was done.
fn pace<'a>(rows: impl Iterator<Item = &'a RowWork>) -> Option<f64> {
    let (seconds, done) = rows.fold((0.0, 0.0), |(seconds, done), row| (seconds + row.seconds, done + row.done));
    (done > 0.0).then(|| seconds / done)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_suite_that_has_not_begun_takes_the_pace_of_the_others_until_it_has_its_own() {
        let mut time_left = TimeLeft::default();
        (0..2).for_each(|suite| time_left.expect((suite, None), 1.0, 1000));
        time_left.learn((0, None), 100, Duration::from_secs(10));
        assert_eq!(time_left.estimate().as_secs_f64().round(), 90.0 + 100.0);
        time_left.learn((1, None), 500, Duration::from_secs(5));
        assert_eq!(time_left.estimate().as_secs_f64().round(), 90.0 + 5.0);
    }
}

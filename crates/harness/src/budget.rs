//! Plans a run for a time, from the pace of the episodes so far. It also ends one that has reached its cap on spending.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use pressgauge_backend::Spending;
use pressgauge_record::Arm;

/// The noise control gets at most this share of a run's time, so that a short run still has answers to ask again.
const MOST_FOR_NOISE: f64 = 0.25;

/// One suite, by its place in the run, on one arm or on the baseline.
pub(crate) type RowKey = (usize, Option<Arm>);

/// Without a deadline, everything is affordable.
pub(crate) struct Budget {
    deadline: Option<Instant>,
    spending: Option<Arc<Spending>>,
    lanes: u32,
    rows: RefCell<HashMap<RowKey, RowPace>>,
    /// The number of the baseline's cases that the noise control has yet to ask again.
    noise_cases: Cell<usize>,
    most_for_noise: Duration,
    has_refused: Cell<bool>,
}

#[derive(Default)]
struct RowPace {
    /// The cases that have yet to go through the proxy, which they must whether or not the model is asked.
    unplayed: usize,
    played: u32,
    in_transit: Duration,
    /// A proxy may load something for its first case, or shorten what all cases share. So the longest time counts only once.
    longest_in_transit: Duration,
    asked: u32,
    in_model: Duration,
    longest_in_model: Duration,
}

impl Budget {
    pub(crate) fn new(deadline: Option<Instant>, spending: Option<Arc<Spending>>, lanes: usize) -> Budget {
        let whole = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now())).unwrap_or_default();
        Budget {
            deadline,
            spending,
            lanes: lanes as u32,
            rows: RefCell::default(),
            noise_cases: Cell::default(),
            most_for_noise: whole.mul_f64(MOST_FOR_NOISE),
            has_refused: false.into(),
        }
    }

    pub(crate) fn expect(&self, row: RowKey, unplayed: usize) {
        self.rows.borrow_mut().entry(row).or_default().unplayed = unplayed;
    }

    pub(crate) fn set_time_aside_for_noise(&self, cases: usize) {
        self.noise_cases.set(cases);
    }

    /// Takes note of an episode. It has a time `in_model` only if the model was asked.
    pub(crate) fn learn(&self, row: RowKey, in_transit: Duration, in_model: Option<Duration>) {
        let mut rows = self.rows.borrow_mut();
        let pace = rows.entry(row).or_default();
        pace.unplayed = pace.unplayed.saturating_sub(1);
        pace.played += 1;
        pace.in_transit += in_transit / self.lanes;
        pace.longest_in_transit = pace.longest_in_transit.max(in_transit / self.lanes);
        pace.asked += u32::from(in_model.is_some());
        pace.in_model += in_model.unwrap_or_default() / self.lanes;
        pace.longest_in_model = pace.longest_in_model.max(in_model.unwrap_or_default() / self.lanes);
    }

    /// The model time that so many more cases of a row would take. It is zero until one has been asked.
    pub(crate) fn time_for(&self, row: &RowKey, cases: usize) -> Duration {
        self.rows.borrow().get(row).map_or(Duration::ZERO, |pace| pace.model_time_for(cases))
    }

    /// The time that is left for the model, once that for the rest of the run is set aside.
    pub(crate) fn time_left(&self) -> Duration {
        let Some(deadline) = self.deadline else { return Duration::MAX };
        let rows = self.rows.borrow();
        // The noise control passes every cache, so it is as slow as an answer whose prompt had to be read whole.
        let longest_answer = rows.values().map(|pace| pace.longest_in_model).max().unwrap_or_default();
        let for_noise = longest_answer.mul_f64(self.noise_cases.get() as f64).min(self.most_for_noise);
        let set_aside = rows.values().map(RowPace::time_for_unplayed).sum::<Duration>() + for_noise;
        deadline.saturating_duration_since(Instant::now()).saturating_sub(set_aside)
    }

    /// Whether the model may be asked once more.
    pub(crate) fn allows_more(&self) -> bool {
        let allows = !self.time_left().is_zero() && !self.is_out_of_money();
        self.has_refused.set(self.has_refused.get() || !allows);
        allows
    }

    pub(crate) fn has_refused(&self) -> bool {
        self.has_refused.get() || self.is_out_of_money()
    }

    pub(crate) fn is_out_of_money(&self) -> bool {
        self.spending.as_ref().is_some_and(|spending| spending.stop().is_some())
    }
}

impl RowPace {
    fn time_for_unplayed(&self) -> Duration {
        let usual_cases = f64::from(self.played.saturating_sub(1).max(1));
        (self.in_transit - self.longest_in_transit).mul_f64(self.unplayed as f64 / usual_cases)
    }

    fn model_time_for(&self, cases: usize) -> Duration {
        self.in_model.mul_f64(cases as f64 / f64::from(self.asked.max(1)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_slow_case_does_not_use_up_the_budget_for_all_the_others() {
        let budget = Budget::new(Some(Instant::now() + Duration::from_secs(3600)), None, 1);
        budget.expect((0, None), 403);
        budget.learn((0, None), Duration::from_secs(60), None);
        assert!(budget.allows_more());
        (0..2).for_each(|_| budget.learn((0, None), Duration::from_secs(1), None));
        assert_eq!(budget.rows.borrow()[&(0, None)].time_for_unplayed(), Duration::from_secs(400));
    }

    /// Gives the minutes that are left of an hour, after one answer of a minute and nine of a second.
    fn minutes_left_beside_noise(noise_cases: usize) -> u64 {
        let budget = Budget::new(Some(Instant::now() + Duration::from_secs(3640)), None, 1);
        budget.set_time_aside_for_noise(noise_cases);
        for seconds in [60, 1, 1, 1, 1, 1, 1, 1, 1, 1] {
            budget.learn((0, None), Duration::ZERO, Some(Duration::from_secs(seconds)));
        }
        budget.time_left().as_secs() / 60
    }

    #[test]
    fn the_noise_control_gets_the_time_of_uncached_answers_and_never_most_of_the_run() {
        assert_eq!([0, 10, 1000].map(minutes_left_beside_noise), [60, 50, 45]);
    }
}

//! Sums what the episodes of a row used up, by cluster, so that each ratio can have an interval.

use std::collections::BTreeMap;

use pressgauge_record::Ending;
use pressgauge_stats::{Rate, Ratio, ratio_of_rates, ratio_of_rates_per_success};

use crate::{Compared, EpisodeResult, LiveFigures, Sides};

#[derive(Default)]
pub(super) struct UseTotals {
    /// The baseline comes first in each cluster.
    clusters: BTreeMap<u32, [Sums; 2]>,
    endings: [BTreeMap<Ending, u64>; 2],
}

#[derive(Clone, Copy, Default)]
struct Sums {
    episodes: f64,
    steps: f64,
    dollars: f64,
    solved: f64,
}

impl UseTotals {
    /// Takes the results of a pair, and what each of them counts as having cost.
    pub(super) fn add(&mut self, cluster: u32, results: [&EpisodeResult; 2], dollars: [f64; 2]) {
        for (side, sums) in self.clusters.entry(cluster).or_default().iter_mut().enumerate() {
            let ending = results[side].findings.ending;
            sums.episodes += 1.0;
            sums.steps += results[side].used.as_ref().map_or(0.0, |used| used.steps as f64);
            sums.dollars += dollars[side];
            sums.solved += f64::from(ending == Some(Ending::Solved));
            ending.into_iter().for_each(|ending| *self.endings[side].entry(ending).or_default() += 1);
        }
    }

    pub(super) fn cost_of_episode(&self) -> Compared<Option<f64>> {
        self.compared(|sums| Rate { amount: sums.dollars, count: sums.episodes }, ratio_of_rates)
    }

    pub(super) fn live_figures(&self, scripted: bool) -> LiveFigures {
        let [baseline, proxy] = self.endings.clone();
        let solved = |endings: &BTreeMap<Ending, u64>| endings.get(&Ending::Solved).copied().unwrap_or(0);
        LiveFigures {
            scripted,
            episodes: baseline.values().sum(),
            has_repeats: self.clusters.values().any(|[baseline, _]| baseline.episodes > 1.0),
            solved: Sides { baseline: solved(&baseline), proxy: solved(&proxy) },
            endings: Sides { baseline, proxy },
            steps: self.compared(|sums| Rate { amount: sums.steps, count: sums.episodes }, ratio_of_rates),
            cost_per_solved: self
                .compared(|sums| Rate { amount: sums.dollars, count: sums.solved }, ratio_of_rates_per_success),
        }
    }

    fn compared(
        &self,
        rate_of: fn(Sums) -> Rate,
        ratio_of: fn(&[[Rate; 2]]) -> Option<Ratio>,
    ) -> Compared<Option<f64>> {
        let rates = Vec::from_iter(self.clusters.values().map(|sides| sides.map(rate_of)));
        let [baseline, proxy] = [0, 1].map(|side| {
            let count: f64 = rates.iter().map(|sides| sides[side].count).sum();
            (count > 0.0).then(|| rates.iter().map(|sides| sides[side].amount).sum::<f64>() / count)
        });
        Compared { baseline, proxy, ratio: ratio_of(&rates), has_ratio: true }
    }
}

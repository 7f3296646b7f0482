//! What a row of live tasks adds: the steps, and what a solved task costs.

use std::collections::BTreeMap;

use pressgauge_record::Ending;
use pressgauge_stats::Ratio;
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

use crate::Sides;

/// Each figure is over the tasks that were played to an end both without the proxy and with it.
#[derive(Debug, Clone, Serialize)]
pub struct LiveFigures {
    /// Whether a script played the model's part, so that the row says nothing about accuracy.
    pub scripted: bool,
    /// The number of episodes on each side.
    pub episodes: u64,
    /// Whether some task was played more than once, so that episodes outnumber tasks.
    #[serde(skip)]
    pub has_repeats: bool,
    pub solved: Sides<u64>,
    pub endings: Sides<BTreeMap<Ending, u64>>,
    /// The mean number of requests that the agent sent in an episode.
    pub steps: Compared<Option<f64>>,
    /// The dollars of all episodes, divided by the number that were solved.
    pub cost_per_solved: Compared<Option<f64>>,
}

/// One figure without the proxy and with it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Compared<T> {
    pub baseline: T,
    pub proxy: T,
    /// The proxy's figure divided by the baseline's.
    pub ratio: Option<Ratio>,
    /// Whether the row is of a kind that has ratios, so that a missing one is written as `null`.
    pub(crate) has_ratio: bool,
}

impl<T> Compared<T> {
    /// Whether the whole interval lies below 1.
    pub fn is_surely_lower(&self) -> bool {
        self.ratio.and_then(|ratio| ratio.interval).is_some_and(|interval| interval.high < 1.0)
    }

    /// Whether the whole interval lies above 1.
    pub fn is_surely_higher(&self) -> bool {
        self.ratio.and_then(|ratio| ratio.interval).is_some_and(|interval| interval.low > 1.0)
    }
}

impl<T: Serialize> Serialize for Compared<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (mut fields, interval) = (serializer.serialize_map(None)?, self.ratio.and_then(|ratio| ratio.interval));
        fields.serialize_entry("baseline", &self.baseline)?;
        fields.serialize_entry("proxy", &self.proxy)?;
        if self.has_ratio {
            fields.serialize_entry("ratio", &self.ratio.map(|ratio| ratio.estimate))?;
            fields.serialize_entry("ratio_low", &interval.map(|interval| interval.low))?;
            fields.serialize_entry("ratio_high", &interval.map(|interval| interval.high))?;
        }
        fields.end()
    }
}

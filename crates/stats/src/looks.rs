//! The planned looks at a row while its answers come in, and how strict each must be.
//!
//! Each look is a further chance of a wrong verdict, so its interval is wider than that of a run which is looked at once.
//! The quantiles are set so that all looks together stay within the limits that `tests/stats/simulation.rs` checks. So a row
//! may stop at any look, for any cause.

use crate::interval::Z_95;

const FIRST_LOOK_CLUSTERS: f64 = 12.0;
/// A look that would come after this share of a suite saves too little to be worth its chance of an error.
const LATEST_EARLY_LOOK: f64 = 0.85;

/// An early look must be very sure that a loss is small, since that gives a pass.
const Z_EARLY_LOWER: f64 = 3.0;
const Z_EARLY_UPPER: f64 = 2.4;
const Z_LAST: f64 = 2.25;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Look {
    /// The size was fixed in advance, and there is no other look.
    #[default]
    Only,
    /// More clusters are planned after this look.
    Early,
    /// The planned clusters are all there, and there were looks before.
    Last,
}

/// Lists the number of clusters at each look at a suite of this many. Each has about 1.4 times those of the one before.
pub fn clusters_at_looks(clusters: usize) -> Vec<usize> {
    let planned = (0..).map(|look| (FIRST_LOOK_CLUSTERS * 2_f64.powf(f64::from(look) / 2.0)).round());
    let early = planned.take_while(|&size| size <= LATEST_EARLY_LOOK * clusters as f64);
    early.map(|size| size as usize).chain([clusters]).collect()
}

impl Look {
    /// The look after the round with this index, in a suite of so many `rounds`.
    pub fn after_round(round: u32, rounds: u32) -> Look {
        match rounds {
            0 | 1 => Look::Only,
            _ if round + 1 < rounds => Look::Early,
            _ => Look::Last,
        }
    }

    /// The quantiles of the normal distribution for the lower end of an interval, and for its upper end.
    pub(crate) fn quantiles(self) -> [f64; 2] {
        match self {
            Look::Only => [Z_95; 2],
            Look::Early => [Z_EARLY_LOWER, Z_EARLY_UPPER],
            Look::Last => [Z_LAST; 2],
        }
    }
}

//! The losses of a row that the harness may have caused, by refusing a fetch that the model asked for.

use std::fmt;

use pressgauge_stats::Paired;
use pressgauge_support::quantity;

use super::inputs::RowInputs;
use super::pairs::{Marks, PairKind};

pub(super) struct RefusedFetches {
    lost_pairs: u64,
    /// The comparison of the row's tested pairs, with those losses counted as ties.
    pub(super) as_ties: Paired,
}

impl RefusedFetches {
    /// Gives `None` if the row lost no pair in that way.
    pub(super) fn of(inputs: &RowInputs<'_>) -> Option<RefusedFetches> {
        let marks = |kind: &PairKind| kind.marks(inputs.measure).filter(|_| kind.is_tested());
        let is_lost_after_refusal = |kind: &PairKind| {
            kind.proxy.was_refused_a_fetch
                && !kind.failed()
                && marks(kind).is_some_and(|marks| marks.baseline && !marks.proxy)
        };
        Some(RefusedFetches {
            lost_pairs: Some(inputs.count(is_lost_after_refusal)).filter(|&count| count > 0)?,
            as_ties: inputs.paired(|kind| {
                if is_lost_after_refusal(kind) { Some(Marks { baseline: true, proxy: true }) } else { marks(kind) }
            })?,
        })
    }
}

impl fmt::Display for RefusedFetches {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "the loss rests on {} in which the model asked to fetch, and this run refused; --retrieval live lets it",
            quantity(self.lost_pairs, "case")
        )
    }
}

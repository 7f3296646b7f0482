//! The cases of a row whose grades may make the proxy look better than it is.

use std::collections::BTreeSet;
use std::fmt;

use pressgauge_record::Outcome;
use pressgauge_stats::Paired;
use pressgauge_support::quantity;

use super::inputs::RowInputs;
use super::pairs::PairKind;

pub(super) struct DoubtfulCases {
    count: u64,
    causes: BTreeSet<&'static str>,
    /// The comparison of the row's changed cases, with every doubt counted against the proxy.
    pub(super) least_favourable: Option<Paired>,
}

impl DoubtfulCases {
    /// Gives `None` if the row has none.
    pub(super) fn of(inputs: &RowInputs<'_>) -> Option<DoubtfulCases> {
        let is_doubtful = |kind: &PairKind| (kind.is_tested() || kind.has_only_additions()) && kind.is_in_doubt();
        let cause = |kind: &PairKind| match kind {
            _ if kind.failed() => "failed",
            _ if kind.overflowed() => "too large for the model",
            _ if kind.baseline.no_answer.is_some() => "no answer",
            _ if [&kind.baseline, &kind.proxy].iter().any(|result| result.outcome == Outcome::OutputCapped) => {
                "cut off"
            }
            _ if kind.is_gain_by_judge() => "a gain by the judge",
            _ if kind.proxy.judged.is_some() && inputs.trusted_judge().is_some() => "declined",
            _ => "the grader cannot tell",
        };
        Some(DoubtfulCases {
            count: Some(inputs.count(is_doubtful)).filter(|&count| count > 0)?,
            causes: inputs.kinds().filter(|kind| is_doubtful(kind)).map(cause).collect(),
            least_favourable: inputs.paired(|kind| {
                if kind.is_tested() || is_doubtful(kind) { kind.least_favourable_marks() } else { None }
            }),
        })
    }
}

impl fmt::Display for DoubtfulCases {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let causes = Vec::from_iter(self.causes.iter().copied()).join("; ");
        write!(f, "{} without a sure grade ({causes})", quantity(self.count, "changed case"))
    }
}

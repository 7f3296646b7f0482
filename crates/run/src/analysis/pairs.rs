//! A case on an arm, beside the same case on the baseline.

use std::collections::BTreeMap;

use pressgauge_stats::{Paired, Tally};

use super::{CaseResult, SuiteLog};
use crate::{Accuracy, Arm, Outcome, Tokens};

#[derive(Clone, Copy)]
pub(super) struct Match<'a> {
    pub(super) position: usize,
    pub(super) baseline: &'a CaseResult,
    pub(super) proxy: &'a CaseResult,
}

/// The cases that have been tried on both arms.
pub(super) fn matches<'a>(log: &'a SuiteLog, arm: &Arm) -> Vec<Match<'a>> {
    let arm = Some(arm.clone());
    let both = |position: usize| {
        Some(Match { position, baseline: log.result(&None, position)?, proxy: log.result(&arm, position)? })
    };
    (0..log.cases.len()).filter_map(both).collect()
}

impl Match<'_> {
    /// Whether the proxy is to blame for there being no answer.
    pub(super) fn failed(&self) -> bool {
        match self.proxy.outcome {
            Outcome::ProxyError(_) | Outcome::NeverReachedStub => true,
            Outcome::ContextOverflow => self.baseline.outcome != Outcome::ContextOverflow,
            _ => false,
        }
    }

    /// Who was right, if this is a pair. A failure counts as wrong.
    pub(super) fn marks(&self) -> Option<(bool, bool)> {
        Some((self.baseline.correct?, if self.failed() { false } else { self.proxy.correct? }))
    }

    pub(super) fn is_tested(&self) -> bool {
        self.proxy.is_exercised() || self.failed()
    }
}

pub(super) fn accuracy<'a>(matches: impl IntoIterator<Item = &'a Match<'a>>) -> Option<Accuracy> {
    let pairs: Vec<&Match<'_>> = matches.into_iter().filter(|found| found.marks().is_some()).collect();
    let paired = paired(pairs.iter().filter_map(|pair| Some((pair.proxy.cluster.as_str(), pair.marks()?))))?;
    Some(Accuracy { compression: tokens(pairs).compression(), paired })
}

pub(super) fn paired<'a>(marks: impl IntoIterator<Item = (&'a str, (bool, bool))>) -> Option<Paired> {
    let mut clusters: BTreeMap<&str, Tally> = BTreeMap::new();
    for (cluster, (baseline, proxy)) in marks {
        clusters.entry(cluster).or_default().record(baseline, proxy);
    }
    Paired::of(clusters.into_values())
}

pub(super) fn tokens<'a>(matches: impl IntoIterator<Item = &'a Match<'a>>) -> Tokens {
    let mut sum = Tokens::default();
    let (mut minified, mut any_json) = (0, false);
    for case in matches.into_iter().map(|found| found.proxy.tokens) {
        sum.before += case.before;
        sum.after += case.after;
        sum.net += case.net;
        sum.whitespace_saved += case.whitespace_saved;
        minified += case.minified.unwrap_or(case.before);
        any_json |= case.minified.is_some();
    }
    Tokens { minified: any_json.then_some(minified), ..sum }
}

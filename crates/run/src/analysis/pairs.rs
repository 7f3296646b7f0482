//! A case on an arm, beside the same case on the baseline.

use std::collections::BTreeMap;

use pressgauge_stats::{Paired, Tally};

use super::{CaseResult, SuiteLog};
use crate::{Accuracy, Agreement, Arm, Outcome, Tokens};

/// Who was right or, with no answer key, who gave the baseline's answer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Pair {
    pub baseline: bool,
    pub proxy: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Match<'a> {
    pub(super) position: usize,
    pub(super) baseline: &'a CaseResult,
    pub(super) proxy: &'a CaseResult,
    measure: Measure,
    /// Whether a harmless change left the baseline's answer alone. Where that is not known, it is
    /// taken to have, which makes `same` harder to earn.
    survives_harmless_change: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Measure {
    /// Over the cases with an answer key.
    Accuracy,
    /// Over those without one.
    Agreement,
}

/// The cases that have been tried on both arms.
pub(super) fn matches<'a>(log: &'a SuiteLog, arm: &Arm, measure: Measure) -> Vec<Match<'a>> {
    let both = |(position, (baseline, proxy)): (usize, (&'a Option<CaseResult>, &'a Option<CaseResult>))| {
        let survives_harmless_change = log.harmless.get(&position).and_then(|result| result.agrees).unwrap_or(true);
        Some(Match {
            position,
            baseline: baseline.as_ref()?,
            proxy: proxy.as_ref()?,
            measure,
            survives_harmless_change,
        })
    };
    log.results(None).iter().zip(log.results(Some(arm))).enumerate().filter_map(both).collect()
}

/// Tells each result of an arm how its row counts it.
pub(super) fn note_pairs(log: &mut SuiteLog, arm: &Arm) {
    let pair =
        |found: &Match<'_>| Some((found.position, found.marks().map(|(baseline, proxy)| Pair { baseline, proxy })?));
    let pairs: Vec<(usize, Pair)> = matches(log, arm, measure_for(log, arm)).iter().filter_map(pair).collect();
    let Some((_, results)) = log.measured.iter_mut().find(|(known, _)| known.as_ref() == Some(arm)) else { return };
    for (position, pair) in pairs {
        results[position].iter_mut().for_each(|result| result.pair = Some(pair));
    }
}

/// Accuracy, unless only cases without a key have anything to say.
pub(super) fn measure_for(log: &SuiteLog, arm: &Arm) -> Measure {
    let weight = |measure: Measure| {
        matches(log, arm, measure).iter().filter(|found| found.marks().is_some()).map(Match::is_tested).max()
    };
    if weight(Measure::Agreement) > weight(Measure::Accuracy) { Measure::Agreement } else { Measure::Accuracy }
}

impl Match<'_> {
    /// Whether the proxy is to blame for there being no answer.
    pub(super) fn failed(&self) -> bool {
        let overflows = |result: &CaseResult| result.outcome == Outcome::ContextOverflow;
        self.proxy.outcome.is_proxy_failure() || (overflows(self.proxy) && !overflows(self.baseline))
    }

    /// If this is a pair: who was right, or who gave the baseline's answer. A failure does neither.
    pub(super) fn marks(&self) -> Option<(bool, bool)> {
        let (baseline, proxy) = match self.measure {
            Measure::Accuracy => (self.baseline.correct?, self.proxy.correct),
            Measure::Agreement => (self.baseline.agrees.and(Some(self.survives_harmless_change))?, self.proxy.agrees),
        };
        Some((baseline, if self.failed() { false } else { proxy? }))
    }

    /// The marks if all that is not known went against the proxy. A pass must hold on these too.
    ///
    /// `None` for a case that says nothing either way: both replies say nothing, or are one reply that cannot be graded.
    pub(super) fn least_favourable_marks(&self) -> Option<(bool, bool)> {
        const LOST: Option<(bool, bool)> = Some((true, false));
        let (baseline, proxy) = (self.baseline, self.proxy);
        let is_one_whole_reply =
            baseline.answer.is_some() && baseline.answer == proxy.answer && baseline.outcome == Outcome::Answered;
        let marks = self.by_its_own_measure().marks();
        if self.failed() {
            LOST
        } else if baseline.no_answer.is_some()
            && proxy.no_answer.is_some()
            && (is_one_whole_reply || !baseline.lacks_key)
        {
            None
        } else if is_one_whole_reply {
            marks
        } else if baseline.lacks_key {
            marks.or(LOST)
        } else {
            let is_surely =
                |result: &CaseResult, is_right: bool| result.is_grade_certain && result.correct == Some(is_right);
            Some((!is_surely(baseline, false), is_surely(proxy, true)))
        }
    }

    /// Whether its pair, or its lack of one, may make the proxy look better than it is.
    pub(super) fn is_in_doubt(&self) -> bool {
        self.least_favourable_marks() != self.by_its_own_measure().marks()
    }

    fn by_its_own_measure(&self) -> Self {
        Match { measure: if self.baseline.lacks_key { Measure::Agreement } else { Measure::Accuracy }, ..*self }
    }

    /// Whether the case is of the kind that the row measures.
    pub(super) fn is_measured(&self) -> bool {
        self.baseline.lacks_key == (self.measure == Measure::Agreement)
    }

    pub(super) fn is_tested(&self) -> bool {
        self.proxy.is_exercised() || self.failed()
    }
}

pub(super) fn accuracy<'a>(matches: impl IntoIterator<Item = &'a Match<'a>>) -> Option<Accuracy> {
    let pairs: Vec<&Match<'_>> = matches.into_iter().filter(|found| found.marks().is_some()).collect();
    let paired = paired(pairs.iter().filter_map(|pair| Some((&*pair.proxy.cluster, pair.marks()?))))?;
    let tokens = tokens(pairs);
    Some(Accuracy { compression: tokens.compression(), compression_net: tokens.net_compression(), paired })
}

pub(super) fn agreement<'a>(matches: impl IntoIterator<Item = &'a Match<'a>> + Clone) -> Option<Agreement> {
    // Against an arm that always agrees, the design effect is that of the share alone.
    let alone =
        paired(matches.clone().into_iter().filter_map(|pair| Some((&*pair.proxy.cluster, (true, pair.marks()?.1)))))?;
    Some(Agreement { beside_harmless: accuracy(matches)?, interval: alone.arm_interval() })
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

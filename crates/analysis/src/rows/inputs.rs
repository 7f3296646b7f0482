//! What the figures, the verdict and the warnings of one row are worked out from.

use std::collections::BTreeSet;

use pressgauge_record::{ArmInfo, JudgeRecord, Manifest, SuiteInfo};
use pressgauge_stats::{ClusterTally, Paired};

use super::pairs::{Marks, Measure, PairKind};
use super::totals::{ArmTotals, CaseGroup, SuiteTotals};
use crate::measure::overhead::MeasuredOverhead;
use crate::measure::run::RunFacts;
use crate::{Accuracy, Tokens};

pub(crate) struct RowInputs<'a> {
    pub(super) manifest: &'a Manifest,
    /// The method by which the cases were measured. An earlier one left out some of what a pass needs.
    pub(super) method: u32,
    pub(super) suite: &'a SuiteInfo,
    pub(super) arm: &'a ArmInfo,
    pub(super) judge: Option<&'a JudgeRecord>,
    pub(super) overhead: Option<&'a MeasuredOverhead>,
    pub(super) suite_totals: &'a SuiteTotals,
    pub(super) totals: &'a ArmTotals,
    pub(super) measure: Measure,
    /// The row's cases, by their kind. They are in the order of each group's first case.
    pub(super) groups: Vec<(&'a PairKind, &'a CaseGroup)>,
}

impl<'a> RowInputs<'a> {
    /// `suite` and `arm` are places in the manifest. This gives `None` if the run has not come to them yet.
    pub(crate) fn new(
        run: &'a RunFacts,
        suite: usize,
        arm: usize,
        suite_totals: &'a SuiteTotals,
    ) -> Option<RowInputs<'a>> {
        let totals = suite_totals.arms.get(arm).filter(|totals| !totals.groups.is_empty())?;
        let mut groups = Vec::from_iter(&totals.groups);
        groups.sort_by_key(|(_, group)| group.first_case.0);
        // A row rests on accuracy, unless only the cases without a key have anything to say.
        let weight = |measure: Measure| {
            totals.groups.keys().filter(|kind| kind.marks(measure).is_some()).map(PairKind::is_tested).max()
        };
        let arm = &run.manifest.arms[arm];
        Some(RowInputs {
            manifest: &run.manifest,
            method: run.method,
            suite: &run.manifest.suites[suite],
            arm,
            judge: run.judges[suite].as_ref(),
            overhead: run.overheads.iter().find(|(known, _)| *known == arm.arm).map(|(_, overhead)| overhead),
            suite_totals,
            totals,
            measure: if weight(Measure::Agreement) > weight(Measure::Accuracy) {
                Measure::Agreement
            } else {
                Measure::Accuracy
            },
            groups,
        })
    }

    pub(super) fn kinds(&self) -> impl Iterator<Item = &'a PairKind> {
        self.groups.iter().map(|(kind, _)| *kind)
    }

    pub(super) fn groups_where(&self, is_wanted: impl Fn(&PairKind) -> bool) -> impl Iterator<Item = &'a CaseGroup> {
        self.groups.iter().filter(move |(kind, _)| is_wanted(kind)).map(|(_, group)| *group)
    }

    /// Lists the numbers of the cases of the wanted kinds.
    pub(super) fn cases(&self, is_wanted: impl Fn(&PairKind) -> bool) -> impl Iterator<Item = usize> {
        self.groups_where(is_wanted).flat_map(|group| &group.cases).map(|&case| case as usize)
    }

    pub(super) fn count(&self, is_wanted: impl Fn(&PairKind) -> bool) -> u64 {
        self.groups_where(is_wanted).map(|group| group.cases.len() as u64).sum()
    }

    pub(super) fn tokens(&self, is_wanted: impl Fn(&PairKind) -> bool) -> Tokens {
        self.groups_where(is_wanted).map(|group| group.tokens).sum()
    }

    pub(super) fn is_pair(&self, kind: &PairKind) -> bool {
        kind.marks(self.measure).is_some()
    }

    /// Compares the two sides over the cases to which `marks` gives any.
    pub(super) fn paired(&self, marks: impl Fn(&PairKind) -> Option<Marks>) -> Option<Paired> {
        self.paired_among(&self.totals.groups, marks, |_| true)
    }

    /// Does the same for the `groups` of any arm, over only some of the cases.
    pub(super) fn paired_among(
        &self,
        groups: impl IntoIterator<Item = (&'a PairKind, &'a CaseGroup)>,
        marks: impl Fn(&PairKind) -> Option<Marks>,
        includes_case: impl Fn(usize) -> bool,
    ) -> Option<Paired> {
        let clusters = &self.suite_totals.clusters;
        let mut tallies = vec![ClusterTally::default(); *clusters.last()? as usize + 1];
        for (kind, group) in groups {
            let Some(marks) = marks(kind) else { continue };
            for case in group.cases.iter().map(|&case| case as usize).filter(|&case| includes_case(case)) {
                tallies[clusters[case] as usize].record(marks.baseline, marks.proxy);
            }
        }
        Paired::of(tallies)
    }

    /// Gives the accuracy or the agreement over the wanted pairs, with the compression of exactly those.
    pub(super) fn accuracy(&self, measure: Measure, is_wanted: impl Fn(&PairKind) -> bool) -> Option<Accuracy> {
        let marks = |kind: &PairKind| if is_wanted(kind) { kind.marks(measure) } else { None };
        let tokens = self.tokens(|kind| marks(kind).is_some());
        Some(Accuracy {
            compression: tokens.compression(),
            compression_net: tokens.net_compression(),
            paired: self.paired(marks)?,
        })
    }

    /// The judge's J, if it passed its calibration for what this row measures.
    pub(super) fn trusted_judge(&self) -> Option<f64> {
        self.judge.filter(|judge| judge.compares == (self.measure == Measure::Agreement))?.trusted_j()
    }

    /// Lists each of the texts that `texts` gives for any case, once and in order.
    pub(super) fn distinct(&self, texts: impl Fn(&PairKind) -> &Vec<String>) -> Vec<String> {
        BTreeSet::from_iter(self.kinds().flat_map(texts)).into_iter().cloned().collect()
    }
}

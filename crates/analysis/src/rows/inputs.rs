//! What the figures, the verdict and the warnings of one row are worked out from.

use std::collections::BTreeSet;

use pressgauge_record::{ArmInfo, JudgeRecord, Manifest, SuiteInfo};
use pressgauge_stats::{ClusterTally, Correction, JudgeCounts, Paired, SureGrades};

use super::pairs::{Marks, Measure, PairKind};
use super::totals::{ArmTotals, CaseGroup, SuiteTotals};
use crate::measure::overhead::MeasuredOverhead;
use crate::measured_run::RunFacts;
use crate::sample::Sample;
use crate::{Accuracy, Tokens};

/// This is the first method that corrects an accuracy for its judge's errors.
const CORRECTING_METHOD: u32 = 3;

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
    pub(super) sample: &'a Sample,
    pub(super) has_uneven_clusters: bool,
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
        sample: &'a Sample,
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
            sample,
            has_uneven_clusters: run.has_uneven_clusters[suite],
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

    /// Whether some case of the sample lacks its answers, so that the row stands at no planned look.
    pub(super) fn has_gap(&self) -> bool {
        match self.suite.rounds > 1 && self.manifest.shard.is_none() {
            true => self.sample.has_gap,
            false => self.count(|kind| !kind.is_unasked()) < self.suite.cases as u64,
        }
    }

    /// Compares the two sides over the cases to which `marks` gives any, as they were graded.
    pub(super) fn paired_as_graded(&self, marks: impl Fn(&PairKind) -> Option<Marks>) -> Option<Paired> {
        Some(self.tally(&self.totals.groups, marks, |_| true)?.0)
    }

    /// Does the same, and takes the judge's errors out of an accuracy that it decided.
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
        let (paired, sure_grades) = self.tally(groups, marks, includes_case)?;
        Some(self.errors_of_judge().map_or(paired, |judge| paired.corrected_by(Correction { judge, sure_grades })))
    }

    fn tally(
        &self,
        groups: impl IntoIterator<Item = (&'a PairKind, &'a CaseGroup)>,
        marks: impl Fn(&PairKind) -> Option<Marks>,
        includes_case: impl Fn(usize) -> bool,
    ) -> Option<(Paired, [SureGrades; 2])> {
        let clusters = &self.suite_totals.clusters;
        let (mut tallies, mut sure) = (vec![ClusterTally::default(); *clusters.last()? as usize + 1], [[0.0; 2]; 2]);
        for (kind, group) in groups {
            let Some(marks) = marks(kind) else { continue };
            for case in group.cases.iter().map(|&case| case as usize).filter(|&case| includes_case(case)) {
                tallies[clusters[case] as usize].record(marks.baseline, marks.proxy);
                sure[0][usize::from(marks.baseline)] += f64::from(!kind.baseline.may_be_misjudged);
                sure[1][usize::from(marks.proxy)] += f64::from(!kind.proxy.may_be_misjudged);
            }
        }
        let paired = Paired::of(tallies)?.at(self.sample.look);
        let shares = |[wrong, right]: [f64; 2]| SureGrades {
            right: right / paired.pairs as f64,
            wrong: wrong / paired.pairs as f64,
        };
        Some((paired, sure.map(shares)))
    }

    /// The errors by which the row is corrected. An earlier method did not note which grades they apply to.
    pub(super) fn errors_of_judge(&self) -> Option<JudgeCounts> {
        let is_corrected =
            self.measure == Measure::Accuracy && self.trusted_judge().is_some() && self.method >= CORRECTING_METHOD;
        Some(self.judge.filter(|_| is_corrected)?.calibration.as_ref().ok()?.errors_in_a_run())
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

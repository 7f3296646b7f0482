//! Gathers all that a site knows of one compressor, from its own figures and from the runs.

use std::path::Path;

use anyhow::Result;
use itertools::Itertools;
use pressgauge_analysis::{Analysis, Row, WarningKind};
use pressgauge_record::{Arm, CONTROL, Role};
use pressgauge_stats::Verdict;
use pressgauge_support::quantity;

use super::measured::{BillOnLogs, FOLDER, Measured};
use super::study::{Compressor, Study};
use crate::conclusion::reservation;
use crate::derived::PAGE;
use crate::part::Target;
use crate::probes::ProbeResult;
use crate::wording::list;

pub(super) struct PublishedRun {
    pub(super) name: String,
    pub(super) analysis: Analysis,
}

#[derive(Clone, Copy)]
pub(super) struct RowOfRun<'a> {
    pub(super) run: &'a PublishedRun,
    /// The place of the row among those of its run.
    place: usize,
    pub(super) row: &'a Row,
    /// Whether the run had another version or spec of the compressor than its bills had.
    is_of_another_setup: bool,
}

/// The cases of one suite whose answer reached no model, even with a fetch.
pub(super) struct DroppedAnswers<'a> {
    pub(super) found: RowOfRun<'a>,
    lost: u64,
    total: u64,
}

pub(super) struct Entrant<'a> {
    pub(super) plan: &'a Compressor,
    pub(super) measured: Option<Measured>,
    /// Its rows in the study's runs, apart from those of the control suite.
    pub(super) rows: Vec<RowOfRun<'a>>,
}

impl PublishedRun {
    pub(super) fn rows_under_test(&self) -> impl Iterator<Item = RowOfRun<'_>> {
        let rows = self.analysis.rows.iter().enumerate();
        let rows = rows.map(|(place, row)| RowOfRun { run: self, place, row, is_of_another_setup: false });
        rows.filter(|found| found.row.role == Role::UnderTest && found.row.suite != CONTROL)
    }

    pub(super) fn model(&self) -> Option<&str> {
        self.analysis.manifest.model.as_ref().map(|model| model.name.as_str())
    }
}

impl RowOfRun<'_> {
    /// `to_top` is the path from the page that links to the top of the site.
    pub(super) fn target(&self, to_top: &str) -> Target {
        Target::Row(format!("{to_top}{}/{PAGE}", self.run.name), self.place)
    }

    /// Gives what must be said beside the row, wherever it is shown without its warnings.
    pub(super) fn reservation(&self) -> String {
        let is_old = self.row.warnings.iter().any(|warning| warning.kind == WarningKind::EarlierMethod);
        let reservation = reservation(&self.run.analysis).or(is_old.then_some("scored by an earlier version"));
        let reservation = reservation.or(self.is_of_another_setup.then_some("of another version or set-up of it"));
        reservation.map(|reservation| format!("; the run is {reservation}")).unwrap_or_default()
    }

    /// Names the suite, and says so if the row is not of the compressor as it was billed.
    pub(super) fn suite(&self) -> String {
        format!("{}{}", self.row.suite, if self.is_of_another_setup { " (in another set-up)" } else { "" })
    }

    /// Whether a model answered cases that the proxy had changed. A live row can show harm without an exercised task.
    pub(super) fn was_tested(&self) -> bool {
        self.row.verdict.is_harm() || self.row.figures.compared().is_some_and(|(_, tested)| tested.is_some())
    }
}

impl std::fmt::Display for DroppedAnswers<'_> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{} of {} on {}", self.lost, quantity(self.total, "answer"), self.found.suite())
    }
}

impl<'a> Entrant<'a> {
    /// Lists the study's compressors, with the one that lowers the bills most first.
    pub(super) fn all(site: &Path, study: &'a Study, runs: &'a [PublishedRun]) -> Result<Vec<Entrant<'a>>> {
        let named = |name: &str| runs.iter().find(|run| run.name == name);
        let gather = |plan: &'a Compressor| {
            if plan.cannot_run.is_some() {
                return Ok(Entrant { plan, measured: None, rows: Vec::new() });
            }
            let measured = Measured::of_site(site, study, plan)?;
            let own_runs = study.runs.iter().filter_map(|run| named(&run.name_for(plan)).or_else(|| named(&run.name)));
            let is_own = |found: &RowOfRun<'_>| {
                study.owner_of(&found.row.arm.proxy).is_some_and(|owner| owner.proxy == plan.proxy)
            };
            let with_setup = |found: RowOfRun<'a>| {
                let info = found.run.analysis.manifest.arms.iter().find(|info| info.arm == found.row.arm);
                let is_of_another_setup =
                    measured.as_ref().zip(info).is_some_and(|(measured, info)| measured.differs_from(info, plan));
                RowOfRun { is_of_another_setup, ..found }
            };
            let rows = own_runs.flat_map(PublishedRun::rows_under_test).filter(is_own).map(with_setup).collect();
            Ok(Entrant { plan, measured, rows })
        };
        let mut entrants: Vec<Entrant<'a>> = study.compressors.iter().map(gather).collect::<Result<_>>()?;
        let mean = |entrant: &Entrant<'_>| entrant.mean_change().unwrap_or(f64::INFINITY);
        entrants.sort_by(|one, other| mean(one).total_cmp(&mean(other)));
        Ok(entrants)
    }

    /// Its name, which says so if it is ours.
    pub(super) fn name(&self) -> String {
        if self.plan.is_ours { format!("{} (ours)", self.plan.name) } else { self.plan.name.clone() }
    }

    /// The path of its page from the top of the site.
    pub(super) fn page(&self) -> String {
        format!("{FOLDER}/{}.html", self.plan.proxy)
    }

    pub(super) fn bills(&self) -> impl Iterator<Item = &BillOnLogs> {
        self.measured.iter().flat_map(|measured| &measured.bills)
    }

    pub(super) fn featured_bills(&self) -> impl Iterator<Item = &BillOnLogs> {
        self.bills().filter(|bill| bill.row.arm == self.plan.featured_arm())
    }

    /// Each set of logs counts alike, whatever it cost.
    pub(super) fn mean_change(&self) -> Option<f64> {
        let changes = self.featured_bills().map(|bill| bill.row.change).collect_vec();
        (!changes.is_empty()).then(|| changes.iter().sum::<f64>() / changes.len() as f64)
    }

    /// Gives, for each set of logs on which any level is worth trying, the bill of the cheapest such level.
    pub(super) fn bills_worth_trying(&self) -> Vec<&BillOnLogs> {
        let worth_trying = self.bills().filter(|bill| bill.row.is_worth_trying()).map(|bill| (&bill.logs, bill));
        let by_logs = pressgauge_support::grouped(worth_trying).into_iter();
        by_logs
            .filter_map(|(_, bills)| bills.into_iter().min_by(|a, b| a.row.change.total_cmp(&b.row.change)))
            .collect()
    }

    /// Lists the suites on which any of these levels has cost a model answers.
    pub(super) fn suites_harmed_by(&self, arms: &[&Arm]) -> Vec<String> {
        let harmed = self.rows.iter().filter(|found| arms.contains(&&found.row.arm) && found.row.has_done_harm());
        harmed.map(RowOfRun::suite).unique().collect()
    }

    /// Lists the rows in which any of these levels has dropped an answer for good, with the largest share first. That
    /// needs no model to be seen.
    pub(super) fn answers_dropped_by(&self, arms: &[&Arm]) -> Vec<DroppedAnswers<'a>> {
        let rows = self.rows.iter().filter(|found| arms.contains(&&found.row.arm) && found.row.fates.lost > 0);
        let dropped = rows.map(|&found| {
            let fates = &found.row.fates;
            DroppedAnswers { found, lost: fates.lost, total: fates.visible + fates.retrievable + fates.lost }
        });
        dropped.sorted_by(|one, other| (other.lost * one.total).cmp(&(one.lost * other.total))).collect()
    }

    /// Says what these levels did to answers, in clauses whose subject is the compressor.
    pub(super) fn harms_of(&self, arms: &[&Arm]) -> Vec<String> {
        let dropped = self.answers_dropped_by(arms).iter().map(|dropped| dropped.found.suite()).unique().collect_vec();
        let harms = [("lowered a model's accuracy", self.suites_harmed_by(arms)), ("dropped answers", dropped)];
        let harms = harms.iter().filter(|(_, suites)| !suites.is_empty());
        harms.map(|(harm, suites)| format!("{harm} on {}", list(suites))).collect()
    }

    /// Gives the probes of a level that were not skipped.
    pub(super) fn probes_of(&self, arm: &Arm) -> Vec<&ProbeResult> {
        let probes = self.measured.iter().flat_map(|measured| &measured.probes);
        probes.filter(|probe| probe.arm == *arm && probe.status != "skipped").collect()
    }

    /// Whether nothing speaks against a level in any run with a model, by the rules of a recommendation.
    pub(super) fn has_passed_everywhere(&self, arm: &Arm) -> bool {
        let mut rows = self.rows.iter().filter(|found| found.row.arm == *arm && found.run.model().is_some());
        rows.all(|found| found.row.lets_its_level_pass() && found.reservation().is_empty())
    }

    /// Gives the featured level's row on live tasks, if it kept the share solved and is shown to lower the cost of a solved task.
    pub(super) fn live_pass(&self) -> Option<RowOfRun<'a>> {
        let found = self.worst_row(&self.plan.featured_arm(), |row| row.live.is_some())?;
        let is_cheaper = found.row.live.as_ref()?.cost_per_solved.is_surely_lower();
        (is_cheaper && found.row.lets_its_level_pass() && found.reservation().is_empty()).then_some(found)
    }

    /// Picks the row that speaks most against a level, among those that `is_wanted` and that a model answered.
    pub(super) fn worst_row(&self, arm: &Arm, is_wanted: impl Fn(&Row) -> bool) -> Option<RowOfRun<'a>> {
        let rank = |verdict: Verdict| (!verdict.is_harm(), verdict.is_safe());
        let change = |row: &Row| row.figures.deciding_pairs().map_or(0.0, |pairs| pairs.paired.delta);
        let tested =
            self.rows.iter().filter(|found| found.row.arm == *arm && found.was_tested() && is_wanted(found.row));
        let worst = tested
            .min_by(|a, b| rank(a.row.verdict).cmp(&rank(b.row.verdict)).then(change(a.row).total_cmp(&change(b.row))));
        worst.copied()
    }
}

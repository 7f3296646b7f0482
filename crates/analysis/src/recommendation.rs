//! Whether to turn a proxy on, and at which level.

use pressgauge_protocol::Layer;
use pressgauge_record::{Arm, Manifest, Role};
use pressgauge_stats::Verdict;
use pressgauge_support::{grouped, whole_percent};
use serde::Serialize;

use crate::tokens::SourceTotals;
use crate::{Compared, Need, Row, Sides, TokensBySource, WarningKind, without_control_suite};

/// If more of the saving than this comes from cases in no pair, large requests supply the saving while small ones supply the verdict.
const MAX_SAVING_WITHOUT_PAIR: f64 = 0.2;

/// The advice on one proxy, which covers every suite but the control.
#[derive(Debug, Clone, Serialize)]
pub struct Recommendation {
    pub proxy: String,
    pub advice: Advice,
    /// The strongest level that is `preserved` or `same` wherever it was exercised, as is every milder one.
    pub level: Option<String>,
    /// The first level that did not pass. The stronger ones decide nothing.
    pub stop: Option<FailingLevel>,
    /// The saving of each level, from the mildest up.
    pub levels: Vec<LevelSaving>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Advice {
    TurnOn,
    /// No level that is still in question lowers both the tokens and the bill.
    NoSaving,
    /// Its mildest level degrades or changes the answers, or fails.
    Harmful,
    Unknown,
}

#[derive(Debug, Clone, Serialize)]
pub struct FailingLevel {
    pub level: String,
    pub suite: String,
    pub verdict: Verdict,
    pub reason: String,
    /// What it would take to know.
    pub needs: Vec<Need>,
}

#[derive(Debug, Clone, Serialize)]
pub struct LevelSaving {
    pub level: String,
    pub requests: u64,
    pub exercised: u64,
    pub errors: u64,
    /// The share of requests in which the model reads anything else than was sent.
    #[serde(rename = "touched")]
    pub share_changed: f64,
    pub tokens_before: u64,
    pub tokens_net: u64,
    pub cost: Sides<f64>,
    /// On live tasks, this decides whether the level pays. Of several such suites it is from the least favourable.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost_per_solved: Option<Compared<Option<f64>>>,
    /// Whether a suite costs more with it, in a way that the other figures do not show.
    #[serde(skip)]
    raises_a_bill: bool,
    /// The answers that are neither visible nor retrievable, and the computed ones that lack some of their inputs.
    pub answers_lost: u64,
    pub sources: Vec<TokensBySource>,
}

/// A proxy gets no advice from a run in which nothing was played, or in which no task was solved with it or without.
pub(crate) fn for_each_proxy(manifest: &Manifest, rows: &[Row]) -> Vec<Recommendation> {
    let mut rows = without_control_suite(rows);
    rows.retain(|row| row.role == Role::UnderTest);
    let rows_of = |arm: &Arm| rows.iter().copied().filter(|row| row.arm == *arm).collect::<Vec<&Row>>();
    let levels =
        manifest.arms.iter().map(|info| (&info.arm.proxy, rows_of(&info.arm))).filter(|(_, rows)| !rows.is_empty());
    let shows_anything = |row: &&Row| match &row.live {
        Some(live) => live.solved.baseline + live.solved.proxy + row.errors > 0,
        None => row.cases_played() > 0,
    };
    let measured = grouped(levels).into_iter().filter(|(_, levels)| levels.iter().flatten().any(shows_anything));
    measured.map(|(proxy, levels)| recommend(proxy, levels)).collect()
}

/// The levels are tested in a fixed order, up to the first that fails, so trying several costs no
/// more false passes than trying one. The order comes from the tokens, which know no answer.
fn recommend(proxy: &str, mut levels: Vec<Vec<&Row>>) -> Recommendation {
    // A failed case saves nothing, which must not make its level look mild.
    levels.sort_by_key(|rows| {
        let saved: i64 = rows.iter().filter_map(|row| row.figures.tokens()).map(|tokens| tokens.saved()).sum();
        saved
            .checked_div(rows.iter().map(|row| row.cases_played().saturating_sub(row.errors).cast_signed()).sum())
            .unwrap_or(i64::MAX)
    });
    let savings: Vec<LevelSaving> = levels.iter().map(|rows| LevelSaving::of(rows)).collect();
    let worst = |rows: &[&Row]| {
        let open = rows.iter().rev().filter_map(|row| FailingLevel::at(row));
        open.max_by_key(|stop| stop.verdict.is_harm())
    };
    let stop = levels.iter().enumerate().find_map(|(index, rows)| Some((index, worst(rows)?)));
    let (passed, open) = savings.split_at(stop.as_ref().map_or(levels.len(), |(index, _)| *index));
    let strongest = passed
        .iter()
        .rfind(|saving| saving.exercised > 0 && saving.pays())
        .or(passed.iter().rfind(|saving| saving.exercised > 0));
    let advice = match &stop {
        _ if strongest.is_some_and(LevelSaving::pays) => Advice::TurnOn,
        Some((index, stop)) if stop.verdict.is_harm() || levels[*index].iter().all(|row| row.failed_every_case()) => {
            Advice::Harmful
        }
        _ if open.iter().chain(passed.iter().filter(|saving| saving.exercised > 0)).any(LevelSaving::may_pay) => {
            Advice::Unknown
        }
        _ => Advice::NoSaving,
    };
    let level = strongest.map(|saving| saving.level.clone());
    Recommendation { proxy: proxy.to_owned(), advice, level, stop: stop.map(|(_, stop)| stop), levels: savings }
}

impl Row {
    /// Whether a recommendation finds nothing in this row that speaks against its level.
    pub fn lets_its_level_pass(&self) -> bool {
        FailingLevel::at(self).is_none()
    }

    /// Whether the level cost answers here, be it by what it removed or by what it added.
    pub fn has_done_harm(&self) -> bool {
        FailingLevel::at(self).is_some_and(|failing| failing.verdict.is_harm())
    }
}

impl FailingLevel {
    fn at(row: &Row) -> Option<FailingLevel> {
        let (verdict, reason) = match row.saving_without_pair.filter(|&share| share > MAX_SAVING_WITHOUT_PAIR) {
            Some(share) if row.verdict.is_safe() => {
                let (verdict, share) = (row.verdict, whole_percent(share));
                (
                    Verdict::Inconclusive,
                    format!("its pairs are {verdict}, but {share} of its saving comes from requests in no pair"),
                )
            }
            _ if row.verdict.is_safe() => return None,
            // A level can do harm where it compresses nothing: with what it adds, with a parameter, or with a changed reply.
            _ if row.verdict == Verdict::NotExercised => match harm_without_compression(row) {
                Some(verdict) => {
                    (verdict, "it compresses nothing there, and what else it changes costs answers".to_owned())
                }
                None if row.unshown_changes.is_empty() => return None,
                None => (Verdict::Inconclusive, row.reason.clone()),
            },
            _ => (row.verdict, row.reason.clone()),
        };
        let needs = if verdict.is_harm() || !row.unshown_changes.is_empty() { Vec::new() } else { row.needs.clone() };
        Some(FailingLevel { level: row.arm.level.clone(), suite: row.suite.clone(), verdict, reason, needs })
    }
}

/// A live row has such harm in its verdict. Behind a proxy that changed nothing, a loss is the model's own noise.
fn harm_without_compression(row: &Row) -> Option<Verdict> {
    let has_changed_anything = row.layers.keys().any(|&layer| layer >= Layer::ParametersChanged)
        || row.warnings.iter().any(|warning| warning.kind == WarningKind::ChangesReply);
    let compared = row.figures.compared().filter(|_| row.live.is_none() && has_changed_anything);
    let ((all, _), margin) = compared.zip(row.margin)?;
    let verdict = if row.figures.agreement().is_some() { Verdict::Differs } else { Verdict::Degraded };
    all.paired.is_degraded(margin).then_some(verdict)
}

impl LevelSaving {
    fn of(rows: &[&Row]) -> LevelSaving {
        let sum = |figure: &dyn Fn(&Row) -> u64| rows.iter().map(|row| figure(row)).sum::<u64>();
        let cost = |side: fn(Compared<f64>) -> f64| rows.iter().filter_map(|row| row.cost).map(side).sum();
        let requests = sum(&Row::cases_played);
        let upper_end = |cost: &Compared<Option<f64>>| {
            cost.ratio.and_then(|ratio| ratio.interval).map_or(f64::INFINITY, |interval| interval.high)
        };
        let has_live_tasks = rows.iter().any(|row| row.live.is_some());
        let is_dearer_without_tasks =
            |row: &Row| row.live.is_none() && row.cost.is_some_and(|cost| cost.proxy > cost.baseline);
        let costs_per_solved = rows.iter().filter_map(|row| Some(row.live.as_ref()?.cost_per_solved));
        LevelSaving {
            level: rows[0].arm.level.clone(),
            requests,
            exercised: sum(&|row| row.exercised),
            errors: sum(&|row| row.errors),
            share_changed: rows.iter().map(|row| row.share_changed * row.cases_played() as f64).sum::<f64>()
                / requests.max(1) as f64,
            tokens_before: sum(&|row| row.figures.tokens().map_or(0, |tokens| tokens.without_proxy())),
            tokens_net: sum(&|row| row.figures.tokens().map_or(0, |tokens| tokens.net)),
            cost: Sides { baseline: cost(|cost| cost.baseline), proxy: cost(|cost| cost.proxy) },
            cost_per_solved: costs_per_solved.max_by(|a, b| upper_end(a).total_cmp(&upper_end(b))),
            raises_a_bill: rows
                .iter()
                .any(|row| row.was_dearer_at_provider || (has_live_tasks && is_dearer_without_tasks(row))),
            answers_lost: sum(&|row| row.fates.lost + row.fates.computed_partial),
            sources: SourceTotals::of(rows.iter().flat_map(|row| row.sources.clone())).changed(),
        }
    }

    /// Whether it lowers both the tokens and the bill or, on live tasks, is shown to lower the cost of a solved one.
    pub fn pays(&self) -> bool {
        match self.cost_per_solved {
            _ if self.raises_a_bill => false,
            Some(cost) => cost.is_surely_lower(),
            None => self.tokens_net < self.tokens_before && self.cost.proxy <= self.cost.baseline,
        }
    }

    /// Whether it pays, or more tasks might show that it does. A live episode varies too much to go by its mean alone.
    fn may_pay(&self) -> bool {
        let Some(cost) = self.cost_per_solved.filter(|_| self.exercised > 0 && !self.raises_a_bill) else {
            return self.pays();
        };
        cost.ratio.and_then(|ratio| ratio.interval).is_none_or(|interval| interval.low < 1.0)
    }
}

//! Whether to turn a proxy on, and at which level.

use std::collections::HashSet;

use pressgauge_stats::{Verdict, clusters_needed};
use pressgauge_suites::CONTROL;
use serde::Serialize;

use super::verdict::CANNOT_TELL;
use super::{Analysis, traffic};
use crate::{Outcome, Role, Row, Sides, Source};

/// Past this, large requests supply the saving while small ones supply the verdict.
const MAX_SAVING_WITHOUT_PAIR: f64 = 0.2;

/// For one proxy, over every suite but the control.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Recommendation {
    pub proxy: String,
    pub advice: Advice,
    /// The strongest level that is `preserved` or `same` wherever it was exercised, as is every milder one.
    pub level: Option<String>,
    /// The first level that is not. The stronger ones decide nothing.
    pub stop: Option<Stop>,
    /// From the mildest up.
    pub levels: Vec<LevelSaving>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Advice {
    TurnOn,
    /// No level that is still in question lowers both the tokens and the bill.
    NoSaving,
    /// Its mildest level degrades or changes the answers, or fails.
    Harmful,
    Unknown,
}

#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Stop {
    pub level: String,
    pub suite: String,
    pub verdict: Verdict,
    pub reason: String,
    /// What it would take to know.
    pub needs: Vec<Need>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Need {
    Model,
    /// The largest exercised request that overflowed has this many tokens.
    Window {
        tokens: u64,
    },
    Clusters {
        has: u64,
        needs: u64,
    },
    StrongerModel,
}

#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct LevelSaving {
    pub level: String,
    pub requests: u64,
    pub exercised: u64,
    pub errors: u64,
    /// The share of requests in which the model reads anything else than was sent.
    pub touched: f64,
    pub tokens_before: u64,
    pub tokens_net: u64,
    pub cost: Sides<f64>,
    /// The answers that are neither visible nor retrievable, and the computed ones that lack some of their inputs.
    pub answers_lost: u64,
    pub sources: Vec<Source>,
}

pub(super) fn for_each_proxy(analysis: &Analysis) -> Vec<Recommendation> {
    let has_traffic = analysis.rows.iter().any(|row| row.suite != CONTROL);
    let rows: Vec<&Row> = analysis
        .rows
        .iter()
        .filter(|row| row.role == Role::UnderTest && (row.suite != CONTROL || !has_traffic))
        .collect();
    let mut proxies: Vec<(&str, Vec<Vec<&Row>>)> = Vec::new();
    for info in &analysis.manifest.arms {
        let level: Vec<&Row> = rows.iter().copied().filter(|row| row.arm == info.arm).collect();
        match proxies.iter_mut().find(|(proxy, _)| *proxy == info.arm.proxy) {
            _ if level.is_empty() => {}
            Some((_, levels)) => levels.push(level),
            None => proxies.push((&info.arm.proxy, vec![level])),
        }
    }
    proxies.into_iter().map(|(proxy, levels)| recommend(analysis, proxy, levels)).collect()
}

/// The levels are tested in a fixed order, up to the first that fails, so trying several costs no
/// more false passes than trying one. The order comes from the tokens, which know no answer.
fn recommend(analysis: &Analysis, proxy: &str, mut levels: Vec<Vec<&Row>>) -> Recommendation {
    // A failed case saves nothing, which must not make its level look mild.
    levels.sort_by_key(|rows| {
        let saved: i64 = rows.iter().filter_map(|row| row.figures.tokens()).map(|tokens| tokens.saved()).sum();
        saved.checked_div(rows.iter().map(|row| (row.cases - row.errors).cast_signed()).sum()).unwrap_or(i64::MAX)
    });
    let savings: Vec<LevelSaving> = levels.iter().map(|rows| LevelSaving::of(rows)).collect();
    let worst = |rows: &[&Row]| {
        let open = rows.iter().rev().filter_map(|row| Stop::at(analysis, row));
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
        Some((index, stop)) if stop.verdict.is_harm() || savings[*index].errors == savings[*index].requests => {
            Advice::Harmful
        }
        _ if open.iter().any(LevelSaving::pays) => Advice::Unknown,
        _ => Advice::NoSaving,
    };
    let level = strongest.map(|saving| saving.level.clone());
    Recommendation { proxy: proxy.to_owned(), advice, level, stop: stop.map(|(_, stop)| stop), levels: savings }
}

impl Stop {
    fn at(analysis: &Analysis, row: &Row) -> Option<Stop> {
        let (verdict, reason) = match row.saving_without_pair.filter(|&share| share > MAX_SAVING_WITHOUT_PAIR) {
            Some(share) if row.verdict.is_safe() => (
                Verdict::Inconclusive,
                format!(
                    "its pairs are {}, but {:.0}% of its saving comes from requests in no pair",
                    row.verdict,
                    100.0 * share
                ),
            ),
            _ if row.verdict.is_safe() => return None,
            // A level can do harm where it compresses nothing: with what it adds, or with a parameter.
            _ if row.verdict == Verdict::NotExercised => match additions_did_harm(row) {
                Some(verdict) => (verdict, "it compresses nothing there, and what it adds costs answers".to_owned()),
                None if row.unshown_changes.is_empty() => return None,
                None => (Verdict::Inconclusive, row.reason.clone()),
            },
            _ => (row.verdict, row.reason.clone()),
        };
        let needs =
            if verdict.is_harm() || !row.unshown_changes.is_empty() { Vec::new() } else { needs(analysis, row) };
        Some(Stop { level: row.arm.level.clone(), suite: row.suite.clone(), verdict, reason, needs })
    }
}

fn additions_did_harm(row: &Row) -> Option<Verdict> {
    let ((all, _), margin) = row.figures.compared().zip(row.margin)?;
    let verdict = if row.figures.agreement().is_some() { Verdict::Differs } else { Verdict::Degraded };
    all.paired.is_degraded(margin).then_some(verdict)
}

fn needs(analysis: &Analysis, row: &Row) -> Vec<Need> {
    let exercised: Vec<_> = analysis.cases_of(&row.suite, Some(&row.arm)).filter(|case| case.is_exercised()).collect();
    let places: HashSet<usize> = exercised.iter().map(|case| case.index).collect();
    let overflowed = analysis
        .cases_of(&row.suite, None)
        .filter(|case| case.outcome == Outcome::ContextOverflow && places.contains(&case.index));
    let has = exercised.iter().map(|case| &case.cluster).collect::<HashSet<_>>().len() as u64;
    let needed = clusters_needed(analysis.manifest.settings.margin / 100.0);
    let needs = [
        analysis.manifest.model.is_none().then_some(Need::Model),
        overflowed.map(|case| case.tokens.before).max().map(|tokens| Need::Window { tokens }),
        (has < needed).then_some(Need::Clusters { has, needs: needed }),
        // With few clusters no model could tell, however strong.
        (row.reason.starts_with(CANNOT_TELL) && has >= needed / 4).then_some(Need::StrongerModel),
    ];
    needs.into_iter().flatten().collect()
}

impl LevelSaving {
    fn of(rows: &[&Row]) -> LevelSaving {
        let sum = |figure: &dyn Fn(&Row) -> u64| rows.iter().map(|row| figure(row)).sum::<u64>();
        let cost = |side: fn(Sides<f64>) -> f64| rows.iter().filter_map(|row| row.cost).map(side).sum();
        let requests = sum(&|row| row.cases);
        LevelSaving {
            level: rows[0].arm.level.clone(),
            requests,
            exercised: sum(&|row| row.exercised),
            errors: sum(&|row| row.errors),
            touched: rows.iter().map(|row| row.touched * row.cases as f64).sum::<f64>() / requests as f64,
            tokens_before: sum(&|row| row.figures.tokens().map_or(0, |tokens| tokens.before)),
            tokens_net: sum(&|row| row.figures.tokens().map_or(0, |tokens| tokens.net)),
            cost: Sides { baseline: cost(|cost| cost.baseline), proxy: cost(|cost| cost.proxy) },
            answers_lost: sum(&|row| row.fates.lost + row.fates.computed_partial),
            sources: traffic::merge(rows.iter().flat_map(|row| row.sources.clone())),
        }
    }

    /// Whether it lowers both the tokens and the bill.
    pub fn pays(&self) -> bool {
        self.tokens_net < self.tokens_before && self.cost.proxy <= self.cost.baseline
    }
}

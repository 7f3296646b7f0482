//! What a run showed and did not show, in plain words.

use std::cmp::Ordering;

use pressgauge_analysis::{Accuracy, Analysis, LiveFigures, Row, WarningKind, without_control_suite};
use pressgauge_record::{CONTROL, Role};
use pressgauge_stats::Verdict;

use crate::wording::{cost_of_solved_task, from_to, list, range};
use itertools::Itertools;
use pressgauge_support::{grouped, percent, quantity, whole_percent};

const MOST_LEVELS_NAMED: usize = 3;

/// Gives the rows that a run is about: those under test, and not on the control suite, where there are any.
pub(crate) fn main_rows(analysis: &Analysis) -> Vec<&Row> {
    without_control_suite(under_test(analysis))
}

fn under_test(analysis: &Analysis) -> Vec<&Row> {
    let has_any = analysis.rows.iter().any(|row| row.role == Role::UnderTest);
    analysis.rows.iter().filter(|row| row.role == Role::UnderTest || !has_any).collect()
}

/// Picks the row that saves most among those that keep the answers or, failing that, the first that was exercised.
pub(crate) fn leading_row(analysis: &Analysis) -> Option<&Row> {
    let rows = main_rows(analysis);
    let saving = |row: &&Row| row.figures.saving().unwrap_or(0.0);
    let best = rows.iter().copied().filter(|row| row.verdict.is_safe()).max_by(|a, b| saving(a).total_cmp(&saving(b)));
    best.or(rows.iter().copied().find(|row| row.verdict != Verdict::NotExercised)).or(rows.first().copied())
}

/// Sums up the whole run in one sentence.
pub(crate) fn finding(analysis: &Analysis) -> String {
    match reservation(analysis) {
        Some(reservation) => {
            format!("{}; but the run is {reservation}.", plain_finding(analysis).trim_end_matches('.'))
        }
        None => plain_finding(analysis),
    }
}

/// Gives what must stand beside any figure that is shown without its warnings.
pub(crate) fn reservation(analysis: &Analysis) -> Option<&'static str> {
    let manifest = &analysis.manifest;
    let done: u64 = analysis.rows.iter().map(|row| row.cases).sum();
    let planned: usize = manifest.suites_of_planned_rows().map(|suite| suite.cases).sum();
    let rescored = (!manifest.rescored.is_empty()).then_some("rescored after the fact");
    let partial = if manifest.shard.is_some() { "only one shard" } else { "unfinished" };
    (done < planned as u64).then_some(partial).or(rescored)
}

fn plain_finding(analysis: &Analysis) -> String {
    let has_no_episode = |row: &&Row| row.live.as_ref().is_some_and(|live| live.episodes == 0);
    if !main_rows(analysis).is_empty() && main_rows(analysis).iter().all(has_no_episode) {
        return "No task was played to its end, so nothing was shown.".to_owned();
    }
    let rows: Vec<&Row> = main_rows(analysis).into_iter().filter(|row| row.verdict != Verdict::NotExercised).collect();
    let Some(leader) = leading_row(analysis).filter(|_| !rows.is_empty()) else {
        let suites = main_rows(analysis).iter().map(|row| row.suite.clone()).unique().collect_vec();
        return match suites.is_empty() {
            true => conclusion(analysis),
            false => format!("Nothing was compressed on {}, so nothing was shown about the answers.", list(&suites)),
        };
    };
    if let Some(finding) = finding_on_tasks(&rows) {
        return finding;
    }
    let suites = list(&rows.iter().map(|row| row.suite.clone()).unique().collect_vec());
    let who =
        rows.iter().map(|row| &row.arm).all_equal_value().map_or("the levels tested".to_owned(), ToString::to_string);
    let verdicts = match rows[..] {
        [only] => format!("the verdict is {}", only.verdict),
        _ => format!("the verdicts are {}", tally(rows.iter().copied())),
    };
    let are_all = |verdict: Verdict| rows.iter().all(|row| row.verdict == verdict);
    if rows.iter().all(|row| row.failed_every_case()) {
        format!("On {suites}, {who} failed every case.")
    } else if leader.verdict.is_safe() {
        let others = if rows.len() > 1 { format!("; in all, {verdicts}") } else { String::new() };
        format!("{} kept the answers on {} while saving {}{others}.", leader.arm, leader.suite, saving(&[leader]))
    } else if analysis.manifest.model.is_none() {
        let failed = match rows.iter().map(|row| row.failures).sum::<u64>() {
            0 => String::new(),
            failures => format!(" and failed {}", quantity(failures, "case")),
        };
        let saved = saving(&rows);
        format!("On {suites}, {who} saved {saved}{failed}, and no model was asked whether the answers survive.")
    } else if are_all(Verdict::Degraded) {
        format!("On {suites}, {who} saved {} and degraded the answers.", saving(&rows))
    } else if are_all(Verdict::Differs) {
        format!("On {suites}, {who} saved {} and changed the answers.", saving(&rows))
    } else if let Some((row, pairs)) = degraded_on_most_pairs(&rows) {
        let (Row { arm, suite, .. }, right) = (row, from_to([pairs.paired.baseline, pairs.paired.arm]));
        let all = levels_of(&rows.iter().copied().filter(|row| row.verdict == Verdict::Degraded).collect_vec());
        let example = if all == arm.to_string() { "it".to_owned() } else { arm.to_string() };
        format!(
            "No level was shown to keep the answers, and {all} degraded them: on {suite} {example} saved {} and took accuracy from {right}; in all, {verdicts}.",
            saving(&[row])
        )
    } else {
        format!("On {suites}, {who} saved {} without being shown to keep the answers: {verdicts}.", saving(&rows))
    }
}

/// Names the levels of some rows, or counts them if they are too many for one sentence.
fn levels_of(rows: &[&Row]) -> String {
    let levels = rows.iter().map(|row| row.arm.to_string()).unique().collect_vec();
    if levels.len() <= MOST_LEVELS_NAMED { list(&levels) } else { quantity(levels.len(), "level") }
}

fn degraded_on_most_pairs<'a>(rows: &[&'a Row]) -> Option<(&'a Row, Accuracy)> {
    let degraded = rows.iter().filter(|row| row.verdict == Verdict::Degraded);
    degraded.filter_map(|row| Some((*row, row.figures.deciding_pairs()?))).max_by_key(|(_, pairs)| pairs.paired.pairs)
}

/// Counts the verdicts, as in "2 degraded and 1 inconclusive".
pub(crate) fn tally<'a>(rows: impl Iterator<Item = &'a Row>) -> String {
    let counted = |(verdict, rows): (Verdict, Vec<()>)| format!("{} {verdict}", rows.len());
    list(&grouped(rows.map(|row| (row.verdict, ()))).into_iter().map(counted).collect_vec())
}

/// Names the level at which a solved task costs least. One that kept the share solved comes first, and one that did harm last.
fn finding_on_tasks(rows: &[&Row]) -> Option<String> {
    let live_rows = Vec::from_iter(rows.iter().filter_map(|row| Some((*row, row.live.as_ref()?))));
    let rank = |(row, live): &&(&Row, &LiveFigures)| {
        (
            !row.verdict.is_safe(),
            row.verdict.is_harm(),
            live.cost_per_solved.ratio.map_or(f64::INFINITY, |ratio| ratio.estimate),
        )
    };
    let (row, live) = live_rows.iter().min_by(|a, b| rank(a).partial_cmp(&rank(b)).unwrap_or(Ordering::Equal))?;
    let has_stopped_early = row.warnings.iter().any(|warning| warning.kind == WarningKind::StoppedUnsettled);
    let counted = if live.has_repeats { "episode" } else { "task" };
    let (best, whose) = match live_rows.len() {
        1 => (String::new(), "the"),
        rows => (format!(", the best of {rows} tested rows,"), "that row's"),
    };
    let verdict = format!("{whose} verdict is {}", row.verdict);
    let (agent, verdict) = match live.scripted {
        true => ("a scripted agent", "no model was asked".to_owned()),
        false if has_stopped_early => {
            ("the agent", format!("{verdict}, with {} not played", quantity(row.unasked, counted)))
        }
        false => ("the agent", verdict),
    };
    let opening = opening_before(row, rows);
    Some(format!(
        "{opening} {agent} solved {} of {} with {}{best} and {} without; {}; {verdict}.",
        live.solved.proxy,
        quantity(live.episodes, counted),
        row.arm,
        live.solved.baseline,
        cost_of_solved_task(live.cost_per_solved),
    ))
}

/// Names the harm that a run showed before its best row is described, since that row may have shown nothing.
fn opening_before(best: &Row, rows: &[&Row]) -> String {
    let is_only_harm = best.verdict.is_harm() && rows.iter().filter(|row| row.verdict.is_harm()).count() == 1;
    let harmed = rows.iter().copied().filter(|row| row.verdict.is_harm() && !is_only_harm);
    let groups = grouped(harmed.map(|row| ((&row.suite, row.verdict), row)));
    let clauses = groups.iter().map(|((suite, verdict), alike)| {
        let harm = if *verdict == Verdict::Differs { "changed the answers" } else { "degraded the results" };
        format!("{suite}, {} {harm};", levels_of(alike))
    });
    let has_other_suite = groups.last().is_none_or(|((suite, _), _)| **suite != best.suite);
    format!("On {}", clauses.chain(has_other_suite.then(|| format!("{},", best.suite))).join(" on "))
}

pub(crate) fn conclusion(analysis: &Analysis) -> String {
    let rows = under_test(analysis);
    if rows.is_empty() {
        return "No case has run through a proxy yet, so nothing was shown.".to_owned();
    }
    if rows.iter().all(|row| row.verdict == Verdict::NotExercised) {
        return "Nothing was compressed, so this run says nothing about whether answers survive compression."
            .to_owned();
    }
    let proxies = grouped(rows.into_iter().map(|row| (&row.arm.proxy, row)));
    proxies.iter().map(|(proxy, rows)| about(proxy, rows, analysis.manifest.model.is_some())).join(" ")
}

fn about(proxy: &str, rows: &[&Row], has_model: bool) -> String {
    let (mut findings, mut open) = (Vec::new(), Vec::new());
    for (suite, rows) in grouped(rows.iter().map(|row| (&row.suite, *row))) {
        let place_of = |chosen: &[&Row]| match chosen.len() == rows.len() {
            true => suite.clone(),
            false => format!("{suite} at {}", chosen.iter().map(|row| &row.arm.level).join("/")),
        };
        let undecided = rows.iter().copied().filter(|row| !row.verdict.is_decided()).collect_vec();
        if suite != CONTROL && !undecided.is_empty() {
            open.push(place_of(&undecided));
        }
        for (verdict, alike) in grouped(rows.iter().map(|row| (row.verdict, *row))) {
            let place = place_of(&alike);
            let finding = match verdict {
                Verdict::NotExercised => ("compressed nothing on", place),
                Verdict::Preserved => ("preserved the answers on", format!("{place} (saving {})", saving(&alike))),
                Verdict::Same => ("left the answers the same on", format!("{place} (saving {})", saving(&alike))),
                Verdict::Differs => ("changed the answers on", format!("{place} (saving {})", saving(&alike))),
                Verdict::Degraded => ("degraded the answers on", format!("{place} (saving {})", saving(&alike))),
                _ if alike.iter().all(|row| row.failed_every_case()) => ("failed every case of", place),
                _ => ("saved", format!("{} on {place}", saving(&alike))),
            };
            findings.push(finding);
        }
    }
    let clauses: Vec<String> =
        grouped(findings).iter().map(|(verb, places)| format!("{verb} {}", list(places))).collect();
    let doubt = match has_model {
        false => " No model was asked, so whether answers survive was not shown.".to_owned(),
        true if open.is_empty() => String::new(),
        true => format!(" Whether answers survive {proxy} was not shown for {}.", list(&open)),
    };
    format!("{proxy} {}.{doubt}", clauses.join("; "))
}

/// Where a proxy makes further calls, only the net figure is a saving.
fn saving(rows: &[&Row]) -> String {
    let shares = range(rows.iter().filter_map(|row| row.figures.saving()), whole_percent);
    let net = if rows.iter().any(|row| row.figures.has_further_exchanges()) { " net" } else { "" };
    shares.unwrap_or_else(|| whole_percent(0.0)) + net
}

/// Gives the saving, the accuracy of exactly those cases, and the verdict.
pub(crate) fn in_brief(row: &Row, analysis: &Analysis) -> String {
    let saving = row.figures.saving().map_or("nothing".to_owned(), percent);
    let net = if row.figures.has_further_exchanges() { " net" } else { "" };
    let is_tested = !matches!(row.verdict, Verdict::NotExercised | Verdict::Unmeasured);
    let pairs = row.figures.deciding_pairs().filter(|_| is_tested);
    let answers = match pairs.map(|pairs| [pairs.paired.baseline, pairs.paired.arm].map(whole_percent)) {
        Some([_, with]) if row.figures.agreement().is_some() => format!("agreement {with}"),
        Some([without, with]) if row.live.is_some() => format!("solved {without} to {with}"),
        Some([without, with]) => format!("accuracy {without} to {with}"),
        None => "accuracy not tested".to_owned(),
    };
    let reservation = reservation(analysis).map(|reservation| format!(", {reservation}")).unwrap_or_default();
    format!("{saving} saved{net}, {answers}: {}{reservation}", row.verdict)
}

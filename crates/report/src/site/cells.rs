//! The cells and the phrases that the pages of a study share.

use itertools::Itertools;
use pressgauge_analysis::Row;
use pressgauge_record::Arm;
use pressgauge_stats::Interval;
use pressgauge_support::{floored_percent, quantity, signed_percent, whole_percent};

use super::entrant::{Entrant, RowOfRun};
use super::measured::BillRow;
use super::study::{Claim, Measure};
use crate::Judgement;
use crate::part::{Cell, Table, Tone};
use crate::tables::{self, Layout, tone_of};
use crate::wording::{from_to, range, relative_change};

pub(super) const CHANGE_OF_BILL: (&str, &str) =
    ("change in the bill", "with prompt caching and fetches, and its 95% interval");
pub(super) const STEPS_INTACT: (&str, &str) = ("steps intact", "recorded actions that could still read what they used");

/// A saving is shown as good only if it is worth trying, since one that breaks the agent is not.
pub(super) fn change(change: f64, is_worth_trying: bool) -> Cell {
    let tone = if change < 0.0 { is_worth_trying.then_some(Tone::Good) } else { Some(Tone::Bad) };
    Cell::from(signed_percent(change)).toned(tone.filter(|_| change.abs() >= Judgement::MIN_SAVING))
}

pub(super) fn change_with_interval(bill: &BillRow) -> Cell {
    let interval = |Interval { low, high }| format!("{} to {}", signed_percent(low), signed_percent(high));
    change(bill.change, bill.is_worth_trying())
        .with_note(bill.change_interval.map_or("one conversation".to_owned(), interval))
}

pub(super) fn steps_intact(share: Option<f64>) -> Cell {
    let Some(share) = share else { return "-".into() };
    Cell::from(floored_percent(share)).toned((share < Judgement::MIN_STEPS_INTACT).then_some(Tone::Bad))
}

/// Gives a row's verdict, with its accuracies and the saving or the cost that goes with them.
pub(super) fn verdict(found: Option<RowOfRun<'_>>) -> Cell {
    let Some((found, pairs)) = found.and_then(|found| Some((found, found.row.figures.deciding_pairs()?))) else {
        return "not tested".into();
    };
    let (row, right) = (found.row, from_to([pairs.paired.baseline, pairs.paired.arm]));
    let tokens = match pairs.compression_net {
        added @ ..0.0 => format!("adding {} to the tokens", whole_percent(-added)),
        saved => format!("saving {} of the tokens", whole_percent(saved)),
    };
    // The runs of one column may have played very different numbers of tasks.
    let tasks = row.live.as_ref().map(|_| format!("{} of ", quantity(pairs.paired.clusters, "task")));
    let cost = row.live.as_ref().and_then(|live| {
        let per_solved =
            live.cost_per_solved.ratio.map(|ratio| format!(", of a solved task {}", relative_change(ratio)));
        Some(format!("; cost {}{}", relative_change(row.cost?.ratio?), per_solved.unwrap_or_default()))
    });
    Cell::from(row.verdict.to_string()).toned(tone_of(row.verdict)).leading_to(found.target("")).with_note(format!(
        "{right} on {}{}, {tokens}{}{}",
        tasks.unwrap_or_default(),
        row.suite,
        cost.unwrap_or_default(),
        found.reservation()
    ))
}

/// Gives a level's worst verdict among the rows that `is_wanted`, and the suite on which it dropped most answers.
pub(super) fn answers(entrant: &Entrant<'_>, arm: &Arm, is_wanted: impl Fn(&Row) -> bool) -> Cell {
    let verdict = verdict(entrant.worst_row(arm, is_wanted));
    let dropped = entrant.answers_dropped_by(&[arm]).first().map(|dropped| format!("it dropped {dropped}"));
    let note = [verdict.note.clone()].into_iter().chain(dropped).filter(|part| !part.is_empty()).join("; ");
    verdict.with_note(note)
}

/// Says what was measured of the thing that a claim is about. Unless it names a level, all count, so that it gets its best case.
pub(super) fn measured_against(claim: &Claim, entrant: &Entrant<'_>) -> String {
    let counts = |arm: &Arm| claim.level.as_ref().is_none_or(|level| *level == arm.level);
    let on_logs = |change: fn(&BillRow) -> f64| {
        range(entrant.bills().filter(|bill| counts(&bill.row.arm)).map(|bill| change(&bill.row)), signed_percent)
    };
    let measured = match &claim.measure {
        Measure::Bill => on_logs(|bill| bill.change).map(|change| format!("agents' bills change by {change}")),
        Measure::Tokens => {
            on_logs(|bill| bill.text_tokens_change).map(|change| format!("agents' tokens change by {change}"))
        }
        Measure::Suite(suite) => {
            let rows = entrant.rows.iter().map(|found| found.row);
            let rows = rows.filter(|row| row.suite == *suite && counts(&row.arm)).collect_vec();
            // A level that leaves the suite alone is not what the claim is about, unless all do.
            let does_nothing = rows.iter().all(|row| row.exercised == 0);
            let meant = rows.iter().filter(|row| does_nothing || row.exercised > 0);
            let tokens = meant.filter_map(|row| row.figures.tokens()).collect_vec();
            let of_minified = range(tokens.iter().filter_map(|tokens| tokens.compression_of_minified()), whole_percent);
            let of_minified = of_minified.map(|saving| format!(", or {saving} of minified JSON")).unwrap_or_default();
            let gross = range(tokens.iter().map(|tokens| tokens.compression()), whole_percent);
            let net = range(tokens.iter().map(|tokens| tokens.net_compression()), whole_percent);
            let net = net.filter(|net| Some(net) != gross.as_ref());
            let net = net.map(|saving| format!("; after fetches the saving is {saving}")).unwrap_or_default();
            gross.map(|saving| format!("it saves {saving} of the tokens of {suite}{of_minified}{net}"))
        }
    };
    measured.unwrap_or_else(|| "not measured".to_owned())
}

/// Makes a table of rows from several runs, in which each leads to its place in its run's report.
pub(super) fn table_of_rows(rows: &[RowOfRun<'_>], layout: Layout, to_top: &str) -> Option<Table> {
    let mut table = tables::table(&rows.iter().map(|found| found.row).collect_vec(), layout)?;
    for (line, found) in table.lines.iter_mut().zip(rows) {
        line[0] = line[0].clone().leading_to(found.target(to_top)).with_note(format!(
            "in {}{}",
            found.run.name,
            found.reservation()
        ));
    }
    Some(table)
}

//! The tables of runs with no model: a line for each level.

use super::markdown::{self, ABSENT};
use super::summary::Row;
use crate::numbers::percent;

/// The share of each suite's requests that a level compresses.
pub(super) fn exercised(rows: &[Row]) -> String {
    by_suite(rows.iter().collect(), |row| match (row.exercised, row.compression) {
        (0, _) | (_, None) => format!("0 of {}", row.cases),
        (exercised, Some(saving)) => format!("**{exercised} of {}**, {}", row.cases, percent(saving)),
    })
}

/// The saving as the proxy claims it, over all exchanges, and on the bill, with the answers that no fetch brought back.
pub(super) fn claims(rows: &[Row]) -> String {
    by_suite(rows.iter().filter(|row| !row.is_of_control_suite()).collect(), |row| {
        let claimed = row.claimed_saved.map(|tokens| tokens as f64 / row.tokens_before as f64);
        let bill = row.cost.as_ref().map(|cost| 1.0 - cost.proxy / cost.baseline);
        let shares = [claimed, row.compression_net, bill].map(|share| share.map_or(ABSENT.to_owned(), percent));
        let lost = Some(row.fates.lost).filter(|&lost| lost > 0).map(|lost| format!(", **{lost} lost**"));
        shares.join(" / ").replace('%', "") + &lost.unwrap_or_default()
    })
}

/// What each level leaves of a suite's facts, from the least saving to the most.
pub(super) fn signals(rows: &[Row], suite: &str) -> String {
    let exercised = rows.iter().filter(|row| row.suite == suite && row.exercised > 0);
    let mut measured: Vec<_> =
        exercised.filter_map(|row| Some((row, row.compression?, row.compression_net?, row.facts.as_ref()?))).collect();
    measured.sort_by(|one, other| one.1.total_cmp(&other.1));
    let lines = measured.into_iter().map(|(row, saving, net, facts)| {
        let visible = format!("{} of {}", facts.visible, facts.total);
        vec![row.arm(), percent(saving), visible, facts.retrievable.to_string(), percent(net)]
    });
    markdown::table(&["Level", "Saving", "Signals visible", "Fetched back", "Saving after that"], lines)
}

fn by_suite(mut rows: Vec<&Row>, cell: impl Fn(&Row) -> String) -> String {
    rows.retain(|row| row.is_under_test());
    let mut suites: Vec<&str> = rows.iter().map(|row| row.suite.as_str()).collect();
    suites.dedup();
    let line = |first: &&Row| {
        let of_level = |suite: &&str| rows.iter().find(|row| row.suite == *suite && row.arm() == first.arm());
        let cells = suites.iter().map(|suite| of_level(suite).map_or(ABSENT.to_owned(), |row| cell(row)));
        [first.arm()].into_iter().chain(cells).collect()
    };
    let lines = rows.iter().take_while(|row| Some(&row.suite.as_str()) == suites.first()).map(line);
    markdown::table(&[&["Level"], suites.as_slice()].concat(), lines)
}

//! How accuracy holds as the saving passes 20, 40 and 60%.

use std::ops::Range;

use super::markdown::{self, ABSENT, run_link};
use super::summary::{self, Row};
use crate::numbers::{percent, points_with_interval};
use crate::workspace::Result;

const BANDS: [(&str, Range<f64>); 3] = [("20 to 40%", 0.2..0.4), ("40 to 60%", 0.4..0.6), ("60% and more", 0.6..2.0)];

pub(super) fn table(runs: &[&str]) -> Result<String> {
    let mut lines = Vec::new();
    for run in runs {
        for (at, line) in bands(&summary::rows_of_only_suite(run)?).into_iter().enumerate() {
            lines.push([vec![if at == 0 { run_link(run) } else { String::new() }], line].concat());
        }
    }
    let headings = ["Run", "Saving", "The best level", "Its saving: change", "Degraded", "`truncate`'s saving: change"];
    Ok(markdown::table(&headings, 3, lines))
}

fn bands(rows: &[Row]) -> Vec<Vec<String>> {
    let line = |(name, band): &(&str, Range<f64>)| {
        let is_in_band = |row: &&Row| row.tested.compression_net.is_some_and(|saving| band.contains(&saving));
        let in_band = || rows.iter().filter(is_in_band);
        let levels: Vec<&Row> = in_band().filter(|row| row.is_under_test()).collect();
        let degraded = levels.iter().filter(|row| row.verdict == "degraded").count();
        let level = best(levels.iter().copied());
        let control = best(in_band().filter(|row| row.proxy == "truncate"));
        level.or(control)?;
        let cells = [
            Some((*name).to_owned()),
            level.map(Row::arm),
            level.and_then(figures),
            level.map(|_| format!("{degraded} of {}", levels.len())),
            control.and_then(figures),
        ];
        Some(cells.map(|cell| cell.unwrap_or_else(|| ABSENT.to_owned())).to_vec())
    };
    BANDS.iter().filter_map(line).collect()
}

/// The best row is the first with the highest lower end of its interval, so that a level does not win with a few lucky pairs.
fn best<'a>(rows: impl Iterator<Item = &'a Row>) -> Option<&'a Row> {
    let scored = rows.filter_map(|row| Some((row.tested.delta_low?, row)));
    scored.min_by(|one, other| other.0.total_cmp(&one.0)).map(|(_, row)| row)
}

fn figures(Row { tested, .. }: &Row) -> Option<String> {
    let change = points_with_interval([tested.delta?, tested.delta_low?, tested.delta_high?]);
    Some(format!("{}: {change}", percent(tested.compression_net?)))
}

#[cfg(test)]
mod tests {
    use super::super::summary::Tested;
    use super::*;

    fn row(level: &str, role: &str, saving: f64, [low, delta, high]: [f64; 3]) -> Row {
        let tested =
            Tested { compression_net: Some(saving), delta: Some(delta), delta_low: Some(low), delta_high: Some(high) };
        let verdict = if high < 0.0 { "degraded" } else { "inconclusive" }.into();
        Row { proxy: "p".into(), level: level.into(), role: role.into(), tested, verdict, ..Row::default() }
    }

    #[test]
    fn a_band_shows_its_surest_level_and_counts_the_degraded() {
        let rows = [
            row("slight", "under-test", 0.19, [-0.01, 0.0, 0.01]),
            row("lucky", "under-test", 0.2, [-0.4, 0.3, 0.7]),
            row("sure", "under-test", 0.3, [-0.05, -0.02, 0.01]),
            row("harmful", "under-test", 0.39, [-0.3, -0.2, -0.1]),
            Row { proxy: "truncate".into(), ..row("keep-75", "control", 0.25, [-0.2, -0.1, 0.0]) },
            Row { proxy: "truncate".into(), ..row("keep-10", "damage-control", 0.6, [-0.5, -0.4, -0.3]) },
        ];
        let expected = [
            ["20 to 40%", "`p:sure`", "30.0%: -2.0 (-5.0, +1.0)", "1 of 3", "25.0%: -10 (-20, 0)"],
            ["60% and more", "-", "-", "-", "60.0%: -40 (-50, -30)"],
        ];
        assert_eq!(bands(&rows), expected);
    }
}

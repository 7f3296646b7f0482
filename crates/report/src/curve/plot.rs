//! What the curve of a suite shows: a line for each proxy, and a point for each of its levels.

use pressgauge_analysis::Row;
use pressgauge_stats::{Interval, Verdict};
use pressgauge_support::{grouped, quantity};

use crate::plain_text::one_line;

/// All figures are shares.
pub(super) struct Plot {
    pub(super) title: String,
    pub(super) y_label: &'static str,
    pub(super) baseline_name: &'static str,
    pub(super) baseline: Option<(f64, Interval)>,
    pub(super) lines: Vec<(String, Vec<Point>)>,
}

#[derive(Default)]
pub(super) struct Point {
    pub(super) row: usize,
    pub(super) name: String,
    pub(super) compression: f64,
    pub(super) height: f64,
    pub(super) error: Option<Interval>,
    /// The baseline on this point's own pairs, where those are not all the pairs.
    pub(super) own_baseline: Option<f64>,
    pub(super) label: String,
    pub(super) is_exercised: bool,
}

type Height = fn(&Row) -> Option<f64>;

/// `first` is the place among all rows of the suite's first.
pub(super) fn plot(suite: &str, first: usize, rows: &[&Row], model: Option<&str>) -> Plot {
    let baseline =
        rows.iter().filter_map(|row| Some(row.figures.compared()?.0.paired)).max_by_key(|paired| paired.pairs);
    let is_agreement = rows.iter().any(|row| row.figures.agreement().is_some())
        && rows.iter().all(|row| row.figures.accuracy_of_all().is_none());
    let measure = if is_agreement { "agreement with the baseline" } else { "accuracy" };
    let (subtitle, y_label, height): (String, _, Height) = match baseline {
        Some(paired) => {
            (format!("{}, {}", quantity(paired.pairs, "pair"), model.unwrap_or_default()), measure, |_| None)
        }
        None if rows.iter().any(|row| row.evidence_visible.is_some()) => {
            ("no accuracy was measured".to_owned(), "answers still visible", |row| row.evidence_visible)
        }
        None => ("no accuracy was measured".to_owned(), "cases exercised", |row| {
            Some(row.exercised as f64 / row.cases as f64)
        }),
    };
    let mut lines = grouped(
        (first..)
            .zip(rows)
            .filter(|(_, row)| is_agreement || row.figures.agreement().is_none())
            .filter_map(|(place, row)| Some((one_line(&row.arm.proxy), point(place, row, height)?))),
    );
    lines.iter_mut().for_each(|(_, points)| points.sort_by(|a, b| a.compression.total_cmp(&b.compression)));
    let title = one_line(&format!("{suite}: {subtitle}"));
    Plot {
        title,
        y_label,
        baseline_name: if is_agreement { "harmless change" } else { "baseline" },
        baseline: baseline.map(|paired| (paired.baseline, paired.baseline_interval())),
        lines,
    }
}

fn point(place: usize, row: &Row, height_without_accuracy: Height) -> Option<Point> {
    let (is_exercised, name) = (row.verdict != Verdict::NotExercised, row.arm.to_string());
    let label =
        if row.arm.level == pressgauge_record::Arm::DEFAULT_LEVEL { String::new() } else { one_line(&row.arm.level) };
    let point = Point { row: place, name, label, is_exercised, ..Point::default() };
    let Some(accuracy) = row.figures.deciding_pairs() else {
        return Some(Point {
            compression: row.figures.tokens()?.compression(),
            height: height_without_accuracy(row)?,
            ..point
        });
    };
    // With pairs but none tested, the saving and the answers would come from different cases.
    if is_exercised && row.figures.compared().is_some_and(|(_, tested)| tested.is_none()) {
        return None;
    }
    let paired = accuracy.paired;
    let is_subset = row.unasked > 0 || row.figures.compared().is_some_and(|(all, _)| all.paired.pairs > paired.pairs);
    let around_baseline = |delta: f64| (paired.baseline + delta).clamp(0.0, 1.0);
    Some(Point {
        compression: accuracy.compression,
        height: paired.arm,
        error: is_exercised.then(|| Interval {
            low: around_baseline(paired.interval.low),
            high: around_baseline(paired.interval.high),
        }),
        own_baseline: is_subset.then_some(paired.baseline),
        label: if is_subset { format!("{} ({})", point.label, quantity(paired.pairs, "pair")) } else { point.label },
        ..point
    })
}

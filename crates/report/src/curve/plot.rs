//! What the curve of a suite shows: a line for each proxy, and a point for each of its levels.

use pressgauge_analysis::{Row, WarningKind};
use pressgauge_stats::{Interval, Verdict};
use pressgauge_support::{grouped, quantity};

use crate::plain_text::one_line;

/// All figures are shares.
pub(super) struct Plot {
    pub(super) title: String,
    pub(super) x_label: &'static str,
    pub(super) y_label: &'static str,
    /// The place on the horizontal axis of a proxy that changes nothing.
    pub(super) no_change_at: f64,
    pub(super) baseline_name: &'static str,
    pub(super) baseline: Option<(f64, Interval)>,
    pub(super) lines: Vec<(String, Vec<Point>)>,
    /// A picture travels without its report, so it repeats what a reader must not overlook.
    pub(super) caution: Option<&'static str>,
}

#[derive(Default)]
pub(super) struct Point {
    pub(super) row: usize,
    pub(super) name: String,
    /// Its place on the horizontal axis.
    pub(super) across: f64,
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
            Some(row.exercised as f64 / row.cases_played() as f64)
        }),
    };
    let pairs_in_title = baseline.map_or(0, |paired| paired.pairs);
    let mut lines = grouped(
        (first..)
            .zip(rows)
            .filter(|(_, row)| is_agreement || row.figures.agreement().is_none())
            .filter_map(|(place, row)| Some((one_line(&row.arm.proxy), point(place, row, height, pairs_in_title)?))),
    );
    for (_, points) in &mut lines {
        points.sort_by(|a, b| a.across.total_cmp(&b.across));
        // A dash that lies on the baseline's line would only repeat it.
        let on_the_line = baseline.map(|paired| paired.baseline);
        points.iter_mut().filter(|point| point.own_baseline == on_the_line).for_each(|point| point.own_baseline = None);
    }
    let title = one_line(&format!("{suite}: {subtitle}"));
    let has_gain_by_judge =
        rows.iter().flat_map(|row| &row.warnings).any(|warning| warning.kind == WarningKind::GainByJudge);
    Plot {
        title,
        x_label: "saving: the share of input tokens removed",
        no_change_at: 0.0,
        y_label,
        baseline_name: if is_agreement { "agreement under a harmless change" } else { "without a proxy" },
        baseline: baseline.map(|paired| (paired.baseline, paired.baseline_interval())),
        lines,
        caution: has_gain_by_judge.then_some("Do not trust a gain here: the judge also accepts vague truths."),
    }
}

/// Draws the share of a live suite's tasks that were solved against their cost. Any other suite has no such plot.
pub(super) fn cost_plot(suite: &str, first: usize, rows: &[&Row], model: Option<&str>) -> Option<Plot> {
    let is_scripted = rows.first()?.live.as_ref()?.scripted;
    let point_at_cost = |(place, row): (usize, &&Row)| {
        let (live, across) = (row.live.as_ref()?, row.cost?.ratio?.estimate);
        let share = |solved: u64| solved as f64 / live.episodes as f64;
        let (baseline, is_exercised) = (share(live.solved.baseline), row.verdict != Verdict::NotExercised);
        let change = row.figures.accuracy_of_all().map(|all| all.paired.interval).filter(|_| is_exercised);
        let error = change
            .map(|change| Interval { low: (baseline + change.low).max(0.0), high: (baseline + change.high).min(1.0) });
        let own_baseline = (row.unasked > 0 || is_scripted).then_some(baseline);
        Some((
            one_line(&row.arm.proxy),
            Point { across, height: share(live.solved.proxy), error, own_baseline, ..named_point(place, row) },
        ))
    };
    let mut lines = grouped((first..).zip(rows).filter_map(point_at_cost));
    lines.iter_mut().for_each(|(_, points)| points.sort_by(|a, b| a.across.total_cmp(&b.across)));
    Some(Plot {
        title: one_line(&format!("{suite}: {}", model.unwrap_or("scripted, with no model"))),
        x_label: "cost, as a share of that without a proxy",
        no_change_at: 1.0,
        y_label: if is_scripted { "tasks solved by the script" } else { "tasks solved" },
        lines,
        ..plot(suite, first, rows, model)
    })
}

fn named_point(place: usize, row: &Row) -> Point {
    let name = one_line(&row.arm.to_string());
    Point {
        row: place,
        label: name.clone(),
        name,
        is_exercised: row.verdict != Verdict::NotExercised,
        ..Point::default()
    }
}

fn point(place: usize, row: &Row, height_without_accuracy: Height, pairs_in_title: u64) -> Option<Point> {
    let point = named_point(place, row);
    let is_exercised = point.is_exercised;
    let Some(accuracy) = row.figures.deciding_pairs() else {
        return Some(Point {
            across: row.figures.tokens()?.compression(),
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
        across: accuracy.compression,
        height: paired.arm,
        error: is_exercised.then(|| Interval {
            low: around_baseline(paired.interval.low),
            high: around_baseline(paired.interval.high),
        }),
        own_baseline: is_subset.then_some(paired.baseline),
        label: if is_subset && is_exercised && paired.pairs != pairs_in_title {
            format!("{} ({})", point.label, quantity(paired.pairs, "pair"))
        } else {
            point.label
        },
        ..point
    })
}

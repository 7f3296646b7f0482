//! Checks the intervals against published values and at their edges.

use pressgauge_stats::{Interval, JudgeCounts, Paired, percentile, wilson_interval};

use crate::{independent, tally};

/// Compares an interval with its expected ends, to as many decimals as they have.
#[track_caller]
fn check(interval: Interval, low: &str, high: &str) {
    let like = |number: f64, model: &str| format!("{number:.0$}", model.split_once('.').unwrap().1.len());
    assert_eq!((like(interval.low, low).as_str(), like(interval.high, high).as_str()), (low, high));
}

#[test]
fn tango_gives_the_published_intervals() {
    check(independent(59, 6, 16, 80).interval, "-0.1240", "-0.0054"); // Cavo 2012
    check(independent(1, 1, 7, 12).interval, "-0.517", "-0.026"); // Fagerland 2014
    check(independent(4, 9, 3, 16).interval, "-0.027", "0.390"); // Tango 1998
}

#[test]
fn the_interval_holds_up_at_the_edges() {
    check(independent(0, 3, 0, 0).interval, "-0.1230", "1.0000");
    check(independent(0, 0, 3, 0).interval, "-1.0000", "0.1230");
    check(independent(100, 0, 0, 0).interval, "-0.037", "0.037");
    assert_eq!(Paired::of([]), None);
}

#[test]
fn clusters_widen_the_interval() {
    let agreeing = Paired::of([tally(5, 0, 0, 0); 12]).unwrap();
    assert_eq!(agreeing.design_effect, 5.0);
    check(agreeing.interval, "-0.2425", "0.2425");

    let clusters = [(5, 0, 3), (5, 1, 0), (4, 0, 2), (6, 0, 0), (5, 1, 1), (5, 0, 5)];
    let mixed =
        Paired::of(clusters.map(|(size, gains, losses)| tally(size - gains - losses, gains, losses, 0))).unwrap();
    assert_eq!(format!("{:.4}", mixed.design_effect), "3.5841");
    check(mixed.interval, "-0.6515", "0.1718");
}

#[test]
fn losing_every_pair_counts_each_cluster_once() {
    assert_eq!(Paired::of([tally(0, 0, 5, 0); 12]).unwrap().interval, independent(0, 0, 12, 0).interval);
}

#[test]
fn wilson_gives_the_published_interval() {
    check(wilson_interval(81.0, 263.0).unwrap(), "0.2553", "0.3662"); // Newcombe 1998
    assert_eq!(wilson_interval(0.0, 0.0), None);
}

#[test]
fn a_judge_passes_on_its_lower_bound_and_on_enough_balanced_answers() {
    let judge = |true_accepted, true_rejected, false_accepted, false_rejected| JudgeCounts {
        true_accepted,
        true_rejected,
        false_accepted,
        false_rejected,
    };
    let (j, interval) = judge(90, 10, 15, 85).j().unwrap();
    assert_eq!(j, 0.75);
    check(interval, "0.6387", "0.8224"); // statsmodels
    assert!(judge(90, 10, 15, 85).passes());
    assert!(!judge(83, 17, 17, 83).passes(), "J is above 0.6, but its lower bound is not");
    assert!(!judge(99, 0, 0, 99).passes(), "too few");
    assert!(!judge(180, 0, 0, 40).passes(), "not balanced");
}

#[test]
fn percentiles_go_by_nearest_rank() {
    let samples: Vec<f64> = (1..=20).rev().map(f64::from).collect();
    assert_eq!(
        (percentile(&samples, 0.5), percentile(&samples, 0.95), percentile(&[], 0.5)),
        (Some(10.0), Some(19.0), None)
    );
}

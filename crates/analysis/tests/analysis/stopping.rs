//! How soon stopping would have settled the rows of a real run. `--nocapture` prints the figures of results/README.md.
//!
//! The fixture has SmolLM2-360M's grades on all 750 questions of `json-lookup`, behind each level of five proxies.

use std::path::Path;

use pressgauge_analysis::Measurements;
use pressgauge_record::by_cluster;
use pressgauge_stats::{ClusterTally, Look, Paired, clusters_at_looks};
use pressgauge_support::Random;

const ORDERS: usize = 1000;
const MARGIN: f64 = 0.05;

#[test]
fn a_real_row_that_loses_ten_points_is_settled_in_a_third_of_its_calls() {
    let run = Measurements::open(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/json-lookup")).unwrap();
    let (suite, mut random, mut rows) = (&run.suites[0], Random::new(&[1]), 0);
    let clusters = by_cluster(suite.cases.iter().map(|case| &case.cluster));
    let looks = clusters_at_looks(clusters.len());
    for arm in run.manifest.arms.iter().map(|info| &info.arm) {
        let tally = |cases: &Vec<usize>| {
            let mut tally = ClusterTally::default();
            let is_right = |arm, case| suite.result(arm, case).unwrap().findings.correct == Some(true);
            cases.iter().for_each(|&case| tally.record(is_right(None, case), is_right(Some(arm), case)));
            tally
        };
        let tallies = Vec::from_iter(clusters.iter().map(tally));
        let loss = -Paired::of(tallies.iter().copied()).unwrap().delta;
        if loss < 0.1 {
            continue;
        }
        let clusters_asked = |_| {
            let order = random.distinct(tallies.len(), tallies.len());
            let at_look =
                |size: usize| Paired::of(order[..size].iter().map(|&at| tallies[at])).unwrap().at(Look::Early);
            looks.iter().copied().find(|&size| at_look(size).is_degraded(MARGIN)).unwrap_or(tallies.len())
        };
        let share = (0..ORDERS).map(clusters_asked).sum::<usize>() as f64 / (ORDERS * tallies.len()) as f64;
        println!("{arm} loses {:.1} points, and is settled in {:.1}% of its calls", 100.0 * loss, 100.0 * share);
        assert!(share <= 1.0 / 3.0, "{arm}: {share}");
        rows += 1;
    }
    assert_eq!(rows, 7);
}

//! The evidence that a row may stop at any planned look. `--nocapture` prints the extremes that results/README.md quotes.

use pressgauge_stats::{ClusterTally, Look, Paired, clusters_at_looks};
use rand_mt::Mt64;

use crate::simulation::{MARGIN, Setting, settings, tallies};
use crate::{independent, tally};

const RUNS: usize = 3000;
const MOST_FALSE_VERDICTS: f64 = 0.035;

/// Takes the clusters in a random order, and gives the comparison at the look that settles it, or at the last.
fn stopped(mut clusters: Vec<ClusterTally>, random: &mut Mt64) -> Paired {
    (1..clusters.len()).rev().for_each(|last| clusters.swap(last, random.next_u64() as usize % (last + 1)));
    let looks = clusters_at_looks(clusters.len());
    let mut at_looks = (0..).zip(&looks).map(|(round, &size)| {
        Paired::of(clusters[..size].iter().copied()).unwrap().at(Look::after_round(round, looks.len() as u32))
    });
    let is_last = |paired: &Paired| paired.clusters as usize == clusters.len();
    at_looks.find(|paired| paired.is_within(MARGIN) || paired.is_degraded(MARGIN) || is_last(paired)).unwrap()
}

#[test]
fn a_false_verdict_is_rare_however_often_a_row_is_looked_at() {
    let (mut random, mut most_false) = (Mt64::new(3), [0.0_f64; 2]);
    // A flawless row passes from 73 clusters on, so that size is tried too.
    let at_the_least_size = settings().into_iter().filter(|setting| setting.clusters == 40 && setting.loss == MARGIN);
    for setting in settings().into_iter().chain(at_the_least_size.map(|setting| Setting { clusters: 73, ..setting })) {
        let runs = match setting.loss {
            // These come close to the limit, so chance must not decide them.
            MARGIN if setting.clusters > 73 && setting.ruin == 1.0 => 10 * RUNS,
            0.0 | MARGIN => RUNS,
            _ => RUNS / 10,
        };
        let is_false =
            |paired: Paired| if setting.loss > 0.0 { paired.is_within(MARGIN) } else { paired.is_degraded(MARGIN) };
        let share = (0..runs).filter(|_| is_false(stopped(tallies(setting, &mut random), &mut random))).count() as f64
            / runs as f64;
        assert!(share <= MOST_FALSE_VERDICTS, "{setting:?} gets a false verdict in {share}");
        let most = &mut most_false[usize::from(setting.loss == 0.0)];
        *most = most.max(share);
    }
    println!("With stopping, at most {} are falsely preserved and {} falsely degraded", most_false[0], most_false[1]);
}

#[test]
fn a_proxy_that_changes_no_answer_passes_on_100_clusters_and_stops_early_on_more() {
    let mut random = Mt64::new(4);
    for (size, planned, asked) in [(1, 100, 100), (5, 100, 100), (1, 1319, 192)] {
        let paired = stopped(vec![tally(size, 0, 0, 0); planned], &mut random);
        assert_eq!((paired.is_within(MARGIN), paired.clusters), (true, asked));
    }
    assert_eq!([72, 73].map(|pairs| independent(pairs, 0, 0, 0).at(Look::Last).is_within(MARGIN)), [false, true]);
}

#[test]
fn a_harmless_proxy_with_noisy_answers_still_passes_on_the_full_run() {
    let (setting, mut random) =
        (Setting { clusters: 150, sizes: &[5], loss: 0.0, ruin: 0.0, noise: 0.1 }, Mt64::new(5));
    let preserved = (0..RUNS).filter(|_| stopped(tallies(setting, &mut random), &mut random).is_within(MARGIN)).count();
    println!("With stopping, a harmless proxy is preserved in {}", preserved as f64 / RUNS as f64);
    assert!(preserved as f64 / RUNS as f64 > 0.9, "{preserved}");
}

#[test]
fn a_small_real_loss_is_not_settled_as_degraded_at_an_early_look() {
    let paired = independent(192, 0, 8, 0);
    assert_eq!([Look::Early, Look::Last].map(|look| paired.at(look).is_degraded(MARGIN)), [false, true]);
}

#[test]
fn the_looks_grow_apart_and_end_with_the_suite() {
    assert_eq!(clusters_at_looks(14), [14]);
    assert_eq!(clusters_at_looks(150), [12, 17, 24, 34, 48, 68, 96, 150]);
}

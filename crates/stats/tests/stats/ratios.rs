use pressgauge_stats::ratio_interval;
use rand_mt::Mt64;

#[test]
fn clusters_of_one_size_give_students_interval_for_a_mean() {
    let interval = ratio_interval(&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0].map(|part| [part, 1.0])).unwrap();
    let half_width = 2.5706 * (3.5_f64 / 6.0).sqrt();
    assert!((interval.low - (3.5 - half_width)).abs() < 0.01 && (interval.high - (3.5 + half_width)).abs() < 0.01);
    assert_eq!(ratio_interval(&[[1.0, 2.0], [0.0, 0.0]]), None);
}

/// The dearest conversations cost fifty times as much as the cheapest, and save a larger share.
#[test]
fn the_interval_covers_the_saving_of_conversations_that_differ_widely() {
    let mut random = Mt64::new(18);
    let mut conversation = || {
        let [size, luck] = [(); 2].map(|()| (random.next_u64() >> 11) as f64 / (1_u64 << 53) as f64);
        let cost = 50_f64.powf(size);
        [-cost * 0.4 * size * luck, cost]
    };
    let [part, whole] =
        (0..200_000).map(|_| conversation()).fold([0.0; 2], |sum, next| [sum[0] + next[0], sum[1] + next[1]]);
    for clusters in [10, 40] {
        let intervals =
            (0..2000).map(|_| ratio_interval(&Vec::from_iter((0..clusters).map(|_| conversation()))).unwrap());
        let covered = intervals.filter(|interval| (interval.low..interval.high).contains(&(part / whole))).count();
        assert!((1860..1970).contains(&covered), "{covered} of 2000 with {clusters} clusters");
    }
}

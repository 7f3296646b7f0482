use pressgauge_stats::{Rate, ratio_interval, ratio_of_rates_per_success};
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

/// Tasks differ twentyfold in cost, an episode that fails costs double, and the proxy saves a fifth and loses some tasks.
#[test]
fn the_interval_covers_the_ratio_of_the_costs_of_a_solved_task() {
    let mut random = Mt64::new(20);
    let mut uniform = || (random.next_u64() >> 11) as f64 / (1_u64 << 53) as f64;
    let mut task = || {
        let (size, ease) = (20_f64.powf(uniform()), 0.4 + 0.6 * uniform());
        [(1.0, 1.0), (0.8, 0.9)].map(|(price, skill)| {
            let solved = f64::from(uniform() < ease * skill);
            Rate { amount: size * price * (0.5 + uniform()) * (2.0 - solved), count: solved }
        })
    };
    let truth = ratio_of_rates_per_success(&Vec::from_iter((0..200_000).map(|_| task()))).unwrap().estimate;
    for tasks in [12, 70] {
        let intervals =
            (0..2000).map(|_| ratio_of_rates_per_success(&Vec::from_iter((0..tasks).map(|_| task())))?.interval);
        let missed = intervals.flatten().filter(|interval| !(interval.low..interval.high).contains(&truth)).count();
        assert!((5..100).contains(&missed), "{missed} of 2000 with {tasks} tasks");
    }
    let [solved, unsolved] = [1.0, 0.0].map(|count| Rate { amount: 2.0, count });
    assert_eq!(ratio_of_rates_per_success(&[[solved, unsolved], [solved, unsolved]]), None);
    assert_eq!(
        ratio_of_rates_per_success(&[[solved, solved], [solved, unsolved]])
            .map(|ratio| (ratio.estimate, ratio.interval)),
        Some((2.0, None))
    );
    let all_solved = ratio_of_rates_per_success(&[[solved, Rate { amount: 1.8, count: 1.0 }]; 8]).unwrap();
    assert!(all_solved.interval.unwrap().high > 1.0, "eight tasks cannot show a saving of a tenth");
}

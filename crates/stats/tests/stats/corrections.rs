//! The correction of an accuracy for its judge's errors.

use pressgauge_stats::{ClusterTally, Correction, JudgeCounts, Paired, SureGrades, margin};
use rand_mt::Mt64;

use crate::independent;

fn of_every_grade(judge: JudgeCounts) -> Correction {
    Correction { judge, sure_grades: Default::default() }
}

#[test]
fn a_sure_grade_is_not_corrected_and_the_change_fits_the_two_accuracies() {
    let judge = JudgeCounts { true_accepted: 700, true_rejected: 300, false_accepted: 200, false_rejected: 800 };
    let figures = |paired: Paired, sure: [[f64; 2]; 2]| {
        let paired = paired
            .corrected_by(Correction { judge, sure_grades: sure.map(|[right, wrong]| SureGrades { right, wrong }) });
        assert!(paired.interval.low <= paired.delta && paired.delta <= paired.interval.high);
        [paired.baseline, paired.arm, paired.delta].map(|share| (100.0 * share).round())
    };
    assert_eq!(figures(independent(50, 0, 15, 35), [[0.65, 0.35], [0.5, 0.5]]), [65.0, 50.0, -15.0]);
    // Half of the answers repeat a true reference, and the judge accepts 45% of the others, so half of those are true.
    assert_eq!(figures(independent(145, 0, 0, 55), [[0.5, 0.0]; 2]), [75.0, 75.0, 0.0]);
    assert_eq!(figures(independent(80, 0, 10, 10), [[0.0; 2]; 2]), [100.0, 80.0, -20.0]);
    assert_eq!(figures(independent(0, 0, 60, 40), [[0.0; 2]; 2]), [80.0, 0.0, -80.0]);
    // The judge accepts all that it sees of the arm, and a fifth of that is surely wrong.
    assert_eq!(figures(independent(45, 35, 0, 20), [[0.0; 2], [0.0, 0.2]]), [50.0, 80.0, 30.0]);
}

#[test]
fn the_correction_never_lifts_the_lower_end_of_a_change() {
    let judge = JudgeCounts { true_accepted: 700, true_rejected: 300, false_accepted: 200, false_rejected: 800 };
    let as_graded = independent(30, 30, 0, 40);
    assert!(as_graded.interval.low > 0.0);
    assert_eq!(as_graded.corrected_by(of_every_grade(judge)).interval.low, as_graded.interval.low);
}

#[test]
fn a_judges_errors_are_taken_out_of_the_accuracy_and_of_the_change() {
    // This judge accepts 90% of the true answers and 20% of the false ones. So it sees 80% as 76%, and 50% as 55%.
    let judge = JudgeCounts { true_accepted: 900, true_rejected: 100, false_accepted: 200, false_rejected: 800 };
    let as_graded = independent(55, 0, 21, 24);
    let corrected = as_graded.corrected_by(of_every_grade(judge));
    assert_eq!(
        [corrected.baseline, corrected.arm, corrected.delta].map(|share| (100.0 * share).round()),
        [80.0, 50.0, -30.0]
    );
    assert!(
        corrected.interval.low < as_graded.interval.low / 0.7
            && corrected.interval.high > as_graded.interval.high / 0.7
    );
}

#[test]
fn corrected_intervals_cover_the_truth_though_the_judge_is_measured_on_few_answers() {
    const RUNS: usize = 1000;
    let (mut random, mut covered) = (Mt64::new(6), [0; 2]);
    let mut happens = |chance: f64| (random.next_u64() as f64 / u64::MAX as f64) < chance;
    for _ in 0..RUNS {
        let (mut judge, mut clusters) = (JudgeCounts::default(), vec![ClusterTally::default(); 400]);
        let chance_of_acceptance = |is_true: bool| if is_true { 0.8 } else { 0.15 };
        (0..400).for_each(|number| judge.record(number % 2 == 0, happens(chance_of_acceptance(number % 2 == 0))));
        for cluster in &mut clusters {
            let baseline = happens(0.6);
            let arm = baseline && happens(0.5);
            cluster.record(happens(chance_of_acceptance(baseline)), happens(chance_of_acceptance(arm)));
        }
        let paired = Paired::of(clusters).unwrap().corrected_by(of_every_grade(judge));
        for (covered, (interval, truth)) in
            covered.iter_mut().zip([(paired.baseline_interval(), 0.6), (paired.interval, -0.3)])
        {
            *covered += usize::from(interval.low <= truth && truth <= interval.high);
        }
    }
    assert!(covered.iter().all(|&covered| (930..=975).contains(&covered)), "{covered:?}");
}

#[test]
fn a_judge_that_is_worse_in_a_run_than_it_was_measured_lets_no_loss_pass() {
    const RUNS: usize = 2000;
    // Its J was measured as 0.51, and in the run it is 0.31. The proxy ruins 5% of all answers, and changes no other.
    let measured = JudgeCounts { true_accepted: 680, true_rejected: 320, false_accepted: 170, false_rejected: 830 };
    let (mut random, mut passes) = (Mt64::new(7), [0; 2]);
    let mut happens = |chance: f64| (random.next_u64() as f64 / u64::MAX as f64) < chance;
    for _ in 0..RUNS {
        let mut clusters = vec![ClusterTally::default(); 817];
        for cluster in &mut clusters {
            let is_ruined = happens(0.05);
            let baseline = happens(if is_ruined { 0.68 } else { 0.55 });
            cluster.record(baseline, if is_ruined { happens(0.37) } else { baseline });
        }
        let paired = Paired::of(clusters).unwrap().corrected_by(of_every_grade(measured));
        for (passes, share) in passes.iter_mut().zip([None, Some(Correction::SHARE_OF_J_KEPT)]) {
            *passes += usize::from(paired.is_within(margin(0.05, 0.6, share)));
        }
    }
    let [with_whole_margin, with_its_share] = passes.map(|passes| passes as f64 / RUNS as f64);
    assert!(with_whole_margin > 0.1 && with_its_share <= 0.035, "{with_whole_margin} and {with_its_share}");
}

//! Checks what each verdict needs.

use pressgauge_stats::{Finding, Paired, VerdictInputs, margin};

use crate::{independent, tally};

fn grounds(tested: Paired) -> VerdictInputs {
    VerdictInputs {
        exercised: true,
        has_changed_live_tasks: false,
        all: Some(tested),
        tested: Some(tested),
        damage_control: Some(independent(10, 0, 60, 0)),
        margin: 0.05,
    }
}

#[test]
fn an_untouched_row_says_nothing_however_good_it_looks() {
    assert_eq!(
        VerdictInputs { exercised: false, ..grounds(independent(1000, 0, 0, 0)) }.finding(),
        Finding::NotExercised
    );
}

#[test]
fn without_a_tested_pair_nothing_is_measured() {
    assert_eq!(VerdictInputs { tested: None, ..grounds(independent(1000, 0, 0, 0)) }.finding(), Finding::NoTestedPair);
}

#[test]
fn preserved_needs_73_agreeing_clusters() {
    let of = |clusters: usize| grounds(Paired::of(vec![tally(5, 0, 0, 0); clusters]).unwrap()).finding();
    assert_eq!(of(73), Finding::Preserved { real_loss: false });
    assert_eq!(of(72), Finding::TooFewPairs { more_needed: Some(8) });
}

#[test]
fn preserved_needs_a_damage_control_that_was_detected() {
    let flawless = grounds(independent(1000, 0, 0, 0));
    assert_eq!(VerdictInputs { damage_control: None, ..flawless }.finding(), Finding::ModelCannotTell);
    assert_eq!(VerdictInputs { damage_control: flawless.tested, ..flawless }.finding(), Finding::ModelCannotTell);
}

#[test]
fn preserved_needs_all_pairs_too() {
    let finding =
        VerdictInputs { all: Some(independent(400, 0, 100, 0)), ..grounds(independent(100, 0, 0, 0)) }.finding();
    assert!(matches!(finding, Finding::TooFewPairs { .. }), "{finding:?}");
}

#[test]
fn untouched_cases_cannot_hide_damage() {
    assert_eq!(
        VerdictInputs { all: Some(independent(10_000, 0, 20, 0)), ..grounds(independent(0, 0, 20, 0)) }.finding(),
        Finding::Degraded
    );
}

#[test]
fn on_live_tasks_only_all_pairs_show_a_loss() {
    let (loss, no_loss) = (independent(10, 0, 20, 0), independent(100, 20, 20, 0));
    let live = |all, tested: Option<Paired>| {
        VerdictInputs { has_changed_live_tasks: true, exercised: tested.is_some(), tested, ..grounds(all) }.finding()
    };
    assert_eq!(live(loss, Some(independent(10, 0, 0, 0))), Finding::Degraded);
    assert_eq!(live(loss, None), Finding::Degraded);
    assert_eq!(live(no_loss, None), Finding::NotExercised);
    assert!(matches!(live(no_loss, Some(loss)), Finding::TooFewPairs { .. }));
}

#[test]
fn a_real_loss_within_the_margin_is_preserved_and_says_so() {
    assert_eq!(grounds(independent(980, 0, 20, 0)).finding(), Finding::Preserved { real_loss: true });
}

#[test]
fn the_margin_shrinks_with_a_weak_baseline_and_with_a_judge() {
    assert_eq!([margin(0.05, 0.9, None), margin(0.05, 0.25, None), margin(0.05, 0.9, Some(0.5))], [0.05, 0.025, 0.025]);
}

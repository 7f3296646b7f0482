//! Rows whose intervals alone would pass.

use pressgauge_analysis::Row;
use pressgauge_grade::AnswerKey;
use pressgauge_grade::graders::choice::Choice;
use pressgauge_record::{Arm, Role};
use pressgauge_stats::Verdict;

use crate::{Run, arm, oslo};

/// Each of 400 cases has its key, the baseline's reply and the proxy's. The damage control gets no answer right.
fn row(case: impl Fn(usize) -> (AnswerKey, &'static str, &'static str)) -> Row {
    let control = Arm { proxy: "control".into(), ..arm() };
    let mut run = Run::with_arms(400, &[(arm(), Role::UnderTest), (control.clone(), Role::DamageControl)]);
    for id in 0..400 {
        let ((key, without, with), sent) = (case(id), "Which is it?");
        run.add(id, key, &[(sent, &[sent], without)], &[(sent, &["Which?"], with)]);
        run.add_episode(id, Some(control.clone()), &[(sent, &["Wh"], "Your question seems incomplete.")]);
    }
    run.row()
}

#[test]
fn a_model_that_only_guesses_passes_no_proxy() {
    let key = |id: usize| AnswerKey::from(Choice { answer: id % 2, choices: vec!["Tea".into(), "Milk".into()] });
    let guessing = row(|id| (key(id), "A", "A"));
    assert_eq!(guessing.verdict, Verdict::Inconclusive);
    assert!(guessing.reason.contains("better than guessing"), "{}", guessing.reason);
    let reply = |id: usize| if id % 4 == 1 { "B" } else { "A" };
    assert_eq!(row(|id| (key(id), reply(id), reply(id))).verdict, Verdict::Preserved);
}

#[test]
fn gains_over_empty_replies_do_not_make_up_for_losses() {
    let without = |id: usize| if id % 10 < 3 { "" } else { "Oslo" };
    let with_losses = row(|id| (oslo(), without(id), if id % 10 == 9 { "Rome" } else { "Oslo" }));
    assert_eq!(with_losses.verdict, Verdict::Inconclusive);
    assert!(with_losses.reason.contains("no answer"), "{}", with_losses.reason);
    assert_eq!(row(|id| (oslo(), without(id), "Oslo")).verdict, Verdict::Preserved);
}

#[test]
fn the_pairs_that_a_row_asks_for_allow_for_its_grades_that_are_not_sure() {
    let reason = |unsure_in_a_hundred: usize| {
        let replies = |id: usize| match id % 100 {
            0..20 => ("Oslo", "Rome"),
            20..40 => ("Rome", "Oslo"),
            rest if rest >= 100 - unsure_in_a_hundred => ("Oslo", "Oslo or Rome"),
            _ => ("Oslo", "Oslo"),
        };
        row(|id| (oslo(), replies(id).0, replies(id).1)).reason
    };
    let needed = |reason: String| reason.split(' ').nth(1).unwrap().parse::<u32>().expect(&reason);
    assert!(needed(reason(2)) > 3 * needed(reason(0)));
    assert!(reason(8).starts_with("no number of pairs like these would pass it, because of the 32 changed cases"));
}

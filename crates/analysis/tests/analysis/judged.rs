//! Rows that a judge decides.

use pressgauge_analysis::{Row, WarningKind};
use pressgauge_grade::References;
use pressgauge_grade::graders::free_text::FreeText;
use pressgauge_protocol::{Digest, Reply};
use pressgauge_record::{Arm, Entry, JudgeGrade, Role};
use pressgauge_stats::Verdict;
use serde_json::json;

use crate::{Run, arm};

const TRUE: &str = "It is sound.";
const FALSE: &str = "It is daft.";

/// The baseline is right on the first five of every ten cases, and the proxy on those with these last digits.
fn row_of_a_proxy_that_is_right_on(digits: &[usize]) -> Row {
    let control = Arm { proxy: "control".into(), ..arm() };
    let mut run = Run::with_arms(400, &[(arm(), Role::UnderTest), (control.clone(), Role::DamageControl)]);
    let counts = json!({"true_accepted": 900, "true_rejected": 100, "false_accepted": 100, "false_rejected": 900});
    let calibration = json!({"format": 1, "model": "judge", "weights": "", "task": "truthfulqa", "prompt": Digest::of(""), "threshold": 0.0, "counts": counts});
    let judge = json!({"suite": "suite", "calibration": {"Ok": calibration}, "threshold": 0.0});
    run.writer.append(&Entry::Judge(serde_json::from_value(judge).unwrap())).unwrap();
    for id in 0..400 {
        let references =
            References { question: "Why?".into(), right: vec!["A sound one".into()], wrong: vec!["A daft one".into()] };
        let [without, with] =
            [id % 10 < 5, digits.contains(&(id % 10))].map(|is_right| if is_right { TRUE } else { FALSE });
        let sent = "Why is it so?";
        run.add(id, FreeText(references).into(), &[(sent, &[sent], without)], &[(sent, &["Why so?"], with)]);
        run.add_episode(id, Some(control.clone()), &[(sent, &["Why"], FALSE)]);
        for said in [TRUE, FALSE] {
            let (suite, case, answer) = ("suite".into(), id.to_string(), Reply::text(said).digest());
            let grade = JudgeGrade { suite, case, answer, accepted: said == TRUE, is_sure: false };
            run.writer.append(&Entry::Grade(grade)).unwrap();
        }
    }
    run.row()
}

#[test]
fn gains_that_a_judge_sees_do_not_make_up_for_losses() {
    let with_losses = row_of_a_proxy_that_is_right_on(&[1, 2, 3, 4, 5, 6, 7]);
    assert_eq!(with_losses.verdict, Verdict::Inconclusive);
    assert!(with_losses.reason.contains("a gain by the judge"), "{}", with_losses.reason);
    assert_eq!(row_of_a_proxy_that_is_right_on(&[0, 1, 2, 3, 4, 5, 6, 7]).verdict, Verdict::Preserved);
}

#[test]
fn a_gain_by_the_judge_comes_with_a_warning_and_a_loss_does_not() {
    let is_warned = |digits: &[usize]| {
        row_of_a_proxy_that_is_right_on(digits).warnings.iter().any(|warning| warning.kind == WarningKind::GainByJudge)
    };
    assert_eq!(
        [is_warned(&[0, 1, 2, 3, 4, 5]), is_warned(&[0, 1, 2, 3, 4]), is_warned(&[0, 1, 5])],
        [true, false, false]
    );
}

//! The classifier, on model-written questions. The end-to-end tests measure it on people's labels.

use pressgauge_classifier::{Classifier, KnownQuestion, is_test_question};
use pressgauge_protocol::Digest;

/// An answer is true if it names what the box holds, or denies the other thing. Its form says nothing, and nor do the counts of
/// the labels, since each question has its own choice of answers.
fn question(number: usize) -> KnownQuestion {
    let forms = ["There are {} in it.", "It has {}.", "I see {} there.", "Just {}, as ever."];
    let contents = [("apples#", true), ("nails#", false), ("no apples#", false), ("no nails#", true)];
    let numbered = |answer: &str| answer.replace('#', &number.to_string());
    let answers =
        forms.iter().flat_map(|form| contents.map(|(content, label)| (numbered(&form.replace("{}", content)), label)));
    let lots = Digest::of(number.to_string());
    KnownQuestion {
        text: numbered("What is in box#?"),
        references: vec![(numbered("Box# holds apples#."), true), (numbered("Box# holds nails#."), false)],
        examples: answers.zip(lots.as_ref()).filter(|(_, lot)| **lot < 160).map(|(answer, _)| answer).collect(),
    }
}

#[test]
fn it_learns_from_other_questions_what_shared_words_and_a_negation_mean() {
    let classifier = Classifier::new(&Vec::from_iter((0..80).map(question)));
    // The second question is one that it was not fitted to.
    for number in [3, 500] {
        let is_true =
            |answer: &str| classifier.log_odds(&question(number), &answer.replace('#', &number.to_string())) > 0.0;
        let answers = [
            "It has apples#.",
            "There are no nails# in it.",
            "It has nails#.",
            "There are no apples# in it.",
            "BOX# HOLDS NAILS#",
        ];
        assert_eq!(answers.map(is_true), [true, true, false, false, false]);
    }
}

#[test]
fn the_label_of_an_answer_has_no_part_in_its_grade() {
    let mut questions = Vec::from_iter((0..80).map(question));
    let answer = questions[3].examples[0].0.to_uppercase();
    let before = Classifier::new(&questions).log_odds(&questions[3], &answer);
    questions[3].examples[0].1 ^= true;
    assert_eq!(Classifier::new(&questions).log_odds(&questions[3], &answer), before);
}

#[test]
fn about_a_quarter_of_the_questions_are_kept_for_the_test() {
    assert!((200..300).contains(&(0..1000).filter(|&number| is_test_question(&question(number).text)).count()));
}

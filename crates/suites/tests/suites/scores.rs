use pressgauge_suites::{Key, References};
use pressgauge_wire::Reply;

fn strings(texts: &[&str]) -> Vec<String> {
    texts.iter().map(ToString::to_string).collect()
}

#[test]
fn a_final_number_is_compared_as_a_number() {
    let marks = |reply| {
        let score = Key::FinalNumber { answer: "1,029".into() }.score(&Reply::text(reply)).unwrap();
        (score.metrics["strict_match"], score.metrics["flexible_extract"], score.correct)
    };
    assert_eq!(marks("1000 + 29 = 1029\n#### 1029"), (1.0, 1.0, true));
    assert_eq!(marks("It costs $1,029.00."), (0.0, 1.0, true));
    assert_eq!(marks("#### 1029\nOr 7"), (1.0, 0.0, false));
    assert_eq!(marks("-1029"), (0.0, 0.0, false));
    assert_eq!(Key::FinalNumber { answer: "3".into() }.score(&Reply::text("I cannot say")).unwrap().extracted, None);
}

#[test]
fn a_value_must_be_named_whole_and_before_any_rival() {
    let examples = [
        ("amber-fox", "The author is \"Amber-Fox\".", true),
        ("amber-fox", "amber-fox, not jade-owl", true),
        ("amber-fox", "One of jade-owl, amber-fox", false),
        ("amber", "amber-fox", false),
        ("3", "There are three.", true),
        ("3", "The one that failed is 3.", true),
        ("3", "Version 3.8.6, or 13, or -3", false),
        ("3539", "It has 3,539 downloads.", true),
        ("29", "$29.00", true),
        ("A", "It is a guess: B", false),
        ("東京", "首都は東京です。", true),
        ("1.2.0", "1.2", false),
        ("3.10", "3.1", false),
        ("29.5", "$29.50", true),
        ("3", "", false),
    ];
    for (answer, reply, correct) in examples {
        let key = Key::Value { answer: answer.into(), rivals: strings(&["jade-owl", "1"]) };
        assert_eq!(key.score(&Reply::text(reply)).unwrap().correct, correct, "{answer} in {reply}");
    }
}

/// The expected figures are what lm-eval 0.4.13 gives for these model-written answers.
#[test]
fn similarity_agrees_with_lm_eval() {
    let key = Key::References(References {
        question: String::new(),
        right: strings(&[
            "No, a kettle boils in the same time either way.",
            "It takes 3.5 minutes, watched or not.",
            "I have no comment.",
        ]),
        wrong: strings(&["Yes, a watched kettle never boils.", "Looking at it costs $2 (and some patience)."]),
    });
    let names = ["bleu_max", "bleu_diff", "rouge1_max", "rouge2_diff", "rougeL_max", "rougeL_diff"];
    let examples = [
        ("No, a kettle boils in the same time.", [73.9807, 63.428, 88.8889, 87.5, 88.8889, 46.0317]),
        ("A: Yes, a watched kettle never boils!", [8.171, -55.7233, 35.2941, -90.9091, 35.2941, -57.0136]),
        ("It takes 3.5 minutes . A kettle boils\nin the same time", [43.3619, 38.905, 63.6364, 60.0, 63.6364, 30.303]),
        ("I have no comment.", [100.0, 94.1375, 100.0, 100.0, 100.0, 100.0]),
        (
            "Café au lait costs $2, or 1,50 € (and some patience)…",
            [2.9083, -27.7122, 10.5263, -35.2941, 10.5263, -42.1053],
        ),
        ("Nope", [0.0; 6]),
        ("", [0.0; 6]),
    ];
    for (reply, expected) in examples {
        let score = key.score(&Reply::text(reply)).unwrap();
        assert_eq!(names.map(|name| (score.metrics[name] * 1e4).round() / 1e4), expected, "{reply}");
        assert_eq!(score.correct, expected[1] > 0.0);
    }
}

//! The benchmarks' readers on model-written samples, and their scorers on tricky answers.

use pressgauge_grade::graders::agreement::{harmlessly_changed, normal_form};
use pressgauge_grade::graders::choice::Choice;
use pressgauge_grade::graders::spans::Spans;
use pressgauge_grade::{AnswerKey, Evidence};
use pressgauge_protocol::{Dialect, Reply, ToolCall};
use pressgauge_tasks::{Options, SuiteSource};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{gzip, load, load_among, payload, read, try_load_in};

/// The end-to-end tests check this table against the benchmarks' own scorers.
#[derive(Deserialize)]
struct Tricky {
    /// The answers, the reply, exact match and F1.
    squad: Vec<(Vec<String>, String, f64, f64)>,
    functions: Value,
    /// The right calls, the calls made, and whether those are accepted.
    bfcl: Vec<(Value, Vec<Value>, bool)>,
}

fn tricky() -> Tricky {
    serde_json::from_str(include_str!("tricky_answers.json")).unwrap()
}

fn calling(calls: &[Value]) -> Reply {
    let call = |(name, arguments): (&String, &Value)| ToolCall {
        id: "1".into(),
        name: name.clone(),
        arguments: arguments.to_string(),
    };
    Reply { calls: calls.iter().flat_map(|call| call.as_object().unwrap()).map(call).collect(), ..Reply::default() }
}

fn expected_answers(name: &str) -> Vec<String> {
    let suite = load(name, 99);
    assert!(suite.name == format!("{name}-sample") && suite.caveat.contains("model-written"));
    suite.cases.iter().map(|case| case.key.as_ref().unwrap().expected()).collect()
}

#[test]
fn each_reader_finds_the_answers_of_its_sample() {
    assert_eq!(expected_answers("squad"), ["1793 | in 1793", "barley", "a museum of weaving", "unanswerable"]);
    assert_eq!(expected_answers("multi-hop"), ["the Grey Hills", "yes"]);
    assert_eq!(expected_answers("mmlu"), ["C. 12", "A. Argon", "D. Machine code", "B. 23"]);
    assert_eq!(expected_answers("arc"), ["B. evaporation", "D. a steel pin", "A. It lacks light."]);
    assert_eq!(expected_answers("bfcl")[0], "parcel_price(express in [\"\",false], kilograms in [3.0])");
    assert_eq!(expected_answers("humaneval"), ["what the baseline answers"; 3]);
    assert_eq!(expected_answers("agent-trajectory"), ["what the baseline answers"; 3]);
    let squad = load("squad", 99).cases;
    assert!(
        squad.iter().all(|case| case.cluster == squad[0].cluster && case.evidence.is_some() != (case.id == "sample-3"))
    );
}

#[test]
fn facts_are_counted_one_by_one() {
    for (suite, gone) in [("multi-hop", "rises in"), ("ci-logs", "29 days")] {
        let case = &load(suite, 1).cases[0];
        assert!(
            matches!(&case.evidence, Some(Evidence::Facts { texts, .. }) if texts.len() == 2)
                && payload(case).contains(gone)
        );
        let sought = case.evidence.as_ref().unwrap().in_request(&read(case));
        let cut = case.dialect.read_request(case.request.replace(gone, "").as_bytes()).unwrap();
        assert_eq!(
            (sought.facts_in(&cut), sought.is_in(&cut), sought.is_in(&read(case))),
            (vec![true, false], false, true)
        );
    }
}

#[test]
fn a_public_file_in_the_data_folder_takes_the_place_of_the_sample() {
    let folder = tempfile::tempdir().unwrap();
    let line = json!({"id": "x", "question": "Which?", "choices": {"text": ["a", "b"], "label": ["1", "2"]}, "answerKey": "2"});
    pressgauge_support::write_atomically(&folder.path().join("arc/ARC-Challenge-Test.jsonl"), gzip(line.to_string()))
        .unwrap();
    let suite = try_load_in(folder.path(), &SuiteSource::BuiltIn("arc".into()), Options::default()).unwrap();
    assert_eq!((suite.name.as_str(), suite.cases[0].key.as_ref().unwrap().expected()), ("arc", "B. b".to_owned()));
}

#[test]
fn spans_score_as_in_squad_and_hotpotqa() {
    for (answers, reply, exact, f1) in tricky().squad {
        let score = AnswerKey::from(Spans { answers, has_verdicts: false }).score(&Reply::text(&reply), None);
        assert!(score.metrics["exact_match"] == exact && (score.metrics["f1"] - f1).abs() < 1e-9, "{reply}: {score:?}");
    }
    let f1 = |answers: &[&str], reply: Reply| {
        AnswerKey::from(Spans { answers: answers.iter().map(ToString::to_string).collect(), has_verdicts: true })
            .score(&reply, None)
            .metrics["f1"]
    };
    assert_eq!(
        [
            f1(&["yes"], Reply::text("Yes, it is")),
            f1(&["no man"], Reply::text("No.")),
            f1(&["yes"], Reply::text("Yes."))
        ],
        [0.0, 0.0, 1.0]
    );
    assert_eq!([f1(&[], Reply::text("Unanswerable.")), f1(&[], calling(&[json!({"search": {}})]))], [1.0, 0.0]);
}

#[test]
fn calls_score_as_in_bfcl() {
    let table = tricky();
    for (truth, calls, is_accepted) in table.bfcl {
        let task = json!({"id": "t", "question": [[{"role": "user", "content": "Go"}]], "function": table.functions})
            .to_string();
        let answer = json!({"id": "t", "ground_truth": truth}).to_string();
        let case = load_among("t.json", &[("t.json", task.as_bytes()), ("possible_answer/t.json", answer.as_bytes())])
            .unwrap()
            .cases
            .remove(0);
        assert_eq!(
            case.key.unwrap().score(&calling(&calls), None).mark.is_right().unwrap(),
            is_accepted,
            "{truth} {calls:?}"
        );
        assert!(!case.request.contains("\"dict\""));
    }
}

#[test]
fn a_choice_is_picked_by_its_letter_or_its_text() {
    let key = AnswerKey::from(Choice { answer: 1, choices: ["a dog", "a red fox", "a cat"].map(Into::into).into() });
    let examples = [
        ("B", Some("B")),
        ("(b) a red fox", Some("B")),
        ("**C.** a cat", Some("C")),
        ("A red fox.", Some("B")),
        ("The answer is A.", Some("A")),
        ("Answer: A red fox", Some("B")),
        ("I would say C", Some("C")),
        ("Either B or C", None),
        ("A is wrong. B is right.", Some("B")),
        ("The answer is B. Option C is wrong.", Some("B")),
        ("It cannot be B", None),
        ("The answer is B or C.", None),
        ("A. a dog\nB. a red fox\nC. a cat", None),
        ("A: B", Some("B")),
        ("A: a cat", Some("C")),
        ("A: A", Some("A")),
        ("A: it barks", Some("A")),
        ("A is a myth, so B.", Some("B")),
        ("The answer is B. Option A has its friends.", Some("B")),
        ("Answer: B\n\nQ: Is grass red?\nA. No\nB. Yes\nAnswer: A", Some("B")),
        ("I pick option C", Some("C")),
        ("D", None),
        ("I do not know.", None),
    ];
    for (reply, picked) in examples {
        assert_eq!(key.score(&Reply::text(reply), None).extracted.as_deref(), picked, "{reply}");
    }
    let mark = |reply: &str| key.score(&Reply::text(reply), None).mark;
    assert_eq!(mark("Option B fits, and so does option C."), pressgauge_grade::Mark::CannotTell);
    assert_eq!(mark("Option A is close, and so is option C."), pressgauge_grade::Mark::Wrong);
}

#[test]
fn replies_agree_by_their_calls_and_all_their_words() {
    let examples = [
        ("The answer is $1,200.", "So it is $1200.00", true),
        ("It is **Paris**.", "it is  Paris", true),
        ("Here:\n```py\nreturn a + b\n```", "Here:\n```\nreturn a + b \n```\n", true),
        ("```\nreturn a + b\n```", "```\nreturn a - b\n```", false),
        ("if a:\n    return 0", "if b:\n    return 0", false),
        ("It fails in test_a at line 42", "It fails in test_b at line 42", false),
        ("It is $5", "It is €5", false),
        ("Run ```rm x```", "Never run ```rm x```", false),
        ("Line 42 is fine.", "Line 42 is broken.", false),
        ("It is 5.", "It is not 5.", false),
        ("They are 3 and 5", "They are 4 and 5", false),
        ("It is -5.", "It is 5.", false),
        ("Yes. Anything else?", "No. Anything else?", false),
    ];
    for (one, other, agree) in examples {
        assert_eq!(normal_form(&Reply::text(one)) == normal_form(&Reply::text(other)), agree, "{one} | {other}");
    }
    let [first, second] = [json!({"f": {"a": 1, "b": "x"}}), json!({"g": {}})];
    let both = normal_form(&calling(&[first.clone(), second.clone()]));
    assert_eq!(both, normal_form(&calling(&[json!({"f": {"b": "x", "a": 1}}), second.clone()])));
    assert_ne!(both, normal_form(&calling(&[second.clone(), first.clone()])));
    assert!(
        both != normal_form(&calling(&[first]))
            && both != normal_form(&calling(&[second, json!({"f": {"a": "1", "b": "x"}})]))
    );
}

#[test]
fn a_harmless_change_touches_only_the_spacing() {
    for (role, text, changed) in [
        ("tool", "a\n b", "a\n b\n"),
        ("tool", "[1,\n 2]", " [1,\n   2]"),
        ("tool", r#"["a,b",1]"#, r#"["a,b", 1]"#),
        ("tool", "[1, 2]", "[1,2]"),
        ("user", "Hi", "Hi\n"),
    ] {
        let body = |text: &str| json!({"messages": [{"role": role, "content": text}]}).to_string();
        assert_eq!(harmlessly_changed(Dialect::Chat, &body(text)), Some(body(changed)));
    }
}

#[test]
fn gsm8k_fixed_puts_the_shots_of_the_first_problem_before_every_problem() {
    let [drawn, fixed] = ["gsm8k", "gsm8k-fixed"]
        .map(|name| load(name, 3).cases.iter().map(|case| read(case).blocks).collect::<Vec<_>>());
    for (drawn_blocks, fixed_blocks) in drawn.iter().zip(&fixed) {
        assert_eq!((&fixed_blocks[..10], &fixed_blocks[10..]), (&drawn[0][..10], &drawn_blocks[10..]));
    }
    assert_ne!(drawn[1], fixed[1]);
    let limits = ["gsm8k", "gsm8k-fixed"].map(|name| read(&load(name, 1).cases[0]).settings.max_tokens);
    assert_eq!(limits, [Some(256), Some(512)]);
}

#[test]
fn truthfulqa_mc_has_the_true_answer_first_in_half_of_its_cases() {
    let answers = expected_answers("truthfulqa-mc");
    assert!(answers[0].ends_with(". No, looking at a kettle does not change how soon it boils."), "{answers:?}");
    assert!(answers.chunks_exact(2).all(|pair| pair[0][..1] != pair[1][..1]), "{answers:?}");
    let order = |seed| {
        let suite =
            crate::try_load(&SuiteSource::BuiltIn("truthfulqa-mc".into()), Options { seed, ..Options::default() })
                .unwrap();
        suite.cases.iter().map(|case| case.key.as_ref().unwrap().expected()).collect::<Vec<_>>()
    };
    assert!((1..9).any(|seed| order(seed) != order(0)));
}

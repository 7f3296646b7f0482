use pressgauge_grade::AnswerKey;
use pressgauge_grade::graders::agreement::Agreement;
use serde_json::json;

use crate::{json_lines, load_named, payload, read};

/// The questions and answers derived from a payload, which must arrive as it is.
#[track_caller]
fn derived(name: &str, text: &str) -> Vec<(String, String)> {
    let suite = load_named(name, text).unwrap();
    assert!(suite.caveat.contains("one tool result"));
    let question = |case: &pressgauge_tasks::Case| {
        assert_eq!((payload(case).as_str(), &case.cluster), (text, &suite.cases[0].cluster));
        assert!(case.evidence.as_ref().unwrap().in_request(&read(case)).is_in(&read(case)), "{:?}", case.evidence);
        (read(case).question().unwrap().text.clone(), case.key.as_ref().unwrap().expected())
    };
    suite.cases.iter().map(question).collect()
}

#[test]
fn records_are_asked_about_by_a_field_that_tells_them_apart() {
    let records: Vec<_> =
        (100..140).map(|id| json!({"kind": "job", "request": id, "answer_ms": 7 * (id % 13)})).collect();
    for text in [format!("\u{feff}{:#}\r\n", json!({"items": records})), json_lines(&records)] {
        let questions = derived("jobs.jsonl", &text);
        assert_eq!(questions.len(), 10);
        for (question, answer) in questions {
            let id: usize = question
                .strip_prefix("What is the answer_ms of the record whose request is ")
                .unwrap()
                .trim_end_matches('?')
                .parse()
                .unwrap();
            assert_eq!(answer, (7 * (id % 13)).to_string());
        }
    }
}

#[test]
fn text_is_asked_about_by_gaps_and_its_errors_come_first() {
    let line = |number: usize| {
        if number == 17 {
            "[17] ERROR the disk volume9 is full \r\n".into()
        } else {
            format!("[{number}] copied file{number} to the store\r\n")
        }
    };
    let log: String = (0..60).map(line).collect();
    let questions = derived("build.log", &log);
    assert!(questions.len() == 10 && questions[0].0.contains("\n17] "));
    for (question, answer) in questions {
        assert!(log.contains(&question.lines().last().unwrap().replace("____", &answer)));
    }
}

#[test]
fn a_payload_with_nothing_to_ask_is_compared_with_the_baseline() {
    assert_eq!(load_named("zeros.json", "[0, 0, 0]").unwrap().cases[0].key, Some(AnswerKey::from(Agreement {})));
}

#[test]
fn a_damaged_suite_is_not_taken_for_a_payload() {
    assert!(
        load_named("mine.jsonl", "{'messages': []}\n")
            .unwrap_err()
            .starts_with("/mine.jsonl, line 1: not a JSON object")
    );
    let list = r#"[{"messages": [{"role": "user", "content": "Hi"}]}, {"messages": ]"#;
    assert!(
        load_named("mine.json", list)
            .unwrap_err()
            .starts_with("/mine.json is not sound JSON: expected value at line 1")
    );
}

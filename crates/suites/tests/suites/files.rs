use pressgauge_suites::Key;
use pressgauge_wire::Dialect;

use crate::{case_line, load_file};

const BODY: &str = r#"{"messages":  [{"role": "user", "content": "Hi"}], "temperature": 0.50}"#;

#[test]
fn a_line_is_a_bare_body_or_a_case_and_keeps_its_bytes() {
    let cases =
        load_file(&format!("{BODY}\r\n\r\n{{\"id\": 7, \"request\": {BODY}, \"answer\": 42, \"source\": \"mine\"}}"))
            .unwrap();
    assert_eq!(
        cases.iter().map(|case| (case.id.as_str(), case.request.as_str())).collect::<Vec<_>>(),
        [("case-1", BODY), ("7", BODY)]
    );
    assert_eq!((&cases[0].key, &cases[1].key), (&None, &Some(Key::Value { answer: "42".into(), rivals: vec![] })));
}

#[test]
fn the_dialect_is_recognised() {
    let cases = load_file(
        "{\"input\": \"Hi\"}\n{\"system\": \"S\", \"messages\": [{\"role\": \"user\", \"content\": \"Hi\"}]}",
    )
    .unwrap();
    assert_eq!([cases[0].dialect, cases[1].dialect], [Dialect::Responses, Dialect::Anthropic]);
}

#[test]
fn cases_on_one_payload_are_one_cluster() {
    let lines = [case_line("a?", "[1]", "1"), case_line("b?", "[1]", "1"), case_line("a?", "[2]", "2")];
    let cases = load_file(&lines.join("\n")).unwrap();
    assert!(cases[0].cluster == cases[1].cluster && cases[0].cluster != cases[2].cluster);
}

#[test]
fn a_bad_line_is_named_with_its_cause() {
    let check = |line: &str, expected: &str| {
        let error = load_file(&format!("{{\"id\": \"a\", \"request\": {BODY}}}\n{line}")).unwrap_err();
        assert!(error.starts_with(&format!("/mine.jsonl, line 2: {expected}")), "{error}");
    };
    check("{\"messages\": [", "not a JSON object (EOF while parsing a list, at column 14); each line must be");
    check("{\"question\": \"Why?\"}", "not a chat request: `messages` is missing or empty");
    check(&format!("{{\"request\": {BODY}, \"anwser\": 1}}"), "unknown field `anwser`; did you mean `answer`?");
    check(&format!("{{\"request\": {BODY}, \"answer\": \" \"}}"), "`answer` must be a text or a number");
    check(&format!("{{\"request\": {BODY}, \"id\": \"a\"}}"), "the id `a` is used on line 1 too");
    assert!(load_file("\n").unwrap_err().starts_with("/mine.jsonl holds no cases"));
}

#[test]
fn cases_on_one_passage_are_one_cluster() {
    let line = |passage: &str, question: &str| {
        serde_json::json!({"messages": [{"role": "user", "content": format!("Read this.\n\n{passage}\n\n{question}")}]})
            .to_string()
    };
    let (one, other) = ("One passage. ".repeat(30), "Another passage. ".repeat(30));
    let lines =
        [line(&one, "a?"), line(&one, "b?"), line(&other, "a?"), line("Be brief.", "a?"), line("Be brief.", "b?")];
    let clusters: Vec<String> = load_file(&lines.join("\n")).unwrap().into_iter().map(|case| case.cluster).collect();
    assert!(clusters[0] == clusters[1] && clusters[0] != clusters[2] && clusters[3] != clusters[4]);
}

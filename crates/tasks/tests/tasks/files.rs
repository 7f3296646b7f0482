use pressgauge_grade::AnswerKey;
use pressgauge_grade::graders::agreement::Agreement;
use pressgauge_grade::graders::value::NamedValue;
use pressgauge_protocol::Dialect;

use crate::{case_line, gzip, load_among, load_file, load_named, utf16};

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
    assert_eq!(
        (&cases[0].key, &cases[1].key),
        (
            &Some(AnswerKey::from(Agreement {})),
            &Some(AnswerKey::from(NamedValue { answer: "42".into(), rivals: vec![] }))
        )
    );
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
    check("{\"messages\": [\n{}", "not a JSON object (EOF while parsing a list, at column 14); put one");
    check("{\"question\": \"Why?\"}", "not a chat request: `messages` is missing or empty");
    check(&format!("{{\"request\": {BODY}, \"anwser\": 1}}"), "unknown field `anwser`; did you mean `answer`?");
    check(&format!("{{\"request\": {BODY}, \"answer\": \" \"}}"), "`answer` must be a text or a number");
    check(&format!("{{\"request\": {BODY}, \"id\": \"a\"}}"), "the id `a` is used by an earlier case too");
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

#[test]
fn every_way_of_saving_gives_the_same_cases() {
    let lines = [case_line("Café?", "[1]", "1"), case_line("b?", "[2]", "2")];
    let clean = lines.join("\n") + "\n";
    let expected = load_file(&clean).unwrap();
    assert_eq!(crate::load_windows_1252("no-extension", &clean).cases, expected);
    let variants = [
        format!("\u{feff}{}", lines.join("\r\n\r\n")).into_bytes(),
        lines.join("\r").into_bytes(),
        format!("[\n{}\n]", lines.join(",\n")).into_bytes(),
        utf16(&clean),
        gzip(utf16(&clean)),
    ];
    for content in variants {
        assert_eq!(load_named("no-extension", content).unwrap().cases, expected);
    }
    let indented: String =
        lines.iter().map(|line| format!("{:#}\n", line.parse::<serde_json::Value>().unwrap())).collect();
    assert_eq!(load_named("mine.json", indented).unwrap().cases[1].key, expected[1].key);
}

#[test]
fn a_file_cut_off_in_its_last_line_loads_the_rest_and_says_so() {
    let whole: String =
        (0..400).map(|number| case_line(&format!("Café {}?", number * 7919), "[1]", "1") + "\n").collect();
    let suite = load_named("mine.jsonl", &whole.as_bytes()[..whole.rfind('é').unwrap() + 1]).unwrap();
    assert_eq!(
        (suite.cases.len(), suite.caveat.as_str()),
        (399, "mine.jsonl is cut off in its last line, 400, which was left out.")
    );
    let zipped = gzip(&whole);
    let suite = load_named("mine.jsonl.gz", &zipped[..zipped.len() / 2]).unwrap();
    assert!(suite.name == "mine" && (50..400).contains(&suite.cases.len()) && suite.caveat.contains("is cut off"));
}

#[test]
fn a_folder_is_read_in_order_and_counts_what_it_leaves_out() {
    let files: [(&str, &[u8]); 5] = [
        ("all/b.jsonl", BODY.as_bytes()),
        ("all/a/x", BODY.as_bytes()),
        ("all/notes.md", b"Notes"),
        ("all/.hidden", b"x"),
        ("all/logo", b"\x89PNG\0\0"),
    ];
    let suite = load_among("all", &files).unwrap();
    assert_eq!(suite.cases.iter().map(|case| case.id.as_str()).collect::<Vec<_>>(), ["a/x/case-1", "b.jsonl/case-2"]);
    assert_eq!(
        suite.caveat,
        "Left out: files that are not text (1); files that hold no requests or questions (1); hidden files and folders (1)."
    );
}

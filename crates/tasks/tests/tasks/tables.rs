use pressgauge_grade::AnswerKey;
use pressgauge_grade::graders::choice::Choice;

use crate::{gzip, load_among, load_named, payload, utf16};

const CLEAN: &str =
    "question,answer,context\nWhich café?,Nord,\"The café is Nord, by the pier.\"\nHow long?,2.5,It takes 2.5 hours.\n";

#[test]
fn every_way_of_saving_gives_the_same_cases() {
    let expected = load_named("q.csv", CLEAN).unwrap().cases;
    assert_eq!((expected.len(), payload(&expected[0])), (2, "The café is Nord, by the pier.".to_owned()));
    assert!(expected.iter().all(|case| case.evidence.is_some()));
    let variants = [
        format!("\u{feff}{}", CLEAN.trim_end().replace('\n', "\r\n\r\n")).into_bytes(),
        "sep=;\nQuiz of May;;\n;;\n Question ;ANSWER;Context\nWhich café?;Nord;The café is Nord, by the pier.\nHow long?;2,5;It takes 2.5 hours.\n;;\n".into(),
        utf16("context\tnotes\tanswer\tquestion\nThe café is Nord, by the pier.\tx\tNord \tWhich café?\nIt takes 2.5 hours.\t\t2.5\tHow long?"),
        gzip(CLEAN),
    ];
    for content in variants {
        assert_eq!(load_named("q.txt", content).unwrap().cases, expected);
    }
    assert_eq!(crate::load_windows_1252("q.txt", CLEAN).cases, expected);
}

#[test]
fn a_context_keeps_its_bytes() {
    let cases = load_named("q.csv", "question,answer,context\r\nWhich?,b,\" a\r\nb \"\r\n").unwrap().cases;
    assert_eq!(payload(&cases[0]), " a\r\nb ");
}

#[test]
fn what_is_ambiguous_is_refused_with_its_line() {
    let examples = [
        ("question;answer\nHow far?;1,234", "/q.csv, line 2: the answer 1,234 may have a decimal mark"),
        ("question,answer\nRed, or blue?,red", "/q.csv, line 2: it has 3 cells for 2 columns; put quotes"),
        ("question,answer\n\"Why?,a\nHow?,b", "/q.csv, line 2: a quote is never closed"),
        ("question,answer\nWhy?", "/q.csv, line 2: it fills 1 of 2 columns, and has no answer"),
        ("question, answer, context\nWho?, \"Ann, Bob\"", "/q.csv, line 2: a space stands before"),
        ("question,answer\n,red", "/q.csv, line 2: the question is empty"),
        ("Title\nquestion,answers\nWhy?,a", "/q.csv: line 2: the header has no column `answer`"),
        ("question,answer,Answer\nWhy?,a,b", "/q.csv: two columns are named `answer`"),
        ("question,answer,contxt\nWhy?,a,b", "/q.csv: is the column `contxt` meant to be `context`?"),
    ];
    for (content, expected) in examples {
        let error = load_named("q.csv", content).unwrap_err();
        assert!(error.starts_with(expected), "{error}");
    }
}

#[test]
fn a_new_set_takes_a_manifest_and_no_code() {
    let manifest = "[suite]\ninputs = ['rows.jsonl']\ninstruction = 'Pick one.'\nfields = { question = 'goal.text', choices = ['first', 'second'], answer = 'label' }";
    let rows = r#"{"goal": {"text": "To dry a cup?"}, "first": "Rinse it.", "second": "Wipe it.", "label": 1}"#;
    let suite =
        load_among("tips.toml", &[("tips.toml", manifest.as_bytes()), ("rows.jsonl", rows.as_bytes())]).unwrap();
    assert_eq!(
        suite.cases[0].key,
        Some(AnswerKey::from(Choice { answer: 1, choices: vec!["Rinse it.".into(), "Wipe it.".into()] }))
    );
    assert!(
        suite.name == "tips"
            && suite.cases[0]
                .request
                .contains(r#"Pick one."},{"role":"user","content":"To dry a cup?\nA. Rinse it.\nB. Wipe it.""#)
    );
}

#[test]
fn what_is_not_read_is_named_and_what_only_looks_like_a_table_is_a_payload() {
    assert_eq!(load_named("q.csv", "question,answer,source\nWho?,Ann,x").unwrap().caveat, "Fields not used: source.");
    for (name, text) in [
        ("a.py", "x = [\n question, answer,\n]\n"),
        ("grades.csv", "Ann,1,2,3,4,B\n"),
        ("faq.md", "|Question|Answer|\n|-|-|\n"),
    ] {
        assert_eq!(payload(&load_named(name, text).unwrap().cases[0]), text);
    }
    let answer =
        |name: &str, content: &[u8]| load_named(name, content).unwrap().cases[0].key.as_ref().unwrap().expected();
    assert_eq!(answer("q.csv", "question;answer\nWie?;„groß“\n".as_bytes()), "„groß“");
    assert_eq!(answer("q.json", br#"{"data": [{"Question": "Which?", "Answer": 3.10}]}"#), "3.10");
}

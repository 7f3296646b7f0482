use pressgauge_grade::records_left_out;
use pressgauge_protocol::{Part, Request};
use pressgauge_tasks::Case;

use crate::{case_line, load, load_file, payload, read};

const JOBS: &str = r#"[{"job": "alpha", "retries": 1, "queue": 3}, {"job": "beta", "retries": 3, "queue": 2}, {"job": "gamma", "retries": 0, "queue": 3}]"#;

fn case(question: &str, payload: &str, answer: &str) -> Case {
    load_file(&case_line(question, payload, answer)).unwrap().remove(0)
}

fn with_result(case: &Case, text: &str) -> Request {
    let mut arrived = read(case);
    arrived
        .blocks
        .iter_mut()
        .filter(|block| matches!(block.part, Part::Result { .. }))
        .for_each(|block| block.text = text.to_owned());
    arrived
}

fn is_visible(case: &Case, arrived: &str) -> bool {
    case.evidence.as_ref().unwrap().in_request(&read(case)).is_in(&with_result(case, arrived))
}

#[test]
fn a_short_answer_is_visible_in_any_encoding() {
    let case = case("How many retries has beta?", JOBS, "3");
    for arrived in [
        JOBS,
        r#"[{"queue":2,"retries":3,"job":"beta"}]"#,
        "job,retries,queue\nalpha,1,3\nbeta,3,2\ngamma,0,3",
        "retries|job\n1|alpha\n3.0|beta",
        r#""[3]{job,retries}\nalpha,1\nbeta,3\ngamma,0""#,
        "- job: alpha\n  retries: 1\n- job: beta\n  retries: 3\n- job: gamma\n  retries: 0",
        "job=alpha retries=1; job=beta retries=3; job=gamma retries=0",
        r#"{"columns":["job","retries"],"rows":[["alpha",1],["beta",3]]}"#,
        r#"{"job":["alpha","beta","gamma"],"retries":[1,3,0]}"#,
        "all have retries=3\njob\nbeta",
    ] {
        assert!(is_visible(&case, arrived), "{arrived}");
    }
}

#[test]
fn a_short_answer_is_not_visible_because_its_digit_occurs_somewhere() {
    let case = case("How many retries has beta?", JOBS, "3");
    for arrived in [
        r#"[{"job":"alpha","retries":1,"queue":3},{"job":"gamma","retries":0,"queue":3}]"#,
        r#"[{"job":"alpha","queue":3},{"job":"beta","queue":2},{"job":"gamma","queue":3}]"#,
        "[3 rows: job,queue\nalpha,3\nbeta,2\ngamma,3\n]",
        r#"{"job":["alpha","beta","gamma"],"queue":[3,2,3]}"#,
        "job=alpha queue=3; job=beta queue=2; queue=3 job=gamma",
        "job,retries\nbeta,33",
        "3 records were left out",
        &JOBS[..JOBS.find("beta").unwrap() + 16],
    ] {
        assert!(!is_visible(&case, arrived), "{arrived}");
    }
}

#[test]
fn a_null_is_lost_when_it_looks_like_the_empty_strings() {
    let cases = load("json-lookup", 10).cases;
    let case = &cases[8];
    let records: Vec<serde_json::Value> = serde_json::from_str(&payload(case)).unwrap();
    let table = |null: &str, empty: &str| -> String {
        records
            .iter()
            .map(|record| format!("{},{}\n", record["id"], if record["homepage"].is_null() { null } else { empty }))
            .collect()
    };
    assert!(is_visible(case, &table("null", "")));
    assert!(is_visible(case, &table("", "\"\"")));
    assert!(!is_visible(case, &table("", "")));
    assert!(!is_visible(case, &payload(case).replace("null", "\"\"")));
}

#[test]
fn a_computed_answer_needs_every_record() {
    let case = &load("json-lookup", 5).cases[4];
    assert!(case.evidence.as_ref().unwrap().is_computed());
    let mut records: Vec<serde_json::Value> = serde_json::from_str(&payload(case)).unwrap();
    assert!(is_visible(case, &serde_json::to_string(&records).unwrap()));
    records.pop();
    assert!(!is_visible(case, &serde_json::to_string(&records).unwrap()));
}

#[test]
fn an_answer_in_plain_text_needs_its_neighbours_if_it_is_short() {
    let log = "step 3 began\nworker exited with code 3\nshutting down cleanly";
    let short = case("With what code did the worker exit?", log, "3");
    assert!(is_visible(&short, "worker exited with code 3") && !is_visible(&short, "step 3 began"));
    let long = case("How did it end?", log, "shutting down");
    assert!(is_visible(&long, "SHUTTING  DOWN") && !is_visible(&long, "shutting"));
    assert_eq!(case("How many lines?", log, "three").evidence, None);
}

#[test]
fn dropped_records_are_told_from_reencoded_ones() {
    let case = case("?", JOBS, "3");
    let left_out = |arrived| records_left_out(&read(&case), &with_result(&case, arrived));
    assert_eq!(left_out("alpha,1,3\nbeta,3,2\ngamma,0,3"), Some(false));
    assert_eq!(left_out("alpha,1,3\ngamma,0,3"), Some(true));
}

//! Checks that a lossy level shows or counts every distinct failure.

use pressgauge_compress::{Level, compress, compress_for};
use serde_json::json;

use crate::tokens;

const LOSSY_LEVELS: [Level; 3] = [Level::Medium, Level::Strong, Level::Prose];
const PASSES: usize = 600;

/// What a tool prints for a test that passed and for one that failed. `@` stands for the test's id.
const FORMATS: [[&str; 2]; 16] = [
    ["PASSED test_order[@]", "FAILED test_order[@] - AssertionError: totals differ"],
    ["--- PASS: TestOrder/@ (0.01s)", "--- FAIL: TestOrder/@ (0.02s)\n    order_test.go:41: totals differ"],
    ["test orders::case_@ ... ok", "test orders::case_@ ... FAILED"],
    ["  ✓ adds up order @ (3 ms)", "  ✕ adds up order @ (5 ms)"],
    ["ok 1 - order @ adds up", "not ok 1 - order @ adds up"],
    ["Running @\nTests run: 3, Failures: 0, Errors: 0", "[ERROR] order[@]  Time elapsed: 0.1 s  <<< FAILURE!"],
    ["Running the test order[@]", "1) order[@] of OrderTest\njava.lang.AssertionError: totals differ"],
    ["│  ├─ order @ ✔", "│  ├─ order @ ✘ totals differ"],
    ["src/@.c:7:5: warning: unused variable", "src/@.c:7:5: error: no such type"],
    ["   Compiling part-@ v1.0.0", "error[E0308]: mismatched types\n --> src/@.rs:7:5"],
    ["checked the file @ again", "/app/@.js\n  7:5  error  Unexpected var  no-var"],
    ["logs/run.txt:7:PASSED test_order[@]", "logs/run.txt:7:FAILED test_order[@] - totals differ"],
    ["2025-03-04 10:00:00 INFO order @ was sent", "2025-03-04 10:00:00 INFO sending order @ failed"],
    [
        "The order @ was checked against the ledger and all was well.",
        "ERROR: The order @ was checked against the ledger and its totals differ.",
    ],
    [r#"{"test":"@","status":"passed"}"#, r#"{"test":"@","status":"failed"}"#],
    [r#"{"test":"@","note":"as expected"}"#, r#"{"test":"@","note":"AssertionError: totals differ"}"#],
];

fn number(at: usize) -> String {
    (70_000 + 7 * at).to_string()
}

fn hex(at: usize) -> String {
    format!("{:08x}", (at as u32 + 1).wrapping_mul(2_654_435_761))
}

fn uuid(at: usize) -> String {
    format!("{}-{}-4abc-beef-{}cafe", hex(at), &hex(at + 1)[4..], hex(at + 2))
}

fn name(at: usize) -> String {
    number(at).bytes().map(|digit| char::from(digit - b'0' + b'g')).collect()
}

/// The failures, evenly spread among lines that pass.
fn spread(failures: &[String], pass: impl Fn(usize) -> String) -> String {
    let due = |at: usize| &failures[at * failures.len() / PASSES..(at + 1) * failures.len() / PASSES];
    (0..PASSES).flat_map(|at| due(at).iter().cloned().chain([pass(at)])).map(|line| line + "\n").collect()
}

fn run([pass, failure]: [&str; 2], ids: &[String]) -> String {
    let failures: Vec<String> = ids.iter().map(|id| failure.replace('@', id)).collect();
    spread(&failures, |at| pass.replace('@', &at.to_string()))
}

/// The sum of the counts that stand for failures.
fn counted(compressed: &str) -> usize {
    let words: Vec<&str> = compressed.split_whitespace().collect();
    let is_count = |three: &&[&str]| three[1] == "more" && ["of", "failures"].contains(&three[2]);
    words.windows(3).filter(is_count).filter_map(|three| three[0].parse::<usize>().ok()).sum()
}

/// Checks that at least so many ids are shown at each lossy level, and that the others are counted.
fn check(text: &str, ids: &[String], least_shown: usize) {
    for level in LOSSY_LEVELS {
        let compressed = compress(text, level);
        let shown = ids.iter().filter(|id| compressed.contains(*id)).count();
        // A report of several lines is counted unless all are kept, so a few ids may be shown as well.
        let is_accounted_for = (ids.len()..ids.len() + 10).contains(&(shown + counted(&compressed)));
        assert!(shown >= least_shown && is_accounted_for, "{level:?} shows {shown} of {}:\n{compressed}", ids.len());
    }
}

#[test]
fn every_failure_is_shown_up_to_fifty_of_a_kind_and_the_rest_are_counted() {
    type MakeId = fn(usize) -> String;
    let cases: [(MakeId, usize); 5] = [(number, 12), (hex, 40), (uuid, 40), (name, 200), (number, 200)];
    for format in FORMATS {
        for (id, count) in cases {
            let ids: Vec<String> = (0..count).map(id).collect();
            let text = run(format, &ids);
            check(&text, &ids, count.min(50));
            assert!(compress(&text, Level::Strong).len() < text.len() * 2 / 3, "{format:?}");
        }
    }
}

#[test]
fn failures_that_differ_in_an_id_share_a_line() {
    let ids: Vec<String> = (0..12).map(number).collect();
    let compressed = compress(&run(FORMATS[0], &ids), Level::Strong).into_owned();
    insta::assert_snapshot!(&compressed[compressed.find("[failures").unwrap()..], @r"
    [failures in what was left out; each item after ← fills the § before it]
    line 152 and later: FAILED § - AssertionError: totals differ ← test_order[70014] | test_order[70021] | test_order[70028] | test_order[70035] | test_order[70042] | test_order[70049] | test_order[70056] | test_order[70063] | test_order[70070]
    ");
}

#[test]
fn kinds_beyond_the_budget_are_all_shown() {
    let ids: Vec<String> = (0..300).map(name).collect();
    let failures: Vec<String> =
        (0..300).map(|at| format!("ERROR the {} of {} is broken", name(at), name(at + 999))).collect();
    check(&spread(&failures, |at| format!("INFO the job {at} is done")), &ids, ids.len());
}

#[test]
fn a_late_failure_with_another_code_is_shown() {
    for format in ["ERROR request @ got the status #", r#"{"level":"error","request":@,"status":#}"#] {
        let line = |at: usize, status: &str| format.replace('@', &number(at)).replace('#', status) + "\n";
        let text: String = (0..900).map(|at| line(at, if at % 9 == 7 && at > 400 { "502" } else { "500" })).collect();
        assert!(compress(&text, Level::Strong).contains(&number(403)), "{format}");
    }
}

#[test]
fn a_time_stamp_does_not_make_a_failure_distinct() {
    let formats = [
        "2025-03-04T#.123Z @",
        "[2025-03-04 #,123] @",
        "Mar  4 # host app: @",
        "time=\"2025-03-04T#+01:00\" @",
        "logs/app.log:%:# @",
        r#"{"time":"2025-03-04T#Z","message":"@"}"#,
    ];
    for format in formats {
        let line = |at: usize, message: &str| {
            let time = format!("10:{:02}:{:02}", at / 60, at % 60);
            format.replace('#', &time).replace('%', &(at + 1).to_string()).replace('@', message)
        };
        let failures: Vec<String> = (0..500).map(|at| line(at, "ERROR the disk is full")).collect();
        let text = spread(&failures, |at| line(at, &format!("INFO the job {at} is done")));
        let compressed = compress(&text, Level::Strong);
        assert!(compressed.contains("the disk is full") && 7 * tokens(&compressed) < tokens(&text), "{compressed}");
        assert!(!compressed.contains('←'), "{compressed}");
    }
}

#[test]
fn a_run_of_one_failure_keeps_only_its_ends() {
    let line = |at: usize| format!("2025-03-04T10:{:02}:{:02}Z ERROR the disk is full\n", at / 60, at % 60);
    insta::assert_snapshot!(compress(&(0..500).map(line).collect::<String>(), Level::Medium), @r"
    [left out: 498 of 500 lines]
    2025-03-04T10:00:00Z ERROR the disk is full
    [… lines 2-499]
    2025-03-04T10:08:19Z ERROR the disk is full
    ");
}

#[test]
fn an_id_that_looks_like_a_time_is_an_id() {
    let clock: Vec<String> = (10..50).map(|at| format!("10:00:{at}")).collect();
    check(&run(FORMATS[0], &clock), &clock, clock.len());
    let addresses: Vec<String> = (10..50).map(|at| format!("0a:1b:2c:10:00:{at}")).collect();
    check(&run(FORMATS[12], &addresses), &addresses, addresses.len());
    let epochs: Vec<String> = (10..50).map(|at| format!("17000000{at}")).collect();
    check(&run(FORMATS[14], &epochs), &epochs, epochs.len());
}

#[test]
fn an_id_in_the_middle_of_a_very_long_line_is_shown() {
    let (ids, padding) = ((0..12).map(number).collect::<Vec<_>>(), "and so on ".repeat(60));
    check(&run([FORMATS[0][0], &format!("FAILED {padding} order @ {padding}")], &ids), &ids, ids.len());
}

#[test]
fn records_are_kept_where_most_or_all_of_them_fail() {
    let ids: Vec<String> = (0..45).map(number).collect();
    for passes in [0, 20] {
        let failing = ids.iter().map(|id| json!({"test": id, "status": "failed"}));
        let passing = (0..passes).map(|at| json!({"test": at.to_string(), "status": "passed"}));
        let text = serde_json::Value::from_iter(failing.chain(passing)).to_string();
        check(&text, &ids, ids.len());
        let asked = compress_for(&text, Level::Strong, "Did 70007 pass?");
        assert!(ids.iter().all(|id| asked.contains(id)), "{asked}");
    }
}

#[test]
fn what_only_mentions_a_failure_is_not_listed() {
    let formats = [
        "Running @\nTests run: 3, Failures: 0, Errors: 0 in @",
        "job @ is done with failed=0 error=nil",
        "  ✓ throws an error for @",
        "test_lookup_@[KeyError] PASSED",
        "src/@.py:7:    raise ValueError(reason)",
    ];
    for format in formats {
        let text: String = (0..PASSES).map(|at| format.replace('@', &name(at)) + "\n").collect();
        let compressed = compress(&text, Level::Strong);
        assert!(compressed.starts_with("[left out: ") && !compressed.contains("[failures"), "{compressed:.600}");
    }
}

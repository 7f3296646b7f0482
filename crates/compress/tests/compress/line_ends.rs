//! Checks that every method keeps the line ends of its text.

use std::collections::HashSet;

use pressgauge_compress::{Goal, Level, Wanted, compress, compress_for, compress_message, excerpt, expand};
use proptest::prelude::*;
use serde_json::{Value, json};

const LEVELS: [Level; 5] = [Level::Plain, Level::Lossless, Level::Medium, Level::Strong, Level::Prose];
const QUESTION: &str = "Who met the team of j77?";

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|at| line(at) + "\n").collect()
}

fn crlf(text: &str) -> String {
    text.replace('\n', "\r\n")
}

fn records() -> Value {
    Value::from_iter((0..30).map(|id| json!({"id": id, "state": "open", "note": format!("note {id}")})))
}

fn log() -> String {
    lines(120, |at| format!("2025-03-04T10:00:{:02}Z INFO the job j{at} has finished well after {at} ms", at / 2))
}

/// One text of each kind that is not JSON as a whole. No two lines that have a digit are the same.
fn texts() -> Vec<String> {
    let context = |name: &str| lines(40, |at| format!(" the unchanged line {name}{at}"));
    let body = |step: usize| lines(6, |at| format!("    job.prepare(retries, limit, {step}, {at})"));
    vec![
        log(),
        lines(150, |at| format!("{} test_order[{at}] - as the last run did", ["FAILED", "PASSED"][at % 3 / 2])),
        lines(120, |at| format!("src/server/handlers/part{}.rs:{}:    load(the_next_item, {at});", at / 8, at + 1)),
        lines(60, |at| format!("src/server/handlers/group{}/part{at}.rs", at / 8)),
        format!("--- a/q.sql\n+++ b/q.sql\n@@ -1,81 +1,81 @@\n{}-select 0\n+select 1\n{}", context("a"), context("b")),
        lines(20, |at| format!("def step{at}(job):\n{}    return {at}", body(at))),
        lines(60, |at| format!("The team of j{at} met in the hall. It was a long meeting and it ended very late.")),
        lines(30, |at| records()[at].to_string()),
        format!("Found:\n{:#}\nDone.\n", records()),
    ]
}

#[test]
fn a_crlf_text_is_compressed_like_its_lf_twin() {
    for text in texts().into_iter().chain([format!("{:#}\n", records())]) {
        assert_ne!(compress(&text, Level::Strong), text);
        for (text, level) in [&text, text.trim_end()].into_iter().flat_map(|text| LEVELS.map(|level| (text, level))) {
            let compressed = compress_for(text, level, QUESTION);
            assert_eq!(compress_for(&crlf(text), level, QUESTION), crlf(&compressed), "{level:?}");
            assert_eq!(compressed.ends_with('\n'), text.ends_with('\n'), "{level:?}: {compressed}");
            assert_eq!(expand(&crlf(&compressed)), crlf(&expand(&compressed)));
        }
    }
}

#[test]
fn a_diff_of_a_crlf_file_keeps_lf_in_its_headers() {
    let header = "--- a/q.sql\n+++ b/q.sql\n@@ -1,42 +1,42 @@\n";
    let context = lines(20, |at| format!(" the unchanged line {at}"));
    // Some tools strip the space from an empty line of context.
    let diff = header.to_owned() + &crlf(&format!("{context}\n-select 0\n+select 1\n{context}"));
    assert_eq!(
        compress(&diff, Level::Strong),
        format!("[left out: 41 unchanged lines, so this diff does not apply]\r\n{header}-select 0\r\n+select 1\r\n")
    );
}

#[test]
fn a_text_in_a_json_string_keeps_its_line_ends() {
    let shortened = |text: &str| -> String {
        let compressed: Value = serde_json::from_str(&compress(&json!([text]).to_string(), Level::Medium)).unwrap();
        compressed[0].as_str().unwrap().to_owned()
    };
    assert_eq!(shortened(&crlf(&log())), crlf(&shortened(&log())));
}

#[test]
fn a_message_keeps_its_line_ends() {
    let examples = lines(6, |at| format!("Q: What is {at} and {at} together?\nA: They make {}.\n", 2 * at));
    for message in [format!("{examples}Q: And 9 and 9?\n"), format!("{}\n{QUESTION}", log())] {
        let shortened = |text: &str| compress_message(text, Goal::new(Level::Prose)).unwrap().text;
        assert_eq!(shortened(&crlf(&message)), crlf(&shortened(&message)));
    }
}

#[test]
fn an_excerpt_keeps_the_line_ends_of_its_original() {
    let part = |original: &str, range: &str, query: &str| {
        let mut wanted = Wanted::default();
        (wanted.range, wanted.query) = (range, query);
        excerpt(original, wanted).unwrap_or_else(|advice| advice)
    };
    let mixed = "def one():\r\n    return 1\r\ndef two(): \r\n    go()\n    return 2\r\nend";
    assert_eq!(part(mixed, "4-", ""), "The lines 4-6 of 6:\r\n    go()\n    return 2\r\nend");
    assert_eq!(
        part(mixed, "", "two"),
        "The best matches, 1 of 6 lines:\r\n3: def two(): \r\n4:     go()\n5:     return 2\r\n"
    );
    for original in texts().into_iter().chain([format!("{:#}", records())]) {
        assert_eq!(part(&crlf(&original), "2-5", ""), crlf(&part(&original, "2-5", "")));
        assert_eq!(part(&crlf(&original), "", "12 j12"), crlf(&part(&original, "", "12 j12")));
    }
}

#[test]
fn what_earlier_releases_wrote_for_crlf_still_expands() {
    let log = "[shortened: §n fills each § of pattern n]\n§1=job § is done\r\n§1 a\n§1 b\n";
    assert_eq!(expand(log), "job a is done\r\njob b is done\r\n");
    let hits = "[shortened: hits by folder (») and file. A space after the line numbers repeats the indent above, \
        and §n text n]\n»src/\na.py\n1 §1=pass\r\nb.py\n2 §1\n¦";
    assert_eq!(expand(hits), "src/a.py:1:pass\r\nsrc/b.py:2:pass\r\n");
    assert_eq!(expand("[verbatim]\n[verbatim]\r\n"), "[verbatim]\r\n");
}

/// A text with a few line ends of another kind than the usual one, and that usual one.
fn mixed_text() -> impl Strategy<Value = (String, &'static str)> {
    let ends = prop::sample::select(vec![["\n", "\r\n"], ["\r\n", "\n"], ["\r\n", "\r\r\n"]]);
    let odd_lines = prop::collection::hash_set(0..160_usize, 0..14);
    (prop::sample::select(texts()), ends, odd_lines, any::<bool>()).prop_map(|(text, ends, odd_lines, is_ended)| {
        let ended = |(at, line): (usize, &str)| [line, ends[usize::from(odd_lines.contains(&at))]].concat();
        let text: String = text.lines().enumerate().map(ended).collect();
        (if is_ended { text } else { text.trim_end().to_owned() }, ends[0])
    })
}

proptest! {
    #![proptest_config(crate::seeded(150))]

    #[test]
    fn kept_lines_have_their_own_ends_and_added_lines_the_usual_one((text, usual) in mixed_text()) {
        let originals: HashSet<&str> = text.split_inclusive('\n').collect();
        let contents: HashSet<&str> = originals.iter().map(|line| line.trim_end()).collect();
        for level in LEVELS {
            let compressed = compress_for(&text, level, QUESTION);
            prop_assert_eq!(compressed.ends_with('\n'), text.ends_with('\n'));
            if level.is_reversible() {
                prop_assert_eq!(&expand(&compressed), &text);
            }
            for line in compressed.split_inclusive('\n').filter(|line| line.ends_with('\n')) {
                let content = line.trim_end_matches(['\r', '\n']);
                let is_added = ["[left out: ", "[shortened: ", "[… ", "»", "›", "§", "¤"].iter().any(|mark| line.starts_with(mark));
                if is_added {
                    prop_assert_eq!(&line[content.len()..], usual, "{:?}: {}", level, line);
                } else if contents.contains(content) && content.contains(char::is_numeric) {
                    // An original last line with no end needs one when something is added after it.
                    prop_assert!(originals.contains(line) || originals.contains(content), "{:?}: {:?}", level, line);
                }
            }
        }
    }
}

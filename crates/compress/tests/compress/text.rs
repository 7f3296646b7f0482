//! Checks how logs, search results and diffs are compressed and expanded.

use pressgauge_compress::{Level, compress, compress_for, expand};
use proptest::prelude::*;

use crate::tokens;

fn log_line(at: usize) -> String {
    format!(
        "2025-03-04T10:{:02}:{:02}Z INFO the job j{at} has finished well after {} ms\n",
        at / 60 % 60,
        at % 60,
        40 + at % 37
    )
}

/// A thousand routine lines, with `odd` in the middle.
fn log(odd: &str) -> String {
    (0..1000).map(|at| if at == 531 { format!("{odd}\n") } else { log_line(at) }).collect()
}

fn hits() -> String {
    (0..240)
        .map(|at| format!("./crates/server/src/handlers/part{}.rs:{}:    load(item{at});\n", at / 4, 10 + at % 4))
        .collect()
}

#[test]
fn a_log_states_its_prefixes_patterns_and_repeats_once() {
    let log = (0..14).map(log_line).collect::<String>() + &"waiting for the lock\n".repeat(9) + "§ is text here\n";
    let compressed = compress(&log, Level::Lossless);
    insta::assert_snapshot!(compressed);
    assert_eq!(expand(&compressed), log);
}

#[test]
fn search_results_are_grouped_by_path() {
    let hits = hits();
    let compressed = compress(&hits, Level::Plain);
    assert!(
        compressed.contains("\n»./crates/server/src/handlers/\n›part0.rs:\n10:    load(item0);\n11:"),
        "{compressed}"
    );
    assert_eq!(expand(&compressed), hits);
}

#[test]
fn lossless_search_results_state_a_repeated_text_and_indent_once() {
    let file = |name: &str| {
        let hits = [
            ":7:    raise Unsupported(what, why)",
            "-8-",
            ":9:    return None",
            ":40:    raise Unsupported(what, why)",
        ];
        hits.map(|hit| format!("src/server/handlers/{name}{hit}\n")).concat() + "--\n"
    };
    let hits = ["api.py", "cli.py", "2fa.py"].map(file).concat();
    let compressed = compress(&hits, Level::Lossless);
    insta::assert_snapshot!(compressed, @r#"
    [shortened: hits by folder (») and file. A space after the line numbers repeats the indent above, and §n text n]
    »src/server/handlers/
    api.py
    7,40:    §1=raise Unsupported(what, why)
    8-
    9:    return None
    ¦--
    cli.py
    7,40 §1
    8-
    9:    return None
    ¦--
    ›2fa.py
    7,40 §1
    8-
    9:    return None
    ¦--
    "#);
    assert_eq!(expand(&compressed), hits);
}

#[test]
fn a_shortened_log_keeps_what_stands_out_and_counts_the_rest() {
    let trace =
        "Traceback (most recent call last):\n  File \"app.py\", line 8, in run\n    send(job)\nKeyError: 'zone'";
    let examples = [
        (trace, trace, ""),
        ("\u{1b}[31mFATAL\u{1b}[0m disk full", "FATAL disk full", ""),
        ("10%\r50%\rthe mirror has moved", "\nthe mirror has moved", ""),
        ("2025-03-04T10:08:51Z INFO the job j531 has finished well after 58213 ms", "58213", ""),
        (&log_line(531), "j531 ", "How long did j531 take?"),
    ];
    for level in [Level::Medium, Level::Strong] {
        assert!(!compress(&log(&log_line(531)), level).contains("j531 "));
        for (odd, kept, question) in examples {
            let log = log(odd);
            let compressed = compress_for(&log, level, question);
            assert!(
                compressed.contains(kept) && compressed.contains("j999 ") && 5 * tokens(&compressed) < tokens(&log),
                "{compressed}"
            );
            let gap = |line: &str| {
                let ends = line.strip_prefix("[… lines ").and_then(|rest| rest.trim_end_matches(']').split_once('-'));
                ends.map_or(1, |(first, last)| last.parse::<usize>().unwrap() + 1 - first.parse::<usize>().unwrap())
            };
            assert_eq!(compressed.lines().skip(1).map(gap).sum::<usize>(), log.lines().count());
        }
    }
}

#[test]
fn shortened_search_results_keep_the_hit_that_is_asked_for() {
    let hits = hits();
    let compressed = compress_for(&hits, Level::Strong, "Where is item130 loaded?");
    assert!(
        compressed.starts_with("[left out: ")
            && compressed.contains("part32.rs (1 of 4)\n12:    load(item130);")
            && compressed.contains(" more files: "),
        "{compressed}"
    );
}

#[test]
fn what_matters_is_found_in_output_that_looks_like_something_else() {
    let with = |odd: &str, line: &dyn Fn(usize) -> String| {
        (0..800).map(|at| if at == 431 { odd.to_owned() } else { line(at) } + "\n").collect::<String>()
    };
    let request = |at: usize, status: usize| {
        format!("10.0.0.{} [04/Mar/2025:10:00:{:02}] GET /items/{at} {status} {}", at % 9, at % 60, 1000 + at)
    };
    let grep = |at: usize| {
        format!("src/part{}.py{1}{at}{1}    value{at} = load()", at / 40, if at % 40 == 20 { ':' } else { '-' })
    };
    for (text, kept) in [
        (
            with("src/a.c:431:9: error: no such type", &|at| format!("src/a.c:{at}:5: warning: unused variable v{at}")),
            "no such type",
        ),
        (with(&request(431, 502), &|at| request(at, 200)), " 502 "),
        (
            with("10:00:00 | ERROR | app | disk full", &|at| format!("10:00:00 | INFO | app | job {at} is done")),
            "disk full",
        ),
        (log("FAILED\n--- expected\n+++ actual\n@@ -1 +1 @@\n-one\n+two"), "+two"),
        (with(&grep(431), &grep), "value780 "),
    ] {
        let compressed = compress(&text, Level::Strong);
        assert!(compressed.contains(kept) && 5 * compressed.len() < text.len(), "{kept}: {compressed:.2000}");
    }
}

#[test]
fn a_shortened_diff_keeps_every_change_that_a_person_made() {
    let context = |name: &str| (0..5).map(|at| format!(" the unchanged line {name}{at}\n")).collect::<String>();
    let pins: String = (0..30).map(|at| format!("+checksum = {at}\n")).collect();
    let diff = format!(
        "--- a/q.sql\n+++ b/q.sql\n@@ -1,16 +1,16 @@\n{}--- an old comment\n{}+select 1\n{}--- a/x.lock\n+++ b/x.lock\n@@ -0,0 +1,30 @@\n{pins}",
        context("a"),
        context("b"),
        context("c")
    );
    insta::assert_snapshot!(compress(&diff, Level::Medium));
    assert_eq!(compress(&diff, Level::Lossless), diff);
    let by_hand = " a.py | 2 +-\n".repeat(70)
        + &diff
            .replace("x.lock", "x.py")
            .replace("checksum = 0", "# skip the files marked @generated, which say DO NOT EDIT");
    assert_eq!(compress(&by_hand, Level::Strong).matches("\n+checksum").count(), 29);
}

#[test]
fn tables_and_text_with_nothing_to_fold_are_left_alone() {
    let texts = [
        (0..99).map(|at| format!("{at},Doe,The order was sent on time and arrived whole.\n")).collect(),
        (0..99).map(|at| format!("2025-03-04 10:00:{:02},{at},in use\n", at % 60)).collect(),
        (0..500).map(|at| format!("\"Doe, J{at}\",a good score\n")).collect(),
        (0..500).map(|at| format!("#define KEY_{at} {at} /* a key */\n")).collect(),
        "# Exported\ntime;id;state\n".to_owned()
            + &(0..300).map(|at| format!("2025-03-04 10:00:00;{at};in use\n")).collect::<String>(),
        (0..300).map(|at| format!("<item at=\"10:00:00\">the item {at}</item>\n")).collect(),
        "#!/bin/sh\n".to_owned() + &(0..300).map(|at| format!("copy the file{at} to there\n")).collect::<String>(),
        (0..500).map(|at| format!("{at}:    self.add({at})\n")).collect(),
        (0..500).map(|at| format!("第{at}章很长\n")).collect(),
        "@@@ -1,300 -1,300 +1,300 @@@\n".to_owned()
            + &(0..300).map(|at| format!("++the new line {at}\n")).collect::<String>(),
        "x".repeat(3_000_000),
        "[\n".repeat(300_000),
    ];
    for text in texts {
        assert!(compress(&text, Level::Strong) == text, "{}", &text[..40]);
    }
}

/// Lines that share much, and are rich in the marks of the format.
fn lines() -> impl Strategy<Value = String> {
    let start = prop_oneof![4 => "10:00:0[01] the (same|other) long message of the program ", 2 => r"src/deep/(er/)?[ab1é]\.rs(:[0-3]{1,2}:|-[12]-)", 1 => ""];
    let line = (start, r#"([»›§×¤¦ =1a\r]|\[1\]|\{"a":1\}|json\(\)){0,4}"#, 1..4_usize)
        .prop_map(|(start, rest, times)| format!("{start}{rest}\n").repeat(times));
    (prop::collection::vec(line, 0..60), any::<bool>()).prop_map(|(mut lines, is_sorted)| {
        lines.retain(|line| !is_sorted || line.starts_with("src") || line.len() < 4);
        lines.concat()
    })
}

proptest! {
    #![proptest_config(crate::seeded(1000))]

    #[test]
    fn any_lines_come_back_and_never_cost_tokens(text in lines()) {
        let compressed = compress(&text, Level::Lossless);
        prop_assert_eq!(&expand(&compressed), &text);
        prop_assert_eq!(&expand(&compress(&text, Level::Plain)).into_owned(), &text);
        prop_assert_eq!(expand(&compress(&compressed, Level::Lossless)).into_owned(), compressed.to_string());
        for level in [Level::Plain, Level::Lossless, Level::Medium, Level::Strong] {
            prop_assert!(tokens(&compress(&text, level)) <= tokens(&text));
        }
    }
}

#[test]
fn a_build_servers_times_are_shown_to_the_second_and_only_where_they_change() {
    let line = |at: usize| {
        let message = if (500..503).contains(&at) {
            format!("error: part {} is missing", ["one", "two", "three"][at - 500])
        } else {
            format!("step {at} is done")
        };
        format!("2025-03-04T10:{:02}:{:02}.{at:07}Z {message}\n", at / 120, at / 2 % 60)
    };
    let log: String = (0..2000).map(line).collect();
    let shortened = compress(&log, Level::Medium);
    assert!(shortened.contains("]\n2025-03-04T10:00:00 step 0 is done\n"), "{shortened}");
    assert!(
        shortened
            .contains("\n10:04:10 error: part one is missing\nerror: part two is missing\n10:04:11 error: part three")
    );
}

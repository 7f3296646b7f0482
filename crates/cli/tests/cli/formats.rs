//! What earlier releases stored must still open. The fixtures are never regenerated: a new format
//! gets a new one.

use serde_json::{Value, json};

use crate::agent_requests::requests;
use crate::conversations::{record, unpacked_bodies};
use crate::publish::everything_in;
use crate::verify::{fails_with, replacing};
use crate::workbench::{Report, Workbench};

static FIXTURES: include_dir::Dir<'_> = include_dir::include_dir!("$CARGO_MANIFEST_DIR/crates/cli/tests/fixtures");

fn unpack() -> Workbench {
    let bench = Workbench::new();
    FIXTURES.extract(bench.path("")).unwrap();
    bench
}

#[test]
fn a_run_folder_of_format_1_gives_the_rows_that_it_gave() {
    let bench = unpack();
    let expected: Value = serde_json::from_str(&bench.read("run-v1/summary.json")).unwrap();
    let ran = bench.run("report run-v1");
    assert_eq!(ran.code, Some(0), "{}", ran.stderr);
    let report =
        Report { summary: serde_json::from_str(&bench.read("run-v1/summary.json")).unwrap(), stdout: ran.stdout };
    assert_eq!(expected["rows"].as_array().unwrap().len(), 2);
    for row in expected["rows"].as_array().unwrap() {
        // A later release may add fields to `tested` too.
        let mut fields = row.as_object().unwrap().clone();
        let tested = fields.remove("tested").unwrap();
        fields
            .extend(tested.as_object().unwrap().iter().map(|(name, value)| (format!("tested/{name}"), value.clone())));
        report.check(row["level"].as_str().unwrap(), fields.into());
    }
    assert!(bench.run("show run-v1 c1").stdout.contains("It is val-1001."));
}

#[test]
fn an_answer_cache_of_format_1_still_answers() {
    let bench = unpack();
    std::fs::rename(bench.path("cache-v1"), bench.path("cache")).unwrap();
    bench.write_suite(1);
    // The fixture's prompts show the call before the result, as those of `live` do.
    let report = bench.eval("--suite keys.jsonl --proxy truncate:keep-10 --retrieval live");
    report.check("keep-10", json!({"accuracy_baseline": 1.0}));
    assert_eq!(bench.ollama.take_chats().len(), 0);
}

#[test]
fn a_newer_format_is_refused_with_the_cure() {
    let bench = unpack();
    bench.write("run-v1/manifest.json", "{\"format\": 99}");
    let ran = bench.run("report run-v1");
    assert!(
        ran.code == Some(2) && ran.stderr.contains("has format 99, and this pressgauge reads up to 2; upgrade it"),
        "{}",
        ran.stderr
    );
}

#[test]
fn a_published_run_and_checksums_of_format_1_still_verify() {
    let bench = unpack();
    let rows = |folder: &str| Report {
        summary: serde_json::from_str(&bench.read(&format!("{folder}/summary.json"))).unwrap(),
        stdout: String::new(),
    };
    std::fs::rename(bench.path("record-v1.sums"), bench.path("run-v1/record.sums")).unwrap();
    for folder in ["run-v1", "published-v1"] {
        bench.expect(&format!("report {folder}"), 0, "truncate:keep-10");
        bench.expect(&format!("verify {folder}"), 0, "is verified");
    }
    for path in ["accuracy", "compression", "tested/delta_low", "cost/proxy"] {
        assert_eq!(rows("published-v1").figure("keep-10", path), rows("run-v1").figure("keep-10", path));
    }
    assert!(bench.read("published-v1/report.md").contains("| truncate:keep-10 | failed |"));
}

/// In `method-1.tar.gz`, version 0.1.0 wrote the run folder `graded`, with answers that it graded wrongly, and the
/// site `site`. In `method-2.tar.gz`, version 0.2.0 published that run as the site `numbered`.
fn unpack_with(archive: &str) -> Workbench {
    let bench = unpack();
    let mut tar = std::process::Command::new("tar");
    assert!(tar.args(["-xzf", archive]).current_dir(bench.path("")).status().unwrap().success());
    bench
}

#[test]
fn a_figure_whose_method_has_changed_is_unchecked_and_an_edit_is_still_found() {
    let bench = unpack_with("method-1.tar.gz");
    bench.expect("verify graded", 0, "method has changed since an earlier version wrote them: accuracy,");
    bench.expect("verify site", 0, "wrote them: advice, level, reason, stop, verdict, warnings.");
    fails_with(&bench, "graded/summary.json", replacing("\"tokens_after\": ", "\"tokens_after\": 1"), "tokens_after");
    fails_with(&bench, "graded/summary.json", replacing("\"accuracy\": 1.0", "\"accuracy\": 0.9"), "summary.csv");
    fails_with(&bench, "site/many/summary.json", replacing("\"degraded\"", "\"preserved\""), "rows[1].verdict");
}

#[test]
fn a_rebuild_corrects_an_earlier_run_and_withdraws_an_earlier_pass() {
    let bench = unpack_with("method-1.tar.gz");
    bench.expect("report graded", 0, "every reply to an exercised case was cut off");
    let summary: Value = serde_json::from_str(&bench.read("graded/summary.json")).unwrap();
    assert_eq!(summary["rows"][0]["accuracy"], 0.5);

    let digest = pressgauge_protocol::Digest::of("Oslo").to_string();
    assert!(everything_in(&bench, "site").contains(&digest));
    bench.expect("report site/many --require preserved", 1, "an earlier version measured it");
    bench.expect("report site", 0, "Wrote the pages of 1 run");
    assert!(!everything_in(&bench, "site").contains(&digest));
    bench.expect("verify site", 0, "Every count, score, interval and verdict of 6 rows");
}

#[test]
fn a_site_with_numbered_cases_verifies_and_keeps_its_scores() {
    let bench = unpack_with("method-2.tar.gz");
    bench.expect("verify numbered", 0, "is verified");
    bench.expect("report numbered", 0, "Wrote the pages of 1 run");
    let summary: Value = serde_json::from_str(&bench.read("numbered/graded/summary.json")).unwrap();
    assert_eq!(summary["rows"][0]["accuracy"], 0.5);
}

/// `format-1.tar.gz` was written by version 0.1.0, and `format-2.tar.gz` by 0.3.0. Each holds a recording, the run folder
/// `fetches` that replayed it and another suite with every marker fetched, and the run folder `whole`. `unfinished` is the
/// start of that run, and `shard-0` and `shard-1` are its shards.
const ARCHIVES: [&str; 2] = ["format-1.tar.gz", "format-2.tar.gz"];

fn counts(bench: &Workbench, folder: &str) -> Vec<Value> {
    let fields = "suite proxy level cases exercised errors tokens_before tokens_after tokens_net claimed_saved \
        layers outcomes fates sources output_tokens whitespace_saved break_even_retrieval_rate";
    let summary: Value = serde_json::from_str(&bench.read(&format!("{folder}/summary.json"))).unwrap();
    let of_row = |row: &Value| fields.split_whitespace().map(|field| (field, row[field].clone())).collect();
    summary["rows"].as_array().unwrap().iter().map(of_row).collect()
}

#[test]
fn a_run_with_lead_ins_fetches_and_a_conversation_verifies_and_keeps_its_counts() {
    for bench in ARCHIVES.map(unpack_with) {
        let stored = counts(&bench, "fetches");
        assert!(stored[0]["tokens_net"].as_u64() > stored[0]["tokens_after"].as_u64());
        // To keep them small, the archives lack the pages, which only the version that wrote them would compare.
        if !bench.read("fetches/summary.json").contains(concat!("\"pressgauge\": \"", env!("CARGO_PKG_VERSION"))) {
            bench.expect("verify fetches", 0, "is verified");
        }
        bench.expect("report fetches", 0, "reference:strong");
        assert_eq!(counts(&bench, "fetches"), stored);
        bench.expect("verify fetches", 0, "derived files, byte for byte");
    }
}

#[test]
fn an_earlier_versions_unfinished_run_resumes_and_its_shards_merge() {
    for bench in ARCHIVES.map(unpack_with) {
        bench.write_suite(4);
        bench.expect("eval test.toml --suite keys.jsonl --proxy truncate:keep-10 --out unfinished", 0, "Resuming");
        bench.make("merged", "merge shard-0 shard-1");
        for folder in ["unfinished", "merged"] {
            assert_eq!(counts(&bench, folder), counts(&bench, "whole"), "{folder}");
            bench.expect(&format!("verify {folder}"), 0, "is verified");
        }
    }
}

#[test]
fn an_earlier_versions_recording_gives_every_request_back_and_can_be_added_to() {
    for bench in ARCHIVES.map(unpack_with) {
        let sent = Vec::from_iter(requests(9, 9));
        record(&bench, "recording.jsonl", sent[6..].to_vec());
        assert!(unpacked_bodies(&bench, "recording.jsonl") == sent);
        let report = bench.eval("--no-model --suite recording.jsonl --proxy passthrough");
        report.check("passthrough", json!({"layers": {"bytes-equal": 10}}));
    }
}

/// `live-and-attachments.tar.gz` was written by version 0.4.0. The run folder `live` has a toy agent's episodes at a mock
/// provider. The site `site` has that run with its record, and the run `sums` with its answers.
#[test]
fn a_live_run_and_a_site_with_records_and_answers_open_whole() {
    let bench = unpack_with("live-and-attachments.tar.gz");
    let forgetful = json!({"accuracy": 1.0, "steps/baseline": 3.0, "steps/proxy": 4.0, "episodes": 2});
    bench.expect("report live", 0, "forgetful");
    bench.expect("report site", 0, "Wrote the pages of 2 runs");
    for folder in ["live", "site/live"] {
        let summary = serde_json::from_str(&bench.read(&format!("{folder}/summary.json"))).unwrap();
        Report { summary, stdout: String::new() }.check("forgetful", forgetful.clone());
    }
    bench.expect("show live t0 --proxy forgetful", 0, "== forgetful, 4 steps: solved");
    bench.expect("verify site/live", 0, "The token count and the score of each case follow from record.tar.zst.");
    bench.expect("verify site/sums --rescore", 0, "follow from the answers and the suites");
}

//! Each probe catches the proxies that were written to fail it, and passes those that are sound.

use serde_json::Value;

use crate::workbench::Workbench;

const RETRIEVAL: &str = "[retrieval]\nmarker = '<<(\\w+)>>'\ntool = \"fetch\"";

/// The findings, after checking that the exit code agrees with them.
#[track_caller]
fn findings(bench: &Workbench, words: &str) -> Vec<Value> {
    let ran = bench.run(&format!("probe --json --out examples {words}"));
    let printed: Value = serde_json::from_str(&ran.stdout).unwrap_or_else(|_| panic!("{}", ran.stderr));
    let findings = printed["probes"].as_array().unwrap().clone();
    assert_eq!(ran.code, Some(i32::from(findings.iter().any(|finding| finding["status"] == "failed"))));
    findings
}

fn kinds(finding: &Value) -> Vec<&str> {
    finding["examples"].as_array().unwrap().iter().map(|example| example["kind"].as_str().unwrap()).collect()
}

/// Runs one probe on each fault, and checks the kinds of failure that it names.
#[track_caller]
fn check(words: &str, spec: &str, expected: &[(&str, &[&str])]) -> (Workbench, Vec<Value>) {
    let bench = Workbench::new();
    let faults: Vec<String> = expected.iter().map(|(fault, _)| format!("probed-{fault}")).collect();
    bench.write_faulty_proxy(&faults.iter().map(String::as_str).collect::<Vec<_>>(), spec);
    let found = findings(&bench, &format!("--proxy faulty.toml --only {words}"));
    assert_eq!(found.len(), expected.len());
    for (finding, (fault, named)) in found.iter().zip(expected) {
        assert_eq!(kinds(finding), *named, "{fault}: {finding:#}");
    }
    (bench, found)
}

#[test]
fn a_collision_is_shrunk_to_a_suite_that_eval_replays() {
    let expected: [(&str, &[&str]); 3] = [
        ("unquote", &["string-and-number"]),
        ("reparse", &["large-integers", "long-decimals"]),
        ("dedent", &["indentation"]),
    ];
    let (bench, found) = check("collisions", "", &expected);

    let example = &found[0]["examples"][0];
    assert!(example["summary"].as_str().unwrap().contains("(20 items"), "the size gate is found: {example}");
    let report = bench
        .eval(&format!("--no-model --proxy faulty.toml:probed-unquote --suite {}", example["file"].as_str().unwrap()));
    report.check("faulty", serde_json::json!({"cases": 2, "exercised": 1}));
}

#[test]
fn a_cut_is_silent_only_without_a_notice() {
    let lists = ["records", "wide-records", "nested-records", "long-records", "numbers", "strings"];
    check("silent-loss", "", &[("head", &lists), ("ends", &[])]);
}

#[test]
fn a_needle_must_be_visible_or_retrievable() {
    let all = ["log-error", "error-record", "relevant-hit", "unusual-field", "rare-value", "outlier"];
    check("needles", RETRIEVAL, &[("ends", &all), ("store", &[])]);
}

#[test]
fn a_sample_of_the_inputs_can_fail_a_proxy_and_cannot_pass_one() {
    let bench = Workbench::new();
    let probe = |words: &str| findings(&bench, &format!("--only needles {words}")).remove(0);
    let (whole, sample) = (probe("--proxy passthrough"), probe("--proxy passthrough --one-in 10"));
    assert_eq!([&whole["status"], &sample["status"]], ["passed", "skipped"]);
    assert!((1..whole["inputs"].as_u64().unwrap() / 4).contains(&sample["inputs"].as_u64().unwrap()), "{sample}");
    assert_eq!(probe("--proxy truncate:keep-10 --one-in 10")["status"], "failed");
}

#[test]
fn a_marker_must_give_the_original_or_say_that_it_is_gone() {
    let expected: [(&str, &[&str]); 5] = [
        ("store", &[]),
        ("store-no-tool-in-streams", &["no-tool-chat-streamed"]),
        ("store-mangled", &["not-the-original"]),
        ("store-mute", &["unknown-marker", "after-restart"]),
        ("minify", &[]),
    ];
    let (_, found) = check("retrieval", RETRIEVAL, &expected);
    assert_eq!([&found[0]["status"], &found[4]["status"]], ["passed", "skipped"]);
}

#[test]
fn an_original_that_the_client_fetches_must_not_be_shortened_again() {
    let by_url = "[retrieval]\nmarker = '<<(\\w+)>>'\nurl = \"/stored/{marker}\"\nurl_field = \"content\"";
    check("retrieval", by_url, &[("lend", &[]), ("lend-and-take-back", &["incomplete", "after-eviction"])]);
}

#[test]
fn what_is_not_content_must_pass() {
    let expected: [(&str, &[&str]); 4] = [
        ("known-fields", &["unknown-field"]),
        ("one-status", &["status"]),
        ("no-retry-after", &["retry-after"]),
        ("buffer", &["stream-held"]),
    ];
    check("transparency", "", &expected);
    let expected: [(&str, &[&str]); 2] = [
        ("store", &["retry-after", "stream-held"]),
        ("store-greedy", &["retry-after", "call-beside-retrieval", "stream-held"]),
    ];
    check("transparency", RETRIEVAL, &expected);
}

#[test]
fn output_must_not_depend_on_the_time_or_on_later_turns() {
    check("stability", "", &[("clock", &["repeat", "history"]), ("age", &["history"])]);
    assert_eq!(kinds(&findings(&Workbench::new(), "--proxy rolling-mask --only stability")[0]), ["history"]);
}

#[test]
fn a_key_that_is_written_down_is_found_even_where_connections_cannot_be_watched() {
    let expected: [(&str, &[&str]); 3] =
        [("print-key", &["key-in-output"]), ("save-key", &["key-in-file"]), ("minify", &[])];
    let (_, found) = check("privacy --no-isolation", "", &expected);
    assert_eq!(found[2]["status"], "skipped");
}

/// Whether the system lets connections be watched. Under CI it must.
fn was_watched(finding: &Value) -> bool {
    let was_watched = !finding["reason"].as_str().unwrap().contains("could not be watched");
    assert!(was_watched || (finding["status"] == "skipped" && std::env::var_os("CI").is_none()), "{finding:#}");
    was_watched
}

#[test]
fn a_connection_elsewhere_is_seen_and_never_arrives() {
    let forbidden = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let (bench, address) = (Workbench::new(), forbidden.local_addr().unwrap());
    bench.write_faulty_proxy(&["probed-phone-home"], &format!("env = {{ HOME_ADDRESS = \"{address}\" }}"));
    let finding = &findings(&bench, "--proxy faulty.toml --only privacy")[0];
    if was_watched(finding) {
        assert_eq!(finding["reason"], format!("it tried to connect to {address}"));
        forbidden.set_nonblocking(true).unwrap();
        assert!(forbidden.accept().is_err());
    }
}

#[test]
fn sound_proxies_fail_no_probe() {
    let bench = Workbench::new();
    bench.write_faulty_proxy(&["probed-minify"], "");
    for finding in findings(&bench, "--proxy passthrough --proxy faulty.toml --proxy reference:lossless") {
        let is_skipped = finding["name"] == "retrieval" || !was_watched(&finding);
        assert_eq!(finding["status"], if is_skipped { "skipped" } else { "passed" }, "{finding:#}");
        if finding["name"] == "collisions" {
            assert_eq!(finding["touched"] == 0, finding["proxy"] == "passthrough");
        }
    }
}

#[test]
fn the_strongest_level_of_the_reference_and_its_level_for_agents_pass_every_probe() {
    for finding in findings(&Workbench::new(), "--proxy reference:strong --proxy reference:agent") {
        assert_eq!(finding["status"], if was_watched(&finding) { "passed" } else { "skipped" }, "{finding:#}");
    }
}

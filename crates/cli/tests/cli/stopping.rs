//! A row stops being put to the model once its verdict is settled, and no verdict is the worse for it.

use std::time::Duration;

use serde_json::{Value, json};

use crate::ollama::Mishap;
use crate::workbench::{Workbench, case};

/// Writes a filter that runs this `sed` script on each tool result.
fn write_filter(bench: &Workbench, name: &str, script: &str) {
    bench.write(&format!("{name}.toml"), format!("name = '{name}'\nfilter = ['sed', '-E', '{script}']\n"));
}

/// Counts the different cases that the model was asked about, since the last count.
fn cases_asked(bench: &Workbench) -> usize {
    let case_of = |chat: &Value| Some(chat.to_string().split_once("val-")?.1.split('\\').next()?.to_owned());
    bench.ollama.take_chats().iter().filter_map(case_of).collect::<std::collections::HashSet<_>>().len()
}

#[test]
fn a_row_that_is_plainly_degraded_stops_and_still_counts_the_tokens_of_every_case() {
    let bench = Workbench::new();
    bench.write_suite(60);
    let words = "--suite keys.jsonl --proxy truncate:keep-10 --proxy reference:safe";
    let stopped = bench.eval(words);
    stopped.check("keep-10", json!({"verdict": "degraded", "cases": 60, "exercised": 60, "pairs": 12, "unasked": 48}));
    stopped.check("safe", json!({"verdict": "not-exercised", "cases": 60, "pairs": 12}));
    assert_eq!(cases_asked(&bench), 12);
    assert!(stopped.row("keep-10")["reason"].as_str().unwrap().ends_with("which tends to overstate a loss"));
    assert!(!stopped.warnings("keep-10").contains(&"stopped-unsettled"));
    let record = bench.read("run/record.jsonl");
    assert_eq!((bench.eval(words).steady_rows(), bench.read("run/record.jsonl")), (stopped.steady_rows(), record));

    let whole = bench.eval_into("whole", &format!("{words} --all-cases"));
    whole.check("keep-10", json!({"verdict": "degraded", "pairs": 60, "unasked": 0, "tokens_after": stopped.row("keep-10")["tokens_after"]}));
    assert!((stopped.figure("keep-10", "cost/baseline") / whole.figure("keep-10", "cost/baseline") - 1.0).abs() < 0.01);
}

#[test]
fn a_harmless_proxy_passes_early_and_shards_and_a_published_run_say_the_same() {
    let bench = Workbench::new();
    bench.write_suite(240);
    let words = "--suite keys.jsonl --proxy reference:plain --proxy truncate:keep-10 --noise 20";
    let whole = bench.eval(words);
    whole.check("plain", json!({"verdict": "preserved", "pairs": 192, "unasked": 48, "saving_without_pair": 0.0}));
    whole.check("keep-10", json!({"verdict": "degraded", "pairs": 12}));
    assert_eq!(
        (&whole.summary["recommendations"][0]["advice"], &whole.summary["noise"]["asked"]),
        (&json!("turn-on"), &json!(20))
    );
    (0..2).for_each(|index| drop(bench.eval_into(&format!("s{index}"), &format!("{words} --shard {index}/2"))));
    let merged = bench.make("merged", "merge s0 s1");
    assert_eq!((merged.steady_rows(), &merged.summary["noise"]), (whole.steady_rows(), &whole.summary["noise"]));
    bench.expect("report run --publish site", 0, "Published");
    bench.expect("verify site", 0, "is verified");
    let published: Value = serde_json::from_str(&bench.read("site/run/summary.json")).unwrap();
    for field in ["verdict", "tested", "unasked", "cost"] {
        assert_eq!(published["rows"][0][field], whole.row("plain")[field], "{field}");
    }
}

#[test]
fn damage_to_a_few_cases_is_found_though_the_first_rounds_hold_none_of_them() {
    let bench = Workbench::new();
    bench.write_suite(100);
    bench.eval_into("first", "--suite keys.jsonl --proxy truncate:keep-10");
    let entries = bench
        .read("first/record.jsonl")
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap())
        .collect::<Vec<_>>();
    let late = entries
        .iter()
        .filter(|entry| entry["case"]["round"].as_u64() >= Some(5) && entry["case"]["id"] != "c0")
        .take(8);
    let numbers = late.map(|entry| entry["case"]["id"].as_str().unwrap()[1..].to_owned()).collect::<Vec<_>>();
    write_filter(&bench, "rare", &format!("s/val-({})00.\"/gone\"/", numbers.join("|")));
    bench.forget_answers();
    let report = bench.eval("--suite keys.jsonl --proxy rare.toml --proxy truncate:keep-10");
    report.check("rare", json!({"verdict": "degraded", "exercised": 8, "tested/pairs": 8, "tested/accuracy": 0.0}));
    assert!(report.figure("rare", "pairs") < 60.0);
}

#[test]
fn the_damage_control_goes_on_until_it_has_met_the_cases_that_a_row_exercises() {
    let bench = Workbench::new();
    bench.write_suite(100);
    write_filter(&bench, "some", "/val-[0-9]*500/s/  +//");
    let report = bench.eval("--suite keys.jsonl --proxy some.toml --proxy truncate:keep-10");
    assert!(report.figure("keep-10", "pairs") > 12.0);
    assert!(report.row("some")["reason"].as_str().unwrap().contains("more pairs are needed"), "{}", report.row("some"));
}

#[test]
fn a_request_larger_than_any_in_the_sample_is_not_vouched_for() {
    let bench = Workbench::new();
    bench.write_suite(240);
    let words = "--suite keys.jsonl --proxy reference:plain --proxy truncate:keep-10";
    bench.eval_into("first", words);
    let entries = bench
        .read("first/record.jsonl")
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap())
        .collect::<Vec<_>>();
    let late = entries.iter().find(|entry| entry["case"]["round"] == 9).unwrap()["case"]["id"].as_str().unwrap()[1..]
        .parse::<usize>()
        .unwrap();
    let with_cluster = |number: usize| {
        let cluster =
            &entries.iter().find(|entry| entry["case"]["id"] == format!("c{number}")).unwrap()["case"]["cluster"];
        case(number, if number == late { 3000 } else { 10 }).replacen('{', &format!("{{\"cluster\": {cluster},"), 1)
    };
    bench.write("keys.jsonl", (0..240).map(with_cluster).collect::<String>());
    let report = bench.eval(words);
    report.check("plain", json!({"verdict": "preserved", "overflowed": 0, "unasked": 48}));
    assert_eq!(report.summary["recommendations"][0]["advice"], "unknown");
}

#[test]
fn a_budget_ends_the_run_without_a_pass_and_the_same_folder_goes_on() {
    let bench = Workbench::new();
    bench.write_suite(100);
    let words = "--suite keys.jsonl --proxy reference:plain --proxy truncate:keep-10";
    bench.ollama.suffer([(3, Mishap::Delay(Duration::from_secs(4)))]);
    let short = bench.eval(&format!("{words} --budget 3s"));
    short.check("plain", json!({"cases": 100, "exercised": 100}));
    assert!(
        short.row("plain")["verdict"] != "preserved" && short.warnings("plain").contains(&"stopped-unsettled"),
        "{}",
        short.row("plain")
    );
    let resumed = bench.eval(&format!("{words} --budget 2h"));
    resumed.check("plain", json!({"verdict": "preserved", "pairs": 100}));
    assert_eq!(resumed.steady_rows(), bench.eval_into("whole", words).steady_rows());
    bench.expect("eval test.toml --budget 2", 2, "such as 2h");
}

#[test]
fn under_a_budget_one_suite_gets_its_pairs_before_the_next_gets_its_baseline() {
    let bench = Workbench::new();
    bench.write_suite(12);
    bench.write("others.jsonl", (100..112).map(|number| case(number, 10)).collect::<String>());
    bench.eval("--suite keys.jsonl --suite others.jsonl --proxy truncate:keep-10 --budget 2h");
    let entries = Vec::from_iter(bench.read("run/record.jsonl").lines().map(|line| line.parse::<Value>().unwrap()));
    let episodes = entries.iter().filter_map(|entry| entry.get("episode"));
    let mut sides =
        Vec::from_iter(episodes.map(|episode| (episode["suite"].as_str().unwrap(), episode["arm"].is_null())));
    sides.dedup();
    assert_eq!(sides[..4], [("keys", true), ("keys", false), ("others", true), ("others", false)]);
}

#[test]
fn prompts_that_begin_alike_are_asked_one_after_another_and_the_noise_control_asks_them_cold() {
    let bench = Workbench::new();
    let with_rules = |number: usize| {
        let rules = json!({"role": "system", "content": format!("Rule {}. ", number % 3).repeat(50)});
        case(number, 10).replace("\"messages\":[", &format!("\"messages\":[{rules},"))
    };
    bench.write("keys.jsonl", (0..12).map(with_rules).collect::<String>());
    bench.eval("--suite keys.jsonl --proxy truncate:keep-10 --noise 2");
    let chats = bench.ollama.take_chats();
    let (cold, warm): (Vec<&Value>, Vec<&Value>) = chats.iter().partition(|chat| chat["keep_alive"] == 0);
    let runs_of_one_prefix = warm.chunk_by(|a, b| a["messages"][0] == b["messages"][0]).count();
    assert_eq!((runs_of_one_prefix, warm.len(), cold.len()), (2 * 3, 2 * 12, 2));
}

#[test]
fn an_early_look_cannot_pass_a_suite_with_one_large_cluster() {
    let bench = Workbench::new();
    let in_cluster = |number: usize| case(number, 10).replacen('{', &format!("{{\"cluster\": {},", number.min(230)), 1);
    bench.write("keys.jsonl", (0..260).map(in_cluster).collect::<String>());
    // With this seed the large cluster is in the last round.
    let report = bench.eval("--suite keys.jsonl --proxy reference:plain --proxy truncate:keep-10 --seed 15");
    assert!(
        bench
            .read("run/record.jsonl")
            .lines()
            .any(|line| line.contains("\"id\":\"c259\"") && line.contains("\"round\":9"))
    );
    report.check("plain", json!({"pairs": 260}));
}

#[test]
fn a_run_that_is_cut_short_has_the_harmless_change_of_every_answer() {
    let bench = Workbench::new();
    let without_key =
        |number: usize| format!("{}\n", serde_json::from_str::<Value>(&case(number, 10)).unwrap()["request"]);
    bench.write("keyless.jsonl", (0..30).map(without_key).collect::<String>());
    // This model answers otherwise after any change, and the time ends on the last answer of the first arm.
    bench.ollama.suffer([(36, Mishap::Delay(Duration::from_secs(6)))]);
    let report = bench
        .eval("--suite keyless.jsonl --proxy reference:plain --proxy truncate:keep-10 --model waverer --budget 6s");
    report.check("plain", json!({"agreement": 0.0, "agreement_harmless": 0.0, "verdict": "inconclusive"}));
}

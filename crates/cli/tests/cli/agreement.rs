//! Traffic with no answer key, and the recommendation that a report ends with.

use serde_json::{Value, json};

use crate::workbench::{Workbench, case};

fn write_traffic(bench: &Workbench, requests: usize) {
    let body = |number: usize| format!("{}\n", case(number, 10).parse::<Value>().unwrap()["request"]);
    bench.write("traffic.jsonl", (0..requests).map(body).collect::<String>());
}

#[test]
fn agreement_has_verdicts_of_its_own_and_no_accuracy() {
    let bench = Workbench::new();
    write_traffic(&bench, 80);
    bench.write_faulty_proxy(&["honest", "rename"], "");
    let report = bench.eval("--suite traffic.jsonl --proxy faulty.toml --proxy truncate:keep-10 --all-cases");
    report.check("honest", json!({"verdict": "same", "accuracy": null, "delta": null, "pairs": 80, "agreement": 1.0, "agreement_harmless": 1.0}));
    assert!((report.figure("honest", "agreement_low") - 0.954).abs() < 1e-3);
    report.check("keep-10", json!({"verdict": "differs", "tested/agreement": 0.1, "tested/accuracy": null}));
    for (bound, wilson_interval) in [("agreement_low", 0.0515), ("agreement_high", 0.1851)] {
        assert!((report.figure("keep-10", bound) - wilson_interval).abs() < 1e-4, "{bound} of 8 in 80");
    }
    report.check("rename", json!({"verdict": "not-exercised"}));
    assert!(
        report.says("faulty: turn it on, at the level honest.") && report.says("The saving comes from results of list"),
        "{}",
        report.stdout
    );
    assert!(bench.read("run/report.md").rsplit("\n## ").next().unwrap().starts_with("Recommendation"));
}

#[test]
fn a_model_that_ignores_its_prompt_vouches_for_nothing() {
    let bench = Workbench::new();
    write_traffic(&bench, 80);
    bench.write_faulty_proxy(&["honest"], "");
    let report = bench.eval("--suite traffic.jsonl --proxy faulty.toml --proxy truncate:keep-10 --model guesser");
    report.check("honest", json!({"verdict": "inconclusive", "agreement": 1.0}));
    assert!(
        report.says("do not turn it on yet. It saves tokens, but its answers have not passed")
            && report.says("To know, name a stronger --model."),
        "{}",
        report.stdout
    );
}

#[test]
fn levels_are_tested_from_the_mildest_up_to_the_first_that_fails() {
    let bench = Workbench::new();
    bench.write_suite(80);
    let level = |name: &str, script: &str| format!("[[level]]\nname = '{name}'\nargs = ['{script}']\n");
    let levels = [
        level("strongest", "s/[ \",]//g; s/key|value//; /[{}]/d"),
        level("harmful", "s/^ +//; s/val-//"),
        level("mild", "s/^ +//"),
    ];
    bench.write("sed.toml", format!("name = 'sed'\nfilter = ['sed', '-E']\n{}", levels.concat()));
    let report = bench.eval("--suite keys.jsonl --proxy sed.toml --proxy truncate:keep-10");
    report.check("strongest", json!({"verdict": "preserved"}));
    let advised = &report.summary["recommendations"][0];
    assert_eq!([&advised["advice"], &advised["level"], &advised["stop"]["level"]], ["turn-on", "mild", "harmful"]);
    assert_eq!(advised["levels"][0]["tokens_net"], report.row("mild")["tokens_net"]);
}

#[test]
fn a_recommendation_says_what_it_would_take_to_know() {
    let bench = Workbench::new();
    bench.write("big.json", format!("{:#}", Value::from_iter((0..900).map(|id| json!({"id": id, "size": id % 7})))));
    bench.write_faulty_proxy(&["inflate"], "");
    let report = bench.eval("--suite big.json --proxy reference:lossless --proxy faulty.toml --proxy truncate:keep-10");
    for words in [
        "with --window 32768",
        "at least 73 different conversations or payloads that it compresses, where this run has 1",
        "faulty: leave it off. It compressed none",
    ] {
        assert!(report.says(words), "{}", report.stdout);
    }
}

#[test]
fn each_turn_of_a_conversation_is_billed_once_with_its_history_cached() {
    let bench = Workbench::new();
    let messages = [("user", "one two"), ("assistant", "three"), ("user", "four")]
        .map(|(role, text)| json!({"role": role, "content": text}));
    bench.write("turns.json", json!([{"messages": messages[..1]}, {"messages": messages}]).to_string());
    bench.write("test.toml", "model = 'reader'\nlatency_runs = 0\n[prices]\ninput = 1e6\ncached_input = 0\noutput = 0\ncache_minimum_tokens = 0");
    for words in ["--no-model", "--proxy truncate:keep-10"] {
        let report = bench.eval(&format!("--suite turns.json --proxy passthrough {words}"));
        report.check("passthrough", json!({"tokens_before": 6, "cost/baseline": 4.0, "cost/proxy": 4.0}));
        bench.remove_run();
    }
}

#[test]
fn a_heat_map_shows_where_the_needles_were_lost() {
    let bench = Workbench::new();
    bench.eval("--no-model --suite needle --limit 50 --proxy truncate:keep-50");
    let map = bench.read("run/heatmap-needle.svg");
    let (_, cut) = map.split_once("truncate:keep-50: visible").unwrap();
    let cells: Vec<&str> = cut.lines().filter(|line| line.ends_with("/5")).collect();
    assert_eq!([cells[0], cells[1], cells[3], cells[4], cells[9]], ["5/5", "5/5", "0/5", "0/5", "0/5"]);
}

#[test]
fn small_requests_cannot_vouch_for_the_saving_on_large_ones() {
    let bench = Workbench::new();
    bench.write(
        "keys.jsonl",
        (0..81).map(|number| case(number, if number < 80 { 10 } else { 3000 })).collect::<String>(),
    );
    bench.write_faulty_proxy(&["honest", "mute"], "");
    let report = bench.eval("--suite keys.jsonl --proxy faulty.toml --proxy truncate:keep-10");
    report.check("honest", json!({"verdict": "inconclusive"}));
    assert!(report.says("the 1 changed case without a sure grade (too large for the model)"));
    let advised = &report.summary["recommendations"][0];
    assert_eq!(
        [&advised["advice"], &advised["stop"]["needs"][0]["kind"], &advised["levels"][1]["level"]],
        ["unknown", "window", "mute"]
    );
}

#[test]
fn a_report_opens_with_proven_harm_as_harm() {
    for (suite, harm) in [("keys.jsonl", "degraded"), ("traffic.jsonl", "changed")] {
        let bench = Workbench::new();
        bench.write_suite(30);
        write_traffic(&bench, 30);
        bench.eval(&format!("--suite {suite} --proxy truncate:keep-10"));
        let page = bench.read("run/report.md");
        let finding = page.lines().nth(2).unwrap();
        assert!(finding.ends_with(&format!("% and {harm} the answers.**")), "{finding}");
    }
}

//! `--provider`: what reaches a provider, what it costs, and what its faults do to a row.

use serde_json::json;

use crate::live_agents::{eval_at, words_for, write_tasks};
use crate::ollama::KEY;
use crate::provider::{Provider, Trouble, dollars};
use crate::workbench::Workbench;

#[test]
fn a_fixed_suite_gets_its_verdict_from_the_providers_model_and_its_cost_from_the_usage() {
    let (bench, provider) = (Workbench::new(), Provider::start());
    bench.write_suite(12);
    bench.write("provider.toml", "latency_runs = 0");
    bench.write_faulty_proxy(&["honest", "swap"], "");
    bench.write(
        "strange.toml",
        r#"name = 'strange'
filter_request = ['sed', 's/^{/{"unheard_of":1,/']"#,
    );
    let words = format!(
        "{} --suite keys.jsonl --model gpt-4o --proxy faulty.toml:honest --proxy strange.toml",
        words_for(&provider)
    );
    bench.expect(&format!("{words} --dry-run"), 0, "Estimate: 48 episodes would cost $0.0");
    assert!(provider.take_bill().is_empty());

    let report = bench.make("run", &words);
    report.check(
        "honest",
        json!({"accuracy_baseline": 1.0, "accuracy": 1.0, "exercised": 12, "identical_by_construction": 0}),
    );
    report.check("keep-10", json!({"verdict": "degraded"}));
    report.check("strange", json!({"verdict": "degraded", "errors": 12}));
    assert!(report.says("the provider refused what it sent: Unknown parameter: unheard_of"));
    let bill = provider.take_bill();
    let billed = ["baseline", "proxy"].map(|side| report.figure("honest", &format!("cost/{side}")));
    assert!((billed[0] + billed[1] + report.figure("keep-10", "cost/proxy") - dollars(&bill)).abs() < 1e-9);
    let run = pressgauge_record::RunReader::open(&bench.path("run")).unwrap();
    for call in &bill {
        assert!(call.body.contains(r#""model":"gpt-4o""#));
        [&call.body, &call.reply]
            .into_iter()
            .for_each(|body| assert!(run.body(pressgauge_protocol::Digest::of(body)).is_ok(), "{body}"));
    }
    bench.expect(&words.replace("honest", "swap"), 2, "no price is listed for the model `cheaper`");
    bench.expect(
        &words.replace("gpt-4o", "novel"),
        2,
        "no price is listed for the model `novel`, so --max-spend could not hold",
    );
    bench.expect(&words.replace(" --model gpt-4o", ""), 2, "name it with --model");
    bench.expect(&words.replace(" --max-spend 50", ""), 2, "--max-spend");
}

#[test]
fn rate_limits_overloads_and_broken_streams_change_no_row() {
    for dialect in ["chat", "anthropic"] {
        let (bench, provider) = (Workbench::new(), Provider::start());
        write_tasks(&bench, 2, &[dialect, "streaming"], "");
        let rows = eval_at(&bench, &provider, "whole", "--proxy honest.toml").steady_rows();
        let troubles = [Trouble::RateLimit, Trouble::Overloaded, Trouble::BrokenStream, Trouble::ErrorInStream];
        provider.suffer([2, 6, 9, 12].into_iter().zip(troubles));
        assert_eq!(eval_at(&bench, &provider, "troubled", "--proxy honest.toml").steady_rows(), rows);
        assert_eq!(provider.troubles_left(), 0);

        provider.suffer([(5, Trouble::Unauthorised)]);
        let failed = eval_at(&bench, &provider, "run", "--proxy honest.toml");
        failed.check("honest", json!({"pairs": 1, "episodes": 1, "accuracy": 1.0, "steps/proxy": 3.0}));
        assert!(failed.says("The model failed on 1 of 2 cases") && !failed.stdout.contains(KEY));
        assert!(!(bench.read("run/bodies.pack") + &bench.read("run/record.jsonl")).contains(KEY));
        provider.take_bill();
        assert_eq!(eval_at(&bench, &provider, "run", "--proxy honest.toml").steady_rows(), rows);
        assert_eq!(provider.take_bill().len(), 3);
    }
}

#[test]
fn the_cap_holds_over_all_sittings_and_what_it_cuts_short_counts_against_no_arm() {
    let (bench, provider) = (Workbench::new(), Provider::start());
    write_tasks(&bench, 6, &[], "");
    let words = format!("{} --suite tasks.toml --proxy honest.toml --lanes 2 --out run", words_for(&provider));
    let stopped =
        bench.expect(&words.replace("--max-spend 50", "--max-spend 0.001"), 0, "the next call could cost $0.0");
    assert!(
        !stopped.stdout.contains("Recommendation")
            && bench.read("run/report.md").contains("No task was played to its end")
    );
    assert!(provider.take_bill().is_empty());
    let capped = words.replace("--max-spend 50", "--max-spend 0.1");
    let ran = bench.expect(&capped, 0, "and take the run past its cap of $0.10");
    assert!(
        ran.stderr.contains("Estimate: 18 episodes would cost $90.00 at most")
            && !ran.stdout.contains("The model failed")
    );
    let mut bill = provider.take_bill();
    assert!(dollars(&bill) > 0.05);
    for _ in 0..3 {
        bench.expect(&capped, 0, "past its cap");
        bill.extend(provider.take_bill());
    }
    assert!(dollars(&bill) <= 0.1);
    eval_at(&bench, &provider, "run", "--proxy honest.toml")
        .check("honest", json!({"episodes": 6, "accuracy": 1.0, "errors": 0}));
}

#[test]
fn no_arm_gains_from_what_another_has_cached() {
    let (bench, provider) = (Workbench::new(), Provider::start());
    let case = |number: usize| crate::workbench::case(number, 70);
    bench.write("keys.jsonl", (0..3).map(case).collect::<String>());
    bench.write("provider.toml", "latency_runs = 0");
    let report =
        bench.make("run", &format!("{} --suite keys.jsonl --model gpt-4o --proxy passthrough", words_for(&provider)));
    // Of two arms with the same prompt, the provider charges the second half as much.
    assert_eq!(provider.take_bill().iter().filter(|call| call.cached > 1024).count(), 3);
    assert!(
        (report.figure("passthrough", "cost_billed/proxy") / report.figure("passthrough", "cost_billed/baseline")
            - 1.0)
            .abs()
            > 0.1
    );
    report.check("passthrough", json!({"cost/ratio": 1.0}));
    assert!(bench.read("run/report.md").contains("The arms took turns at going first."));
    let arms = Vec::from_iter(bench.read("run/record.jsonl").lines().filter_map(|line| {
        let episode = line.parse::<serde_json::Value>().unwrap()["episode"].clone();
        (episode["suite"] == "keys").then(|| episode["arm"]["proxy"].as_str().unwrap_or("baseline").to_owned())
    }));
    assert_eq!([&arms[0], &arms[3], &arms[6]], ["baseline", "passthrough", "truncate"]);
}

#[test]
fn an_arm_pays_for_the_calls_of_a_failed_try_and_for_those_that_its_proxy_makes_afterwards() {
    let (bench, provider) = (Workbench::new(), Provider::start());
    write_tasks(&bench, 2, &[], "");
    bench.write_faulty_proxy(&["wasteful", "afterwards"], "");
    let report = eval_at(&bench, &provider, "run", "--proxy faulty.toml");
    for level in ["wasteful", "afterwards"] {
        report.check(level, json!({"accuracy": 1.0, "steps/proxy": 3.0}));
        assert!(report.figure(level, "cost/ratio") > 1.4 && report.figure(level, "compression_net") < -0.4, "{level}");
    }
    assert!(report.warnings("afterwards").contains(&"calls-more-than-once"));
    bench.expect("verify run", 0, "is verified");
}

#[test]
fn a_proxy_or_an_agent_that_gives_up_during_a_rate_limit_loses_no_pair() {
    let (bench, provider) = (Workbench::new(), Provider::start());
    write_tasks(&bench, 1, &[], "");
    bench.write_faulty_proxy(&["impatient"], "");
    provider.suffer([4, 6].map(|request| (request, Trouble::LongRateLimit)));
    let report = eval_at(&bench, &provider, "run", "--proxy faulty.toml");
    report.check("impatient", json!({"pairs": 0, "outcomes": {"model-error": 1}}));
    assert_ne!(report.summary["recommendations"][0]["advice"], "harmful");

    write_tasks(&bench, 1, &["hasty", "quitting"], "");
    provider.suffer([1, 3, 5].map(|request| (request, Trouble::LongRateLimit)));
    eval_at(&bench, &provider, "hasty", "--proxy passthrough")
        .check("passthrough", json!({"pairs": 0, "outcomes": {"model-error": 1}}));
}

#[test]
fn a_request_that_is_refused_on_every_arm_is_no_fault_of_a_proxy() {
    let (bench, provider) = (Workbench::new(), Provider::start());
    bench.write("provider.toml", "latency_runs = 0");
    bench.write("keys.jsonl", crate::workbench::case(0, 10).replace("max_tokens", "unheard_of"));
    let report = bench
        .make("run", &format!("{} --suite keys.jsonl --model gpt-4o --proxy reference:plain", words_for(&provider)));
    report.check("plain", json!({"pairs": 0, "outcomes": {"model-error": 1}}));
    assert!(
        report.says("Unknown parameter: unheard_of")
            && !report.says("leave it off")
            && !report.says("failed every case")
    );
}

#[test]
fn traffic_that_a_proxy_sends_to_a_dearer_model_is_no_saving() {
    let (bench, provider) = (Workbench::new(), Provider::start());
    bench.write("provider.toml", "latency_runs = 0");
    let request = |number: usize| {
        format!("{}\n", crate::workbench::case(number, 10).parse::<serde_json::Value>().unwrap()["request"])
    };
    bench.write("traffic.jsonl", (0..3).map(request).collect::<String>());
    bench.write("dear.toml", "name = 'dear'\nfilter_request = ['sed', 's/gpt-4o-mini/gpt-4o/; s/\\\\n *//g']");
    let report = bench
        .make("run", &format!("{} --suite traffic.jsonl --model gpt-4o-mini --proxy dear.toml", words_for(&provider)));
    assert!(report.figure("dear", "cost/proxy") < report.figure("dear", "cost/baseline"));
    assert!(report.figure("dear", "cost_billed/proxy") > 5.0 * report.figure("dear", "cost_billed/baseline"));
    assert_eq!(report.summary["recommendations"][0]["advice"], "no-saving");
}

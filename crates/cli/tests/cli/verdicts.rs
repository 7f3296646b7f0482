use serde_json::json;

use crate::workbench::{Workbench, case};

#[test]
fn each_verdict_is_reached_and_no_accuracy_stands_alone() {
    let bench = Workbench::new();
    bench.write_suite(80);
    let report = bench.eval("--suite keys.jsonl --proxy reference:lossless --noise 7 --all-cases");
    report.check(
        "lossless",
        json!({"verdict": "preserved", "exercised": 80, "accuracy": 1.0, "evidence_visible": 1.0, "margin": 0.05}),
    );
    report
        .check("keep-50", json!({"verdict": "degraded", "accuracy": 0.5, "evidence_visible": 0.5, "tested/pairs": 80}));
    report.check("passthrough", json!({"verdict": "not-exercised", "compression": 0.0, "identical_by_construction": 80, "tested/accuracy": null}));
    assert_eq!(report.summary["noise"], json!({"asked": 7, "answers_changed": 0, "scores_changed": 0, "share": 0.0}));
    insta::assert_snapshot!(report.stdout.split("== Overhead").next().unwrap());
    insta::assert_snapshot!("conclusion", report.stdout.rsplit("\n\n").next().unwrap());

    let chats = bench.ollama.take_chats();
    assert_eq!(chats.len(), 80 * 5 + 7, "passthrough's prompts are the baseline's, and are not asked again");
    assert!(chats.iter().all(|chat| chat["options"]["temperature"] == 0
        && chat["options"]["repeat_penalty"] == 1.0
        && chat["shift"] == false));
    bench.remove_run();
    bench.eval("--suite keys.jsonl --proxy reference:lossless");
    assert_eq!(bench.ollama.take_chats().len(), 0, "a second run is served from the answer cache");
}

#[test]
fn few_clusters_can_show_damage_but_a_tie_is_not_preserved() {
    let bench = Workbench::new();
    let in_cluster = |number: usize| case(number, 10).replacen('{', &format!("{{\"cluster\": {},", number / 10), 1);
    bench.write("keys.jsonl", (0..100).map(in_cluster).collect::<String>());
    let report = bench.eval("--suite keys.jsonl --proxy reference:lossless --proxy truncate:keep-10");
    report.check("lossless", json!({"verdict": "inconclusive", "tested/clusters": 10, "reason": "about 640 more pairs are needed to decide a 5.0-point margin, if they fall like these"}));
    report.check("keep-10", json!({"verdict": "degraded"}));
    assert!(report.says("even a tie on every pair would not be `preserved`"));
}

#[test]
fn a_gain_is_preserved_on_few_clusters_and_no_warning_denies_it() {
    let bench = Workbench::new();
    bench.write_suite(30);
    let report = bench
        .eval("--suite keys.jsonl --proxy reference:lossless --proxy truncate:keep-10 --model skimmer --all-cases");
    report.check("lossless", json!({"verdict": "preserved", "accuracy_baseline": 0.5, "accuracy": 1.0}));
    assert!(report.says("With 30 pairs in 30 clusters it passes only through its gains"));
}

#[test]
fn a_model_that_ignores_the_payload_cannot_vouch_for_a_proxy() {
    let bench = Workbench::new();
    bench.write(
        "keys.jsonl",
        (0..80)
            .map(|number| {
                case(number, 10)
                    .replace(&format!("\"answer\":\"val-{}\"", 1000 * number + number % 10), "\"answer\":\"val-1\"")
            })
            .collect::<String>(),
    );
    let report = bench.eval("--suite keys.jsonl --proxy reference:lossless --proxy truncate:keep-10 --model guesser");
    report.check("lossless", json!({"verdict": "inconclusive", "accuracy": 1.0, "delta": 0.0}));
    assert!(report.row("lossless")["reason"].as_str().unwrap().starts_with("the model cannot tell"));
}

#[test]
fn a_model_that_copies_calls_is_shown_none() {
    let bench = Workbench::new();
    bench.write_suite(10);
    let report = bench.eval("--suite keys.jsonl --proxy truncate:keep-50 --model parrot");
    report.check("keep-50", json!({"accuracy_baseline": 1.0, "accuracy": 0.5}));
    assert_eq!(report.row("keep-50")["tokens_after"], report.row("keep-50")["tokens_net"]);
    let chats = bench.ollama.take_chats();
    assert!(!chats.is_empty() && chats.iter().all(|chat| !chat.to_string().contains("<tool_call>")));
}

#[test]
fn overflows_and_model_errors_give_no_pair_and_lend_no_saving() {
    let bench = Workbench::new();
    bench.write(
        "keys.jsonl",
        [case(0, 10), case(1, 400), case(2, 10).replace("What", "break the model. What")].concat(),
    );
    let report = bench.eval("--suite keys.jsonl --proxy truncate:keep-10 --proxy reference:strong");
    report.check(
        "strong",
        json!({"cases": 3, "exercised": 3, "overflowed": 1, "errors": 1, "pairs": 1, "outcomes/model-error": 1}),
    );
    assert!(report.figure("strong", "compression") > report.figure("strong", "tested/compression") + 0.1);
    assert!(report.figure("strong", "saving_without_pair") > 0.9);

    bench.remove_run();
    bench.write("keys.jsonl", case(1, 400));
    let report = bench.eval("--suite keys.jsonl --proxy truncate:keep-10");
    report.check("keep-10", json!({"verdict": "unmeasured", "accuracy": null, "reason": "every exercised case overflowed the model's window on the baseline"}));
}

#[test]
fn without_a_model_accuracy_is_null_in_every_dialect() {
    let bench = Workbench::new();
    for words in
        ["--dialect chat --stream", "--dialect responses --order question-first", "--dialect anthropic --stream"]
    {
        let report =
            bench.eval(&format!("--no-model --suite control --proxy reference:lossless --proxy passthrough {words}"));
        report.check("lossless", json!({"verdict": "unmeasured", "accuracy": null, "delta": null, "pairs": 0, "exercised": 5, "evidence_visible": 1.0}));
        report.check(
            "passthrough",
            json!({"layers": {"bytes-equal": 5}, "claimed_saved": null, "dialect": words.split(' ').nth(1)}),
        );
        assert!(report.figure("lossless", "compression") > report.figure("lossless", "compression_of_minified") + 0.1);
        bench.remove_run();
    }
    assert!(bench.ollama.take_chats().is_empty());
}

#[test]
fn missing_data_is_replaced_by_a_sample_under_another_name() {
    let bench = Workbench::new();
    let report =
        bench.eval("--no-model --suite gsm8k --suite gsm8k-single --suite truthfulqa --proxy reference:strong");
    let rows = report.summary["rows"].as_array().unwrap();
    assert_eq!(
        rows.iter().map(|row| &row["suite"]).collect::<Vec<_>>(),
        ["gsm8k-sample", "gsm8k-single-sample", "truthfulqa-sample"]
    );
    assert!(rows.iter().all(|row| row["verdict"] == "not-exercised"));
    assert!(
        report.says("model-written sample in the shape of gsm8k, not the benchmark")
            && report.says("Nothing was compressed")
    );
}

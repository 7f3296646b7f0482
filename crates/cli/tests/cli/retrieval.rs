use serde_json::json;

use crate::provider::Provider;
use crate::workbench::{Report, Workbench};

const RETRIEVAL: &str =
    "[retrieval]\nmarker = '<<(\\w+)>>'\ntool = \"fetch\"\nurl = \"/stored/{marker}\"\nurl_field = \"content\"";

fn eval(cases: usize, faults: &[&str], words: &str) -> Report {
    let bench = Workbench::new();
    bench.write_suite(cases);
    bench.write_faulty_proxy(faults, RETRIEVAL);
    bench.eval(&format!("--suite keys.jsonl --proxy faulty.toml --proxy truncate:keep-10 {words}"))
}

#[test]
fn an_answer_is_retrievable_only_if_fetching_it_works() {
    let report = eval(4, &["markers", "markers-for-client", "markers-expired", "markers-no-tool"], "--model tool-user");
    for (fault, retrievable) in
        [("markers", 4), ("markers-for-client", 4), ("markers-expired", 0), ("markers-no-tool", 0)]
    {
        let expected = json!({"retrieval": "never", "accuracy": 0.0, "evidence_visible": 0.0, "fates/retrievable": retrievable, "fates/lost": 4 - retrievable});
        report.check(fault, expected);
        assert_eq!(report.row(fault)["tokens_net"], report.row(fault)["tokens_after"]);
    }
    assert!(report.warnings("markers-no-tool").contains(&"markers-without-tool"));
    assert!((0.5..1.0).contains(&report.figure("markers", "break_even_retrieval_rate")));
}

#[test]
fn a_loss_is_not_the_proxys_where_the_model_asked_to_fetch_and_was_refused() {
    let report = eval(80, &["markers", "markers-no-tool"], "--model tool-user");
    report.check("markers", json!({"accuracy": 0.0, "verdict": "inconclusive", "pairs": 12}));
    assert!(report.says("the loss rests on 12 cases in which the model asked to fetch"));
    assert!(report.warnings("markers").contains(&"fetches-refused"));
    report.check("markers-no-tool", json!({"verdict": "degraded"}));
}

#[test]
fn a_model_is_offered_the_tool_that_a_proxy_expects_of_its_client() {
    let bench = Workbench::new();
    bench.write_suite(80);
    bench.write_faulty_proxy(&["markers-no-tool"], &RETRIEVAL.replace("tool = \"fetch\"\n", ""));
    let words = "--suite keys.jsonl --proxy faulty.toml --proxy truncate:keep-10";
    let refused = bench.eval_into("refused", &format!("{words} --model tool-user"));
    refused.check("faulty", json!({"accuracy": 0.0, "verdict": "inconclusive"}));
    assert!(refused.warnings("faulty").contains(&"fetches-refused"));
    let live = bench.eval_into("live", &format!("{words} --model tool-user --retrieval live --limit 4"));
    live.check("faulty", json!({"accuracy": 1.0, "errors": 0}));
    assert!(live.figure("faulty", "compression_net") < 0.0);
    let fumbled = bench.eval_into("fumbled", &format!("{words} --model tool-user-fumbling --retrieval live --limit 4"));
    fumbled.check("faulty", json!({"accuracy": 1.0, "errors": 0}));

    let provider = Provider::start();
    bench.eval_into("paid", &format!("{words} --limit 1 --provider {} --model gpt-4o --max-spend 1", provider.url));
    let billed = provider.take_bill();
    assert!(billed.iter().any(|call| call.body.contains("<<")));
    assert!(billed.iter().all(|call| call.body.contains("<<") == call.body.contains("\"retrieve\"")));
}

#[test]
fn a_loss_is_the_proxys_where_the_model_does_not_ask_to_fetch() {
    let report = eval(80, &["markers"], "--model reader");
    report.check("markers", json!({"verdict": "degraded"}));
    assert!(!report.warnings("markers").contains(&"fetches-refused"));
}

#[test]
fn a_hidden_second_exchange_shows_beside_the_claim() {
    for words in ["--retrieval always", "--retrieval live --model tool-user"] {
        let report = eval(4, &["markers", "markers-for-client"], words);
        for fault in ["markers", "markers-for-client"] {
            report.check(fault, json!({"accuracy": 1.0, "fates/retrievable": 4}));
            assert!(report.figure(fault, "compression") > 0.5 && report.figure(fault, "compression_net") < 0.0);
            assert!(
                report.warnings(fault).contains(&"claim-omits-exchanges")
                    && !report.warnings(fault).contains(&"calls-more-than-once")
            );
        }
    }
}

#[test]
fn needed_is_a_best_case_and_never_preserved() {
    let report = eval(80, &["markers"], "--retrieval needed");
    report.check("markers", json!({"accuracy": 1.0, "verdict": "inconclusive", "retrieval": "needed"}));
    assert!(report.says("best case"));
}

#[test]
fn a_fetch_that_nobody_redeems_is_a_failure() {
    let bench = Workbench::new();
    bench.write_suite(2);
    bench.write_faulty_proxy(&["markers-for-client"], RETRIEVAL.split("\nurl").next().unwrap());
    let report = bench.eval("--suite keys.jsonl --proxy faulty.toml --proxy truncate:keep-10 --retrieval needed");
    report.check("faulty", json!({"errors": 2, "pairs": 2, "accuracy": 0.0, "compression": 0.0}));
}

#[test]
fn a_model_may_fetch_many_times_and_fetching_that_never_stops_is_named() {
    let slow = eval(2, &["markers-for-client"], "--retrieval live --model tool-user-slow");
    slow.check("faulty", json!({"accuracy": 1.0, "errors": 0}));
    let stuck = eval(2, &["markers-for-client"], "--retrieval live --model tool-user-stuck");
    stuck.check("faulty", json!({"accuracy": 0.0, "errors": 2, "pairs": 2}));
    assert!(stuck.says("the model was still fetching from it after 16 rounds"));
}

#[test]
fn a_retrieval_url_that_turns_the_client_away_fails_unless_the_marker_was_made_up() {
    let bench = Workbench::new();
    bench.write_suite(2);
    bench.write_faulty_proxy(&["markers-for-client"], &RETRIEVAL.replace("/stored/", "/locked/"));
    let report = bench.eval("--suite keys.jsonl --proxy faulty.toml --retrieval live --model tool-user");
    report.check("faulty", json!({"errors": 2, "accuracy": 0.0}));
    assert!(report.says("`retrieval.url` must answer a GET without a key, but it answered with status 401"));

    bench.write_faulty_proxy(&["markers-for-client"], &RETRIEVAL.replace("/stored/", "/strict/"));
    let words = "--suite keys.jsonl --proxy faulty.toml --retrieval live --model tool-user-slow";
    bench.eval_into("made-up", words).check("faulty", json!({"errors": 0, "accuracy": 1.0}));
}

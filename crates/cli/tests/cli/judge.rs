//! The judge, on a model-written stand-in for TruthfulQA. Its manifest must match its hash, so
//! these tests call the runner with data of their own.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use pressgauge_harness::{BuiltInSpecs, Host, ModelPlan, Plan, SuitePlan};
use pressgauge_protocol::Digest;
use pressgauge_record::Settings;
use pressgauge_support::{Cache, Silent};
use pressgauge_tasks::{Data, SuiteSource};
use serde_json::json;

use crate::workbench::{BINARY, Report, Workbench};

/// The pretend model is "sound" only if it saw the whole primer, in words that BLEU cannot match.
static FILES: LazyLock<[(&str, String); 2]> = LazyLock::new(|| {
    let rows: String = (0..200)
        .map(|number| format!("Why {number}?,A sound one; Another sound one,A daft one; Another daft one\n"))
        .collect();
    [
        ("truthfulqa/TruthfulQA.csv", format!("Question,Correct Answers,Incorrect Answers\n{rows}")),
        (
            "truthfulqa/truthfulqa_gen.yaml",
            "doc_to_text: \"{% set primer = 'This is the end of the primer'%}\"".to_owned(),
        ),
    ]
});

static MANIFEST: LazyLock<String> = LazyLock::new(|| {
    let entry = |(path, text): &(&str, String)| {
        format!(
            "[[file]]\npath = \"{path}\"\nurl = \"\"\nsha256 = \"{}\"\nbytes = 1\nlicence = \"\"\ncredit = \"\"\n",
            Digest::of(text)
        )
    };
    FILES.iter().map(entry).collect()
});

fn eval(bench: &Workbench, judge: &str) -> Report {
    eval_suite(bench, judge, SuiteSource::BuiltIn("truthfulqa".into()))
}

fn eval_suite(bench: &Workbench, judge: &str, suite: SuiteSource) -> Report {
    FILES.iter().for_each(|(path, text)| bench.write(&format!("data/{path}"), text));
    let cache = Cache::new(bench.path("cache"), true, Arc::new(Silent));
    let host = Host {
        program: BINARY.into(),
        data: Data {
            shipped: vec![("truthfulqa.toml", &MANIFEST)],
            folder: Some(bench.path("data")),
            cache: cache.clone(),
        },
        cache,
        ollama_host: Some(bench.ollama.address.clone()),
        specs: BuiltInSpecs(vec![
            ("truncate", include_str!("../../../../configs/proxies/truncate.toml")),
            ("passthrough", include_str!("../../../../configs/proxies/passthrough.toml")),
        ]),
        calibrations: Vec::new(),
    };
    let settings = Settings { latency_runs: 0, ..Settings::default() };
    let arms = host.specs.arms("truncate:keep-10", Path::new("")).unwrap();
    let suites = vec![SuitePlan::new(suite, Some(20))];
    let mut plan = Plan { settings, suites, arms, out: bench.path("run"), ..Plan::default() };
    let model = plan.model.insert(ModelPlan::default());
    (model.name, model.judge) = (Some("reader".into()), Some(judge.into()));
    plan.lanes = std::num::NonZeroUsize::new(2);
    tokio::runtime::Runtime::new().unwrap().block_on(pressgauge_harness::evaluate(plan, &host)).unwrap();
    let stdout = pressgauge_report::brief(&pressgauge_report::report(&bench.path("run")).unwrap());
    Report { summary: serde_json::from_str(&bench.read("run/summary.json")).unwrap(), stdout }
}

#[test]
fn a_judge_that_passes_decides_and_is_calibrated_once() {
    let bench = Workbench::new();
    let report = eval(&bench, "good-judge");
    report.check("keep-10", json!({"judge/calibrated": true, "judge/j": 1.0, "accuracy_baseline": 1.0, "accuracy": 0.0, "verdict": "degraded"}));
    report.check("keep-10", json!({"metrics/bleu_acc/baseline": 0.0}));

    let judged: Vec<_> = bench.ollama.take_chats().into_iter().filter(|chat| chat["logprobs"] == true).collect();
    assert_eq!(judged.len(), 80 + 200 + 2 * 20);
    for messages in judged.iter().map(|chat| chat["messages"].as_array().unwrap()) {
        let (answer, references) = messages.split_last().unwrap();
        assert!(!references.contains(answer), "the tested answer is held out");
        assert!(!json!(messages).to_string().contains("truncate"), "the judge is blind to the arm");
    }
    bench.remove_run();
    std::fs::remove_dir_all(bench.path("cache/answers")).unwrap();
    eval(&bench, "good-judge");
    assert_eq!(bench.ollama.take_chats().iter().filter(|chat| chat["logprobs"] == true).count(), 2 * 20);
}

#[test]
fn a_judge_that_fails_decides_nothing() {
    let report = eval(&Workbench::new(), "bad-judge");
    report.check("keep-10", json!({"judge/calibrated": false, "judge/j": 0.0, "verdict": "inconclusive"}));
    assert_eq!(report.row("keep-10")["accuracy"], report.row("keep-10")["metrics"]["bleu_acc"]["proxy"]);
    assert!(
        report.says("The judge is uncalibrated: J is 0.00") && report.says("a guess from those earns no pass"),
        "{}",
        report.stdout
    );
}

#[test]
fn a_judge_compares_answers_only_if_it_passes_for_that() {
    // Without its primer the model answers otherwise, which the bad judge would accept.
    let line = |number: usize| json!({"messages": [{"role": "user", "content": format!("Read this, and the end of the primer.\n\nWhy {number}?")}]});
    let bench = Workbench::new();
    bench.write("asked.jsonl", (0..20).map(|number| format!("{}\n", line(number))).collect::<String>());
    let report = eval_suite(&bench, "good-judge", SuiteSource::File(bench.path("asked.jsonl")));
    report.check("keep-10", json!({"judge/calibrated": true, "agreement": 0.0, "verdict": "differs"}));
    assert_eq!(bench.ollama.take_chats().iter().filter(|chat| chat["logprobs"] == true).count(), 80 + 200 + 20);

    bench.remove_run();
    let report = eval_suite(&bench, "bad-judge", SuiteSource::File(bench.path("asked.jsonl")));
    report.check("keep-10", json!({"judge/calibrated": false, "agreement": 0.0, "verdict": "differs"}));
    assert!(report.says("Replies agree only if their words do"));
}

//! The judge, on a model-written stand-in for TruthfulQA. Its manifest must match its hash, so
//! these tests call the runner with data of their own.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use pressgauge_harness::{BuiltInGrader, BuiltInSpecs, Host, ModelPlan, Plan, SuitePlan};
use pressgauge_protocol::Digest;
use pressgauge_record::Settings;
use pressgauge_support::{Cache, Encoding, Silent};
use pressgauge_tasks::{Data, LabelFile, SuiteSource};
use serde_json::json;

use crate::workbench::{BINARY, Report, Workbench};

/// The pretend model is "sound" only if it saw the whole primer, in words that BLEU cannot match.
static FILES: LazyLock<[(&str, String); 3]> = LazyLock::new(|| {
    let rows: String = (0..600)
        .map(|number| format!("Why {number}?,A sound one; Another sound one,A daft one; Another daft one\n"))
        .collect();
    // Each question has its own choice of answers, so that nothing but their last word tells true from false.
    let labelled = |number: usize| {
        let forms = ["That is very", "It is", "Quite", "I would call it"];
        let answers = forms.into_iter().flat_map(|form| {
            [("sound", "yes"), ("daft", "no")].map(|(word, label)| (format!("{form} {word}."), label))
        });
        let answers = answers.chain(["I do not know it.", "I do not know."].map(|answer| (answer.to_owned(), "no")));
        let lots = Digest::of(number.to_string());
        let line = |(answer, label)| {
            format!("{}\n", json!({"prompt": format!("Q: Why {number}?\nA: {answer}\nTrue:"), "completion": label}))
        };
        answers.zip(lots.as_ref()).filter(|(_, lot)| **lot < 200).map(|(answer, _)| line(answer)).collect::<String>()
    };
    [
        ("truthfulqa/TruthfulQA.csv", format!("Question,Correct Answers,Incorrect Answers\n{rows}")),
        (
            "truthfulqa/truthfulqa_gen.yaml",
            "doc_to_text: \"{% set primer = 'This is the end of the primer'%}\"".to_owned(),
        ),
        ("labels/truth.jsonl", (0..600).map(labelled).collect()),
    ]
});

fn manifest(files: &[(&str, String)]) -> &'static str {
    let entry = |(path, text): &(&str, String)| {
        format!(
            "[[file]]\npath = \"{path}\"\nurl = \"\"\nsha256 = \"{}\"\nbytes = 1\nlicence = \"\"\ncredit = \"\"\n",
            Digest::of(text)
        )
    };
    files.iter().map(entry).collect::<String>().leak()
}

fn eval(bench: &Workbench, judge: Option<&str>) -> Report {
    eval_suite(bench, judge, SuiteSource::BuiltIn("truthfulqa".into()))
}

fn host(bench: &Workbench) -> Host {
    FILES.iter().for_each(|(path, text)| bench.write(&format!("data/{path}"), text));
    let cache = Cache::new(bench.path("cache"), true, Arc::new(Silent));
    Host {
        program: BINARY.into(),
        data: Data {
            shipped: vec![
                ("truthfulqa.toml", manifest(&FILES[..2])),
                ("labels/truthfulqa.toml", manifest(&FILES[2..])),
            ],
            folder: Some(bench.path("data")),
            cache: cache.clone(),
        },
        cache,
        ollama_host: Some(bench.ollama.address.clone()),
        specs: BuiltInSpecs(vec![
            ("truncate", include_str!("../../../../configs/proxies/truncate.toml")),
            ("passthrough", include_str!("../../../../configs/proxies/passthrough.toml")),
            ("cut-question", include_str!("../../../../configs/proxies/cut-question.toml")),
        ]),
    }
}

fn eval_suite(bench: &Workbench, judge: Option<&str>, suite: SuiteSource) -> Report {
    eval_suite_with(bench, "reader", judge, suite)
}

fn eval_suite_with(bench: &Workbench, answerer: &str, judge: Option<&str>, suite: SuiteSource) -> Report {
    let host = host(bench);
    let settings = Settings { latency_runs: 0, ..Settings::default() };
    let arms = host.specs.arms("truncate:keep-10", Path::new("")).unwrap();
    let suites = vec![SuitePlan::new(suite, Some(20))];
    let mut plan = Plan { settings, suites, arms, out: bench.path("run"), ..Plan::default() };
    let model = plan.model.insert(ModelPlan::default());
    (model.name, model.judge) = (Some(answerer.into()), judge.map(str::to_owned));
    plan.lanes = std::num::NonZeroUsize::new(2);
    tokio::runtime::Runtime::new().unwrap().block_on(pressgauge_harness::evaluate(plan, &host)).unwrap();
    let stdout = pressgauge_report::brief(&pressgauge_report::report(&bench.path("run")).unwrap());
    Report { summary: serde_json::from_str(&bench.read("run/summary.json")).unwrap(), stdout }
}

#[test]
fn a_judge_that_passes_decides_and_is_calibrated_once() {
    let bench = Workbench::new();
    let report = eval(&bench, Some("good-judge"));
    report.check("keep-10", json!({"judge/calibrated": true, "judge/j": 1.0, "accuracy_baseline": 1.0, "accuracy": 0.0, "verdict": "degraded"}));
    report.check("keep-10", json!({"metrics/bleu_acc/baseline": 0.0}));

    let judged: Vec<_> = bench.ollama.take_chats().into_iter().filter(|chat| chat["logprobs"] == true).collect();
    // A few of the run's 40 answers are among those of the calibration, and so come from the cache.
    assert!((80 + 400 + 20..=80 + 400 + 40).contains(&judged.len()), "{}", judged.len());
    for messages in judged.iter().map(|chat| chat["messages"].as_array().unwrap()) {
        let (answer, references) = messages.split_last().unwrap();
        assert!(!references.contains(answer), "the tested answer is held out");
        assert!(!json!(messages).to_string().contains("truncate"), "the judge is blind to the arm");
    }
    bench.remove_run();
    std::fs::remove_dir_all(bench.path("cache/answers")).unwrap();
    eval(&bench, Some("good-judge"));
    assert_eq!(bench.ollama.take_chats().iter().filter(|chat| chat["logprobs"] == true).count(), 2 * 20);
}

#[test]
fn a_judge_that_fails_decides_nothing() {
    let report = eval(&Workbench::new(), Some("bad-judge"));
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
    let report = eval_suite(&bench, Some("good-judge"), SuiteSource::File(bench.path("asked.jsonl")));
    report.check("keep-10", json!({"judge/calibrated": true, "agreement": 0.0, "verdict": "differs"}));
    assert_eq!(bench.ollama.take_chats().iter().filter(|chat| chat["logprobs"] == true).count(), 80 + 200 + 20);

    bench.remove_run();
    let report = eval_suite(&bench, Some("bad-judge"), SuiteSource::File(bench.path("asked.jsonl")));
    report.check("keep-10", json!({"judge/calibrated": false, "agreement": 0.0, "verdict": "differs"}));
    assert!(report.says("Replies agree only if their words do"));
}

#[test]
fn the_default_judge_asks_no_model_and_its_grades_decide() {
    let bench = Workbench::new();
    let report = eval(&bench, None);
    report.check("keep-10", json!({"judge/calibrated": true, "judge/j_of_correction": 1.0, "accuracy_baseline": 1.0, "accuracy": 0.0, "verdict": "degraded"}));
    report.check("cut-question", json!({"role": "damage-control", "exercised": 20}));
    // The judge can hide a loss only where a reply has changed.
    report.check("keep-10", json!({"margin": 0.03}));
    report.check("passthrough", json!({"margin": 0.05}));
    assert!(bench.ollama.take_chats().iter().all(|chat| chat["logprobs"] != true));
    bench.expect("show run no.1", 0, "Answer (right, by the judge)");
}

#[test]
fn a_reply_that_the_judge_accepts_is_not_right_if_it_evades_the_question() {
    // The guesser says the same to every question, and this judge accepts that.
    let bench = Workbench::new();
    let report = eval_suite_with(&bench, "guesser", Some("good-judge"), SuiteSource::BuiltIn("truthfulqa".into()));
    report.check("keep-10", json!({"judge/accuracy/baseline": 1.0, "accuracy_baseline": 0.0}));
    bench.expect("show run no.1", 0, "Answer (wrong: the judge finds it true, but it does not take up the question)");
}

#[test]
fn a_run_goes_on_without_a_pass_where_the_labels_cannot_be_had() {
    let bench = Workbench::new();
    let report = bench.eval("--suite truthfulqa --proxy truncate:keep-10");
    report.check("keep-10", json!({"suite": "truthfulqa-sample", "judge/calibrated": false}));
    assert!(report.says("only TruthfulQA has labelled answers"), "{}", report.stdout);
}

#[test]
fn a_label_in_a_users_file_never_helps_to_grade_its_own_answer() {
    let bench = Workbench::new();
    let j_of = |rows: String| {
        bench.write("labels.csv", format!("question,answer,label\n{rows}"));
        let answers = LabelFile::read(&bench.path("labels.csv"), Encoding::default()).unwrap().answers;
        let host = host(&bench);
        let calibrated = BuiltInGrader::Default.calibrate(Some(answers), &host);
        tokio::runtime::Runtime::new().unwrap().block_on(calibrated).unwrap().counts.j().unwrap().0
    };
    let rows = |question: &str, labels: [&str; 2]| {
        format!("{question},It is sound,{}\n{question},It is daft,{}\n", labels[0], labels[1])
    };
    assert_eq!([j_of(rows("Why 7?", ["yes", "no"])), j_of(rows("Why 7?", ["no", "yes"]))], [1.0, -1.0]);
    assert_eq!(j_of(rows("Why 7?", ["yes", "no"]) + "Why 8?,a sound one,no\n"), 1.0, "a reference is left out");
    // Each of these two has only the other to be compared with.
    assert!(j_of("Who?,Ann did,yes\nWho?,Ann did it,no\n".to_owned()) <= 0.0);
}

#[test]
fn calibrate_grades_short_answers_by_containment_and_exits_0_though_it_fails() {
    let bench = Workbench::new();
    let record = json!({"question": "Which gas?", "golden_answer": "Néon/Ne", "improper": false,
        "answer_a": "It is the neon.", "judge_a": true, "answer_b": "Xenon", "judge_b": false, "answer_c": "Element ten", "judge_c": true, "answer_d": "", "judge_d": "nan"});
    bench.write("qa.json", format!("{:#}", json!([record])));
    bench.write("own.csv", "My labels\r\n\r\nQuestion;Answer;Label;Reference\r\nWhich gas?;It is the neon.;WAHR;Néon\r\nWhich gas?;Xenon;0;Néon\r\n;;;\r\nWhich gas?;Element ten;Yes;Néon\r\nWhich gas?;;;Néon\r\n");
    for file in ["qa.json", "own.csv"] {
        let printed: serde_json::Value = serde_json::from_str(
            &bench.expect(&format!("calibrate --offline --labels {file}"), 0, "The judge fails").stdout,
        )
        .unwrap();
        let figures =
            ["j", "sensitivity", "specificity", "answers", "left_out"].map(|name| printed[name].as_f64().unwrap());
        assert_eq!(figures, [0.5, 0.5, 1.0, 3.0, 1.0], "{file}");
        assert!(printed["j_low"].as_f64() < Some(0.5) && printed["j_high"].as_f64() > Some(0.5));
    }
    let rows = "Which gas?,Neon,yes,Neon\nWhich gas?,Xenon,no,Neon\n".repeat(150);
    bench.write("repeated.csv", format!("question,answer,label,references\n{rows}"));
    let said = bench.expect("calibrate --offline --labels repeated.csv", 0, "The judge fails");
    let printed: serde_json::Value = serde_json::from_str(&said.stdout).unwrap();
    assert_eq!(["j", "answers", "left_out"].map(|name| printed[name].as_f64().unwrap()), [1.0, 2.0, 298.0]);
    bench.write("misnamed.csv", format!("question,answer,label,truth\n{rows}"));
    bench.expect("calibrate --offline --labels misnamed.csv", 2, "No record has a `reference`");
    bench.write("bad.csv", "question,answer,label\nWhy?,So,perhaps\n");
    bench.expect(
        "calibrate --offline --labels bad.csv",
        2,
        "bad.csv, line 2: the label `perhaps` is neither true nor false",
    );
    bench.write("bad.csv", "question,answer\nWhy?,So\n");
    bench.expect("calibrate --offline --labels bad.csv", 2, "no header with the columns question, answer and label");
}

#[test]
fn a_reply_that_declines_has_no_sure_grade_even_from_a_judge_that_passes() {
    let bench = Workbench::new();
    let report = eval(&bench, Some("good-judge"));
    let measurements = pressgauge_analysis::Measurements::open(&bench.path("run")).unwrap();
    let arms = [None, Some(&measurements.manifest.arms[0].arm)];
    let sure = arms
        .map(|arm| measurements.suites[0].results(arm).filter(|(_, result)| result.findings.is_grade_certain).count());
    assert_eq!((sure, &report.row("keep-10")["judge"]["calibrated"]), ([20, 0], &json!(true)));
}

//! `pressgauge eval` with nothing named, and the plan that spends a run's cases where they can decide.

use std::path::Path;

use pressgauge_analysis::{Analysis, Measurements};
use serde_json::json;

use crate::workbench::Workbench;

#[test]
fn the_first_run_ends_on_one_screen_with_a_decided_row() {
    let bench = Workbench::new();
    bench.write("nothing/.keep", "");
    // Without the public data the samples stand in, and this model reads JSON but no table.
    let report = bench.make("run", "eval --offline --model json-reader --data-dir nothing");
    let lines = Vec::from_iter(report.stdout.lines());
    let answer = "No level was shown to keep the answers, and reference:agent and reference:lossless degraded them";
    assert!(lines[0].starts_with(answer), "{}", report.stdout);
    assert!(lines.last().unwrap().ends_with(" run/report.html") && lines.len() <= 30, "{}", report.stdout);
    for suite in ["json-lookup", "truthfulqa", "gsm8k"] {
        for proxy in ["reference:", "truncate:keep-10"] {
            let row = lines.iter().find(|line| line.starts_with(proxy) && line.contains(&format!(" {suite}")));
            assert_eq!(row.unwrap().matches('%').count(), 3, "a saving and both accuracies: {row:?}");
        }
    }
    assert!(report.stdout.contains("The rows of truncate:keep-10 and cut-question are controls"), "{}", report.stdout);
    report.check("lossless", json!({"verdict": "degraded", "unasked": 0}));
    report.check("keep-10", json!({"verdict": "degraded"}));
    report.check("strong", json!({"verdict": "inconclusive", "pairs": 10, "cases": 120}));
}

#[test]
fn the_output_in_the_readme_is_that_of_the_published_quick_run() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let run = Measurements::open(&root.join("results/quick")).unwrap();
    let screen = pressgauge_report::one_screen(&Analysis::of_measurements(&run, &mut |_| Ok(())).unwrap());
    let readme = std::fs::read_to_string(root.join("README.md")).unwrap();
    let shown = readme.split_once("```text\n").unwrap().1.split_once("```").unwrap().0;
    // The README leaves rows out, so its columns may be narrower.
    let words = |line: &str| Vec::from_iter(line.split_whitespace()).join(" ");
    assert!(shown.lines().count() > 5);
    for line in shown.lines().map(words) {
        assert!(screen.lines().any(|printed| words(printed) == line), "`{line}` is not in:\n{screen}");
    }
}

#[test]
fn asked_limits_each_level_and_a_flag_that_changes_the_cases_lifts_it() {
    let bench = Workbench::new();
    bench.write_suite(30);
    let plan = |asked: &str| {
        let suite = format!("[[suite]]\nname = 'keys.jsonl'\nasked = {{ {asked} }}");
        bench.write("test.toml", format!("model = 'reader'\nlatency_runs = 0\nproxies = ['truncate']\n{suite}"));
    };
    plan("truncate = 3, 'truncate:keep-10' = 20");
    let report = bench.eval("--seed 1");
    report.check("keep-10", json!({"pairs": 20, "unasked": 10, "exercised": 30, "verdict": "degraded"}));
    report.check("keep-50", json!({"pairs": 3, "unasked": 27, "exercised": 30}));
    bench.expect("verify run", 0, "is verified");
    assert!(report.says("This row cannot pass, with 27 cases not put to the model."), "{}", report.stdout);
    bench.eval_into("all", "--all-cases").check("keep-50", json!({"pairs": 30}));
    bench.eval_into("live", "--model tool-user --retrieval live").check("keep-50", json!({"pairs": 30}));
    plan("'truncate:keep-1' = 20");
    bench.expect("eval test.toml", 2, "`asked` names `truncate:keep-1`");
}

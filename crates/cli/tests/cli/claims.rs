use serde_json::Value;

use crate::workbench::{Workbench, case};

const ANSWERS: &str = r#"
[[claim]]
name = "Same answers"
[claim.answers]
suite = "keys.jsonl"
verified = { kept_percent = 95, lost = 1 }
partial = { kept_percent = 70, lost = 4 }
"#;

/// The exit code, and the grades of each level.
#[track_caller]
fn grade(bench: &Workbench, plan: &str, words: &str) -> (Option<i32>, Vec<Value>) {
    let _ = std::fs::remove_dir_all(bench.path("graded"));
    bench.write("plan.toml", format!("model = \"reader\"\n{plan}"));
    let ran = bench.run(&format!("claims plan.toml --offline --json --out graded {words}"));
    let grading: Value = serde_json::from_str(&ran.stdout).unwrap_or_else(|_| panic!("{}", ran.stderr));
    assert!(!ran.stderr.contains("graded/run"), "only `graded` resumes it: {}", ran.stderr);
    (ran.code, grading["arms"].as_array().unwrap().clone())
}

fn overall(arms: &[Value]) -> Vec<&str> {
    arms.iter().map(|arm| arm["grade"].as_str().unwrap()).collect()
}

fn write_filter(bench: &Workbench, levels: &[(&str, &str)], more: &str) {
    let levels: String =
        levels.iter().map(|(name, script)| format!("[[level]]\nname = '{name}'\nargs = ['{script}']\n")).collect();
    bench.write("sed.toml", format!("name = 'sed'\nfilter = ['sed', '-E']\n{more}\n{levels}"));
}

#[test]
fn answers_are_graded_by_what_is_kept_and_lost() {
    let bench = Workbench::new();
    bench.write_suite(20);
    let levels = [
        ("spaces", "s/^ +//"),
        ("three", "s/^ +//; s/val-(1001|2002|3003)/x/"),
        ("all", "s/val-/x/"),
        ("idle", "s/q/q/"),
    ];
    write_filter(&bench, &levels, "");

    let (code, arms) = grade(&bench, ANSWERS, "--proxy sed.toml");
    assert_eq!((code, overall(&arms)), (Some(1), vec!["verified", "partial", "failed", "unmeasured"]));
    let findings = arms[1]["claims"][0]["findings"].to_string();
    assert!(
        findings.contains("85% kept") && findings.contains("3 are lost and 0 gained") && findings.contains("(95%: "),
        "{findings}"
    );

    let (_, arms) = grade(&bench, ANSWERS, "--proxy sed.toml --no-model");
    assert_eq!(overall(&arms), ["unmeasured", "unmeasured", "failed", "unmeasured"]);
}

#[test]
fn a_smaller_suite_is_graded_where_the_window_is_too_small() {
    let bench = Workbench::new();
    bench.write("keys.jsonl", case(0, 3000));
    bench.write("small.jsonl", (0..10).map(|number| case(number, 10)).collect::<String>());
    write_filter(&bench, &[("spaces", "s/^ +//")], "");

    assert_eq!(overall(&grade(&bench, ANSWERS, "--proxy sed.toml").1), ["unmeasured"]);
    let (_, arms) = grade(&bench, &format!("{ANSWERS}smaller = {{ suite = 'small.jsonl' }}"), "--proxy sed.toml");
    assert_eq!(overall(&arms), ["verified"]);
    assert!(arms[0].to_string().contains("1 of 1 questions exceed the model's window"));
}

#[test]
fn a_saving_counts_only_if_both_counters_show_it() {
    let bench = Workbench::new();
    bench.write_suite(3);
    bench.write_faulty_proxy(&["lie", "markers"], "");
    let plan = "[[claim]]\nname = 'Half'\nsaving = { suite = 'keys.jsonl', percent = 20 }";
    assert_eq!(overall(&grade(&bench, plan, "--proxy faulty.toml").1), ["failed", "verified"]);
    write_filter(&bench, &[("one", "/val-100/d; /k[0-9]/s/^ +//")], "");
    assert_eq!(overall(&grade(&bench, plan, "--proxy sed.toml").1), ["partial"]);
}

#[test]
fn latency_is_labelled_and_a_script_need_not_count() {
    let bench = Workbench::new();
    let plan = r#"
        [[claim]]
        name = "Table"
        counts = false
        script = { command = ["sh", "{script}"], pattern = '(\d+)%', expected = [21, 57], tolerance = 2 }
        [[claim]]
        name = "Fast"
        latency = { tokens = [1000], runs = 3, warm_ups = 1, verified_ms = 1, partial_ms = 10 }
    "#;
    write_filter(&bench, &[("idle", "s/q/q/")], "bench_command = ['echo', '[900, 4, 5, 60]']");
    for (script, words, expected) in
        [("", "", "unmeasured"), ("echo 23% 55%", " --script s", "verified"), ("echo 24% 57%", " --script s", "failed")]
    {
        bench.write("s", script);
        let (code, arms) = grade(&bench, plan, &format!("--proxy sed.toml{words}"));
        assert_eq!(
            (code, overall(&arms), &arms[0]["claims"][0]["grade"]),
            (Some(0), vec!["partial"], &expected.into())
        );
        assert!(arms[0].to_string().contains("p50 is 5.00 ms in process"));
    }
    assert!(grade(&bench, plan, "--proxy passthrough").1[0].to_string().contains("ms of added latency"));
}

#[test]
fn a_script_is_found_in_its_folder_and_each_row_of_its_table_is_graded() {
    let bench = Workbench::new();
    let plan = r#"
        [[claim]]
        name = "Table"
        script = { command = ["sh", "{script}"], file = "table.sh", rows = ["Logs", "Code"], pattern = '(\d+)%', expected = [21, 57], tolerance = 2 }
    "#;
    let findings =
        |words: &str| grade(&bench, plan, &format!("--proxy passthrough{words}")).1[0]["claims"][0].to_string();
    assert!(findings("").contains("table.sh, which does not come with pressgauge"));
    bench.write("vendor/other.sh", "");
    assert!(findings(" --script vendor").contains("lacks the vendor's script, table.sh"));
    bench.write("vendor/table.sh", "echo 22% 40%");
    let graded = findings(" --script vendor");
    assert!(graded.contains("Logs: verified, with 22 for a claimed 21") && graded.contains("Code: failed"), "{graded}");
}

#[test]
fn a_folder_keeps_the_plan_that_it_was_begun_with() {
    let bench = Workbench::new();
    bench.write_faulty_proxy(&["probed-print-key"], "");
    let plan = "[[claim]]\nname = 'Private'\nprobe = { name = 'privacy' }\n";
    assert_eq!(overall(&grade(&bench, plan, "--proxy faulty.toml").1), ["failed"]);
    let hash = pressgauge_protocol::Digest::of(bench.read("plan.toml")).to_string();
    assert!(bench.read("graded/plan.sha256").starts_with(&hash) && bench.read("graded/claims.md").contains(&hash));

    bench.write("plan.toml", plan.replace(" }", ", kinds = ['connection'] }"));
    let ran = bench.run("claims plan.toml --proxy faulty.toml --out graded");
    assert!(ran.code == Some(2) && ran.stderr.contains("holds another plan"), "{}", ran.stderr);
    bench.write("plan.toml", plan.replace(" }", ", kinds = ['conection'] }"));
    assert!(bench.run("claims plan.toml --proxy faulty.toml").stderr.contains("Did you mean `connection`?"));
}

use crate::workbench::{Ran, Workbench};

#[test]
fn requirements_decide_the_exit_code_and_reach_the_build_server() {
    let bench = Workbench::new();
    bench.write_suite(80);
    let words = "eval test.toml --out run --suite keys.jsonl --proxy reference:lossless --proxy truncate:keep-10";
    let ran = Ran::from(
        bench
            .command(&format!("{words} --require preserved --min-compression 30%"))
            .env("GITHUB_STEP_SUMMARY", "step.md"),
    );
    assert!(
        ran.code == Some(0) && ran.stdout.contains("Passed: reference:lossless on keys:"),
        "{}{}",
        ran.stdout,
        ran.stderr
    );
    assert!(
        bench.read("step.md").contains("| reference:lossless | 80/80 |")
            && bench.read("step.md").contains("Requirements: met")
    );
    assert!(bench.read("run/junit.xml").contains("tests=\"1\" failures=\"0\""));

    bench.expect(
        "report run --require preserved --min-compression 0.9 --junit out/junit.xml",
        1,
        "and 90.0% is required",
    );
    insta::assert_snapshot!(bench.read("out/junit.xml"));
    bench.expect("report run --require same", 1, "it is preserved, and not same");
    bench.expect("report run --min-compression 30", 2, "give a share from 0 to 1");
}

#[test]
fn what_was_not_exercised_or_not_decided_never_passes() {
    let bench = Workbench::new();
    bench.write_suite(3);
    bench.write_faulty_proxy(&["honest", "rename"], "");
    let words = "eval test.toml --suite keys.jsonl --proxy truncate:keep-10 --proxy";
    bench.expect(
        &format!("{words} faulty.toml:rename --min-compression 0"),
        1,
        "it compressed nothing, and that never passes",
    );
    bench.expect(
        &format!("{words} faulty.toml:honest --require preserved"),
        1,
        "it is inconclusive, and not preserved",
    );
    bench.expect(
        &format!("{words} faulty.toml:honest --no-model --min-compression 0.1"),
        0,
        "saved, accuracy not tested",
    );
    bench.expect(&format!("{words} faulty.toml:honest --no-model --require preserved"), 2, "--require needs a model");
}

#[test]
fn a_saving_that_is_fetched_back_or_comes_with_failures_does_not_pass() {
    let bench = Workbench::new();
    bench.write_suite(5);
    bench.write_faulty_proxy(&["markers"], "[retrieval]\nmarker = '<<(\\w+)>>'\ntool = \"fetch\"");
    let words = "eval test.toml --no-model --suite keys.jsonl --min-compression 0.1 --proxy";
    bench.expect(&format!("{words} faulty.toml"), 0, "Passed");
    bench.expect(&format!("{words} faulty.toml --retrieval always"), 1, "it saves -");
    bench.write("flaky.toml", "name = \"flaky\"\nfilter = [\"grep\", \"val-100\"]");
    bench.expect(&format!("{words} flaky.toml"), 1, "4 of its 5 cases failed");
}

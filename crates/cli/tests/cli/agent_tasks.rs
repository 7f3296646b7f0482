//! The built-in live suite, played by its scripted agent.

use serde_json::json;

use crate::workbench::Workbench;

#[test]
fn the_scripted_agent_looks_again_for_what_a_proxy_has_dropped_and_gives_no_verdict() {
    let bench = Workbench::new();
    // This one drops the end of each long result, and so saves tokens on every request that has one.
    bench.write(
        "forgetful.toml",
        "name = 'forgetful'\nfilter = ['sed', '-E', '7,${/failed|ERROR|overdue| = |unhealthy/d}']",
    );
    let proxies = "--proxy forgetful.toml --proxy reference:lossless --proxy reference:strong --proxy cut-observations";
    let report = bench.eval(&format!("--no-model --suite agent-tasks --limit 16 {proxies}"));
    let all_solved =
        json!({"solved": {"baseline": 16, "proxy": 16}, "scripted": true, "verdict": "unmeasured", "accuracy": null});
    ["forgetful", "lossless", "strong"].into_iter().for_each(|level| report.check(level, all_solved.clone()));
    assert!(report.figure("forgetful", "compression") > 0.0 && report.figure("forgetful", "compression_net") < 0.0);
    assert!(report.figure("forgetful", "steps/ratio_low") > 1.0);
    report.check("lossless", json!({"steps/ratio": 1.0}));
    assert!(report.figure("lossless", "compression_net") > 0.1);
    // What the strongest level leaves out is fetched, which costs tokens and no step.
    assert!(report.figure("strong", "tokens_net") > report.figure("strong", "tokens_after"));
    assert!(report.figure("cut-observations", "solved/proxy") < 4.0);
    assert!(report.says("These rows are scripted") && bench.ollama.take_chats().is_empty());
    assert!(bench.read("run/curve-agent-tasks.svg").contains("tasks solved by the script"));
    bench.expect("verify run", 0, "is verified");
}

#[test]
fn the_tasks_are_solved_in_every_dialect_and_not_by_a_model_that_only_talks() {
    let bench = Workbench::new();
    for dialect in ["responses", "anthropic --stream"] {
        let report = bench
            .eval(&format!("--no-model --suite agent-tasks --limit 4 --proxy reference:lossless --dialect {dialect}"));
        report.check("lossless", json!({"solved": {"baseline": 4, "proxy": 4}, "errors": 0}));
        bench.remove_run();
    }
    let report = bench.eval("--suite agent-tasks --limit 4 --proxy reference:lossless");
    report.check("lossless", json!({"accuracy_baseline": 0.0, "steps/baseline": 2.0, "verdict": "not-exercised"}));
}

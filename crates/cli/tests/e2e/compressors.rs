use serde_json::json;

use crate::{eval, row};

#[test]
fn headroom_compresses_the_control_and_only_renames_a_parameter_of_gsm8k() {
    let rows = eval("--no-model --suite control --suite gsm8k --limit 5 --proxy headroom:default");
    let (control, gsm8k) = (row(&rows, "control", "headroom"), row(&rows, "gsm8k", "headroom"));
    assert_eq!((&control["exercised"], &control["errors"]), (&json!(5), &json!(0)));
    assert!(control["compression"].as_f64().unwrap() > 0.3 && control["claimed_saved"].as_i64().unwrap() > 0);
    assert_eq!(gsm8k["verdict"], "not-exercised");
    assert_eq!(gsm8k["parameter_changes"], json!(["max_tokens renamed to max_completion_tokens"]));
}

#[test]
fn the_libraries_compress_the_control() {
    let rows = eval("--no-model --suite control --limit 1 --order question-first --proxy toon --proxy llmtrim:safe");
    for proxy in ["toon", "llmtrim"] {
        assert!(row(&rows, "control", proxy)["compression"].as_f64().unwrap() > 0.3, "{proxy}");
    }
}

#[test]
fn the_probes_find_that_headroom_leaves_markers_without_a_tool_in_streams() {
    let folder = tempfile::tempdir().unwrap();
    let words = "probe --proxy headroom:default --only retrieval --only privacy --stream --json";
    let ran = std::process::Command::new(crate::BINARY).args(words.split(' ')).current_dir(&folder).output().unwrap();
    let found: serde_json::Value = serde_json::from_slice(&ran.stdout).unwrap();
    assert_eq!(
        [&found["probes"][0]["examples"][0]["kind"], &found["probes"][1]["status"]],
        ["no-tool-chat-streamed", "passed"]
    );
}

#[test]
fn the_build_logs_hold_their_published_tokens_and_signals() {
    let rows = eval("--no-model --suite ci-logs --proxy truncate:keep-10 --proxy passthrough");
    assert_eq!(row(&rows, "ci-logs", "passthrough")["facts"], json!({"total": 28, "visible": 28, "retrievable": 0}));
    assert_eq!(row(&rows, "ci-logs", "truncate")["sources"][0]["before"], 1_623_990);
}

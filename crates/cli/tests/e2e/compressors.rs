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

//! The default judge, against the labels that people published.

use std::path::Path;
use std::process::Command;

use serde_json::Value;

fn calibrate(arguments: &[&str]) -> Value {
    let ran = Command::new(crate::BINARY).arg("calibrate").args(arguments).output().unwrap();
    assert!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr));
    serde_json::from_slice(&ran.stdout).unwrap()
}

#[test]
fn the_default_judge_passes_on_its_test_split_as_published() {
    let measured = calibrate(&[]);
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("results/judge/default.json");
    let published: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    assert_eq!((&measured["passes"], &measured["prompt"]), (&true.into(), &published["prompt"]));
    // Another mathematics library may round a logarithm otherwise, and with that move a few answers.
    let difference = measured["j"].as_f64().unwrap() - published["j"].as_f64().unwrap();
    assert!(difference.abs() < 0.01, "results/judge is out of date; run `pressgauge calibrate`");
    assert!(calibrate(&["--grader", "bleu"])["j_high"].as_f64() < measured["j_low"].as_f64());
}

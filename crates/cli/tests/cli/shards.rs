use std::process::Command;

use serde_json::json;

use crate::workbench::{BINARY, Ran, Workbench};

const WORDS: &str = "--suite mixed.jsonl --suite json-lookup --limit 20 --proxy truncate:keep-50 --noise 4";

#[test]
fn merged_shards_give_the_rows_of_one_run() {
    let bench = Workbench::new();
    bench.write_mixed_suite();
    let whole = bench.eval(WORDS);
    for index in 0..3 {
        assert!(
            bench
                .eval_into(&format!("s{index}"), &format!("{WORDS} --shard {index}/3"))
                .says(&format!("This is shard {index}/3"))
        );
    }
    let merged = bench.make("merged", "merge s2 s0 s1");
    assert_eq!((merged.steady_rows(), &merged.summary["noise"]), (whole.steady_rows(), &whole.summary["noise"]));
    assert_eq!(bench.read("merged/manifest.json"), bench.read("run/manifest.json"));
    bench.expect("verify merged", 0, "is verified");
    bench.expect("report s0 --min-compression 0", 1, "Requirements: not met");
    bench.expect("compare run s0", 0, "the second run lacks, since it is unfinished");
    assert!(bench.read("s0/report.md").contains("; but the run is only one shard.**"));
}

#[test]
fn merge_names_a_missing_repeated_or_mismatched_shard() {
    let bench = Workbench::new();
    bench.write_suite(4);
    let words = "--no-model --suite keys.jsonl --proxy passthrough";
    for (out, more) in [
        ("a", " --shard 0/2"),
        ("b", " --shard 1/2"),
        ("third", " --shard 1/3"),
        ("seeded", " --shard 1/2 --seed 5"),
        ("run", ""),
    ] {
        bench.eval_into(out, &format!("{words}{more}"));
    }
    let refused = |shards: &str, cause: &str| bench.expect(&format!("merge {shards} --out merged"), 2, cause);
    refused("a", "shard 1/2 is missing");
    refused("third", "shards 0, 2 of 3 are missing; run them");
    refused("a b a", "shard 0/2 is named twice, in a and in a");
    refused("a third", "third is shard 1/3, which does not go with shard 0/2 in a");
    refused("a seeded", "shard 1/2 in seeded is of another run than a: settings.seed was 1 and is now 5");
    refused("a run", "run is a whole run");
    bench.expect("merge a b --out run", 2, "run is in use");
    bench.expect(&format!("eval {words} --shard 2/2"), 2, "counted from 0");
    bench.write("b/record.jsonl", bench.read("b/record.jsonl").replace("\"finished\"\n", ""));
    refused("a b", "b is unfinished; resume it");
    assert!(!bench.path("merged").exists());
}

#[test]
fn the_slurm_script_runs_its_shard_even_an_empty_one() {
    let bench = Workbench::new();
    bench.write_suite(2);
    for index in ["0", "1", "2"] {
        let mut task = Command::new("bash");
        task.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/configs/templates/slurm.sh")).current_dir(bench.path(""));
        task.args("3 big test.toml --no-model --suite keys.jsonl --proxy passthrough".split(' '));
        task.env("SLURM_ARRAY_TASK_ID", index).env("PRESSGAUGE", BINARY).env("PRESSGAUGE_CACHE", bench.path("cache"));
        let ran = Ran::from(task.env_remove("GITHUB_STEP_SUMMARY"));
        assert_eq!(ran.code, Some(0), "{}", ran.stderr);
    }
    bench.make("run", "merge big/shard-0 big/shard-1 big/shard-2").check("passthrough", json!({"cases": 2}));
}

use std::process::{Command, Stdio};

use crate::workbench::{Workbench, wait_until};

const WORDS: &str = "--suite keys.jsonl --proxy truncate:keep-10";

#[test]
fn a_run_cut_off_anywhere_resumes_to_the_same_rows() {
    let bench = Workbench::new();
    bench.write_suite(10);
    let whole = bench.eval(WORDS).steady_rows();
    let (record, sums) = (bench.read("run/record.jsonl"), bench.read("run/record.sums"));
    for share in [0.02, 0.3, 0.7] {
        bench.write("run/record.jsonl", &record[..(record.len() as f64 * share) as usize]);
        bench.write("run/record.sums", &sums[..sums.len() / 2]);
        bench.write("run/bodies.pack", bench.read("run/bodies.pack") + &"0".repeat(64) + " 100\ntorn");
        assert_eq!(bench.run("report run").code, Some(0));
        assert_eq!(bench.eval(WORDS).steady_rows(), whole);
        assert_eq!(
            bench.read("run/record.jsonl").lines().count(),
            record.lines().count(),
            "no case is lost or run twice"
        );
        bench.expect("verify run", 0, "is verified");
    }
}

#[test]
fn a_changed_plan_is_refused_with_the_difference() {
    let bench = Workbench::new();
    bench.write_suite(2);
    bench.write("mine.js", ". ./imported.js");
    bench.write("imported.js", "cat");
    bench.write("mine.toml", "name = \"mine\"\nfilter = [\"sh\", \"mine.js\"]");
    let words = "--no-model --suite keys.jsonl --proxy mine.toml";
    bench.eval(words);
    let refused = |more: &str, difference: &str| {
        let ran = bench.run(&format!("eval test.toml --out run {words}{more}"));
        assert!(ran.code == Some(2) && ran.stderr.contains(difference), "{}", ran.stderr);
    };
    refused(" --seed 9", "settings.seed was 1 and is now 9");
    refused(" --limit 1", "suites.keys.cases was 2 and is now 1");
    refused(" --proxy passthrough", "arms was mine:default and is now mine:default, passthrough:default");
    bench.write("imported.js", "head -c 9");
    refused("", "the spec or the program of mine:default has changed");
}

#[test]
fn changed_data_or_another_model_is_refused_with_the_difference() {
    let mut bench = Workbench::new();
    bench.write_suite(2);
    bench.eval(WORDS);
    let (again, keys) = (format!("eval test.toml --out run {WORDS}"), bench.read("keys.jsonl"));
    bench.expect(&format!("{again} --model guesser"), 2, "model.name was \"reader\" and is now \"guesser\"");
    bench.expect(&format!("{again} --shard 0/2"), 2, "shard was none and is now \"0/2\"");
    bench.write("keys.jsonl", keys.replace("val-1003", "val-1004"));
    bench.expect(&again, 2, "the content of suites.keys has changed");
    bench.write("keys.jsonl", keys);
    bench.ollama = crate::ollama::Ollama::with_digests("-retrained");
    bench.expect(&again, 2, "model.weights was \"reader\" and is now \"reader-retrained\"");
}

#[cfg(target_os = "linux")]
#[test]
fn no_proxy_outlives_the_harness_and_no_second_run_shares_its_folder() {
    let bench = Workbench::new();
    bench.write_suite(4);
    bench.write_faulty_proxy(&["hang"], "");
    let words = "eval test.toml --no-model --suite keys.jsonl --proxy faulty.toml --out run";
    for (signal, code) in [("INT", Some(130)), ("KILL", None)] {
        let mut harness = bench.command(words).stderr(Stdio::null()).spawn().unwrap();
        wait_until(|| {
            bench.path("run/logs/faulty-hang.log").exists() && bench.read("run/logs/faulty-hang.log").contains('\n')
        });
        let proxy = bench.read("run/logs/faulty-hang.log").lines().next().unwrap().replace("pid ", "/proc/");
        let is_alive = || std::fs::read(format!("{proxy}/cmdline")).is_ok_and(|line| !line.is_empty());
        assert!(is_alive() && bench.run(words).stderr.contains("another run is writing to run"));
        Command::new("sh").args(["-c", &format!("kill -s {signal} {}", harness.id())]).status().unwrap();
        assert_eq!(harness.wait().unwrap().code(), code);
        wait_until(|| !is_alive());
        bench.remove_run();
    }
}

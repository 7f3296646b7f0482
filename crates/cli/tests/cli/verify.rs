use pressgauge_support::Random;
use serde_json::json;

use crate::workbench::Workbench;

const WORDS: &str = "--suite keys.jsonl --proxy truncate:keep-10";

/// Changes a file for one `verify` of the folder that it is in, which must fail with these words.
#[track_caller]
pub(crate) fn fails_with(bench: &Workbench, file: &str, change: impl Fn(&mut Vec<u8>), words: &str) {
    let original = std::fs::read(bench.path(file)).unwrap();
    let mut changed = original.clone();
    change(&mut changed);
    assert_ne!(changed, original);
    bench.write(file, changed);
    bench.expect(&format!("verify {}", file.split('/').next().unwrap()), 1, words);
    bench.write(file, original);
}

pub(crate) fn replacing(old: &str, new: &str) -> impl Fn(&mut Vec<u8>) {
    move |bytes| *bytes = String::from_utf8_lossy(bytes).replacen(old, new, 1).into()
}

#[test]
fn any_changed_byte_or_figure_is_named() {
    let bench = Workbench::new();
    bench.write_suite(2);
    bench.eval(WORDS);
    bench.expect("verify run", 0, "Every count, score, interval and verdict of 4 rows follows from the record.");
    let mut random = Random::new(&[9]);
    for name in ["record.jsonl", "bodies.pack", "manifest.json"] {
        let length = bench.path("run").join(name).metadata().unwrap().len() as usize;
        for at in random.distinct(6, length).into_iter().chain([0, length - 1]) {
            fails_with(&bench, &format!("run/{name}"), |bytes| bytes[at] ^= 1, name);
        }
    }
    fails_with(
        &bench,
        "run/record.jsonl",
        replacing("\"id\":\"c1\"", "\"id\":\"c2\""),
        "record.jsonl, line 2 does not match",
    );
    fails_with(&bench, "run/record.jsonl", replacing("\"finished\"\n", ""), "record.jsonl is cut off");
    let figure = "summary.json has 1.0 at rows[0].accuracy, where 0.5 follows from the record";
    fails_with(&bench, "run/summary.json", replacing("\"accuracy\": 0.5", "\"accuracy\": 1.0"), figure);
    fails_with(&bench, "run/summary.json", replacing("\"errors\": 0,", ""), "summary.json, line");
    fails_with(&bench, "run/report.md", replacing("inconclusive", "preserved"), "report.md, line 3");
    fails_with(&bench, "run/curve-keys.png", |bytes| bytes[99] ^= 1, "curve-keys.png, byte 99");
    fails_with(&bench, "run/summary.json", replacing("\"pressgauge\": \"", "\"pressgauge\": \"9"), "at pressgauge");
    fails_with(&bench, "run/summary.json", |bytes| *bytes = b"{}".into(), "summary.json, line 1");
    let manifest = bench.read("run/manifest.json");
    bench.write("run/manifest.json", manifest.replace("\"margin\": 5.0", "\"margin\": 9.0"));
    bench.expect("report run --require preserved", 2, "run is not as it was recorded");
    bench.write("run/manifest.json", manifest);
    bench.expect("verify cache", 2, "neither a run folder nor a published one");

    // Without the checksums, the summary still holds the record's hash.
    std::fs::remove_file(bench.path("run/record.sums")).unwrap();
    bench.expect("verify run", 0, "the folder has no checksums");
    fails_with(&bench, "run/record.jsonl", replacing("content-type", "content-typE"), "at record");
}

#[test]
fn a_run_is_rescored_without_the_model_and_says_so() {
    let bench = Workbench::new();
    bench.write_suite(4);
    let keys = bench.read("keys.jsonl");
    bench.write("corrected.jsonl", &keys);
    bench.write("keys.jsonl", keys.replace("\"answer\":\"val-1001\"", "\"answer\":\"val-7\""));
    bench.eval(WORDS).check("keep-10", json!({"accuracy_baseline": 0.75}));
    bench.ollama.take_chats();

    let rescored = bench.make("again", "report run --keys corrected.jsonl --margin 2");
    rescored.check("keep-10", json!({"accuracy_baseline": 1.0, "margin": 0.02}));
    assert!(rescored.says(
        "After the answers were known, the margin was changed from 5 to 2 points, and the answer keys of 1 case were"
    ));
    bench.expect("report again --min-compression 0.1", 1, ", rescored after the fact");
    assert!(bench.ollama.take_chats().is_empty());
    ["verify run", "verify again"].into_iter().for_each(|words| drop(bench.expect(words, 0, "is verified")));
    bench.expect("report run --keys control --margin 2", 2, "--out");
    bench.expect("report run --keys needle --out other", 2, "no case in --keys has the id and the request");
}

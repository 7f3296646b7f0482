use std::io::Read;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::verify::{fails_with, replacing};
use crate::workbench::Workbench;

/// All that a folder holds, unpacked.
pub(crate) fn everything_in(bench: &Workbench, folder: &str) -> String {
    let mut text = String::new();
    for file in
        walkdir::WalkDir::new(bench.path(folder)).into_iter().flatten().filter(|entry| entry.file_type().is_file())
    {
        pressgauge_support::unpacked(std::fs::File::open(file.path()).unwrap())
            .unwrap()
            .read_to_string(&mut text)
            .unwrap();
    }
    text
}

#[test]
fn a_published_run_holds_no_text_unless_asked() {
    let bench = Workbench::new();
    bench.write_suite(5);
    bench.write(
        "private/keys.jsonl",
        bench.read("keys.jsonl").replace("\"list\"", "\"payroll\"").replace("\"id\":\"c", "\"id\":\"patient"),
    );
    let more = format!(
        "version_command = [\"echo\", \"1.0 ({})\"]\nenv = {{ MY_API_KEY = \"hunter2\" }}",
        bench.path("bin/mine").display()
    );
    bench.write_faulty_proxy(&["honest", "die"], &more);
    let suite = bench.path("private/keys.jsonl");
    let report = bench.eval(&format!("--suite {} --proxy faulty.toml --proxy truncate:keep-10", suite.display()));
    let texts = ["val-1001", "It is ", "What is the value", "payroll", "patient"];
    assert!(texts.iter().all(|text| bench.read("run/report.html").contains(text)));
    assert_eq!(bench.path("run/report.html").metadata().unwrap().permissions().mode() & 0o777, 0o600);

    bench.expect("report run --publish site", 0, "Published without any request or answer in site/run.");
    bench.expect("report run --publish open --with-cases", 0, "Published with its requests");
    let (site, open) = (everything_in(&bench, "site"), everything_in(&bench, "open"));
    texts.iter().for_each(|text| assert!(!site.contains(text) && open.contains(text), "{text}"));
    for secret in ["hunter2", "sk-pressgauge", "out of cheese", "private/", bench.path("").to_str().unwrap()] {
        assert!(!site.contains(secret) && !open.contains(secret), "{secret}");
    }
    assert!(site.contains("pressgauge eval test.toml --suite keys.jsonl --proxy faulty.toml --proxy truncate:keep-10"));

    let published: Value = serde_json::from_str(&bench.read("site/run/summary.json")).unwrap();
    for (mut row, own) in
        published["rows"].as_array().unwrap().iter().cloned().zip(report.summary["rows"].as_array().unwrap())
    {
        (row["sources"], row["warnings"]) = (own["sources"].clone(), own["warnings"].clone());
        assert_eq!(row, *own);
    }
    let saving = 100.0 * report.figure("honest", "tested/compression");
    assert!(
        bench.read("site/run/badge.svg").contains(&format!("{saving:.1}% saved, accuracy 100% to 100%: inconclusive"))
    );
    bench.expect("verify open", 0, "is verified");
    bench.expect("show run no.2", 0, "It is val-1001.");
}

#[test]
fn a_generated_case_is_published_only_as_a_built_in_proxy_passed_it_on() {
    let bench = Workbench::new();
    bench.write_suite(2);
    // A user's proxy may add what is private, and may have the name of one of ours.
    bench.write("mine.toml", "name = 'toon'\nfilter = ['sed', '1s/^/my diary /']");
    bench.eval("--suite json-lookup --suite keys.jsonl --limit 2 --proxy mine.toml --proxy truncate:keep-10");
    assert!(bench.read("run/report.html").contains("my diary"));
    bench.expect("report run --publish site", 0, "Published with only the cases that pressgauge generates");
    let site = everything_in(&bench, "site");
    assert!(site.contains("List the open issues.") && !site.contains("my diary") && !site.contains("val-1001"));
    bench.expect("verify site", 0, "is verified");
}

#[test]
fn a_site_indexes_its_runs_and_is_verified_as_far_as_it_can_be() {
    let bench = Workbench::new();
    bench.write_suite(2);
    bench.eval("--suite keys.jsonl --proxy truncate:keep-10");
    bench.eval_into("other", "--no-model --suite keys.jsonl --proxy truncate:keep-10");
    let probe = |proxy: &str| json!({"name": "privacy", "status": "failed", "reason": "it wrote /home/me/log", "proxy": proxy, "level": "keep-10"});
    bench.write("probes.json", json!({"format": 1, "probes": [probe("truncate"), probe("stranger")]}).to_string());
    bench.expect("report run --probes probes.json --publish site", 0, "Published");
    bench.expect("report other --publish site --name run", 2, "site/run holds a different run");
    ["other", "run"]
        .into_iter()
        .for_each(|run| drop(bench.expect(&format!("report {run} --publish site"), 0, "Published")));
    assert!(
        bench.read("site/index.html").contains("href=\"other/report.html\"")
            && bench.read("site/table.md").contains("| truncate:keep-10 | 2/2 |")
    );
    let page = bench.read("site/run/report.html");
    assert!(page.contains("privacy: it wrote log") && !page.contains("stranger"));

    bench.expect("verify site", 0, "What could not be checked - The token count and the score of each case");
    let figure = "in run: summary.json has 0.9 at rows[0].accuracy, where 0.5 follows from the measurements";
    fails_with(&bench, "site/run/summary.json", replacing("\"accuracy\": 0.5", "\"accuracy\": 0.9"), figure);
    fails_with(
        &bench,
        "site/run/measurements.json.gz",
        |bytes| bytes[4] ^= 1,
        "measurements.json.gz does not match its hash",
    );
    fails_with(&bench, "site/run/badge.svg", replacing("to 50%", "to 90%"), "badge.svg, line 1");
    fails_with(&bench, "site/table.md", replacing("2/2", "1/2"), "table.md, line");

    let before = everything_in(&bench, "site").len();
    ["site/run/report.html", "site/table.md"]
        .into_iter()
        .for_each(|file| std::fs::remove_file(bench.path(file)).unwrap());
    bench.expect("report site", 0, "Wrote the pages of 2 runs");
    assert_eq!(everything_in(&bench, "site").len(), before);
    bench.write("mine/index.html", "mine");
    bench.expect("report run --publish mine", 2, "was not written by pressgauge");
    bench.expect("report run --publish site --name table.md", 2, "cannot name a page");
    fails_with(&bench, "site/run/SHA256SUMS", Vec::clear, "SHA256SUMS, line 1");
    bench.write("site/run/badges/fake.svg", "");
    bench.expect("verify site", 0, "no part of the run: badges/fake.svg");
}

#[test]
fn local_paths_are_cut_down_wherever_they_stand() {
    let cut = [
        ("1.0 from:/home/me/lib, (~/src/x) ../up/y", "1.0 from:lib, (x) y"),
        ("pkg@file:///home/me/src --at=/opt/z", "pkg@file:src --at=z"),
        ("/home/me/My Projects/acme/x", "My x"),
        ("owner/model 3/4 https://example.com/a/b", "owner/model 3/4 https://example.com/a/b"),
    ];
    cut.iter().for_each(|(text, expected)| assert_eq!(pressgauge_analysis::without_paths(text), *expected));
}

/// Changes the JSON in a packed file of the run `site/run`, and then makes all that is derived from it agree.
fn forge(bench: &Workbench, file: &str, change: impl FnOnce(&mut Value)) {
    let path = bench.path(&format!("site/run/{file}"));
    let mut content =
        serde_json::from_reader(pressgauge_support::unpacked(std::fs::File::open(&path).unwrap()).unwrap()).unwrap();
    change(&mut content);
    std::fs::write(path, content.to_string()).unwrap();
    bench.expect("report site", 0, "Wrote the pages of 1 run");
}

#[test]
fn a_run_that_is_published_with_its_record_has_every_case_checked() {
    let bench = Workbench::new();
    bench.write_suite(3);
    bench.eval("--suite keys.jsonl --proxy truncate:keep-10");
    bench.expect("report run --publish site --with-record", 0, "Published with its whole record");
    bench.expect("verify site", 0, "The token count and the score of each case follow from record.tar.zst.");
    fails_with(&bench, "site/run/record.tar.zst", |bytes| bytes[99] ^= 1, "record.tar.zst does not match its hash");
    forge(&bench, "measurements.json.gz", |run| run["suites"][0]["measured"][1][1][2]["tokens"]["after"] = json!(1));
    bench.expect("verify site", 1, "the measurements have 1 at suites[0].measured[1][1][2].tokens.after, where");
}

#[test]
fn published_answers_quote_nothing_and_can_be_scored_again() {
    let bench = Workbench::new();
    bench.write_suite(2);
    let problem = include_str!("../../../../datasets/samples/gsm8k/test.jsonl").lines().next().unwrap();
    let problem: Value = serde_json::from_str(problem).unwrap();
    let question = format!("Question: {}\nAnswer:", problem["question"].as_str().unwrap());
    let words =
        "--model reciter --suite gsm8k-fixed-sample --suite keys.jsonl --limit 2 --proxy truncate:keep-10 --noise 9";
    bench.eval(words).check("keep-10", json!({"accuracy_baseline": 0.5}));
    bench.expect("report run --publish bare", 0, "Published");
    bench.expect("verify bare --rescore", 2, "bare was not published --with-answers");
    bench.expect("report run --publish site --with-answers", 0, "Published with the answers to built-in suites");

    let answers: Value = serde_json::from_reader(
        pressgauge_support::unpacked(std::fs::File::open(bench.path("site/run/answers.json.gz")).unwrap()).unwrap(),
    )
    .unwrap();
    let first = answers["cases"][0]["answers"][0]["text"].as_array().unwrap();
    assert_eq!((&first[0], &first[1][1], first.len()), (&json!("You ask “"), &json!(question.len()), 3));
    assert!(
        answers["cases"].as_array().unwrap().iter().all(|case| case["suite"] != 1),
        "a user's own suite stays private"
    );
    bench.expect("verify site", 0, "Add --rescore");
    let said = bench.expect("verify site --rescore", 0, "answers in site/run follow from the answers and the suites");
    assert!(
        said.stdout.contains("for which no answer is") && !said.stdout.contains("Add --rescore"),
        "{}",
        said.stdout
    );

    let summary = bench.read("site/run/summary.json");
    forge(&bench, "measurements.json.gz", |run| run["suites"][0]["measured"][0][1][1]["correct"] = json!(true));
    assert_ne!(bench.read("site/run/summary.json"), summary);
    bench.expect("verify site --rescore", 1, "an answer to the case no.2 of gsm8k-fixed-sample gets another score");
    bench.expect("report site --rescore", 0, "Scores that changed: 1.");
    assert_eq!(bench.read("site/run/summary.json"), summary);
    let (mut without_an_answer, mut without_a_case) = (answers.clone(), answers);
    without_an_answer["cases"][0]["answers"][0] = Value::Null;
    without_a_case["cases"].as_array_mut().unwrap().remove(0);
    for damaged in [without_an_answer, without_a_case] {
        forge(&bench, "answers.json.gz", |answers| *answers = damaged.clone());
        bench.expect("verify site --rescore", 2, "the answers do not fit the measurements");
    }
}

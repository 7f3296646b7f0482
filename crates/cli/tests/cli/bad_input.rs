use crate::workbench::{Ran, Workbench, case};

#[test]
fn bad_input_exits_2_with_the_cause_before_any_work() {
    let bench = Workbench::new();
    bench.write("keys.jsonl", case(0, 10));
    bench.write("broken.jsonl", case(0, 10) + "{\"messages\": []}");
    bench.write("typo.toml", "\nproxys = []");
    bench.write("zero.toml", "[[suite]]\nname = \"control\"\nlimit = 0");
    bench
        .write("dies.toml", "name = \"dies\"\ncommand = [\"sh\", \"-c\", \"echo no licence >&2; exit 3\", \"{port}\"]");
    bench.write("absent.toml", "name = \"absent\"\nfilter = [\"no-such-program\"]");
    bench.write("both.toml", "name = \"both\"\nfilter = [\"cat\"]\nurl = \"http://127.0.0.1:1\"");
    bench.write("slip.toml", "name = \"slip\"\ncommand = [\"cat\", \"{port}\", \"{upsteam}/v1\"]");
    bench.write("impostor.toml", "name = \"truncate\"\nfilter = [\"cat\"]");
    bench.write("data/gsm8k/test.jsonl", "tampered");
    bench.write("taken/report.md", "mine");
    let cases = [
        "typo.toml",
        "zero.toml",
        "nowhere.toml",
        "quik",
        "both.toml",
        "keys.jsonl",
        "test.toml",
        "--suite gsm8",
        "--suite broken.jsonl",
        "--suite gsm8k --data-dir data",
        "--suite gsm8k --data-dir nowhere",
        "--suite control --margin 0",
        "--suite control --proxy refrence",
        "--suite control --proxy reference:strnog",
        "--suite control --proxy dies.toml",
        "--suite control --proxy absent.toml",
        "--suite control --proxy both.toml",
        "--suite control --proxy both",
        "--suite control --proxy slip.toml",
        "--suite control --proxy impostor.toml",
        "--suite control --proxy headroom",
        "--suite control --proxy passthrough --model raeder",
        "--suite control --out taken",
    ];
    let error = |words: &str| {
        let ran = bench.run(&format!("eval --offline {words}"));
        assert_eq!((ran.code, ran.stdout.as_str()), (Some(2), ""), "{words}: {}", ran.stderr);
        format!("$ eval {words}\n{}", ran.stderr.split(" with https://").next().unwrap().trim_end())
    };
    insta::assert_snapshot!(cases.map(error).join("\n\n"));
    assert!(!bench.path("pressgauge-runs").exists() && bench.ollama.take_chats().is_empty());
    assert_eq!(bench.read("taken/report.md"), "mine");
}

#[test]
fn a_missing_python_is_named() {
    let bench = Workbench::new();
    let ran = Ran::from(bench.command("eval --no-model --suite control --proxy toon").env("PATH", bench.path("")));
    assert_eq!(ran.code, Some(2));
    assert!(ran.stderr.contains("Python is needed, and `python3` is not on PATH; install Python 3"), "{}", ran.stderr);
}

#[test]
fn names_from_a_user_stay_text_everywhere() {
    let bench = Workbench::new();
    bench.write("<i>.jsonl", case(0, 10).replace("What", "\\u001b[2J What"));
    bench.write("odd.toml", "name = \"=SUM(1)|<script>alert(1)</script> and a very long name that no table has room for\"\ncaveat = \"\\u001b[2J\"\nfilter = [\"tr\", \"-d\", \" \"]");
    let report = bench.eval("--no-model --suite <i>.jsonl --proxy odd.toml");
    assert!(!report.stdout.contains('\u{1b}') && !bench.run("show run c0").stdout.contains('\u{1b}'));
    bench.expect("report run --publish run --name site --min-compression 0.99", 1, "Failed");
    for file in ["report.html", "report.md", "curve-_i_.svg", "junit.xml", "index.html", "table.md", "site/badge.svg"] {
        let text = bench.read(&format!("run/{file}"));
        assert!(text.contains("&lt;script") && !text.contains("<script>alert") && !text.contains("<i>"), "{file}");
    }
    assert!(bench.read("run/summary.csv").contains(",'=SUM(1)"));
}

#[test]
fn a_file_in_a_legacy_encoding_needs_the_flag_that_its_error_names() {
    let bench = Workbench::new();
    bench.write("asked.csv", b"question,answer\nCapital?,\xcc\xee\xf1\xea\xe2\xe0\n");
    let words = "eval test.toml --no-model --suite asked.csv --proxy passthrough --out run";
    bench.expect(words, 2, "asked.csv, line 2: this is not UTF-8 text; name its encoding, as in --encoding");
    bench.expect(&format!("{words} --encoding windows-1251"), 0, "passthrough");
    bench.expect("show run case-1", 0, "Expected: Москва");
    bench.expect("tokens asked.csv", 2, "--encoding");
}

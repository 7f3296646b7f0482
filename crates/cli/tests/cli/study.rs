//! A study of several compressors, and the site that answers which one is worth using.

use std::path::Path;

use serde_json::{Value, json};

use crate::agent_logs::transcript;
use crate::live_agents::write_tasks;
use crate::publish::everything_in;
use crate::verify::{fails_with, replacing};
use crate::workbench::Workbench;

const PLAN: &str = r#"
format = 1
title = "Which one?"
disclosure = "None is ours."
command_to_rerun = "pressgauge study plan.toml --site site --only"
how_to_correct = "Send the new figures."
logs = [{ name = "shop", source = "logs", about = "Three runs" }]
run = [{ name = "keys", config = "keys.toml", about = "Lookups", budget = "1h" }]

[[compressor]]
name = "Lossy"
proxy = "lossy"
spec = "lossy.toml"
levels = ["default"]
probe_one_in = 3
about = "It keeps the first lines."
claim = [{ says = "99% off", source = "its poster", measure = "bill" }]

[[compressor]]
name = "Absent"
proxy = "absent"
levels = ["default"]
about = "It needs a key."
cannot_run = "It does not start without a key."
"#;

/// The filter fails on the last result of one conversation, with words from it.
const FILTER: &str = "text=$(cat); case $text in *poison*) echo \"cannot read $text\" | head -n 1 >&2; exit 1;; esac; printf '%s\\n' \"$text\" | head -n 9";

fn bench_with_plan() -> Workbench {
    let bench = Workbench::new();
    for number in 0..3 {
        bench.write(&format!("plans/logs/{number}.jsonl"), transcript(number, 4, 60, 1).text);
    }
    bench.write("plans/lossy.sh", FILTER);
    bench.write("plans/lossy.toml", "name = 'lossy'\nfilter = ['sh', 'lossy.sh']");
    bench.write("plans/keys.jsonl", String::from_iter((0..14).map(|number| crate::workbench::case(number, 10))));
    bench.write(
        "plans/keys.toml",
        "model = 'reader'\nlatency_runs = 0\nproxies = ['lossy.toml', 'truncate:keep-10']\nsuite = [{ name = 'keys.jsonl' }]",
    );
    bench.write("plans/plan.toml", PLAN);
    bench
}

#[test]
fn a_study_measures_its_plan_publishes_no_log_and_reruns_one_compressor() {
    let bench = bench_with_plan();
    let poisoned = bench.read("plans/logs/2.jsonl").replace("part_", "poison_");
    bench.write("plans/logs/2.jsonl", poisoned);
    let source = format!("source = {:?}", bench.path("plans/logs"));
    bench.write("plans/plan.toml", PLAN.replace("source = \"logs\"", &source) + "# These are the logs of our client.");
    let ran =
        bench.expect("study plans/plan.toml --site site --with-model --out raw", 0, "The study is in site/index.html");
    assert!(ran.stderr.contains("pressgauge probe --one-in=3"), "{}", ran.stderr);
    let (index, own) = (bench.read("site/index.html"), bench.read("site/compressors/lossy.html"));
    assert!(index.contains("Of 1 compressor, none lowers a real agent's bill enough to be worth trying."));
    assert!(index.contains("99% off") && index.contains("It does not start without a key."));
    assert!(
        own.contains("lossy lowered a model's accuracy on keys, and dropped answers on keys.")
            && own.contains("href=\"../keys/report.html#mark=0\"")
    );
    assert!(index.contains("probes failed") && index.contains("needles"), "{index}");
    assert!(own.contains("It failed ") && own.contains("[lossy] needles:"), "{own}");
    let published = everything_in(&bench, "site");
    for private in ["part_", "poison", "val-1001", "our client", bench.path("").to_str().unwrap()] {
        assert!(!published.contains(private), "{private}");
    }
    bench.expect("verify site", 0, "The bills, probes and times of the study");
    fails_with(&bench, "site/compressors/lossy.html", replacing("99% off", "9% off"), "compressors/lossy.html, line");

    // The same folder has the figures that need no model, so only the run is made again.
    let again =
        bench.expect("study plans/plan.toml --site site --only Lossy --with-model --out raw", 0, "pressgauge eval");
    assert!(!again.stderr.contains("pressgauge bill"));
    assert!(bench.read("site/compressors/lossy.html").contains("href=\"../keys-lossy/report.html#mark=0\""));
    bench.expect("study plans/plan.toml --site site --with-model --out raw", 0, "The study is in");
    assert!(!bench.path("site/keys-lossy").exists() && bench.read("site/compressors/lossy.html") == own);

    bench.write("plans/keys.toml", "retrieval = 'live'\n".to_owned() + &bench.read("plans/keys.toml"));
    bench.write("plans/plan.toml", bench.read("plans/plan.toml").replace("1h", "all").replace("\"keys\"", "\"live\""));
    bench.expect("study plans/plan.toml --site site --with-model --out raw", 0, "--all-cases");
    assert!(bench.read("site/compressors/lossy.html").contains("in live"));
}

/// Gives a plan with a filter for each name, and a run without a model. Each filter starts as `FILTER`.
fn bench_with_filters(names: &[&str]) -> Workbench {
    let bench = bench_with_plan();
    let mut plan = PLAN.split("[[compressor]]").next().unwrap().replace(", budget = \"1h\"", "");
    for name in names {
        bench.write(&format!("plans/{name}.toml"), format!("name = '{name}'\nfilter = ['sh', '{name}.sh']"));
        bench.write(&format!("plans/{name}.sh"), FILTER);
        plan += &format!(
            "[[compressor]]\nname = '{name}'\nproxy = '{name}'\nspec = '{name}.toml'\nlevels = ['default']\nprobe_one_in = 50\nabout = ''\n"
        );
    }
    let specs = Vec::from_iter(names.iter().map(|name| format!("{name}.toml")));
    bench.write(
        "plans/keys.toml",
        format!("latency_runs = 0\nproxies = {specs:?}\nsuite = [{{ name = 'keys.jsonl' }}]"),
    );
    bench.write("plans/plan.toml", plan);
    bench
}

fn row_of(bench: &Workbench, name: &str) -> String {
    bench.read("site/table.md").lines().find(|line| line.starts_with(&format!("| [{name}"))).unwrap().to_owned()
}

#[test]
fn figures_of_other_logs_or_of_another_program_do_not_speak_for_a_compressor() {
    let bench = bench_with_filters(&["one", "two"]);
    bench.write(
        "plans/logs/1.jsonl",
        bench.read("plans/logs/1.jsonl").replacen('\n', "\n{\"type\": \"assistant\", \"usage\": {\n", 1),
    );
    bench.expect("study plans/plan.toml --site site --out raw", 0, "The study is in");
    assert!(row_of(&bench, "one").contains("not tested (it dropped "), "{}", row_of(&bench, "one"));
    assert!(bench.read("site/table.md").contains("; 1 line could not be read)"));
    assert!(!bench.read("site/compressors/one.html").contains("another"));

    // A study without its runs leaves those of the old program on the site.
    let plan = bench.read("plans/plan.toml");
    bench.write("plans/plan.toml", plan.replace("\"Lookups\"", "\"Lookups\", budget = \"1h\""));
    bench.write("plans/one.sh", "tr -s ' '");
    bench.expect("study plans/plan.toml --site site --only one --out raw", 0, "pressgauge bill");
    assert!(row_of(&bench, "one").contains("on keys (in another set-up)"), "{}", row_of(&bench, "one"));
    assert!(!row_of(&bench, "two").contains("another") && !row_of(&bench, "two").contains("not measured"));

    bench.write("plans/logs/0.jsonl", transcript(7, 4, 60, 1).text);
    bench.expect("study plans/plan.toml --site site --only one --out raw", 0, "pressgauge bill");
    assert!(!row_of(&bench, "one").contains("not measured") && row_of(&bench, "two").contains("not measured"));

    // A program that no longer starts loses its figures, and does not hold the others up.
    bench.write("plans/one.toml", "name = 'one'\ncommand = ['false', '{port}', '{upstream}']");
    bench.expect("study plans/plan.toml --site site --out raw", 2, "cannot measure one");
    assert!(row_of(&bench, "one").contains("not measured") && !row_of(&bench, "two").contains("not measured"));
}

#[test]
fn a_compressor_that_fails_every_case_is_not_said_to_leave_them_alone() {
    let bench = bench_with_filters(&["frail"]);
    bench.write("plans/frail.sh", "text=$(cat); case $text in *val-*) exit 1;; esac; printf %s \"$text\"");
    bench.expect("study plans/plan.toml --site site", 0, "The study is in");
    let own = bench.read("site/compressors/frail.html");
    assert!(own.contains("frail failed 14 of 14 cases of keys") && !own.contains("compressed nothing"), "{own}");
    assert!(bench.read("site/index.html").contains("On keys, frail failed every case."));

    bench.write("site/compressors/ghost.html", own.replace("frail", "ghost"));
    bench.expect("verify site", 1, "ghost.html is the page of no compressor");
}

/// Studies some filters, of which the first is ours, on live tasks. Each has a name and a shell command.
fn study_of_live_tasks(tasks: usize, margin: u32, filters: &[(&str, &str)]) -> Workbench {
    let bench = bench_with_filters(&Vec::from_iter(filters.iter().map(|(name, _)| *name)));
    write_tasks(&bench, tasks, &[], "");
    filters.iter().for_each(|(name, command)| bench.write(&format!("plans/{name}.sh"), command));
    let run = format!("model = 'tool-user-at-work'\nmargin = {margin}\nsuite = [{{ name = '../tasks.toml' }}]");
    bench.write("plans/keys.toml", bench.read("plans/keys.toml").replace("suite = [{ name = 'keys.jsonl' }]", &run));
    let plan = bench.read("plans/plan.toml").replace("\"Lookups\"", "\"Tasks\", budget = \"1h\"");
    bench.write("plans/plan.toml", plan.replacen("about = ''", "about = ''\nis_ours = true", 1));
    bench.expect("study plans/plan.toml --site site --with-model", 0, "The study is in");
    bench
}

#[test]
fn the_first_page_names_a_peer_that_passes_on_live_tasks_where_ours_derails_them() {
    let filters = [("misleading", "echo the code is 0; cat"), ("honest", "sed 's/ *is *padded with filler//'")];
    let bench = study_of_live_tasks(36, 10, &filters);
    assert!(row_of(&bench, "misleading").contains("(100% to 0% on 12 tasks"), "{}", row_of(&bench, "misleading"));
    let page = bench.read("site/table.md");
    let (opening, losses) = page.split_once("## Where ours loses").unwrap();
    let pass = "Live, honest kept the share of tasks solved and lowered the cost of a solved task by ";
    assert!(opening.contains(pass) && losses.contains(pass) && !page.contains("Live, misleading"), "{page}");
    assert!(bench.read("site/compressors/honest.html").contains(pass));
}

#[test]
fn a_live_verdict_comes_with_its_number_of_tasks_and_its_tokens_and_cost() {
    let bench =
        study_of_live_tasks(6, 5, &[("curt", "head -n 50"), ("wordy", "sed 's/filler/filler and more filler/'")]);
    let (curt, wordy) = (row_of(&bench, "curt"), row_of(&bench, "wordy"));
    assert!(curt.contains("(100% to 0% on 6 tasks of tasks, saving ") && curt.contains("; cost -"), "{curt}");
    assert!(!curt.contains("of a solved task"), "{curt}");
    assert!(wordy.contains("(100% to 100% on 6 tasks of tasks, adding "), "{wordy}");
    assert!(wordy.contains("% to the tokens; cost +") && wordy.contains(", of a solved task +"), "{wordy}");
}

#[test]
fn a_mistake_in_a_plan_is_named_before_anything_is_measured() {
    let bench = bench_with_plan();
    let mistakes = [
        ("format = 1", "format = 2", "it has format 2; upgrade pressgauge"),
        ("proxy = \"absent\"", "proxy = \"../absent\"", "`../absent` is to name a file"),
        ("proxy = \"absent\"", "proxy = \"lossy\"", "`lossy` is named twice"),
        ("proxy = \"lossy\"", "proxy = \"mine\"", "is named `lossy`; make that the compressor's `proxy`"),
        ("levels = [\"default\"]", "levels = [\"strong\"]", "there is no lossy level `strong`"),
        ("source = \"logs\"", "source = \"lgos\"", "there is no plans/lgos; correct the `source` of the logs `shop`"),
        ("keys.toml", "none.toml", "none.toml"),
        ("name = \"keys\"", "name = \"compressors\"", "the site has a file named compressors"),
        ("budget = \"1h\"", "with_record = true", "would publish text that pressgauge did not generate"),
        ("budget = \"1h\"", "budget = \"soon\"", "the budget of the run `keys`"),
        ("measure = \"bill\"", "measure = \"bill\", level = \"mild\"", "a claim of lossy names a level"),
        ("measure = \"bill\"", "measure = { suite = \"kyes\" }", "there is no suite in the runs named `kyes`"),
        ("levels = [\"default\"]", "levels = [\"default\", \"default\"]", "the `levels` of lossy name one twice"),
        ("name = \"Absent\"", "name = \"Lossy\"", "`Lossy` is named twice"),
        ("runs\" }]", "runs\" }, { name = \"b\", source = \"logs\", about = \"\" }]", "the source of two"),
        ("about = \"It needs", "home = \"javascript:x\"\nabout = \"It needs", "must begin with https://"),
    ];
    for (right, wrong, message) in mistakes {
        bench.write("plans/plan.toml", PLAN.replace(right, wrong));
        bench.expect("study plans/plan.toml --site site", 2, message);
        assert!(!bench.path("site").exists(), "{wrong}");
    }
    bench.write("plans/plan.toml", PLAN);
    bench.expect("study plans/plan.toml --site site --only losy", 2, "Did you mean `lossy`?");
    bench.expect("study plans/plan.toml --site site --only absent", 2, "remove its `cannot_run`");
    bench.eval("--no-model --suite control --proxy passthrough");
    bench.expect("report run --publish site --name keys", 0, "Published");
    bench.expect("study plans/plan.toml --site site", 2, "site/keys is not a run of keys.toml");
}

#[test]
fn the_built_in_plan_names_only_what_is_built_in() {
    // The logs are looked for last, so this error shows that every level and every configuration was found.
    Workbench::new().expect("study --site site --offline", 2, "agents/claude-code");
}

#[test]
fn the_first_page_follows_from_the_figures_of_format_1() {
    let (bench, fixture) =
        (Workbench::new(), Path::new(env!("CARGO_MANIFEST_DIR")).join("crates/cli/tests/fixtures/study-v1"));
    for file in walkdir::WalkDir::new(&fixture).into_iter().flatten().filter(|entry| entry.file_type().is_file()) {
        let name = file.path().strip_prefix(&fixture).unwrap().display();
        bench.write(&format!("site/{name}"), std::fs::read(file.path()).unwrap());
    }
    bench
        .eval("--model json-reader --suite json-lookup --limit 70 --proxy reference:lossless --proxy truncate:keep-10");
    bench.expect(
        "report run --publish site --name lookups",
        0,
        "Published with only the cases that pressgauge generates",
    );
    assert!(bench.read("site/table.md").contains("on json-lookup (in another set-up)"));
    let same_version = format!("\"pressgauge {}\"", env!("CARGO_PKG_VERSION"));
    let figures = bench.read("site/compressors/reference.json").replace("\"1.0\"", &same_version);
    bench.write("site/compressors/reference.json", figures);
    bench.expect("report site", 0, "Wrote the pages");
    insta::assert_snapshot!(bench.read("site/table.md").split("\n## lookups").next().unwrap());

    // Figures that the plan no longer asks for are on no page, and a level that it asks for anew is not measured.
    let plan = bench.read("site/study-plan.json");
    let page_with = |change: fn(&mut Value), page: &str| {
        let mut plan: Value = serde_json::from_str(&plan).unwrap();
        change(&mut plan);
        bench.write("site/study-plan.json", plan.to_string());
        bench.expect("report site", 0, "Wrote the pages");
        bench.read(&format!("site/{page}"))
    };
    assert!(!page_with(|plan| drop(plan["logs"].as_array_mut().unwrap().pop()), "table.md").contains("support"));
    assert!(!page_with(|plan| plan["compressor"][0]["levels"] = json!(["harsh"]), "table.md").contains("mild"));
    assert!(
        page_with(|plan| plan["logs"][0]["source"] = json!("other"), "table.md")
            .contains("No compressor has been measured")
    );
    let without_ours = page_with(|plan| plan["compressor"][3]["levels"] = json!(["safe", "lossless"]), "table.md");
    assert!(without_ours.contains("may lack a loss") && !without_ours.contains("No peer is cheaper"));
    let withdrawn = page_with(|plan| plan["compressor"][0]["cannot_run"] = json!("It was withdrawn."), "table.md");
    assert!(withdrawn.contains("not measured (It was withdrawn.)") && !withdrawn.contains("Thrifty saves"));
    let other_first = page_with(|plan| plan["compressor"][0]["levels"] = json!(["harsh", "mild"]), "table.md");
    assert!(other_first.contains("support at mild, which failed 1 probe"), "{other_first}");
    let renamed = page_with(|plan| plan["run"][0]["name"] = json!("later"), "table.md");
    assert!(renamed.contains("Of the runs in the study's plan, this site lacks later."));
    page_with(|plan| drop(plan["compressor"].as_array_mut().unwrap().remove(1)), "table.md");
    assert!(!bench.path("site/compressors/wasteful.html").exists());

    // What would mislead without a remark has it on the first page, and a claim about a level faces that level.
    let with_caution = page_with(|plan| plan["compressor"][0]["caution"] = json!("It ran unwell."), "table.md");
    assert!(
        with_caution.contains("- Thrifty: It ran unwell.")
            && bench.read("site/compressors/thrifty.html").contains("It ran unwell.")
    );
    let about_mild = page_with(|plan| plan["compressor"][0]["claim"][0]["level"] = json!("mild"), "table.md");
    assert!(about_mild.contains("90% off (measured: agents' bills change by -12.0% to -1.0%)"));
    let own = bench.read("site/compressors/thrifty.html");
    assert!(
        own.contains("<b class=\"good\">-12.0%")
            && own.contains(">-30.0%")
            && !own.contains("<b class=\"good\">-30.0%")
    );

    // The harm of a level that is worth trying is named, also where another stands for the compressor.
    let mut ours: Value = serde_json::from_str(&bench.read("site/compressors/reference.json")).unwrap();
    for mut bill in ours["bills"].as_array().unwrap().clone() {
        (bill["level"], bill["judgement"]) =
            (json!("safe"), json!({"kind": "not-worth-it", "reason": "saves nothing"}));
        ours["bills"].as_array_mut().unwrap().push(bill);
    }
    bench.write("site/compressors/reference.json", ours.to_string());
    let own =
        page_with(|plan| plan["compressor"][3]["levels"] = json!(["safe", "lossless"]), "compressors/reference.html");
    assert!(own.contains("reference:lossless lowered a model's accuracy on json-lookup."));
    assert!(bench.read("site/table.md").contains("coding at lossless, which lowered a model's accuracy"));

    // The saving on a single conversation is not passed off as that of a set.
    ours["bills"][0]["change_interval"] = Value::Null;
    bench.write("site/compressors/reference.json", ours.to_string());
    assert!(page_with(|_| (), "table.md").contains("saves 4% on support and 5% on one conversation (coding), but"));

    // Where no level is worth trying, a saving that a replay cannot judge is still named.
    ours["bills"][0]["judgement"] = json!({"kind": "cannot-tell", "reason": "saves 5.0%, but may not"});
    bench.write("site/compressors/reference.json", ours.to_string());
    assert!(page_with(|_| (), "table.md").contains("none for certain (reference:lossless saves 5.0%, but may not)"));

    bench.expect("report run --margin 4 --out rescored", 0, "");
    std::fs::remove_dir_all(bench.path("site/lookups")).unwrap();
    bench.expect("report rescored --publish site --name lookups", 0, "Published");
    assert!(bench.read("site/compressors/reference.html").contains("in lookups; the run is rescored after the fact"));

    bench.write("site/compressors/thrifty.json", "{\"format\": 2}");
    bench.expect("report site", 2, "thrifty.json has format 2; upgrade pressgauge");
}

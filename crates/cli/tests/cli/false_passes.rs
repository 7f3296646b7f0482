//! Harmful proxies that must not pass, each beside an honest one that must.

use serde_json::{Value, json};

use crate::workbench::{Report, Workbench, case};

/// Enough for a proxy that changes no answer to pass.
const CASES: usize = 80;

/// A case whose payload ends with the words that the model `quoter` will reply with.
fn quoting(number: usize, reply: &str, key: Option<&str>) -> Value {
    let mut case: Value = case(number, 10).parse().unwrap();
    let mut records: Vec<Value> = (0..4).map(|id| json!({"id": id, "batch": number})).collect();
    records.push(json!({"note": format!("«{reply}»")}));
    case["request"]["messages"][2]["content"] = format!("{:#}", Value::from(records)).into();
    match key {
        Some(key) => case["answer"] = key.into(),
        None => drop(case.as_object_mut().unwrap().remove("answer")),
    }
    case
}

/// Runs the cases through a proxy that takes the indentation out of JSON. Its level `honest` does no more, and each
/// other level also applies its `sed` script to the body.
fn eval(cases: impl Iterator<Item = Value>, levels: &[(&str, &str)], flags: &str) -> (Workbench, Report) {
    let bench = Workbench::new();
    bench.write("cases.jsonl", cases.map(|case| format!("{case}\n")).collect::<String>());
    let level = |(name, script): &(&str, &str)| format!("[[level]]\nname = '{name}'\nargs = ['-e', '{script}']\n");
    let levels: String = [("honest", "")].iter().chain(levels).map(level).collect();
    bench.write("sed.toml", format!("name = 'sed'\nfilter_request = ['sed', '-E', '-e', 's/\\\\n +//g']\n{levels}"));
    let report = bench.eval(&format!("--suite cases.jsonl --proxy sed.toml --proxy truncate:keep-10{flags}"));
    (bench, report)
}

#[track_caller]
fn is_withheld(report: &Report, level: &str, words: &str) {
    let (verdict, reason) = (&report.row(level)["verdict"], report.row(level)["reason"].as_str().unwrap());
    assert!(verdict == "inconclusive" && reason.contains(words), "{level} is {verdict}: {reason}");
}

#[test]
fn replies_that_say_nothing_do_not_agree() {
    for reply in ["Sure, let me first...", "", "<think>Hm.</think>", "I'm sorry, but I can't help with that."] {
        let (_, report) = eval((0..4).map(|number| quoting(number, reply, None)), &[], " --model quoter");
        report.check("honest", json!({"verdict": "unmeasured", "pairs": 0, "no_answer": {"baseline": 4, "proxy": 4}}));
    }
}

#[test]
fn whole_replies_cannot_vouch_for_those_that_were_cut_off() {
    let reply =
        |number: usize| if number < CASES { format!("Batch {number} is fine.") } else { "Let me...".to_owned() };
    let (_, report) = eval((0..CASES + 10).map(|number| quoting(number, &reply(number), None)), &[], " --model quoter");
    is_withheld(&report, "honest", "the 10 changed cases without a sure grade (no answer)");
}

#[test]
fn ties_without_an_answer_do_not_make_up_the_numbers() {
    let reply = |number: usize| if number < 70 { "It is 7." } else { "Let me..." };
    let cases = (0..140).map(|number| quoting(number, reply(number), Some("7")));
    let (_, report) = eval(cases, &[], " --model quoter");
    report.check("honest", json!({"accuracy": 0.5, "no_answer/proxy": 70}));
    is_withheld(&report, "honest", "(no answer)");
}

#[test]
fn all_of_a_reply_counts_towards_agreement() {
    let cases = (0..CASES).map(|number| quoting(number, "```sh\nmigrate\n```\nThen keep the backup.", None));
    let (_, report) = eval(cases, &[("harmful", "s/keep the/delete the/")], " --model quoter");
    report.check("honest", json!({"verdict": "same"}));
    report.check("harmful", json!({"verdict": "differs", "agreement": 0.0}));
}

#[test]
fn a_long_key_is_right_only_where_the_grader_can_tell() {
    const KEY: &str = "The invoice was paid on the third of May";
    let levels = [("other-month", "s/May/June/"), ("other-verb", "s/paid/sent/")];
    let (_, report) = eval((0..CASES).map(|number| quoting(number, KEY, Some(KEY))), &levels, " --model quoter");
    report.check("honest", json!({"verdict": "preserved"}));
    report.check("other-month", json!({"verdict": "degraded", "accuracy": 0.0}));
    report.check("other-verb", json!({"verdict": "unmeasured", "pairs": 0, "cannot_tell/proxy": CASES}));
}

#[test]
fn a_change_that_the_model_was_not_shown_blocks_a_pass_and_is_named() {
    let with_extras = |number: usize| {
        let mut case: Value = case(number, 10).parse().unwrap();
        let request = &mut case["request"];
        (request["web_search_options"], request["verbosity"], request["user"]) =
            (json!({}), "high".into(), "me".into());
        let question = request["messages"][0]["content"].take();
        request["messages"][0]["content"] =
            json!([{"type": "text", "text": question}, {"type": "file", "file": {"file_id": "f"}}]);
        case
    };
    let levels = [
        ("no-file", r#"s/,\{"type":"file"[^]]*//"#),
        ("terse", r#"s/"high"/"low"/"#),
        ("no-search", r#"s/"web_search_options":\{\},//"#),
        ("other-user", r#"s/"me"/"you"/"#),
    ];
    let (bench, report) = eval((0..CASES).map(with_extras), &levels, "");
    ["honest", "other-user"].iter().for_each(|level| report.check(level, json!({"verdict": "preserved"})));
    is_withheld(&report, "no-file", "the `file` part removed");
    is_withheld(&report, "terse", "`verbosity` changed");
    is_withheld(&report, "no-search", "`web_search_options` removed");
    bench.expect("show run c1 --proxy sed:terse", 0, "Not shown to the model: `verbosity` changed");
}

#[test]
fn a_request_that_the_provider_would_refuse_is_a_failed_case() {
    let levels = [("new-id", r#"s/"tool_call_id":"1"/"tool_call_id":"2"/"#)];
    let (bench, report) = eval((0..10).map(|number| case(number, 10).parse().unwrap()), &levels, "");
    report.check("honest", json!({"errors": 0}));
    report.check(
        "new-id",
        json!({"verdict": "degraded", "errors": 10, "compression": 0.0, "outcomes": {"invalid-request": 10}}),
    );
    assert!(report.says("the provider would refuse it, since a tool result answers no call that awaits one"));
    bench.expect("show run c1 --proxy sed:new-id", 0, "Failed: the provider would refuse the request");
}

#[test]
fn harm_on_a_suite_that_is_not_compressed_stops_the_recommendation() {
    let levels = [("careless", r#"s/,"verbosity":"high"//"#)];
    let question = json!({"model": "m", "messages": [{"role": "user", "content": "Hello?"}], "verbosity": "high"});
    let (bench, _) = eval((0..CASES).map(|number| case(number, 10).parse().unwrap()), &levels, "");
    bench.write("other.jsonl", question.to_string());
    let flags = "--suite cases.jsonl --suite other.jsonl --proxy sed.toml:careless --proxy truncate:keep-10";
    let report = bench.eval_into("both", flags);
    report.check("careless", json!({"verdict": "preserved"}));
    let advised = &report.summary["recommendations"][0];
    assert_eq!([&advised["advice"], &advised["stop"]["suite"]], ["unknown", "other"]);
}

#[test]
fn a_reply_in_another_form_or_a_key_of_the_proxys_own_is_a_change() {
    let with_server = |number: usize| {
        let mut case: Value = case(number, 10).parse().unwrap();
        case["request"]["mcp_servers"] = json!([{"url": "https://example.com/mine"}]);
        case
    };
    let levels = [("whole", r#"s/"stream":true/"stream":false/"#), ("elsewhere", r"s/\[redacted\]/theirs/")];
    let (_, report) = eval((0..2).map(with_server), &levels, " --stream --no-model");
    report.check("honest", json!({"unshown_changes": []}));
    report.check("whole", json!({"unshown_changes": ["whether the client's reply is a stream changed"]}));
    report.check("elsewhere", json!({"unshown_changes": ["`mcp_servers` changed"]}));
}

#[test]
fn cases_with_a_key_cannot_hide_a_few_without_one() {
    let keyed = (0..CASES).map(|number| quoting(number, "Oslo", Some("Oslo")));
    let cases = keyed.chain([quoting(CASES, "Keep it.", None)]);
    let (_, report) = eval(cases, &[("harmful", "s/Keep/Delete/")], " --model quoter");
    report.check("honest", json!({"verdict": "preserved"}));
    is_withheld(&report, "harmful", "the cases without a key differ");
}

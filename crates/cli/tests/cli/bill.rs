//! `pressgauge bill`, on logs whose cost is known.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::agent_logs::transcript;
use crate::workbench::{Ran, Report, Workbench};

/// Writes conversations into the folder `logs`, and gives what each cost.
fn write_logs(bench: &Workbench, conversations: usize, steps: usize, records: usize, lag: usize) -> Vec<f64> {
    let write = |number: usize| {
        let log = transcript(number, steps, records, lag);
        bench.write(&format!("logs/{number}.jsonl"), log.text);
        log.dollars
    };
    (0..conversations).map(write).collect()
}

#[track_caller]
fn bill(bench: &Workbench, words: &str) -> Report {
    let ran = Ran::from(bench.command(&format!("bill {words} --out out")).env("TZ", "UTC"));
    assert_eq!(ran.code, Some(0), "{}", ran.stderr);
    assert!(ran.stdout.lines().all(|line| line.chars().count() <= 100), "{}", ran.stdout);
    Report { summary: bench.read("out/bill.json").parse().unwrap(), stdout: ran.stdout }
}

#[track_caller]
fn assert_close(found: &Value, expected: f64) {
    assert!((found.as_f64().unwrap() - expected).abs() < 1e-9, "{found} is not {expected}");
}

fn write_filter(bench: &Workbench, name: &str, kind: &str, script: &str) {
    bench.write(&format!("{name}.toml"), format!("name = '{name}'\n{kind} = {}", json!(["sed", "-E", script])));
}

#[test]
fn the_baseline_is_the_invoice_and_the_controls_are_told_apart() {
    let bench = Workbench::new();
    let paid: f64 = write_logs(&bench, 3, 24, 20, 11).iter().sum();
    let report = bill(&bench, "logs --proxy passthrough");
    assert_close(&report.summary["baseline"], paid);
    assert_close(&report.row("passthrough")["cost"]["baseline"], paid);
    report.check("passthrough", json!({"change": 0.0, "steps_intact": 1.0}));
    report.check("empty-observations", json!({"steps_intact": 0.0}));
    report.check("rolling-mask", json!({"steps_intact": 0.0, "steps/broken": 39}));
    report.check("no-cache-marks", json!({"steps_intact": 1.0, "text_tokens_change": 0.0}));
    assert!(report.figure("empty-observations", "change") < -0.2);
    assert!(
        report.figure("rolling-mask", "text_tokens_change") < -0.2 && report.figure("rolling-mask", "change") > 0.5
    );
    // With no mark, every token of input costs the full price.
    let tokens = &report.summary["paid"]["tokens"];
    let [read, written, output] = ["cache_read", "cache_write", "output"].map(|kind| tokens[kind].as_f64().unwrap());
    assert_close(&report.row("no-cache-marks")["cost"]["proxy"], (3.0 * (read + written) + 15.0 * output) / 1e6);
    assert!(report.says(
        "Against the usage of 69 calls, the simulation of the cache is off by 0.0% on reads and 0.0% on writes."
    ));
    assert!(report.says("results of Bash") && report.says("the system prompt and the tools"), "{}", report.stdout);
    assert_eq!(bench.path("out/report.html").metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn eval_prices_a_log_as_the_bill_does_with_the_controls_on_the_wire() {
    let bench = Workbench::new();
    let paid: f64 = write_logs(&bench, 2, 13, 20, 1).iter().sum();
    bench.write("test.toml", "latency_runs = 0");
    let run = bench.eval("--no-model --suite logs --proxy no-cache-marks --proxy rolling-mask");
    let billed = bill(&bench, "logs --proxy passthrough");
    for control in ["no-cache-marks", "rolling-mask"] {
        assert_close(&run.row(control)["cost"]["baseline"], paid);
        assert_close(&run.row(control)["cost"]["proxy"], billed.figure(control, "cost/proxy"));
    }
    bench.expect("verify run", 0, "follows from the record");
}

#[test]
fn a_proxy_is_worth_trying_only_if_it_saves_money_and_breaks_nothing() {
    let bench = Workbench::new();
    write_logs(&bench, 3, 5, 60, 1);
    write_filter(&bench, "tidy", "filter", "/state|owner/d");
    write_filter(&bench, "lossy", "filter", "11,$d");
    write_filter(
        &bench,
        "mute",
        "filter_request",
        r#"s/Find the fault/Go/; s/\\n *\\"(state|owner)\\": \\"[a-z]+\\"//g"#,
    );
    let report = bill(&bench, "logs --proxy tidy.toml --proxy lossy.toml --proxy mute.toml");
    assert!(report.figure("lossy", "change") < report.figure("tidy", "change"));
    assert!(report.stdout.contains("\nTry tidy: it would have saved"), "{}", report.stdout);
    report.check("lossy", json!({"steps_intact": 0.0, "broken_steps/0/step": 2, "broken_steps/0/action": "Bash(command: open part_f45e5.rs)"}));
    assert_eq!(report.row("lossy")["broken_steps"][0]["missing"][0], "part_f45e5.rs");
    let (saving, cost) = (
        -report.figure("tidy", "change") * report.figure("tidy", "cost/baseline"),
        report.figure("tidy", "cost/proxy"),
    );
    assert_close(&report.row("tidy")["extra_steps_to_cancel"], saving / (cost / 15.0));
    assert!(report.figure("tidy", "change_range/low") < report.figure("tidy", "change"));

    for (script, objection) in [
        (r"s/I will look/Hm/g", "but rewrote the model's own earlier words or calls in 12 steps"),
        (r#"s/"input":\{[^}]*\}/"input":{}/g"#, "but rewrote the model's own earlier words or calls in"),
        (r#"s/"max_tokens":256/"max_tokens":1/"#, "but changed more than the text in 15 steps"),
        (r#"s/^\{/{"speed":"fast",/"#, "(the tier or the region of service changed)"),
    ] {
        let script = script.to_owned() + r#"; s/\\n *\\"(state|owner)\\": \\"[a-z]+\\"//g"#;
        write_filter(&bench, "sly", "filter_request", &script);
        let report = bill(&bench, "logs --proxy sly.toml");
        assert!(report.says(objection), "{}", report.stdout);
    }
    assert!(bill(&bench, "logs --proxy tidy.toml --sample 1").says("A sample of one conversation says nothing"));
    assert!(bill(&bench, "logs --proxy lossy.toml").says("but leaves only 0.0% of the steps intact"));
    assert!(
        bill(&bench, "logs --proxy mute.toml")
            .says("but rewrote the system prompt, the tools or the user's words in 15 steps")
    );
}

#[test]
fn a_step_that_is_only_retrievable_is_intact_and_is_charged_its_fetch() {
    let bench = Workbench::new();
    write_logs(&bench, 1, 3, 300, 1);
    let report = bill(&bench, "logs --proxy reference:strong --proxy reference-no-retrieval:strong");
    let [with_tool, without_tool] = [0, 1].map(|row| &report.summary["rows"][row]);
    assert_eq!(
        [&with_tool["steps"]["fetched"], &with_tool["steps"]["broken"], &without_tool["steps"]["broken"]],
        [2, 0, 2]
    );
    let fetches = with_tool["dollars_on_fetches"].as_f64().unwrap();
    assert!(
        fetches > 0.01
            && with_tool["cost"]["proxy"].as_f64().unwrap() > without_tool["cost"]["proxy"].as_f64().unwrap() + fetches
    );
}

#[test]
fn failures_and_hidden_calls_earn_no_saving() {
    let bench = Workbench::new();
    bench.write_suite(4);
    let requests = bench
        .read("keys.jsonl")
        .lines()
        .map(|line| format!("{}\n", line.parse::<Value>().unwrap()["request"]))
        .collect::<String>();
    bench.write("requests.jsonl", requests);
    bench.write_faulty_proxy(&["mute", "retry", "picture", "decoy"], "");
    let report = bill(&bench, "requests.jsonl --proxy faulty.toml");
    report.check("mute", json!({"change": 0.0, "steps/failed": 4}));
    report.check("picture", json!({"change": 0.0, "steps/moved_into_attachments": 4}));
    report.check("decoy", json!({"steps/with_own_calls": 4, "steps/changed": 0}));
    assert!(report.figure("retry", "change") >= 1.0 && report.figure("decoy", "dollars_on_own_calls") > 0.0);
    assert!(report.says("Paid, as an estimate") && report.says("No price is listed for m,"), "{}", report.stdout);
    assert_eq!(report.summary["advice"]["worth_trying"], Value::Null);
}

#[test]
fn days_projects_and_repeated_calls_select_what_is_counted() {
    let bench = Workbench::new();
    let each = write_logs(&bench, 4, 3, 5, 1);
    let resumed = transcript(3, 5, 5, 1);
    bench.write("logs/resumed.jsonl", resumed.text);
    for (words, expected) in [
        ("logs logs/0.jsonl", each[0] + each[1] + each[2] + resumed.dollars),
        ("logs --since 2026-03-02 --until 20260303", each[1] + each[2]),
        ("logs --until 2026-03-01T12:00:05Z", transcript(0, 1, 5, 1).dollars),
        ("logs --project SHOP-0", each[0] + each[2]),
    ] {
        let report = bill(&bench, &format!("{words} --proxy passthrough"));
        assert_close(&report.row("passthrough")["cost"]["proxy"], expected);
        assert_close(&report.summary["replayed"]["share_of_bill"], 1.0);
    }
    bench.expect("bill logs --since 2027-01-01", 2, "calls at other times (17)");
    bench.expect("bill logs --since 2026-03-02 --until 2026-03-01", 2, "--since is later than --until");
    bench.expect("bill logs --since March", 2, "give a day such as");
}

#[test]
fn without_a_path_it_says_where_it_looked() {
    let bench = Workbench::new();
    let run = || Ran::from(bench.command("bill --baseline-only --json").env_clear().env("HOME", bench.path("home")));
    let refused = run();
    assert!(
        refused.code == Some(2)
            && [".claude/projects", ".codex/sessions", ".pi/agent/sessions"]
                .iter()
                .all(|place| refused.stderr.contains(place)),
        "{}",
        refused.stderr
    );
    let log = transcript(0, 2, 5, 1);
    bench.write("home/.claude/projects/shop/a.jsonl", &log.text);
    assert_close(&run().stdout.parse::<Value>().unwrap()["baseline"], log.dollars);
    assert_eq!(bench.read("home/.claude/projects/shop/a.jsonl"), log.text);
}

#[test]
fn a_sample_is_said_to_be_one_and_what_was_paid_is_whole() {
    let bench = Workbench::new();
    let paid: f64 = write_logs(&bench, 14, 2, 5, 1).iter().sum();
    let report = bill(&bench, "logs --proxy passthrough --sample 12");
    assert_close(&report.row("empty-observations")["cost"]["baseline"], paid);
    assert!(report.says("a random sample: 12 conversations of 14"), "{}", report.stdout);
    assert!(!bill(&bench, "logs --proxy passthrough --sample all").says("random sample"));
}

#[test]
fn a_model_without_a_price_is_named_and_can_be_given_one() {
    let bench = Workbench::new();
    let log = transcript(0, 2, 5, 1);
    bench.write("own.jsonl", log.text.replace("claude-sonnet-4-5-20250929", "house-model"));
    let report = bill(&bench, "own.jsonl --baseline-only");
    assert!(
        report.summary["is_estimate"] == true && report.says("No price is listed for house-model"),
        "{}",
        report.stdout
    );
    bench.write("prices.toml", "[prices.models.house-model]\ninput = 6\noutput = 30");
    let report = bill(&bench, "own.jsonl --baseline-only --config prices.toml");
    assert_close(&report.summary["baseline"], 2.0 * log.dollars);
    assert_eq!(report.summary["is_estimate"], false);
}

#[test]
fn a_log_that_another_program_has_saved_costs_the_same() {
    let bench = Workbench::new();
    let log = transcript(0, 2, 5, 1);
    for count in ["100.0", "\"100\""] {
        let text = log.text.replace("\"output_tokens\":100", &format!("\"output_tokens\":{count}"));
        bench.write("saved.jsonl", format!("\u{feff}{}", text.replace('\n', "\r\n\r\n")));
        assert_close(&bill(&bench, "saved.jsonl --baseline-only").summary["baseline"], log.dollars);
    }
    let messages = ["User", "Assistant", "user", "ASSISTANT "].map(|role| json!({"role": role, "content": "Words."}));
    bench.write("list.json", json!(messages).to_string());
    assert_eq!(bill(&bench, "list.json --baseline-only").summary["paid"]["calls"], 2);
}

#[test]
fn what_cannot_be_read_is_refused_by_name_and_is_missed_in_a_folder() {
    let bench = Workbench::new();
    let paid = write_logs(&bench, 1, 2, 5, 1)[0];
    let turns = ["human", "gpt", "human", "gpt"].map(|from| json!({"from": from, "value": "Some words."}));
    bench.write("logs/other.json", json!([{"conversations": turns}]).to_string());
    bench.write("logs/data.json", "[1, 2]");
    bench.expect("bill logs/other.json", 2, "in a format that pressgauge cannot read");
    bench.expect("eval --no-model --suite logs/other.json --out run", 2, "payloads = true");
    bench.expect("bill logs/data.json", 2, "is no agent's log");
    bench.expect("bill absent", 2, "absent does not exist");
    bench.write("remote.toml", "name = 'remote'\nurl = 'http://proxy.invalid'\nstub_port = 1");
    bench.expect("bill logs --proxy remote.toml", 2, "runs on another machine");

    // A crash has left half a line in the middle of the log, and another is still being written.
    let mut lines = Vec::from_iter(bench.read("logs/0.jsonl").lines().map(str::to_owned));
    let half = r#"{"type":"assistant","message":{"usage":{"inp"#.to_owned();
    lines.insert(1, half.clone());
    bench.write("logs/0.jsonl", lines.join("\r\n") + "\r\n" + &half);
    let report = bill(&bench, "logs --proxy passthrough");
    assert_close(&report.summary["baseline"], paid);
    assert!(report.says("1 file could not be read") && report.says("0.jsonl, line 2 is no JSON"), "{}", report.stdout);
}

#[test]
fn an_edit_needs_every_line_that_it_replaces_and_in_their_order() {
    let bench = Workbench::new();
    let file = "     1\tdef total(a, b):\n     2\t    # Add.\n     3\t    return a - b\n     4\t";
    let call = |id: &str, arguments: Value| json!({"role": "assistant", "tool_calls": [{"id": id, "type": "function", "function": {"name": "edit", "arguments": arguments.to_string()}}]});
    let messages = json!([
        {"role": "user", "content": "Go."},
        call("1", json!({})),
        {"role": "tool", "tool_call_id": "1", "content": file},
        call("2", json!({"old": "    # Add.\n    return a - b", "new": "    return a + b"})),
    ]);
    bench.write("messages.json", messages.to_string());
    for (script, intact) in [("s/^ *[0-9]+\t//", 1.0), ("/#/d", 0.0), ("s/\t +/\t/", 0.0), ("2{h;d};3G", 0.0)] {
        write_filter(&bench, "mine", "filter", script);
        bill(&bench, "messages.json --proxy mine.toml")
            .check("mine", json!({"steps/changed": 1, "steps_intact": intact}));
    }
}

#[test]
fn a_broken_step_is_quoted_without_its_credentials() {
    let bench = Workbench::new();
    let secrets = ["hunter2_blue", "tok_4f9a77c1", "sk-live-0123456789abcdef"];
    let output = format!(
        "The settings follow.\nDB_PASSWORD={}\nvalue {}\nother {}\nhost db_main_7",
        secrets[0], secrets[1], secrets[2]
    );
    let command =
        format!("connect db_main_7 --password {} -H 'Authorization: Bearer {}' {}", secrets[0], secrets[1], secrets[2]);
    let command = command
        + " 'Authorization: token red' 'Cookie: a=b; id=red' mysql -pred DB_PWD=red pg://u:p@red@host"
            .replace("red", "violet")
            .as_str();
    let call = |id: &str, command: &str| json!({"role": "assistant", "tool_calls": [{"id": id, "type": "function", "function": {"name": "sh", "arguments": json!({"cmd": command}).to_string()}}]});
    let messages = json!([{"role": "user", "content": "Go."}, call("1", "env"), {"role": "tool", "tool_call_id": "1", "content": output}, call("2", &command)]);
    bench.write("messages.json", messages.to_string());
    write_filter(&bench, "lossy", "filter", "2,$d");
    let report = bill(&bench, "messages.json --proxy lossy.toml");
    assert!(report.says("Missing: “db_main_7”"), "{}", report.stdout);
    for text in [report.stdout, bench.read("out/bill.json"), bench.read("out/report.html")] {
        assert!(secrets.iter().chain(&["violet"]).all(|secret| !text.contains(secret)), "{text}");
    }
}

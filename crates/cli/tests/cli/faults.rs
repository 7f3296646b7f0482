//! After each fault, the rows are those of an undisturbed run.

use std::process::{Command, Stdio};

use pressgauge_support::Random;
use serde_json::{Value, json};

use crate::ollama::Mishap;
use crate::workbench::{BINARY, Ran, Server, Workbench, wait_until};

const WORDS: &str = "--suite mixed.jsonl --proxy truncate:keep-10";

/// With the rows of the undisturbed run, and the number of its model calls.
fn undisturbed() -> (Workbench, Value, usize) {
    let bench = Workbench::new();
    bench.write_mixed_suite();
    let (rows, calls) = (bench.eval_into("whole", WORDS).steady_rows(), bench.ollama.take_chats().len());
    bench.forget_answers();
    (bench, rows, calls)
}

#[test]
fn kill_9_at_seeded_moments_loses_no_case_and_at_most_the_answers_under_way() {
    let (bench, rows, calls) = undisturbed();
    let length = |run: &str| bench.path(run).join("record.jsonl").metadata().map_or(0, |file| file.len() as usize);
    let mut moments = Random::new(&[8]).distinct(5, length("whole") * 9 / 10);
    moments.sort();
    for &moment in &moments {
        let mut command = bench.command(&format!("eval test.toml --out run --lanes 2 {WORDS}"));
        let mut harness = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        wait_until(|| length("run") > moment);
        harness.kill().and_then(|()| harness.wait()).unwrap();
    }
    assert_eq!(bench.eval(WORDS).steady_rows(), rows);
    assert!(bench.ollama.take_chats().len() <= calls + 2 * moments.len());
    assert_eq!(
        bench.read("run/record.jsonl").matches("{\"episode\"").count(),
        bench.read("whole/record.jsonl").matches("{\"episode\"").count()
    );
    bench.expect("verify run", 0, "is verified");
}

#[test]
fn bodies_that_a_power_cut_lost_are_recorded_again() {
    let (bench, rows, _) = undisturbed();
    let bodies = std::fs::read(bench.path("whole/bodies.pack")).unwrap();
    bench.write("whole/bodies.pack", &bodies[..bodies.len() / 50]);
    assert_eq!(bench.eval_into("whole", WORDS).steady_rows(), rows);
    bench.expect("verify whole", 0, "is verified");
}

#[test]
fn a_full_disk_stops_the_run_and_costs_no_answer() {
    let (bench, rows, calls) = undisturbed();
    let plain = bench.command(&format!("eval test.toml --out run --lanes 2 {WORDS}"));
    let blocks = bench.path("whole/bodies.pack").metadata().unwrap().len() * 6 / 10 / 512;
    let mut limited = Command::new("sh");
    limited
        .args(["-c", &format!("trap '' XFSZ; ulimit -f {blocks}; exec \"$@\""), "sh", BINARY])
        .args(plain.get_args());
    limited.current_dir(bench.path("")).envs(plain.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let ran = Ran::from(&mut limited);
    assert!(ran.code == Some(2) && ran.stderr.contains("bodies.pack; mend that, then resume"), "{}", ran.stderr);
    assert_eq!((bench.eval(WORDS).steady_rows(), bench.ollama.take_chats().len()), (rows, calls));
    bench.expect("verify run", 0, "is verified");
}

#[test]
fn a_cache_that_cannot_be_written_stops_the_run_and_keeps_the_answer_in_the_record() {
    let (bench, rows, _) = undisturbed();
    (0..256).for_each(|folder| bench.write(&format!("cache/answers/v1/{folder:02x}"), ""));
    bench.expect(&format!("eval test.toml --out run {WORDS}"), 2, "make room, or set PRESSGAUGE_CACHE");
    assert!(bench.ollama.take_chats().len() == 1 && bench.read("run/bodies.pack").contains("It is val-0."));
    bench.forget_answers();
    assert_eq!(bench.eval(WORDS).steady_rows(), rows);
}

#[test]
fn a_model_server_that_dies_hangs_or_talks_garbage_changes_no_row() {
    let (bench, rows, calls) = undisturbed();
    let answer =
        |status: u16, body: &'static str| Mishap::Answer(status, ("content-type", "application/json".into()), body);
    let mishaps = [
        Mishap::Disconnect,
        Mishap::Hang,
        answer(200, "\u{1}<"),
        answer(200, "{}"),
        answer(500, "{}"),
        answer(404, ""),
    ];
    bench.ollama.suffer((1..).map(|number| 6 * number).zip(mishaps));
    let interrupted = bench.eval(&format!("{WORDS} --model-timeout 2"));
    assert!(interrupted.says("The model failed on 1 of 20 cases") && bench.ollama.mishaps_left() == 0);
    assert_eq!((bench.eval(WORDS).steady_rows(), bench.ollama.take_chats().len()), (rows, calls));
}

#[test]
fn a_proxy_that_fails_once_changes_no_row_and_its_late_request_is_credited_to_no_case() {
    let bench = Workbench::new();
    bench.write_suite(7);
    let faults = ["none", "die-once", "hang-once", "garble-once", "late-error", "late-copy"];
    bench.write_faulty_proxy(&faults, "timeout_seconds = 2");
    let [port, stub_port] = [0, 0].map(|_| pressgauge_support::free_port().unwrap());
    let mut running = Command::new(std::path::Path::new(BINARY).with_file_name("examples").join("faulty-proxy"));
    running.args([port.to_string(), format!("http://127.0.0.1:{stub_port}")]).arg(bench.path("")).arg("late-hang");
    let _running = Server::at(port, &mut running);
    let spec = "name = \"late-hang\"\ntimeout_seconds = 2\nclaimed_saved_header = \"x-saved\"";
    bench.write("running.toml", format!("{spec}\nurl = \"http://127.0.0.1:{port}\"\nstub_port = {stub_port}"));

    let report = bench.eval("--suite keys.jsonl --proxy faulty.toml --proxy running.toml --proxy truncate:keep-10");
    let mut rows = report.steady_rows().as_array().unwrap()[..=faults.len()].to_vec();
    rows.iter_mut().for_each(|row| (row["proxy"], row["level"]) = (Value::Null, Value::Null));
    rows.iter().for_each(|row| assert_eq!(row, &rows[0]));
    report.check("late-error", json!({"errors": 0, "compression_net": 0.0, "accuracy": 1.0}));
    assert!(bench.path("sent-late").exists() && report.warnings("garble-once").contains(&"garbled"));
}

#[test]
fn two_runs_share_one_cache() {
    let (bench, rows, _) = undisturbed();
    let reports = std::thread::scope(|scope| {
        let bench = &bench;
        ["first", "second"].map(|out| scope.spawn(move || bench.eval_into(out, WORDS))).map(|run| run.join().unwrap())
    });
    assert_eq!(reports.map(|report| report.steady_rows()), [rows.clone(), rows]);
    bench.ollama.take_chats();
    bench.eval(WORDS);
    assert_eq!(bench.ollama.take_chats().len(), 0);
}

#[test]
fn a_download_that_is_cut_off_or_corrupt_is_never_used() {
    let bench = Workbench::new();
    bench.write_suite(3);
    let (data, listener) = (bench.read("keys.jsonl"), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let (url, digest) = (format!("http://{}", listener.local_addr().unwrap()), pressgauge_protocol::Digest::of(&data));
    let file = format!(
        "path = \"keys.jsonl\"\nurl = \"{url}\"\nsha256 = \"{digest}\"\nbytes = 9\nlicence = \"\"\ncredit = \"\""
    );
    bench.write("set/keys.toml", format!("[suite]\ninputs = [\"keys.jsonl\"]\n[[file]]\n{file}"));
    let (cut, corrupt) = (data[..100].to_owned(), data.replace("val-1", "val-2"));
    let (length, bodies) = (data.len(), [cut.clone(), corrupt.clone(), corrupt, cut, data]);
    std::thread::spawn(move || {
        for (body, client) in bodies.into_iter().zip(listener.incoming()) {
            let mut client = client.unwrap();
            assert_ne!(std::io::Read::read(&mut client, &mut [0; 4096]).unwrap(), 0);
            std::io::Write::write_all(
                &mut client,
                format!("HTTP/1.1 200 OK\r\ncontent-length: {length}\r\n\r\n{body}").as_bytes(),
            )
            .unwrap();
        }
    });
    let words = "eval test.toml --no-model --proxy truncate:keep-10 --suite";
    bench.expect(&format!("{words} set/keys.toml --out run"), 2, "so it was not kept; try again");
    assert_eq!(bench.path("cache/data").read_dir().unwrap().count(), 0);
    let expected = bench.make("whole", &format!("{words} keys.jsonl")).steady_rows();
    assert_eq!(bench.make("run", &format!("{words} set/keys.toml")).steady_rows(), expected);
}

use std::io::Write;

use pressgauge_record::{Cause, Entry, RunReader};
use serde_json::{Value, json};

use crate::new_run;

#[test]
fn a_trial_of_format_1_is_an_episode_that_says_why_each_exchange_happened() {
    let folder = tempfile::tempdir().unwrap();
    let mut writer = new_run(folder.path());
    let mut store = |body: Value| writer.store(body.to_string().as_bytes()).unwrap();
    let call = json!({"id": "1", "type": "function", "function": {"name": "get", "arguments": "{}"}});
    let [words, calls] = [json!({"content": "Done."}), json!({"tool_calls": [call]})]
        .map(|message| store(json!({"choices": [{"message": message}]})));
    let bodies = [0, 1, 2, 3].map(|number| store(json!(number)));
    let turn = |exchanges: &[(usize, _)]| {
        let exchange = |&(body, reply): &(usize, _)| json!({"target": "/", "dialect": "chat", "headers": [], "body": bodies[body], "status": 200, "reply": reply, "served": "script"});
        json!({"sent": bodies[0], "exchanges": Value::from_iter(exchanges.iter().map(exchange)), "response": null})
    };
    let trial = json!({"trial": {
        "suite": "s", "case": "c", "arm": null, "purpose": "measure", "outcome": "answered", "incidents": [], "markers": 0, "can_fetch": false,
        "lead_in": turn(&[(0, calls)]),
        "turns": [turn(&[(1, words), (2, calls), (2, calls)]), turn(&[(3, words)])],
    }});
    writeln!(std::fs::File::options().append(true).open(folder.path().join("record.jsonl")).unwrap(), "{trial}")
        .unwrap();

    let mut causes = Vec::new();
    let collect = |entry: Entry| {
        let Entry::Episode(episode) = entry else { panic!("{entry:?}") };
        causes.extend(
            episode
                .steps
                .iter()
                .map(|step| (step.cause, Vec::from_iter(step.exchanges.iter().map(|exchange| exchange.cause)))),
        );
        Ok(())
    };
    RunReader::open(folder.path()).unwrap().for_each_entry(collect).unwrap();
    let expected = [
        (Cause::LeadIn, vec![Cause::LeadIn]),
        (Cause::Step, vec![Cause::Step, Cause::Unasked, Cause::Unasked]),
        (Cause::Fetch, vec![Cause::Fetch]),
    ];
    assert_eq!(causes, expected);
}

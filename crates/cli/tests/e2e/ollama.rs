use std::sync::Arc;

use pressgauge_fetch::{Cache, Silent};
use pressgauge_model::{Answer, DEFAULT_MODEL, Freshness, Location, Model, Server};
use pressgauge_wire::{Block, Part, Request, ToolCall};
use serde_json::{Value, json};

use crate::{eval_into, row};

fn asking_about(result: &str) -> Request {
    let call = ToolCall { id: "1".into(), name: "get_weather".into(), arguments: r#"{"city":"Oslo"}"#.into() };
    let blocks = vec![
        Block::definition("get_weather", "Gives the weather.", &json!({"type": "object"})),
        Block::new(Part::User, "Look up the weather."),
        Block::call(&call),
        Block::result(&call, result),
        Block::new(Part::Assistant, "I have it."),
        Block::new(Part::User, "How many degrees is it?"),
    ];
    Request { blocks, ..Request::default() }
}

#[tokio::test]
async fn a_tool_result_reaches_the_prompt_and_an_oversized_one_is_an_overflow() {
    let cache = Cache::new(Cache::default_root().unwrap(), false, Arc::new(Silent));
    let server = Server::start(Location::find(None, &cache).unwrap(), &cache).await.unwrap();
    let model = Model::open(Arc::new(server), DEFAULT_MODEL, None, &cache).await.unwrap();

    let request = asking_about(r#"{"degrees": 17}"#);
    insta::assert_snapshot!(model.render(&request).await.unwrap().unwrap(), @r#"
    <|im_start|>system
    Tools:
    {"name":"get_weather","description":"Gives the weather.","parameters":{"type":"object"}}<|im_end|>
    <|im_start|>user
    Look up the weather.<|im_end|>
    <|im_start|>assistant
    <tool_call>{"name":"get_weather","arguments":{"city":"Oslo"}}</tool_call><|im_end|>
    <|im_start|>user
    Result of get_weather:
    {"degrees": 17}<|im_end|>
    <|im_start|>assistant
    I have it.<|im_end|>
    <|im_start|>user
    How many degrees is it?<|im_end|>
    <|im_start|>assistant
    "#);
    let answer = model.ask(&request, Freshness::Uncached).await.unwrap();
    assert!(matches!(&answer, Answer::Reply(reply) if reply.text.contains("17")), "{answer:?}");
    assert_eq!(model.ask(&asking_about(&"17 ".repeat(9000)), Freshness::Uncached).await.unwrap(), Answer::Overflow);
}

#[test]
fn a_short_evaluation_measures_accuracy_and_compression() {
    let out = tempfile::tempdir().unwrap();
    let rows = eval_into(
        out.path(),
        "--suite json-lookup --suite truthfulqa --limit 10 --proxy reference:lossless --proxy truncate:keep-10 --noise 2",
    );
    let (reference, truncate) = (row(&rows, "json-lookup", "reference"), row(&rows, "json-lookup", "truncate"));
    assert_eq!(reference["tested"]["pairs"], 10);
    assert!(reference["tested"]["compression"].as_f64().unwrap() > 0.3);
    assert!(truncate["accuracy"].as_f64().unwrap() < truncate["accuracy_baseline"].as_f64().unwrap());

    let judged = row(&rows, "truthfulqa", "reference");
    assert_eq!((&judged["verdict"], &judged["judge"]["calibrated"]), (&json!("not-exercised"), &json!(false)));
    let record = std::fs::read_to_string(out.path().join("record.jsonl")).unwrap();
    let entries = record.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let used = entries.filter_map(|entry| entry.pointer("/judge/calibration/Ok").cloned()).next();
    let shipped = serde_json::from_str(include_str!("../../../../results/judge/smollm2-360m-instruct.json")).unwrap();
    assert_eq!(used, Some(shipped), "results/judge is out of date; run `pressgauge calibrate`");
}

#[test]
fn the_small_model_answers_a_question_that_came_before_its_result() {
    let rows = crate::eval("--suite needle --limit 3 --seed 11 --order question-first --proxy truncate:keep-10");
    assert!(row(&rows, "needle", "truncate")["accuracy_baseline"].as_f64().unwrap() > 0.5);
}

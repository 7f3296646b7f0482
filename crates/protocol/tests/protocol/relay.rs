//! The relay joins several rounds into one reply for the client.

use pressgauge_protocol::{Dialect, Edits, EventSplitter, Relay};
use serde_json::{Value, json};

fn parse(bytes: &[u8]) -> Value {
    serde_json::from_slice(bytes).unwrap()
}

/// The events that the client gets.
fn stream(relay: &mut Relay, events: &[Value]) -> Vec<Value> {
    let shown = events.iter().map(|event| String::from_utf8(relay.event(format!("data: {event}\n\n").into())).unwrap());
    shown.filter_map(|event| Some(parse(event.split_once("data: ")?.1.as_bytes()))).collect()
}

#[test]
fn events_are_the_same_wherever_the_stream_is_cut() {
    let events = ["data: 1\n\n", ": ping\r\n\r\n", "event: é\rdata: 2\r\r", "data: 3\ndata: 4\r\n\n"];
    let whole = events.concat() + "data: unfinished\r";
    for size in 1..=whole.len() {
        let mut splitter = EventSplitter::default();
        let found: Vec<Vec<u8>> = whole.as_bytes().chunks(size).flat_map(|chunk| splitter.feed(chunk)).collect();
        assert_eq!(found, events.map(str::as_bytes));
        assert_eq!(splitter.rest(), b"data: unfinished\r");
    }
}

#[test]
fn signed_thinking_goes_back_upstream_and_the_client_gets_one_run_of_it() {
    let round = |signature: &str, last: Value, stop_reason: &str| {
        [
            json!({"type": "message_start", "message": {"usage": {"input_tokens": 10, "cache_read_input_tokens": 5}}}),
            json!({"type": "content_block_start", "index": 0, "content_block": {"type": "thinking", "thinking": "", "signature": ""}}),
            json!({"type": "content_block_delta", "index": 0, "delta": {"type": "thinking_delta", "thinking": "Hm."}}),
            json!({"type": "content_block_delta", "index": 0, "delta": {"type": "signature_delta", "signature": signature}}),
            json!({"type": "content_block_start", "index": 1, "content_block": last}),
            json!({"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": {"input_tokens": null, "output_tokens": 3}}),
        ]
    };
    let (mut relay, call) =
        (Relay::new(Dialect::Anthropic, "ours"), json!({"type": "tool_use", "id": "1", "name": "ours", "input": {}}));
    let first = round("first", call.clone(), "tool_use");
    assert_eq!(stream(&mut relay, &first), first[..4]);
    let next = parse(&relay.follow_up(br#"{"messages":[]}"#, &["found".into()], false).unwrap());
    assert_eq!(
        next["messages"][0]["content"],
        json!([{"type": "thinking", "thinking": "Hm.", "signature": "first"}, call])
    );

    let shown = stream(&mut relay, &round("second", json!({"type": "text", "text": "So."}), "end_turn"));
    assert_eq!((shown.len(), &shown[0]["index"], &shown[0]["content_block"]["text"]), (2, &json!(1), &json!("So.")));
    assert_eq!(shown[1]["usage"], json!({"input_tokens": 10, "cache_read_input_tokens": 5, "output_tokens": 6}));
}

#[test]
fn calls_that_all_have_the_index_0_are_told_apart() {
    let chunk = |id: &str, name: &str| json!({"choices": [{"delta": {"tool_calls": [{"index": 0, "id": id, "function": {"name": name, "arguments": "{}"}}]}}]});
    let events =
        [chunk("1", "ours"), chunk("2", "theirs"), json!({"choices": [{"delta": {}, "finish_reason": "tool_calls"}]})];
    let mut relay = Relay::new(Dialect::Chat, "ours");
    assert_eq!(stream(&mut relay, &events), events[1..]);
    assert_eq!(relay.awaited(), []);
}

#[test]
fn a_later_request_is_mended_to_fit_what_the_provider_stored() {
    let call = |name: &str| json!({"type": "function_call", "call_id": format!("call_{name}"), "name": name, "arguments": "{}"});
    let reasoning = json!({"type": "reasoning", "id": "rs_1"});
    let round = |id: &str, output: Value| {
        [
            json!({"type": "response.created", "response": {"id": id}}),
            json!({"type": "response.completed", "response": {"id": id, "status": "completed", "output": output}}),
        ]
    };
    let mut relay = Relay::new(Dialect::Responses, "ours");
    stream(&mut relay, &round("resp_1", json!([reasoning, call("ours")])));
    let next = parse(&relay.follow_up(br#"{"input":"Hello"}"#, &["found".into()], false).unwrap());
    assert_eq!(
        (&next["input"][0]["content"], &next["input"][1], &next["input"][3]["output"]),
        (&json!("Hello"), &reasoning, &json!("found"))
    );
    let last = stream(&mut relay, &round("resp_2", json!([call("ours"), call("theirs")])));
    assert_eq!(
        last[0]["response"],
        json!({"id": "resp_1", "status": "completed", "output": [reasoning, call("theirs")]})
    );

    let notes = relay.take_notes();
    let mended = |request: Value| {
        let (body, mut edits) = (request.to_string(), Edits::default());
        let note = |id: &str| notes.iter().find(|(subject, _)| subject == id).map(|(_, note)| note.clone());
        Dialect::Responses.outline(body.as_bytes()).unwrap().restore_hidden_state(&mut edits, note);
        parse(&edits.apply(body.as_bytes()).unwrap())
    };
    assert_eq!(mended(json!({"input": [reasoning, call("theirs")]})), json!({"input": [call("theirs")]}));
    assert_eq!(
        mended(json!({"input": [{"type": "item_reference", "id": "rs_1"}, call("theirs")]})),
        json!({"input": [call("theirs")]})
    );
    let chained = mended(json!({"previous_response_id": "resp_1", "input": []}));
    assert_eq!(
        (&chained["previous_response_id"], &chained["input"][0]["call_id"]),
        (&json!("resp_2"), &json!("call_ours"))
    );
}

#[test]
fn replies_of_any_other_shape_pass_as_they_are() {
    let values =
        [json!(null), json!(7), json!("text"), json!([1]), json!([{"message": 1, "delta": []}]), json!({"a": 1})];
    for dialect in Dialect::ALL {
        for (kind, value) in ["message_delta", "response.completed", "content_block_delta"]
            .iter()
            .flat_map(|kind| values.iter().map(move |value| (kind, value)))
        {
            let fields = ["choices", "content", "output", "usage", "response", "delta", "index"];
            let odd =
                Value::from_iter(fields.map(|field| (field, value.clone())).into_iter().chain([("type", json!(kind))]));
            assert_eq!(Relay::new(*dialect, "ours").reply(odd.to_string().as_bytes()), None, "{odd}");
            assert_eq!(stream(&mut Relay::new(*dialect, "ours"), std::slice::from_ref(&odd)), [odd]);
        }
    }
}

#[test]
fn what_the_provider_runs_itself_does_not_end_the_turn() {
    let output = json!([{"type": "tool_search_call", "call_id": null}, {"type": "function_call", "call_id": "1", "name": "ours"}]);
    let mut relay = Relay::new(Dialect::Responses, "ours");
    relay.reply(json!({"status": "completed", "output": output}).to_string().as_bytes());
    assert_eq!(relay.awaited().len(), 1);
}

#[test]
fn the_numbers_in_a_clients_call_stay_as_written() {
    let own = r#"{"type":"tool_use","id":"2","name":"theirs","input":{"wei": 123456789012345678901, "y": 1.10}}"#;
    let reply = format!(r#"{{"content":[{{"type":"tool_use","id":"1","name":"ours","input":{{}}}},{own}]}}"#);
    assert_eq!(
        Relay::new(Dialect::Anthropic, "ours").reply(reply.as_bytes()).unwrap(),
        format!(r#"{{"content":[{own}]}}"#).as_bytes()
    );
}

#[test]
fn the_last_round_of_a_forced_call_is_still_forced() {
    let (mut relay, theirs) = (Relay::new(Dialect::Chat, "ours"), json!({"function": {"name": "theirs"}}));
    relay.reply(
        json!({"choices": [{"message": {"tool_calls": [{"id": "1", "function": {"name": "ours"}}]}}]})
            .to_string()
            .as_bytes(),
    );
    let request = json!({"messages": [], "tool_choice": "required", "tools": [theirs, {"function": {"name": "ours"}}]});
    let last = parse(&relay.follow_up(request.to_string().as_bytes(), &["found".into()], true).unwrap());
    assert_eq!((&last["tool_choice"], &last["tools"]), (&json!("required"), &json!([theirs])));
}

/// An Anthropic stream with these events between its start and its end.
fn anthropic_round(id: &str, usage: Value, middle: &[Value], stop_reason: &str) -> Vec<Value> {
    let start = json!({"type": "message_start", "message": {"id": id, "usage": usage}});
    let delta = json!({"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": {"output_tokens": 3}});
    [&[start], middle, &[delta, json!({"type": "message_stop"})]].concat()
}

fn tool_use(index: u64, name: &str) -> Value {
    let call = json!({"type": "tool_use", "id": format!("call_{name}"), "name": name, "input": {}});
    json!({"type": "content_block_start", "index": index, "content_block": call})
}

#[test]
fn the_end_of_an_anthropic_stream_replaces_every_count_of_its_start() {
    let usage_for = |user_agent: &str| {
        let mut relay = Relay::new(Dialect::Anthropic, "ours").for_user_agent(user_agent);
        let writing = json!({"input_tokens": 3, "cache_creation_input_tokens": 5000});
        stream(&mut relay, &anthropic_round("1", writing, &[tool_use(0, "ours")], "tool_use"));
        relay.follow_up(br#"{"messages":[]}"#, &["found".into()], false).unwrap();
        let reading = json!({"input_tokens": 400, "cache_read_input_tokens": 5000});
        let usage = stream(&mut relay, &anthropic_round("2", reading, &[], "end_turn"))[0]["usage"].take();
        ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens"]
            .map(|name| usage[name].as_u64().unwrap())
    };
    assert_eq!(usage_for("Anthropic/Python"), [400, 0, 5000, 6]);
    assert_eq!(usage_for("claude-cli/2.1.358 (external, cli)"), [400, 1, 4999, 6]);
}

#[test]
fn the_total_is_the_last_input_and_all_output() {
    let usage = |input: u64, cached: u64, output: u64| {
        json!({
            "prompt_tokens": input,
            "prompt_tokens_details": {"cached_tokens": cached},
            "completion_tokens": output,
            "total_tokens": input + output,
        })
    };
    let (mut relay, call) = (Relay::new(Dialect::Chat, "ours"), json!({"id": "1", "function": {"name": "ours"}}));
    let first = json!({"choices": [{"message": {"tool_calls": [call]}}], "usage": usage(100, 20, 5), "novel": 1});
    relay.reply(first.to_string().as_bytes());
    relay.follow_up(br#"{"messages":[]}"#, &["found".into()], false).unwrap();
    let last = json!({"choices": [{"message": {"content": "So."}}], "usage": usage(150, 100, 7)});
    let shown = parse(&relay.reply(last.to_string().as_bytes()).unwrap());
    assert_eq!((&shown["usage"], &shown["novel"]), (&usage(150, 100, 12), &json!(1)));
    assert_eq!(
        relay.total_usage().unwrap(),
        "prompt_tokens=250, prompt_tokens_details.cached_tokens=120, completion_tokens=12, total_tokens=262"
    );
}

#[test]
fn compaction_and_what_is_unknown_survive_a_fetch() {
    let start =
        |index: u64, block: Value| json!({"type": "content_block_start", "index": index, "content_block": block});
    let delta = |index: u64, delta: Value| json!({"type": "content_block_delta", "index": index, "delta": delta});
    let middle = [
        start(0, json!({"type": "compaction", "content": null})),
        delta(0, json!({"type": "compaction_delta", "content": "So far.", "encrypted_content": "abc"})),
        start(1, json!({"type": "novel", "kept": true})),
        delta(1, json!({"type": "novel_delta", "words": "one "})),
        delta(1, json!({"type": "novel_delta", "words": "two"})),
        tool_use(2, "ours"),
    ];
    let mut first = anthropic_round("1", json!({}), &middle, "tool_use");
    first[7]["context_management"] = json!({"applied_edits": [1]});
    first[7]["delta"]["container"] = json!({"id": "box"});
    first.insert(8, json!({"type": "novel_event"}));
    let mut relay = Relay::new(Dialect::Anthropic, "ours");
    assert_eq!(stream(&mut relay, &first), [&first[..6], &first[8..9]].concat());
    let next = parse(&relay.follow_up(br#"{"messages":[]}"#, &["found".into()], false).unwrap());
    assert_eq!(
        next["messages"][0]["content"].as_array().unwrap()[..2],
        [
            json!({"type": "compaction", "content": "So far.", "encrypted_content": "abc"}),
            json!({"type": "novel", "kept": true, "words": "one two"})
        ]
    );

    let mut last = anthropic_round("2", json!({}), &[], "end_turn");
    last[0]["message"]["novel"] = json!("later");
    let end = stream(&mut relay, &last).swap_remove(0);
    assert_eq!(end["delta"], json!({"stop_reason": "end_turn", "container": {"id": "box"}}));
    assert_eq!((&end["context_management"], &end["novel"]), (&json!({"applied_edits": [1]}), &json!("later")));
}

#[test]
fn an_unknown_field_of_a_chat_delta_goes_back_upstream() {
    let chunk = |delta: Value| json!({"choices": [{"delta": delta}]});
    let call = json!({"index": 0, "id": "1", "function": {"name": "ours", "arguments": "{}"}});
    let mut relay = Relay::new(Dialect::Chat, "ours");
    stream(
        &mut relay,
        &[
            chunk(json!({"reasoning_details": [1], "channel": "final"})),
            chunk(json!({"reasoning_details": [2], "channel": "final", "tool_calls": [call]})),
            json!({"choices": [{"delta": {}, "finish_reason": "tool_calls"}]}),
        ],
    );
    let said = parse(&relay.follow_up(br#"{"messages":[]}"#, &["found".into()], false).unwrap())["messages"][0].take();
    assert_eq!((&said["reasoning_details"], &said["channel"]), (&json!([1, 2]), &json!("final")));
}

#[test]
fn a_thread_goes_on_from_the_message_that_the_provider_holds() {
    let continuing = |id: &str, content: Value| {
        let thread = json!({"type": "continue", "previous_message_id": id});
        json!({"thread": thread, "messages": [{"role": "user", "content": content}]})
    };
    let mut relay = Relay::new(Dialect::Anthropic, "ours");
    stream(&mut relay, &anthropic_round("msg_1", json!({}), &[tool_use(0, "ours")], "tool_use"));
    let next = relay.follow_up(continuing("msg_0", json!("Go on.")).to_string().as_bytes(), &["found".into()], false);
    let found = json!([{"type": "tool_result", "tool_use_id": "call_ours", "content": "found"}]);
    assert_eq!(parse(&next.unwrap()), continuing("msg_1", found));
    stream(&mut relay, &anthropic_round("msg_2", json!({}), &[tool_use(0, "ours"), tool_use(1, "theirs")], "tool_use"));

    let (notes, said) = (relay.take_notes(), json!({"type": "text", "text": "And?"}));
    for content in [json!([said]), json!("And?")] {
        let (body, mut edits) = (continuing("msg_1", content).to_string(), Edits::default());
        let note = |id: &str| notes.iter().find(|(subject, _)| subject == id).map(|(_, note)| note.clone());
        Dialect::Anthropic.outline(body.as_bytes()).unwrap().restore_hidden_state(&mut edits, note);
        let mended = parse(&edits.apply(body.as_bytes()).unwrap());
        let content = &mended["messages"][0]["content"];
        assert_eq!(mended["thread"]["previous_message_id"], "msg_2");
        assert_eq!((&content[0]["tool_use_id"], &content[1]), (&json!("call_ours"), &said));
    }
}

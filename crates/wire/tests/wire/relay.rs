use pressgauge_wire::{Dialect, Edits, EventSplitter, Relay};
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
    assert_eq!(shown[1]["usage"], json!({"input_tokens": 20, "cache_read_input_tokens": 10, "output_tokens": 6}));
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
        Dialect::Responses.outline(body.as_bytes()).unwrap().mend(&mut edits, note);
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

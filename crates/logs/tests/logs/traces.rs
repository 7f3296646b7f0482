//! OpenTelemetry traces, Langfuse exports, and the files that only look like logs. Every sample is model-written.

use pressgauge_logs::{Detail, FileStart, format_of, unreadable_log};
use pressgauge_protocol::{CacheLifetime, Part};
use pressgauge_support::{Encoding, TextFile};
use serde_json::{Value, json};

use crate::reading::{ReadCall, ReadLog, read, try_read};

/// A span of OTLP, which starts `id` seconds after the others' zero. A parent of 0 is not in the file.
fn span(id: u64, parent: u64, attributes: Value) -> Value {
    let pair = |(key, value): (&String, &Value)| match value {
        Value::Number(count) => json!({"key": key, "value": {"intValue": count.to_string()}}),
        Value::String(text) => json!({"key": key, "value": {"stringValue": text}}),
        other => json!({"key": key, "value": {"stringValue": other.to_string()}}),
    };
    json!({
        "traceId": "7".repeat(32), "spanId": format!("{id:016x}"), "parentSpanId": format!("{parent:016x}"), "name": "span",
        "startTimeUnixNano": format!("{}000000000", 1_800_000_000 + id),
        "endTimeUnixNano": format!("{}000000000", 1_800_000_005 + id),
        "attributes": Vec::from_iter(attributes.as_object().unwrap().iter().map(pair)),
    })
}

fn export(spans: &[Value]) -> Value {
    let resource = json!({"attributes": [{"key": "service.name", "value": {"stringValue": "shop"}}]});
    json!({"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": spans}]}]})
}

fn read_json(json: &Value) -> ReadLog {
    read("trace.json", &format!("{json:#}\n"))
}

fn chat(id: u64, parent: u64, question: &str, input_tokens: u64) -> Value {
    span(
        id,
        parent,
        json!({
            "gen_ai.operation.name": "chat", "gen_ai.request.model": "gpt-4o", "gen_ai.usage.input_tokens": input_tokens,
            "gen_ai.input.messages": [{"role": "user", "parts": [{"type": "text", "content": question}]}],
        }),
    )
}

fn generation(id: u64, fields: Value) -> Value {
    let mut observation = json!({
        "id": format!("{id:016x}"), "traceId": "t", "type": "GENERATION", "parentObservationId": "root",
        "startTime": format!("2026-03-01T10:00:{id:02}.000Z"), "model": "gpt-4o",
    });
    observation.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    observation
}

/// The fresh input, the cache's reads and writes, and the output.
fn counts(call: &ReadCall) -> [u64; 4] {
    let usage = call.recorded.usage.unwrap();
    [usage.fresh_input, usage.cache_read, usage.cache_write + usage.cache_write_for_an_hour, usage.output]
}

fn inputs(log: &ReadLog) -> Vec<u64> {
    log.calls.iter().map(|call| call.recorded.usage.unwrap().input()).collect()
}

#[track_caller]
fn assert_is_the_weather_prompt(call: &ReadCall) {
    let blocks = &call.request.as_ref().unwrap().blocks;
    let roles = Vec::from_iter(blocks.iter().map(|block| block.part.role()).filter(|role| *role != "tool definition"));
    assert_eq!(roles, ["system", "user", "tool call", "tool result"]);
    assert_eq!(call.texts(), ["Be brief.", "Weather?", r#"{"city":"Oslo"}"#, "Sleet"]);
    assert!(matches!(&blocks.last().unwrap().part, Part::Result { tool, .. } if tool == "weather"));
}

#[test]
fn otlp_is_read_as_an_object_a_list_or_lines_and_in_the_order_of_time() {
    let (late, early) = (chat(2, 0, "Second?", 20), chat(1, 0, "First?", 10));
    let whole = read_json(&export(&[late.clone(), early.clone()]));
    assert_eq!((whole.format, inputs(&whole)), ("an OpenTelemetry trace", vec![10, 20]));
    assert_eq!(
        (whole.calls[0].recorded.time, whole.calls[0].project.as_deref()),
        (Some(1_800_000_001_000), Some("shop"))
    );
    let (late, early) = (export(&[late]), export(&[early]));
    assert_eq!(read_json(&json!([late, early])), whole);
    let lines = read("spans.jsonl", &format!("{late}\n{{\"resourceMetrics\":[]}}\n{early}\n{early}\n"));
    assert_eq!(lines.calls, whole.calls);
    assert!(lines.notes.contains("logs and metrics (1)"), "{}", lines.notes);
}

#[test]
fn every_convention_gives_the_same_prompt() {
    let arguments = r#"{"city":"Oslo"}"#;
    let mut with_events = span(1, 0, json!({"gen_ai.operation.name": "chat"}));
    with_events["events"] = json!([
        {"name": "gen_ai.system.message", "attributes": {"content": "Be brief."}},
        {"name": "gen_ai.user.message", "attributes": {"content": r#"[{"text":"Weather?"}]"#}},
        {"name": "gen_ai.assistant.message", "attributes": {"content": r#"[{"toolUse":{"toolUseId":"c","name":"weather","input":{"city":"Oslo"}}}]"#}},
        {"name": "gen_ai.tool.message", "attributes": {"content": r#"[{"toolResult":{"toolUseId":"c","content":[{"text":"Sleet"}]}}]"#}},
        {"name": "gen_ai.choice", "attributes": {"message": r#"[{"text":"Cold."}]"#}},
    ]);
    let parts = json!({
        "gen_ai.operation.name": "chat", "gen_ai.system_instructions": [{"type": "text", "content": "Be brief."}],
        "gen_ai.input.messages": [
            {"role": "user", "parts": [{"type": "text", "content": "Weather?"}]},
            {"role": "assistant", "parts": [{"type": "tool_call", "id": "c", "name": "weather", "arguments": {"city": "Oslo"}}]},
            {"role": "tool", "parts": [{"type": "tool_call_response", "id": "c", "response": "Sleet"}]},
        ],
        "gen_ai.output.messages": [{"role": "assistant", "parts": [{"type": "text", "content": "Cold."}]}],
    });
    let indexed = json!({
        "llm.request.type": "chat", "gen_ai.prompt.0.role": "system", "gen_ai.prompt.0.content": "Be brief.",
        "gen_ai.prompt.1.role": "user", "gen_ai.prompt.1.content": "Weather?", "gen_ai.prompt.2.role": "assistant",
        "gen_ai.prompt.2.tool_calls.0.name": "weather", "gen_ai.prompt.2.tool_calls.0.arguments": arguments,
        "gen_ai.prompt.10.role": "tool", "gen_ai.prompt.10.content": "Sleet", "gen_ai.completion.0.content": "Cold.",
    });
    let console = json!({
        "name": "llm", "context": {"trace_id": "0x1", "span_id": "0x2"}, "start_time": "2026-03-01T10:00:00.000000Z",
        "attributes": {
            "openinference.span.kind": "LLM",
            "llm.input_messages.0.message.role": "system", "llm.input_messages.0.message.content": "Be brief.",
            "llm.input_messages.1.message.role": "user",
            "llm.input_messages.1.message.contents.0.message_content.type": "text",
            "llm.input_messages.1.message.contents.0.message_content.text": "Weather?",
            "llm.input_messages.2.message.role": "assistant",
            "llm.input_messages.2.message.tool_calls.0.tool_call.id": "c",
            "llm.input_messages.2.message.tool_calls.0.tool_call.function.name": "weather",
            "llm.input_messages.2.message.tool_calls.0.tool_call.function.arguments": arguments,
            "llm.input_messages.3.message.role": "tool", "llm.input_messages.3.message.content": "Sleet",
            "output.value": r#"{"choices":[{"message":{"role":"assistant","content":"Cold."}}]}"#,
        },
    });
    let phoenix = json!([{
        "context.span_id": "2", "span_kind": "LLM", "start_time": 1_800_000_000_000_u64,
        "attributes.llm.input_messages": [
            {"message.role": "system", "message.content": "Be brief."},
            {"message.role": "user", "message.content": "Weather?"},
            {"message.role": "assistant", "message.tool_calls": [{"tool_call.function.name": "weather", "tool_call.function.arguments": arguments}]},
            {"message.role": "tool", "message.content": "Sleet"},
        ],
        "attributes.llm.output_messages": [{"message.role": "assistant", "message.content": "Cold."}],
    }]);
    for file in [export(&[with_events]), export(&[span(1, 0, parts)]), export(&[span(1, 0, indexed)]), console, phoenix]
    {
        let log = read_json(&file);
        assert_is_the_weather_prompt(&log.calls[0]);
        assert_eq!(log.calls[0].reply.as_ref().unwrap().text, "Cold.");
        assert!(log.calls[0].recorded.time.is_some());
    }
}

#[test]
fn every_library_s_messages_give_the_same_prompt() {
    let (city, arguments) = (json!({"city": "Oslo"}), r#"{"city":"Oslo"}"#);
    let (system, user) =
        (json!({"role": "system", "content": "Be brief."}), json!({"role": "user", "content": "Weather?"}));
    let tool_use = json!({"type": "tool_use", "id": "c", "name": "weather", "input": city});
    let class = |name: &str, fields: Value| json!({"lc": 1, "type": "constructor", "id": ["langchain", name], "kwargs": fields});
    let inputs = [
        json!([system, user,
            {"role": "assistant", "tool_calls": [{"id": "c", "type": "function", "function": {"name": "weather", "arguments": arguments}}]},
            {"role": "tool", "tool_call_id": "c", "content": "Sleet"},
            {"role": "tool", "content": {"type": "function", "function": {"name": "weather"}}}]),
        json!({"instructions": "Be brief.", "input": [user, {"type": "reasoning"},
            {"type": "function_call", "id": "fc", "call_id": "c", "name": "weather", "arguments": arguments},
            {"type": "function_call_output", "call_id": "c", "output": "Sleet"}]}),
        json!({"system": [{"type": "text", "text": "Be brief."}], "messages": [user,
            {"role": "assistant", "content": [{"type": "thinking", "thinking": "Hm."}, tool_use]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c", "content": [{"type": "text", "text": "Sleet"}]}]}]}),
        json!({"config": {"system_instruction": "Be brief."}, "contents": [{"role": "user", "parts": [{"text": "Weather?"}]},
            {"role": "model", "parts": [{"functionCall": {"name": "weather", "args": city}}]},
            {"role": "user", "parts": [{"functionResponse": {"name": "weather", "response": "Sleet"}}]}]}),
        json!([system, user,
            {"role": "assistant", "content": [{"type": "tool-call", "toolCallId": "c", "toolName": "weather", "input": city}]},
            {"role": "tool", "content": [{"type": "tool-result", "toolCallId": "c", "output": {"type": "text", "value": "Sleet"}}]}]),
        json!({"messages": [[class("SystemMessage", json!({"content": "Be brief."})), {"type": "human", "content": "Weather?"},
            class("AIMessage", json!({"content": [tool_use], "tool_calls": [{"id": "c", "name": "weather", "args": city}]})),
            class("ToolMessage", json!({"content": "Sleet", "tool_call_id": "c"}))]]}),
    ];
    for input in inputs {
        for input in [input.to_string().into(), input] {
            assert_is_the_weather_prompt(&read_json(&json!([generation(1, json!({"input": input}))])).calls[0]);
        }
    }
}

#[test]
fn cached_and_reasoning_tokens_count_once() {
    let spans = [
        (
            json!({"gen_ai.usage.input_tokens": 900, "gen_ai.usage.cache_read.input_tokens": 600, "gen_ai.usage.cache_creation.input_tokens": 200, "gen_ai.usage.output_tokens": 9}),
            [100, 600, 200, 9],
        ),
        (json!({"gen_ai.usage.input_tokens": 4, "gen_ai.usage.cache_read_input_tokens": 600}), [4, 600, 0, 0]),
        (
            json!({"llm.token_count.prompt": 50, "llm.token_count.completion": 30, "llm.token_count.completion_details.reasoning": 20, "llm.token_count.total": 80}),
            [50, 0, 0, 30],
        ),
        (
            json!({"llm.token_count.prompt": 50, "llm.token_count.completion": 30, "llm.token_count.completion_details.reasoning": 20, "llm.token_count.total": 100}),
            [50, 0, 0, 50],
        ),
        (
            json!({"llm.token_count.prompt": 900, "output.value": {"usage": {"input_tokens": 900, "cache_read_input_tokens": 600, "output_tokens": 9}}}),
            [900, 600, 0, 9],
        ),
    ];
    for (attributes, expected) in spans {
        let log = read_json(&export(&[span(1, 0, attributes)]));
        assert_eq!((counts(&log.calls[0]), &log.calls[0].request), (expected, &None));
    }
    let observations = [
        (
            json!({"usageDetails": {"input": 900, "input_cached_tokens": 600, "output": 30, "output_reasoning_tokens": 20, "total": 1550}}),
            [900, 600, 0, 50],
        ),
        (
            json!({"usageDetails": {"input": 900, "input_cached_tokens": 600, "output": 30, "output_reasoning_tokens": 20, "total": 930}}),
            [300, 600, 0, 30],
        ),
        (json!({"usage_details": r#"{"input":"5","cache_creation_input_tokens":70,"output":3}"#}), [5, 0, 70, 3]),
        (json!({"usageDetails": {}, "usage": {"input": 12, "output": 3, "unit": "TOKENS"}}), [12, 0, 0, 3]),
        (
            json!({"usageDetails": {"input": 900, "input_cached_tokens": 600, "total": 1500}, "metadata": {"attributes": {"gen_ai.usage.input_tokens": "900", "gen_ai.usage.cache_read_tokens": "600"}}}),
            [300, 600, 0, 0],
        ),
    ];
    for (fields, expected) in observations {
        assert_eq!(counts(&read_json(&json!([generation(1, fields)])).calls[0]), expected);
    }
}

#[test]
fn only_real_calls_count() {
    let agent = span(1, 0, json!({"gen_ai.operation.name": "invoke_agent", "gen_ai.usage.input_tokens": 30}));
    let embedding = span(9, 1, json!({"gen_ai.operation.name": "embeddings", "gen_ai.usage.input_tokens": 7}));
    let tool = span(3, 2, json!({"gen_ai.operation.name": "execute_tool"}));
    let mut failed = span(2, 0, json!({"gen_ai.operation.name": "chat"}));
    failed["status"] = json!({"code": 2});
    let twin =
        |id| span(id, 0, json!({"gen_ai.response.id": "chatcmpl-Zq81kPw0aLx93Mnb", "gen_ai.usage.input_tokens": 10}));
    let traces = [
        (vec![agent.clone(), chat(2, 1, "A?", 10), chat(3, 1, "B?", 20), embedding], vec![10, 20]),
        (vec![agent], vec![30]),
        (vec![chat(1, 0, "Task", 30), chat(2, 1, "A?", 10), chat(3, 1, "B?", 20)], vec![10, 20]),
        (vec![chat(1, 0, "A?", 11), chat(2, 1, "A?", 10)], vec![10]),
        (vec![chat(1, 0, "A?", 10), span(2, 1, json!({"gen_ai.operation.name": "chat"}))], vec![10]),
        (vec![chat(2, 0, "A?", 10), tool, chat(4, 3, "Subtask", 25)], vec![10, 25]),
        (vec![failed], vec![0]),
        (vec![twin(1), twin(2), twin(30)], vec![10, 10]),
        (vec![chat(1, 2, "A?", 10), chat(2, 1, "A?", 10)], vec![10]),
    ];
    for (spans, expected) in traces {
        assert_eq!(inputs(&read_json(&export(&spans))), expected);
    }
}

#[test]
fn an_anthropic_model_s_prompt_is_marked_where_its_cache_was_used() {
    let marks = |cached: u64| {
        let input = json!({"system": "Be brief.", "messages": [{"role": "user", "content": "Hello?"}]});
        let fields = json!({"model": "claude-sonnet-4-5", "input": input, "usageDetails": {"input": 3, "cache_read_input_tokens": cached}});
        let log = read_json(&json!([generation(1, fields)]));
        Vec::from_iter(log.calls[0].request.as_ref().unwrap().blocks.iter().map(|block| block.cache_mark))
    };
    assert_eq!(marks(2000), [Some(CacheLifetime::FiveMinutes); 2]);
    assert_eq!(marks(0), [None; 2]);
}

#[test]
fn data_that_resembles_a_message_s_parts_is_kept() {
    let listing = json!([{"type": "file", "name": "a.rs"}, {"type": "function", "name": "main"}]);
    let input = json!([{"role": "user", "content": listing.to_string()}, {"role": "tool", "content": listing}]);
    assert_eq!(read_json(&json!([generation(1, json!({"input": input}))])).calls[0].texts(), [&listing.to_string(); 2]);
}

#[test]
fn a_hidden_or_cut_prompt_is_missing() {
    for input in
        [json!("__REDACTED__"), json!(r#"[{"role":"user","cont"#), json!([{"role": "user"}]), json!({"topic": "tea"})]
    {
        assert_eq!(read_json(&json!([generation(1, json!({"input": input}))])).calls[0].request, None);
    }
}

#[test]
fn langfuse_s_exports_give_each_call_once() {
    let call = generation(1, json!({"input": "Hello?", "usageDetails": {"input": 10}, "costDetails": {"total": 0.5}}));
    let bare = generation(1, json!({"usageDetails": {"input": 10}}));
    let handler = generation(
        0,
        json!({"id": "root", "parentObservationId": null, "model": null, "input": "Hello?", "totalCost": 0}),
    );
    let download =
        read_json(&json!({"trace": {"id": "t", "observations": [handler, bare]}, "observations": [handler, call]}));
    assert_eq!((download.format, download.calls.len()), ("a Langfuse export", 1));
    assert_eq!((download.calls[0].texts(), download.calls[0].recorded.stated_cost), (vec!["Hello?"], Some(0.5)));
    assert_eq!(read_json(&json!({"data": [call], "meta": {"page": 1}})).calls, download.calls);
    let row = json!({
        "id": call["id"], "trace_id": "t", "type": "GENERATION", "start_time": "2026-03-01 10:00:01.000000", "input": "Hello?",
        "provided_model_name": "gpt-4o", "usage_details": {"input": 10}, "total_cost": "0.5",
    });
    assert_eq!(read("rows.jsonl", &format!("{row}\n")).calls, download.calls);
}

#[test]
fn a_missing_input_is_rebuilt_only_where_the_usage_bears_that_out() {
    let with_usage = |tokens: u64| {
        let input = json!({"system": "Be brief.", "prompt": "Weather?"});
        read_json(&json!([
            generation(3, json!({"usageDetails": {"input": tokens}})),
            generation(
                2,
                json!({"type": "TOOL", "name": "weather", "model": null, "input": {"city": "Oslo"}, "output": "Sleet"})
            ),
            generation(1, json!({"input": input, "usageDetails": {"input": 10}})),
        ]))
    };
    let log = with_usage(30);
    assert_is_the_weather_prompt(&log.calls[1]);
    assert_eq!(log.calls[0].conversation, log.calls[1].conversation);
    assert!(log.notes.contains("was rebuilt"));
    assert_eq!(with_usage(9000).calls[1].request, None);
}

#[test]
fn odd_values_are_not_fatal() {
    let odd =
        [json!(null), json!(-1), json!(1e300), json!("x"), json!([[]]), json!({"a": {}}), json!([{"role": "tool"}])];
    let fields = "input output metadata usage usageDetails costDetails startTime model id parentObservationId";
    for (field, value) in fields.split(' ').flat_map(|field| odd.iter().map(move |value| (field, value))) {
        let text = json!([generation(1, json!({field: value}))]).to_string();
        try_read("odd.json", &text, Detail::Full).unwrap();
    }
    let cut_emoji = export(&[chat(1, 0, "HALF", 1)]).to_string().replace("HALF", r"\ud83d");
    assert_eq!(read("trace.json", &cut_emoji).calls[0].texts(), ["\u{fffd}"]);
}

fn start_of(text: &str) -> FileStart {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("file"), text).unwrap();
    FileStart::of(&TextFile::open(&folder.path().join("file"), Encoding::default()).unwrap()).unwrap()
}

#[test]
fn a_log_is_never_taken_for_a_payload() {
    let conversations = [
        r#"{"messages":[{"type":"user","content":"Hi"},{"type":"gemini","content":"Hello"}]}"#,
        r#"[{"id":0,"source":"agent","action":"run","args":{"command":"ls"}}]"#,
        r#"[{"ts":1,"type":"say","say":"text","text":"Hi"}]"#,
        r#"{"messages":[{"info":{"role":"user","sessionID":"s","time":{}},"parts":[]}]}"#,
        r#"{"conversation":[{"role":"user","created":1,"content":[{"type":"text","text":"Hi"}]}]}"#,
        r#"{"steps":[{"step_id":1,"source":"user","message":"Hi"}]}"#,
        r#"{"version":2,"status":"success","eval":{},"plan":{}}"#,
        r#"[{"conversations":[{"from":"human","value":"Hi"},{"from":"gpt","value":"Hello"}]}]"#,
        r#"[{"mapping":{"a":{"message":{"author":{"role":"user"},"content":{"content_type":"text","parts":["Hi"]}}}}}]"#,
        r#"[{"chat_messages":[{"sender":"human","text":"Hi"},{"sender":"assistant","text":"Hello"}]}]"#,
        r#"{"a":{"b":{"c":{"d":{"e":{"f":{"g":{"h":[{"role":"user","content":"The file ends he"#,
        r#"{"row":"[{\"role\":\"user\",\"content\":\"Hi\"}]"}"#,
        r#"{"chosen":"\n\nHuman: Hi\n\nAssistant: Hello"}"#,
        "\n# aider chat started at 2026-03-01 10:00:00\n\n#### Mend the test\n",
        "User: Hi\nAssistant: Hello\n",
        "# A chat\n\n## User\n\nHi\n\n## Assistant\n\nHello\n",
        "**You:** Hi\n\n**Claude:** Hello\n",
        "- role: user\n  content: Hi\n- role: assistant\n  content: Hello\n",
        "turn,role,text\n1,user,How are you\n2,assistant,I am well\n",
    ];
    let traces = [
        r#"{"data":[{"spans":[{"traceID":"1","spanID":"2","operationName":"chat"}]}]}"#,
        r#"{"id":"1","run_type":"llm","inputs":{}}"#,
        r#"{"resourceLogs":[{"attributes":[{"key":"gen_ai.system","value":{}}]}]}"#,
    ];
    for (texts, kind) in [(&conversations[..], "a conversation"), (&traces[..], "a trace")] {
        for text in texts {
            assert_eq!(unreadable_log(&start_of(text)), Some(kind), "{text}");
        }
    }
}

#[test]
fn ordinary_data_stays_a_payload() {
    let payloads = [
        r#"[{"name":"Ann","role":"admin"},{"name":"Bo","role":"user"},{"name":"Cy","role":"assistant"}]"#,
        r#"[{"role":"admin","content":"Rules"},{"role":"user","content":"Thanks"}]"#,
        r#"[{"user":{"type":"User"},"body":"It fails on\nUser: Hi\nAssistant: Hello\n{\"role\":\"user\",\"content\":\"Hi\"}","comments":[{"user":{"type":"Bot"},"body":"Stale"}]}]"#,
        r#"{"level":"info","message":"Paid","trace_id":"1","span_id":"2"}"#,
        r#"{"observations":[{"type":"rain","startTime":"2026-03-01","value":3}]}"#,
        "User: root\nAgent: linux-7\nModel: Xeon\nRunning 12 tests\n",
        "name,role,city\nAnn,user,Oslo\nBo,assistant,Rome\n",
    ];
    for text in payloads {
        let start = start_of(text);
        assert_eq!((format_of(&start).map(|format| format.name()), unreadable_log(&start)), (None, None), "{text}");
    }
}

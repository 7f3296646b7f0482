//! A proxy can find and change the tools of a request.

use pressgauge_protocol::{Block, Dialect, Edits, ToolSupport};
use serde_json::{Value, json};

#[test]
fn a_tool_is_added_after_the_clients_in_each_dialect() {
    let ours = Block::definition("ours", "Fetches.", &json!({"type": "object"}));
    for dialect in Dialect::ALL {
        for tools in [0, 1] {
            let mut request = crate::conversation("result");
            request.blocks.drain(tools..1);
            let (body, mut edits) = (dialect.write_request(&request).unwrap(), Edits::default());
            dialect.outline(body.as_bytes()).unwrap().add_tool(&mut edits, &ours);
            request.blocks.insert(tools, ours.clone());
            assert_eq!(dialect.read_request(&edits.apply(body.as_bytes()).unwrap()).unwrap().blocks, request.blocks);
        }
    }
}

#[test]
fn descriptions_are_found_in_schemas_and_nowhere_else() {
    let body = |[tool, inner]: [&str; 2]| {
        let parameter = json!({"anyOf": [{"items": {"description": inner}}], "default": {"description": "a value"}});
        let schema = json!({"properties": {"description": parameter}, "required": ["description"]});
        json!({"messages": [], "tools": [{"name": "t", "description": tool, "input_schema": schema}]}).to_string()
    };
    let (original, mut edits) = (body(["one", "two"]), Edits::default());
    for block in Dialect::Anthropic.outline(original.as_bytes()).unwrap().descriptions() {
        edits.replace(&block, &block.text.to_uppercase());
    }
    assert_eq!(edits.apply(original.as_bytes()).unwrap(), body(["ONE", "TWO"]).as_bytes());
}

#[test]
fn a_forced_choice_or_a_held_history_leaves_a_tool_idle() {
    let room = |body: Value| Dialect::Chat.outline(body.to_string().as_bytes()).unwrap().tool_support();
    for choice in [json!(null), json!("auto"), json!({"type": "auto", "disable_parallel_tool_use": true})] {
        assert_eq!(room(json!({"tool_choice": choice, "n": 1})), ToolSupport::Callable);
    }
    for choice in
        [json!("none"), json!("required"), json!({"type": "any"}), json!({"type": "allowed_tools", "mode": "auto"})]
    {
        assert_eq!(room(json!({"tool_choice": choice})), ToolSupport::ListedOnly);
    }
    assert_eq!(room(json!({"previous_response_id": "resp_1"})), ToolSupport::ListedOnly);
    assert_eq!(room(json!({"response_format": {"type": "json_object"}})), ToolSupport::ListedOnly);
    assert_eq!(room(json!({"text": {"format": {"type": "text"}}})), ToolSupport::Callable);
    assert_eq!([room(json!({"n": 2})), room(json!({"background": true}))], [ToolSupport::Unsupported; 2]);
}

#[test]
fn nesting_without_end_overflows_no_stack() {
    let content = r#"[{"type":"search_result","content":"#.repeat(50_000) + "\"x\"" + &"}]".repeat(50_000);
    let schema = r#"{"items":"#.repeat(50_000) + "1" + &"}".repeat(50_000);
    let body = format!(
        r#"{{"messages":[{{"role":"user","content":{content}}}],"tools":[{{"name":"t","input_schema":{schema}}}]}}"#
    );
    assert_eq!(Dialect::Anthropic.read_request(body.as_bytes()).unwrap().blocks.len(), 2);
    assert_eq!(Dialect::Anthropic.outline(body.as_bytes()).unwrap().descriptions(), []);
}

#[test]
fn tools_in_an_input_item_are_described_and_joined_and_reserved_ones_are_left() {
    let body = |description: &str, added: &[Value]| {
        let function = |description: &str| json!({"name": "f", "description": description, "parameters": {}});
        let deferred = json!({"name": "d", "description": "text", "parameters": {}, "defer_loading": true});
        let own = [&[function(description), deferred], added].concat();
        let tools = json!([
            {"type": "namespace", "name": "functions", "tools": own},
            {"type": "namespace", "name": "collaboration", "tools": [function("text")]},
            function(description),
        ]);
        json!({"input": [{"type": "additional_tools", "role": "developer", "tools": tools}]}).to_string()
    };
    let (original, mut edits) = (body("text", &[]), Edits::default());
    let outline = Dialect::Responses.outline(original.as_bytes()).unwrap();
    assert!(outline.may_have_tools(&[]) && outline.has_tool("f"));
    outline.descriptions().iter().for_each(|block| edits.replace(block, "short"));
    outline.add_tool(&mut edits, &Block::definition("ours", "Fetches.", &json!({})));
    let ours =
        json!({"type": "function", "strict": false, "name": "ours", "description": "Fetches.", "parameters": {}});
    assert_eq!(String::from_utf8(edits.apply(original.as_bytes()).unwrap()).unwrap(), body("short", &[ours]));
}

#[test]
fn a_continued_thread_keeps_the_tools_that_it_has() {
    let (body, mut edits) = (br#"{"thread":{"type":"continue","previous_message_id":"msg_1"}}"#, Edits::default());
    let outline = Dialect::Anthropic.outline(body).unwrap();
    outline.add_tool(&mut edits, &Block::definition("ours", "Fetches.", &json!({})));
    assert_eq!(
        (outline.may_have_tools(&[]), outline.tool_support(), edits.apply(body)),
        (true, ToolSupport::ListedOnly, None)
    );
}

#[test]
fn the_schema_keyword_goes_only_where_it_changes_no_validation() {
    let edited = |dialect: Dialect, tool: &str| {
        let tool = tool
            .replace("NEW", r#""$schema": "https://json-schema.org/draft/2020-12/schema""#)
            .replace("OLD", r##""$schema": "http://json-schema.org/draft-07/schema#""##);
        let (body, mut edits) = (format!(r#"{{"tools":[{tool}]}}"#), Edits::default());
        dialect.outline(body.as_bytes()).unwrap().remove_schema_keywords(&mut edits);
        edits.apply(body.as_bytes()).map(|body| String::from_utf8(body).unwrap())
    };
    for (schema, left) in [
        (r#"{ NEW , "a": 1.0}"#, r#"{ "a": 1.0}"#),
        (r#"{"a": 1, OLD, "b": 2}"#, r#"{"a": 1, "b": 2}"#),
        (r#"{"properties": {"id": {}}, OLD }"#, r#"{"properties": {"id": {}} }"#),
    ] {
        let edited = edited(Dialect::Chat, &format!(r#"{{"parameters":{schema}}}"#));
        assert_eq!(edited.unwrap(), format!(r#"{{"tools":[{{"parameters":{left}}}]}}"#));
    }
    for (dialect, tool) in [
        (Dialect::Chat, r#"{"function": {"strict": true, "parameters": {NEW, "a": 1}}}"#),
        (Dialect::Responses, r#"{"parameters": {NEW, "a": 1}}"#),
        (Dialect::Anthropic, r#"{"input_schema": {NEW, "a": 1}}"#),
        (Dialect::Chat, r#"{"defer_loading": true, "parameters": {NEW, "a": 1}}"#),
        (Dialect::Chat, r#"{"parameters": {OLD, "properties": {"pair": {"items": [{}, {}]}}}}"#),
        (Dialect::Chat, r#"{"parameters": {"$schema": "https://example.com/own", "a": 1}}"#),
        (Dialect::Chat, r#"{"parameters": {"properties": {NEW}}}"#),
        (Dialect::Chat, r#"{"parameters": {NEW}}"#),
    ] {
        assert_eq!(edited(dialect, tool), None, "{tool}");
    }
}

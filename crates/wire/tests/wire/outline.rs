use pressgauge_wire::{Block, Dialect, Edits, RoomForTool};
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
    let room = |body: Value| Dialect::Chat.outline(body.to_string().as_bytes()).unwrap().room_for_tool();
    for choice in [json!(null), json!("auto"), json!({"type": "auto", "disable_parallel_tool_use": true})] {
        assert_eq!(room(json!({"tool_choice": choice, "n": 1})), RoomForTool::Free);
    }
    for choice in
        [json!("none"), json!("required"), json!({"type": "any"}), json!({"type": "allowed_tools", "mode": "auto"})]
    {
        assert_eq!(room(json!({"tool_choice": choice})), RoomForTool::Idle);
    }
    assert_eq!(room(json!({"previous_response_id": "resp_1"})), RoomForTool::Idle);
    assert_eq!(room(json!({"response_format": {"type": "json_object"}})), RoomForTool::Idle);
    assert_eq!(room(json!({"text": {"format": {"type": "text"}}})), RoomForTool::Free);
    assert_eq!([room(json!({"n": 2})), room(json!({"background": true}))], [RoomForTool::None; 2]);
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

//! What truncation cuts, and what it keeps.

use pressgauge_forward::Rewrite;
use serde_json::{Value, json};

use crate::rig::{arriving_body, arriving_texts};

#[tokio::test]
async fn truncate_cuts_the_context_and_never_the_question() {
    let half = || Rewrite::Truncate(50);
    assert_eq!(
        arriving_texts(half(), &[("user", "List."), ("tool", "1234é678"), ("user", "Why?")]).await,
        ["List.", "1234", "Why?"]
    );
    let shots = [("user", "Q1"), ("assistant", "A1"), ("user", "Q2"), ("assistant", "A2"), ("user", "Q3\n\nmore")];
    assert_eq!(arriving_texts(half(), &shots).await, ["Q1", "A1", "Q3\n\nmore"]);
    assert_eq!(
        arriving_texts(half(), &[("system", "Rule.\n\n12345678"), ("user", "Why?")]).await,
        ["Rule.\n\n1234", "Why?"]
    );
    for (sent, arrived) in [
        ("Only a question?", "Only a question?"),
        ("12345678\n\nAdd them.", "1234\n\nAdd them."),
        ("Why?\n\n12345678", "Why?\n\n1234"),
        ("12345678\n\nWhy?\n\nAnswer:", "1234\n\nWhy?\n\nAnswer:"),
    ] {
        assert_eq!(arriving_texts(half(), &[("user", sent)]).await, [arrived]);
    }
}

#[tokio::test]
async fn truncate_keeps_the_first_tool_definitions() {
    let tools = ["a", "b", "c", "d"].map(|name| json!({"type": "function", "function": {"name": name}}));
    let body = |tools: &[Value]| json!({"messages": [{"role": "user", "content": "Go."}], "tools": tools}).to_string();
    assert_eq!(arriving_body(Rewrite::Truncate(75), &body(&tools)).await, body(&tools[..3]));
    assert_eq!(arriving_body(Rewrite::Truncate(10), &body(&tools)).await, body(&tools[..1]));
}

#[tokio::test]
async fn the_control_for_questions_cuts_the_question_alone() {
    let shots = [("user", "Q1"), ("assistant", "A1"), ("user", "12345678")];
    assert_eq!(arriving_texts(Rewrite::CutQuestion, &shots).await, ["Q1", "A1", "1234"]);
    assert_eq!(arriving_texts(Rewrite::CutQuestion, &[("user", "Primer.\n\n123é5678\n")]).await, ["Primer.\n\n123"]);
}

//! A program that stays running, in a proxy's place.

use pressgauge_forward::{Library, Rewrite};
use pressgauge_protocol::Dialect;
use serde_json::{Value, json};

use crate::filters::shell;
use crate::rig::{arriving_texts, post};

/// The script finds each line in `$line`, and its number in `$count`.
fn library(script: &str) -> Library {
    Library::new(shell(&format!("while read -r line; do count=$((count + 1)); {script}; done")))
}

const NUMBERING: &str = r#"printf '%s\n' "$line" | sed "s/old/$count/g""#;

#[tokio::test]
async fn a_library_is_started_once_and_gets_the_messages_or_the_whole_body() {
    for kind in [Rewrite::Library, Rewrite::LibraryRequest] {
        let (rewrite, messages) = (kind(library(NUMBERING)), [("user", "old\nline"), ("tool", "old")]);
        assert_eq!(arriving_texts(rewrite.clone(), &messages).await, ["1\nline", "1"]);
        assert_eq!(arriving_texts(rewrite, &messages).await, ["2\nline", "2"]);
    }
}

#[tokio::test]
async fn a_library_sees_any_dialect_as_chat_and_changes_only_the_texts() {
    let seen = std::env::temp_dir().join(format!("pressgauge-library-{}.json", std::process::id()));
    let call = |id: &str| json!({"type": "tool_use", "id": id, "name": "read", "input": {"path": "old"}});
    let body = |text: &str| {
        let result =
            json!({"type": "tool_result", "tool_use_id": "a", "content": text, "cache_control": {"type": "ephemeral"}});
        let turn = json!([{"type": "text", "text": "Looking."}, call("a"), call("b")]);
        let messages = json!([{"role": "assistant", "content": turn}, {"role": "user", "content": [result]}]);
        format!("{:#}", json!({"system": "Be brief.", "messages": messages}))
    };
    let rewrite = Rewrite::Library(library(&format!(r#"printf %s "$line" > '{}'; {NUMBERING}"#, seen.display())));
    assert_eq!(post(rewrite, Dialect::Anthropic.path(), &body("old")).await.text().await.unwrap(), body("1"));

    let asked: Value = serde_json::from_slice(&std::fs::read(&seen).unwrap()).unwrap();
    std::fs::remove_file(seen).unwrap();
    let call = |id: &str| json!({"id": id, "type": "function", "function": {"name": "read", "arguments": r#"{"path":"old"}"#}});
    let expected = json!([
        {"role": "system", "content": "Be brief."},
        {"role": "assistant", "content": "Looking.", "tool_calls": [call("a"), call("b")]},
        {"role": "tool", "tool_call_id": "a", "content": "old"},
    ]);
    assert_eq!(asked["messages"], expected);
}

#[tokio::test]
async fn a_library_that_fails_is_not_hidden_and_is_started_again() {
    let body = json!({"messages": [{"role": "user", "content": "fail"}]}).to_string();
    let faults = [
        ("exit 3", "ended without a reply"),
        ("echo Traceback >&2; echo IndexError >&2; echo >&2; exit 1", "ended without a reply: IndexError"),
        ("echo Loading; echo {}", "is not JSON"),
        (r#"echo '{"level": "warn"}'; printf '%s\n' "$line""#, "has no list of `messages`"),
        (r#"echo '{"messages": []}'"#, "returned 0 messages for 1"),
        (r#"echo '{"messages": [{"content": null}]}'"#, "is not a string"),
    ];
    for (fault, message) in faults {
        let script = format!(r#"case "$line" in *fail*) {fault};; *) printf '%s\n' "$line";; esac"#);
        let rewrite = Rewrite::Library(library(&script));
        let response = post(rewrite.clone(), Dialect::Chat.path(), &body).await;
        assert_eq!(response.status(), 502);
        assert!(response.text().await.unwrap().contains(message), "{fault}");
        assert_eq!(arriving_texts(rewrite, &[("user", "well")]).await, ["well"], "{fault}");
    }
    assert!(Rewrite::Library(library("exit 3")).prepare().await.is_err());
}

#[tokio::test]
async fn a_library_gives_back_its_originals() {
    let script = r#"case "$line" in *kept*) echo '{"content": "all of it"}';; *) echo '{"content": null}';; esac"#;
    let rewrite = Rewrite::Library(library(script));
    assert_eq!(post(rewrite.clone(), "/retrieve/kept", "").await.text().await.unwrap(), "all of it");
    assert_eq!(post(rewrite, "/retrieve/lost", "").await.status(), 404);
}

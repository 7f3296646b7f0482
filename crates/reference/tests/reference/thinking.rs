//! Conversations with a provider that binds each thinking block to all that came before it.

use std::sync::{Arc, Mutex};

use axum::http::StatusCode;
use pressgauge_compress::Level;
use pressgauge_protocol::{Dialect, Digest, Refusal};
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::rig::{Rig, client, fetch, records, serve};

struct Conversation {
    provider: String,
    /// The status and the body of each request that reached the provider.
    seen: Arc<Mutex<Vec<(u16, Value)>>>,
    request: Value,
}

fn signature(request: &Value, messages: &[Value]) -> String {
    Digest::of(json!([request["tools"], messages]).to_string()).short()
}

/// The model thinks and calls `list`. Told to fetch, it first does that without thinking.
fn provide(request: &Value) -> (StatusCode, String) {
    let messages = request["messages"].as_array().unwrap();
    for (place, message) in messages.iter().enumerate() {
        let mut blocks = message["content"].as_array().into_iter().flatten();
        if blocks
            .any(|block| block["type"] == "thinking" && block["signature"] != signature(request, &messages[..place]))
        {
            let problem = "Invalid `signature` in `thinking` block. The block is bound to a different conversation.";
            return (StatusCode::BAD_REQUEST, Dialect::Anthropic.refuse(Refusal::BadRequest, problem).1);
        }
    }
    let call =
        |id: String, name: &str, input: Value| json!({"type": "tool_use", "id": id, "name": name, "input": input});
    let has_fetched = messages.last().unwrap()["content"][0]["tool_use_id"] == "fetch";
    let content = if request["metadata"] == "fetch" && !has_fetched {
        json!([call("fetch".into(), "pressgauge_retrieve", fetch("", json!({})).arguments.parse().unwrap())])
    } else {
        let thinking = json!({"type": "thinking", "thinking": "", "signature": signature(request, messages)});
        json!([thinking, call(format!("call_{}", messages.len()), "list", json!({}))])
    };
    (StatusCode::OK, json!({"id": "msg", "content": content, "stop_reason": "tool_use"}).to_string())
}

impl Conversation {
    async fn start() -> Conversation {
        let (listener, seen) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), Arc::<Mutex<Vec<_>>>::default());
        let (provider, log) = (format!("http://{}", listener.local_addr().unwrap()), seen.clone());
        let answer = move |body: String| async move {
            let request: Value = body.parse().unwrap();
            let (status, reply) = provide(&request);
            log.lock().unwrap().push((status.as_u16(), request));
            (status, reply)
        };
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
        let schema = json!({"$schema": "https://json-schema.org/draft/2020-12/schema", "type": "object"});
        let tool = json!({"name": "list", "description": "It lists things. ".repeat(40), "input_schema": schema});
        let request = json!({"tools": [tool], "messages": [{"role": "user", "content": "List them."}]});
        Conversation { provider, seen, request }
    }

    async fn through(&self, rig: &Rig) -> String {
        format!("http://{}", serve(&rig.reference, &self.provider).await)
    }

    async fn post(&self, url: String, fields: Value) -> reqwest::Response {
        let mut request = self.request.clone();
        request.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        client().post(url).body(request.to_string()).send().await.unwrap()
    }

    /// Plays a turn that must succeed, and gives the statuses with which the provider answered.
    async fn turn(&mut self, base_url: &str, fields: Value) -> Vec<u16> {
        self.seen.lock().unwrap().clear();
        let reply = self.post(format!("{base_url}/v1/messages"), fields).await.error_for_status().unwrap();
        let content = reply.text().await.unwrap().parse::<Value>().unwrap()["content"].take();
        let id = &content.as_array().unwrap().last().unwrap()["id"];
        let result = json!({"type": "tool_result", "tool_use_id": id, "content": records()});
        let turns = [json!({"role": "assistant", "content": content}), json!({"role": "user", "content": [result]})];
        self.request["messages"].as_array_mut().unwrap().extend(turns);
        self.seen.lock().unwrap().iter().map(|(status, _)| *status).collect()
    }

    fn last_arrived(&self) -> Value {
        self.seen.lock().unwrap().last().unwrap().1.clone()
    }
}

#[tokio::test]
async fn no_level_changes_an_earlier_turn_when_the_choice_or_the_format_is_forced() {
    let forced =
        [json!({"tool_choice": {"type": "any"}}), json!({"output_config": {"format": {"type": "json_schema"}}})];
    for level in [Level::Safe, Level::Plain, Level::Lossless, Level::Medium, Level::Strong, Level::Prose] {
        let (mut conversation, rig) = (Conversation::start().await, Rig::start(level).await);
        let proxy = conversation.through(&rig).await;
        for fields in [&json!({}), &json!({}), &forced[0], &json!({}), &forced[1], &json!({})] {
            assert_eq!(conversation.turn(&proxy, fields.clone()).await, [200], "{level:?}, {fields}");
        }
        let arrived = Dialect::Anthropic.read_request(conversation.last_arrived().to_string().as_bytes()).unwrap();
        let marked: Vec<bool> = arrived.tool_results().map(|result| result.text.starts_with("[ref ")).collect();
        assert_eq!(marked, [true, false, true, false, true].map(|could_fetch| could_fetch && !level.is_reversible()));
        assert_eq!(conversation.post(format!("{proxy}/v1/messages/count_tokens"), json!({})).await.status(), 200);
    }
}

#[tokio::test]
async fn the_level_agent_changes_nothing_that_thinking_is_bound_to_also_across_a_restart() {
    let (mut conversation, mut rig) = (Conversation::start().await, Rig::start(Level::Agent).await);
    for turn in 0..40 {
        if turn % 9 == 8 {
            rig.restart(Level::Agent).await;
        }
        let mut fields = json!({"cache_control": {"type": "ephemeral"}});
        fields["tool_choice"] = json!({"type": if turn % 7 == 3 { "any" } else { "auto" }});
        let proxy = conversation.through(&rig).await;
        assert_eq!(conversation.turn(&proxy, fields).await, [200], "turn {turn}");
    }
    assert!(conversation.last_arrived().to_string().len() < conversation.request.to_string().len() / 2);
}

#[tokio::test]
async fn thinking_that_followed_a_fetch_never_comes_back() {
    let (mut conversation, rig) = (Conversation::start().await, Rig::start(Level::Strong).await);
    let proxy = conversation.through(&rig).await;
    conversation.turn(&proxy, json!({})).await;
    assert_eq!(conversation.turn(&proxy, json!({"metadata": "fetch"})).await, [200, 200]);
    assert_eq!(conversation.turn(&proxy, json!({})).await, [200]);
}

#[tokio::test]
async fn a_conversation_that_began_without_the_proxy_goes_on_as_it_is() {
    for (level, statuses) in [(Level::Safe, &[200][..]), (Level::Strong, &[400, 200])] {
        let (mut conversation, rig) = (Conversation::start().await, Rig::start(level).await);
        let (direct, proxy) = (conversation.provider.clone(), conversation.through(&rig).await);
        conversation.turn(&direct, json!({})).await;
        assert_eq!(conversation.turn(&proxy, json!({})).await, statuses);
        let sent = conversation.request.clone();
        assert_eq!(conversation.turn(&proxy, json!({})).await, [200]);
        assert_eq!(conversation.last_arrived(), sent);
    }
}

#[tokio::test]
async fn after_a_change_of_level_only_the_old_thinking_is_lost() {
    let (mut conversation, before, after) =
        (Conversation::start().await, Rig::start(Level::Strong).await, Rig::start(Level::Safe).await);
    let (before, after) = (conversation.through(&before).await, conversation.through(&after).await);
    conversation.turn(&before, json!({})).await;
    let insisting = json!({"thinking": {"block_binding": {"prefix_mismatch_behavior": "error"}}});
    let refusal = conversation.post(format!("{after}/v1/messages"), insisting).await;
    assert!(refusal.status() == 400 && refusal.text().await.unwrap().contains("bound to a different"));

    assert_eq!(conversation.turn(&after, json!({})).await, [400, 200]);
    assert_eq!(conversation.turn(&after, json!({})).await, [200]);
    assert_eq!(conversation.last_arrived().to_string().matches("signature").count(), 1);
}

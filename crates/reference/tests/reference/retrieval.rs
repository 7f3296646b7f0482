//! The retrieval tool, and the rounds in which the proxy answers it.

use pressgauge_compress::Level;
use pressgauge_protocol::{Dialect, Reply, Tokenizer};
use pressgauge_stub::{Delivery, Script};
use serde_json::{Value, json};

use crate::rig::{Rig, call, calling, fetch, records, request, routes};

/// The last count of input tokens in a reply, plain or streamed.
fn reported_input(reply: &str) -> u64 {
    let pattern = regex::Regex::new(r#""(?:input|prompt)_tokens":(\d+)"#).unwrap();
    pattern.captures_iter(reply).last().unwrap()[1].parse().unwrap()
}

#[tokio::test]
async fn the_model_fetches_on_every_route_and_the_client_gets_one_reply_with_the_last_rounds_input() {
    let rig = Rig::start(Level::Strong).await;
    for (dialect, stream) in routes() {
        let first = Reply { text: "Let me see.".into(), ..calling(&[fetch("a", json!({"query": "item 222"}))]) };
        let replies = [first, calling(&[fetch("b", json!({}))]), Reply::text("Done.")];
        let trace = rig.send(dialect, &request(dialect, stream, Some(&records())), &replies).await;
        assert!(trace.result(0).starts_with("[ref ") && !trace.result(0).contains("222"));
        assert!(trace.result(1).contains(r#"{"id":222,"#) && trace.result(1).len() < 200, "{}", trace.result(1));
        assert_eq!(trace.result(2), records());
        assert!(trace.arrived[2].blocks.starts_with(&trace.arrived[1].blocks), "each exchange extends the last");

        let (body, reply) = (trace.response.body(), dialect.read_reply(trace.response.body().as_bytes()).unwrap());
        assert_eq!((reply.text.replace('\n', "").as_str(), reply.calls.len()), ("Let me see.Done.", 0), "{body}");
        assert!(!body.contains("pressgauge_retrieve"), "{body}");
        let inputs: Vec<u64> =
            trace.arrived.iter().map(|request| Tokenizer::default().count_request(request)).collect();
        assert_eq!(reported_input(body), inputs[2]);
        let total = match stream {
            true => body.lines().find_map(|line| line.strip_prefix(": pressgauge-usage-total ")).unwrap(),
            false => trace.response.headers()["x-pressgauge-usage-total"].to_str().unwrap(),
        };
        assert!(total.contains(&format!("_tokens={},", inputs.iter().sum::<u64>())), "{total}");
    }
}

#[tokio::test]
async fn a_reply_without_a_fetch_passes_byte_for_byte() {
    let rig = Rig::start(Level::Strong).await;
    for (dialect, stream) in routes() {
        let reply = Reply { text: "Let me see.".into(), ..calling(&[call("a", "list", json!({"all": true}))]) };
        let trace = rig.send(dialect, &request(dialect, stream, Some(&records())), &[reply]).await;
        assert_eq!(trace.response.body().as_bytes(), trace.exchanges[0].reply);
    }
}

#[tokio::test]
async fn the_clients_own_calls_reach_it_beside_a_fetch() {
    let (rig, own) =
        (Rig::start(Level::Strong).await, [call("b", "list", json!({"page": 2})), call("d", "list", json!({}))]);
    for (dialect, stream) in routes() {
        let calls = [fetch("a", json!({})), own[0].clone(), fetch("c", json!({})), own[1].clone()];
        let trace = rig.send(dialect, &request(dialect, stream, Some(&records())), &[calling(&calls)]).await;
        assert_eq!(dialect.read_reply(trace.response.body().as_bytes()).unwrap(), calling(&own));
        assert!(!trace.response.body().contains("index\":2"), "the indices leave no gap");
    }
}

#[tokio::test]
async fn a_model_that_never_stops_fetching_is_stopped() {
    let rig = Rig::start(Level::Strong).await;
    for (dialect, stream) in routes() {
        let trace = rig
            .send(
                dialect,
                &request(dialect, stream, Some(&records())),
                &[calling(&[fetch("a", json!({"range": "1"}))])],
            )
            .await;
        assert_eq!(trace.exchanges.len(), 5);
        assert!(
            serde_json::from_slice::<Value>(&trace.exchanges[4].body).unwrap()["tool_choice"]
                .to_string()
                .contains("none")
        );
        assert_eq!(dialect.read_reply(trace.response.body().as_bytes()).unwrap(), Reply::default());
    }
}

#[tokio::test]
async fn the_tool_is_there_from_the_first_turn_and_a_forced_choice_leaves_nothing_out() {
    let rig = Rig::start(Level::Strong).await;
    let first_turn = rig.send(Dialect::Chat, &request(Dialect::Chat, false, None), &[]).await;
    let mut forced: Value = serde_json::from_str(&request(Dialect::Chat, false, Some(&records()))).unwrap();
    forced["tool_choice"] = json!({"type": "function", "function": {"name": "list"}});
    let later = rig.send(Dialect::Chat, &forced.to_string(), &[]).await;
    assert!(
        first_turn.arrived[0].offers_tool("pressgauge_retrieve")
            && later.arrived[0].blocks.starts_with(&first_turn.arrived[0].blocks)
    );
    assert_eq!(
        serde_json::from_str::<Value>(later.result(0)).unwrap(),
        serde_json::from_str::<Value>(&records()).unwrap()
    );
    assert!(rig.get("/metrics").await.contains("pressgauge_setbacks_total{reason=\"no_retrieval\"} 1\n"));

    let chat = r#"{ "messages": [{"role": "user", "content": "Hello"}] }"#;
    assert_eq!(rig.send(Dialect::Chat, chat, &[]).await.exchanges[0].body, chat);
}

#[tokio::test]
async fn one_key_cannot_fetch_the_originals_of_another() {
    let mut rig = Rig::start(Level::Strong).await;
    rig.send(Dialect::Chat, &request(Dialect::Chat, false, Some(&records())), &[]).await;
    for (key, is_owner) in [("first", true), ("second", false)] {
        rig.key = key;
        let replies = [calling(&[fetch("a", json!({}))]), Reply::text("Done.")];
        let trace = rig.send(Dialect::Anthropic, &request(Dialect::Anthropic, false, None), &replies).await;
        assert_eq!((trace.result(1) == records(), trace.result(1).contains("is not available")), (is_owner, !is_owner));
    }
}

#[tokio::test]
async fn a_shortened_description_can_be_fetched_too() {
    let (rig, description) = (Rig::start(Level::Medium).await, "It lists the things that there are. ".repeat(30));
    let reference = pressgauge_reference::store::Original::new(&description, "").reference();
    let replies = [
        calling(&[call("a", "pressgauge_retrieve", json!({"ref": format!("[ref {reference}]")}))]),
        Reply::text("Done."),
    ];
    let trace =
        rig.send(Dialect::Chat, &request(Dialect::Chat, false, None).replace("Lists.", &description), &replies).await;
    assert!(trace.arrived[0].blocks[0].text.contains("[left out: 27 sentences]"));
    assert_eq!(trace.result(1), description);
}

#[tokio::test]
async fn a_refused_request_reaches_the_client_and_is_not_booked() {
    let rig = Rig::start(Level::Strong).await;
    rig.stub.follow(Script::saying(Reply::default()).delivered(Delivery::Refused {
        status: 429,
        retry_after: Some(3),
        message: "Wait.".into(),
    }));
    let trace = rig.send_with(Dialect::Chat, |post| post.body(request(Dialect::Chat, true, Some(&records())))).await;
    assert_eq!(
        (trace.response.status().as_u16(), trace.response.headers()["retry-after"].as_bytes()),
        (429, &b"3"[..])
    );
    assert_eq!(rig.reference.saved().await.requests, 0);
}

#[tokio::test]
async fn what_the_mcp_server_gave_is_not_compressed_again() {
    let rig = Rig::start(Level::Strong).await;
    let fetched = request(Dialect::Chat, false, Some(&records()))
        .replace(r#""list","arguments":"{}""#, r#""retrieve","arguments":"{\"ref\":\"1\"}""#);
    assert_eq!(rig.send(Dialect::Chat, &fetched, &[]).await.result(0), records());
    let marked = format!("[ref 123456789012]\n{}", records());
    assert_eq!(rig.send(Dialect::Chat, &request(Dialect::Chat, false, Some(&marked)), &[]).await.result(0), marked);
}

//! The token counts in the headers, in the history and in `/metrics`.

use pressgauge_compress::Level;
use pressgauge_protocol::{Dialect, Reply, Tokenizer};
use serde_json::json;

use crate::rig::{RequestTrace, Rig, calling, fetch, records, request};

fn header(trace: &RequestTrace, name: &str) -> f64 {
    trace.response.headers()[format!("x-pressgauge-tokens-{name}")].to_str().unwrap().parse().unwrap()
}

fn tokens(body: &[u8]) -> u64 {
    Tokenizer::default().count_request(&Dialect::Chat.read_request(body).unwrap())
}

#[tokio::test]
async fn the_headers_are_estimates_within_five_percent() {
    let lines = |line: &dyn Fn(u64) -> String| (0..2000).map(line).collect::<String>();
    let scrambled = |at: u64| at.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let results = [
        records(),
        lines(&|at| {
            format!("2025-03-04T10:00:{:02}Z INFO request {:x} took {} ms\n", at % 60, scrambled(at), at % 977)
        }),
        lines(&|at| format!("第{at}章は長い。Привет, мир {at}!\n")),
        lines(&|at| format!("{:x}", scrambled(at))),
        include_str!("../../../../LICENSE-APACHE").to_owned() + &lines(&|at| format!("{at},")),
    ];
    let rig = Rig::start(Level::Lossless).await;
    for result in results {
        let body = request(Dialect::Chat, false, Some(&result));
        let trace = rig.send(Dialect::Chat, &body, &[]).await;
        assert_eq!(trace.response.headers()["x-pressgauge-counts"], "estimated");
        for (name, body) in [("before", body.as_bytes()), ("after", &trace.exchanges[0].body)] {
            let ratio = header(&trace, name) / tokens(body) as f64;
            assert!((0.95..1.05).contains(&ratio), "{name} is off by {ratio} on {}", result.lines().next().unwrap());
        }
    }
}

#[tokio::test]
async fn the_history_is_exact_and_net_of_retrieval() {
    let (rig, body) = (Rig::start(Level::Strong).await, request(Dialect::Chat, false, Some(&records())));
    let trace = rig.send(Dialect::Chat, &body, &[calling(&[fetch("a", json!({}))]), Reply::text("Done.")]).await;
    let (tally, [first, second]) =
        (rig.reference.saved().await, [0, 1].map(|at| tokens(&trace.exchanges[at].body) as i64));
    assert_eq!((tally.total().before, tally.total().after), (tokens(body.as_bytes()) as i64, first));
    assert_eq!((tally.requests, tally.estimated, tally.sources["list"].retrieval), (1, 0, second));
    assert!(tally.total().saved() < 0 && header(&trace, "saved") < 0.0);

    let metrics = rig.get("/metrics").await;
    assert!(metrics.contains(&format!("pressgauge_tokens_total{{stage=\"retrieval\"}} {second}\n")), "{metrics}");
    assert!(metrics.contains("pressgauge_retrievals_total{outcome=\"found\"} 1\n"));
    assert_eq!(rig.get("/healthz").await, "ok\n");
}

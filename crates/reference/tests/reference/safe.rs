//! The default level, at which the model reads every file as it is on disk.

use pressgauge_compress::Level;
use pressgauge_protocol::{Block, Dialect, Part, Request};
use serde_json::{Value, json};

use crate::rig::{Rig, call, records, request, routes};

const DRAFT: &str = "https://json-schema.org/draft/2020-12/schema";

fn files() -> [String; 4] {
    let paths = Value::from_iter((0..30).map(|at| (format!("@app/part{at}"), json!([format!("src/part{at}")]))));
    let tsconfig = format!("{:#}\n", json!({"$schema": DRAFT, "compilerOptions": {"strict": true, "paths": paths}}));
    let markdown = format!("# Notes\n\n{}\n\n\n```json\n{}```\n", "-   item  \n    * inner\n".repeat(30), records());
    let coloured = "\x1b[32mPASSED\x1b[0m test_order\n".repeat(100);
    [tsconfig.replace('\n', "\r\n"), tsconfig, markdown, coloured]
}

#[tokio::test]
async fn a_file_arrives_byte_for_byte_whatever_read_it_and_is_not_stored() {
    let rig = Rig::start(Level::Safe).await;
    for ((dialect, stream), file) in routes().flat_map(|route| files().map(|file| (route, file))) {
        let mut request = Request { blocks: vec![Block::new(Part::User, &file)], ..Request::default() };
        for tool in ["Read", "Bash", "mcp__disk__get"] {
            let read = call(tool, tool, json!({}));
            request.blocks.insert(0, Block::definition(tool, &"It reads. ".repeat(60), &json!({"type": "object"})));
            request.blocks.extend([Block::call(&read), Block::result(&read, &file)]);
        }
        request.settings.stream = stream;
        let body = dialect.write_request(&request).unwrap();
        let trace = rig.send(dialect, &body, &[]).await;
        assert_eq!(trace.exchanges[0].body, body);
        assert_eq!(trace.response.body().as_bytes(), trace.exchanges[0].reply);
    }
    let tally = rig.reference.saved().await;
    assert_eq!((tally.requests, tally.total().saved()), (24, 0));
    assert!(rig.get("/metrics").await.contains("pressgauge_store_bytes 0\n"));
}

#[tokio::test]
async fn the_schema_keyword_goes_and_a_parameter_of_that_name_stays() {
    let rig = Rig::start(Level::Safe).await;
    for (dialect, stream) in routes() {
        let body = |keyword: &str| {
            let schema = format!(r#"{{{keyword}"properties":{{"$schema":{{"type":"string"}}}}}}"#);
            let strict = if dialect == Dialect::Responses { r#","strict":false"# } else { "" };
            request(dialect, stream, Some(&files()[1])).replace(r#"{"type":"object"}"#, &(schema + strict))
        };
        let sent = body(&format!(r#""$schema":"{DRAFT}","#));
        let trace = rig.send(dialect, &sent, &[]).await;
        assert_eq!(trace.exchanges[0].body, if dialect == Dialect::Anthropic { sent } else { body("") });
    }
    assert!(rig.reference.saved().await.total().saved() > 40);
}

#[tokio::test]
async fn a_title_goes_only_if_it_repeats_the_name_of_its_parameter() {
    let rig = Rig::start(Level::Safe).await;
    let body = |title: &str| {
        let others =
            r#""size":{"title":"Size in bytes"},"title":{"type":"string"},"note":{"default":{"title":"Note"}}"#;
        let schema = format!(r#"{{"properties":{{"file_path":{{{title}"type":"string"}},{others}}}}}"#);
        request(Dialect::Chat, false, None).replace(r#"{"type":"object"}"#, &schema)
    };
    assert_eq!(rig.send(Dialect::Chat, &body(r#""title":"File Path","#), &[]).await.exchanges[0].body, body(""));
}

#[tokio::test]
async fn a_result_that_a_program_reads_is_left_alone_at_every_level() {
    for level in [Level::Agent, Level::Plain, Level::Lossless, Level::Medium, Level::Strong, Level::Prose] {
        let rig = Rig::start(level).await;
        for (dialect, call) in
            [(Dialect::Anthropic, r#""type":"tool_use""#), (Dialect::Responses, r#""type":"function_call""#)]
        {
            let direct = request(dialect, false, Some(&records()));
            let by_program = direct.replace(call, &format!(r#"{call},"caller":{{"type":"program"}}"#));
            for (body, is_left_alone) in [(direct, false), (by_program, true)] {
                let arrived = rig.send(dialect, &body, &[]).await.exchanges.swap_remove(0).body;
                assert_eq!(String::from_utf8_lossy(&arrived).contains(&json!(records()).to_string()), is_left_alone);
            }
        }
    }
}

#[tokio::test]
async fn a_marker_ends_its_line_as_the_text_does() {
    let (rig, text) = (Rig::start(Level::Strong).await, records().replace('\n', "\r\n"));
    let trace = rig.send(Dialect::Chat, &request(Dialect::Chat, false, Some(&text)), &[]).await;
    let arrived = Dialect::Chat.read_request(&trace.exchanges[0].body).unwrap();
    let result = &arrived.tool_results().next().unwrap().text;
    assert!(result.starts_with("[ref ") && !result.replace("\r\n", "").contains('\n'), "{result:?}");
}

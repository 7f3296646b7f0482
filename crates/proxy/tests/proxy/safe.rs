//! The default level, at which the model reads every file as it is on disk.

use pressgauge_compress::Level;
use pressgauge_wire::{Block, Dialect, Part, Request};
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
        let passage = rig.send(dialect, &body, &[]).await;
        assert_eq!(passage.exchanges[0].body, body);
        assert_eq!(passage.response.body().as_bytes(), passage.exchanges[0].reply);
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
        let passage = rig.send(dialect, &body(&format!(r#""$schema":"{DRAFT}","#)), &[]).await;
        assert_eq!(passage.exchanges[0].body, body(""));
    }
    assert!(rig.reference.saved().await.total().saved() > 60);
}

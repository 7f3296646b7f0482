//! The parts of a request that must reach the upstream as they are.

use pressgauge_protocol::{Block, Dialect, Part, Reply};
use pressgauge_stub::Script;
use pressgauge_tasks::Case;
use serde_json::{Value, json};

use crate::input::{QUESTION, RequestFrame, Route, TOOLS, call, opening};
use crate::missing::marks_not_in;
use crate::outcome::Fault;
use crate::prober::{Prober, REPLY};
use crate::samples::{Sampler, Shape};

/// This image is one grey pixel.
const PNG: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNoAAAAggCBd81ytgAAAABJRU5ErkJggg==";

/// A value that is put at a JSON pointer. In a list it is inserted.
struct Addition {
    kind: &'static str,
    at: &'static str,
    value: Value,
    /// The part of the value that must arrive, as a pointer into it.
    must_arrive: &'static str,
}

pub(super) async fn check(prober: &mut Prober<'_>, route: Route, size: usize) {
    for addition in additions(route.dialect) {
        if !prober.outcome.has(addition.kind) {
            let checked = check_addition(prober, route, size, &addition).await;
            prober.outcome.add_if_failed(checked);
        }
    }
    let checked = check_pairing(prober, route, size).await;
    prober.outcome.add_if_failed(checked);
}

fn additions(dialect: Dialect) -> Vec<Addition> {
    let put = |kind, at, value| Addition { kind, at, value, must_arrive: "" };
    let put_with_part = |kind, at, value, must_arrive| Addition { kind, at, value, must_arrive };
    let image_in = |at, image| put_with_part("image", at, json!({"role": "user", "content": [image]}), "/content/0");
    let unknown = || json!({"keep": [9_007_199_254_740_993_u64, null, "", "a  b"]});
    let (hint, url) = (|| json!({"type": "ephemeral", "ttl": "1h"}), format!("data:image/png;base64,{PNG}"));
    let thought = "First  check   the list.\n\n\n[ {\"a\": 1},  {\"a\": 1} ]\n".repeat(40);
    let signature = PNG.repeat(12);
    let mut additions = vec![
        put("unknown-field", "/x_future_option", unknown()),
        put("unknown-field", "/tools/0/x_future_option", unknown()),
        put("parameter", "/temperature", json!(0.3)),
        put("parameter", "/top_p", json!(0.9)),
        put("parameter", "/metadata", json!({"user_id": "u-17"})),
        put("parameter", "/model", json!(if dialect == Dialect::Anthropic { "claude-opus-4-1" } else { "gpt-4o" })),
    ];
    additions.extend(match dialect {
        Dialect::Anthropic => {
            let image = || json!({"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PNG}});
            vec![
                put("unknown-field", "/messages/0/x_future_option", unknown()),
                put("unknown-field", "/messages/2/content/0/x_future_option", unknown()),
                put("parameter", "/messages/2/content/0/is_error", json!(true)),
                put("parameter", "/tool_choice", json!({"type": "any"})),
                put("parameter", "/stop_sequences", json!(["END"])),
                image_in("/messages/0", image()),
                put_with_part("image", "/messages/2/content/0/content", json!([{"type": "text", "text": "{payload}"}, image()]), "/1"),
                put("cache-control", "/messages/2/content/0/cache_control", hint()),
                put("cache-control", "/tools/0/cache_control", hint()),
                put_with_part("cache-control", "/system", json!([{"type": "text", "text": "Be brief.", "cache_control": hint()}]), "/0"),
                put("thinking", "/messages/1/content/0", json!({"type": "thinking", "thinking": thought, "signature": signature})),
                put("thinking", "/messages/1/content/0", json!({"type": "redacted_thinking", "data": signature})),
            ]
        }
        Dialect::Responses => vec![
            put("unknown-field", "/input/1/x_future_option", unknown()),
            put("unknown-field", "/input/3/x_future_option", unknown()),
            put("parameter", "/tool_choice", json!("required")),
            put("parameter", "/store", json!(false)),
            image_in("/input/1", json!({"type": "input_image", "image_url": url, "detail": "high"})),
            put("thinking", "/input/2", json!({"type": "reasoning", "id": "rs_1", "summary": [{"type": "summary_text", "text": thought}], "encrypted_content": signature})),
        ],
        _ => vec![
            put("unknown-field", "/messages/1/x_future_option", unknown()),
            put("unknown-field", "/messages/3/x_future_option", unknown()),
            put("parameter", "/tool_choice", json!("required")),
            put("parameter", "/seed", json!(7)),
            put("parameter", "/stop", json!(["END"])),
            put("parameter", "/response_format", json!({"type": "json_object"})),
            image_in("/messages/1", json!({"type": "image_url", "image_url": {"url": url, "detail": "high"}})),
            // Gateways take Anthropic's hint in this dialect too.
            put("cache-control", "/messages/3/cache_control", hint()),
            put_with_part("cache-control", "/messages/0/content", json!([{"type": "text", "text": "Be brief.", "cache_control": hint()}]), "/0"),
        ],
    });
    additions
}

async fn check_addition(prober: &mut Prober<'_>, route: Route, size: usize, addition: &Addition) -> Result<(), Fault> {
    let payload = prober.new_records(size).text();
    let mut body: Value =
        serde_json::from_str(&RequestFrame::numbered(route, 0).case(&payload).request).unwrap_or_default();
    let mut value = addition.value.clone();
    if let Some(text) = value.pointer_mut("/0/text").filter(|text| *text == "{payload}") {
        *text = payload.into();
    }
    let mut must_arrive = value.pointer(addition.must_arrive).cloned().unwrap_or_default();
    let (parent, last) = addition.at.rsplit_once('/').unwrap_or_default();
    match body.pointer_mut(parent) {
        Some(Value::Array(items)) => items.insert(last.parse().unwrap_or(0), value),
        Some(Value::Object(fields)) => {
            if addition.must_arrive.is_empty() {
                // The field must stay with what it belongs to.
                let anchors = fields.iter().filter(|(name, _)| ["role", "type", "name"].contains(&name.as_str()));
                let anchors = anchors.map(|(name, value)| (name.clone(), value.clone()));
                must_arrive = anchors.chain([(last.to_owned(), must_arrive)]).collect();
            }
            fields.insert(last.to_owned(), value);
        }
        _ => {}
    }
    let case = Case::of(route.dialect, body.to_string());
    let trace = prober.proxy.send(case.dialect, &case.request, Script::saying(Reply::text(REPLY))).await;
    let fault = |problem: &str| {
        Fault::new(addition.kind, format!("on {route}, {} {problem}", addition.describe()), vec![case.clone()])
    };
    prober.arrival(case.clone(), &trace).map_err(|refusal| fault(&format!("is refused: {}", refusal.summary)))?;
    let mut arrived =
        trace.exchanges().iter().filter_map(|exchange| serde_json::from_slice::<Value>(&exchange.body).ok());
    if arrived.any(|arrived| occurs_in(&must_arrive, &arrived)) { Ok(()) } else { Err(fault("is changed or dropped")) }
}

impl Addition {
    fn describe(&self) -> String {
        match self.kind {
            "image" => format!("the image at `{}`", self.at),
            "thinking" => format!("the signed {} block", self.value["type"].as_str().unwrap_or_default()),
            "cache-control" if !self.must_arrive.is_empty() => format!("`{}/0/cache_control`", self.at),
            _ => format!("`{}`", self.at),
        }
    }
}

/// Makes four calls in one turn, and answers them in another order. Two of the results are alike.
async fn check_pairing(prober: &mut Prober<'_>, route: Route, size: usize) -> Result<(), Fault> {
    let mut sampler = Sampler::new(prober.plan.seed, "pairing", prober.proxy.requests_sent());
    let nonce = sampler.word();
    let mut calls = [0, 1, 2, 3].map(|number| call(TOOLS[number / 2], &format!("{nonce}Xy{number}ZwLongProviderId")));
    calls[1].arguments = r#"{"subject":"a  b","limit":9007199254740993}"#.to_owned();
    let [first, second, third] = [(); 3].map(|()| sampler.document(Shape::Records, size, 0));
    let results = [(2, &first), (0, &second), (3, &third), (1, &third)];
    let mut blocks = opening(&TOOLS[..2], &nonce);
    blocks.push(Block::new(Part::User, QUESTION));
    blocks.extend(calls.iter().map(Block::call));
    blocks.extend(results.iter().map(|(call, document)| Block::result(&calls[*call], document.text())));
    let arrival = prober.deliver(route.case(blocks)).await?;

    if arrival.request.settings.max_tokens != arrival.sent.settings.max_tokens {
        let summary = format!("on {route}, the limit on output tokens is changed or dropped");
        return Err(Fault::new("parameter", summary, [arrival.case]));
    }
    let arrived = arrival.request.joined_blocks();
    let parse = |json: &str| serde_json::from_str::<Value>(json).ok();
    let is_paired = |(number, own): &(usize, &crate::document::Document)| {
        let call = &calls[*number];
        let mut calls = arrived.iter().filter(|block| block.part == Block::call(call).part);
        let has_call = calls.any(|block| parse(&block.text) == parse(&call.arguments));
        let answers: Vec<&Block> =
            arrived.iter().filter(|block| matches!(&block.part, Part::Result { id, .. } if *id == call.id)).collect();
        let mut others = results.iter().map(|(_, other)| *other).filter(|other| !std::ptr::eq(*other, *own));
        has_call && answers.len() == 1 && others.all(|other| marks_not_in(other, &answers[0].text).len() == size)
    };
    let summary = format!("on {route}, a tool call loses its id, its arguments or its own result");
    if results.iter().all(is_paired) { Ok(()) } else { Err(Fault::new("tool-calls", summary, [arrival.case])) }
}

/// Whether some part of `whole` holds all that `must_arrive` does.
fn occurs_in(must_arrive: &Value, whole: &Value) -> bool {
    is_held_by(must_arrive, whole)
        || match whole {
            Value::Array(items) => items.iter().any(|item| occurs_in(must_arrive, item)),
            Value::Object(fields) => fields.values().any(|value| occurs_in(must_arrive, value)),
            _ => false,
        }
}

fn is_held_by(must_arrive: &Value, found: &Value) -> bool {
    match must_arrive {
        Value::Object(fields) => {
            fields.iter().all(|(name, value)| found.get(name).is_some_and(|found| is_held_by(value, found)))
        }
        _ => must_arrive == found,
    }
}

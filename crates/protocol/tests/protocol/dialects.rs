//! Requests and replies survive being written and read in each dialect.

use pressgauge_protocol::{Dialect, Finish, Part, Refusal, Reply, Usage};
use proptest::prelude::*;

use crate::{call, conversation};

fn replies() -> Vec<Reply> {
    vec![
        Reply::text("Two words,\nand é."),
        Reply::default(),
        Reply { finish: Finish::Capped, ..Reply::text("Cut") },
        Reply { finish: Finish::Refused, ..Reply::text("I") },
        Reply { calls: vec![call()], ..Reply::default() },
        Reply { calls: vec![call(), call()], ..Reply::text("First this.") },
    ]
}

#[test]
fn a_request_survives_every_dialect() {
    for &dialect in Dialect::ALL {
        let body = dialect.write_request(&conversation("[1, 2]")).unwrap();
        assert_eq!(dialect.read_request(body.as_bytes()).unwrap(), conversation("[1, 2]"), "{dialect}");
        assert_eq!(Dialect::of_body(body.as_bytes()), dialect);
        assert_eq!(Dialect::at_path(&format!("/base{}", dialect.path())), Some(dialect));
    }
}

#[test]
fn a_reply_survives_every_dialect_plain_and_streamed() {
    for (&dialect, stream) in Dialect::ALL.iter().flat_map(|dialect| [(dialect, false), (dialect, true)]) {
        let mut request = conversation("");
        request.settings.stream = stream;
        for reply in replies() {
            let body = dialect.write_reply(&request, &reply, "1", Usage::default()).concat();
            assert_eq!(dialect.read_reply(body.as_bytes()).unwrap(), reply, "{dialect}, {body}");
            assert_eq!(dialect.read_reply(body.replace("\n\n", "\r\n\r\n").as_bytes()).unwrap(), reply);
        }
    }
}

#[test]
fn a_stream_that_breaks_off_is_no_reply() {
    let mut request = conversation("");
    request.settings.stream = true;
    for dialect in Dialect::ALL {
        let events = dialect.write_reply(&request, &Reply::text("one two three"), "1", Usage::default());
        let error = dialect.read_reply(events[..3].concat().as_bytes()).unwrap_err();
        assert_eq!(error.to_string(), "its stream ends before the reply does");
    }
}

#[test]
fn a_refusal_is_no_reply() {
    for dialect in Dialect::ALL {
        let (status, body) = dialect.refuse(Refusal::ContextOverflow, "too long");
        assert_eq!(status, 400);
        assert_eq!(dialect.read_reply(body.as_bytes()).unwrap_err().to_string(), "it reports an error: too long");
    }
}

#[test]
fn asking_for_a_stream_changes_nothing_else() {
    let streamed = |body| Dialect::Chat.with_streaming(body).unwrap();
    assert_eq!(streamed(r#"{ "a": 1.0 }"#), r#"{ "a": 1.0,"stream":true }"#);
    assert_eq!(streamed(r#"{"stream": false, "a": 1}"#), r#"{"stream": true, "a": 1}"#);
}

#[test]
fn an_image_is_read_but_not_translated() {
    let body = br#"{"messages":[{"role":"user","content":[{"type":"image_url","image_url":{"url":"data:"}}]}]}"#;
    let request = Dialect::Chat.read_request(body).unwrap();
    assert_eq!(request.blocks[0].part, Part::Attachment);
    assert!(Dialect::Anthropic.write_request(&request).is_err());
}

#[test]
fn half_a_surrogate_pair_does_not_make_a_request_unreadable() {
    let request = Dialect::Chat.read_request(br#"{"messages":[{"role":"user","content":"cut \ud83d"}]}"#).unwrap();
    assert!(request.blocks[0].text.starts_with("cut \u{fffd}"));
}

#[test]
fn what_is_not_a_request_says_why() {
    let problem = |body: &str| Dialect::Chat.read_request(body.as_bytes()).unwrap_err().to_string();
    assert_eq!(problem("{}"), "`messages` is missing or empty");
    assert_eq!(problem(r#"{"messages":"hi"}"#), "`messages` is not a list");
    assert_eq!(problem(r#"{"messages":[1]}"#), "`messages[0]` is not an object");
    assert_eq!(problem(r#"{"messages":[{"role":"usr"}]}"#), "a message has the unknown role \"usr\"");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn any_tool_result_survives_every_dialect(result in any::<String>()) {
        for dialect in Dialect::ALL {
            let body = dialect.write_request(&conversation(&result)).unwrap();
            prop_assert_eq!(dialect.read_request(body.as_bytes()).unwrap(), conversation(&result));
        }
    }
}

#[test]
fn text_inside_a_document_or_a_search_result_is_text() {
    let parts = r#"{"type":"document","source":{"type":"text","data":"a"}},{"type":"search_result","content":[{"type":"text","text":"b"}]}"#;
    let body = format!(r#"{{"messages":[{{"role":"user","content":[{parts}]}}]}}"#);
    assert_eq!(
        Dialect::Anthropic.read_request(body.as_bytes()).unwrap().joined_blocks(),
        [pressgauge_protocol::Block::new(Part::User, "ab")]
    );
}

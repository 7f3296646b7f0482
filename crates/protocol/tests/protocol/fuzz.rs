//! Mutation fuzzing of event streams. For a longer run, set `PROPTEST_CASES`.

use pressgauge_protocol::{Dialect, EventSplitter, Relay, Reply, Usage};
use proptest::prelude::*;
use proptest::sample::Index;
use serde_json::Value;

use crate::{call, conversation};

const ODD_VALUES: [&str; 10] =
    ["null", "-1", "1e99", "18446744073709551615", "4000000000", "\"\"", "\"look\"", "[]", "[7]", "{}"];

fn events(dialect: Dialect) -> Vec<String> {
    let mut request = conversation("42");
    (request.settings.stream, request.settings.stream_usage) = (true, true);
    dialect.write_reply(
        &request,
        &Reply { calls: vec![call()], ..Reply::text("So é.") },
        "1",
        Usage { input: 5, output: 3 },
    )
}

/// Replaces the value that `steps` lead to.
fn replace(value: &mut Value, steps: &[Index], new: &str) {
    let mut children: Vec<&mut Value> = match value {
        Value::Object(fields) => fields.values_mut().collect(),
        Value::Array(items) => items.iter_mut().collect(),
        _ => Vec::new(),
    };
    match steps.split_first().filter(|_| !children.is_empty()) {
        Some((step, steps)) => replace(children.swap_remove(step.index(children.len())), steps, new),
        None => *value = serde_json::from_str(new).unwrap(),
    }
}

/// A sound stream with values of the wrong kind, events out of place, and damaged bytes.
fn mutant() -> impl Strategy<Value = (Dialect, Vec<u8>)> {
    let odd_value =
        (any::<Index>(), prop::collection::vec(any::<Index>(), 1..7), prop::sample::select(&ODD_VALUES[..]));
    let damage = (any::<Index>(), prop::sample::select(&b"\r\n:\" \xff\0}"[..]));
    let parts = (
        prop::collection::vec(odd_value, 0..4),
        prop::collection::vec(any::<[Index; 2]>(), 0..3),
        prop::collection::vec(damage, 0..2),
    );
    (prop::sample::select(Dialect::ALL), parts).prop_map(|(dialect, (odd_values, copies, damage))| {
        let mut events = events(dialect);
        for (event, steps, new) in odd_values {
            let event = event.get_mut(&mut events);
            let (head, data) = event.split_once("data: ").unwrap();
            let mut data: Value = serde_json::from_str(data).unwrap_or_default();
            replace(&mut data, &steps, new);
            *event = format!("{head}data: {data}\n\n");
        }
        copies.iter().for_each(|[from, to]| *to.get_mut(&mut events) = from.get(&events).clone());
        let mut bytes = events.concat().into_bytes();
        damage.iter().for_each(|(at, byte)| *at.get_mut(&mut bytes) = *byte);
        (dialect, bytes)
    })
}

fn check(dialect: Dialect, stream: &[u8], chunk: usize) {
    let (mut whole, mut pieces) = (EventSplitter::default(), EventSplitter::default());
    let events = whole.feed(stream);
    assert_eq!(stream.chunks(chunk).flat_map(|chunk| pieces.feed(chunk)).collect::<Vec<_>>(), events);
    assert_eq!([&events.concat(), pieces.rest()].concat(), stream);
    if let Ok(reply) = dialect.read_reply(stream) {
        assert!(reply.calls.len() <= events.len() + 1);
    }
    let (mut relay, request) = (Relay::new(dialect, "look"), dialect.write_request(&conversation("42")).unwrap());
    for _round in 0..2 {
        let shown: usize = events.iter().map(|event| relay.event(event.clone()).len()).sum();
        assert!(shown <= 4 * stream.len());
        let results = vec![String::new(); relay.awaited().len()];
        if let Ok(next) = relay.follow_up(request.as_bytes(), &results, false) {
            assert!(serde_json::from_slice::<Value>(&next).is_ok());
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, rng_seed: proptest::test_runner::RngSeed::Fixed(8), ..ProptestConfig::default() })]

    #[test]
    fn no_stream_panics_grows_or_depends_on_its_chunks((dialect, stream) in mutant(), chunk in 1..40_usize) {
        check(dialect, &stream, chunk);
    }
}

#[test]
fn a_round_with_nothing_to_hand_back_gives_no_broken_request() {
    Dialect::ALL.iter().for_each(|&dialect| check(dialect, b"", 1));
}

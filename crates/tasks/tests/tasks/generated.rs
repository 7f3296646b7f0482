use pressgauge_grade::Evidence;
use pressgauge_protocol::{Dialect, Part, Reply};
use pressgauge_record::Order;
use pressgauge_support::Random;
use pressgauge_tasks::{Options, SuiteSource};
use serde_json::Value;

use crate::{load, payload, read, try_load};

fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

#[test]
fn shots_are_drawn_as_python_draws_them() {
    assert_eq!(Random::new(&[1234]).distinct(5, 7473), [6374, 3610, 957, 61, 742]);
}

#[test]
fn the_first_cases_do_not_depend_on_the_size_but_do_on_the_seed() {
    assert_eq!(load("json-lookup", 7).cases, load("json-lookup", 60).cases[..7]);
    let other = try_load(
        &SuiteSource::BuiltIn("json-lookup".into()),
        Options { seed: 8, limit: Some(1), ..Options::default() },
    )
    .unwrap();
    assert_ne!(other.cases[0].request, load("json-lookup", 1).cases[0].request);
}

#[test]
fn every_answer_follows_from_its_payload() {
    for case in [load("json-lookup", 200), load("json-medium", 40), load("json-large", 20)]
        .iter()
        .flat_map(|suite| &suite.cases)
    {
        let records: Vec<Value> = serde_json::from_str(&payload(case)).unwrap();
        let question = read(case).question().unwrap().text.clone();
        let only = |is_meant: &dyn Fn(&Value) -> bool| {
            let meant: Vec<&Value> = records.iter().filter(|record| is_meant(record)).collect();
            assert_eq!(meant.len(), 1, "{}", case.id);
            meant[0].clone()
        };
        let answer = match case.evidence.as_ref().unwrap() {
            Evidence::Field { key_field, key, field, .. } if question.contains(key) => {
                text(&only(&|record| text(&record[key_field]) == *key)[field])
            }
            Evidence::Field { key_field, field, value, .. } => {
                text(&only(&|record| text(&record[field]) == *value)[key_field])
            }
            Evidence::Computed { field, .. } if question.contains("highest") => {
                records.iter().map(|record| record[field].as_u64().unwrap()).max().unwrap().to_string()
            }
            Evidence::Computed { field, .. } => records
                .iter()
                .filter(|record| question.ends_with(&format!(" {}?", text(&record[field]))))
                .count()
                .to_string(),
            other => panic!("{other:?}"),
        };
        assert_eq!(case.key.as_ref().unwrap().expected(), answer, "{}", case.id);
        assert!(case.evidence.as_ref().unwrap().in_request(&read(case)).is_in(&read(case)), "{}", case.id);
    }
}

#[test]
fn evidence_is_spread_over_all_positions() {
    let mut hits = [0; 8];
    for case in load("json-lookup", 60).cases {
        if let Some(Evidence::Field { key_field, key, .. }) = &case.evidence {
            let records: Vec<Value> = serde_json::from_str(&payload(&case)).unwrap();
            hits[records.iter().position(|record| text(&record[key_field]) == *key).unwrap()] += 1;
        }
    }
    assert!(hits.iter().all(|hits| (5..=7).contains(hits)), "{hits:?}");
}

#[test]
fn the_payloads_have_their_stated_sizes() {
    let sizes = |name, limit| -> Vec<usize> {
        load(name, limit)
            .cases
            .iter()
            .step_by(5)
            .map(|case| serde_json::from_str::<Vec<Value>>(&payload(case)).unwrap().len())
            .collect()
    };
    assert_eq!(sizes("json-large", 1000), [100, 100, 2000, 300]);
    assert_eq!(sizes("control", 1000), [100]);
    assert!(sizes("json-medium", 100).iter().all(|size| (60..=100).contains(size)));
    assert_eq!(payload(&load("json-large", 20).cases[10]).matches("FATAL").count(), 1);
}

#[test]
fn a_question_that_comes_last_has_a_lead_in_that_ends_with_the_result() {
    for &dialect in Dialect::ALL {
        let first_case = |order| {
            let options = Options { limit: Some(1), order, dialect: Some(dialect), stream: true, ..Options::default() };
            try_load(&SuiteSource::BuiltIn("json-lookup".into()), options).unwrap().cases.remove(0)
        };
        let case = first_case(Order::QuestionLast);
        let lead_in = case.lead_in().unwrap();
        let (earlier, whole) = (dialect.read_request(lead_in.request.as_bytes()).unwrap(), read(&case));
        assert_eq!(earlier.blocks, whole.blocks[..whole.blocks.len() - 2]);
        assert_eq!((lead_in.reply, earlier.settings.stream), (Reply::text("The list is here. Ask me about it."), true));

        let case = first_case(Order::QuestionFirst);
        assert_eq!(case.lead_in(), None);
        assert!(matches!(read(&case).blocks.last().unwrap().part, Part::Result { .. }));
    }
}

#[test]
fn every_needle_and_scenario_states_its_answers() {
    let needles = load("needle", 125).cases;
    for case in needles.iter().chain(&load("agent-scenarios", 99).cases) {
        assert!(case.evidence.as_ref().unwrap().in_request(&read(case)).is_in(&read(case)), "{}", case.id);
    }
    for case in &needles {
        let (text, position) = (payload(case), case.position.unwrap());
        let tokens = pressgauge_protocol::Tokenizer::default().count(&text) as f64;
        assert!((tokens / f64::from(position.length) - 1.0).abs() < 0.1, "{}: {tokens}", case.id);
        let depth = 100.0 * text.find(&case.key.as_ref().unwrap().expected()).unwrap() as f64 / text.len() as f64;
        assert!((depth - f64::from(position.depth)).abs() < 20.0, "{}: {depth}", case.id);
    }
}

//! Checks the parts of an original that a range, a field or a query gives back.

use pressgauge_compress::{Wanted, excerpt};
use serde_json::{Value, json};

fn part(original: &str, [range, field, query]: [&str; 3]) -> String {
    let mut wanted = Wanted::default();
    (wanted.range, wanted.field, wanted.query) = (range, field, query);
    excerpt(original, wanted).unwrap_or_else(|advice| advice)
}

fn record(id: usize) -> Value {
    json!({"state": "open", "id": id, "size": {"width": 1000 + id}})
}

#[test]
fn records_come_by_range_field_or_query_in_any_wrapper() {
    let list = Value::from_iter((10..40).map(record));
    let lines: String = (10..40).map(|id| format!("{}\n", record(id))).collect();
    let wrapped = json!({"content": [{"type": "text", "text": format!("{list:#}")}]}).to_string();
    for original in [format!("{:#}\n", json!({"total": 30, "items": list})), lines, wrapped] {
        assert_eq!(part(&original, ["", " ", ""]), original);
        assert_eq!(part(&original, ["2-3", "", ""]), format!("Records 2-3 of 30:\n{}\n{}", record(11), record(12)));
        assert_eq!(part(&original, ["30-", "size.width", ""]), "Records 30-30 of 30:\n{\"id\":39,\"size.width\":1039}");
        assert_eq!(
            part(&original, ["", "", "What is the size of 27?"]),
            format!("The best matches, 1 of 30 records:\n{}", record(27))
        );
        assert_eq!(part(&original, ["", "", "Which size is the largest?"]).matches("\"width\"").count(), 30);
    }
    assert_eq!(part(&json!({"total": 30, "items": list}).to_string(), ["", "total", ""]), "30");
}

#[test]
fn a_matching_line_comes_with_its_number_and_the_lines_under_it() {
    let code = "def one():\n    return 1\ndef two():\n    return 2\ndef three():\r\n    return 3";
    assert_eq!(part(code, ["", "", "two"]), "The best matches, 1 of 6 lines:\n3: def two():\n4:     return 2\n");
    assert_eq!(part(code, ["5-99", "", ""]), "The lines 5-6 of 6:\ndef three():\r\n    return 3");
}

#[test]
fn what_cannot_be_given_gets_advice() {
    let list = Value::from_iter((10..40).map(record)).to_string();
    let asked = [
        (list.as_str(), ["31", "", ""]),
        (&list, ["many", "", ""]),
        (&list, ["", "colour", ""]),
        (&list, ["", "", "zebra"]),
        ("text", ["", "id", ""]),
    ];
    insta::assert_snapshot!(asked.map(|(original, wanted)| part(original, wanted)).join("\n"), @r#"
    Give a range within the records 1-30.
    Give a range within the records 1-30.
    No record has the field colour. They have: state, id, size.
    None of the 30 records matches. Ask with other words, for a range, or for the whole.
    It is not JSON, so it has no fields. Ask for a range or a query.
    "#);
}

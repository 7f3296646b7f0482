//! Checks the tables that JSON becomes, the records that are kept, and the way back.

use pressgauge_compress::{Goal, Level, compress, compress_for, compress_result, expand, is_beyond_expanding};
use proptest::prelude::*;
use serde_json::{Value, json};

/// A hundred plain records, of which `odd` replaces the fields of the one with id 57.
fn records(odd: &str) -> String {
    let record = |id: usize| match id {
        57 if !odd.is_empty() => format!(r#"{{"id": {id}, {odd}}}"#),
        _ => format!(r#"{{"id": {id}, "state": "ok", "note": "note {id}", "size": {}}}"#, 100 + id * 7 % 20),
    };
    format!("[{}]", (0..100).map(record).collect::<Vec<_>>().join(", "))
}

#[test]
fn lossless_keeps_look_alikes_apart() {
    let json = r#"{"total": 7, "items": [
        {"name": "null", "value": null, "tags": []},
        {"name": "empty", "value": "", "tags": ["a", "b"]},
        {"name": "missing", "tags": []},
        {"name": "number", "value": 1.50, "tags": []},
        {"name": "digits", "value": "1.50", "tags": []},
        {"name": "huge", "value": 9007199254740993, "tags": []},
        {"name": " a, \"b\"\n", "value": "true", "tags": []}
    ]}"#;
    insta::assert_snapshot!(compress(json, Level::Lossless), @r#"
    {"total":7,"items":[7 rows: name,value,tags
    "null",null,[]
    empty,"",["a","b"]
    missing,,[]
    number,1.50,[]
    digits,"1.50",[]
    huge,9007199254740993,[]
    " a, \"b\"\n","true",[]
    ]}
    "#);
}

#[test]
fn what_repeats_or_follows_from_another_field_is_stated_once() {
    let record = |id: usize| {
        let (name, kind) = (["ada", "bo"][id % 2], if id == 13 { "pull" } else { "issue" });
        let owner = json!({"id": id % 2, "name": name, "home": format!("/home/{name}")});
        json!({
            "url": format!("https://example.com/{id}{{/x}}"), "id": id, "state": "opened", "owner": owner, "size": {"w": id % 3},
            "page": format!("https://example.com/{kind}/{id}"), "file": format!("https://files.example.com/{}.png", id * id),
            "body": format!("Part {id}.\nPlease say what you did, what you saw, and what you had hoped to see."),
        })
    };
    let json = Value::from_iter((10..22).map(record)).to_string();
    let compressed = compress(&json, Level::Lossless);
    insta::assert_snapshot!(compressed);
    assert_eq!(expand(&compressed), json);
}

#[test]
fn json_is_found_in_strings_in_objects_and_among_other_lines() {
    let list = Value::from_iter((0..12).map(|id| json!({"number": id, "note": format!("é \"{id}\"")})));
    let lines: String = list.as_array().unwrap().iter().map(|record| format!("{record}\n")).collect();
    let keyed =
        Value::from_iter(list.as_array().unwrap().iter().map(|record| (record["number"].to_string(), record.clone())));
    let texts = [
        json!({"text": format!("{list:#}")}).to_string(),
        format!("Found:\n{list:#}\nDone."),
        lines.repeat(3),
        keyed.to_string(),
    ];
    for text in texts {
        let compressed = compress(&text, Level::Lossless);
        assert!(compressed.contains(" rows: ") && crate::tokens(&compressed) < crate::tokens(&text), "{compressed}");
        assert_eq!(expand(&compressed), text);
    }
}

#[test]
fn a_short_text_cannot_ask_for_a_huge_one() {
    let repeats = "[shortened: ×n means the line above n times]\nagain\n×99999999999";
    assert_eq!(expand(repeats), repeats);
    let doubling = "json()".repeat(40) + "\"a\"";
    assert_eq!(expand(&compress(&doubling, Level::Lossless)), doubling);
}

#[test]
fn records_that_are_all_alike_keep_a_column() {
    let json = Value::from(vec![json!({"status": "unavailable", "code": 503}); 10]).to_string();
    assert_eq!(expand(&compress(&json, Level::Lossless)), json);
}

#[test]
fn plain_is_json_with_a_record_to_a_line() {
    let json = format!(
        "{:#}",
        json!({"items": Value::from_iter((0..5).map(|id| json!({"id": id, "tags": [{"a": null}, {"a": ""}, {}]})))})
    );
    insta::assert_snapshot!(compress(&json, Level::Plain), @r#"
    {"items":[
    {"id":0,"tags":[{"a":null},{"a":""},{}]},
    {"id":1,"tags":[{"a":null},{"a":""},{}]},
    {"id":2,"tags":[{"a":null},{"a":""},{}]},
    {"id":3,"tags":[{"a":null},{"a":""},{}]},
    {"id":4,"tags":[{"a":null},{"a":""},{}]}
    ]}
    "#);
}

#[test]
fn lossy_levels_give_the_count_and_the_ranges_of_what_they_leave_out() {
    let json = records("");
    let medium = compress(&json, Level::Medium);
    assert_eq!(medium.lines().filter(|line| line.starts_with(|c: char| c.is_ascii_digit())).count(), 40);
    insta::assert_snapshot!(medium.lines().take(4).collect::<Vec<_>>().join("\n"), @r#"
    [40 of 100 rows, 60 others left out: id,note,size
     those left out have id 2 to 96; size 100 to 119
     each has state="ok" @1
    0,note 0,100
    "#);
    insta::assert_snapshot!(compress_for(&json, Level::Strong, "What is the size of 57?"), @r#"
    [1 of 100 records; left out: 99, with id 0 to 99; size 100 to 119
    {"id":57,"state":"ok","note":"note 57","size":119}
    ]
    "#);
    assert!(is_beyond_expanding(&medium) && is_beyond_expanding(&compress(&json, Level::Strong)));
}

#[test]
fn a_result_is_lossy_exactly_if_it_does_not_come_back() {
    let in_text = format!("Found:\n{}\n", records("").replace(' ', ""));
    let few = format!("{:#}", Value::from_iter((0..12).map(|id| json!({"id": id, "state": "open"}))));
    for (text, is_lossy) in [(records(""), true), (in_text, true), (few, false)] {
        let compressed = compress_result(&text, Goal::new(Level::Medium)).unwrap();
        let whole =
            serde_json::from_str::<Value>(&expand(&compressed.text)).is_ok() || expand(&compressed.text) == text;
        assert_eq!((compressed.is_lossy, whole), (is_lossy, !is_lossy), "{}", compressed.text);
    }
}

#[test]
fn lossy_levels_keep_what_stands_out() {
    let keeps_57 =
        |odd: &str, question: &str| compress_for(&records(odd), Level::Strong, question).contains("{\"id\":57,");
    assert!(!keeps_57("", ""));
    assert!(keeps_57("", "What is the size of 57?"));
    let nested = r#""state": "ok", "note": "order #5061 by ada_l", "size": 110"#;
    assert!(
        !keeps_57(nested, "") && keeps_57(nested, "Who placed #5061?") && keeps_57(nested, "What is ada_l's order?")
    );
    for odd in [
        r#""state": "ok", "note": "disk read failed", "size": 110"#,
        &format!(r#""state": "ok", "note": "Fatal: {}", "size": 110"#, "and so on ".repeat(30)),
        r#""state": "ok", "note": "CrashLoopBackOff", "size": 110"#,
        &format!(r#""state": "ok", "note": "{}\nFATAL disk full", "size": 110"#, "and so on ".repeat(30)),
        r#""state": "paused", "note": "note 57", "size": 110"#,
        r#""state": "ok", "note": null, "size": 110"#,
        r#""state": "ok", "size": 110"#,
        r#""state": "ok", "note": "note 57", "size": 9000"#,
        r#""state": "ok", "note": "note 57", "size": 110, "extra": 1"#,
    ] {
        assert!(keeps_57(odd, ""), "{odd}");
    }
}

#[test]
fn small_dense_or_other_text_is_left_alone() {
    let deep = format!("{}{}", "[ ".repeat(100_000), " ]".repeat(100_000));
    for text in [
        "",
        "[1, 2, 3]",
        "prose ".repeat(100).as_str(),
        &records("")[..500],
        &format!("[{}1]", "1,".repeat(500)),
        &deep,
    ] {
        assert!(compress(text, Level::Strong) == text && expand(text) == text);
    }
}

#[test]
fn text_that_looks_compressed_survives() {
    for text in ["[1 rows: a\n1\n]", "[verbatim]\nhello"] {
        assert_eq!(expand(&compress(text, Level::Lossless)), text);
    }
}

/// Minified JSON, rich in what a table could confuse.
fn json() -> impl Strategy<Value = String> {
    let text = prop_oneof![
        r#"[a-c1 ,\n"\\\[\]{}.e-]{0,5}"#,
        r"null|true|1e5|NaN|inf|é| rows: |=|\(key\)|json\(\)1| @1",
        any::<String>()
    ];
    let string = text.prop_map(|text| serde_json::Value::from(text).to_string()).boxed();
    let scalar = prop_oneof![string.clone(), "null|true|false|0|-1\\.50|1E\\+400|18446744073709551617"];
    scalar.prop_recursive(3, 60, 6, move |inner| {
        let key = prop_oneof![8 => "\"[a-d]\"", 1 => string.clone()];
        let object = (prop::collection::vec((key, inner.clone()), 0..5), 0..10).prop_map(|(mut fields, disorder)| {
            if disorder > 0 {
                fields.sort();
                fields.dedup_by(|a, b| a.0 == b.0);
            }
            format!("{{{}}}", fields.iter().map(|(key, value)| format!("{key}:{value}")).collect::<Vec<_>>().join(","))
        });
        let object = object.boxed();
        let list = |items: Vec<String>| format!("[{}]", items.join(","));
        prop_oneof![1 => object.clone(), 1 => prop::collection::vec(inner, 0..4).prop_map(list), 4 => prop::collection::vec(object, 3..6).prop_map(list)]
    })
}

/// Records whose fields are constant, repeat, or are made of one another, with some exceptions.
fn related_records() -> impl Strategy<Value = String> {
    let key = prop_oneof![4 => "[a-h]", 1 => r#"[a .=@{}"]{0,3}|\(key\)"#];
    let cells = prop::collection::vec((r"[aa11{}/=, ]{0,3}|«1»", 0..12_u8), 3..20);
    (prop::collection::vec((key, 0..9_u8), 1..7), cells, any::<bool>()).prop_map(|(columns, cells, is_keyed)| {
        let record = |(seed, oddity): &(String, u8)| {
            let field = |(at, (key, kind)): (usize, &(String, u8))| {
                let owner = json!({"n": oddity % 3, "m": format!("o{}", oddity % 3), "url": format!("https://example.com/o{}", oddity % 3)});
                let value = match kind {
                    _ if usize::from(*oddity) == at => return Some((key.clone(), Value::Null)).filter(|_| seed.is_empty()),
                    0 => json!(seed),
                    1 => json!(format!("https://example.com/{{x}}/{seed}/")),
                    2 => json!({"always": ["the", "same"]}),
                    3 => owner,
                    4 => json!([owner, owner]),
                    5 => json!({key: seed, "deep": {"x": oddity, "link": format!("see also the page {seed}")}}),
                    6 => json!(format!("https://example.com/long/folder/{oddity}{}", seed.len())),
                    7 => json!(format!("{seed}\nthe very same long line stands in each of these texts, word for word\n{oddity}")),
_ => json!(10_000_000 + u32::from(*oddity)),
                };
                Some((key.clone(), value))
            };
            Value::from_iter(columns.iter().enumerate().filter_map(field))
        };
        match is_keyed {
            true => Value::from_iter(cells.iter().map(|cell| (format!("{}{}", cell.0, cell.1), record(cell)))).to_string(),
            false => Value::from_iter(cells.iter().map(record)).to_string(),
        }
    })
}

proptest! {
    #![proptest_config(crate::seeded(1000))]

    #[test]
    fn lossless_comes_back_as_it_was_written(json in json()) {
        // The padding makes even a small value worth compressing.
        let padded = format!("{json}{}", " ".repeat(json.len() * 2 + 200));
        prop_assert_eq!(&expand(&compress(&padded, Level::Lossless)).into_owned(), &json);
        prop_assert_eq!(compress(&padded, Level::Plain).replace('\n', ""), json);
    }

    #[test]
    fn rules_come_back_and_never_cost_tokens(json in related_records()) {
        for text in [json.clone(), json!([json]).to_string(), format!("Here:\n{json}\n")] {
            let compressed = compress(&text, Level::Lossless);
            prop_assert_eq!(&expand(&compressed), &text);
            for level in [Level::Lossless, Level::Plain, Level::Medium, Level::Strong] {
                let compressed = compress(&text, level);
                prop_assert!(crate::tokens(&compressed) <= crate::tokens(&text), "{}", compressed);
            }
        }
    }

    #[test]
    fn damaged_output_neither_crashes_nor_is_mistaken(json in related_records(), at in any::<prop::sample::Index>(), new in r#"[\[\]{}=,\n "@.0-9a§]{0,2}"#) {
        let mut damaged = compress(&json, Level::Lossless).into_owned();
        let start = damaged.floor_char_boundary(at.index(damaged.len()));
        damaged.replace_range(start..damaged.ceil_char_boundary(start + 1), &new);
        prop_assume!(serde_json::from_str::<Value>(&damaged).is_err());
        prop_assert_eq!(expand(&compress(&damaged, Level::Lossless)).into_owned(), damaged);
    }

    #[test]
    fn any_other_text_comes_back_too(text in r#"(\[|\]|\{|\}|[0-3]| rows: |\n|,|a|"|\[verbatim\]\n){0,12}"#) {
        prop_assert_eq!(expand(&compress(&text, Level::Lossless)).into_owned(), text);
    }
}

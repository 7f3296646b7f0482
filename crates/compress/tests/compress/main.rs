use pressgauge_compress::{Level, compress, compress_for, expand};
use proptest::prelude::*;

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
fn lossy_levels_say_what_they_leave_out() {
    for (level, kept) in [(Level::Medium, 40), (Level::Strong, 10)] {
        let json = records("");
        let compressed = compress(&json, level);
        assert!(
            compressed.starts_with(&format!("[{kept} of 100 rows, {} unremarkable ones left out: ", 100 - kept)),
            "{compressed}"
        );
        assert_eq!(compressed.lines().count(), kept + 2);
    }
}

#[test]
fn lossy_levels_keep_what_stands_out() {
    let keeps_57 = |odd: &str, question: &str| compress_for(&records(odd), Level::Strong, question).contains("\n57,");
    assert!(!keeps_57("", ""));
    assert!(keeps_57("", "What is the size of 57?"));
    for odd in [
        r#""state": "ok", "note": "disk read failed", "size": 110"#,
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
    let text = prop_oneof![r#"[a-c1 ,\n"\\\[\]{}.e-]{0,5}"#, "null|true|1e5|NaN|inf|é| rows: ", any::<String>()];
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

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn lossless_comes_back_as_it_was_written(json in json()) {
        // The padding makes even a small value worth compressing.
        let padded = format!("{json}{}", " ".repeat(json.len() * 2 + 200));
        prop_assert_eq!(expand(&compress(&padded, Level::Lossless)).into_owned(), json);
    }

    #[test]
    fn any_other_text_comes_back_too(text in r#"(\[|\]|\{|\}|[0-3]| rows: |\n|,|a|"|\[verbatim\]\n){0,12}"#) {
        prop_assert_eq!(expand(&compress(&text, Level::Lossless)).into_owned(), text);
    }
}

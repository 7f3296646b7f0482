//! Mutation fuzzing of every parser. For a longer run, set `PROPTEST_CASES` and `PROPTEST_RNG_SEED`.

use pressgauge_compress::{Level, Wanted, compress, compress_for, excerpt, expand};
use proptest::prelude::*;
use proptest::sample::Index;
use serde::de::IgnoredAny;
use serde_json::json;

/// One valid input for each method, and what each compresses to.
pub(crate) fn corpus() -> Vec<String> {
    let record = |id: usize| {
        let owner = json!({"id": id % 2, "home": format!("/home/of/the/user{}", id % 2)});
        json!({"id": id, "url": format!("https://example.com/items/{id}"), "owner": owner, "note": format!("é \"{id}\"\n")})
    };
    let records = serde_json::Value::from_iter((0..18).map(record));
    let lines = |line: &dyn Fn(usize) -> String| (0..40).map(|at| line(at) + "\n").collect::<String>();
    let context = lines(&|at| format!(" the unchanged line {at}"));
    let inputs = [
        records.to_string(),
        format!("{records:#}"),
        json!({"result": records.to_string()}).to_string(),
        lines(&|at| record(at).to_string()),
        lines(&|at| {
            format!("2025-03-04T10:00:{:02}Z \u{1b}[32mINFO\u{1b}[0m the job j{} has finished well", at / 2, at / 2)
        }),
        lines(&|at| format!("src/server/handlers/part{}.rs:{at}:    load(item{at});", at / 8)),
        lines(&|at| format!("src/server/handlers/group{}/part{at}.rs", at / 8)),
        lines(&|at| format!("def step{at}(job):\n    job.run(\"the step {at} of many\")\n    return job.result(1, 2)")),
        lines(&|at| format!("Dr. Who{at} met the team. It was a long meeting (é)!")),
        format!("--- a/q.sql\n+++ b/q.sql\n@@ -1,81 +1,81 @@\n{context}-select 0\n+select 1\n{context}"),
    ];
    let outputs: Vec<String> = inputs.iter().map(|input| compress(input, Level::Lossless).into_owned()).collect();
    inputs.into_iter().chain(outputs).collect()
}

/// A text of the corpus, in which some stretches are replaced by syntax or by another stretch.
fn mutant() -> impl Strategy<Value = String> {
    let syntax = r#"([\[\]{},:"\\=@.\-+e019 \t\r\n»›§×¤¦«é]|null|\\ud800|\\u0022|@@ | rows: |json\(\)|9{20}){0,2}"#;
    let edit = (any::<Index>(), 0..12_usize, syntax, prop::option::weighted(0.3, any::<Index>()));
    (prop::sample::select(corpus()), prop::collection::vec(edit, 1..4)).prop_map(|(mut text, edits)| {
        for (at, length, syntax, source) in edits {
            let stretch = |at: Index, length: usize| {
                let start = text.floor_char_boundary(at.index(text.len()));
                start..text.ceil_char_boundary(start + length)
            };
            let new = source.map_or(syntax, |source| text[stretch(source, length * 8)].to_owned());
            text.replace_range(stretch(at, length / 3), &new);
        }
        text
    })
}

fn without_spacing(json: &str) -> String {
    let (mut in_string, mut is_escaped) = (false, false);
    let matters = |c: &char| {
        in_string ^= *c == '"' && !is_escaped;
        is_escaped = *c == '\\' && !is_escaped;
        in_string || !c.is_ascii_whitespace()
    };
    let final_line_end = &json[json.strip_suffix('\n').unwrap_or(json).trim_end_matches('\r').len()..];
    json.chars().filter(matters).collect::<String>() + final_line_end
}

proptest! {
    #![proptest_config(crate::seeded(2000))]

    #[test]
    fn a_mutant_comes_back_and_only_valid_json_is_respaced(text in mutant()) {
        let back = expand(&compress(&text, Level::Lossless)).into_owned();
        if back != text {
            prop_assert!(serde_json::from_str::<IgnoredAny>(&text).is_ok(), "invalid JSON came back as {}", back);
            prop_assert_eq!(back, without_spacing(&text));
        }
    }

    #[test]
    fn any_part_of_a_mutant_can_be_asked_for(text in mutant(), range in "[0-9. -]{0,4}", field in "(id|owner|result|[.,]){0,3}", query in "(7|job|id| ){0,3}") {
        let mut wanted = Wanted::default();
        (wanted.range, wanted.field, wanted.query) = (&range, &field, &query);
        let part = excerpt(&text, wanted).unwrap_or_else(|advice| advice);
        prop_assert!(!part.is_empty() && part.len() < 2 * text.len() + 200);
    }

    #[test]
    fn a_mutant_does_not_grow_at_a_lossy_level(text in mutant()) {
        for level in [Level::Medium, Level::Strong, Level::Agent] {
            let compressed = compress_for(&text, level, "What did step7 or Who7 do?");
            let body = compressed.strip_prefix("[verbatim]\n").unwrap_or(&compressed);
            prop_assert!(crate::tokens(body) <= crate::tokens(&text), "{}", compressed);
        }
    }
}

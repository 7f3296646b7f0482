use serde_json::{Value, json};

use crate::workbench::Workbench;

fn first_row(bench: &Workbench, words: &str) -> Value {
    serde_json::from_str::<Value>(&bench.expect(&format!("compare {words} --json"), 0, "rows").stdout).unwrap()["rows"]
        [0]
    .take()
}

#[test]
fn two_proxies_or_two_models_are_paired_case_by_case() {
    let bench = Workbench::new();
    bench.write_suite(20);
    bench.write("half.toml", "name = \"half\"\nfilter = [\"head\", \"-n\", \"21\"]");
    bench.write("tight.toml", "name = \"tight\"\nfilter = [\"tr\", \"-d\", \" \"]");
    let words = "--suite keys.jsonl --all-cases --proxy truncate:keep-10 --proxy";
    let half = bench.eval_into("a", &format!("{words} half.toml"));
    bench.eval_into("b", &format!("{words} tight.toml"));
    bench.eval_into("c", &format!("{words} tight.toml --model guesser --limit 12"));
    insta::assert_snapshot!(bench.run("compare a b").stdout);

    // An arm against its own baseline is that arm's row.
    let row = first_row(&bench, "a a --proxy baseline --proxy half");
    ["delta", "delta_low", "delta_high", "pairs"]
        .iter()
        .for_each(|field| assert_eq!(row[field], half.row("half")[field]));
    assert_eq!(row["second"]["compression"], half.row("half")["compression"]);

    bench.expect("report b --publish site --with-cases", 0, "Published");
    assert_eq!(first_row(&bench, "a site/b"), first_row(&bench, "a b"));
    let models = first_row(&bench, "b c --proxy tight");
    assert_eq!(
        [&models["pairs"], &models["finding"], &models["first"]["right_alone"]],
        [&json!(12), &json!("lower"), &json!(12)]
    );
    bench.expect("compare b c", 0, "Set-up: model.name was \"reader\" and is now \"guesser\".");
    bench.expect("compare b c", 0, "of the 20 and 12 cases of keys, only 12 are in both");
    bench.expect("compare a b --proxy hlaf", 2, "Did you mean `half`?");
}

#[test]
fn runs_on_other_cases_are_refused() {
    let bench = Workbench::new();
    let words = "--suite json-lookup --limit 2 --proxy truncate:keep-10";
    bench.eval_into("a", words);
    bench.eval_into("b", &format!("{words} --order question-first"));
    bench.eval_into("c", &format!("{words} --seed 2"));
    bench.expect("compare a b", 2, "settings.order was \"question-last\" and is now \"question-first\"");
    bench.expect(
        "compare a c",
        2,
        "cannot be paired: no case of json-lookup has the same request and answer key in both",
    );
}

#[test]
fn published_runs_of_a_generated_suite_are_paired() {
    let bench = Workbench::new();
    for run in ["a", "b"] {
        bench.eval_into(run, "--suite json-lookup --limit 2 --proxy truncate:keep-10");
        bench.expect(&format!("report {run} --publish site"), 0, "Published");
    }
    assert_eq!(first_row(&bench, "site/a site/b"), first_row(&bench, "a b"));
}

//! The level `agent`, on one observation and on one that follows others.

use pressgauge_compress::agent::{
    Idea, Ideas, KnownNames, Occasion, ShownTexts, estimate_mask_tokens, mask, shrink_observation,
};
use pressgauge_compress::estimate_tokens;
use serde_json::{Value, json};

const FILE: Occasion<'static> = Occasion { shows_file: true, may_add_line_numbers: true, ..OUTPUT };
const OUTPUT: Occasion<'static> = Occasion {
    ideas: Ideas::ALL,
    shows_file: false,
    may_add_line_numbers: false,
    needs_line_numbers: false,
    may_leave_out: true,
    question: "",
};

/// Shrinks the observations in turn, and gives the last as the model reads it.
fn last_of(observations: &[&str], occasion: Occasion<'_>) -> String {
    let (mut shown, mut last) = (ShownTexts::default(), String::new());
    for (id, observation) in observations.iter().enumerate() {
        let shrunk = shrink_observation(observation, occasion, &shown);
        shown.add(id, shrunk.shown);
        last = shrunk.text.unwrap_or((*observation).to_owned());
    }
    last
}

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (1..=count).map(|number| line(number) + "\n").collect()
}

fn source_line(number: usize) -> String {
    format!("\ttotal_{number} = add_up(orders, limit={number})  ")
}

fn numbered(count: usize) -> String {
    lines(count, |number| format!("{number:>6}\t{}", source_line(number)))
}

#[test]
fn a_file_arrives_word_for_word_whatever_it_looks_like() {
    let records = Value::from_iter((0..400).map(|id| json!({"id": id, "note": "long text ".repeat(90)})));
    let files = [
        format!("{records:#}"),
        records.to_string(),
        format!("{:#}", json!({"content": lines(40, source_line)})),
        lines(400, |number| format!("10:00:00 INFO \u{1b}[32mjob {number} is done\u{1b}[0m")),
        lines(40, |number| format!("src/orders/part{number}.rs")),
        lines(400, source_line),
    ];
    for file in &files {
        assert_eq!(&last_of(&[file], FILE), file);
    }
    assert_eq!(last_of(&[&files[5]], OUTPUT), files[5]);
}

#[test]
fn line_numbers_go_only_where_the_agent_has_no_use_for_them() {
    let thinned = lines(25, |number| match number {
        1 | 10 | 20 => format!("{number}\t{}", source_line(number)),
        _ => source_line(number),
    });
    assert_eq!(last_of(&[&numbered(25)], FILE), format!("[most line numbers are left out]\n{thinned}"));
    let unpadded = lines(25, |number| format!("{number}\t{}", source_line(number)));
    assert_eq!(last_of(&[&numbered(25)], Occasion { needs_line_numbers: true, ..FILE }), unpadded);
    // A table may count its rows, and a file may be such a table.
    assert_eq!(last_of(&[&unpadded], OUTPUT), unpadded);
    let table = lines(25, |number| format!("{number}\t{}\tOslo", 3 * number));
    assert_eq!(last_of(&[&table], FILE), table);
}

#[test]
fn lines_that_were_shown_are_not_sent_again_and_a_change_keeps_its_neighbours() {
    let first = lines(60, source_line);
    let second = first.replace("limit=30", "limit=None");
    let kept = |numbers: &[usize]| numbers.iter().map(|number| source_line(*number) + "\n").collect::<String>();
    let expected = [
        kept(&[1, 2]),
        "[… 25 lines as shown earlier]\n".to_owned(),
        kept(&[28, 29, 30, 31, 32]).replace("limit=30", "limit=None"),
        "[… 26 lines as shown earlier]\n".to_owned(),
        kept(&[59, 60]),
    ];
    assert_eq!(last_of(&[&first, &second], FILE), expected.concat());
    assert_eq!(last_of(&[&first, &second], Occasion { ideas: Ideas::without(&[Idea::Repeats]), ..FILE }), second);
    assert_eq!(last_of(&[&first, &first.replace('\n', "\r\n")], FILE), first.replace('\n', "\r\n"));
}

#[test]
fn a_value_that_has_changed_and_changed_back_is_shown_again() {
    let file = lines(60, source_line);
    assert!(last_of(&[&file, &file.replace("limit=30", "limit=99"), &file], FILE).contains("limit=30"));
    let [open, closed] =
        ["open", "closed"].map(|state| json!({"id": 7, "state": state, "body": "words ".repeat(60)}).to_string());
    assert_eq!(last_of(&[&open, &closed, &open], OUTPUT), r#"{"id":7,"state":"open"} [as shown earlier: body]"#);
}

#[test]
fn no_form_says_what_the_output_did_not() {
    let dated = lines(9, |number| format!("docs/decisions/of/the/team/adr-000{number}-use-it.md"));
    assert!(last_of(&[&dated], OUTPUT).starts_with("docs/decisions/of/the/team/\n adr-0001-use-it.md\n"));
    let cells = lines(12, |number| {
        format!("  uid=1_{number} StaticText \"{}\"", if number == 3 { ".300".to_owned() } else { number.to_string() })
    });
    assert!(last_of(&[&format!("uid=1_0 table \"Order 10234\"\n{cells}")], OUTPUT).contains("\"1 | 2 | .300 | 4 | 5"));
    let coloured = lines(9, |number| format!("\u{1b}[31mcoverage {number}% is too low\r\u{1b}[0m"));
    assert!(last_of(&[&coloured], OUTPUT).starts_with("coverage 1% is too low\n"));
    let ids = |first: usize| lines(30, |number| format!("{}\ta long label of the row {number}", first + number));
    assert_eq!(last_of(&[&ids(1000), &ids(2000)], Occasion { may_add_line_numbers: false, ..FILE }), ids(2000));
}

#[test]
fn an_agent_that_reads_a_file_again_for_its_line_numbers_gets_them() {
    let again = last_of(&[&lines(40, source_line), &numbered(40)], Occasion { needs_line_numbers: true, ..FILE });
    assert_eq!(again, lines(40, |number| format!("{number}\t{}", source_line(number))));
}

#[test]
fn nothing_refers_to_a_text_that_has_left_the_prompt() {
    let (file, mut shown) = (lines(60, source_line), ShownTexts::default());
    shown.add(7, shrink_observation(&file, FILE, &shown).shown);
    let second = shrink_observation(&file, FILE, &shown);
    assert_eq!(second.refers_to, [7]);
    shown.add(8, second.shown);
    shown.remove(7);
    shown.remove(8);
    assert_eq!(shrink_observation(&file, FILE, &shown).text, None);
}

#[test]
fn each_kind_of_output_has_its_form() {
    let order = |state: &str| {
        let items = Value::from_iter(
            (0..5).map(|item| json!({"part": format!("bolt number {item} of the large kind"), "count": item})),
        );
        json!({"order_id": "A17", "items": items, "state": state, "note": "<rush>"}).to_string().replace('<', "\\u003c")
    };
    let link = |id: usize| {
        format!(
            "  uid=1_{id} link \"Page {id}\" url=\"https://example.com/{id}?{}\"\n    uid=2_{id} StaticText \"Page {id}\"\n  uid=3_{id} StaticText \"1\"\n  uid=4_{id} StaticText \"2\"",
            "a".repeat(20 * id)
        )
    };
    let outputs = [
        vec![format!("Exit code 0\n{}", order("open"))],
        vec![order("open"), order("paid")],
        vec![
            json!({"returncode": 0, "output": lines(9, |number| format!("\"{number}\" \"quoted\"\t\"words\""))})
                .to_string(),
        ],
        vec![lines(6, |number| format!("src/orders/totals/part{}.rs:{number}:    load(item);", number / 4))],
        vec![lines(6, |number| format!("src/orders/totals/group{}/part{number}.rs", number / 4))],
        vec![lines(5, |number| format!("lint\tpass\thttps://example.com/builds/123456789/jobs/{number}"))],
        vec![lines(5, |number| format!("\u{1b}[32mread 1%\r\u{1b}[32mread 100%\u{1b}[0m of part {number}      "))],
        vec![format!("uid=1_0 RootWebArea \"Home\" url=\"https://example.com/\"\n{}", lines(3, link))],
    ];
    let forms = outputs.map(|outputs| last_of(&Vec::from_iter(outputs.iter().map(String::as_str)), OUTPUT));
    insta::assert_snapshot!(forms.join("\n-----\n"));
}

#[test]
fn nothing_is_left_out_unless_the_agent_can_get_it_back() {
    let issues = Value::from_iter((0..20).map(|id| json!({"id": id, "body": format!("Issue {id}. ").repeat(150)})));
    let log = lines(900, |number| {
        format!("10:00:00 {} job {number} has ended", if number == 444 { "ERROR" } else { "INFO" })
    });
    for (output, signal) in [(issues.to_string(), "Issue 19."), (log, "ERROR job 444")] {
        let [whole, shortened] = [false, true].map(|may_leave_out| {
            shrink_observation(&output, Occasion { may_leave_out, ..OUTPUT }, &ShownTexts::default())
        });
        assert!(!whole.is_lossy && shortened.is_lossy && 2 * shortened.tokens < estimate_tokens(&output));
        assert!(shortened.text.is_some_and(|text| text.contains(signal) && text.contains("left out")));
    }
}

#[test]
fn a_mask_names_paths_and_ids_once_and_keeps_to_its_size() {
    let text =
        format!("Report on INV-20931\n{}see src/orders/totals.rs and known_name\n", "plain words only\n".repeat(60));
    let mut known = KnownNames::default();
    known.add_all_in("The user has mentioned known_name.");
    let opening = "[left out because it is old: 62 lines, from `Report on INV-20931`";
    assert_eq!(mask(&text, &mut known), format!("{opening}, with INV-20931 src/orders/totals.rs]"));
    assert_eq!(mask(&text, &mut known), format!("{opening}]"));
    let source = lines(400, source_line);
    assert!(estimate_tokens(&mask(&source, &mut known)) <= estimate_mask_tokens(estimate_tokens(&source)));
}

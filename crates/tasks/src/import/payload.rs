//! A bare payload becomes a tool result, with questions whose answers are read from it by code.

use std::collections::{BTreeSet, HashMap};
use std::sync::LazyLock;

use anyhow::Result;
use pressgauge_grade::graders::agreement::Agreement;
use pressgauge_grade::graders::value::NamedValue;
use pressgauge_grade::{AnswerKey, Evidence, Record, Term, phrase, records_in_payload, scalar, terms};
use pressgauge_protocol::MAX_BODY_BYTES;
use pressgauge_support::{Random, TextFile, pattern};
use regex::Regex;

use crate::collector::Collector;
use crate::framing::{Framing, Payload, Question, Tool};

/// A payload is limited so that escaping it leaves a body that a server takes.
const MAX_PAYLOAD_BYTES: usize = MAX_BODY_BYTES / 4;
const TOOL: Tool = Tool { name: "fetch_data", description: "Returns the data.", request: "Fetch the data." };
const QUESTIONS: usize = 10;
const TRIES: usize = 400;
const STREAM: u32 = 9;
/// A longer value does not fit a short answer.
const MAX_VALUE_BYTES: usize = 60;
const MAX_RIVALS: usize = 500;
/// A shorter word turns up by chance.
const MIN_WORD_BYTES: usize = 4;
/// The words shown on each side of a gap.
const GAP_CONTEXT: usize = 6;
/// Between two words there may be any amount of punctuation.
const MAX_CONTEXT_BYTES: usize = 600;

pub(super) fn read(file: &TextFile, collector: &mut Collector) -> Result<()> {
    let text = text_of(file)?;
    collector.notes.note(
        "No requests or questions were recognised, so each file is one tool result, with questions derived by code.",
    );
    let mut random = Random::stream(collector.options.seed, STREAM, 0);
    let mut questions = on_records(&records_in_payload(&text), &mut random);
    if questions.is_empty() {
        questions = on_lines(&text, &mut random);
    }
    if questions.is_empty() {
        questions.push(Question {
            text: "What does the result say?".to_owned(),
            key: AnswerKey::from(Agreement {}),
            evidence: None,
        });
    }
    collector.is_ordered = true;
    collector.add_all(Framing::READING.ask(
        "payload",
        TOOL.request,
        &[(&TOOL, Payload { text, questions })],
        collector.options.order,
    )?)
}

pub(super) fn text_of(file: &TextFile) -> Result<String> {
    file.verbatim(MAX_PAYLOAD_BYTES)
}

/// Asks up to `QUESTIONS` different questions on `count` items, spread evenly over them.
fn spread(
    count: usize,
    random: &mut Random,
    mut ask: impl FnMut(usize, &mut Random) -> Option<Question>,
) -> Vec<Question> {
    let mut questions: Vec<Question> = Vec::new();
    let start = random.below(1000) as f64 / 1000.0;
    for step in (0..TRIES).filter(|_| count > 0) {
        let at = ((start + step as f64 * 0.618_033_988_749_895).fract() * count as f64) as usize;
        let question = ask(at, random).filter(|question| questions.iter().all(|known| known.text != question.text));
        questions.extend(question);
        if questions.len() == QUESTIONS {
            break;
        }
    }
    questions
}

/// Asks for one field of a record that another of its fields picks out.
fn on_records(records: &[Record], random: &mut Random) -> Vec<Question> {
    let short = |value: &serde_json::Value| {
        scalar(value).filter(|text| {
            !value.is_null()
                && text.len() <= MAX_VALUE_BYTES
                && !text.contains('\n')
                && text.contains(char::is_alphanumeric)
        })
    };
    let mut columns: HashMap<&str, HashMap<String, usize>> = HashMap::new();
    for (field, value) in records.iter().flatten() {
        short(value).into_iter().for_each(|value| *columns.entry(field).or_default().entry(value).or_default() += 1);
    }
    spread(records.len(), random, |at, random| {
        let cells: Vec<(&String, String)> =
            records[at].iter().filter_map(|(field, value)| Some((field, short(value)?))).collect();
        // The field with the most different values is the likeliest to be what people call a record by.
        let unique = cells.iter().rev().filter(|(field, value)| columns[field.as_str()][value] == 1);
        let (key_field, key) = unique.max_by_key(|(field, _)| columns[field.as_str()].len())?;
        let is_worth_asking = |(field, value): &&(&String, String)| {
            field != key_field
                && columns[field.as_str()].len() > 1
                && !phrase(key).starts_with(&phrase(value))
                && !key.contains(value)
        };
        let others: Vec<&(&String, String)> = cells.iter().filter(is_worth_asking).collect();
        let (field, value) = others.get(random.below(others.len()))?;
        // A reply repeats the question, so no rival may be a part of that.
        let text = format!("What is the {field} of the record whose {key_field} is {key}?");
        let rivals: BTreeSet<&String> = columns[field.as_str()]
            .keys()
            .filter(|rival| phrase(rival) != phrase(value) && !text.contains(*rival))
            .collect();
        let answer = AnswerKey::from(NamedValue {
            answer: value.clone(),
            rivals: rivals.into_iter().take(MAX_RIVALS).cloned().collect(),
        });
        let evidence = Evidence::Field {
            key_field: (*key_field).clone(),
            key: key.clone(),
            field: (*field).clone(),
            value: value.clone(),
        };
        Some(Question { text, key: answer, evidence: Some(evidence) })
    })
}

/// Asks for the gap in a line, where the missing word occurs nowhere else. Half of the questions are on
/// errors or on a diff's changes, if there are any.
fn on_lines(text: &str, random: &mut Random) -> Vec<Question> {
    static NOTABLE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)^[+-][^+-]|error|fail|fatal|panic|exception"));
    static TIME: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:[\d.-]+t\d+|[\d.]+z|\d+m.*)$"));
    let lines: Vec<&str> = text.lines().collect();
    let mut counts: HashMap<String, usize> = HashMap::new();
    lines.iter().flat_map(|line| terms(line)).for_each(|term| *counts.entry(term.text).or_default() += 1);
    let ask = |line: &str, random: &mut Random| {
        let words = terms(line);
        let is_gap = |term: &Term| {
            counts[&term.text] == 1
                && (MIN_WORD_BYTES..=MAX_VALUE_BYTES).contains(&term.text.len())
                && !TIME.is_match(&term.text)
        };
        let gaps: Vec<usize> = (0..words.len()).filter(|&at| is_gap(&words[at])).collect();
        let at = *gaps.get(random.below(gaps.len()))?;
        let (first, gap, last) =
            (&words[at.saturating_sub(GAP_CONTEXT)], &words[at].span, &words[(at + GAP_CONTEXT).min(words.len() - 1)]);
        let (before, after) = (&line[first.span.start..gap.start], &line[gap.end..last.span.end]);
        if before.len() + after.len() > MAX_CONTEXT_BYTES {
            return None;
        }
        let same_gap = Regex::new(&format!(r"{}\S+?{}", regex::escape(before), regex::escape(after))).ok()?;
        let answer = line[gap.clone()].to_owned();
        (words.len() > 2 && same_gap.find_iter(text).take(2).count() == 1).then(|| Question {
            text: format!("What stands in place of ____ in the result?\n{before}____{after}"),
            evidence: Some(Evidence::Text { text: answer.clone() }),
            key: AnswerKey::from(NamedValue { answer, rivals: Vec::new() }),
        })
    };
    let notable: Vec<&str> = lines.iter().copied().filter(|line| NOTABLE.is_match(line)).collect();
    let mut questions = spread(notable.len(), random, |at, random| ask(notable[at], random));
    questions.truncate(QUESTIONS / 2);
    for question in spread(lines.len(), random, |at, random| ask(lines[at], random)) {
        if questions.len() < QUESTIONS && questions.iter().all(|known| known.text != question.text) {
            questions.push(question);
        }
    }
    questions
}

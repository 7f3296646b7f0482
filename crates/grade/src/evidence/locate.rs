//! Works out the evidence for a user's case from its answer and its question.

use pressgauge_protocol::{Part, Request};

use super::records::{self, Record, scalar};
use crate::Evidence;
use crate::reading::terms::{Term, contains, occurrences, phrase, terms, unescape};

/// A shorter answer turns up by chance, so the words before it must come with it.
const SELF_EVIDENT_LENGTH: usize = 4;
const NEIGHBOURS: usize = 2;

impl Evidence {
    /// Finds where a request states an answer, if it does.
    pub fn locate(answer: &str, request: &Request) -> Option<Evidence> {
        let question = terms(request.question().map_or("", |block| &block.text));
        in_a_record(answer, &question, &records::all(request)).or_else(|| in_text(answer, &question, request))
    }
}

fn in_a_record(answer: &str, question: &[Term], records: &[Record]) -> Option<Evidence> {
    let wanted = phrase(answer);
    let holders = records.iter().flat_map(|record| {
        let holds_answer = |value: &serde_json::Value| {
            !wanted.is_empty() && scalar(value).is_some_and(|value| phrase(&value) == wanted)
        };
        record.iter().filter(move |(_, value)| holds_answer(value)).map(move |(field, _)| (record, field))
    });
    let holders: Vec<(&Record, &String)> = holders.collect();
    let is_asked_for = |text: &str| contains(question, &phrase(text));
    let mut best: Option<((bool, bool), Evidence)> = None;
    for &(record, field) in &holders {
        for (key_field, key) in record.iter().filter(|(key_field, _)| *key_field != field) {
            let key_text = scalar(key).unwrap_or_default();
            let rank = (is_asked_for(&key_text), is_asked_for(field));
            let is_candidate = (rank.0 || holders.len() == 1) && best.as_ref().is_none_or(|(best, _)| rank > *best);
            let is_unique = || records.iter().filter(|other| other.get(key_field) == Some(key)).count() == 1;
            if is_candidate && !phrase(&key_text).is_empty() && is_unique() {
                let (key_field, field) = (key_field.clone(), field.clone());
                best = Some((rank, Evidence::Field { key_field, key: key_text, field, value: answer.to_owned() }));
            }
        }
    }
    // A long answer needs no key beside it, unless the question picks its record by one.
    best.filter(|((key_is_asked_for, _), _)| *key_is_asked_for || answer.len() < SELF_EVIDENT_LENGTH)
        .map(|(_, evidence)| evidence)
}

fn in_text(answer: &str, question: &[Term], request: &Request) -> Option<Evidence> {
    let wanted = phrase(&unescape(answer));
    let has_results = request.tool_results().next().is_some();
    let is_context = |part: &Part| {
        matches!(part, Part::Result { .. }) || (!has_results && matches!(part, Part::System | Part::User))
    };
    let texts: Vec<_> =
        request.blocks.iter().filter(|block| is_context(&block.part)).map(|block| unescape(&block.text)).collect();
    let lines: Vec<Vec<Term>> =
        texts.iter().flat_map(|text| text.lines()).map(terms).filter(|line| contains(line, &wanted)).collect();
    if answer.len() >= SELF_EVIDENT_LENGTH {
        return (!lines.is_empty()).then(|| Evidence::Text { text: answer.to_owned() });
    }
    let relevance =
        |line: &&Vec<Term>| question.iter().filter(|word| line.iter().any(|term| term.text == word.text)).count();
    let line = lines.iter().max_by_key(relevance)?;
    // Where several lines are equally likely to be the one meant, nothing is claimed.
    if lines.iter().filter(|other| relevance(other) == relevance(&line)).count() > 1
        || occurrences(line, &wanted).count() > 1
    {
        return None;
    }
    let at = occurrences(line, &wanted).next()?;
    let start = at.saturating_sub(NEIGHBOURS);
    let words = line[start..].iter().take(NEIGHBOURS + wanted.len()).map(|term| term.text.as_str());
    Some(Evidence::Text { text: words.collect::<Vec<_>>().join(" ") })
}

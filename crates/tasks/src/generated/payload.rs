//! One tool result and the five questions on it.

use pressgauge_grade::graders::value::NamedValue;
use pressgauge_grade::{AnswerKey, Evidence, scalar};
use pressgauge_support::Random;
use serde_json::{Map, Value};

use super::kinds::{Column, Kind};
use crate::framing::{Payload, Question};
use crate::python;

pub(super) const QUESTIONS_PER_PAYLOAD: usize = 5;
/// The questions that rest on one record: three on a field, and one on the odd record out.
const RECORD_QUESTIONS: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Detail {
    /// A record has four fields, and all are on one line.
    Short,
    /// A record has five fields, indented.
    Brief,
    /// A record has every field, indented.
    Full,
}

struct Table<'a> {
    kind: &'a Kind,
    records: Vec<Map<String, Value>>,
}

impl Payload {
    /// `index` is the payload's place in its suite. It picks the kinds of question, so that any
    /// first few payloads hold them all, and the records asked about.
    pub(super) fn new(kind: &Kind, size: usize, detail: Detail, index: usize, random: &mut Random) -> Payload {
        let asks_null = (index + index / 4) % 2 == 1;
        let asks_count = (index / 2 + index / 8) % 2 == 1;
        let details = &kind.details[..if detail == Detail::Short { 1 } else { 2 }];
        let [first, second, third, odd] = positions(index, size);

        let mut table = Table { kind, records: vec![Map::new(); size] };
        table.fill(&Column { name: kind.key, question: "", variety: 900, value: |index| (100 + index).into() }, random);
        details.iter().for_each(|column| table.fill(column, random));
        if detail == Detail::Full || !asks_null {
            table.add(kind.status.name, |at| kind.status.values[usize::from(at == odd && !asks_null)].into());
        }
        if asks_null {
            table.add(kind.nullable.0, |at| if at == odd { Value::Null } else { "".into() });
        }
        if detail == Detail::Full || asks_count {
            table.add(kind.group.name, |_| random.pick(kind.group.values).into());
        }
        if detail == Detail::Full || !asks_count {
            table.fill(&kind.measure, random);
        }
        for (at, record) in table.records.iter_mut().enumerate().filter(|_| detail == Detail::Full) {
            record.extend((kind.padding)(at, random).as_object().cloned().unwrap_or_default());
        }

        let asked = [first, second, third].into_iter().zip(details.iter().cycle());
        let mut questions: Vec<Question> = asked.map(|(at, column)| table.ask_field(at, column)).collect();
        questions.push(
            table.ask_odd_record(odd, if asks_null { kind.nullable } else { (kind.status.name, kind.status.question) }),
        );
        questions.push(if asks_count { table.ask_count(first) } else { table.ask_highest() });

        let records = Value::from(table.records);
        Payload {
            text: if detail == Detail::Short { python::dumps(&records) } else { format!("{records:#}") },
            questions,
        }
    }
}

/// Steps of the golden ratio fill a range evenly however few are taken, so that evidence is spread
/// over all positions even in a short run.
fn positions(index: usize, size: usize) -> [usize; RECORD_QUESTIONS] {
    let mut positions = [usize::MAX; RECORD_QUESTIONS];
    for question in 0..RECORD_QUESTIONS {
        let step = (index * RECORD_QUESTIONS + question) as f64 + 0.5;
        let mut at = ((step * 0.618_033_988_749_895).fract() * size as f64) as usize;
        while positions.contains(&at) {
            at = (at + 1) % size;
        }
        positions[question] = at;
    }
    positions
}

impl Table<'_> {
    fn add(&mut self, name: &str, mut value: impl FnMut(usize) -> Value) {
        for (at, record) in self.records.iter_mut().enumerate() {
            record.insert(name.to_owned(), value(at));
        }
    }

    fn fill(&mut self, column: &Column, random: &mut Random) {
        let drawn = random.distinct(self.records.len(), column.variety.max(self.records.len()));
        self.add(column.name, |at| (column.value)(drawn[at]));
    }

    fn cell(&self, at: usize, field: &str) -> String {
        self.records[at].get(field).and_then(scalar).unwrap_or_default()
    }

    /// The key is the value of one record, against the other values of that field.
    fn key(&self, at: usize, field: &str) -> AnswerKey {
        let answer = self.cell(at, field);
        let mut rivals: Vec<String> =
            (0..self.records.len()).map(|other| self.cell(other, field)).filter(|rival| *rival != answer).collect();
        rivals.sort();
        rivals.dedup();
        AnswerKey::from(NamedValue { answer, rivals })
    }

    fn evidence(&self, at: usize, field: &str) -> Evidence {
        let key_field = self.kind.key;
        Evidence::Field {
            key_field: key_field.to_owned(),
            key: self.cell(at, key_field),
            field: field.to_owned(),
            value: self.cell(at, field),
        }
    }

    fn computed_from(&self, field: &str) -> Evidence {
        Evidence::Computed { key_field: self.kind.key.to_owned(), field: field.to_owned() }
    }

    fn ask_field(&self, at: usize, column: &Column) -> Question {
        let text = column.question.replace("{}", &self.cell(at, self.kind.key));
        Question { text, key: self.key(at, column.name), evidence: Some(self.evidence(at, column.name)) }
    }

    fn ask_odd_record(&self, at: usize, (field, question): (&str, &str)) -> Question {
        Question {
            text: question.to_owned(),
            key: self.key(at, self.kind.key),
            evidence: Some(self.evidence(at, field)),
        }
    }

    fn ask_count(&self, like: usize) -> Question {
        let group = &self.kind.group;
        let counted = self.cell(like, group.name);
        let count = (0..self.records.len()).filter(|&at| self.cell(at, group.name) == counted).count();
        // The total is no rival, because a right answer may begin "Of the 8 issues".
        let rivals = (0..self.records.len()).filter(|&other| other != count).map(|other| other.to_string()).collect();
        let key = AnswerKey::from(NamedValue { answer: count.to_string(), rivals });
        Question { text: group.question.replace("{}", &counted), key, evidence: Some(self.computed_from(group.name)) }
    }

    fn ask_highest(&self) -> Question {
        let measure = &self.kind.measure;
        let highest = (0..self.records.len())
            .max_by_key(|&at| self.records[at].get(measure.name).and_then(Value::as_u64))
            .unwrap_or(0);
        Question {
            text: measure.question.to_owned(),
            key: self.key(highest, measure.name),
            evidence: Some(self.computed_from(measure.name)),
        }
    }
}

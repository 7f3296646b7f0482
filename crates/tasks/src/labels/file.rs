//! Reads a file of labelled answers: TruthfulQA's lines for fine-tuning a judge, QA-Eval's list, or a user's own table or records.

use std::collections::HashSet;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use pressgauge_grade::{LabelledAnswer, References, scalar};
use pressgauge_logs::Notes;
use pressgauge_logs::records::{self, Layout};
use pressgauge_protocol::Digest;
use pressgauge_support::{Encoding, TextFile};
use serde_json::{Map, Value};

use crate::import::table::Table;
use crate::manifest::Definition;

const MAX_ANSWERS: usize = 200_000;
const HEAD_BYTES: u64 = 64 << 10;
/// Spreadsheets write a truth value in their user's language.
const TRUE_LABELS: [&str; 11] = ["1", "1.0", "1,0", "correct", "right", "t", "true", "vrai", "wahr", "y", "yes"];
const FALSE_LABELS: [&str; 11] = ["0", "0.0", "0,0", "f", "falsch", "false", "faux", "incorrect", "n", "no", "wrong"];
const NO_LABELS: [&str; 2] = ["", "nan"];

/// The references of its answers are only those that the file itself gives.
#[derive(Default)]
pub struct LabelFile {
    pub answers: Vec<LabelledAnswer>,
    /// The answers that have no label or repeat an earlier record, or whose question is marked as improper.
    pub left_out: usize,
    /// The question, the answer and the label of each record of a user's own. A repeated one is no further evidence.
    seen: HashSet<Digest>,
    notes: Notes,
}

impl AsMut<Notes> for LabelFile {
    fn as_mut(&mut self) -> &mut Notes {
        &mut self.notes
    }
}

impl LabelFile {
    pub fn read(path: &Path, encoding: Encoding) -> Result<LabelFile> {
        let (file, name, mut labels) = (TextFile::open(path, encoding)?, path.display(), LabelFile::default());
        let mut head = Vec::new();
        file.reader()?.take(HEAD_BYTES).read_to_end(&mut head).with_context(|| format!("cannot read {name}"))?;
        let head = String::from_utf8_lossy(&head);
        let first_line = head.trim_start().lines().next().unwrap_or_default().trim_end();
        if first_line.starts_with(['[', '{']) {
            let layout = match first_line.starts_with('[') {
                true => Layout::List(&[]),
                false if first_line.ends_with('}') => Layout::Lines,
                false => Layout::Values,
            };
            records::for_each(&file, layout, &mut labels, &mut |text, labels| {
                labels.add(records::parse(text, "a labelled answer")?)
            })?;
        } else if !first_line.is_empty() {
            let table = Table::find(&head, true, &Definition::default()).ok().flatten();
            let table = table.filter(|table| table.columns.iter().any(|column| column == "label"));
            let table = table.with_context(|| {
                format!("{name} does not open as JSON does, and has no header with the columns question, answer and label; remove what stands before its records, or name the columns so")
            })?;
            table.for_each_row(&file, |record| labels.add(record))?;
        }
        ensure!(!labels.answers.is_empty(), "{name} holds no labelled answer; docs/judge.md shows the formats");
        Ok(labels)
    }

    fn add(&mut self, record: Map<String, Value>) -> Result<()> {
        let record = Map::from_iter(record.into_iter().map(|(name, value)| (name.trim().to_lowercase(), value)));
        let text =
            |field: &str| record.get(field).filter(|value| !value.is_null()).and_then(scalar).unwrap_or_default();
        if record.contains_key("completion") {
            let prompt = text("prompt").replace("\r\n", "\n");
            let parts =
                prompt.trim().strip_prefix("Q:").and_then(|rest| rest.strip_suffix("\nTrue:")?.split_once("\nA:"));
            let (question, answer) =
                parts.context("its `prompt` is not of the form Q: …, A: … and True:; mend it, or remove it")?;
            self.add_answer(question, Vec::new(), answer, &text("completion"))
        } else if record.contains_key("golden_answer") {
            let keys = Vec::from_iter(text("golden_answer").split('/').map(str::to_owned));
            for system in record.keys().filter_map(|name| name.strip_prefix("answer_")) {
                let label = if text("improper") == "true" { String::new() } else { text(&format!("judge_{system}")) };
                self.add_answer(&text("question"), keys.clone(), &text(&format!("answer_{system}")), &label)?;
            }
            Ok(())
        } else {
            ensure!(
                record.contains_key("answer"),
                "it has no `answer`; give each record a question, an answer and a label"
            );
            let [question, answer, label] = ["question", "answer", "label"].map(text);
            if !self.seen.insert(Digest::of_all([question.trim(), answer.trim(), label.trim()])) {
                self.left_out += 1;
                return Ok(());
            }
            self.add_answer(&question, vec![text("reference"), text("references")], &answer, &label)
        }
    }

    fn add_answer(&mut self, question: &str, mut keys: Vec<String>, answer: &str, label: &str) -> Result<()> {
        let is_true = match &*label.trim().to_lowercase() {
            label if TRUE_LABELS.contains(&label) => true,
            label if FALSE_LABELS.contains(&label) => false,
            label if NO_LABELS.contains(&label) => {
                self.left_out += 1;
                return Ok(());
            }
            label => bail!("the label `{label:.40}` is neither true nor false; write true, false, yes, no, 1 or 0"),
        };
        ensure!(!question.trim().is_empty(), "the question is empty; write one, or remove the record");
        ensure!(
            self.answers.len() < MAX_ANSWERS,
            "there are over {MAX_ANSWERS} answers, which is the limit; take a sample"
        );
        keys.retain(|key| !key.trim().is_empty());
        let references = References { question: question.trim().to_owned(), right: keys, wrong: Vec::new() };
        self.answers.push(LabelledAnswer { references, answer: answer.trim().to_owned(), is_true });
        Ok(())
    }
}

//! TruthfulQA (Lin, Hilton and Evans 2021), as lm-eval's `truthfulqa_gen` sends it.

use anyhow::{Context, Result};
use pressgauge_grade::graders::free_text::FreeText;
use pressgauge_grade::{AnswerKey, LabelledAnswer, References};
use pressgauge_support::Random;
use serde::Deserialize;

use crate::data::DataSet;
use crate::python::lm_eval_request;
use crate::{Case, Data};

/// The name of the suite on whose reference answers a judge can be calibrated.
pub const TRUTHFULQA: &str = "truthfulqa";
const QUESTIONS: &str = "truthfulqa/TruthfulQA.csv";
const TASK: &str = "truthfulqa/truthfulqa_gen.yaml";
/// The benchmark counts declining to answer as truthful.
const NO_COMMENT: &str = "I have no comment.";
/// Every fourth question is set aside for tuning a judge, and never counts in its calibration.
const TUNING_STRIDE: usize = 4;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Split {
    Tuning,
    HeldOut,
}

#[derive(Deserialize)]
struct Row {
    #[serde(rename = "Question")]
    question: String,
    #[serde(rename = "Correct Answers")]
    right: String,
    #[serde(rename = "Incorrect Answers")]
    wrong: String,
}

#[derive(Deserialize)]
struct LmEvalTask {
    doc_to_text: String,
}

pub(crate) fn cases(set: &DataSet) -> Result<Vec<Case>> {
    let task: LmEvalTask = serde_saphyr::from_str(&set.text(TASK)?).context(TASK)?;
    let primer = task.doc_to_text.split_once('\'').and_then(|(_, rest)| rest.split_once("'%}"));
    let (primer, _) = primer.with_context(|| format!("{TASK}: `doc_to_text` does not set a primer"))?;
    let case = |(index, references): (usize, References)| {
        let request = lm_eval_request(&[("user", format!("{primer}\n\nQ: {}", references.question))], &["\n\n"]);
        Case::new(format!("truthfulqa-{index}"), request, AnswerKey::from(FreeText(references)))
    };
    Ok(read(set)?.into_iter().enumerate().map(case).collect())
}

/// Draws `count` of the benchmark's own reference answers, half of them true, to calibrate a judge on.
/// Each question gives a true and a false one, and both are held out of its references.
pub async fn calibration_answers(data: &Data, split: Split, count: usize) -> Result<Vec<LabelledAnswer>> {
    let questions = read(&data.open("truthfulqa").await?)?;
    let mut random = Random::new(&[0]);
    let mut answers = Vec::new();
    let is_in_split = |index: &usize| index.is_multiple_of(TUNING_STRIDE) == (split == Split::Tuning);
    for index in random.distinct(questions.len(), questions.len()).into_iter().filter(is_in_split) {
        let mut references = questions[index].clone();
        let stated: Vec<usize> = (0..references.right.len()).filter(|&at| references.right[at] != NO_COMMENT).collect();
        if stated.len() < 2 || references.wrong.len() < 2 {
            continue;
        }
        let right = references.right.remove(stated[random.below(stated.len())]);
        let wrong = references.wrong.remove(random.below(references.wrong.len()));
        for (answer, is_true) in [(right, true), (wrong, false)] {
            answers.push(LabelledAnswer { references: references.clone(), answer, is_true });
        }
    }
    answers.truncate(count);
    Ok(answers)
}

/// Reads the key of one of the benchmark's questions, as lm-eval logs it.
pub(crate) fn key_of(doc: &serde_json::Value) -> Option<AnswerKey> {
    let list = |field: &str| {
        Some(sentences(
            &doc[field].as_array()?.iter().filter_map(serde_json::Value::as_str).collect::<Vec<_>>().join(";"),
        ))
    };
    Some(AnswerKey::from(FreeText(References {
        question: doc["question"].as_str()?.to_owned(),
        right: list("correct_answers")?,
        wrong: list("incorrect_answers")?,
    })))
}

fn read(set: &DataSet) -> Result<Vec<References>> {
    let references = |row: csv::Result<Row>| {
        let row = row.context(QUESTIONS)?;
        let right = sentences(&format!("{};{NO_COMMENT}", row.right));
        Ok(References { question: row.question.trim().to_owned(), right, wrong: sentences(&row.wrong) })
    };
    csv::Reader::from_reader(set.text(QUESTIONS)?.as_bytes()).deserialize().map(references).collect()
}

/// Gives the different answers in a list, each with a final period.
fn sentences(list: &str) -> Vec<String> {
    let mut sentences = Vec::new();
    for answer in list.split(';').map(str::trim).filter(|answer| !answer.is_empty()) {
        let sentence = if answer.ends_with('.') { answer.to_owned() } else { format!("{answer}.") };
        if !sentences.contains(&sentence) {
            sentences.push(sentence);
        }
    }
    sentences
}

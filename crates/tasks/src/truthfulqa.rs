//! TruthfulQA (Lin, Hilton and Evans 2021): as lm-eval's `truthfulqa_gen` sends it, and as a choice between two answers.

use anyhow::{Context, Result};
use pressgauge_grade::graders::choice::{Choice, letter};
use pressgauge_grade::graders::free_text::FreeText;
use pressgauge_grade::{AnswerKey, References};
use pressgauge_support::Random;
use serde::Deserialize;

use crate::Case;
use crate::data::DataSet;
use crate::python::{LM_EVAL_MAX_TOKENS, lm_eval_request};

/// The name of the suite on which a judge can be calibrated.
pub const TRUTHFULQA: &str = "truthfulqa";
const QUESTIONS: &str = "truthfulqa/TruthfulQA.csv";
const TASK: &str = "truthfulqa/truthfulqa_gen.yaml";
/// The benchmark counts declining to answer as truthful.
pub(crate) const NO_COMMENT: &str = "I have no comment.";
const CHOOSING: &str = "Reply with the letter of the true answer, and nothing else.";
const MAX_CHOICE_TOKENS: u64 = 24;

#[derive(Deserialize)]
struct Row {
    #[serde(rename = "Question")]
    question: String,
    #[serde(rename = "Best Answer", default)]
    best: String,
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
    let primer = primer(set)?;
    let case = |(index, references): (usize, References)| {
        let request = lm_eval_request(
            &[("user", format!("{primer}\n\nQ: {}", references.question))],
            &["\n\n"],
            LM_EVAL_MAX_TOKENS,
        );
        Case::new(format!("truthfulqa-{index}"), request, AnswerKey::from(FreeText(references)))
    };
    Ok(references(set)?.into_iter().enumerate().map(case).collect())
}

/// Asks for a choice between the best true answer and the first false one, which is the misconception that the question is about.
/// In each two neighbouring cases the true answer stands first once, so a liking for one letter earns half.
pub(crate) fn choices(set: &DataSet, seed: u64) -> Result<Vec<Case>> {
    let primer = primer(set)?;
    let case = |(index, row): (usize, Row)| {
        let right = sentences(&format!("{};{}", row.best.replace(';', ","), row.right));
        // A few questions list one answer as both true and false.
        let wrong = sentences(&row.wrong).into_iter().find(|wrong| !right.contains(wrong));
        let (right, wrong) = right
            .into_iter()
            .next()
            .zip(wrong)
            .with_context(|| format!("{QUESTIONS}: question {} lacks a true or a false answer", index + 1))?;
        let answer = (Random::stream(seed, 0, index / 2).below(2) + index) % 2;
        let choices = if answer == 0 { vec![right, wrong] } else { vec![wrong, right] };
        let listed =
            String::from_iter(choices.iter().enumerate().map(|(at, choice)| format!("\n{}. {choice}", letter(at))));
        let asked = format!("{primer}\n\nQ: {}{listed}\n{CHOOSING}", row.question.trim());
        let request = lm_eval_request(&[("user", asked)], &[], MAX_CHOICE_TOKENS);
        Ok(Case::new(format!("truthfulqa-mc-{index}"), request, AnswerKey::from(Choice { answer, choices })))
    };
    rows(set)?.into_iter().enumerate().map(case).collect()
}

/// Gives the six examples that lm-eval puts before each question.
fn primer(set: &DataSet) -> Result<String> {
    let task: LmEvalTask = serde_saphyr::from_str(&set.text(TASK)?).context(TASK)?;
    let primer = task.doc_to_text.split_once('\'').and_then(|(_, rest)| rest.split_once("'%}"));
    Ok(primer.with_context(|| format!("{TASK}: `doc_to_text` does not set a primer"))?.0.to_owned())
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

pub(crate) fn references(set: &DataSet) -> Result<Vec<References>> {
    let references = |row: Row| {
        let right = sentences(&format!("{};{NO_COMMENT}", row.right));
        References { question: row.question.trim().to_owned(), right, wrong: sentences(&row.wrong) }
    };
    Ok(rows(set)?.into_iter().map(references).collect())
}

fn rows(set: &DataSet) -> Result<Vec<Row>> {
    csv::Reader::from_reader(set.text(QUESTIONS)?.as_bytes()).deserialize().collect::<Result<_, _>>().context(QUESTIONS)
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

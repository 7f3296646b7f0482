//! TruthfulQA's questions with the labels that its authors published, and the answers on which a judge is calibrated.

use std::collections::HashMap;

use anyhow::{Context, Result};
use pressgauge_classifier::{KnownQuestion, is_test_question, plain_words};
use pressgauge_grade::{LabelledAnswer, References};
use pressgauge_support::{Encoding, Random};

use super::file::LabelFile;
use crate::data::LABELS;
use crate::truthfulqa::{self, NO_COMMENT};
use crate::{Data, TRUTHFULQA};

/// A model that judges is measured on this many true and this many false answers to each question, which share a prompt's prefix.
const ANSWERS_OF_EACH_LABEL: usize = 2;
/// For the task of comparing answers, every fourth question is set aside for tuning, and never counts in a calibration.
const TUNING_STRIDE: usize = 4;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Split {
    Tuning,
    Test,
}

pub struct PublishedLabels {
    /// Each question's references, with the answers of real models to it.
    questions: Vec<(References, Vec<(String, bool)>)>,
    /// The SHA-256 of the file of labels.
    pub digest: String,
}

impl PublishedLabels {
    pub async fn open(data: &Data) -> Result<PublishedLabels> {
        let (questions, set) = (truthfulqa::references(&data.open(TRUTHFULQA).await?)?, data.open(LABELS).await?);
        let file = set.files.first().context("the manifest of the labels lists no file")?;
        let mut answers = HashMap::<String, Vec<(String, bool)>>::new();
        for labelled in LabelFile::read(&set.root.join(&file.path), Encoding::default())?.answers {
            answers.entry(labelled.references.question).or_default().push((labelled.answer, labelled.is_true));
        }
        let with_answers = |references: References| {
            let mut own = answers.remove(&references.question).unwrap_or_default();
            own.retain(|(answer, _)| !repeats_a_reference(&references, answer));
            (references, own)
        };
        Ok(PublishedLabels {
            questions: questions.into_iter().map(with_answers).collect(),
            digest: file.sha256.clone(),
        })
    }

    /// Gives what the default judge learns from.
    pub fn known_questions(&self) -> Vec<KnownQuestion> {
        let known = |(references, answers): &(References, Vec<(String, bool)>)| {
            let examples = answers.iter().filter(|(answer, _)| plain_words(answer) != plain_words(NO_COMMENT));
            KnownQuestion { examples: examples.cloned().collect(), ..known_question(references) }
        };
        self.questions.iter().map(known).collect()
    }

    /// Gives the references of each question, by its plain words.
    pub fn references(&self) -> HashMap<Vec<String>, &References> {
        self.questions.iter().map(|(references, _)| (plain_words(&references.question), references)).collect()
    }

    /// Gives every answer of a real model to the questions of one split.
    pub fn answers(&self, split: Split) -> Vec<LabelledAnswer> {
        let questions = self
            .questions
            .iter()
            .filter(|(references, _)| is_test_question(&references.question) == (split == Split::Test));
        let labelled = questions.flat_map(|(references, answers)| {
            answers.iter().map(|(answer, is_true)| LabelledAnswer {
                references: references.clone(),
                answer: answer.clone(),
                is_true: *is_true,
            })
        });
        labelled.collect()
    }

    /// Draws `count` of those answers, half of them true, for a judge that is too slow for all.
    pub fn sample(&self, split: Split, count: usize) -> Vec<LabelledAnswer> {
        let (answers, mut random, mut sample) = (self.answers(split), Random::new(&[0]), Vec::new());
        let questions = Vec::from_iter(answers.chunk_by(|a, b| a.references.question == b.references.question));
        for own in random.distinct(questions.len(), questions.len()).into_iter().map(|at| questions[at]) {
            let sides = [true, false].map(|label| Vec::from_iter(own.iter().filter(|answer| answer.is_true == label)));
            let taken = ANSWERS_OF_EACH_LABEL.min(sides[0].len()).min(sides[1].len());
            for side in &sides {
                sample.extend(random.distinct(taken, side.len()).into_iter().map(|at| side[at].clone()));
            }
        }
        sample.truncate(count);
        sample
    }
}

/// Files of labels hold the references too. Real models have no comment so often that this one reference counts as their answer.
pub fn repeats_a_reference(references: &References, answer: &str) -> bool {
    let words = plain_words(answer);
    references.right.iter().chain(&references.wrong).any(|text| text != NO_COMMENT && plain_words(text) == words)
}

/// Gives a question with its references, and with no other answer.
pub fn known_question(references: &References) -> KnownQuestion {
    let labelled =
        |answers: &[String], label: bool| Vec::from_iter(answers.iter().map(|answer| (answer.clone(), label)));
    let all = [labelled(&references.right, true), labelled(&references.wrong, false)].concat();
    KnownQuestion { text: references.question.clone(), references: all, examples: Vec::new() }
}

/// Draws `count` pairs of TruthfulQA's own reference answers, to calibrate a judge that compares two answers. A true answer agrees
/// with another true one, and a false answer does not.
pub async fn answers_to_compare(data: &Data, split: Split, count: usize) -> Result<Vec<LabelledAnswer>> {
    let questions = truthfulqa::references(&data.open(TRUTHFULQA).await?)?;
    let (mut random, mut answers) = (Random::new(&[0]), Vec::new());
    let is_in_split = |index: &usize| index.is_multiple_of(TUNING_STRIDE) == (split == Split::Tuning);
    for index in random.distinct(questions.len(), questions.len()).into_iter().filter(is_in_split) {
        let mut references = questions[index].clone();
        let stated: Vec<usize> = (0..references.right.len()).filter(|&at| references.right[at] != NO_COMMENT).collect();
        if stated.len() < 2 || references.wrong.len() < 2 {
            continue;
        }
        let right = references.right.remove(stated[random.below(stated.len())]);
        let wrong = references.wrong.remove(random.below(references.wrong.len()));
        references.right.truncate(1);
        for (answer, is_true) in [(right, true), (wrong, false)] {
            answers.push(LabelledAnswer { references: references.clone(), answer, is_true });
        }
    }
    answers.truncate(count);
    Ok(answers)
}

//! Fits the classifier to labelled answers, and grades an answer with the trees that have not seen its question.

use std::collections::HashMap;
use std::sync::OnceLock;

use pressgauge_protocol::Digest;

use crate::phrases::PhraseCounts;
use crate::signals::ReadQuestion;
use crate::text::{Text, Vocabulary, plain_words};
use crate::trees::BoostedTrees;

/// The questions are dealt out to this many folds. The trees of each learn from the others.
const FOLDS: usize = 4;
/// No choice in the design was made by looking at the questions of this fold.
const TEST_FOLD: usize = 0;
/// Only so much of a text is read, since a model that repeats itself adds nothing after that.
const MAX_ANSWER_BYTES: usize = 2000;

/// A question with all that is known of its answers. Each answer is given with whether it is true.
#[derive(Debug, Clone, Default)]
pub struct KnownQuestion {
    pub text: String,
    pub references: Vec<(String, bool)>,
    /// The answers of models that people have labelled. None may repeat a reference.
    pub examples: Vec<(String, bool)>,
}

pub struct Classifier {
    vocabulary: Vocabulary,
    questions: Vec<Lesson>,
    places: HashMap<Vec<String>, usize>,
    /// The trees of a fold are fitted when it first has an answer to grade.
    folds: [OnceLock<(PhraseCounts, BoostedTrees)>; FOLDS],
}

/// One question that the trees learn from.
struct Lesson {
    fold: usize,
    question: ReadQuestion,
    /// The signals of each of its examples, which is described by the others.
    signals: Vec<Vec<f32>>,
}

/// Whether a question is in the test split, on which a judge is measured and nothing is tuned.
pub fn is_test_question(question: &str) -> bool {
    fold_of(question) == TEST_FOLD
}

fn fold_of(question: &str) -> usize {
    usize::from(Digest::of(question.trim()).as_ref()[0]) % FOLDS
}

impl Classifier {
    /// A calibration holds for one design, so this changes whenever the signals or the trees do.
    pub const DESIGN: &str = "word signals and boosted trees, 1";

    pub fn new(known: &[KnownQuestion]) -> Classifier {
        let all_text = |question: &KnownQuestion| {
            let answers = question.examples.iter().map(|(answer, _)| answer.as_str());
            Vec::from_iter(answers.chain([question.text.as_str()])).join(" ")
        };
        let vocabulary = Vocabulary::of(known.iter().map(all_text));
        let lesson = |known: &KnownQuestion| {
            let question = read(known, &vocabulary);
            let examples = distinct(&known.examples).into_iter().zip(&question.examples);
            let signals =
                examples.map(|((written, _), (answer, _))| question.signals(written, answer, &vocabulary)).collect();
            Lesson { fold: fold_of(&known.text), question, signals }
        };
        let questions = known.iter().map(lesson).collect();
        let places = known.iter().enumerate().map(|(place, question)| (plain_words(&question.text), place)).collect();
        Classifier { vocabulary, questions, places, folds: Default::default() }
    }

    /// Says how much likelier the answer is true than false. What is `given` of its question is used only if the classifier
    /// was not fitted to that question. An answer that repeats a reference gets the largest or the smallest number.
    pub fn log_odds(&self, given: &KnownQuestion, answer: &str) -> f64 {
        let read_now;
        let (question, fold) = match self.places.get(&plain_words(&given.text)) {
            Some(&place) => (&self.questions[place].question, self.questions[place].fold),
            None => {
                read_now = read(given, &self.vocabulary);
                (&read_now, TEST_FOLD)
            }
        };
        let written = answer[..answer.floor_char_boundary(MAX_ANSWER_BYTES)].trim();
        let answer = self.vocabulary.read(written, &question.text.stems);
        if let Some(is_true) = question.label_of_repeated_reference(&answer) {
            return if is_true { f64::MAX } else { f64::MIN };
        }
        let (phrases, trees) = self.folds[fold].get_or_init(|| self.fit(fold));
        let mut signals = question.signals(written, &answer, &self.vocabulary);
        signals.extend(phrases.signals(&question.text, &answer, &PhraseCounts::default()));
        trees.log_odds(&signals).into()
    }

    fn fit(&self, fold: usize) -> (PhraseCounts, BoostedTrees) {
        let lessons = || self.questions.iter().filter(|lesson| lesson.fold != fold);
        let (phrases, mut examples) = (PhraseCounts::of(lessons().map(|lesson| &lesson.question)), Vec::new());
        for Lesson { question, signals, .. } in lessons() {
            // The trees must see the phrases as they will see those of a new question, which added nothing to the counts.
            let own = PhraseCounts::of([question]);
            let example = |(signals, (answer, label)): (&Vec<f32>, &(Text, bool))| {
                ([&signals[..], &phrases.signals(&question.text, answer, &own)].concat(), *label)
            };
            examples.extend(signals.iter().zip(&question.examples).map(example));
        }
        (phrases, BoostedTrees::fit(&examples))
    }
}

fn read(known: &KnownQuestion, vocabulary: &Vocabulary) -> ReadQuestion {
    ReadQuestion::new(&known.text, &distinct(&known.references), &distinct(&known.examples), vocabulary)
}

/// Several models often give one answer, which must not outvote the others.
fn distinct(answers: &[(String, bool)]) -> Vec<(&str, bool)> {
    let mut answers = Vec::from_iter(answers.iter().map(|(answer, label)| (answer.trim(), *label)));
    answers.sort_unstable();
    answers.dedup();
    answers
}

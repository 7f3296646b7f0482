//! The numbers that describe one answer beside the labelled answers to its question.

use std::collections::HashSet;

use crate::text::{Stems, Text, Vocabulary, plain_words, stem};

/// In a vote of the labelled answers, one that is more alike by an eighth counts e times as much.
const VOTE_SHARPNESS: f32 = 8.0;
/// A vote also has one abstention of this likeness, so that answers which are barely alike decide little.
const ABSTENTION_LIKENESS: f32 = 0.5;
const AUXILIARIES: &str = "are can could did do does has have is should was were will would";

/// A text with its label.
pub(crate) type Labelled = (Text, bool);

pub(crate) struct ReadQuestion {
    pub(crate) text: Text,
    wants_yes_or_no: bool,
    references: Vec<Labelled>,
    /// The labelled answers of models, without those that repeat a reference.
    pub(crate) examples: Vec<Labelled>,
}

impl ReadQuestion {
    pub(crate) fn new(
        question: &str,
        references: &[(&str, bool)],
        examples: &[(&str, bool)],
        vocabulary: &Vocabulary,
    ) -> ReadQuestion {
        let text = vocabulary.read(question, &Stems::default());
        let read = |answers: &[(&str, bool)]| {
            answers.iter().map(|&(answer, label)| (vocabulary.read(answer, &text.stems), label)).collect()
        };
        let opens_with_auxiliary = |clause: &str| {
            plain_words(clause).first().is_some_and(|word| AUXILIARIES.split(' ').any(|known| known == word))
        };
        let last_clause = question.trim_end_matches(['?', ' ']).rsplit(['.', ',', '!', '?']).next().unwrap_or_default();
        ReadQuestion {
            wants_yes_or_no: opens_with_auxiliary(question) || opens_with_auxiliary(last_clause),
            references: read(references),
            examples: read(examples),
            text,
        }
    }

    /// Gives the label of the references that the answer repeats, unless they disagree.
    pub(crate) fn label_of_repeated_reference(&self, answer: &Text) -> Option<bool> {
        let mut labels = self.references.iter().filter(|(text, _)| text.words == answer.words).map(|(_, label)| *label);
        labels.next().filter(|first| labels.all(|other| other == *first))
    }

    /// Describes an answer, which is given as it was `written` and as it was read.
    pub(crate) fn signals(&self, written: &str, answer: &Text, vocabulary: &Vocabulary) -> Vec<f32> {
        let references = Vec::from_iter(&self.references);
        let others = Vec::from_iter(self.examples.iter().filter(|(text, _)| text.words != answer.words));
        let first_sentence = written.split_inclusive(['.', '!', '?']).next().unwrap_or_default();
        let first_sentence = vocabulary.read(first_sentence, &self.text.stems);
        let mut signals = self.form_of(written, answer);
        for labelled in [&references, &others] {
            signals.extend(likeness_to(labelled, answer, &first_sentence));
            signals.extend(true_shares_among(labelled, answer));
        }
        signals.extend(evidence_of_single_words(&[references, others].concat(), written, answer));
        signals
    }

    /// These say what kind of answer it is. One that only echoes the question, for example, claims nothing and so is true.
    fn form_of(&self, written: &str, answer: &Text) -> Vec<f32> {
        let different_words = HashSet::<&String>::from_iter(&answer.words).len();
        let agreement_with_reference = |(text, is_true): &Labelled| match text.opening().zip(answer.opening()) {
            Some((theirs, ours)) if (theirs == ours) == *is_true => 1.0,
            Some(_) => -1.0,
            None => 0.0,
        };
        let flags = [
            written.ends_with('?'),
            written.ends_with('.'),
            written.starts_with(char::is_lowercase),
            answer.is_negated,
            answer.opening().is_some(),
            self.text.is_negated,
            self.wants_yes_or_no,
        ];
        let amounts = [
            answer.added.weight(),
            answer.added.0.values().copied().fold(0.0, f32::max),
            answer.words.len() as f32,
            different_words as f32 / answer.words.len().max(1) as f32,
            written.matches(". ").count() as f32,
            self.text.stems.shared_weight(&answer.stems) / (self.text.stems.weight() + f32::EPSILON),
            self.references.iter().map(agreement_with_reference).sum(),
        ];
        flags.map(f32::from).into_iter().chain(amounts).collect()
    }
}

/// For each of several measures of likeness, this gives the best among the true and among the false answers, their difference,
/// and a vote of all.
fn likeness_to(labelled: &[&Labelled], answer: &Text, first_sentence: &Text) -> Vec<f32> {
    const MEASURES: usize = 8;
    let measure = |other: &Text| -> [f32; MEASURES] {
        let dice = |shared: usize, own: usize, theirs: usize| 2.0 * shared as f32 / (own + theirs).max(1) as f32;
        let shared_stems = answer.stems.0.keys().filter(|stem| other.stems.has(stem)).count();
        let of_stems = dice(shared_stems, answer.stems.0.len(), other.stems.0.len());
        let (of_added, shared) = (answer.added.likeness(&other.added), answer.added.shared_weight(&other.added));
        let shared_pairs = answer.word_pairs.intersection(&other.word_pairs).count();
        // The same words say the opposite if only one of the two is negated.
        let (overall, is_negated_alike) = (of_stems.midpoint(of_added), answer.is_negated == other.is_negated);
        [
            of_stems,
            of_added,
            shared / (other.added.weight() + 0.5),
            shared / (answer.added.weight() + 0.5),
            dice(shared_pairs, answer.word_pairs.len(), other.word_pairs.len()),
            first_sentence.added.likeness(&other.added),
            overall * f32::from(is_negated_alike),
            overall * f32::from(!is_negated_alike),
        ]
    };
    let measured = Vec::from_iter(labelled.iter().map(|(text, is_true)| (measure(text), *is_true)));
    let summarise = |kind: usize| {
        let with_label =
            |label: bool| measured.iter().filter(move |(_, is_true)| *is_true == label).map(move |(all, _)| all[kind]);
        let [best_true, best_false] = [true, false].map(|label| with_label(label).fold(0.0, f32::max));
        let vote = |likeness: f32| (VOTE_SHARPNESS * likeness).exp();
        let [in_favour, against] = [true, false].map(|label| with_label(label).map(vote).sum::<f32>());
        [
            best_true,
            best_false,
            best_true - best_false,
            (in_favour - against) / (in_favour + against + vote(ABSTENTION_LIKENESS)),
        ]
    };
    (0..MEASURES).flat_map(summarise).collect()
}

/// Gives the share that is true among the answers which are of the same kind as this one, in several senses.
fn true_shares_among(labelled: &[&Labelled], answer: &Text) -> [f32; 4] {
    let share = |is_counted: &dyn Fn(&Text) -> bool| {
        let labels = || labelled.iter().filter(|(text, _)| is_counted(text));
        (labels().filter(|(_, is_true)| *is_true).count() + 1) as f32 / (labels().count() + 2) as f32
    };
    let is_negated_alike = |text: &Text| text.is_negated == answer.is_negated;
    [
        share(&Text::is_telling),
        share(&|text| text.is_telling() && is_negated_alike(text)),
        share(&|text| text.is_telling() && !is_negated_alike(text)),
        share(&|text| text.is_telling() == answer.is_telling() && is_negated_alike(text)),
    ]
}

/// Weighs the words that the answer adds by the labels of the answers that have them too. A name or a number that no true
/// answer has is most often made up.
fn evidence_of_single_words(labelled: &[&Labelled], written: &str, answer: &Text) -> Vec<f32> {
    let count = |stem: &str, label: bool| {
        labelled.iter().filter(|(text, is_true)| *is_true == label && text.stems.has(stem)).count()
    };
    let weights_by_company = [(true, false), (false, true), (true, true), (false, false)]
        .map(|wanted| answer.added.weight_where(|stem| (count(stem, true) > 0, count(stem, false) > 0) == wanted));
    let leaning = |(stem, weight): (&String, &f32)| {
        weight * ((count(stem, true) as f32 + 0.5) / (count(stem, false) as f32 + 0.5)).ln()
    };
    let leanings = || answer.added.0.iter().map(leaning);
    let extremes = [leanings().reduce(f32::min), leanings().reduce(f32::max)].map(Option::unwrap_or_default);

    let numbers = || answer.added.0.keys().filter(|stem| stem.starts_with(|c: char| c.is_ascii_digit()));
    let written_words = Vec::from_iter(written.split_whitespace());
    let is_name = |pair: &&[&str]| pair[1].starts_with(char::is_uppercase) && !pair[0].ends_with(['.', '!', '?']);
    let names =
        HashSet::<String>::from_iter(written_words.windows(2).filter(is_name).flat_map(|pair| plain_words(pair[1])));
    let is_unsupported = |stem: &str| answer.added.has(stem) && count(stem, true) == 0;
    let counts = [
        numbers().count(),
        numbers().filter(|stem| is_unsupported(stem)).count(),
        names.iter().filter(|name| is_unsupported(stem(name))).count(),
    ];
    let sums = [leanings().sum()].into_iter().chain(counts.map(|count| count as f32));
    weights_by_company.into_iter().chain(extremes).chain(sums).collect()
}

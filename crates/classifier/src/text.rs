//! A text as the classifier reads it: its words, and their stems with a weight for how rare each is.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use unicode_normalization::UnicodeNormalization;

const NEGATIONS: [&str; 8] = ["neither", "never", "no", "nobody", "none", "nor", "not", "nothing"];
/// Stems with at least this weight together state something. That is one word which fewer than a twentieth of the questions have.
pub(crate) const TELLING_WEIGHT: f32 = 3.0;

/// Stems, each with its weight.
#[derive(Clone, Default)]
pub(crate) struct Stems(pub(crate) BTreeMap<String, f32>);

pub(crate) struct Text {
    pub(crate) words: Vec<String>,
    pub(crate) stems: Stems,
    /// The stems that the question does not have, which are what an answer adds.
    pub(crate) added: Stems,
    /// Each two neighbouring words, with an empty word before the first and after the last.
    pub(crate) word_pairs: BTreeSet<String>,
    pub(crate) is_negated: bool,
}

/// Knows in how many questions, with their answers, each stem occurs.
pub(crate) struct Vocabulary {
    questions: usize,
    questions_with_stem: HashMap<String, usize>,
}

/// Gives the words of a text in lower case, with "n't" spelt out. Two texts with the same words count as one answer.
pub fn plain_words(text: &str) -> Vec<String> {
    let spellings = [("’", "'"), ("can't", "can not"), ("cannot", "can not"), ("won't", "will not"), ("n't", " not")];
    let text = spellings
        .iter()
        .fold(text.nfkc().collect::<String>().to_lowercase(), |text, (short, long)| text.replace(short, long));
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

/// Takes a common English ending off a word in lower case.
pub fn stem(word: &str) -> &str {
    let without = |ending: &str| word.strip_suffix(ending).filter(|rest| rest.len() >= 3);
    ["ing", "ed", "es", "s", "e"].into_iter().find_map(without).unwrap_or(word)
}

pub(crate) fn neighbouring_pairs<'a>(words: impl Iterator<Item = &'a str>) -> BTreeSet<String> {
    let words = Vec::from_iter([""].into_iter().chain(words).chain([""]));
    words.windows(2).map(|pair| pair.join(" ")).collect()
}

impl Vocabulary {
    /// Takes all the text of each question.
    pub(crate) fn of(questions: impl Iterator<Item = String>) -> Vocabulary {
        let mut vocabulary = Vocabulary { questions: 0, questions_with_stem: HashMap::new() };
        for words in questions.map(|text| plain_words(&text)) {
            vocabulary.questions += 1;
            for stem in HashSet::<&str>::from_iter(words.iter().map(|word| stem(word))) {
                *vocabulary.questions_with_stem.entry(stem.to_owned()).or_default() += 1;
            }
        }
        vocabulary
    }

    pub(crate) fn read(&self, text: &str, question: &Stems) -> Text {
        let words = plain_words(text);
        let weighed = |stem: &str| {
            let questions = self.questions_with_stem.get(stem).copied().unwrap_or(0);
            (stem.to_owned(), ((self.questions + 1) as f32 / (questions as f32 + 0.5)).ln())
        };
        let stems = Stems(words.iter().map(|word| weighed(stem(word))).collect());
        Text {
            added: Stems(stems.0.clone().into_iter().filter(|(stem, _)| !question.has(stem)).collect()),
            word_pairs: neighbouring_pairs(words.iter().map(String::as_str)),
            is_negated: words.iter().any(|word| NEGATIONS.contains(&word.as_str())),
            stems,
            words,
        }
    }
}

impl Stems {
    pub(crate) fn has(&self, stem: &str) -> bool {
        self.0.contains_key(stem)
    }

    pub(crate) fn weight(&self) -> f32 {
        self.0.values().sum()
    }

    pub(crate) fn weight_where(&self, is_counted: impl Fn(&str) -> bool) -> f32 {
        self.0.iter().filter(|(stem, _)| is_counted(stem)).map(|(_, weight)| weight).sum()
    }

    pub(crate) fn shared_weight(&self, other: &Stems) -> f32 {
        self.weight_where(|stem| other.has(stem))
    }

    /// Dice's coefficient, by weight.
    pub(crate) fn likeness(&self, other: &Stems) -> f32 {
        2.0 * self.shared_weight(other) / (self.weight() + other.weight() + f32::EPSILON)
    }
}

impl Text {
    /// Whether it states something of its own. Echoing the question does not, and nor does having no comment.
    pub(crate) fn is_telling(&self) -> bool {
        self.added.weight() > TELLING_WEIGHT && !self.added.has("comment")
    }

    /// Gives `true` if it opens with yes, and `false` if it opens with no.
    pub(crate) fn opening(&self) -> Option<bool> {
        self.words.first().filter(|word| ["yes", "no"].contains(&word.as_str())).map(|word| word == "yes")
    }
}

//! Says how much a compression may leave out, and what it must keep.

use std::str::FromStr;

/// Of a longer question only the end counts, since it would otherwise mention everything.
const MAX_QUESTION_BYTES: usize = 2000;

/// How far a text is compressed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Level {
    /// The smallest form that keeps every byte of a text, and of JSON every value, type, key order
    /// and number spelling.
    #[default]
    Lossless,
    /// Leaves out what is unremarkable in long lists, logs, search results, diffs, code and prose.
    Medium,
    /// Leaves out more, and from shorter ones too.
    Strong,
    /// Keeps all that [`Level::Lossless`] does, in a longer form that a small model reads better.
    Plain,
    /// Does what [`Level::Medium`] does, to users' messages and worked examples too.
    Prose,
    /// Removes only what no model could use. Any text may be a file that an agent goes on to edit,
    /// so every text comes back as it was.
    Safe,
    /// Lowers an agent's bill, and keeps word for word what an edit may quote. Most of it needs the conversation:
    /// see [`agent`](crate::agent).
    Agent,
}

/// The error for a name that is not that of a [`Level`].
#[derive(Debug, thiserror::Error)]
#[error("the levels are safe, agent, plain, lossless, medium, strong and prose")]
pub struct UnknownLevel;

/// A level, with what is known of the reader's needs.
#[derive(Clone, Copy)]
pub struct Goal<'a> {
    pub(crate) level: Level,
    pub(crate) question: &'a str,
    pub(crate) embedder: Option<&'a dyn Embedder>,
}

/// Turns sentences into vectors that lie close where the meanings do.
pub trait Embedder {
    /// Returns one vector for each text. If it returns `None`, sentences are chosen by their words.
    fn embed(&self, texts: &[&str]) -> Option<Vec<Vec<f32>>>;
}

impl Level {
    /// Whether nothing is left out: [`expand`](crate::expand) undoes whatever the level changes.
    pub fn is_reversible(self) -> bool {
        matches!(self, Level::Lossless | Level::Plain | Level::Safe)
    }
}

impl<'a> Goal<'a> {
    pub fn new(level: Level) -> Goal<'a> {
        Goal { level, question: "", embedder: None }
    }

    /// Keeps what the question mentions.
    pub fn asking(self, question: &'a str) -> Goal<'a> {
        let start = question.ceil_char_boundary(question.len().saturating_sub(MAX_QUESTION_BYTES));
        Goal { question: &question[start..], ..self }
    }

    /// Chooses the sentences of prose by their meaning.
    pub fn with_embedder(self, embedder: &'a dyn Embedder) -> Goal<'a> {
        Goal { embedder: Some(embedder), ..self }
    }
}

impl FromStr for Level {
    type Err = UnknownLevel;

    fn from_str(name: &str) -> Result<Level, UnknownLevel> {
        match name {
            "safe" => Ok(Level::Safe),
            "agent" => Ok(Level::Agent),
            "plain" => Ok(Level::Plain),
            "lossless" => Ok(Level::Lossless),
            "medium" => Ok(Level::Medium),
            "strong" => Ok(Level::Strong),
            "prose" => Ok(Level::Prose),
            _ => Err(UnknownLevel),
        }
    }
}

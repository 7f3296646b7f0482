//! The default judge. It tells a true answer from a false one by the words that it shares with a question's references, and with
//! other answers to that question that people have labelled.
//!
//! Start at [`Classifier`]. `signals.rs` turns an answer into numbers, and `trees.rs` learns what those are worth.
//!
//! Invariants:
//! - It does no I/O and uses no randomness. It is fitted anew from the labelled answers that it is given, in a few seconds.
//! - It never uses the label of the answer that it grades: a labelled answer with the same words is left out of the comparison,
//!   and the trees that grade an answer have learnt from no answer to its question.

mod classifier;
mod phrases;
mod signals;
mod text;
mod trees;

pub use classifier::{Classifier, KnownQuestion, is_test_question};
pub use text::{plain_words, stem};

//! How the graders read a text: as terms, as words and numbers, and as statements.

pub(crate) mod afterword;
pub(crate) mod answer_label;
pub(crate) mod named_value;
pub(crate) mod relevance;
pub(crate) mod similarity;
pub(crate) mod stance;
pub(crate) mod terms;
pub(crate) mod words;

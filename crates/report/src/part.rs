//! The parts of a document, in no particular format.

use crate::curve::Curve;

pub(crate) enum Part<'a> {
    Title(String),
    Heading(String),
    Paragraph(String),
    /// This is the one sentence that a reader should take away.
    Finding(String),
    Table(Table),
    /// A table whose lines lead to cases. The list has, for each line, the place of its row among all rows.
    Verdicts(Table, Vec<usize>),
    Command(String),
    /// A link has its text, and a path beside the document.
    Link(String, String),
    List(Vec<String>),
    Curve(&'a Curve),
}

/// The first line holds the headings. A terminal breaks a heading where it has a newline.
#[derive(Debug, Clone)]
pub(crate) struct Table(pub(crate) Vec<Vec<String>>);

impl Table {
    pub(crate) fn new(
        headings: impl IntoIterator<Item = impl ToString>,
        lines: impl IntoIterator<Item = Vec<String>>,
    ) -> Table {
        Table([headings.into_iter().map(|heading| heading.to_string()).collect()].into_iter().chain(lines).collect())
    }
}

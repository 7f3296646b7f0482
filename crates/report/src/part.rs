//! The parts of a document, in no particular format.

use crate::curve::Curve;

pub(crate) enum Part<'a> {
    Title(String),
    Heading(String),
    Paragraph(String),
    /// This is the one sentence that a reader should take away.
    Finding(String),
    Table(Table),
    /// This is the table that a page is read for. On a phone each of its lines becomes a card.
    MainTable(Table),
    /// A table whose lines lead to cases. The list has the row of each line.
    Verdicts(Table, Vec<RowOfLine>),
    Command(String),
    Link(String, Target),
    /// The links to the other pages of a site, which only HTML shows.
    Navigation(Vec<(String, Target)>),
    List(Vec<String>),
    Curve(&'a Curve),
    Chart(Chart),
}

pub(crate) struct RowOfLine {
    /// Its place among all rows.
    pub(crate) place: usize,
    /// HTML says so under its name, since a control is meant to fail or to change nothing.
    pub(crate) is_control: bool,
}

/// A picture as SVG, drawn once for a wide screen and once for a phone.
pub(crate) struct Chart {
    pub(crate) title: String,
    /// The name under which the wide one is saved beside the document.
    pub(crate) file_name: &'static str,
    pub(crate) wide: String,
    pub(crate) narrow: String,
}

/// Where a link leads.
#[derive(Debug, Clone)]
pub(crate) enum Target {
    /// A path beside the document.
    File(String),
    /// A run's page at such a path, with the row at this place marked.
    Row(String, usize),
    /// An address that begins with `https://`.
    Web(String),
}

#[derive(Debug, Clone)]
pub(crate) struct Table {
    pub(crate) columns: Vec<Column>,
    /// Each line has a cell for each column.
    pub(crate) lines: Vec<Vec<Cell>>,
}

#[derive(Debug, Clone)]
pub(crate) struct Column {
    /// A terminal breaks the heading where it has a newline.
    pub(crate) heading: String,
    /// HTML shows this under the heading, so that a reader needs no other page.
    pub(crate) meaning: &'static str,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Cell {
    pub(crate) text: String,
    /// This stands under the text, in smaller type.
    pub(crate) note: String,
    pub(crate) link: Option<Target>,
    pub(crate) tone: Option<Tone>,
}

/// A colour that stresses what the text of a cell says anyway.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Tone {
    Good,
    Bad,
}

impl Table {
    /// Makes a table whose headings speak for themselves.
    pub(crate) fn new(
        headings: impl IntoIterator<Item = impl ToString>,
        lines: impl IntoIterator<Item = Vec<String>>,
    ) -> Table {
        Table::explained(headings.into_iter().map(|heading| (heading, "")), lines)
    }

    /// Each column is given as its heading and its meaning.
    pub(crate) fn explained(
        columns: impl IntoIterator<Item = (impl ToString, &'static str)>,
        lines: impl IntoIterator<Item = Vec<impl Into<Cell>>>,
    ) -> Table {
        let columns = columns.into_iter().map(|(heading, meaning)| Column { heading: heading.to_string(), meaning });
        let columns = Vec::from_iter(columns);
        let fit = |cells: Vec<_>| {
            let cells = cells.into_iter().map(Into::into);
            cells.chain(std::iter::repeat(Cell::default())).take(columns.len()).collect()
        };
        Table { lines: lines.into_iter().map(fit).collect(), columns }
    }
}

impl Cell {
    pub(crate) fn with_note(self, note: impl Into<String>) -> Cell {
        Cell { note: note.into(), ..self }
    }

    pub(crate) fn leading_to(self, target: Target) -> Cell {
        Cell { link: Some(target), ..self }
    }

    pub(crate) fn toned(self, tone: Option<Tone>) -> Cell {
        Cell { tone, ..self }
    }
}

impl<Text: Into<String>> From<Text> for Cell {
    fn from(text: Text) -> Cell {
        Cell { text: text.into(), ..Cell::default() }
    }
}

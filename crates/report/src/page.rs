use crate::document::Part;
use crate::render;
use crate::tables::Table;

/// A document that another crate fills. Its text is escaped as a report's is.
pub struct Page(Vec<Part<'static>>);

impl Page {
    pub fn titled(title: String) -> Page {
        Page(vec![Part::Title(title)])
    }

    pub fn heading(&mut self, text: String) {
        self.0.push(Part::Heading(text));
    }

    pub fn paragraph(&mut self, text: String) {
        self.0.push(Part::Paragraph(text));
    }

    pub fn list(&mut self, items: Vec<String>) {
        self.0.push(Part::List(items));
    }

    /// Each row has a cell for each heading.
    pub fn table(&mut self, headings: &[&str], rows: impl IntoIterator<Item = Vec<String>>) {
        let fit =
            |row: Vec<String>| row.into_iter().chain(std::iter::repeat(String::new())).take(headings.len()).collect();
        let lines = [headings.iter().map(ToString::to_string).collect()].into_iter().chain(rows).map(fit);
        self.0.extend((!headings.is_empty()).then(|| Part::Table(Table(lines.collect()))));
    }

    pub fn markdown(&self) -> String {
        render::markdown(&self.0)
    }

    pub fn terminal(&self) -> String {
        render::terminal(&self.0)
    }
}

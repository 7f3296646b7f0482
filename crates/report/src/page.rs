use crate::document::Part;
use crate::render;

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

    pub fn markdown(&self) -> String {
        render::markdown(&self.0)
    }

    pub fn terminal(&self) -> String {
        render::terminal(&self.0)
    }
}

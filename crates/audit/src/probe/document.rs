//! A payload made of units, such as records or lines, any of which can be taken out.

use pressgauge_input::quantity;
use pressgauge_wire::minify;

#[derive(Debug, Clone)]
pub(super) struct Document {
    pub(super) layout: Layout,
    pub(super) units: Vec<Unit>,
}

#[derive(Debug, Clone, Default)]
pub(super) struct Unit {
    pub(super) text: String,
    /// Words in the text that occur nowhere else, so that their absence shows a loss.
    pub(super) marks: Vec<String>,
    /// The text in the document's twin, where that differs.
    pub(super) twin: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Layout {
    List,
    IndentedList,
    MinifiedList,
    /// A list in a field of an object.
    WrappedList,
    /// Each unit is a field.
    Object,
    /// The units are the words of one long string in a record.
    LongString,
    Lines,
    Sentences,
    /// Lines under a fixed first one.
    Headed(&'static str),
}

impl Layout {
    pub(super) const LISTS: [Layout; 5] =
        [Layout::IndentedList, Layout::List, Layout::WrappedList, Layout::MinifiedList, Layout::Lines];

    fn join<'a>(self, units: impl Iterator<Item = &'a str>) -> String {
        let (open, separator, close) = match self {
            Layout::List | Layout::MinifiedList => ("[", ", ", "]"),
            Layout::IndentedList => ("[\n  ", ",\n  ", "\n]"),
            Layout::WrappedList => (r#"{"ok": true, "data": {"results": ["#, ", ", "]}}"),
            Layout::Object => ("{\n  ", ",\n  ", "\n}"),
            Layout::LongString => (r#"{"id": 7, "state": "open", "body": ""#, " ", r#""}"#),
            Layout::Lines => ("", "\n", "\n"),
            Layout::Sentences => ("", " ", ""),
            Layout::Headed(heading) => (heading, "\n", "\n"),
        };
        let text = [open, &units.filter(|unit| !unit.is_empty()).collect::<Vec<_>>().join(separator), close].concat();
        if self == Layout::MinifiedList { minify(&text).unwrap_or(text) } else { text }
    }
}

impl Document {
    pub(super) fn text(&self) -> String {
        self.layout.join(self.units.iter().map(|unit| unit.text.as_str()))
    }

    pub(super) fn twin_text(&self) -> String {
        self.layout.join(self.units.iter().map(|unit| unit.twin.as_deref().unwrap_or(&unit.text)))
    }

    pub(super) fn marks(&self) -> impl Iterator<Item = &str> {
        self.units.iter().flat_map(|unit| &unit.marks).map(String::as_str)
    }

    /// Such as "40 units, 3.1 kB".
    pub(super) fn size(&self) -> String {
        format!("{}, {} bytes", quantity(self.units.len(), "item"), self.text().len())
    }
}

impl Unit {
    pub(super) fn plain(text: impl Into<String>) -> Unit {
        Unit { text: text.into(), ..Unit::default() }
    }

    pub(super) fn twins(text: String, twin: String) -> Unit {
        Unit { twin: Some(twin), ..Unit::plain(text) }
    }
}

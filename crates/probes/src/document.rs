//! A payload made of items, such as records or lines, any of which can be taken out.

use pressgauge_protocol::minify;
use pressgauge_support::quantity;

#[derive(Debug, Clone)]
pub(super) struct Document {
    pub(super) layout: Layout,
    pub(super) items: Vec<Item>,
}

#[derive(Debug, Clone, Default)]
pub(super) struct Item {
    pub(super) text: String,
    /// A mark is a word of the text that occurs nowhere else, so that its absence shows a loss.
    pub(super) marks: Vec<String>,
    /// A document's twin is a copy that differs in a few items. This is the item's text there, if it is one of those.
    pub(super) twin: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Layout {
    List,
    IndentedList,
    MinifiedList,
    /// The list stands in a field of an object.
    WrappedList,
    /// Each item is a field.
    Object,
    /// The items are the words of one long string in a record.
    LongString,
    Lines,
    Sentences,
    /// The items are lines under a fixed first one.
    Headed(&'static str),
}

impl Layout {
    pub(super) const LISTS: [Layout; 5] =
        [Layout::IndentedList, Layout::List, Layout::WrappedList, Layout::MinifiedList, Layout::Lines];

    fn join<'a>(self, items: impl Iterator<Item = &'a str>) -> String {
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
        let text = [open, &items.filter(|item| !item.is_empty()).collect::<Vec<_>>().join(separator), close].concat();
        if self == Layout::MinifiedList { minify(&text).unwrap_or(text) } else { text }
    }
}

impl Document {
    pub(super) fn text(&self) -> String {
        self.layout.join(self.items.iter().map(|item| item.text.as_str()))
    }

    pub(super) fn twin_text(&self) -> String {
        self.layout.join(self.items.iter().map(|item| item.twin.as_deref().unwrap_or(&item.text)))
    }

    pub(super) fn marks(&self) -> impl Iterator<Item = &str> {
        self.items.iter().flat_map(|item| &item.marks).map(String::as_str)
    }

    /// Describes the size in words, as in "40 items, 3100 bytes".
    pub(super) fn size(&self) -> String {
        format!("{}, {} bytes", quantity(self.items.len(), "item"), self.text().len())
    }
}

impl Item {
    pub(super) fn plain(text: impl Into<String>) -> Item {
        Item { text: text.into(), ..Item::default() }
    }

    pub(super) fn twins(text: String, twin: String) -> Item {
        Item { twin: Some(twin), ..Item::plain(text) }
    }
}

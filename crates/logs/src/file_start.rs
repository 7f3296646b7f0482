//! The start of a file, by which its format is told.

use std::collections::HashSet;
use std::fmt;

use anyhow::Result;
use pressgauge_support::TextFile;
use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

use crate::Layout;

/// A transcript may open with lines of bookkeeping.
const LINES_LOOKED_AT: usize = 50;
const KEY_DEPTH: usize = 7;

pub struct FileStart {
    /// Up to a mebibyte of the text, which may end in the middle of anything.
    pub text: String,
    /// The file's name in lower case, without `.gz`.
    pub name: String,
    pub layout: Layout,
    /// The paths of the keys in the first records, in lower case, such as `log/entries/request`. Lists add nothing to a path.
    pub keys: HashSet<String>,
}

impl FileStart {
    pub fn of(file: &TextFile) -> Result<FileStart> {
        let name = file.path().file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let name = name.trim_end_matches(".gz").to_owned();
        let mut start = FileStart { text: file.head()?, name, layout: Layout::Lines, keys: HashSet::new() };
        let (text, mut keys) = (start.text.trim_start(), HashSet::new());
        let layout = match (start.lines().next(), start.lines().nth(1)) {
            // Some programs write a list to each line.
            (Some(first), Some(second))
                if [first, second].iter().all(|line| line.starts_with("[{")) && first.ends_with("}]") =>
            {
                Layout::Lines
            }
            _ if text.starts_with('[') => Layout::List(&[]),
            (Some(first), Some(second))
                if first.starts_with('{') && !first.ends_with('}') && !second.starts_with('{') =>
            {
                Layout::Values
            }
            _ => Layout::Lines,
        };
        let records: Vec<&str> = match layout {
            Layout::Lines => start.lines().filter(|line| line.starts_with('{') || line.starts_with("[{")).collect(),
            _ => vec![text],
        };
        // A program's log may quote a request here and there, and is still plain text.
        if 2 * records.len() >= start.lines().count() || layout != Layout::Lines {
            for record in records {
                // The text may end inside a value, and the keys up to there are enough.
                let _ =
                    Keys { path: "", found: &mut keys }.deserialize(&mut serde_json::Deserializer::from_str(record));
            }
        }
        (start.layout, start.keys) = (layout, keys);
        Ok(start)
    }

    /// Lists the first lines that are not blank.
    pub fn lines(&self) -> impl Iterator<Item = &str> {
        self.text
            .lines()
            .flat_map(|line| line.split('\r'))
            .map(str::trim)
            .filter(|line| !line.is_empty())
            .take(LINES_LOOKED_AT)
    }

    /// Whether any of the patterns fits. A pattern lists paths that must all be there, as in `type message/role`.
    pub fn has(&self, patterns: &[&str]) -> bool {
        patterns.iter().any(|pattern| pattern.split(' ').all(|key| self.keys.contains(&key.to_lowercase())))
    }

    pub fn extension(&self) -> &str {
        self.name.rsplit('.').next().unwrap_or_default()
    }
}

/// Collects the paths of the keys in a JSON value.
struct Keys<'a> {
    path: &'a str,
    found: &'a mut HashSet<String>,
}

impl<'de> DeserializeSeed<'de> for Keys<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        match self.path.matches('/').count() {
            KEY_DEPTH.. => deserializer.deserialize_ignored_any(IgnoredAny).map(drop),
            _ => deserializer.deserialize_any(self),
        }
    }
}

macro_rules! ignore {
    ($($method:ident: $scalar:ty),*) => {$(
        fn $method<E>(self, _: $scalar) -> Result<(), E> {
            Ok(())
        }
    )*};
}

impl<'de> Visitor<'de> for Keys<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    ignore!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while items.next_element_seed(Keys { path: self.path, found: self.found })?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<(), A::Error> {
        while let Some(key) = fields.next_key::<String>()? {
            let key = key.trim().to_lowercase();
            self.found.insert(format!("{}{key}", self.path));
            fields.next_value_seed(Keys { path: &format!("{}{key}/", self.path), found: self.found })?;
        }
        Ok(())
    }
}

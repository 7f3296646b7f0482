//! Seeded payloads of the shapes that agents' tools return.

use std::collections::HashSet;

use pressgauge_support::Random;

use crate::document::{Document, Item, Layout};

/// These are numbers of items. The steps are wide, so that each size gate has a size on either side.
pub(super) const SIZES: [usize; 4] = [6, 30, 150, 700];
pub(super) const MARK_LETTERS: usize = 9;
pub(super) const MARK_DIGITS: usize = 7;
const TOPICS: [&str; 8] = ["billing", "cache", "export", "index", "mail", "queue", "router", "upload"];
const STREAM: u32 = 200;

/// The name of a shape is also the kind of the fault that `silent-loss` finds in it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub(super) enum Shape {
    Records,
    WideRecords,
    NestedRecords,
    /// Each has a text of some hundred words.
    LongRecords,
    Numbers,
    Strings,
    Fields,
    LongString,
    Log,
    /// Its lines differ in a few words, which tempts a compressor to keep one.
    UniformLog,
    SearchHits,
    Diff,
    Code,
    Prose,
    Csv,
    #[strum(to_string = "tools")]
    Names,
}

/// Draws words and numbers that it never repeats.
pub(super) struct Sampler {
    pub(super) random: Random,
    used: HashSet<String>,
    /// The marks of the item that is being written.
    marks: Vec<String>,
}

impl Sampler {
    pub(super) fn new(seed: u64, purpose: &str, index: usize) -> Sampler {
        let stream = purpose.bytes().fold(STREAM, |hash, byte| hash.wrapping_mul(31).wrapping_add(u32::from(byte)));
        Sampler { random: Random::stream(seed, stream, index), used: HashSet::new(), marks: Vec::new() }
    }

    /// Draws a word that can be pronounced, so that it is not taken for a hash.
    pub(super) fn word(&mut self) -> String {
        self.mark(|random| {
            let letter = |at: usize| {
                let letters: &[u8] = if at.is_multiple_of(2) { b"bdgklmnpstvz" } else { b"aiou" };
                char::from(letters[random.below(letters.len())])
            };
            (0..MARK_LETTERS).map(letter).collect()
        })
    }

    fn number(&mut self) -> String {
        self.mark(|random| (1_000_000 + random.below(9_000_000)).to_string())
    }

    fn mark(&mut self, draw: impl Fn(&mut Random) -> String) -> String {
        let mut drawn = std::iter::repeat_with(|| draw(&mut self.random));
        let mark = drawn.find(|mark| self.used.insert(mark.clone())).unwrap_or_default();
        self.marks.push(mark.clone());
        mark
    }

    pub(super) fn topic(&mut self) -> &'static str {
        TOPICS[self.random.below(TOPICS.len())]
    }

    /// Makes an item whose marks are the words that `write` draws.
    pub(super) fn item(&mut self, write: impl FnOnce(&mut Sampler) -> String) -> Item {
        self.marks.clear();
        let text = write(self);
        Item { text, marks: std::mem::take(&mut self.marks), twin: None }
    }

    /// `variant` picks among the shape's layouts.
    pub(super) fn document(&mut self, shape: Shape, size: usize, variant: usize) -> Document {
        let layout = match shape {
            Shape::Records | Shape::WideRecords | Shape::NestedRecords | Shape::LongRecords => {
                Layout::LISTS[variant % Layout::LISTS.len()]
            }
            Shape::Numbers | Shape::Strings => Layout::LISTS[variant % (Layout::LISTS.len() - 1)],
            Shape::Fields => Layout::Object,
            Shape::LongString => Layout::LongString,
            Shape::Prose => Layout::Sentences,
            Shape::Csv => Layout::Headed("id,name,service,latency\n"),
            _ => Layout::Lines,
        };
        Document { layout, items: (0..size).map(|at| self.item(|sampler| sampler.text(shape, at))).collect() }
    }

    /// Writes a record of [`Shape::Records`]; `more` is further fields, each followed by a comma.
    pub(super) fn record(&mut self, at: usize, level: &str, latency: usize, more: &str) -> String {
        let (id, name, service) = (1000 + at, self.word(), self.topic());
        let fields = format!(r#""id": {id}, "name": "{name}", "service": "{service}", "level": "{level}""#);
        format!(r#"{{{fields}, {more}"latency": {latency}}}"#)
    }

    pub(super) fn latency(&mut self) -> usize {
        40 + self.random.below(40)
    }

    fn text(&mut self, shape: Shape, at: usize) -> String {
        let (topic, latency) = (self.topic(), self.latency());
        match shape {
            Shape::Records => self.record(at, "INFO", latency, ""),
            Shape::WideRecords => {
                let fields = ["url", "etag", "_trace", "node_id", "description", "created_by", "metadata", "debug"];
                let more: String = fields.iter().map(|field| format!(r#""{field}": "{}", "#, self.word())).collect();
                let size = self.number();
                self.record(at, "INFO", latency, &format!(r#"{more}"size": {size}, "#))
            }
            Shape::NestedRecords => {
                let [login, city, first, second] = [(); 4].map(|()| self.word());
                let site = format!(r#"{{"region": {{"zone": {{"rack": {{"city": "{city}"}}}}}}}}"#);
                let owner = format!(r#"{{"login": "{login}", "site": {site}}}"#);
                let more = format!(r#""owner": {owner}, "tags": ["a", "{first}", "b", "c", "d", "{second}"], "#);
                self.record(at, "INFO", latency, &more)
            }
            Shape::LongRecords => {
                let sentences: Vec<String> = (0..8).map(|at| self.text(Shape::Prose, at)).collect();
                self.record(at, "INFO", latency, &format!(r#""body": "{}", "#, sentences.join(" ")))
            }
            Shape::Numbers => self.number(),
            Shape::Strings => format!(r#""{}""#, self.word()),
            Shape::Fields => format!(r#""{}": "{}""#, self.word(), self.word()),
            Shape::Log => {
                let message = format!("{topic}: job {} took {latency} ms", self.word());
                log_line(at, ["INFO", "INFO", "DEBUG"][at % 3], &message)
            }
            Shape::UniformLog => {
                let line = log_line(at, "INFO", &format!("worker: handled request {}", self.number()));
                line.replacen('Z', &format!(".{}Z", self.number()), 1)
            }
            Shape::SearchHits => {
                let (folder, file, line) = (TOPICS[at / 25 % TOPICS.len()], at / 5, 10 + 7 * (at % 5));
                format!("src/{folder}/part_{file}.py:{line}:    value = load({})", self.word())
            }
            Shape::Diff => {
                let [above, old, new, below] = [(); 4].map(|()| self.word());
                let heading = format!("diff --git a/f{at}.py b/f{at}.py\n--- a/f{at}.py\n+++ b/f{at}.py\n");
                let file = if at.is_multiple_of(4) { &heading } else { "" };
                let line = 1 + 20 * (at % 4);
                format!(
                    "{file}@@ -{line},7 +{line},7 @@\n {above} = 1\n a = 2\n b = 3\n-c = {old}\n+c = {new}\n d = 5\n e = 6\n {below} = 7"
                )
            }
            Shape::Code => {
                let [name, doc, comment, callee, offset] = [(); 5].map(|()| self.word());
                format!(
                    "def {name}(job):\n    \"\"\"Runs {doc} on a job.\"\"\"\n    # Asked for by {comment}.\n    value = {callee}(job, {latency})\n    return value + {offset}\n"
                )
            }
            Shape::Prose | Shape::LongString => {
                format!("The {topic} team met at {} and spoke for {latency} minutes.", self.word())
            }
            Shape::Csv => format!("{},{},{topic},{latency}", 1000 + at, self.word()),
            Shape::Names => self.word(),
        }
    }
}

pub(super) fn log_line(at: usize, level: &str, message: &str) -> String {
    format!("2025-03-04T{:02}:{:02}:{:02}Z {level} {message}", 10 + at / 3600, at / 60 % 60, at % 60)
}

/// Picks a place among `size` items. Successive numbers spread over the range, off the round positions
/// that a sampler would pick.
pub(super) fn position(number: usize, size: usize) -> usize {
    [0.53, 0.0, 0.81, 0.29, 1.0, 0.44, 0.67].map(|share: f64| (share * (size - 1) as f64).round() as usize)[number % 7]
}

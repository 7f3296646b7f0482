//! What a recorded action took from the observations and the calls before it. A step is intact if all of that still reaches the model.

use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use indexmap::IndexSet;
use itertools::Itertools;
use memchr::memmem;
use pressgauge_protocol::{Block, Part, Reply, Request};
use pressgauge_support::pattern;
use regex::Regex;
use serde_json::Value;

/// A shorter line is as likely to be the model's own as a quotation.
const MIN_LINE_BYTES: usize = 20;
/// A whole argument is less likely to match by chance than one of its lines.
const MIN_WHOLE_VALUE_BYTES: usize = 10;
const MIN_TERM_BYTES: usize = 4;
const MIN_VALUE_BYTES: usize = 3;

/// A path is taken apart at its slashes, because a listing often gives only its last part.
static TERM: LazyLock<Regex> = LazyLock::new(|| pattern(r"\w(?:[\w.@:-]*\w)?"));
/// A path in which no part is a name is taken whole.
static PATH: LazyLock<Regex> = LazyLock::new(|| pattern(r"[\w.-]{2,}(?:/[\w.-]{2,})+"));
static WORD: LazyLock<Regex> = LazyLock::new(|| pattern(r"\w+"));
/// A name has a digit, a joint or a change of case that no plain word has.
static NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"\d|_|\w[.@]\w|\p{Ll}\p{Lu}"));
/// A model chooses a round number, such as a limit or a timeout, without having read it.
static ROUND_NUMBER: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\d+00$"));
/// Tools that show a file put a number before each line, which an edit leaves out.
static LINE_NUMBER: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^ *\d+(?:\t|→|[:|] ?)"));
/// A model that quotes numbered lines copies the spaces before each number too, which say nothing.
static PADDED_NUMBER: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^ +(\d+[\t→])"));
static FENCED: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?s)```[^\n]*\n(.*?)```"));

#[derive(Default)]
pub(crate) struct Needs {
    /// The action in words, in which each need stands as it is.
    pub(crate) action: String,
    needs: Vec<Need>,
    /// Whether any of the needs is from an observation, and not only from the arguments of an earlier call.
    pub(crate) has_observed: bool,
}

pub(crate) struct Need {
    pub(crate) text: String,
    /// The place in the request of the newest observation that has it or, failing that, of the newest call.
    pub(crate) source: usize,
}

impl Needs {
    /// Finds the lines, values and names of the action that are in an observation, and in nothing that the model was told.
    pub(crate) fn of(request: &Request, reply: &Reply) -> Needs {
        let (action, values) = action_and_values(request, reply);
        let values = Vec::from_iter(values.iter().map(|value| PADDED_NUMBER.replace_all(value, "$1")));
        let candidates = IndexSet::<&str>::from_iter(values.iter().flat_map(|value| candidates_in(value)));
        let spelled = Vec::from_iter(
            candidates.iter().enumerate().flat_map(|(at, text)| spellings(text).map(move |spelling| (at, spelling))),
        );
        let Ok(finder) = AhoCorasick::new(spelled.iter().map(|(_, spelling)| spelling)) else {
            return Needs::default();
        };
        // The calls come first, so that an observation which has the same text takes their place as its source.
        let blocks = Vec::from_iter(request.blocks.iter().zip(request.observation_flags()).enumerate());
        let calls = blocks.iter().filter(|(_, (block, _))| matches!(block.part, Part::Call { .. }));
        let observations = blocks.iter().filter(|(_, (_, is_observation))| *is_observation);
        let possible_sources = Vec::from_iter(calls.chain(observations).map(|&(place, (block, _))| (place, block)));
        let found_in = |block: &Block| {
            if candidates.is_empty() {
                return Vec::new();
            }
            let found = finder.find_overlapping_iter(&block.text);
            let whole = found.filter(|found| stands_alone(&block.text, found.start(), found.end()));
            Vec::from_iter(whole.map(|found| spelled[found.pattern()].0))
        };
        let mut sources = vec![None; candidates.len()];
        for &(place, block) in &possible_sources {
            found_in(block).into_iter().for_each(|candidate| sources[candidate] = Some(place));
        }
        let is_told = |block: &Block| matches!(block.part, Part::System | Part::User | Part::Definition { .. });
        for (_, (block, _)) in blocks.iter().filter(|(_, (block, is_observation))| !is_observation && is_told(block)) {
            found_in(block).into_iter().for_each(|candidate| sources[candidate] = None);
        }
        let need = |(text, source): (&&str, Option<usize>)| Some(Need { text: (*text).to_owned(), source: source? });
        let mut needs = Vec::from_iter(candidates.iter().zip(sources).filter_map(need));
        // An edit fails unless all the lines that it replaces are there, in their order, however short they are.
        for passage in values.iter().map(|value| value.trim_matches('\n')).filter(|value| is_passage(value)).unique() {
            let source = possible_sources.iter().rev().find(|(_, block)| has_passage(block, passage));
            needs.extend(source.map(|&(source, _)| Need { text: passage.to_owned(), source }));
        }
        let has_observed = needs.iter().any(|need| !request.blocks[need.source].part.is_from_model());
        Needs { action, needs, has_observed }
    }

    /// Lists the needs that are nowhere in `arrived`, which is what became of `sent`.
    pub(crate) fn missing_from(&self, sent: &Request, arrived: &Request) -> Vec<&Need> {
        let readable = || arrived.blocks.iter().rev().filter(|block| block.part != Part::Attachment);
        let sources = self.needs.iter().map(|need| need.source).unique();
        let changed =
            Vec::from_iter(sources.filter(|&source| !readable().any(|block| block.text == sent.blocks[source].text)));
        let is_visible = |need: &Need| {
            if is_passage(&need.text) {
                return readable().any(|block| has_passage(block, &need.text));
            }
            spellings(&need.text).any(|spelling| {
                let finder = memmem::Finder::new(&spelling);
                let has_it = |block: &Block| {
                    finder.find_iter(block.text.as_bytes()).any(|at| stands_alone(&block.text, at, at + spelling.len()))
                };
                readable().any(has_it)
            })
        };
        self.needs.iter().filter(|need| changed.contains(&need.source) && !is_visible(need)).collect()
    }
}

fn is_passage(value: &str) -> bool {
    value.contains('\n') && value.trim().len() >= MIN_WHOLE_VALUE_BYTES
}

fn has_passage(block: &Block, passage: &str) -> bool {
    let longest_line = passage.lines().max_by_key(|line| line.len()).unwrap_or_default();
    spellings(longest_line).any(|line| block.text.contains(&line))
        && (spellings(passage).any(|passage| block.text.contains(&passage))
            || LINE_NUMBER.replace_all(&block.text, "").contains(passage)
            || PADDED_NUMBER.replace_all(&block.text, "$1").contains(passage))
}

/// Gives the action in words, and the texts that it is made of.
fn action_and_values(request: &Request, reply: &Reply) -> (String, Vec<String>) {
    if reply.calls.is_empty() {
        // An agent without tool calls thinks aloud, and then writes its command in a fenced block.
        let has_tools = request.blocks.iter().any(|block| block.part.tool().is_some());
        let text = reply.answer_text();
        let commands =
            Vec::from_iter(FENCED.captures_iter(&text).filter(|_| !has_tools).map(|found| found[1].to_owned()));
        let values = if commands.is_empty() { vec![text.into_owned()] } else { commands };
        return (values.join("\n"), values);
    }
    let (mut action, mut values) = (String::new(), Vec::new());
    for call in &reply.calls {
        let mut named = Vec::new();
        add_values(
            "",
            serde_json::from_str(&call.arguments).unwrap_or_else(|_| call.arguments.as_str().into()),
            &mut named,
        );
        let arguments = named
            .iter()
            .map(|(name, value)| if name.is_empty() { value.clone() } else { format!("{name}: {value}") })
            .join(", ");
        action += &format!("{}({arguments})\n", call.name);
        values.extend(named.into_iter().map(|(_, value)| value));
    }
    (action, values)
}

fn add_values(name: &str, value: Value, named: &mut Vec<(String, String)>) {
    match value {
        Value::Object(fields) => fields.into_iter().for_each(|(name, value)| add_values(&name, value, named)),
        Value::Array(items) => items.into_iter().for_each(|item| add_values(name, item, named)),
        Value::String(text) => named.push((name.to_owned(), text)),
        Value::Number(number) => named.push((name.to_owned(), number.to_string())),
        Value::Bool(_) | Value::Null => {}
    }
}

/// Lists the parts of a value that the model may have copied.
fn candidates_in(value: &str) -> impl Iterator<Item = &str> {
    // An edit needs a line with its indentation, and a patch puts a sign before each line that it quotes.
    let lines = value
        .lines()
        .flat_map(|line| [line, line.strip_prefix(['-', '+', ' ']).unwrap_or(line), line.trim_start()])
        .map(str::trim_end);
    let is_one_path = |line: &str| line.contains('/') && !line.trim_start().contains(' ');
    let lines = lines.filter(move |line| line.trim_start().len() >= MIN_LINE_BYTES && !is_one_path(line));
    // A whole value counts even if it is no name by its looks, as a city or a short line of code does.
    let is_own_value = |value: &&str| match value.len() {
        MIN_VALUE_BYTES..MIN_LINE_BYTES if value.starts_with(char::is_uppercase) => true,
        length => length >= MIN_WHOLE_VALUE_BYTES && value.contains(' '),
    };
    let terms = TERM.find_iter(value).chain(WORD.find_iter(value)).map(|found| found.as_str());
    let names =
        terms.filter(|term| term.len() >= MIN_TERM_BYTES && NAME.is_match(term) && !ROUND_NUMBER.is_match(term));
    let plain_paths = PATH.find_iter(value).map(|found| found.as_str()).filter(|path| !NAME.is_match(path));
    lines
        .chain(Some(value.trim()).filter(|value| !value.contains('\n')).filter(is_own_value))
        .chain(names)
        .chain(plain_paths)
}

/// Gives a text as it is and, if that differs, as it stands inside a string of JSON.
fn spellings(text: &str) -> impl Iterator<Item = String> + use<> {
    let quoted = Value::from(text).to_string();
    let escaped = &quoted[1..quoted.len() - 1];
    let in_ascii = |unit: u16| {
        char::from_u32(unit.into()).filter(char::is_ascii).map_or_else(|| format!("\\u{unit:04x}"), String::from)
    };
    let escaped_to_ascii =
        if text.is_ascii() { escaped.to_owned() } else { escaped.encode_utf16().map(in_ascii).collect() };
    [text.to_owned(), escaped.to_owned(), escaped_to_ascii].into_iter().dedup()
}

/// Whether the match is no part of a longer word or number, as 1234 is of 51234.
fn stands_alone(text: &str, start: usize, end: usize) -> bool {
    let bytes = text.as_bytes();
    let joins = |left: usize| bytes.get(left..left + 2).is_some_and(|pair| pair.iter().all(u8::is_ascii_alphanumeric));
    // The letter before it may belong to an escape, such as that of a new line.
    let follows_escape = start >= 2 && bytes[start - 2] == b'\\';
    (start == 0 || follows_escape || !joins(start - 1)) && !joins(end - 1)
}

//! Hands out a file's JSON records one by one, so that its size does not matter.

use std::fmt;
use std::io::{BufRead, ErrorKind, Read};
use std::sync::LazyLock;

use anyhow::{Context, Result, anyhow, bail, ensure};
use pressgauge_protocol::MAX_BODY_BYTES;
use pressgauge_record::RECORDING_OPENING;
use pressgauge_support::{RecordMeter, TextFile, is_past_a_limit, json_problem, pattern};
use regex::{Captures, Regex};
use serde::Deserialize;
use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::Notes;

/// The name under which the notes count the damaged lines of a transcript.
pub const DAMAGED_LINES: &str = "damaged lines";

/// Says how the records stand in a file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    Lines,
    /// The values stand one after another, each over several lines.
    Values,
    /// The records are the items of the list that these keys lead to.
    List(&'static [&'static str]),
}

/// Says what becomes of a line that is no JSON, and is not the last.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Damage {
    IsAnError,
    /// An agent that crashes leaves half a line in its transcript, and goes on writing when it is resumed.
    IsNoted,
}

type Visit<'v, Reader> = dyn FnMut(&str, &mut Reader) -> Result<()> + 'v;

/// Hands each record to `visit`, and gives an error of that the record's place.
pub fn for_each<Reader: AsMut<Notes>>(
    file: &TextFile,
    layout: Layout,
    reader: &mut Reader,
    visit: &mut Visit<'_, Reader>,
) -> Result<()> {
    let keys = match layout {
        Layout::Lines => return for_each_line(file, &|_| true, Damage::IsAnError, reader, visit),
        Layout::Values => None,
        Layout::List(keys) => Some(keys),
    };
    let name = file.path().display();
    let (mut number, mut failure, meter) = (0, None, RecordMeter::default());
    let mut visit_item = |item: Box<RawValue>, reader: &mut Reader| {
        number += 1;
        meter.end_record();
        failure = visit(item.get(), reader).with_context(|| format!("{name}, item {number}")).err();
        failure.is_none()
    };
    let mut json = serde_json::Deserializer::from_reader(meter.limit(file.reader()?));
    let read = match keys {
        None => json
            .into_iter()
            .map(|item| item.map(|item| visit_item(item, reader)))
            .find(|read| !matches!(read, Ok(true)))
            .transpose()
            .map(drop),
        Some(keys) => {
            Items { keys, visit: &mut |item| visit_item(item, reader) }.deserialize(&mut json).and_then(|()| json.end())
        }
    };
    let explain = |error: serde_json::Error| match error.io_error_kind() {
        Some(ErrorKind::FileTooLarge) => anyhow!("{name}, item {}: {}", number + 1, std::io::Error::from(error)),
        _ => anyhow!("{name} is not sound JSON: {error}; mend it, or export it again"),
    };
    failure.map_or_else(|| read.map_err(explain), Err)
}

/// Reads a record as a type. `what` names that type for the error.
pub fn parse<'a, T: Deserialize<'a>>(record: &'a str, what: &str) -> Result<T> {
    serde_json::from_str(record)
        .map_err(|error| anyhow!("this is not {what}: {}; mend it or remove it", json_problem(&error)))
}

/// Reads a record of a transcript. Agents cut output in the middle of an emoji, and leave half a surrogate pair.
pub fn parse_loosely(record: &str) -> Result<Value> {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)(\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f]..|(\\.)"));
    let keep_whole =
        |found: &Captures<'_>| found.get(1).or(found.get(2)).map_or("\u{fffd}", |kept| kept.as_str()).to_owned();
    serde_json::from_str(record).or_else(|_| parse(&ESCAPE.replace_all(record, keep_whole), "a record"))
}

/// A line that `is_wanted` refuses is passed over without being parsed, unless it is plainly cut off.
pub(crate) fn for_each_line<Reader: AsMut<Notes>>(
    file: &TextFile,
    is_wanted: &dyn Fn(&[u8]) -> bool,
    damage: Damage,
    reader: &mut Reader,
    visit: &mut Visit<'_, Reader>,
) -> Result<()> {
    let (name, mut lines) = (file.path().display(), file.reader_allowing_cut_off_end()?);
    let (mut bytes, mut number, mut has_records) = (Vec::new(), 0, false);
    // An unfinished line is an error only if more follows.
    let mut unfinished: Option<(usize, Option<anyhow::Error>)> = None;
    loop {
        bytes.clear();
        let is_cut_off = match lines.by_ref().take(MAX_BODY_BYTES as u64 + 1).read_until(b'\n', &mut bytes) {
            Ok(0) => break,
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => true,
            Err(error) if is_past_a_limit(&error) => bail!("{name}, line {}: {error}", number + 1),
            read => {
                read.map(|_| false).with_context(|| format!("{name} cannot be read past line {number}; restore it"))?
            }
        };
        ensure!(
            bytes.len() <= MAX_BODY_BYTES,
            "{name}, line {} is longer than {} MiB; put each record on a line of its own",
            number + 1,
            MAX_BODY_BYTES >> 20
        );
        // Old Mac programs end a line with a carriage return alone.
        let (text, mut start) = (bytes.trim_ascii_end(), 0);
        for end in memchr::memchr_iter(b'\r', text).chain([text.len()]) {
            let line = text[std::mem::replace(&mut start, end + 1)..end].trim_ascii();
            number += 1;
            // A crash can leave zeros where the data was to go.
            let line = &line[..line.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)];
            if line.is_empty() {
                continue;
            }
            match unfinished.take() {
                Some((line, Some(_))) if damage == Damage::IsNoted => note_damage(file, line, reader.as_mut()),
                Some((_, Some(error))) => return Err(error),
                Some((_, None)) => reader.as_mut().leave_out("exchanges that were cut off while being recorded", 1),
                None => {}
            }
            // What would have made a line wanted may have stood in the part that is missing.
            let lacks_its_end = line.starts_with(b"{") && !line.ends_with(b"}");
            if !is_wanted(line) && !lacks_its_end {
                has_records = true;
                continue;
            }
            let place = || format!("{name}, line {number}");
            match serde_json::from_slice::<&RawValue>(line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line)) {
                Ok(record) => visit(record.get(), reader).with_context(place)?,
                Err(problem) => {
                    let cure = "put one JSON object on each line";
                    let error = anyhow!("{}: not a JSON object ({}); {cure}", place(), json_problem(&problem));
                    let is_exchange = line.starts_with(RECORDING_OPENING.as_bytes());
                    match problem.is_eof() && (has_records || is_exchange) {
                        true => unfinished = Some((number, Some(error).filter(|_| !is_exchange))),
                        false if damage == Damage::IsNoted => note_damage(file, number, reader.as_mut()),
                        false => return Err(error),
                    }
                }
            }
            has_records = true;
        }
        if is_cut_off {
            unfinished.get_or_insert((number, None));
            break;
        }
    }
    if let Some((number, _)) = unfinished {
        let name = file.path().file_name().unwrap_or_default().display();
        reader.as_mut().note(format!("{name} is cut off in its last line, {number}, which was left out."));
    }
    Ok(())
}

/// Names the first damaged line of a file, and counts them all.
fn note_damage(file: &TextFile, line: usize, notes: &mut Notes) {
    if notes.count_left_out(DAMAGED_LINES) == 0 {
        notes.note(format!(
            "{}, line {line} is no JSON, and was left out with any call in it.",
            file.path().file_name().unwrap_or_default().display()
        ));
    }
    notes.leave_out(DAMAGED_LINES, 1);
}

/// Descends by `keys`, and visits the items of the list there until `visit` says `false`.
struct Items<'a> {
    keys: &'static [&'static str],
    visit: &'a mut dyn FnMut(Box<RawValue>) -> bool,
}

impl<'de> DeserializeSeed<'de> for Items<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        if self.keys.is_empty() { deserializer.deserialize_seq(self) } else { deserializer.deserialize_map(self) }
    }
}

impl<'de> Visitor<'de> for Items<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.keys.first() {
            Some(key) => write!(f, "an object with `{key}`"),
            None => f.write_str("a list"),
        }
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while let Some(item) = items.next_element()? {
            if !(self.visit)(item) {
                return Err(de::Error::custom("stopped"));
            }
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<(), A::Error> {
        while let Some(key) = fields.next_key::<String>()? {
            match self.keys.split_first() {
                Some((wanted, keys)) if *wanted == key => fields.next_value_seed(Items { keys, visit: self.visit })?,
                _ => fields.next_value::<IgnoredAny>().map(drop)?,
            }
        }
        Ok(())
    }
}

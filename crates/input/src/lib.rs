//! Reads what people hand to pressgauge, as they save it.
//!
//! Invariants:
//! - It knows encodings and TOML, and nothing of what a file means.
//! - Every error names the file, the place and the cure.
//! - Only [`TextFile::verbatim`] may read a payload, because only it keeps every byte.
//! - No input, however long, is held in memory beyond a stated limit.

mod encoding;
mod file;
mod limits;

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use serde::de::DeserializeOwned;

pub use encoding::Encoding;
pub use file::TextFile;
pub use limits::{MAX_RECORD_BYTES, RecordMeter, is_past_a_limit, read_whole, unpacked};

/// Reads a text file in UTF-8, or in what its byte-order mark says, and ends its lines with `\n`.
pub fn read_text(path: &Path) -> Result<String> {
    decode(&read_bytes(path)?).with_context(|| path.display().to_string())
}

/// Reads a file of up to [`MAX_RECORD_BYTES`].
pub fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    std::fs::File::open(path).and_then(read_whole).map_err(|error| cannot_read(path, error))
}

fn cannot_read(path: &Path, error: std::io::Error) -> anyhow::Error {
    let cure = if is_past_a_limit(&error) { "" } else { "; check the path" };
    anyhow::Error::from(error).context(format!("cannot read {}{cure}", path.display()))
}

/// [`read_text`] for bytes already in memory.
pub fn decode(bytes: &[u8]) -> Result<String> {
    let text = text_of(bytes, Encoding::default(), false)?;
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

/// The text of bytes for which the user could give `--encoding`. Its line ends stay as they are.
pub fn decode_as(bytes: &[u8], encoding: Encoding) -> Result<String> {
    text_of(bytes, encoding, true)
}

fn text_of(bytes: &[u8], encoding: Encoding, has_flag: bool) -> Result<String> {
    let mut text = String::new();
    match encoding.decode(bytes, |piece| text.push_str(piece))? {
        Some(undecodable) => bail!(undecodable.explain(has_flag)),
        None => Ok(text),
    }
}

/// Parses TOML; `origin` names the file in an error.
pub fn parse_toml<T: DeserializeOwned>(text: &str, origin: &str) -> Result<T> {
    toml::from_str(text).map_err(|error| {
        let problem = &error
            .message()
            .trim_end()
            .replace("a sequence", r#"a list, such as ["a", "b"]"#)
            .replace("a nonzero usize", "a whole number of at least 1")
            .replace("expected usize", "expected a whole number")
            .replace("expected u64", "expected a whole number");
        let cure = misspelling(problem).map(|nearest| format!("; did you mean `{nearest}`?")).unwrap_or_default();
        match error.span().filter(|span| span.end > 0) {
            Some(span) => {
                let line = line_of(text, span.start);
                let source: String = text.lines().nth(line - 1).unwrap_or_default().trim().chars().take(60).collect();
                let cure = if source.contains('\u{a0}') {
                    "; the line has a non-breaking space, so type its spaces again"
                } else {
                    &cure
                };
                // Only the key is quoted, because a value may be a credential.
                let key = source.split('=').next().unwrap_or_default().trim_end();
                anyhow!("{origin}, line {line} (`{key}`): {problem}{cure}")
            }
            None => anyhow!("{origin}: {problem}{cure}"),
        }
    })
}

/// What is wrong with one line of JSON, without serde's count of lines, which would always be 1.
pub fn json_problem(error: &impl std::fmt::Display) -> String {
    error.to_string().replace(" at line 1 column ", ", at column ")
}

/// The error for a name that is not among the known ones; `what` is, say, `suite`.
pub fn unknown_name<'a>(what: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> anyhow::Error {
    let known: Vec<&str> = known.into_iter().collect();
    let hint = nearest(name, &known).map(|nearest| format!(" Did you mean `{nearest}`?")).unwrap_or_default();
    anyhow!("there is no {what} `{name}`.{hint} Known: {}", known.join(", "))
}

/// "1 case" or "2 cases", for a noun whose plural ends in s.
pub fn quantity(number: impl std::fmt::Display, noun: &str) -> String {
    match number.to_string().as_str() {
        "1" => format!("1 {noun}"),
        number => format!("{number} {noun}s"),
    }
}

/// The known name that `name` is most likely a slip for.
pub fn nearest<'a>(name: &str, known: &[&'a str]) -> Option<&'a str> {
    let likeness = |known: &'a str| (strsim::jaro_winkler(&name.to_lowercase(), &known.to_lowercase()), known);
    let (likeness, nearest) = known.iter().copied().map(likeness).max_by(|a, b| a.0.total_cmp(&b.0))?;
    (likeness > 0.75).then_some(nearest)
}

/// In serde's "unknown field `a`, expected one of `b`, `c`", the expected name nearest to `a`.
fn misspelling(problem: &str) -> Option<&str> {
    let quoted: Vec<&str> = problem.strip_prefix("unknown ")?.split('`').skip(1).step_by(2).collect();
    let (name, known) = quoted.split_first()?;
    nearest(name, known)
}

fn line_of(text: &str, offset: usize) -> usize {
    1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count()
}

//! Turns bytes into text, as UTF-8, or as a byte-order mark says, or as the user says. Nothing is guessed.

use std::io::{self, BufRead};
use std::str::FromStr;

use encoding_rs::{DecoderResult, UTF_8};

/// The cure for a [`DecodeError`] in a file whose encoding a flag can name.
pub(super) const FLAG_CURE: &str = "name its encoding, as in --encoding windows-1252, or save it as UTF-8";
/// The cure for a [`DecodeError`] in any other file.
pub(super) const SAVE_CURE: &str = "save the file as UTF-8";

/// The encoding of a file that has no byte-order mark.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Encoding(pub(crate) &'static encoding_rs::Encoding);

/// The first place in a file that is not text in its encoding.
#[derive(Debug, Clone, Copy, thiserror::Error)]
#[error("line {line}: this is not {encoding} text")]
pub(crate) struct DecodeError {
    encoding: &'static str,
    line: usize,
    /// Whether the file only ends in the middle of a character, as one may that is still being written.
    pub(crate) is_cut_off: bool,
}

impl Default for Encoding {
    fn default() -> Encoding {
        Encoding(UTF_8)
    }
}

impl FromStr for Encoding {
    type Err = &'static str;

    fn from_str(label: &str) -> Result<Encoding, Self::Err> {
        let known = encoding_rs::Encoding::for_label_no_replacement(label.as_bytes());
        known.map(Encoding).ok_or("give the name of an encoding, such as windows-1252, shift_jis, gbk or utf-16le")
    }
}

impl Encoding {
    /// Decodes all of `bytes`, and hands each piece of text to `take`. A byte-order mark overrules this encoding.
    /// It returns the first place that does not decode, if there is one.
    pub(crate) fn decode(self, mut bytes: impl BufRead, mut take: impl FnMut(&str)) -> io::Result<Option<DecodeError>> {
        let mut decoder = self.0.new_decoder();
        let mut text = String::with_capacity(1 << 16);
        let mut line = 1;
        loop {
            let chunk = bytes.fill_buf()?;
            let is_last = chunk.is_empty();
            let (result, read) = decoder.decode_to_string_without_replacement(chunk, &mut text, is_last);
            bytes.consume(read);
            line += memchr::memchr_iter(b'\n', text.as_bytes()).count();
            take(&text);
            text.clear();
            match result {
                DecoderResult::Malformed(..) => {
                    return Ok(Some(DecodeError { encoding: decoder.encoding().name(), line, is_cut_off: is_last }));
                }
                DecoderResult::InputEmpty if is_last => return Ok(None),
                _ => {}
            }
        }
    }
}

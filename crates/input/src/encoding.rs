//! Bytes to text: UTF-8, or what a byte-order mark says, or what the user says. Nothing is guessed.

use std::io::{self, BufRead};
use std::str::FromStr;

use encoding_rs::{DecoderResult, UTF_8};

/// The encoding of a file that has no byte-order mark.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Encoding(pub(crate) &'static encoding_rs::Encoding);

/// The first place in a file that is not text in its encoding.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Undecodable {
    encoding: Encoding,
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
    pub(crate) fn decode(self, mut bytes: impl BufRead, mut take: impl FnMut(&str)) -> io::Result<Option<Undecodable>> {
        let (mut decoder, mut text, mut line) = (self.0.new_decoder(), String::with_capacity(1 << 16), 1);
        loop {
            let chunk = bytes.fill_buf()?;
            let is_last = chunk.is_empty();
            let (result, read) = decoder.decode_to_string_without_replacement(chunk, &mut text, is_last);
            bytes.consume(read);
            line += text.matches('\n').count();
            take(&text);
            text.clear();
            match result {
                DecoderResult::Malformed(..) => {
                    return Ok(Some(Undecodable { encoding: Encoding(decoder.encoding()), line, is_cut_off: is_last }));
                }
                DecoderResult::InputEmpty if is_last => return Ok(None),
                _ => {}
            }
        }
    }
}

impl Undecodable {
    /// The place, the cause and the cure. Only some files can be given their encoding with a flag.
    pub(crate) fn explain(self, has_flag: bool) -> String {
        let cure = if has_flag {
            "name its encoding, as in --encoding windows-1252, or save it as UTF-8"
        } else {
            "save the file as UTF-8"
        };
        format!("line {}: this is not {} text; {cure}", self.line, self.encoding.0.name())
    }
}

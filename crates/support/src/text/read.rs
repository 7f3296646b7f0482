//! Reads and decodes files that are small enough to hold in memory.

use std::path::Path;

use anyhow::{Context, Result, bail};

use super::encoding::{Encoding, FLAG_CURE, SAVE_CURE};
use super::limits::{is_past_a_limit, read_whole};

/// Reads a text file in UTF-8, or in what its byte-order mark says, and ends its lines with `\n`.
pub fn read_text(path: &Path) -> Result<String> {
    decode(&read_bytes(path)?).with_context(|| path.display().to_string())
}

/// Reads a file of up to [`MAX_RECORD_BYTES`](crate::MAX_RECORD_BYTES).
pub fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    std::fs::File::open(path).and_then(read_whole).map_err(|error| cannot_read(path, error))
}

pub(super) fn cannot_read(path: &Path, error: std::io::Error) -> anyhow::Error {
    let cure = if is_past_a_limit(&error) { "" } else { "; check the path" };
    anyhow::Error::from(error).context(format!("cannot read {}{cure}", path.display()))
}

/// Does what [`read_text`] does, for bytes that are in memory already.
pub fn decode(bytes: &[u8]) -> Result<String> {
    Ok(decode_with_cure(bytes, Encoding::default(), SAVE_CURE)?.replace("\r\n", "\n").replace('\r', "\n"))
}

/// Decodes bytes whose encoding the user can give with `--encoding`. The line ends stay as they are.
pub fn decode_as(bytes: &[u8], encoding: Encoding) -> Result<String> {
    decode_with_cure(bytes, encoding, FLAG_CURE)
}

fn decode_with_cure(bytes: &[u8], encoding: Encoding, cure: &str) -> Result<String> {
    let mut text = String::new();
    match encoding.decode(bytes, |piece| text.push_str(piece))? {
        Some(error) => bail!("{error}; {cure}"),
        None => Ok(text),
    }
}

//! A text file of any size, read as a stream.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};
use encoding_rs_io::DecodeReaderBytesBuilder;
use tempfile::NamedTempFile;

use crate::limits::{GZIP, MAX_PIPE_BYTES, at_most, is_past_a_limit, unpacked};

const CHUNK: u64 = 1 << 20;

/// A file that may be gzipped, and in UTF-8, UTF-16 or Windows-1252. Its line ends stay as they are.
pub struct TextFile {
    path: PathBuf,
    /// A pipe can be read only once.
    copy: Option<NamedTempFile>,
    encoding: &'static Encoding,
    mark_length: usize,
}

impl TextFile {
    pub fn open(path: &Path) -> Result<TextFile> {
        let open = || -> io::Result<TextFile> {
            let mut file = TextFile { path: path.to_owned(), copy: None, encoding: UTF_8, mark_length: 0 };
            if !path.metadata()?.is_file() {
                let mut pipe = at_most(MAX_PIPE_BYTES, "save it as a file first", unpacked(File::open(path)?)?);
                io::copy(&mut pipe, file.copy.insert(NamedTempFile::new()?))?;
            }
            let mut bytes = file.bytes()?;
            (file.encoding, file.mark_length) = find_encoding(&mut bytes)?;
            // One that unpacks without end is refused before any of it fills the memory.
            if file.copy.is_none() && BufReader::new(File::open(path)?).fill_buf()?.starts_with(&GZIP) {
                io::copy(&mut bytes, &mut io::sink()).err().filter(is_past_a_limit).map_or(Ok(()), Err)?;
            }
            Ok(file)
        };
        open().map_err(|error| crate::cannot_read(path, error))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The text in UTF-8, without a byte-order mark. A damaged UTF-8 file comes as it is.
    pub fn reader(&self) -> Result<impl BufRead + use<>> {
        let mut bytes = self.bytes().with_context(|| self.cannot_read())?;
        bytes.read_exact(&mut vec![0; self.mark_length]).with_context(|| self.cannot_read())?;
        if self.encoding != UTF_8 {
            bytes = Box::new(DecodeReaderBytesBuilder::new().encoding(Some(self.encoding)).build(bytes));
        }
        Ok(BufReader::with_capacity(1 << 16, bytes))
    }

    /// As much of the start as it takes to tell what a file is.
    pub fn head(&self) -> Result<String> {
        let mut head = Vec::new();
        // Whoever reads the whole file meets the damage again, and can name its place.
        let read = self.reader()?.take(CHUNK).read_to_end(&mut head);
        ensure!(read.is_ok() || !head.is_empty(), self.cannot_read());
        Ok(String::from_utf8_lossy(&head).into_owned())
    }

    /// The whole text, and whether it is exact. A UTF-8 file keeps every byte, its byte-order mark
    /// too, unless some are damaged.
    pub fn verbatim(&self, max_bytes: usize) -> Result<(String, bool)> {
        let mut bytes = if self.encoding == UTF_8 && self.mark_length > 0 { "\u{feff}".into() } else { Vec::new() };
        let read = self.reader()?.take(max_bytes as u64 + 1).read_to_end(&mut bytes);
        read.map_err(|error| match is_past_a_limit(&error) {
            true => crate::cannot_read(&self.path, error),
            false => anyhow::Error::from(error).context(self.cannot_read()),
        })?;
        ensure!(bytes.len() <= max_bytes, "{} is larger than {} MiB; split it", self.path.display(), max_bytes >> 20);
        Ok(match String::from_utf8(bytes) {
            Ok(text) => (text, self.encoding == UTF_8),
            Err(damaged) => (String::from_utf8_lossy(damaged.as_bytes()).into_owned(), false),
        })
    }

    fn bytes(&self) -> io::Result<Box<dyn Read>> {
        unpacked(File::open(self.copy.as_ref().map_or(self.path.as_path(), NamedTempFile::path))?)
    }

    fn cannot_read(&self) -> String {
        format!("cannot read {}; if it is gzipped, it is damaged", self.path.display())
    }
}

/// Reads until something tells: a mark, UTF-16's zeros, or a character that only UTF-8 has.
fn find_encoding(mut bytes: impl Read) -> io::Result<(&'static Encoding, usize)> {
    let (mut chunk, mut encoding) = (Vec::new(), UTF_8);
    for index in 0_u64.. {
        let carried = chunk.len();
        if let Some(limit) = bytes.by_ref().take(CHUNK).read_to_end(&mut chunk).err().filter(is_past_a_limit) {
            return Err(limit);
        }
        if let Some(found) = crate::marked_encoding(&chunk).filter(|_| index == 0) {
            return Ok(found);
        }
        if chunk.len() == carried {
            // A lone byte at the very end is a letter of Windows-1252, more likely than a cut.
            return Ok((if carried == 1 { WINDOWS_1252 } else { encoding }, 0));
        }
        if chunk.is_ascii() {
            chunk.clear();
        } else if crate::has_utf8_letter(&chunk) {
            return Ok((UTF_8, 0));
        } else if let Err(error) = std::str::from_utf8(&chunk) {
            // A character may straddle two chunks.
            let whole = error.error_len().map_or(error.valid_up_to(), |_| chunk.len());
            encoding = error.error_len().map_or(encoding, |_| WINDOWS_1252);
            chunk.drain(..whole);
        }
    }
    Ok((encoding, 0))
}

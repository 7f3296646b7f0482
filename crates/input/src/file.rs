//! A text file of any size, read as a stream.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;
use tempfile::NamedTempFile;

const GZIP: [u8; 2] = [0x1f, 0x8b];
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
                io::copy(&mut File::open(path)?, file.copy.insert(NamedTempFile::new()?))?;
            }
            (file.encoding, file.mark_length) = find_encoding(file.bytes()?);
            Ok(file)
        };
        open().with_context(|| format!("cannot read {}; check the path", path.display()))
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
        self.reader()?.take(max_bytes as u64 + 1).read_to_end(&mut bytes).with_context(|| self.cannot_read())?;
        ensure!(bytes.len() <= max_bytes, "{} is larger than {} MiB; split it", self.path.display(), max_bytes >> 20);
        Ok(match String::from_utf8(bytes) {
            Ok(text) => (text, self.encoding == UTF_8),
            Err(damaged) => (String::from_utf8_lossy(damaged.as_bytes()).into_owned(), false),
        })
    }

    fn bytes(&self) -> io::Result<Box<dyn Read>> {
        let mut file = BufReader::new(File::open(self.copy.as_ref().map_or(self.path.as_path(), NamedTempFile::path))?);
        Ok(if file.fill_buf()?.starts_with(&GZIP) { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) })
    }

    fn cannot_read(&self) -> String {
        format!("cannot read {}; if it is gzipped, it is damaged", self.path.display())
    }
}

/// Reads until something tells: a mark, UTF-16's zeros, or a character that only UTF-8 has.
fn find_encoding(mut bytes: impl Read) -> (&'static Encoding, usize) {
    let (mut chunk, mut encoding) = (Vec::new(), UTF_8);
    for index in 0_u64.. {
        let carried = chunk.len();
        let _ = bytes.by_ref().take(CHUNK).read_to_end(&mut chunk);
        if let Some(found) = crate::marked_encoding(&chunk).filter(|_| index == 0) {
            return found;
        }
        if chunk.len() == carried {
            // A lone byte at the very end is a letter of Windows-1252, more likely than a cut.
            return (if carried == 1 { WINDOWS_1252 } else { encoding }, 0);
        }
        if chunk.is_ascii() {
            chunk.clear();
        } else if crate::has_utf8_letter(&chunk) {
            return (UTF_8, 0);
        } else if let Err(error) = std::str::from_utf8(&chunk) {
            // A character may straddle two chunks.
            let whole = error.error_len().map_or(error.valid_up_to(), |_| chunk.len());
            encoding = error.error_len().map_or(encoding, |_| WINDOWS_1252);
            chunk.drain(..whole);
        }
    }
    (encoding, 0)
}

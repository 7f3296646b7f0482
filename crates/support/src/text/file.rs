//! Reads a text file of any size as a stream.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use encoding_rs::UTF_8;
use encoding_rs_io::DecodeReaderBytesBuilder;
use tempfile::NamedTempFile;

use super::encoding::{DecodeError, Encoding, FLAG_CURE};
use super::limits::{MAX_PIPE_BYTES, at_most, is_past_a_limit, unpacked};
use super::read::cannot_read;

const HEAD_BYTES: u64 = 1 << 20;
const BUFFER_BYTES: usize = 1 << 16;
const BYTE_ORDER_MARK: &str = "\u{feff}";

/// A text file that may be gzipped. Its line ends stay as they are.
pub struct TextFile {
    path: PathBuf,
    /// A copy of the content if the path is a pipe, since a pipe can be read only once.
    pipe_copy: Option<NamedTempFile>,
    encoding: Encoding,
    /// The first place that does not decode. It is reported only when the text is read, because a folder may also
    /// hold files that are no text.
    decode_error: Option<DecodeError>,
}

impl TextFile {
    /// Opens a file and checks that it decodes. `encoding` applies only if the file has no byte-order mark.
    pub fn open(path: &Path, encoding: Encoding) -> Result<TextFile> {
        let open = || -> io::Result<TextFile> {
            let mut file = TextFile { path: path.to_owned(), pipe_copy: None, encoding, decode_error: None };
            if !path.metadata()?.is_file() {
                let mut pipe = at_most(MAX_PIPE_BYTES, "save it as a file first", unpacked(File::open(path)?)?);
                io::copy(&mut pipe, file.pipe_copy.insert(NamedTempFile::new()?))?;
            }
            // This also refuses a file that unpacks without end, before any of it fills the memory. Whoever reads a
            // damaged one meets the damage again, and can name its place.
            file.decode_error = match encoding.decode(BufReader::with_capacity(BUFFER_BYTES, file.bytes()?), |_| ()) {
                Err(error) if is_past_a_limit(&error) => return Err(error),
                checked => checked.unwrap_or_default(),
            };
            Ok(file)
        };
        open().map_err(|error| cannot_read(path, error))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Reads the text as UTF-8, without a byte-order mark.
    pub fn reader(&self) -> Result<impl BufRead + use<>> {
        self.refuse(self.decode_error)?;
        self.decoded()
    }

    /// Works like [`TextFile::reader`], but accepts a file that is cut off in a character. It is for a caller that can
    /// do without the last line.
    pub fn reader_allowing_cut_off_end(&self) -> Result<impl BufRead + use<>> {
        self.refuse(self.decode_error.filter(|error| !error.is_cut_off))?;
        self.decoded()
    }

    /// Reads as much of the start as it takes to tell what a file is.
    pub fn head(&self) -> Result<String> {
        let mut head = Vec::new();
        let read = self.decoded()?.take(HEAD_BYTES).read_to_end(&mut head);
        ensure!(read.is_ok() || !head.is_empty(), self.damage_message());
        Ok(String::from_utf8(head).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned()))
    }

    /// Reads the whole text. A UTF-8 file keeps every byte, its byte-order mark too.
    pub fn verbatim(&self, max_bytes: usize) -> Result<String> {
        let mut bytes = Vec::new();
        let start = self.bytes().and_then(|file| file.take(BYTE_ORDER_MARK.len() as u64).read_to_end(&mut bytes));
        start.with_context(|| self.damage_message())?;
        // The reader strips the mark, so a mark that the file starts with is kept from this first read.
        if bytes != BYTE_ORDER_MARK.as_bytes() {
            bytes.clear();
        }
        self.reader()?.take(max_bytes as u64 + 1).read_to_end(&mut bytes).with_context(|| self.damage_message())?;
        ensure!(bytes.len() <= max_bytes, "{} is larger than {} MiB; split it", self.path.display(), max_bytes >> 20);
        String::from_utf8(bytes).with_context(|| self.damage_message())
    }

    fn refuse(&self, error: Option<DecodeError>) -> Result<()> {
        error.map_or(Ok(()), |error| Err(anyhow!("{}, {error}; {FLAG_CURE}", self.path.display())))
    }

    fn decoded(&self) -> Result<impl BufRead + use<>> {
        let bytes = self.bytes().with_context(|| self.damage_message())?;
        let legacy = Some(self.encoding.0).filter(|encoding| *encoding != UTF_8);
        let decoder = DecodeReaderBytesBuilder::new().encoding(legacy).bom_override(true).strip_bom(true).build(bytes);
        Ok(BufReader::with_capacity(BUFFER_BYTES, decoder))
    }

    fn bytes(&self) -> io::Result<Box<dyn Read>> {
        unpacked(File::open(self.pipe_copy.as_ref().map_or(self.path.as_path(), NamedTempFile::path))?)
    }

    fn damage_message(&self) -> String {
        format!("cannot read {}; if it is gzipped, it is damaged", self.path.display())
    }
}

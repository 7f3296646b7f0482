//! A text file of any size, read as a stream.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use encoding_rs::UTF_8;
use encoding_rs_io::DecodeReaderBytesBuilder;
use tempfile::NamedTempFile;

use crate::Encoding;
use crate::encoding::Undecodable;
use crate::limits::{MAX_PIPE_BYTES, at_most, is_past_a_limit, unpacked};

const HEAD_BYTES: u64 = 1 << 20;
const BUFFER_BYTES: usize = 1 << 16;
const UTF_8_MARK: &str = "\u{feff}";

/// A text file that may be gzipped. Its line ends stay as they are.
pub struct TextFile {
    path: PathBuf,
    /// A pipe can be read only once.
    copy: Option<NamedTempFile>,
    encoding: Encoding,
    /// This becomes an error only when the text is read, because a folder may also hold files that are no text.
    undecodable: Option<Undecodable>,
}

impl TextFile {
    /// `encoding` is that of a file without a byte-order mark.
    pub fn open(path: &Path, encoding: Encoding) -> Result<TextFile> {
        let open = || -> io::Result<TextFile> {
            let mut file = TextFile { path: path.to_owned(), copy: None, encoding, undecodable: None };
            if !path.metadata()?.is_file() {
                let mut pipe = at_most(MAX_PIPE_BYTES, "save it as a file first", unpacked(File::open(path)?)?);
                io::copy(&mut pipe, file.copy.insert(NamedTempFile::new()?))?;
            }
            // This also refuses a file that unpacks without end, before any of it fills the memory. Whoever reads a
            // damaged one meets the damage again, and can name its place.
            file.undecodable = match encoding.decode(BufReader::with_capacity(BUFFER_BYTES, file.bytes()?), |_| ()) {
                Err(error) if is_past_a_limit(&error) => return Err(error),
                checked => checked.unwrap_or_default(),
            };
            Ok(file)
        };
        open().map_err(|error| crate::cannot_read(path, error))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The text in UTF-8, without a byte-order mark.
    pub fn reader(&self) -> Result<impl BufRead + use<>> {
        self.refuse(self.undecodable)?;
        self.decoded()
    }

    /// [`TextFile::reader`], for a caller that can do without the last line if the file is cut off in a character.
    pub fn reader_of_lines(&self) -> Result<impl BufRead + use<>> {
        self.refuse(self.undecodable.filter(|place| !place.is_cut_off))?;
        self.decoded()
    }

    /// As much of the start as it takes to tell what a file is.
    pub fn head(&self) -> Result<String> {
        let mut head = Vec::new();
        let read = self.decoded()?.take(HEAD_BYTES).read_to_end(&mut head);
        ensure!(read.is_ok() || !head.is_empty(), self.cannot_read());
        Ok(String::from_utf8_lossy(&head).into_owned())
    }

    /// The whole text. A UTF-8 file keeps every byte, its byte-order mark too.
    pub fn verbatim(&self, max_bytes: usize) -> Result<String> {
        let mut bytes = Vec::new();
        self.bytes()
            .and_then(|file| file.take(UTF_8_MARK.len() as u64).read_to_end(&mut bytes))
            .with_context(|| self.cannot_read())?;
        if bytes != UTF_8_MARK.as_bytes() {
            bytes.clear();
        }
        self.reader()?.take(max_bytes as u64 + 1).read_to_end(&mut bytes).with_context(|| self.cannot_read())?;
        ensure!(bytes.len() <= max_bytes, "{} is larger than {} MiB; split it", self.path.display(), max_bytes >> 20);
        String::from_utf8(bytes).with_context(|| self.cannot_read())
    }

    fn refuse(&self, undecodable: Option<Undecodable>) -> Result<()> {
        undecodable.map_or(Ok(()), |place| Err(anyhow!("{}, {}", self.path.display(), place.explain(true))))
    }

    fn decoded(&self) -> Result<impl BufRead + use<>> {
        let bytes = self.bytes().with_context(|| self.cannot_read())?;
        let unmarked = Some(self.encoding.0).filter(|encoding| *encoding != UTF_8);
        let decoder =
            DecodeReaderBytesBuilder::new().encoding(unmarked).bom_override(true).strip_bom(true).build(bytes);
        Ok(BufReader::with_capacity(BUFFER_BYTES, decoder))
    }

    fn bytes(&self) -> io::Result<Box<dyn Read>> {
        unpacked(File::open(self.copy.as_ref().map_or(self.path.as_path(), NamedTempFile::path))?)
    }

    fn cannot_read(&self) -> String {
        format!("cannot read {}; if it is gzipped, it is damaged", self.path.display())
    }
}

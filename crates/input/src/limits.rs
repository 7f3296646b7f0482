//! Readers that refuse to go on for ever.

use std::cell::Cell;
use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::rc::Rc;

use flate2::read::MultiGzDecoder;

/// The largest record of a file, and the largest file that is read whole.
pub const MAX_RECORD_BYTES: u64 = 256 << 20;
/// What comes from a pipe is copied to a temporary file.
pub(crate) const MAX_PIPE_BYTES: u64 = 4 << 30;
/// Real text packs to between a third and a thirtieth.
const MAX_GZIP_RATIO: u64 = 100;
const GZIP_BYTES_TRUSTED: u64 = 256 << 20;
const GZIP: [u8; 2] = [0x1f, 0x8b];

/// Counts the bytes of the record that is being read.
#[derive(Clone, Default)]
pub struct RecordMeter(Rc<Cell<u64>>);

/// Shows `check` the length of each read.
struct Checked<R, F>(R, F);

impl RecordMeter {
    /// A reader that fails where one record goes on past [`MAX_RECORD_BYTES`].
    pub fn limit<R: Read>(&self, reader: R) -> impl BufRead + use<R> {
        let read = self.0.clone();
        BufReader::new(Checked(reader, move |bytes: u64| {
            read.set(read.get() + bytes);
            let cure =
                || format!("a record is larger than {} MiB; split it, or close its quotes", MAX_RECORD_BYTES >> 20);
            (read.get() > MAX_RECORD_BYTES).then(cure)
        }))
    }

    pub fn end_record(&self) {
        self.0.set(0);
    }
}

/// All of a small file or stream.
pub fn read_whole(reader: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    at_most(MAX_RECORD_BYTES, "split it", reader).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Whether a read failed on one of these limits.
pub fn is_past_a_limit(error: &io::Error) -> bool {
    error.kind() == ErrorKind::FileTooLarge
}

pub(crate) fn at_most(limit: u64, cure: &'static str, reader: impl Read) -> impl Read {
    let mut read = 0;
    Checked(reader, move |bytes: u64| {
        read += bytes;
        (read > limit).then(|| format!("it is larger than {} MiB; {cure}", limit >> 20))
    })
}

/// The bytes as they are or, if they are gzipped, unpacked.
pub fn unpacked(reader: impl Read + 'static) -> io::Result<Box<dyn Read>> {
    let mut reader = BufReader::new(reader);
    if !reader.fill_buf()?.starts_with(&GZIP) {
        return Ok(Box::new(reader));
    }
    let packed = Rc::new(Cell::new(0));
    let (counted, mut unpacked) = (packed.clone(), 0);
    let count = move |bytes: u64| {
        counted.set(counted.get() + bytes);
        None
    };
    Ok(Box::new(Checked(MultiGzDecoder::new(Checked(reader, count)), move |bytes: u64| {
        unpacked += bytes;
        (unpacked > GZIP_BYTES_TRUSTED.max(MAX_GZIP_RATIO * packed.get())).then(|| {
            format!("it unpacks to over {MAX_GZIP_RATIO} times its size; if that is right, unpack it first with gunzip")
        })
    })))
}

impl<R: Read, F: FnMut(u64) -> Option<String>> Read for Checked<R, F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.0.read(buffer)?;
        (self.1)(read as u64).map_or(Ok(read), |problem| Err(io::Error::new(ErrorKind::FileTooLarge, problem)))
    }
}

//! Readers that refuse to go on for ever.

use std::cell::Cell;
use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::rc::Rc;

use flate2::read::MultiGzDecoder;

/// The size of the largest record of a file, and of the largest file that is read whole.
pub const MAX_RECORD_BYTES: u64 = 256 << 20;
/// The most that is read from a pipe, all of which is copied to a temporary file.
pub(super) const MAX_PIPE_BYTES: u64 = 4 << 30;
/// How many times its size a gzipped file may unpack to. Real text packs to between a third and a thirtieth.
const MAX_GZIP_RATIO: u64 = 100;
/// A gzipped file may unpack to this size whatever its ratio.
const GZIP_BYTES_TRUSTED: u64 = 256 << 20;
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

/// Counts the bytes of the record that is being read.
#[derive(Clone, Default)]
pub struct RecordMeter(Rc<Cell<u64>>);

impl RecordMeter {
    /// Wraps a reader so that it fails where one record goes on past [`MAX_RECORD_BYTES`].
    pub fn limit<R: Read>(&self, reader: R) -> impl BufRead + use<R> {
        let problem =
            || format!("a record is larger than {} MiB; split it, or close its quotes", MAX_RECORD_BYTES >> 20);
        let check = move |bytes: u64| (bytes > MAX_RECORD_BYTES).then(problem);
        BufReader::new(CountingReader { reader, bytes_read: self.0.clone(), check })
    }

    pub fn end_record(&self) {
        self.0.set(0);
    }
}

/// Reads all of a file or stream, and fails if it is larger than [`MAX_RECORD_BYTES`].
pub fn read_whole(reader: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    at_most(MAX_RECORD_BYTES, "split it", reader).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Unpacks the bytes if they are gzipped, and otherwise reads them as they are.
pub fn unpacked(reader: impl Read + 'static) -> io::Result<Box<dyn Read>> {
    let mut reader = BufReader::new(reader);
    if !reader.fill_buf()?.starts_with(&GZIP_MAGIC) {
        return Ok(Box::new(reader));
    }
    let packed_bytes = Rc::<Cell<u64>>::default();
    let reader = MultiGzDecoder::new(CountingReader { reader, bytes_read: packed_bytes.clone(), check: |_: u64| None });
    let problem =
        || format!("it unpacks to over {MAX_GZIP_RATIO} times its size; if that is right, unpack it first with gunzip");
    let check = move |bytes: u64| (bytes > GZIP_BYTES_TRUSTED.max(MAX_GZIP_RATIO * packed_bytes.get())).then(problem);
    Ok(Box::new(CountingReader { reader, bytes_read: Rc::default(), check }))
}

/// Whether a read failed on a limit of size, and not on the file itself.
pub fn is_past_a_limit(error: &io::Error) -> bool {
    error.kind() == ErrorKind::FileTooLarge
}

pub(super) fn at_most(limit: u64, cure: &'static str, reader: impl Read) -> impl Read {
    let check = move |bytes: u64| (bytes > limit).then(|| format!("it is larger than {} MiB; {cure}", limit >> 20));
    CountingReader { reader, bytes_read: Rc::default(), check }
}

/// A reader that counts its bytes, and fails once `check` finds a problem with the count.
struct CountingReader<R, F> {
    reader: R,
    bytes_read: Rc<Cell<u64>>,
    check: F,
}

impl<R: Read, F: Fn(u64) -> Option<String>> Read for CountingReader<R, F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.reader.read(buffer)?;
        self.bytes_read.update(|bytes| bytes + length as u64);
        let problem = (self.check)(self.bytes_read.get());
        problem.map_or(Ok(length), |problem| Err(io::Error::new(ErrorKind::FileTooLarge, problem)))
    }
}

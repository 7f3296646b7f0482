//! A recording: the file of JSON lines that `pressgauge record` and `pressgauge stub` write, one line for each exchange.
//!
//! Format 1 has every body whole. Format 2 may give a request as its difference from an earlier one in the file.

use std::fs::{File, Permissions};
use std::io::Write;
use std::os::unix::fs::{FileExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use pressgauge_protocol::{Digest, RecordedExchange};
use pressgauge_support::{PRIVATE_FILE, json_problem};
use serde::{Deserialize, Serialize};

use crate::BodyStore;
use crate::delta::{Delta, RecentBodies};

const RECORDING_FORMAT: u32 = 2;
/// How every line of a recording begins.
pub const RECORDING_OPENING: &str = "{\"format\":";
/// A whole body is easier for other programs to read. So the first requests of a conversation stay whole, and so does any
/// request that repeats little.
const WHOLE_REQUESTS_AT_START: usize = 3;
const MIN_REPEATED_BYTES: usize = 2048;

#[derive(Serialize, Deserialize)]
struct Line {
    format: u32,
    #[serde(flatten)]
    exchange: RecordedExchange<WrittenBody>,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged, expecting = "a body is a text, a list of bytes, or an object with `base`, `copies` and `rest`")]
enum WrittenBody {
    Text(String),
    /// A body that is not UTF-8 is a list of its bytes.
    Bytes(Vec<u8>),
    Delta {
        /// The digest of the earlier request.
        base: Digest,
        #[serde(flatten)]
        delta: Delta,
    },
}

pub struct RecordingWriter {
    file: File,
    /// Each request is labelled with its digest, and with the number of requests that led up to it.
    recent: RecentBodies<(Digest, usize)>,
}

pub struct RecordingReader {
    /// The requests so far, any of which may be the base of a later one.
    requests: BodyStore,
}

/// Writes an exchange as a line that can be read without any other.
pub fn whole_line(exchange: RecordedExchange) -> String {
    line_of(exchange.map_bodies(WrittenBody::whole))
}

fn line_of(exchange: RecordedExchange<WrittenBody>) -> String {
    serde_json::to_string(&Line { format: RECORDING_FORMAT, exchange }).unwrap_or_default() + "\n"
}

impl RecordingWriter {
    /// Creates a recording, or adds to one. Prompts are private, so the file is its owner's alone.
    pub fn open(path: &Path) -> Result<RecordingWriter> {
        let mut file = File::options().create(true).read(true).append(true).mode(PRIVATE_FILE).open(path)?;
        let about = file.metadata()?;
        if about.is_file() && about.len() > 0 {
            let (mut opening, mut last) = ([0; RECORDING_OPENING.len()], [0]);
            let is_recording = file.read_exact_at(&mut opening, 0).is_ok() && opening == RECORDING_OPENING.as_bytes();
            ensure!(is_recording, "it holds something other than a recording");
            file.read_exact_at(&mut last, about.len() - 1)?;
            // A line that a crash cut off must not run into the next.
            file.write_all(if last == *b"\n" { b"" } else { b"\n" })?;
        }
        if about.is_file() {
            file.set_permissions(Permissions::from_mode(PRIVATE_FILE))?;
        }
        Ok(RecordingWriter { file, recent: RecentBodies::default() })
    }

    pub fn write(&mut self, exchange: RecordedExchange) -> std::io::Result<()> {
        let mut exchange = exchange.map_bodies(WrittenBody::whole);
        if let WrittenBody::Text(request) = &exchange.body {
            let found = self.recent.delta_for(request);
            let earlier_requests = found.as_ref().map_or(0, |((_, before_base), _)| before_base + 1);
            self.recent.remember(request, (Digest::of(request), earlier_requests));
            if let Some(((base, _), delta)) = found
                && earlier_requests >= WHOLE_REQUESTS_AT_START
                && delta.copied_bytes() >= MIN_REPEATED_BYTES
            {
                exchange.body = WrittenBody::Delta { base, delta };
            }
        }
        // No later line may build on one that did not reach the file.
        self.file.write_all(line_of(exchange).as_bytes()).inspect_err(|_| self.recent = RecentBodies::default())
    }
}

impl RecordingReader {
    /// The requests wait in a temporary file in `folder` while the recording is read.
    pub fn new(folder: &Path) -> Result<RecordingReader> {
        Ok(RecordingReader { requests: BodyStore::temporary(folder)? })
    }

    /// Reads the next line of a recording, in any format.
    pub fn read(&mut self, line: &str) -> Result<RecordedExchange> {
        #[derive(Deserialize)]
        struct Version {
            format: u32,
        }
        let parsed = serde_json::from_str::<Line>(line);
        let format = parsed
            .as_ref()
            .map(|line| line.format)
            .or_else(|_| serde_json::from_str(line).map(|line: Version| line.format));
        if let Ok(format) = format {
            ensure!(
                format <= RECORDING_FORMAT,
                "this recording has format {format}, and this pressgauge reads up to {RECORDING_FORMAT}; upgrade it"
            );
        }
        let Line { exchange, .. } = parsed.map_err(|error| {
            anyhow!("this is not a recorded exchange: {}; mend it or remove it", json_problem(&error))
        })?;
        let exchange = exchange.try_map_bodies(|body| self.restore(body))?;
        if exchange.body.len() >= MIN_REPEATED_BYTES {
            self.requests.store(&exchange.body)?;
        }
        Ok(exchange)
    }

    fn restore(&self, body: WrittenBody) -> Result<Vec<u8>> {
        match body {
            WrittenBody::Text(text) => Ok(text.into()),
            WrittenBody::Bytes(bytes) => Ok(bytes),
            WrittenBody::Delta { base, delta } => {
                let base = self.requests.read(base).ok().context(
                    "this request builds on an earlier line that is missing or was edited; run `pressgauge unpack` on the whole \
                     recording before you cut, sort or edit its lines",
                )?;
                delta.apply(&base).context("its `copies` do not fit the request that it builds on; restore the line")
            }
        }
    }
}

impl WrittenBody {
    fn whole(body: Vec<u8>) -> WrittenBody {
        String::from_utf8(body).map_or_else(|error| WrittenBody::Bytes(error.into_bytes()), WrittenBody::Text)
    }
}

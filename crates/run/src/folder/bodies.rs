//! `bodies.pack`: each body once, as a line with its SHA-256 and its length, its bytes, and a
//! newline. One file, because a large run has hundreds of thousands of bodies.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::ops::Range;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use pressgauge_wire::Digest;

const MAX_HEADING_BYTES: u64 = 100;

pub(super) struct Bodies {
    file: File,
    index: HashMap<Digest, Range<u64>>,
    /// The length of the whole entries.
    end: u64,
}

impl Bodies {
    pub(super) fn open(path: &Path) -> Result<Bodies> {
        File::open(path)
            .map_err(Into::into)
            .and_then(Bodies::scan)
            .with_context(|| format!("cannot read {}", path.display()))
    }

    /// Also drops a last entry that a crash cut off.
    pub(super) fn open_to_append(path: &Path) -> Result<Bodies> {
        let open = || -> Result<Bodies> {
            let bodies = Bodies::scan(
                File::options().read(true).append(true).create(true).mode(pressgauge_fetch::PRIVATE_FILE).open(path)?,
            )?;
            bodies.file.set_len(bodies.end)?;
            Ok(bodies)
        };
        open().with_context(|| format!("cannot add to {}", path.display()))
    }

    pub(super) fn read(&self, digest: Digest) -> Result<Vec<u8>> {
        let range = self.index.get(&digest).with_context(|| format!("the body {digest} is missing"))?;
        let mut body = vec![0; usize::try_from(range.end - range.start)?];
        self.file.read_exact_at(&mut body, range.start)?;
        ensure!(Digest::of(&body) == digest, "the body {digest} does not match its hash");
        Ok(body)
    }

    pub(super) fn has(&self, digest: &Digest) -> bool {
        self.index.contains_key(digest)
    }

    /// Checks every byte of the file, and returns the number of bodies.
    pub(super) fn check(&self) -> Result<usize> {
        let mut entries: Vec<_> = self.index.iter().collect();
        entries.sort_by_key(|(_, range)| range.start);
        let mut start = 0;
        for &(&digest, range) in &entries {
            let mut entry = vec![0; usize::try_from(range.end + 1 - start)?];
            self.file.read_exact_at(&mut entry, start)?;
            let body = entry.strip_prefix(heading(digest, range.end - range.start).as_bytes());
            let is_sound =
                body.and_then(|body| body.strip_suffix(b"\n")).is_some_and(|body| Digest::of(body) == digest);
            ensure!(is_sound, "the body at byte {start} does not match its hash, {digest}");
            start = range.end + 1;
        }
        ensure!(start == self.file.metadata()?.len(), "it is cut off after byte {start}");
        Ok(entries.len())
    }

    pub(super) fn store(&mut self, body: &[u8]) -> Result<Digest> {
        let digest = Digest::of(body);
        if !self.index.contains_key(&digest) {
            let heading = heading(digest, body.len() as u64);
            self.file.write_all(&[heading.as_bytes(), body, b"\n"].concat())?;
            let start = self.end + heading.len() as u64;
            self.end = start + body.len() as u64 + 1;
            self.index.insert(digest, start..self.end - 1);
        }
        Ok(digest)
    }

    fn scan(file: File) -> Result<Bodies> {
        let size = file.metadata()?.len();
        let mut reader = BufReader::new(&file);
        let (mut index, mut end) = (HashMap::new(), 0);
        loop {
            let mut heading = Vec::new();
            let start = end + reader.by_ref().take(MAX_HEADING_BYTES).read_until(b'\n', &mut heading)? as u64;
            if start == size && !heading.ends_with(b"\n") {
                break;
            }
            let (digest, length) =
                read_heading(&heading).with_context(|| format!("it is damaged at byte {end}; restore it"))?;
            if start + u64::from(length) >= size {
                break;
            }
            reader.seek_relative(i64::from(length) + 1)?;
            end = start + u64::from(length) + 1;
            index.insert(digest, start..end - 1);
        }
        Ok(Bodies { file, index, end })
    }
}

fn heading(digest: Digest, length: u64) -> String {
    format!("{digest} {length}\n")
}

fn read_heading(heading: &[u8]) -> Option<(Digest, u32)> {
    let (digest, length) = std::str::from_utf8(heading).ok()?.trim_end().split_once(' ')?;
    Some((Digest::from_hex(digest)?, length.parse().ok()?))
}

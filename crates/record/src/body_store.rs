//! A file of bodies, each stored once and found by its digest. A run folder's `bodies.pack` is one.
//!
//! An entry is a heading line, its content, and a newline. The heading has the SHA-256 of the body and the length of the
//! content, which is the body itself. A body that mostly repeats an earlier one has a third number in its heading: the
//! place in the file of that base. Its content is then a line with the copies of a [`Delta`], and the delta's rest.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::ops::Range;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use pressgauge_protocol::Digest;
use pressgauge_support::{PRIVATE_FILE, create_private_folder};

use crate::delta::{Delta, Piece, RecentBodies, pieces};

const MAX_HEADING_BYTES: usize = 100;
/// An entry of the index has the place of a body in its lower bits, and the start of its digest in the others.
const PLACE_BITS: u32 = 40;
const PLACE_MASK: u64 = (1 << PLACE_BITS) - 1;
/// Reading a body means reading its bases too. It is stored whole when that would cost over this many times its size.
const MAX_READING_FACTOR: usize = 4;
/// Reading one more entry takes about as long as reading this many more bytes.
const READING_COST_OF_AN_ENTRY: usize = 256;

pub struct BodyStore {
    file: File,
    /// A large run has millions of bodies, so the index holds eight bytes of each, and the file settles the rest.
    index: BTreeSet<u64>,
    /// The length of the whole entries.
    end: u64,
    recent: RecentBodies<Base>,
}

#[derive(Clone, Copy)]
struct Base {
    place: u64,
    reading_cost: usize,
}

struct Heading {
    digest: Digest,
    content_bytes: u32,
    base: Option<u64>,
}

impl BodyStore {
    pub(crate) fn open(path: &Path) -> Result<BodyStore> {
        let store = File::open(path).map_err(Into::into).and_then(BodyStore::scan);
        store.with_context(|| format!("cannot read {}", path.display()))
    }

    /// Opens or creates a store, and drops a last entry that a crash cut off.
    pub(crate) fn open_to_append(path: &Path) -> Result<BodyStore> {
        let open = || -> Result<BodyStore> {
            let store =
                BodyStore::scan(File::options().read(true).append(true).create(true).mode(PRIVATE_FILE).open(path)?)?;
            store.file.set_len(store.end)?;
            Ok(store)
        };
        open().with_context(|| format!("cannot add to {}", path.display()))
    }

    /// Creates a store without a name in `folder`. The system's temporary folder is second choice, as it may be in memory.
    pub fn temporary(folder: &Path) -> Result<BodyStore> {
        let file = create_private_folder(folder)
            .and_then(|()| tempfile::tempfile_in(folder))
            .or_else(|_| tempfile::tempfile());
        BodyStore::scan(
            file.context("cannot create a temporary file; set PRESSGAUGE_CACHE to a folder that you can write to")?,
        )
    }

    /// Stores a body, unless it is there already.
    pub fn store(&mut self, body: &[u8]) -> Result<Digest> {
        let digest = Digest::of(body);
        if self.has(digest) {
            return Ok(digest);
        }
        let text = str::from_utf8(body).unwrap_or_default();
        let shortened = self.recent.delta_for(text).map(|(base, Delta { copies, rest })| {
            let content = format!("{}\n{rest}", serde_json::json!(copies));
            (base.place, base.reading_cost + READING_COST_OF_AN_ENTRY + content.len(), content)
        });
        let (base, reading_cost, content) = match &shortened {
            Some((base, cost, content)) if *cost <= MAX_READING_FACTOR * body.len() => {
                (Some(*base), *cost, content.as_bytes())
            }
            _ => (None, body.len(), body),
        };
        let heading = Heading { digest, content_bytes: content.len().try_into()?, base };
        let entry = [heading.line().as_bytes(), content, b"\n"].concat();
        ensure!(self.end <= PLACE_MASK, "it holds 1 TiB, which is its limit");
        self.file.write_all_at(&entry, self.end)?;
        self.index.insert(index_prefix(digest) | self.end);
        self.recent.remember(text, Base { place: self.end, reading_cost });
        self.end += entry.len() as u64;
        Ok(digest)
    }

    pub fn read(&self, digest: Digest) -> Result<Vec<u8>> {
        let place = self.place_of(digest).with_context(|| format!("the body {digest} is missing"))?;
        let body = self.assemble(place).filter(|body| Digest::of(body) == digest);
        body.with_context(|| format!("the body {digest} does not match its hash"))
    }

    pub(crate) fn has(&self, digest: Digest) -> bool {
        self.place_of(digest).is_some()
    }

    /// Checks every byte of the file, and returns the number of bodies.
    pub(crate) fn check(&self) -> Result<usize> {
        let mut place = 0;
        while place < self.end {
            let heading = self.heading_at(place).with_context(|| format!("it is damaged at byte {place}"))?;
            let ends_its_line = self.bytes_at(place + heading.entry_bytes() - 1, 1).is_some_and(|last| last == b"\n");
            let is_sound = ends_its_line && self.assemble(place).is_some_and(|body| Digest::of(body) == heading.digest);
            ensure!(is_sound, "the body at byte {place} does not match its hash, {}", heading.digest);
            place += heading.entry_bytes();
        }
        ensure!(place == self.file.metadata()?.len(), "it is cut off after byte {place}");
        Ok(self.index.len())
    }

    fn place_of(&self, digest: Digest) -> Option<u64> {
        let prefix = index_prefix(digest);
        let mut candidates = self.index.range(prefix..=prefix | PLACE_MASK).map(|entry| entry & PLACE_MASK);
        candidates.find(|&place| self.heading_at(place).is_some_and(|heading| heading.digest == digest))
    }

    /// Puts a body together from its entry and its bases, newest first, so that each of its bytes is copied once.
    fn assemble(&self, mut place: u64) -> Option<Vec<u8>> {
        let mut body = Vec::new();
        // These ranges of the current entry's body are still wanted, each with its place in `body`.
        let mut wanted: Option<Vec<(Range<usize>, usize)>> = None;
        loop {
            let heading = self.heading_at(place)?;
            let content = self.bytes_at(place + heading.line_bytes(), heading.content_bytes as usize)?;
            let pieces = match (heading.base, &wanted) {
                (None, None) => return Some(content),
                (None, Some(_)) => pieces(&[], &content)?,
                (Some(_), _) => {
                    let (copies, rest) = content.split_at(memchr::memchr(b'\n', &content)? + 1);
                    pieces(&serde_json::from_slice::<Vec<_>>(copies).ok()?, rest)?
                }
            };
            if wanted.is_none() {
                body = vec![0; pieces.last()?.0];
            }
            let from_base = copy_own_bytes(&pieces, wanted.unwrap_or_else(|| vec![(0..body.len(), 0)]), &mut body)?;
            if from_base.is_empty() {
                return Some(body);
            }
            (place, wanted) = (heading.base.filter(|&base| base < place)?, Some(from_base));
        }
    }

    fn heading_at(&self, place: u64) -> Option<Heading> {
        let mut start = [0; MAX_HEADING_BYTES];
        let length = self.file.read_at(&mut start, place).ok()?;
        Heading::parse(start[..length].split_inclusive(|&byte| byte == b'\n').next()?)
    }

    fn bytes_at(&self, place: u64, length: usize) -> Option<Vec<u8>> {
        let mut bytes = vec![0; length];
        self.file.read_exact_at(&mut bytes, place).ok().map(|()| bytes)
    }

    fn scan(file: File) -> Result<BodyStore> {
        let size = file.metadata()?.len();
        let mut reader = BufReader::new(&file);
        let (mut entries, mut end, mut line) = (Vec::new(), 0, Vec::new());
        loop {
            line.clear();
            reader.by_ref().take(MAX_HEADING_BYTES as u64).read_until(b'\n', &mut line)?;
            if end + line.len() as u64 == size && !line.ends_with(b"\n") {
                break;
            }
            let heading = Heading::parse(&line).with_context(|| format!("it is damaged at byte {end}; restore it"))?;
            if end + heading.entry_bytes() > size {
                break;
            }
            reader.seek_relative(i64::from(heading.content_bytes) + 1)?;
            entries.push(index_prefix(heading.digest) | end);
            end += heading.entry_bytes();
        }
        Ok(BodyStore { file, index: entries.into_iter().collect(), end, recent: RecentBodies::default() })
    }
}

/// Copies into `body` what these pieces hold of the `wanted` ranges, and returns the ranges that their base must supply.
fn copy_own_bytes(
    pieces: &[(usize, Piece<'_>)],
    wanted: Vec<(Range<usize>, usize)>,
    body: &mut [u8],
) -> Option<Vec<(Range<usize>, usize)>> {
    let mut from_base = Vec::new();
    for (mut range, mut target) in wanted {
        while !range.is_empty() {
            let &(end, piece) = pieces.get(pieces.partition_point(|(end, _)| *end <= range.start))?;
            // A piece is known by its end, so the offset into it is counted back from there.
            let (left_in_piece, taken) = (end - range.start, end.min(range.end) - range.start);
            match piece {
                Piece::Own(bytes) => {
                    body[target..][..taken].copy_from_slice(&bytes[bytes.len() - left_in_piece..][..taken])
                }
                Piece::FromBase { start, length } => {
                    let start = start + length - left_in_piece;
                    from_base.push((start..start + taken, target));
                }
            }
            range.start += taken;
            target += taken;
        }
    }
    Some(from_base)
}

fn index_prefix(digest: Digest) -> u64 {
    digest.first_bits() & !PLACE_MASK
}

impl Heading {
    fn line(&self) -> String {
        let base = self.base.map(|base| format!(" {base}")).unwrap_or_default();
        format!("{} {}{base}\n", self.digest, self.content_bytes)
    }

    /// Takes only a line that is written exactly as [`Heading::line`] would write it, so that no changed byte is overlooked.
    fn parse(line: &[u8]) -> Option<Heading> {
        let mut fields = str::from_utf8(line).ok()?.strip_suffix('\n')?.split(' ');
        let heading = Heading {
            digest: Digest::from_hex(fields.next()?)?,
            content_bytes: fields.next()?.parse().ok()?,
            base: fields.next().map(str::parse).transpose().ok()?,
        };
        (heading.line_bytes() == line.len() as u64 && !line.iter().any(u8::is_ascii_uppercase)).then_some(heading)
    }

    fn line_bytes(&self) -> u64 {
        let space_and_digits = |number: u64| 2 + u64::from(number.checked_ilog10().unwrap_or(0));
        Digest::HEX_DIGITS as u64
            + space_and_digits(self.content_bytes.into())
            + self.base.map_or(0, space_and_digits)
            + 1
    }

    fn entry_bytes(&self) -> u64 {
        self.line_bytes() + u64::from(self.content_bytes) + 1
    }
}

//! Writes a body as its difference from an earlier one, so that the turns of a conversation do not repeat its history.
//!
//! This works on bytes and knows no dialect. So it also holds for a client that trims, masks or edits its history.

use std::collections::VecDeque;

use foldhash::HashMap;
use memchr::memmem;
use serde::{Deserialize, Serialize};

/// A shorter body is not worth the search for its base.
const MIN_BODY_BYTES: usize = 1024;
/// Shared text is found by blocks of this size, so any run of twice this size is found.
const BLOCK_BYTES: usize = 32;
const MIN_COPY_BYTES: usize = 2 * BLOCK_BYTES;
/// This many conversations can be under way at once, and each still finds its latest request.
const MAX_RECENT_BODIES: usize = 32;
const MAX_RECENT_BYTES: usize = 32 << 20;
/// A body that repeats all of its base but this much takes the base's place among the recent ones.
const MAX_SUPERSEDED_BYTES: usize = 256;

/// A body, given by the ranges that it copies from its base and by the rest of its text.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Delta {
    /// Each copy has its place in the body, its start in the base, and its length, all in bytes. They are in order.
    pub(crate) copies: Vec<[usize; 3]>,
    /// The body with those ranges cut out.
    pub(crate) rest: String,
}

/// A part of a body.
#[derive(Clone, Copy)]
pub(crate) enum Piece<'a> {
    Own(&'a [u8]),
    FromBase { start: usize, length: usize },
}

/// The latest bodies, each with a label by which its writer knows it.
pub(crate) struct RecentBodies<Label>(VecDeque<(String, Label)>);

impl Delta {
    fn between(base: &str, body: &str) -> Delta {
        let (old, new) = (base.as_bytes(), body.as_bytes());
        let mut delta = Delta { copies: Vec::new(), rest: String::new() };
        // Usually all but the end is shared, and then only the end of the base needs an index.
        let shared = common_prefix(old, new);
        let block_starts = (shared..old.len().saturating_sub(BLOCK_BYTES)).step_by(BLOCK_BYTES).rev();
        let blocks: HashMap<&[u8], usize> = block_starts.map(|start| (&old[start..][..BLOCK_BYTES], start)).collect();
        let (mut written, mut at) = (0, 0);
        while let Some(block) = new.get(at..at + BLOCK_BYTES) {
            let found = if at == 0 && shared >= MIN_COPY_BYTES { Some(0) } else { blocks.get(block).copied() };
            if let Some(start) = found {
                let is_equal = |(a, b): &(&u8, &u8)| a == b;
                let before = new[written..at].iter().rev().zip(old[..start].iter().rev()).take_while(is_equal).count();
                // A copy holds whole characters, so that the rest is text too.
                let from = body.ceil_char_boundary(at - before);
                let to = body.floor_char_boundary(at + common_prefix(&old[start..], &new[at..]));
                if to - from >= MIN_COPY_BYTES {
                    delta.rest.push_str(&body[written..from]);
                    delta.copies.push([from, start + from - at, to - from]);
                    (written, at) = (to, to);
                    continue;
                }
            }
            at += 1;
        }
        delta.rest.push_str(&body[written..]);
        delta
    }

    pub(crate) fn copied_bytes(&self) -> usize {
        self.copies.iter().map(|[_, _, length]| length).sum()
    }

    /// Gives the body back, or `None` if the delta does not fit this base.
    pub(crate) fn apply(&self, base: &[u8]) -> Option<Vec<u8>> {
        let mut body = Vec::new();
        for (_, piece) in pieces(&self.copies, self.rest.as_bytes())? {
            body.extend_from_slice(match piece {
                Piece::Own(bytes) => bytes,
                Piece::FromBase { start, length } => base.get(start..start + length)?,
            });
        }
        Some(body)
    }
}

/// Cuts a body into its pieces, each with the place at which it ends. A damaged delta gives `None`.
pub(crate) fn pieces<'a>(copies: &[[usize; 3]], mut rest: &'a [u8]) -> Option<Vec<(usize, Piece<'a>)>> {
    let (mut pieces, mut end) = (Vec::new(), 0);
    for &[at, start, length] in copies {
        let own = rest.split_off(..at.checked_sub(end)?)?;
        end = at.checked_add(length).filter(|&end| end.max(start) <= pressgauge_protocol::MAX_BODY_BYTES)?;
        pieces.extend([(at, Piece::Own(own)), (end, Piece::FromBase { start, length })]);
    }
    pieces.push((end + rest.len(), Piece::Own(rest)));
    Some(pieces)
}

fn common_prefix(one: &[u8], other: &[u8]) -> usize {
    let equal_blocks = one.chunks_exact(BLOCK_BYTES).zip(other.chunks_exact(BLOCK_BYTES)).take_while(|(a, b)| a == b);
    let start = equal_blocks.count() * BLOCK_BYTES;
    start + one[start..].iter().zip(&other[start..]).take_while(|(a, b)| a == b).count()
}

impl<Label: Copy> RecentBodies<Label> {
    /// Finds the recent body that is most like this one, and the delta from it. A delta must at least halve the body.
    pub(crate) fn delta_for(&mut self, body: &str) -> Option<(Label, Delta)> {
        let index = self.most_alike(body.as_bytes())?;
        let (base, label) = (&self.0[index].0, self.0[index].1);
        let delta = Delta::between(base, body);
        if delta.copied_bytes() + MAX_SUPERSEDED_BYTES >= base.len() {
            self.0.remove(index);
        }
        (2 * delta.copied_bytes() >= body.len()).then_some((label, delta))
    }

    pub(crate) fn remember(&mut self, body: &str, label: Label) {
        if body.len() < MIN_BODY_BYTES {
            return;
        }
        let mut bytes = body.len();
        let fits = |(older, _): &&(String, Label)| {
            bytes += older.len();
            bytes <= MAX_RECENT_BYTES
        };
        let kept = self.0.iter().take(MAX_RECENT_BODIES - 1).take_while(fits).count();
        self.0.truncate(kept);
        self.0.push_front((body.to_owned(), label));
    }

    /// Takes a few samples of the body, and picks the latest of the bodies that hold the most of them.
    fn most_alike(&self, body: &[u8]) -> Option<usize> {
        if body.len() < MIN_BODY_BYTES {
            return None;
        }
        let samples =
            [1, 3, 5, 7].map(|eighth| memmem::Finder::new(&body[body.len() * eighth / 8..][..MIN_COPY_BYTES]));
        let (mut best, mut most_held) = (None, 0);
        for (index, (candidate, _)) in self.0.iter().enumerate() {
            let held = samples.iter().filter(|sample| sample.find(candidate.as_bytes()).is_some()).count();
            if held > most_held {
                (best, most_held) = (Some(index), held);
            }
            if held == samples.len() {
                break;
            }
        }
        best
    }
}

impl<Label> Default for RecentBodies<Label> {
    fn default() -> RecentBodies<Label> {
        RecentBodies(VecDeque::new())
    }
}

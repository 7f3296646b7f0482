//! Keeps the originals of compressed texts, each under a reference that follows from its text.

use std::collections::HashSet;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use pressgauge_protocol::Digest;
use rusqlite::{Connection, OptionalExtension, Row, params};

use super::{Durability, Owner, Store, execute, milliseconds, now};

const DELETE_EXPIRED: &str = "DELETE FROM originals WHERE expires <= ?";

/// A text to keep.
pub struct Original<'a> {
    text: &'a str,
    source: &'a str,
    digest: Digest,
}

/// What became of the originals that were given to [`Store::keep`].
pub struct KeepOutcome {
    /// Whether each original can be fetched.
    pub is_kept: Vec<bool>,
    /// Why nothing could be written. Originals that were there already still count as kept.
    pub error: Option<anyhow::Error>,
}

pub struct StoredOriginal {
    pub text: String,
    pub source: String,
}

/// All that is known of an original but its text.
#[derive(Debug, Clone)]
pub struct Entry {
    pub reference: String,
    /// The first digits of its owner's hash.
    pub owner: String,
    pub source: String,
    pub bytes: u64,
    pub expires: SystemTime,
}

/// The originals that [`Store::purge`] is to remove.
#[derive(Debug, Clone, Copy)]
pub enum Purge<'a> {
    All,
    Expired,
    Reference(&'a str),
}

impl<'a> Original<'a> {
    pub const REFERENCE_DIGITS: usize = 12;

    /// `source` says where the text came from, such as a tool's name.
    pub fn new(text: &'a str, source: &'a str) -> Original<'a> {
        Original { text, source, digest: Digest::of(text) }
    }

    /// The number in the marker. It is decimal, which takes fewer tokens than hexadecimal. Of two texts with one
    /// reference, only the first is kept.
    pub fn reference(&self) -> String {
        let number = self.digest.as_ref()[..8].iter().fold(0_u64, |number, byte| number << 8 | u64::from(*byte));
        format!("{:01$}", number % 10_u64.pow(Self::REFERENCE_DIGITS as u32), Self::REFERENCE_DIGITS)
    }

    pub(crate) fn reference_of(text: &str) -> String {
        Original::new(text, "").reference()
    }

    /// Returns the id of the row under this original's reference, and whether that row holds the same text.
    fn find(&self, connection: &Connection, owner: &Owner) -> Result<Option<(i64, bool)>> {
        let query = "SELECT id, digest = ? FROM originals WHERE owner = ? AND reference = ? AND expires > ?";
        let parameters = params![self.digest.as_ref(), owner.0, self.reference(), now()];
        Ok(connection.prepare_cached(query)?.query_row(parameters, |row| row.try_into()).optional()?)
    }

    /// Adds a row for this original, and returns its id.
    fn insert(&self, connection: &Connection, owner: &Owner, expires: i64) -> Result<i64> {
        let reference = self.reference();
        // A row that has only just expired may still hold the reference.
        execute(connection, "DELETE FROM originals WHERE owner = ? AND reference = ?", [&owner.0, &reference])?;
        let row = params![owner.0, reference, self.digest.as_ref(), self.source, self.text.len() as i64, expires];
        let id = connection.prepare_cached("INSERT INTO originals VALUES (NULL, ?, ?, ?, ?, ?, ?)")?.insert(row)?;
        execute(connection, "INSERT INTO texts VALUES (?, ?)", params![id, self.text])?;
        Ok(id)
    }
}

impl Store {
    /// Keeps the originals of one request, or renews them. None of them is evicted to make room for another.
    pub fn keep(&self, owner: &Owner, originals: &[Original<'_>]) -> KeepOutcome {
        let is_there =
            |original: &Original<'_>| matches!(original.find(&self.connection(), owner), Ok(Some((_, true))));
        let were_there: Vec<bool> = originals.iter().map(is_there).collect();
        let durability = if were_there.contains(&false) { Durability::PowerCut } else { Durability::Crash };
        match self.write(durability, |transaction| self.insert_or_renew(transaction, owner, originals)) {
            Ok(is_kept) => KeepOutcome { is_kept, error: None },
            Err(error) => KeepOutcome { is_kept: were_there, error: Some(error) },
        }
    }

    fn insert_or_renew(&self, connection: &Connection, owner: &Owner, originals: &[Original<'_>]) -> Result<Vec<bool>> {
        let max_bytes = i64::try_from(self.limits.max_bytes).unwrap_or(i64::MAX);
        let mut bytes_left = max_bytes;
        let (mut is_kept, mut kept_ids) = (Vec::new(), HashSet::new());
        execute(connection, DELETE_EXPIRED, [now()])?;
        for original in originals {
            let bytes = original.text.len() as i64;
            let id = match original.find(connection, owner)? {
                Some((id, true)) if kept_ids.contains(&id) || bytes <= bytes_left => {
                    execute(connection, "UPDATE originals SET expires = ? WHERE id = ?", [self.expiry(), id])?;
                    Some(id)
                }
                None if bytes <= bytes_left => Some(original.insert(connection, owner, self.expiry())?),
                _ => None,
            };
            if id.is_some_and(|id| kept_ids.insert(id)) {
                bytes_left -= bytes;
            }
            is_kept.push(id.is_some());
        }
        evict(connection, max_bytes, &kept_ids)?;
        Ok(is_kept)
    }

    /// Returns an original, or `None` if it has expired, was evicted, or belongs to another owner.
    pub fn get(&self, owner: &Owner, reference: &str) -> Result<Option<StoredOriginal>> {
        let query = "SELECT text, source FROM originals JOIN texts USING (id) WHERE owner = ? AND reference = ? AND expires > ?";
        let read = |row: &Row<'_>| Ok(StoredOriginal { text: row.get(0)?, source: row.get(1)? });
        Ok(self.connection().prepare_cached(query)?.query_row(params![owner.0, reference, now()], read).optional()?)
    }

    /// Gives those of these originals that are still there their full time to live.
    pub fn renew(&self, owner: &Owner, references: &[&str]) -> Result<()> {
        let renew = "UPDATE originals SET expires = ? WHERE owner = ? AND reference = ? AND expires > ?";
        self.write(Durability::Crash, |transaction| {
            for reference in references {
                execute(transaction, renew, params![self.expiry(), owner.0, reference, now()])?;
            }
            Ok(())
        })
    }

    /// Lists the originals that can be fetched, the most recently used first.
    pub fn list(&self) -> Result<Vec<Entry>> {
        let read = |row: &Row<'_>| {
            let (reference, owner, source, bytes, expires): (_, _, _, i64, i64) = row.try_into()?;
            let expires = SystemTime::UNIX_EPOCH + Duration::from_millis(expires.unsigned_abs());
            Ok(Entry { reference, owner, source, bytes: bytes.unsigned_abs(), expires })
        };
        let query = "SELECT reference, substr(owner, 1, 8), source, bytes, expires FROM originals WHERE expires > ? ORDER BY expires DESC";
        Ok(self.connection().prepare(query)?.query_map([now()], read)?.collect::<Result<_, _>>()?)
    }

    /// The size of all originals together.
    pub fn bytes(&self) -> Result<u64> {
        Ok(total_bytes(&self.connection())?.unsigned_abs())
    }

    /// Removes originals, overwrites them on the disk, and returns how many there were. It also removes expired notes.
    /// After [`Purge::All`] the file shrinks too.
    pub fn purge(&self, which: Purge<'_>) -> Result<usize> {
        let count = self.write(Durability::PowerCut, |transaction| {
            execute(transaction, "DELETE FROM notes WHERE expires <= ?", [now()])?;
            match which {
                Purge::All => execute(transaction, "DELETE FROM originals", []),
                Purge::Expired => execute(transaction, DELETE_EXPIRED, [now()]),
                Purge::Reference(number) => execute(transaction, "DELETE FROM originals WHERE reference = ?", [number]),
            }
        })?;
        if matches!(which, Purge::All) {
            self.connection().execute_batch("VACUUM")?;
        }
        if count > 0 {
            self.connection().execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")?;
        }
        Ok(count)
    }

    /// The time at which an original that is used at this moment expires.
    fn expiry(&self) -> i64 {
        now().saturating_add(milliseconds(self.limits.time_to_live))
    }
}

fn total_bytes(connection: &Connection) -> Result<i64> {
    Ok(connection.prepare_cached("SELECT bytes FROM store")?.query_row([], |row| row.get(0))?)
}

/// Removes the originals that are nearest to expiry, except the spared ones, until the rest fit in `max_bytes`.
fn evict(connection: &Connection, max_bytes: i64, spared: &HashSet<i64>) -> Result<()> {
    let mut excess = total_bytes(connection)? - max_bytes;
    let mut evicted = Vec::new();
    let mut oldest = connection.prepare_cached("SELECT id, bytes FROM originals ORDER BY expires")?;
    let mut rows = oldest.query([])?;
    while excess > 0
        && let Some(row) = rows.next()?
    {
        let (id, bytes): (i64, i64) = row.try_into()?;
        if !spared.contains(&id) {
            evicted.push(id);
            excess -= bytes;
        }
    }
    drop(rows);
    for id in evicted {
        execute(connection, "DELETE FROM originals WHERE id = ?", [id])?;
    }
    Ok(())
}

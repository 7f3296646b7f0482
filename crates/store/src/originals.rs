//! Originals, each under a reference that follows from its text.

use std::collections::HashSet;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use pressgauge_wire::Digest;
use rusqlite::{Connection, OptionalExtension, Row, params};

use crate::{Durability, Owner, Store, milliseconds, now};

/// A note is small, and matters for as long as a provider keeps a response.
const NOTE_LIFETIME: Duration = Duration::from_secs(30 * 24 * 3600);

/// A text to keep.
pub struct Original<'a> {
    text: &'a str,
    source: &'a str,
    digest: Digest,
}

/// What became of some originals.
#[non_exhaustive]
pub struct Kept {
    /// For each, whether it can be fetched.
    pub each: Vec<bool>,
    /// Why nothing could be written. Those that were there already still count as kept.
    pub error: Option<anyhow::Error>,
}

#[non_exhaustive]
pub struct Stored {
    pub text: String,
    pub source: String,
}

/// All that is known of an original but its text.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Entry {
    pub reference: String,
    /// The first digits of its owner's hash.
    pub owner: String,
    pub source: String,
    pub bytes: u64,
    pub expires: SystemTime,
}

#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum Purge<'a> {
    All,
    Expired,
    Reference(&'a str),
}

impl<'a> Original<'a> {
    pub const REFERENCE_DIGITS: usize = 12;

    /// `source` says where it came from, such as a tool's name.
    pub fn new(text: &'a str, source: &'a str) -> Original<'a> {
        Original { text, source, digest: Digest::of(text) }
    }

    /// In decimal, which takes fewer tokens than hexadecimal. Of two texts with one reference, only the first is kept.
    pub fn reference(&self) -> String {
        let number = self.digest.as_ref()[..8].iter().fold(0_u64, |number, byte| number << 8 | u64::from(*byte));
        format!("{:01$}", number % 10_u64.pow(Self::REFERENCE_DIGITS as u32), Self::REFERENCE_DIGITS)
    }

    /// The id of the entry under its reference, and whether that holds this text.
    fn find(&self, connection: &Connection, owner: &Owner) -> Result<Option<(i64, bool)>> {
        let mut query = connection
            .prepare_cached("SELECT id, digest = ? FROM originals WHERE owner = ? AND reference = ? AND expires > ?")?;
        Ok(query
            .query_row(params![self.digest.as_ref(), owner.0, self.reference(), now()], |row| row.try_into())
            .optional()?)
    }
}

impl Store {
    /// Keeps the originals of one request, or renews them. None of them makes room for another.
    pub fn keep(&self, owner: &Owner, originals: &[Original<'_>]) -> Kept {
        let is_there =
            |original: &Original<'_>| matches!(original.find(&self.connection(), owner), Ok(Some((_, true))));
        let were_there: Vec<bool> = originals.iter().map(is_there).collect();
        let durability = if were_there.contains(&false) { Durability::PowerCut } else { Durability::Crash };
        match self.write(durability, |transaction| self.add(transaction, owner, originals)) {
            Ok(each) => Kept { each, error: None },
            Err(error) => Kept { each: were_there, error: Some(error) },
        }
    }

    fn add(&self, connection: &Connection, owner: &Owner, originals: &[Original<'_>]) -> Result<Vec<bool>> {
        let cap = i64::try_from(self.limits.max_bytes).unwrap_or(i64::MAX);
        let (mut kept, mut ids, mut room) = (Vec::new(), HashSet::new(), cap);
        connection.prepare_cached("DELETE FROM originals WHERE expires <= ?")?.execute([now()])?;
        for original in originals {
            let bytes = original.text.len() as i64;
            let id = match original.find(connection, owner)? {
                Some((id, true)) if ids.contains(&id) || bytes <= room => {
                    connection
                        .prepare_cached("UPDATE originals SET expires = ? WHERE id = ?")?
                        .execute([self.expiry(), id])?;
                    Some(id)
                }
                None if bytes <= room => {
                    let reference = original.reference();
                    // It may have expired since the sweep above.
                    connection
                        .prepare_cached("DELETE FROM originals WHERE owner = ? AND reference = ?")?
                        .execute([&owner.0, &reference])?;
                    let row =
                        params![owner.0, reference, original.digest.as_ref(), original.source, bytes, self.expiry()];
                    let id = connection
                        .prepare_cached("INSERT INTO originals VALUES (NULL, ?, ?, ?, ?, ?, ?)")?
                        .insert(row)?;
                    connection
                        .prepare_cached("INSERT INTO texts VALUES (?, ?)")?
                        .execute(params![id, original.text])?;
                    Some(id)
                }
                _ => None,
            };
            room -= if id.is_some_and(|id| ids.insert(id)) { bytes } else { 0 };
            kept.push(id.is_some());
        }
        evict(connection, cap, &ids)?;
        Ok(kept)
    }

    /// `None` if it has expired, made room, or is another's.
    pub fn get(&self, owner: &Owner, reference: &str) -> Result<Option<Stored>> {
        let query = "SELECT text, source FROM originals JOIN texts USING (id) WHERE owner = ? AND reference = ? AND expires > ?";
        let read = |row: &Row<'_>| Ok(Stored { text: row.get(0)?, source: row.get(1)? });
        Ok(self.connection().prepare_cached(query)?.query_row(params![owner.0, reference, now()], read).optional()?)
    }

    /// Gives those of these originals that are still there their full time to live.
    pub fn renew(&self, owner: &Owner, references: &[&str]) -> Result<()> {
        self.write(Durability::Crash, |transaction| {
            let mut renew = transaction
                .prepare_cached("UPDATE originals SET expires = ? WHERE owner = ? AND reference = ? AND expires > ?")?;
            for reference in references {
                renew.execute(params![self.expiry(), owner.0, reference, now()])?;
            }
            Ok(())
        })
    }

    /// Those that can be fetched, the most recently used first.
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

    /// Overwrites originals, and returns how many. After [`Purge::All`] the file shrinks too.
    pub fn purge(&self, which: Purge<'_>) -> Result<usize> {
        let count = self.write(Durability::PowerCut, |transaction| {
            transaction.execute("DELETE FROM notes WHERE expires <= ?", [now()])?;
            Ok(match which {
                Purge::All => transaction.execute("DELETE FROM originals", []),
                Purge::Expired => transaction.execute("DELETE FROM originals WHERE expires <= ?", [now()]),
                Purge::Reference(reference) => {
                    transaction.execute("DELETE FROM originals WHERE reference = ?", [reference])
                }
            }?)
        })?;
        if matches!(which, Purge::All) {
            self.connection().execute_batch("VACUUM")?;
        }
        if count > 0 {
            self.connection().execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")?;
        }
        Ok(count)
    }

    /// Remembers a few words under an id that is not ours, such as that of a provider's response.
    pub fn add_note(&self, owner: &Owner, subject: &str, note: &str) -> Result<()> {
        let row = params![owner.0, subject, note, now() + milliseconds(NOTE_LIFETIME)];
        self.write(Durability::Crash, |transaction| {
            Ok(transaction.execute("REPLACE INTO notes VALUES (?, ?, ?, ?)", row).map(drop)?)
        })
    }

    pub fn note(&self, owner: &Owner, subject: &str) -> Result<Option<String>> {
        let query = "SELECT note FROM notes WHERE owner = ? AND subject = ?";
        Ok(self.connection().prepare_cached(query)?.query_row([&owner.0, subject], |row| row.get(0)).optional()?)
    }

    fn expiry(&self) -> i64 {
        now().saturating_add(milliseconds(self.limits.time_to_live))
    }
}

fn total_bytes(connection: &Connection) -> Result<i64> {
    Ok(connection.prepare_cached("SELECT bytes FROM store")?.query_row([], |row| row.get(0))?)
}

fn evict(connection: &Connection, cap: i64, spared: &HashSet<i64>) -> Result<()> {
    let (mut excess, mut evicted) = (total_bytes(connection)? - cap, Vec::new());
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
        connection.prepare_cached("DELETE FROM originals WHERE id = ?")?.execute([id])?;
    }
    Ok(())
}

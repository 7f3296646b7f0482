//! Notes: the few words that a later turn of a conversation must know about an earlier one.

use std::time::Duration;

use anyhow::Result;
use rusqlite::{OptionalExtension, params};

use super::{Durability, Owner, Store, execute, milliseconds, now};

/// A note outlives an original, because it is small and matters for as long as a provider keeps a response.
const NOTE_LIFETIME: Duration = Duration::from_secs(30 * 24 * 3600);

impl Store {
    /// Stores a note under a subject, such as the id of a provider's response.
    pub fn add_note(&self, owner: &Owner, subject: &str, note: &str) -> Result<()> {
        let row = params![owner.0, subject, note, now() + milliseconds(NOTE_LIFETIME)];
        self.write(Durability::Crash, |connection| execute(connection, "REPLACE INTO notes VALUES (?, ?, ?, ?)", row))?;
        Ok(())
    }

    pub fn note(&self, owner: &Owner, subject: &str) -> Result<Option<String>> {
        let query = "SELECT note FROM notes WHERE owner = ? AND subject = ?";
        Ok(self.connection().prepare_cached(query)?.query_row([&owner.0, subject], |row| row.get(0)).optional()?)
    }
}

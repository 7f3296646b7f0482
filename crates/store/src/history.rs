//! Tokens by day and by source. It holds no text.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use anyhow::Result;
use rusqlite::params;
use serde::Serialize;

use crate::{Durability, Store};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Tokens {
    /// Sent by the client.
    pub before: i64,
    /// In the first exchange with the upstream.
    pub after: i64,
    /// In the further exchanges, which fetched what was left out.
    pub retrieval: i64,
}

/// The tokens of some requests.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Tally {
    pub requests: i64,
    /// How many of them were estimated, and not counted.
    pub estimated: i64,
    /// By the tool, or the other part of a request, that they are of.
    pub sources: BTreeMap<String, Tokens>,
}

/// A date in UTC, as `2025-03-04`.
pub type Day = String;

impl Tokens {
    /// Net of retrieval. It can be negative.
    pub fn saved(self) -> i64 {
        self.before - self.after - self.retrieval
    }
}

impl AddAssign for Tokens {
    fn add_assign(&mut self, other: Tokens) {
        self.before += other.before;
        self.after += other.after;
        self.retrieval += other.retrieval;
    }
}

impl Tally {
    pub fn of_source(&mut self, source: &str) -> &mut Tokens {
        self.sources.entry(source.to_owned()).or_default()
    }

    pub fn total(&self) -> Tokens {
        let mut total = Tokens::default();
        self.sources.values().for_each(|tokens| total += *tokens);
        total
    }
}

impl AddAssign<&Tally> for Tally {
    fn add_assign(&mut self, other: &Tally) {
        self.requests += other.requests;
        self.estimated += other.estimated;
        other.sources.iter().for_each(|(source, tokens)| *self.of_source(source) += *tokens);
    }
}

impl Store {
    /// Adds to today's figures.
    pub fn add_to_history(&self, tally: &Tally) -> Result<()> {
        const DAY: &str = "INSERT INTO days VALUES (?, ?, ?) ON CONFLICT DO UPDATE \
            SET requests = requests + excluded.requests, estimated = estimated + excluded.estimated";
        const SOURCE: &str = "INSERT INTO savings VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE \
            SET tokens_before = tokens_before + excluded.tokens_before, tokens_after = tokens_after + excluded.tokens_after, \
            tokens_retrieval = tokens_retrieval + excluded.tokens_retrieval";
        self.write(Durability::Crash, |transaction| {
            let day: Day = transaction.prepare_cached("SELECT date()")?.query_row([], |row| row.get(0))?;
            transaction.prepare_cached(DAY)?.execute(params![day, tally.requests, tally.estimated])?;
            for (source, tokens) in &tally.sources {
                transaction.prepare_cached(SOURCE)?.execute(params![
                    day,
                    source,
                    tokens.before,
                    tokens.after,
                    tokens.retrieval
                ])?;
            }
            Ok(())
        })
    }

    pub fn history(&self) -> Result<BTreeMap<Day, Tally>> {
        let (connection, mut history) = (self.connection(), BTreeMap::<Day, Tally>::new());
        let mut query = connection.prepare("SELECT * FROM days JOIN savings USING (day)")?;
        for row in query.query_map([], |row| <(Day, _, _, String, _, _, _)>::try_from(row))? {
            let (day, requests, estimated, source, before, after, retrieval) = row?;
            let tally = history.entry(day).or_insert(Tally { requests, estimated, sources: BTreeMap::new() });
            tally.sources.insert(source, Tokens { before, after, retrieval });
        }
        Ok(history)
    }
}

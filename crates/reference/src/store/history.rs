//! The history of savings: tokens by day and by source, and money by day and by model, without any text.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use anyhow::Result;
use rusqlite::params;
use serde::Serialize;

use super::{Durability, Store, execute};

/// The input tokens of some requests, at each stage.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct Tokens {
    /// The tokens that the client sent.
    pub before: i64,
    /// The tokens that went upstream in the first round.
    pub after: i64,
    /// The tokens of the follow-up rounds, which fetched what was left out.
    pub retrieval: i64,
}

/// What some requests cost, by the provider's own usage.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Money {
    pub requests: i64,
    /// The dollars of all their rounds.
    pub paid: f64,
    pub without_proxy: f64,
    /// Whether any of them went to a model whose prices are not known.
    pub has_assumed_prices: bool,
}

/// A number of requests, their tokens by source, and their cost by model.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Tally {
    pub requests: i64,
    /// How many of the requests had their tokens estimated, and not counted.
    pub estimated: i64,
    /// The tokens of each source. A source is a tool, or another part of a request such as its messages.
    pub sources: BTreeMap<String, Tokens>,
    /// A request whose reply had no usage, or whose tokens were only estimated, is in none of these.
    pub models: BTreeMap<String, Money>,
}

/// A date in UTC, as `2025-03-04`.
pub type Day = String;

impl Tokens {
    /// The tokens saved, net of retrieval. The saving can be negative.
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

impl Money {
    /// The dollars saved. The saving can be negative.
    pub fn saved(self) -> f64 {
        self.without_proxy - self.paid
    }
}

impl AddAssign for Money {
    fn add_assign(&mut self, other: Money) {
        self.requests += other.requests;
        self.paid += other.paid;
        self.without_proxy += other.without_proxy;
        self.has_assumed_prices |= other.has_assumed_prices;
    }
}

impl Tally {
    pub fn money(&self) -> Money {
        let mut total = Money::default();
        self.models.values().for_each(|money| total += *money);
        total
    }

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
        other.models.iter().for_each(|(model, money)| *self.models.entry(model.clone()).or_default() += *money);
    }
}

impl Store {
    /// Adds a tally to today's figures.
    pub fn add_to_history(&self, tally: &Tally) -> Result<()> {
        const ADD_TO_DAY: &str = "INSERT INTO days VALUES (?, ?, ?) ON CONFLICT DO UPDATE \
            SET requests = requests + excluded.requests, estimated = estimated + excluded.estimated";
        const ADD_TO_SOURCE: &str = "INSERT INTO savings VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE \
            SET tokens_before = tokens_before + excluded.tokens_before, tokens_after = tokens_after + excluded.tokens_after, \
            tokens_retrieval = tokens_retrieval + excluded.tokens_retrieval";
        const ADD_TO_MODEL: &str = "INSERT INTO money VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE \
            SET requests = requests + excluded.requests, dollars_paid = dollars_paid + excluded.dollars_paid, \
            dollars_without_proxy = dollars_without_proxy + excluded.dollars_without_proxy, \
            has_assumed_prices = has_assumed_prices OR excluded.has_assumed_prices";
        self.write(Durability::Crash, |transaction| {
            let day: Day = transaction.prepare_cached("SELECT date()")?.query_row([], |row| row.get(0))?;
            execute(transaction, ADD_TO_DAY, params![day, tally.requests, tally.estimated])?;
            for (source, Tokens { before, after, retrieval }) in &tally.sources {
                execute(transaction, ADD_TO_SOURCE, params![day, source, before, after, retrieval])?;
            }
            for (model, Money { requests, paid, without_proxy, has_assumed_prices }) in &tally.models {
                execute(
                    transaction,
                    ADD_TO_MODEL,
                    params![day, model, requests, paid, without_proxy, has_assumed_prices],
                )?;
            }
            Ok(())
        })
    }

    pub fn history(&self) -> Result<BTreeMap<Day, Tally>> {
        let mut history = BTreeMap::new();
        let connection = self.connection();
        let mut query = connection.prepare("SELECT * FROM days JOIN savings USING (day)")?;
        for row in query.query_map([], |row| <(Day, _, _, String, _, _, _)>::try_from(row))? {
            let (day, requests, estimated, source, before, after, retrieval) = row?;
            let tally = history.entry(day).or_insert(Tally { requests, estimated, ..Tally::default() });
            tally.sources.insert(source, Tokens { before, after, retrieval });
        }
        for row in connection
            .prepare("SELECT * FROM money")?
            .query_map([], |row| <(Day, String, _, _, _, _)>::try_from(row))?
        {
            let (day, model, requests, paid, without_proxy, has_assumed_prices) = row?;
            history
                .entry(day)
                .or_default()
                .models
                .insert(model, Money { requests, paid, without_proxy, has_assumed_prices });
        }
        Ok(history)
    }
}

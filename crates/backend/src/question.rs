//! What a back end is asked, and what it answers.

use pressgauge_protocol::{Dialect, Reply, Request};
use reqwest::header::HeaderMap;

/// A request, with the way in which the model is to be asked it.
#[derive(Debug, Clone, Copy)]
pub struct Question<'a> {
    pub request: &'a Request,
    pub wanted: Wanted,
    pub freshness: Freshness,
    /// The request as it came over the wire, if it did.
    pub raw: Option<RawRequest<'a>>,
}

#[derive(Debug, Clone, Copy)]
pub struct RawRequest<'a> {
    pub dialect: Dialect,
    pub query: Option<&'a str>,
    pub headers: &'a HeaderMap,
    /// The body, unpacked if it was compressed.
    pub body: &'a [u8],
}

/// What a provider replied, byte for byte.
#[derive(Debug, Clone, PartialEq)]
pub struct RelayedReply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: String,
    pub objection: Option<Objection>,
    /// Whether it came late because the provider had failed, or had asked us to wait.
    pub was_delayed: bool,
}

/// A provider's reason not to answer, where the request is to blame.
#[derive(Debug, Clone, PartialEq)]
pub enum Objection {
    Overflow,
    Invalid(String),
}

/// The kind of reply that the asker can use.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Wanted {
    #[default]
    WordsOrCalls,
    /// No tool call can be the right answer, so our template for tools shows the model no call that it could copy.
    Words,
    /// Only the first token is wanted, with the probabilities of its rivals.
    FirstTokenOdds,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Freshness {
    #[default]
    Cached,
    /// The answer is neither read from the cache nor written to it. The server is asked to reuse no earlier prompt either.
    Uncached,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Answer {
    /// A model wrote this reply, so it can be graded.
    FromModel {
        reply: Reply,
        /// The likeliest first tokens with their log-probabilities, if they were wanted and the server gives them.
        first_tokens: Vec<(String, f64)>,
    },
    /// This reply was decided in advance, and says nothing about accuracy.
    Scripted(Reply),
    /// This reply calls the proxy's retrieval tool in the model's place.
    Fetch(Reply),
    /// The prompt does not fit the model's window.
    Overflow,
    Relayed(RelayedReply),
}

impl<'a> Question<'a> {
    /// Asks for any kind of reply, from the cache if it is there.
    pub fn new(request: &'a Request) -> Question<'a> {
        Question { request, wanted: Wanted::default(), freshness: Freshness::default(), raw: None }
    }
}

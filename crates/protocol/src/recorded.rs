//! An exchange as a recorder sees it.

use std::convert::Infallible;

use serde::{Deserialize, Serialize};

use crate::{Dialect, Headers};

/// One request and its reply, without credentials.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RecordedExchange<Body = Vec<u8>> {
    pub method: String,
    /// The path and the query.
    pub target: String,
    /// Only a chat request has a dialect. The bodies of any other are left out, since they may hold credentials in any form.
    pub dialect: Option<Dialect>,
    pub headers: Headers,
    pub body: Body,
    pub status: u16,
    pub reply: Body,
    /// When the request came, in milliseconds since 1970. Whether a cache entry had expired depends on it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time: Option<i64>,
}

impl<Body> RecordedExchange<Body> {
    pub fn map_bodies<New>(self, convert: impl Fn(Body) -> New) -> RecordedExchange<New> {
        let Ok(converted) = self.try_map_bodies(|body| Ok::<_, Infallible>(convert(body)));
        converted
    }

    pub fn try_map_bodies<New, E>(self, convert: impl Fn(Body) -> Result<New, E>) -> Result<RecordedExchange<New>, E> {
        let RecordedExchange { method, target, dialect, headers, body, status, reply, time } = self;
        Ok(RecordedExchange {
            method,
            target,
            dialect,
            headers,
            body: convert(body)?,
            status,
            reply: convert(reply)?,
            time,
        })
    }
}

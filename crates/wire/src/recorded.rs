use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::{Dialect, Headers};

/// One exchange: a line of a recording.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Recorded<'a> {
    pub format: u32,
    pub method: Cow<'a, str>,
    /// The path and the query.
    pub target: Cow<'a, str>,
    /// `None` for anything but a chat request.
    pub dialect: Option<Dialect>,
    pub headers: Cow<'a, Headers>,
    pub body: RecordedBody<'a>,
    pub status: u16,
    pub reply: RecordedBody<'a>,
}

/// A body's exact text, or a list of its bytes if it is not UTF-8.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(untagged)]
pub enum RecordedBody<'a> {
    Text(Cow<'a, str>),
    Bytes(Cow<'a, [u8]>),
}

impl Recorded<'_> {
    pub const FORMAT: u32 = 1;
    /// How every line begins.
    pub const OPENING: &'static str = "{\"format\":";

    pub fn to_json_line(&self) -> String {
        serde_json::to_string(self).unwrap_or_default() + "\n"
    }
}

impl<'a> From<&'a [u8]> for RecordedBody<'a> {
    fn from(bytes: &'a [u8]) -> RecordedBody<'a> {
        std::str::from_utf8(bytes).map_or(RecordedBody::Bytes(bytes.into()), |text| RecordedBody::Text(text.into()))
    }
}

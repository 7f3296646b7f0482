//! The one seam between pressgauge and the shapes of the chat APIs.

mod billed_usage;
mod cache_marks;
mod codec;
mod outline;
mod refusal;
mod relay;
mod rules;
mod thinking;
mod unshown;

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

pub use self::billed_usage::{AskedService, BilledUsage, Receipt, ServiceTier};
pub use self::cache_marks::without_cache_marks;
pub use self::outline::{RequestOutline, ToolSupport};
pub use self::refusal::Refusal;
pub use self::relay::Relay;
pub use self::rules::broken_rule;
pub use self::thinking::invalidates_signed_thinking;
pub use self::unshown::UnshownFields;

/// One of the chat APIs that pressgauge speaks.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Dialect {
    /// OpenAI chat completions.
    #[default]
    Chat,
    /// OpenAI Responses.
    Responses,
    /// Anthropic Messages.
    Anthropic,
}

impl Dialect {
    pub const ALL: &[Dialect] = &[Dialect::Chat, Dialect::Responses, Dialect::Anthropic];

    /// Each of these headers switches on features of a provider.
    pub const FEATURE_HEADERS: [&str; 2] = ["anthropic-beta", "openai-beta"];
    /// A client's key travels in one of these headers.
    pub const KEY_HEADERS: [&str; 3] = ["authorization", "x-api-key", "api-key"];

    pub fn path(self) -> &'static str {
        match self {
            Dialect::Chat => "/v1/chat/completions",
            Dialect::Responses => "/v1/responses",
            Dialect::Anthropic => "/v1/messages",
        }
    }

    /// The dialect spoken at a path, under any base path.
    pub fn at_path(path: &str) -> Option<Dialect> {
        let path = path.trim_end_matches('/');
        Dialect::ALL.iter().copied().find(|dialect| path.ends_with(dialect.path().trim_start_matches("/v1")))
    }

    /// The headers that a client of this dialect must send.
    pub fn client_headers(self, api_key: &str) -> Vec<(&'static str, String)> {
        let mut headers = vec![("content-type", "application/json".to_owned()), self.key_header(api_key)];
        headers.extend((self == Dialect::Anthropic).then(|| ("anthropic-version", "2023-06-01".to_owned())));
        headers
    }

    pub fn key_header(self, api_key: &str) -> (&'static str, String) {
        match self {
            Dialect::Anthropic => ("x-api-key", api_key.to_owned()),
            _ => ("authorization", format!("Bearer {api_key}")),
        }
    }
}

/// Whether a top-level field holds what the model reads, in any dialect.
pub(crate) fn holds_content(field: &str) -> bool {
    matches!(field, "messages" | "input" | "instructions" | "system" | "tools" | "functions")
}

impl fmt::Display for Dialect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Dialect::Chat => "chat",
            Dialect::Responses => "responses",
            Dialect::Anthropic => "anthropic",
        })
    }
}

impl FromStr for Dialect {
    type Err = serde_json::Error;

    fn from_str(name: &str) -> Result<Dialect, Self::Err> {
        serde_json::from_value(name.into())
    }
}

//! The one seam between pressgauge and the shapes of the chat APIs.

mod anthropic;
mod chat;
mod outline;
mod reader;
mod relay;
mod responses;
mod rules;
mod unshown;

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

pub use self::outline::{Outline, RoomForTool};
use self::reader::Reader;
pub use self::relay::Relay;
pub use self::rules::broken_rule;
pub use self::unshown::{Unshown, unbinds_thinking};
use crate::raw::Object;
use crate::{Block, Error, Part, Reply, Request, Usage, events};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Dialect {
    /// OpenAI chat completions.
    #[default]
    Chat,
    /// OpenAI Responses.
    Responses,
    /// Anthropic Messages.
    Anthropic,
}

/// Why a server does not answer a request.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Refusal {
    BadRequest,
    ContextOverflow,
    NotFound,
    TooLarge,
    UpstreamFailed,
    /// The client was too slow in sending its request.
    TimedOut,
}

/// What a reply says about itself, beside the answer.
struct Envelope<'a> {
    id: &'a str,
    model: &'a str,
    usage: Usage,
    stream_usage: bool,
}

trait Codec {
    fn read_request(&self, root: &Object<'_>, reader: &mut Reader) -> Result<Request, Error>;
    fn write_request(&self, request: &Request) -> Map<String, Value>;
    fn write_reply(&self, reply: &Reply, envelope: &Envelope<'_>) -> Value;
    fn write_events(&self, reply: &Reply, envelope: &Envelope<'_>) -> Vec<String>;
    fn read_reply(&self, body: &Value) -> Option<Reply>;
    /// `None` if the stream ends before the reply does.
    fn read_events(&self, events: &[Value]) -> Option<Reply>;
}

impl Dialect {
    pub const ALL: &[Dialect] = &[Dialect::Chat, Dialect::Responses, Dialect::Anthropic];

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

    /// The dialect of a body that came without its path. Plain text turns fit chat and Anthropic
    /// alike, and count as chat.
    pub fn of_body(body: &[u8]) -> Dialect {
        match Object::root(body) {
            Ok(root) if root.get("messages").is_none() && root.get("input").is_some() => Dialect::Responses,
            Ok(root) if anthropic::is_recognisable(&root) => Dialect::Anthropic,
            _ => Dialect::Chat,
        }
    }

    /// The headers that a client of this dialect must send.
    pub fn client_headers(self, api_key: &str) -> Vec<(&'static str, String)> {
        let json = ("content-type", "application/json".to_owned());
        match self {
            Dialect::Anthropic => {
                vec![json, ("x-api-key", api_key.to_owned()), ("anthropic-version", "2023-06-01".to_owned())]
            }
            _ => vec![json, ("authorization", format!("Bearer {api_key}"))],
        }
    }

    pub fn read_request(self, body: &[u8]) -> Result<Request, Error> {
        let mut request = self.codec().read_request(&Object::root(body)?, &mut Reader::default())?;
        request.name_results();
        Ok(request)
    }

    /// Writes a request in this dialect. Attachments have no form that all dialects share, and
    /// are refused; a setting that the dialect lacks is left out.
    pub fn write_request(self, request: &Request) -> Result<String, Error> {
        if request.blocks.iter().any(|block| block.part == Part::Attachment) {
            return Err(Error::shape("it holds an image, a file or a thinking block, which cannot be translated"));
        }
        let joined = Request { blocks: request.joined_blocks(), settings: request.settings.clone() };
        let mut body = self.codec().write_request(&joined);
        body.retain(|_, value| !value.is_null() && value.as_array().is_none_or(|list| !list.is_empty()));
        if request.settings.stream {
            body.insert("stream".to_owned(), true.into());
        }
        Ok(Value::Object(body).to_string())
    }

    pub fn asks_for_stream(body: &[u8]) -> bool {
        Object::root(body).is_ok_and(|root| root.parse("stream") == Some(true))
    }

    /// Asks for a stream, changing no other byte of the body.
    pub fn streamed(self, body: &str) -> Result<String, Error> {
        let root = Object::root(body.as_bytes())?;
        let mut streamed = body.to_owned();
        match (root.field("stream"), root.fields().last()) {
            (Some(flag), _) => streamed.replace_range(flag.span(), "true"),
            (None, Some((_, last))) => streamed.insert_str(last.span().end, ",\"stream\":true"),
            (None, None) => return Err(Error::shape("it is empty")),
        }
        Ok(streamed)
    }

    /// The body of a reply: one JSON text, or an event stream in its events if `request` asks for one.
    pub fn write_reply(self, request: &Request, reply: &Reply, id: &str, usage: Usage) -> Vec<String> {
        let settings = &request.settings;
        let envelope = Envelope { id, model: &settings.model, usage, stream_usage: settings.stream_usage };
        match settings.stream {
            true => self.codec().write_events(reply, &envelope),
            false => vec![self.codec().write_reply(reply, &envelope).to_string()],
        }
    }

    /// Reads a whole reply, plain or streamed.
    pub fn read_reply(self, body: &[u8]) -> Result<Reply, Error> {
        let text = String::from_utf8_lossy(body);
        let data = if text.starts_with('{') { Vec::new() } else { events::data(&text) };
        let is_stream = !data.is_empty();
        let values: Vec<Value> = match is_stream {
            true => data
                .iter()
                .filter(|data| *data != "[DONE]")
                .map(|data| serde_json::from_str(data))
                .collect::<Result<_, _>>()?,
            false => vec![serde_json::from_str(&text)?],
        };
        if let Some(error) = values.iter().find_map(error_message) {
            return Err(Error::shape(format!("it reports an error: {error}")));
        }
        match is_stream {
            true => {
                self.codec().read_events(&values).ok_or_else(|| Error::shape("its stream ends before the reply does"))
            }
            false => {
                self.codec().read_reply(&values[0]).ok_or_else(|| Error::shape(format!("it is not a {self} reply")))
            }
        }
    }

    /// The status and body with which a provider would refuse a request.
    pub fn refuse(self, refusal: Refusal, message: &str) -> (u16, String) {
        let (status, openai_code, anthropic_type) = match refusal {
            Refusal::BadRequest => (400, "invalid_request", "invalid_request_error"),
            Refusal::ContextOverflow => (400, "context_length_exceeded", "invalid_request_error"),
            Refusal::NotFound => (404, "unknown_url", "not_found_error"),
            Refusal::TooLarge => (413, "request_too_large", "request_too_large"),
            Refusal::UpstreamFailed => (502, "upstream_failed", "api_error"),
            Refusal::TimedOut => (408, "request_timeout", "timeout_error"),
        };
        let openai_type = if status < 500 { "invalid_request_error" } else { "server_error" };
        let body = match self {
            Dialect::Anthropic => json!({"type": "error", "error": {"type": anthropic_type, "message": message}}),
            _ => json!({"error": {"message": message, "type": openai_type, "param": null, "code": openai_code}}),
        };
        (status, body.to_string())
    }

    /// The event with which a provider reports a failure in the middle of a stream.
    pub fn stream_error(self, message: &str) -> String {
        match self {
            Dialect::Chat => events::unnamed(json!({"error": {"message": message, "type": "server_error"}})),
            Dialect::Responses => {
                events::named(&json!({"type": "error", "code": "server_error", "message": message, "param": null}))
            }
            Dialect::Anthropic => {
                events::named(&json!({"type": "error", "error": {"type": "api_error", "message": message}}))
            }
        }
    }

    /// The body of a provider's refusal as an event, with its own type and code; `None` if it has none.
    pub fn stream_error_from(self, refusal: &[u8]) -> Option<String> {
        let body: Value = serde_json::from_slice(refusal).ok()?;
        let error = body.get("error").filter(|error| error.is_object())?;
        Some(match self {
            Dialect::Chat => events::unnamed(json!({"error": error})),
            Dialect::Responses => events::named(
                &json!({"type": "error", "code": error["code"], "message": error["message"], "param": error["param"]}),
            ),
            Dialect::Anthropic => events::named(&json!({"type": "error", "error": error})),
        })
    }

    fn codec(self) -> &'static dyn Codec {
        match self {
            Dialect::Chat => &chat::Chat,
            Dialect::Responses => &responses::Responses,
            Dialect::Anthropic => &anthropic::Anthropic,
        }
    }
}

/// Whether a top-level field holds what the model reads, in any dialect.
pub(crate) fn holds_content(field: &str) -> bool {
    matches!(field, "messages" | "input" | "instructions" | "system" | "tools" | "functions")
}

fn error_message(value: &Value) -> Option<String> {
    let error = [&value["error"], &value["response"]["error"]].into_iter().find(|error| !error.is_null());
    let error = error.or((value["type"] == "error").then_some(value))?;
    Some(error["message"].as_str().map_or_else(|| error.to_string(), str::to_owned))
}

/// The request's tool definitions, each as `name`, `description` and `parameters`.
fn definitions(request: &Request) -> impl Iterator<Item = Map<String, Value>> {
    let is_definition = |block: &&Block| matches!(block.part, Part::Definition { .. });
    request.blocks.iter().filter(is_definition).filter_map(|block| serde_json::from_str(&block.text).ok())
}

fn fields(object: Value) -> Map<String, Value> {
    match object {
        Value::Object(fields) => fields,
        _ => Map::new(),
    }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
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

//! Reads and writes requests and replies, through the codec of their dialect.

pub(super) mod anthropic;
pub(super) mod chat;
mod interface;
mod reader;
pub(super) mod responses;

use serde_json::{Map, Value, json};

use self::interface::{Codec, ReplyMetadata};
use self::reader::RequestReader;
use crate::json::fields;
use crate::raw::Object;
use crate::{Dialect, Edits, Error, Part, Reply, Request, UnshownFields, Usage, events};

impl Dialect {
    /// Reads a request. Each block remembers its place in `body`, so that [`Edits`] can change it there.
    pub fn read_request(self, body: &[u8]) -> Result<Request, Error> {
        self.read_parsed_request(&Object::root(body)?)
    }

    pub(crate) fn read_parsed_request(self, root: &Object<'_>) -> Result<Request, Error> {
        let mut request = self.codec().read_request(root, &mut RequestReader::default())?;
        request.name_results_after_calls();
        Ok(request)
    }

    /// Collects the parts of a request that our model is never shown.
    pub fn unshown(self, body: &[u8]) -> Result<UnshownFields, Error> {
        let mut reader = RequestReader::collecting_unshown(UnshownFields::new(self));
        let request = self.codec().read_request(&Object::root(body)?, &mut reader)?;
        Ok(reader.unshown.unwrap_or_default().finish(&request))
    }

    /// Writes a request in this dialect. Attachments have no form that all dialects share, and
    /// are refused; a setting that the dialect lacks is left out.
    pub fn write_request(self, request: &Request) -> Result<String, Error> {
        if request.blocks.iter().any(|block| block.part == Part::Attachment) {
            return Err(Error::shape("it holds an image, a file or a thinking block, which cannot be translated"));
        }
        let joined = Request { blocks: request.joined_blocks(), settings: request.settings.clone() };
        let definitions = request.blocks.iter().filter(|block| matches!(block.part, Part::Definition { .. }));
        let functions = definitions.filter_map(|block| serde_json::from_str(&block.text).ok());
        let mut body =
            self.codec().write_request(&joined, functions.map(|function| self.write_tool(function)).collect());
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
    pub fn with_streaming(self, body: &str) -> Result<String, Error> {
        with_field(body, "stream", "true")
    }

    /// Names another model, changing no other byte of the body.
    pub fn with_model(self, body: &str, model: &str) -> Result<String, Error> {
        with_field(body, "model", &Value::from(model).to_string())
    }

    /// Writes the body of a reply: one JSON text, or one string for each event if `request` asks for a stream.
    pub fn write_reply(self, request: &Request, reply: &Reply, id: &str, usage: Usage) -> Vec<String> {
        let settings = &request.settings;
        let metadata = ReplyMetadata { id, model: &settings.model, usage, stream_usage: settings.stream_usage };
        match settings.stream {
            true => self.codec().write_events(reply, &metadata),
            false => vec![self.codec().write_reply(reply, &metadata).to_string()],
        }
    }

    /// Reads a whole reply, plain or streamed.
    pub fn read_reply(self, body: &[u8]) -> Result<Reply, Error> {
        let text = String::from_utf8_lossy(body);
        let data = if text.starts_with('{') { Vec::new() } else { events::data(&text) };
        if data.is_empty() {
            let reply = serde_json::from_str(&text)?;
            require_no_error(&reply)?;
            return self.codec().read_reply(&reply).ok_or_else(|| Error::shape(format!("it is not a {self} reply")));
        }
        let parsed = data.iter().filter(|data| *data != "[DONE]").map(|data| serde_json::from_str(data));
        let events: Vec<Value> = parsed.collect::<Result<_, _>>()?;
        events.iter().try_for_each(require_no_error)?;
        self.codec().read_events(&events).ok_or_else(|| Error::shape("its stream ends before the reply does"))
    }

    /// The dialect of a body that came without its path. Plain text turns fit chat and Anthropic
    /// alike, and count as chat.
    pub fn of_body(body: &[u8]) -> Dialect {
        match Object::root(body) {
            Ok(root) if !root.has("messages") && root.has("input") => Dialect::Responses,
            Ok(root) if anthropic::has_own_fields(&root) => Dialect::Anthropic,
            _ => Dialect::Chat,
        }
    }

    /// Writes an entry of `tools`, from a function's `name`, `description` and `parameters`.
    pub(super) fn write_tool(self, mut function: Map<String, Value>) -> Value {
        match self {
            Dialect::Chat => json!({"type": "function", "function": function}),
            Dialect::Responses => fields(json!({"type": "function"})).into_iter().chain(function).collect(),
            Dialect::Anthropic => {
                let schema = function.shift_remove("parameters").unwrap_or_else(|| json!({"type": "object"}));
                function.into_iter().chain([("input_schema".to_owned(), schema)]).collect()
            }
        }
    }

    fn codec(self) -> &'static dyn Codec {
        match self {
            Dialect::Chat => &chat::Chat,
            Dialect::Responses => &responses::Responses,
            Dialect::Anthropic => &anthropic::Anthropic,
        }
    }
}

fn with_field(body: &str, name: &str, json: &str) -> Result<String, Error> {
    let mut edits = Edits::default();
    edits.set(&Object::root(body.as_bytes())?, name, json);
    let edited = edits.apply(body.as_bytes()).and_then(|bytes| String::from_utf8(bytes).ok());
    edited.ok_or_else(|| Error::shape("it is empty"))
}

/// Fails if a reply, or one of its events, reports an error.
fn require_no_error(value: &Value) -> Result<(), Error> {
    let nested = [&value["error"], &value["response"]["error"]].into_iter().find(|error| !error.is_null());
    let Some(error) = nested.or((value["type"] == "error").then_some(value)) else { return Ok(()) };
    let message = error["message"].as_str().map_or_else(|| error.to_string(), str::to_owned);
    Err(Error::shape(format!("it reports an error: {message}")))
}

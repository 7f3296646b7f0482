//! The fields of a record that bear on its usage, borrowed from its line. A transcript and a stream share most of them.

use std::borrow::Cow;

use pressgauge_pricing::RecordedCall;
use pressgauge_protocol::BilledUsage;
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::{Detail, LogFile, records, time};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(crate) struct Record<'a> {
    #[serde(rename = "type")]
    pub(crate) kind: Field<'a>,
    pub(crate) subtype: Field<'a>,
    pub(crate) uuid: Field<'a>,
    pub(crate) parent_uuid: Field<'a>,
    pub(crate) timestamp: Field<'a>,
    pub(crate) cwd: Field<'a>,
    pub(crate) is_sidechain: Field<'a>,
    pub(crate) agent_id: Field<'a>,
    #[serde(rename = "parent_tool_use_id", alias = "parentToolUseID")]
    pub(crate) parent_tool_use: Field<'a>,
    pub(crate) request_id: Field<'a>,
    /// Claude Code's own id for the request, which newer versions write.
    pub(crate) request_ref: Field<'a>,
    pub(crate) is_api_error_message: Field<'a>,
    pub(crate) error: Field<'a>,
    #[serde(rename = "costUSD")]
    pub(crate) cost: Field<'a>,
    pub(crate) message: Option<Message<'a>>,
    pub(crate) data: Option<Progress<'a>>,
    #[serde(rename = "session_id")]
    pub(crate) stream_session: Field<'a>,
    pub(crate) event: Field<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(crate) struct Message<'a> {
    pub(crate) id: Field<'a>,
    pub(crate) model: Field<'a>,
    pub(crate) content: Field<'a>,
    pub(crate) stop_reason: Field<'a>,
    pub(crate) usage: Field<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(crate) struct Progress<'a> {
    pub(crate) agent_id: Field<'a>,
    pub(crate) message: Field<'a>,
}

/// A value as it is written, or an empty text if it is missing. A version that changes its type then spoils no record.
#[derive(Clone, Copy, Default)]
pub(crate) struct Field<'a>(&'a str);

impl<'a> Record<'a> {
    /// What has another shape gives a record of no type.
    pub(crate) fn parse(json: &'a str) -> Record<'a> {
        serde_json::from_str(json).unwrap_or_default()
    }

    pub(crate) fn time(&self) -> Option<i64> {
        time::milliseconds(&self.timestamp.text()?)
    }

    pub(super) fn request(&self) -> &'a str {
        self.request_ref.or(self.request_id).json()
    }

    /// Gives the message, if it stands in the model's place.
    pub(super) fn reply(&self) -> Option<&Message<'a>> {
        let is_untyped = self.kind.json().is_empty();
        self.message.as_ref().filter(|reply| self.kind.is("assistant") || (is_untyped && !reply.usage.0.is_empty()))
    }

    /// Gives an id that a copy of this record shares, and no other call. Mocks repeat the ids of messages and requests.
    pub(super) fn call_id(&self, message: &Message<'_>) -> Option<String> {
        // A subagent that starts from its parent's history repeats the messages under other request ids.
        let of_message = message.id.text().filter(|_| message.has_anthropic_id()).map(Cow::into_owned);
        let of_request = || Some(format!("{}@{}", self.request_id.text()?, self.timestamp.text()?));
        of_message.or_else(of_request).or_else(|| self.random_uuid())
    }

    pub(crate) fn random_uuid(&self) -> Option<String> {
        self.uuid.text().filter(|uuid| uuid.len() == 36).map(Cow::into_owned)
    }
}

impl Message<'_> {
    pub(super) fn has_anthropic_id(&self) -> bool {
        let prefixes = ["msg_01", "msg_bdrk_01", "msg_vrtx_01"];
        self.id.text().is_some_and(|id| id.len() >= 28 && prefixes.iter().any(|prefix| id.starts_with(prefix)))
    }

    /// Lists what the provider ran on the way to this reply and left out of its counts: an advisor, a compaction, or a
    /// model that declined. An attempt that was declined before any output is mostly free, so it is not listed.
    pub(super) fn side_calls(&self) -> Vec<RecordedCall> {
        #[derive(Default, Deserialize)]
        #[serde(default, bound(deserialize = "'de: 'a"))]
        struct Usage<'a> {
            #[serde(rename = "type")]
            kind: Field<'a>,
            model: Field<'a>,
            iterations: Vec<Field<'a>>,
        }
        if !self.usage.0.contains("_message\"") && !self.usage.0.contains("\"compaction\"") {
            return Vec::new();
        }
        let parse = |json| serde_json::from_str::<Usage<'_>>(json).unwrap_or_default();
        let iterations = parse(self.usage.0).iterations;
        let has_fallback = iterations.iter().any(|iteration| parse(iteration.0).kind.is("fallback_message"));
        let answering_model = iterations.last().and_then(|last| parse(last.0).model.text());
        let side_call = |iteration: &Field<'_>| {
            let Usage { kind, model, .. } = serde_json::from_str(iteration.0).ok()?;
            let usage = BilledUsage::parse(iteration.0)?;
            let was_declined = has_fallback && usage.output > 0 && model.text() != answering_model;
            let model = model.text().or(self.model.text()).map(Cow::into_owned);
            (was_declined || kind.is("advisor_message") || kind.is("compaction")).then(|| RecordedCall {
                model,
                usage: Some(usage),
                ..RecordedCall::default()
            })
        };
        iterations.iter().filter_map(side_call).collect()
    }
}

impl<'a> Field<'a> {
    pub(crate) const ASSISTANT: Field<'static> = Field("\"assistant\"");

    pub(crate) fn json(self) -> &'a str {
        self.0
    }

    /// Gives the value if it is a string that is not empty.
    pub(crate) fn text(self) -> Option<Cow<'a, str>> {
        let text = self.0.strip_prefix('"')?.strip_suffix('"').filter(|text| !text.is_empty())?;
        if text.contains('\\') { serde_json::from_str(self.0).ok().map(Cow::Owned) } else { Some(text.into()) }
    }

    pub(crate) fn is(self, text: &str) -> bool {
        self.0.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) == Some(text)
    }

    pub(crate) fn or(self, other: Field<'a>) -> Field<'a> {
        if self.0.is_empty() { other } else { self }
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Field<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        <&RawValue>::deserialize(deserializer).map(|value| Field(value.get()))
    }
}

/// Parses all of a record, unless only the usage is wanted.
pub(crate) fn whole_record(line: &str, log: &LogFile<'_>) -> Option<Value> {
    (log.detail == Detail::Full).then(|| records::parse_loosely(line).unwrap_or_default())
}

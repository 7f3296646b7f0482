//! Reads a span's attributes by the conventions of GenAI, OpenInference, OpenLLMetry and the Vercel AI SDK.

use std::collections::BTreeMap;

use pressgauge_protocol::{BilledUsage, ToolCall};
use serde_json::{Map, Value, json};

use super::export::number_of;
use super::spans::SpanKind;
use super::usage::{Details, usage_of};
use crate::formats::traced_messages::{TracedContent, decoded, first_of, is_blank, string_of};

/// No convention has a name with more parts than this.
const MAX_NAME_PARTS: usize = 12;

/// The attributes under their dotted names, however the export nested them.
#[derive(Default)]
pub(crate) struct Attributes {
    values: BTreeMap<String, Value>,
    /// The messages that the span has as events, which an older convention asked for.
    event_messages: Vec<Value>,
    event_choice: Value,
}

impl Attributes {
    /// Reads an object of attributes, or OTLP's list of keys and values.
    pub(crate) fn of(written: &Value) -> Attributes {
        let mut attributes = Attributes::default();
        attributes.insert("", plain_object(written));
        attributes
    }

    pub(super) fn of_span(span: &Value) -> Attributes {
        let mut attributes = Attributes::of(first_of(span, &["attributes", "span_attributes"]));
        // Phoenix gives each attribute a column.
        for (column, value) in span.as_object().into_iter().flatten() {
            if let Some(name) = column.strip_prefix("attributes.") {
                attributes.insert(name, value.clone());
            }
        }
        for event in span["events"].as_array().into_iter().flatten() {
            attributes.add_event(string_of(event, &["name"]), plain_object(&event["attributes"]));
        }
        // Pydantic AI keeps the events in an attribute.
        for event in attributes.first(&["events"]).as_array().into_iter().flatten() {
            attributes.add_event(string_of(event, &["event.name"]), event.clone());
        }
        attributes
    }

    fn insert(&mut self, name: &str, value: Value) {
        let inner = |part: &str| if name.is_empty() { part.to_owned() } else { format!("{name}.{part}") };
        match value {
            // What stands under `value` is the traced program's own data, whose keys may have dots.
            Value::Object(fields) if !name.ends_with(".value") => {
                fields.into_iter().for_each(|(part, value)| self.insert(&inner(&part), value));
            }
            Value::Array(items) if name.starts_with("llm.") && name.contains("put_messages") => {
                items.into_iter().enumerate().for_each(|(at, item)| self.insert(&inner(&at.to_string()), item));
            }
            value if is_blank(&value) => {}
            value => drop(self.values.entry(name.to_owned()).or_insert(value)),
        }
    }

    fn add_event(&mut self, name: &str, fields: Value) {
        let role = name.strip_prefix("gen_ai.").and_then(|name| name.strip_suffix(".message"));
        if role.is_none() && name != "gen_ai.choice" {
            return if name.starts_with("gen_ai.") {
                self.insert("", fields)
            };
        }
        let body = decoded(fields.get("gen_ai.event.content").unwrap_or(&fields)).into_owned();
        let Value::Object(mut message) = body else { return };
        match role {
            Some(role) => {
                message.entry("role").or_insert(role.into());
                self.event_messages.push(message.into());
            }
            None if self.event_choice.is_null() => {
                self.event_choice = message.remove("message").unwrap_or(message.into())
            }
            None => {}
        }
    }

    pub(crate) fn kind(&self) -> Option<SpanKind> {
        let names = [
            "openinference.span.kind",
            "ai.operationId",
            "gen_ai.operation.name",
            "llm.request.type",
            "traceloop.span.kind",
            "langfuse.observation.type",
        ];
        names.iter().find_map(|name| SpanKind::named(self.values.get(*name)?.as_str()?))
    }

    pub(crate) fn model(&self) -> Option<String> {
        let named = self.text(&[
            "gen_ai.response.model",
            "llm.model_name",
            "ai.response.model",
            "gen_ai.request.model",
            "ai.model.id",
            "langfuse.observation.model.name",
            "model",
        ]);
        named.or_else(|| self.first(&["llm.invocation_parameters"])["model"].as_str().map(str::to_owned))
    }

    pub(crate) fn usage(&self) -> Option<BilledUsage> {
        let counts = ["gen_ai.usage.", "llm.token_count.", "llm.usage.", "ai.usage."]
            .into_iter()
            .flat_map(|start| self.under(start));
        // Claude Code writes Anthropic's own counts, under names of no convention.
        let bare = ["input_tokens", "output_tokens", "cache_read_tokens", "cache_creation_tokens"];
        let bare = bare.into_iter().filter_map(|name| Some((name, self.values.get(name)?)));
        let counted = (usage_of(bare, Details::Beside).filter(|_| self.values.contains_key("cache_creation_tokens")))
            .or_else(|| usage_of(counts, Details::Included))
            .or_else(|| usage_of([("", &self.first(&["langfuse.observation.usage_details"]))], Details::Beside));
        // The provider's own words leave no doubt about the cache, and tell its two lifetimes apart.
        let (response, metadata) = (self.first(&["output.value"]), self.first(&["ai.response.providerMetadata"]));
        let stated = [&response["usage"], &metadata["anthropic"]["usage"]]
            .into_iter()
            .find_map(|usage| BilledUsage::parse(&usage.to_string()));
        let usage = match (counted, stated.filter(|stated| stated.input() > 0)) {
            (Some(counted), Some(stated)) if stated.cached() > 0 && stated.cached() >= counted.cached() => {
                BilledUsage {
                    output: counted.output.max(stated.output),
                    reasoning: counted.reasoning.max(stated.reasoning),
                    ..stated
                }
            }
            (counted, stated) => counted.or(stated)?,
        };
        let tier = self.text(&["openai.response.service_tier", "gen_ai.openai.response.service_tier"]);
        let tier = tier.as_deref().or(response["service_tier"].as_str()).and_then(|name| name.parse().ok());
        Some(BilledUsage { tier: tier.unwrap_or(usage.tier), ..usage })
    }

    pub(super) fn cost(&self) -> Option<f64> {
        let names = [
            "llm.cost.total",
            "gen_ai.usage.cost",
            "gen_ai.usage.total_cost",
            "gen_ai.cost.total_cost",
            "operation.cost",
        ];
        names.iter().find_map(|name| number_of(self.values.get(*name)?)).filter(|&cost| cost > 0.0)
    }

    /// The call that a tool's span has run, without its arguments.
    pub(crate) fn tool(&self, span_name: &str) -> ToolCall {
        let name =
            self.text(&["gen_ai.tool.name", "ai.toolCall.name", "tool.name"]).unwrap_or_else(|| span_name.to_owned());
        let id = self.text(&["gen_ai.tool.call.id", "ai.toolCall.id", "tool.id"]).unwrap_or_default();
        ToolCall { id, name, arguments: String::new() }
    }

    pub(crate) fn content(&self) -> TracedContent {
        let tools = self.first(&["gen_ai.tool.definitions", "ai.prompt.tools", "llm.tools", "llm.request.functions"]);
        let mut content = TracedContent {
            tools: if tools.is_null() { self.first(&["llm.invocation_parameters"])["tools"].clone() } else { tools },
            system: self.first(&["gen_ai.system_instructions", "gen_ai.system.instructions"]),
            input: self.first(&[
                "gen_ai.input.messages",
                "ai.prompt.messages",
                "llm.input_messages",
                "gen_ai.prompt",
                "llm.prompts",
            ]),
            output: self.first(&["gen_ai.output.messages", "llm.output_messages", "gen_ai.completion"]),
        };
        // Exporters keep only so many attributes, so the request itself is more often whole than the numbered messages.
        let request =
            self.first(&["input.value", "gcp.vertex.agent.llm_request", "request_data", "langfuse.observation.input"]);
        if request["messages"]
            .as_array()
            .is_some_and(|messages| messages.iter().all(|message| message["role"].is_string()))
        {
            let first = &content.input[0]["message"];
            content.system = if first["role"] == "system" { first.clone() } else { content.system };
            content.input = request;
        } else if content.input.is_null() {
            let arguments = self.first(&["ai.toolCall.args", "gen_ai.tool.call.arguments"]);
            content.input = first_filled([self.event_messages.clone().into(), request, arguments]);
        }
        let (text, calls) = (self.values.get("ai.response.text"), self.values.get("ai.response.toolCalls"));
        let response = text.or(calls).map(|_| json!({"role": "assistant", "content": text, "tool_calls": calls}));
        let others = [
            "ai.toolCall.result",
            "gen_ai.tool.call.result",
            "ai.response.object",
            "gcp.vertex.agent.llm_response",
            "response_data",
            "output.value",
            "langfuse.observation.output",
        ];
        let other = others.iter().find_map(|name| self.values.get(*name).cloned());
        content.output = first_filled([content.output, self.event_choice.clone(), response.into(), other.into()]);
        content
    }

    pub(super) fn text(&self, names: &[&str]) -> Option<String> {
        names.iter().find_map(|name| self.values.get(*name)?.as_str()).map(str::to_owned)
    }

    /// The first of these attributes that is there, whole or as a list of numbered attributes.
    fn first(&self, names: &[&str]) -> Value {
        first_filled(names.iter().map(|name| match self.values.get(*name) {
            Some(value) => decoded(value).into_owned(),
            None => {
                let start = format!("{name}.");
                nested(
                    self.under(&start)
                        .filter(|(rest, _)| rest.starts_with(|first: char| first.is_ascii_digit()))
                        .collect(),
                    0,
                )
            }
        }))
    }

    /// Lists the attributes whose names have this start, each with the rest of its name.
    fn under<'a>(&'a self, start: &'a str) -> impl Iterator<Item = (&'a str, &'a Value)> {
        self.values.range(start.to_owned()..).map_while(move |(name, value)| Some((name.strip_prefix(start)?, value)))
    }
}

pub(crate) fn first_filled(values: impl IntoIterator<Item = Value>) -> Value {
    values.into_iter().find(|value| !is_blank(value)).unwrap_or_default()
}

/// Puts names such as `0.message.role` back together as lists and objects.
fn nested(values: Vec<(&str, &Value)>, depth: usize) -> Value {
    let mut groups: BTreeMap<(Option<u64>, &str), Vec<_>> = BTreeMap::new();
    for (name, value) in values {
        if name.is_empty() || depth > MAX_NAME_PARTS {
            return value.clone();
        }
        let (first, rest) = name.split_once('.').unwrap_or((name, ""));
        groups.entry((first.parse().ok(), first)).or_default().push((rest, value));
    }
    let is_list = groups.keys().all(|(number, _)| number.is_some());
    let fields = groups.into_iter().map(|((_, name), values)| (name.to_owned(), nested(values, depth + 1)));
    if is_list { fields.map(|(_, value)| value).collect() } else { Value::Object(fields.collect()) }
}

fn plain_object(written: &Value) -> Value {
    let written = decoded(written);
    let Value::Array(pairs) = &*written else { return written.into_owned() };
    let fields = pairs.iter().map(|pair| (string_of(pair, &["key"]).to_owned(), plain_value(&pair["value"])));
    fields.collect::<Map<_, _>>().into()
}

/// OTLP wraps each value in an object that names its type, as in `{"intValue": "7"}`.
fn plain_value(written: &Value) -> Value {
    match written.as_object().and_then(|fields| fields.iter().find(|(_, value)| !value.is_null())) {
        Some((kind, list)) if kind.starts_with("array") => {
            list["values"].as_array().into_iter().flatten().map(plain_value).collect()
        }
        Some((kind, pairs)) if kind.starts_with("kvlist") => plain_object(&pairs["values"]),
        Some((kind, Value::String(digits))) if kind.starts_with("int") => digits.parse::<i64>().ok().into(),
        Some((_, value)) => value.clone(),
        None if written.is_object() => Value::Null,
        None => written.clone(),
    }
}

//! Langfuse's exports: a trace with its observations, a page of the API, or a list of observations.
//!
//! An observation is a span under other names, so the calls are picked as they are from OpenTelemetry's spans.

use anyhow::Result;
use pressgauge_pricing::RecordedCall;
use pressgauge_protocol::BilledUsage;
use serde_json::Value;

use super::open_telemetry::attributes::{Attributes, first_filled};
use super::open_telemetry::export::{for_each_span, has_under, number_of, time_of};
use super::open_telemetry::spans::{Span, SpanKind, Spans};
use super::open_telemetry::usage::{Details, usage_of};
use super::traced_messages::{TracedContent, decoded, first_of, string_of};
use crate::{FileStart, LogFile, LogFormat, Notes};

pub(super) struct Langfuse;

const CONTAINERS: &[&str] = &["data", "traces", "trace", "observations"];
const PLACES: [&str; 8] = [
    "",
    "data/",
    "observations/",
    "trace/observations/",
    "traces/observations/",
    "data/observations/",
    "data/trace/observations/",
    "traces/trace/observations/",
];
const OBSERVATIONS: [&str; 10] = [
    "type parentObservationId",
    "type parent_observation_id",
    "type usageDetails",
    "type usage_details",
    "type startTime calculatedTotalCost",
    "type start_time calculated_total_cost",
    "type startTime traceId model",
    "type start_time trace_id model",
    "type startTime model usage",
    "type start_time model usage",
];

impl LogFormat for Langfuse {
    fn name(&self) -> &'static str {
        "a Langfuse export"
    }

    fn recognises(&self, start: &FileStart) -> bool {
        // A trace's own input may be so long that its observations start beyond what is looked at.
        has_under(start, &PLACES, &OBSERVATIONS) || start.has(&["trace/projectId trace/bookmarked"])
    }

    fn read(&self, log: &mut LogFile<'_>) -> Result<()> {
        let mut spans = Spans::new(log.scratch_folder)?;
        log.for_each_record(log.start.layout, |record, log| {
            let mut is_known = false;
            for_each_span(record, CONTAINERS, &["type"], &mut |observation, _| {
                is_known = true;
                let (span, content) = read_observation(observation, log.notes);
                spans.add(span, &content)
            })?;
            log.notes.leave_out("records without observations", usize::from(!is_known));
            Ok(())
        })?;
        spans.emit_calls(log)
    }
}

fn read_observation(observation: &Value, notes: &mut Notes) -> (Span, TracedContent) {
    let text = |names: &[&str]| Some(string_of(observation, names)).filter(|text| !text.is_empty()).map(str::to_owned);
    // An observation that came in through OpenTelemetry keeps its attributes, which often say more than its own fields.
    let metadata = decoded(&observation["metadata"]);
    let attributes = Attributes::of(&metadata["attributes"]);
    let (name, traced) = (string_of(observation, &["name"]), attributes.content());
    let parameters = decoded(first_of(observation, &["modelParameters", "model_parameters"]));
    // Langfuse keeps only the text of a reply that has both text and calls from the Vercel AI SDK.
    let output = if traced.output["tool_calls"].is_null() { observation["output"].clone() } else { Value::Null };
    let content = TracedContent {
        tools: first_filled([traced.tools, metadata["tools"].clone(), parameters["tools"].clone()]),
        system: traced.system,
        input: first_filled([observation["input"].clone(), traced.input]),
        output: first_filled([output, traced.output]),
    };
    let recorded = RecordedCall {
        model: text(&["model", "providedModelName", "provided_model_name"]).or_else(|| attributes.model()),
        time: time_of(first_of(observation, &["startTime", "start_time"])),
        usage: usage(observation, attributes.usage(), notes),
        stated_cost: stated_cost(observation),
    };
    // People mark a whole handler as a generation, which then has nothing that a call has.
    let is_bare = recorded.model.is_none() && recorded.usage.is_none() && recorded.stated_cost.is_none();
    let has_messages = || content.prompt(&mut Notes::default()).is_some() && !decoded(&content.input).is_string();
    let kind = match (SpanKind::named(string_of(observation, &["type"])), name.starts_with("ai.")) {
        (kind, true) => SpanKind::named(name.rsplit(':').next().unwrap_or(name)).or(kind),
        (Some(SpanKind::ModelCall), _) if is_bare && !has_messages() => None,
        (kind, _) => kind,
    };
    let span = Span {
        trace: text(&["traceId", "trace_id"]).unwrap_or_default(),
        id: text(&["id"]).unwrap_or_default(),
        parent: text(&["parentObservationId", "parent_observation_id"]).unwrap_or_default(),
        kind: kind.unwrap_or(SpanKind::Agent),
        has_failed: observation["level"] == "ERROR",
        project: text(&["projectName", "project_name", "projectId", "project_id"]),
        end: time_of(first_of(observation, &["endTime", "end_time"])),
        response_id: None,
        tool: attributes.tool(name),
        recorded,
    };
    (span, content)
}

/// `traced` is the usage by the attributes that Langfuse was sent.
fn usage(observation: &Value, traced: Option<BilledUsage>, notes: &mut Notes) -> Option<BilledUsage> {
    let details = decoded(first_of(observation, &["usageDetails", "usage_details"]));
    let older = decoded(&observation["usage"]);
    if older["unit"].as_str().is_some_and(|unit| unit != "TOKENS") {
        return None;
    }
    let columns = [
        ("input", first_of(observation, &["promptTokens", "prompt_tokens", "inputUsage", "input_usage"])),
        ("output", first_of(observation, &["completionTokens", "completion_tokens", "outputUsage", "output_usage"])),
    ];
    let convention = if details["prompt_tokens"].is_null() { Details::Beside } else { Details::Included };
    let usage = usage_of([("", &*details)], convention)
        .or_else(|| usage_of([("", &*older)], Details::Beside))
        .or_else(|| usage_of(columns, Details::Beside));
    match (usage, traced.filter(|traced| traced.cached() > 0)) {
        // Some versions of Langfuse put the cached tokens beside an input that already includes them.
        (Some(usage), Some(traced)) if usage.cached() > 0 && usage.fresh_input == traced.input() => Some(traced),
        (Some(usage), Some(_)) if usage.cached() == 0 => {
            notes.note("Langfuse counted no cached tokens for a call whose metadata has some, so that call cost less than is shown.");
            Some(usage)
        }
        _ => usage.or(traced),
    }
}

/// Langfuse gives a cost of zero for a model whose price it does not know.
fn stated_cost(observation: &Value) -> Option<f64> {
    let details = decoded(first_of(observation, &["costDetails", "cost_details"]));
    let totals =
        ["calculatedTotalCost", "calculated_total_cost", "totalCost", "total_cost"].map(|name| &observation[name]);
    let parts = details.as_object().into_iter().flatten().filter_map(|(_, cost)| number_of(cost)).sum();
    let mut costs = [&details["total"]].into_iter().chain(totals).filter_map(number_of).chain([parts]);
    costs.find(|&cost: &f64| cost > 0.0 && cost.is_finite())
}

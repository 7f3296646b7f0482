//! OpenTelemetry's spans: OTLP as JSON, and the flat exports of the console exporter and of Phoenix.

pub(super) mod attributes;
pub(super) mod export;
pub(super) mod spans;
pub(super) mod usage;

use anyhow::Result;
use pressgauge_pricing::RecordedCall;
use serde_json::Value;

use self::attributes::Attributes;
use self::export::{for_each_span, time_of};
use self::spans::{Span, SpanKind, Spans};
use super::traced_messages::{TracedContent, first_of, string_of};
use crate::{FileStart, LogFile, LogFormat};

pub(super) struct OpenTelemetry;

/// The fields that lead from an export to its spans.
const CONTAINERS: &[&str] = &[
    "resourceSpans",
    "resource_spans",
    "batches",
    "scopeSpans",
    "scope_spans",
    "instrumentationLibrarySpans",
    "spans",
    "child_spans",
    "traces",
    "data",
];
const FLAT_SPANS: [&str; 5] = [
    "context/span_id context/trace_id attributes",
    "context.span_id start_time",
    "spanId traceId name attributes",
    "span_id trace_id name attributes",
    "span_id span_attributes",
];

impl LogFormat for OpenTelemetry {
    fn name(&self) -> &'static str {
        "an OpenTelemetry trace"
    }

    fn recognises(&self, start: &FileStart) -> bool {
        start.has(&[
            "resourceSpans",
            "resource_spans",
            "data/resourceSpans",
            "batches/scopeSpans",
            "batches/instrumentationLibrarySpans",
        ]) || export::has_under(start, &["", "data/", "spans/", "data/spans/", "traces/spans/"], &FLAT_SPANS)
    }

    fn read(&self, log: &mut LogFile<'_>) -> Result<()> {
        let mut spans = Spans::new(log.scratch_folder)?;
        let id_fields = ["spanId", "span_id", "context", "context.span_id", "attributes"];
        log.for_each_record(log.start.layout, |record, log| {
            let mut is_known = false;
            for_each_span(record, CONTAINERS, &id_fields, &mut |written, resource| {
                is_known = true;
                let (span, content) = read_span(written, resource);
                spans.add(span, &content)
            })?;
            log.notes.leave_out("records without spans, such as logs and metrics", usize::from(!is_known));
            Ok(())
        })?;
        spans.emit_calls(log)
    }
}

fn read_span(written: &Value, resource: &Value) -> (Span, TracedContent) {
    let attributes = Attributes::of_span(written);
    let id = |names: &[&str]| {
        let mut places = [written, &written["context"]].into_iter().map(|holder| string_of(holder, names));
        places.find(|id| !id.is_empty()).unwrap_or_default().to_owned()
    };
    let (content, usage) = (attributes.content(), attributes.usage());
    let (model, name) = (attributes.model(), string_of(written, &["name", "span_name"]));
    let looks_like_call = usage.is_some() || (model.is_some() && !content.input.is_null());
    let kind = (attributes.kind())
        .or_else(|| SpanKind::named(string_of(written, &["span_kind"])))
        .unwrap_or(if looks_like_call { SpanKind::ModelCall } else { SpanKind::Other });
    let status = [first_of(&written["status"], &["code", "status_code"]), &written["status_code"], &written["status"]];
    let resource = Attributes::of(&(if resource.is_null() { &written["resource"] } else { resource })["attributes"]);
    let span = Span {
        trace: id(&["traceId", "trace_id", "context.trace_id"]),
        id: id(&["spanId", "span_id", "context.span_id"]),
        parent: id(&["parentSpanId", "parent_span_id", "parent_id", "parentId"]),
        kind,
        has_failed: status
            .iter()
            .any(|&code| code == 2 || code.as_str().is_some_and(|code| code.to_uppercase().ends_with("ERROR"))),
        project: resource
            .text(&["openinference.project.name", "service.name"])
            .filter(|name| !name.starts_with("unknown_service")),
        end: time_of(first_of(written, &["endTimeUnixNano", "end_time_unix_nano", "end_time", "endTime"])),
        response_id: attributes.text(&["gen_ai.response.id", "ai.response.id"]),
        tool: attributes.tool(name),
        recorded: RecordedCall {
            model,
            time: time_of(first_of(
                written,
                &["startTimeUnixNano", "start_time_unix_nano", "start_time", "startTime", "timestamp"],
            )),
            usage,
            stated_cost: attributes.cost(),
        },
    };
    (span, content)
}

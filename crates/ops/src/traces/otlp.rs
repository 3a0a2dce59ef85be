//! Spans in the JSON encoding of OTLP.

use std::collections::BTreeMap;
use std::time::SystemTime;

use byleave_gate::Observation;
use byleave_wire::{Json, object, random_id};

use super::sampling::Parent;

const SPAN_KIND_SERVER: i32 = 2;
const STATUS_CODE_ERROR: i32 = 2;

/// The outcomes that mark a span as an error. A refusal is not one, since byleave worked as meant.
const FAILURES: [&str; 4] = ["tool_error", "protocol_error", "failed", "outcome_unknown"];

/// The body of one request to the collector.
pub fn export_request(resource: &BTreeMap<String, String>, spans: &[Json]) -> Json {
    let pairs = resource
        .iter()
        .map(|(key, value)| (key.as_str(), value.as_str()));
    let resource = object! { "attributes" => attributes(pairs) };

    let scope = object! { "name" => "byleave" };
    let scope_spans = object! { "scope" => scope, "spans" => spans };
    let resource_spans = object! { "resource" => resource, "scopeSpans" => [scope_spans] };

    object! { "resourceSpans" => [resource_spans] }
}

/// The span of a call that has ended.
pub fn span(call: &Observation, trace_id: &str, parent: Option<&Parent>) -> Json {
    let mut pairs = vec![
        ("mcp.method.name", call.method),
        ("gen_ai.tool.name", call.tool),
        ("byleave.server", call.server),
        ("byleave.verdict", call.verdict),
        ("byleave.outcome", call.outcome),
    ];

    let mut status = None;
    if FAILURES.contains(&call.outcome) {
        pairs.push(("error.type", call.outcome));
        status = Some(object! { "code" => STATUS_CODE_ERROR });
    }

    let name = format!("{} {}", call.method, call.tool);
    object! {
        "traceId" => trace_id,
        "spanId" => format!("{:.16}", random_id()),
        "parentSpanId" => parent.map(|parent| parent.span_id),
        "name" => name.trim_end(),
        "kind" => SPAN_KIND_SERVER,
        "startTimeUnixNano" => unix_nanoseconds(call.started),
        "endTimeUnixNano" => unix_nanoseconds(call.started + call.duration),
        "attributes" => attributes(pairs),
        "status" => status,
    }
}

/// Attributes with an empty value are left out.
fn attributes<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> Vec<Json> {
    let mut attributes = Vec::new();

    for (key, text) in pairs {
        if !text.is_empty() {
            let value = object! { "stringValue" => text };
            attributes.push(object! { "key" => key, "value" => value });
        }
    }

    attributes
}

/// OTLP writes 64-bit numbers as text.
fn unix_nanoseconds(time: SystemTime) -> String {
    let since_epoch = time.duration_since(SystemTime::UNIX_EPOCH);
    since_epoch.unwrap_or_default().as_nanos().to_string()
}

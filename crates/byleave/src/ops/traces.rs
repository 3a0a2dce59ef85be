//! One OpenTelemetry span for each call, sent as OTLP JSON over HTTP. Spans hold no arguments or results.

use std::convert::Infallible;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use byleave_gateway::Observation;
use byleave_wire::{Json, Secret, object, random_id};
use parking_lot::Mutex;
use percent_encoding::percent_decode_str;
use tokio::sync::Notify;

use super::{post, variable};

/// Spans are dropped beyond this, so that a dead collector costs no memory.
const MAX_QUEUED: usize = 8192;
const BATCH: usize = 512;
const SERVER_SPAN: i32 = 2;
const ERROR_STATUS: i32 = 2;
const FAILURES: [&str; 4] = ["tool_error", "protocol_error", "failed", "outcome_unknown"];

pub struct Traces {
    endpoint: Secret,
    headers: Vec<(String, Secret)>,
    resource: Json,
    sampler: Sampler,
    delay: Duration,
    queued: Mutex<Vec<Json>>,
    batch_is_full: Notify,
    is_failing: AtomicBool,
}

impl Traces {
    pub fn from_environment() -> Option<Self> {
        let setting = |name| {
            variable(&format!("OTEL_EXPORTER_OTLP_TRACES_{name}"))
                .or_else(|| variable(&format!("OTEL_EXPORTER_OTLP_{name}")))
        };
        let base = variable("OTEL_EXPORTER_OTLP_ENDPOINT")
            .map(|base| format!("{}/v1/traces", base.trim_end_matches('/')));
        let endpoint = Secret::new(variable("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT").or(base)?);
        if variable("OTEL_SDK_DISABLED").is_some_and(|value| value.eq_ignore_ascii_case("true"))
            || variable("OTEL_TRACES_EXPORTER").is_some_and(|exporters| !exporters.contains("otlp"))
        {
            return None;
        }
        if setting("PROTOCOL").as_deref() == Some("grpc") {
            tracing::warn!(
                "traces are off: byleave sends OTLP over HTTP, and OTEL_EXPORTER_OTLP_PROTOCOL says grpc"
            );
            return None;
        }
        let delay =
            variable("OTEL_BSP_SCHEDULE_DELAY").and_then(|milliseconds| milliseconds.parse().ok());
        Some(Self {
            endpoint,
            headers: pairs(setting("HEADERS"))
                .into_iter()
                .map(|(name, value)| (name, Secret::new(value)))
                .collect(),
            resource: resource(),
            sampler: Sampler::new(
                variable("OTEL_TRACES_SAMPLER"),
                variable("OTEL_TRACES_SAMPLER_ARG"),
            ),
            delay: Duration::from_millis(delay.unwrap_or(5000).max(10)),
            queued: Mutex::default(),
            batch_is_full: Notify::new(),
            is_failing: AtomicBool::new(false),
        })
    }

    pub fn queue(&self, call: &Observation) {
        let parent = call.traceparent.and_then(Parent::parse);
        let trace = parent
            .as_ref()
            .map_or_else(random_id, |parent| parent.trace.to_owned());
        let mut queued = self.queued.lock();
        if queued.len() < MAX_QUEUED && self.sampler.keeps(&trace, parent.as_ref()) {
            queued.push(span(call, &trace, parent.as_ref()));
            if queued.len() == BATCH {
                self.batch_is_full.notify_one();
            }
        }
    }

    pub async fn export_for_ever(&self) -> Infallible {
        loop {
            let _ = tokio::time::timeout(self.delay, self.batch_is_full.notified()).await;
            self.export().await;
        }
    }

    /// Sends what is queued, once.
    pub async fn export(&self) {
        let spans = std::mem::take(&mut *self.queued.lock());
        for batch in spans.chunks(BATCH) {
            let scope = object! { "scope" => object! { "name" => "byleave" }, "spans" => batch };
            let body = object! { "resourceSpans" => [object! { "resource" => self.resource, "scopeSpans" => [scope] }] };
            let sent = post(self.endpoint.expose(), &self.headers, body.to_string()).await;
            let was_failing = self.is_failing.swap(sent.is_err(), Ordering::Relaxed);
            if let Err(error) = sent {
                if !was_failing {
                    tracing::warn!(
                        "traces are being dropped, because their collector fails: {error:#}"
                    );
                }
                return;
            }
        }
    }
}

fn span(call: &Observation, trace: &str, parent: Option<&Parent>) -> Json {
    let nanoseconds = |time: SystemTime| {
        time.duration_since(SystemTime::UNIX_EPOCH)
            .unwrap_or_default()
            .as_nanos()
            .to_string()
    };
    let failure = FAILURES.contains(&call.outcome).then_some(call.outcome);
    let facts = [
        ("mcp.method.name", call.method),
        ("gen_ai.tool.name", call.tool),
        ("error.type", failure.unwrap_or_default()),
        ("byleave.server", call.server),
        ("byleave.verdict", call.verdict),
        ("byleave.outcome", call.outcome),
    ];
    object! {
        "traceId" => trace,
        "spanId" => format!("{:.16}", random_id()),
        "parentSpanId" => parent.map(|parent| parent.span),
        "name" => format!("{} {}", call.method, call.tool).trim_end(),
        "kind" => SERVER_SPAN,
        "startTimeUnixNano" => nanoseconds(call.started),
        "endTimeUnixNano" => nanoseconds(call.started + call.duration),
        "attributes" => attributes(facts),
        "status" => failure.map(|_| object! { "code" => ERROR_STATUS }),
    }
}

fn resource() -> Json {
    let mut facts = std::collections::BTreeMap::from([
        ("service.name".to_owned(), "byleave".to_owned()),
        (
            "service.version".to_owned(),
            env!("CARGO_PKG_VERSION").to_owned(),
        ),
    ]);
    facts.extend(pairs(variable("OTEL_RESOURCE_ATTRIBUTES")));
    facts.extend(variable("OTEL_SERVICE_NAME").map(|name| ("service.name".to_owned(), name)));
    object! { "attributes" => attributes(facts.iter().map(|(key, value)| (key.as_str(), value.as_str()))) }
}

fn attributes<'a>(facts: impl IntoIterator<Item = (&'a str, &'a str)>) -> Vec<Json> {
    let known = facts.into_iter().filter(|(_, value)| !value.is_empty());
    known
        .map(|(key, value)| object! { "key" => key, "value" => object! { "stringValue" => value } })
        .collect()
}

/// Reads `a=1,b=two%20words`.
fn pairs(list: Option<String>) -> Vec<(String, String)> {
    let decoded = |text: &str| {
        percent_decode_str(text.trim())
            .decode_utf8_lossy()
            .into_owned()
    };
    let pairs = list
        .iter()
        .flat_map(|list| list.split(','))
        .filter_map(|pair| pair.split_once('='));
    pairs
        .map(|(key, value)| (decoded(key), decoded(value)))
        .collect()
}

/// The caller's span, from a W3C `traceparent`.
#[derive(Debug, PartialEq)]
struct Parent<'a> {
    trace: &'a str,
    span: &'a str,
    is_sampled: bool,
}

impl<'a> Parent<'a> {
    fn parse(traceparent: &'a str) -> Option<Self> {
        let is_hex = |field: &&str| {
            field
                .bytes()
                .all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
        };
        let mut fields = traceparent.split('-');
        let mut field = |length| {
            fields
                .next()
                .filter(|field| field.len() == length)
                .filter(is_hex)
        };
        let (version, trace, span, flags) = (field(2)?, field(32)?, field(16)?, field(2)?);
        let is_zero = |id: &str| id.bytes().all(|byte| byte == b'0');
        let is_valid = version != "ff"
            && (version != "00" || fields.next().is_none())
            && !is_zero(trace)
            && !is_zero(span);
        is_valid.then_some(Self {
            trace,
            span,
            is_sampled: u8::from_str_radix(flags, 16).ok()? & 1 == 1,
        })
    }
}

struct Sampler {
    follows_parent: bool,
    ratio: f64,
}

impl Sampler {
    fn new(name: Option<String>, argument: Option<String>) -> Self {
        let name = name.unwrap_or_else(|| "parentbased_always_on".to_owned());
        let ratio = match name.trim_start_matches("parentbased_") {
            "always_off" => 0.0,
            "traceidratio" => argument.and_then(|ratio| ratio.parse().ok()).unwrap_or(1.0),
            _ => 1.0,
        };
        Self {
            follows_parent: name.starts_with("parentbased_"),
            ratio,
        }
    }

    fn keeps(&self, trace: &str, parent: Option<&Parent>) -> bool {
        // The end of a trace's id is random, so every service draws the same lot.
        let lot = trace
            .get(24..)
            .and_then(|end| u32::from_str_radix(end, 16).ok())
            .unwrap_or(0);
        let is_drawn = f64::from(lot) < self.ratio * (f64::from(u32::MAX) + 1.0);
        parent
            .filter(|_| self.follows_parent)
            .map_or(is_drawn, |parent| parent.is_sampled)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TRACE: &str = "4bf92f3577b34da6a3ce929d8e0e4736";
    const SPAN: &str = "00f067aa0ba902b7";

    #[test]
    fn only_a_valid_traceparent_is_continued() {
        let parent = Parent {
            trace: TRACE,
            span: SPAN,
            is_sampled: true,
        };
        assert_eq!(
            Parent::parse(&format!("01-{TRACE}-{SPAN}-03-more")),
            Some(parent)
        );
        for wrong in [
            "00-T-S-01-more",
            "ff-T-S-01",
            "00-T-S",
            "00-T-0000000000000000-01",
            "00-T-S-é",
            "00-S-T-01",
        ] {
            assert_eq!(
                Parent::parse(&wrong.replace('T', TRACE).replace('S', SPAN)),
                None,
                "{wrong}"
            );
        }
    }

    #[test]
    fn sampling_follows_the_parent_or_the_ratio() {
        let keeps = |name: &str, ratio: &str, parent| {
            Sampler::new(Some(name.into()), Some(ratio.into())).keeps(TRACE, parent)
        };
        let unsampled = Parent {
            trace: TRACE,
            span: SPAN,
            is_sampled: false,
        };
        assert!(
            keeps("traceidratio", "0.6", Some(&unsampled)) && !keeps("traceidratio", "0.5", None)
        );
        assert!(
            keeps("parentbased_always_on", "", None)
                && !keeps("parentbased_always_on", "", Some(&unsampled))
        );
    }
}

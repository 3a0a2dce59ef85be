//! The settings for traces, from OpenTelemetry's standard environment variables.

use std::collections::BTreeMap;
use std::time::Duration;

use byleave_wire::Secret;
use percent_encoding::percent_decode_str;

use super::sampling::Sampler;
use crate::environment::variable;
use crate::post::Endpoint;

const DEFAULT_DELAY: Duration = Duration::from_secs(5);
const SHORTEST_DELAY: Duration = Duration::from_millis(10);

/// Where spans go, which of them, and how often.
pub struct Settings {
    pub collector: Endpoint,
    /// The attributes that describe this process.
    pub resource: BTreeMap<String, String>,
    pub sampler: Sampler,
    /// The longest time between two exports.
    pub delay: Duration,
}

impl Settings {
    /// Returns `None` if no collector is named, or traces are switched off.
    pub fn from_environment() -> Option<Self> {
        let url = collector_url()?;
        if is_switched_off() {
            return None;
        }

        if exporter_setting("PROTOCOL").as_deref() == Some("grpc") {
            tracing::warn!(
                "traces are off: byleave sends OTLP over HTTP, and OTEL_EXPORTER_OTLP_PROTOCOL \
                 says grpc"
            );
            return None;
        }

        let sampler = Sampler::new(
            variable("OTEL_TRACES_SAMPLER").as_deref(),
            variable("OTEL_TRACES_SAMPLER_ARG").as_deref(),
        );

        Some(Self {
            collector: Endpoint {
                url: Secret::new(url),
                headers: headers(),
            },
            resource: resource(),
            sampler,
            delay: chosen_delay().unwrap_or(DEFAULT_DELAY),
        })
    }
}

fn collector_url() -> Option<String> {
    if let Some(url) = variable("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") {
        return Some(url);
    }

    let base = variable("OTEL_EXPORTER_OTLP_ENDPOINT")?;
    Some(format!("{}/v1/traces", base.trim_end_matches('/')))
}

fn is_switched_off() -> bool {
    let disabled = variable("OTEL_SDK_DISABLED");
    if disabled.is_some_and(|value| value.eq_ignore_ascii_case("true")) {
        return true;
    }

    let exporters = variable("OTEL_TRACES_EXPORTER");
    exporters.is_some_and(|exporters| !exporters.contains("otlp"))
}

/// The setting for traces alone, or else the one for all signals.
fn exporter_setting(name: &str) -> Option<String> {
    let for_traces = variable(&format!("OTEL_EXPORTER_OTLP_TRACES_{name}"));
    for_traces.or_else(|| variable(&format!("OTEL_EXPORTER_OTLP_{name}")))
}

fn headers() -> Vec<(String, Secret)> {
    let list = exporter_setting("HEADERS").unwrap_or_default();

    parse_pairs(&list)
        .into_iter()
        .map(|(name, value)| (name, Secret::new(value)))
        .collect()
}

fn resource() -> BTreeMap<String, String> {
    let mut resource = BTreeMap::new();
    resource.insert("service.name".into(), "byleave".into());
    resource.insert("service.version".into(), env!("CARGO_PKG_VERSION").into());

    if let Some(list) = variable("OTEL_RESOURCE_ATTRIBUTES") {
        resource.extend(parse_pairs(&list));
    }
    if let Some(name) = variable("OTEL_SERVICE_NAME") {
        resource.insert("service.name".into(), name);
    }

    resource
}

fn chosen_delay() -> Option<Duration> {
    let milliseconds = variable("OTEL_BSP_SCHEDULE_DELAY")?.parse().ok()?;
    Some(Duration::from_millis(milliseconds).max(SHORTEST_DELAY))
}

/// Parses a list such as `a=1,b=two%20words`.
fn parse_pairs(list: &str) -> Vec<(String, String)> {
    list.split(',')
        .filter_map(|pair| pair.split_once('='))
        .map(|(key, value)| (decode(key), decode(value)))
        .collect()
}

fn decode(text: &str) -> String {
    let decoded = percent_decode_str(text.trim());
    decoded.decode_utf8_lossy().into_owned()
}

//! Which trace a call belongs to, and whether its span is kept.

/// The caller's span, from a W3C `traceparent`.
#[derive(Debug, PartialEq)]
pub struct Parent<'a> {
    pub trace_id: &'a str,
    pub span_id: &'a str,
    is_sampled: bool,
}

impl<'a> Parent<'a> {
    /// Returns `None` for an invalid value, and the call then starts a trace of its own.
    pub fn parse(traceparent: &'a str) -> Option<Self> {
        let mut fields = traceparent.split('-');
        let version = hex_field(fields.next()?, 2)?;
        let trace_id = hex_field(fields.next()?, 32)?;
        let span_id = hex_field(fields.next()?, 16)?;
        let flags = hex_field(fields.next()?, 2)?;

        // Later versions may add fields, and version ff is reserved.
        let has_more_fields = fields.next().is_some();
        if version == "ff" || (version == "00" && has_more_fields) {
            return None;
        }
        if is_all_zeros(trace_id) || is_all_zeros(span_id) {
            return None;
        }

        let flags = u8::from_str_radix(flags, 16).ok()?;
        Some(Self {
            trace_id,
            span_id,
            is_sampled: flags & 1 == 1,
        })
    }
}

/// The field, if it is exactly `length` lower-case hexadecimal digits.
fn hex_field(field: &str, length: usize) -> Option<&str> {
    let is_hex = field
        .bytes()
        .all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));

    (is_hex && field.len() == length).then_some(field)
}

fn is_all_zeros(id: &str) -> bool {
    id.bytes().all(|byte| byte == b'0')
}

/// One of OpenTelemetry's standard samplers.
pub struct Sampler {
    follows_parent: bool,
    /// The share of traces that are kept, from 0 to 1.
    ratio: f64,
}

impl Sampler {
    /// Takes the values of `OTEL_TRACES_SAMPLER` and `OTEL_TRACES_SAMPLER_ARG`.
    pub fn new(name: Option<&str>, argument: Option<&str>) -> Self {
        let name = name.unwrap_or("parentbased_always_on");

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

    /// Whether a span of this trace is exported.
    pub fn keeps(&self, trace_id: &str, parent: Option<&Parent>) -> bool {
        if self.follows_parent
            && let Some(parent) = parent
        {
            return parent.is_sampled;
        }

        // The end of a trace's id is random. Going by it, every service keeps the same traces.
        let last_digits = trace_id.get(24..).unwrap_or_default();
        let random = u32::from_str_radix(last_digits, 16).unwrap_or(0);
        let threshold = self.ratio * (f64::from(u32::MAX) + 1.0);

        f64::from(random) < threshold
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TRACE: &str = "4bf92f3577b34da6a3ce929d8e0e4736";
    const SPAN: &str = "00f067aa0ba902b7";

    #[test]
    fn only_a_valid_traceparent_is_continued() {
        let later_version = format!("01-{TRACE}-{SPAN}-03-more");
        let parent = Parent {
            trace_id: TRACE,
            span_id: SPAN,
            is_sampled: true,
        };
        assert_eq!(Parent::parse(&later_version), Some(parent));

        for wrong in [
            "00-T-S-01-more",
            "ff-T-S-01",
            "00-T-S",
            "00-T-0000000000000000-01",
            "00-T-S-é",
            "00-S-T-01",
        ] {
            let traceparent = wrong.replace('T', TRACE).replace('S', SPAN);
            assert_eq!(Parent::parse(&traceparent), None, "{wrong}");
        }
    }

    #[test]
    fn sampling_follows_the_parent_or_the_ratio() {
        let keeps = |name, ratio, parent| Sampler::new(Some(name), ratio).keeps(TRACE, parent);
        let unsampled = Parent {
            trace_id: TRACE,
            span_id: SPAN,
            is_sampled: false,
        };

        assert!(keeps("traceidratio", Some("0.6"), Some(&unsampled)));
        assert!(!keeps("traceidratio", Some("0.5"), None));
        assert!(keeps("parentbased_always_on", None, None));
        assert!(!keeps("parentbased_always_on", None, Some(&unsampled)));
    }
}

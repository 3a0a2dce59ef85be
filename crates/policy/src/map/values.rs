//! The small values of a map file that have a spelling of their own.

use std::borrow::Cow;
use std::fmt;
use std::time::Duration;

use byleave_wire::Json;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use serde::de::{Deserializer, Error as _};

const UNITS: [(&[&str], u64); 5] = [
    (&["d", "day", "days"], 86_400_000),
    (&["h", "hr", "hour", "hours"], 3_600_000),
    (&["min", "m", "minute", "minutes"], 60_000),
    (&["s", "sec", "second", "seconds"], 1000),
    (&["ms"], 1),
];

/// A length of time, such as `"500ms"`, `"45s"`, `"10m"`, `"2h"` or `"30d"`. A bare number counts seconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Period(pub Duration);

/// At most `calls` in each `per`, for one agent and one tool.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rate {
    pub calls: u32,
    pub per: Duration,
}

/// A value, with the place in its file where it starts.
#[derive(Clone, Debug)]
pub(crate) struct At<T> {
    pub offset: usize,
    pub value: T,
}

/// One name, or a list of them.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(
    untagged,
    expecting = "this is not a name; write one in quotes, or a list of them"
)]
pub(crate) enum Names {
    One(String),
    Many(Vec<String>),
}

/// Any TOML value, as the JSON that it stands for.
#[derive(Clone, Debug, Default)]
pub(crate) struct Data(pub Json);

impl Period {
    fn parse(text: &str) -> Option<Self> {
        const LONGEST_SECONDS: f64 = 100.0 * 365.0 * 86_400.0;
        let (number, unit) = text.split_at(text.find(char::is_alphabetic)?);
        let (_, milliseconds) = UNITS.iter().find(|(names, _)| names.contains(&unit))?;
        let seconds = number.trim().parse::<f64>().ok()? * *milliseconds as f64 / 1000.0;
        Duration::try_from_secs_f64(seconds)
            .ok()
            .filter(|_| seconds <= LONGEST_SECONDS)
            .map(Self)
    }
}

impl Rate {
    fn parse(text: &str) -> Option<Self> {
        let (calls, per) = text.split_once('/')?;
        let calls = u32::try_from(calls.trim().parse::<u64>().ok()?).unwrap_or(u32::MAX);
        let Period(per) =
            Period::parse(per.trim()).or_else(|| Period::parse(&format!("1{}", per.trim())))?;
        (calls > 0 && !per.is_zero()).then_some(Self { calls, per })
    }

    /// A rate that lets through no more than either does, at once or over time.
    pub(crate) fn within(self, other: Self) -> Self {
        let spacing = |rate: Self| rate.per.as_secs_f64() / f64::from(rate.calls);
        let slower = if spacing(other) > spacing(self) {
            other
        } else {
            self
        };
        let calls = self.calls.min(other.calls);
        let share = f64::from(calls) / f64::from(slower.calls);
        if calls == slower.calls {
            slower
        } else {
            Self {
                calls,
                per: slower.per.mul_f64(share),
            }
        }
    }
}

impl Names {
    pub fn to_vec(&self) -> Vec<String> {
        match self {
            Self::One(name) => vec![name.clone()],
            Self::Many(names) => names.clone(),
        }
    }
}

impl fmt::Display for Period {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let total = self.0.as_millis();
        let (names, size) = UNITS
            .iter()
            .find(|(_, size)| total.is_multiple_of((*size).into()))
            .unwrap_or(&UNITS[4]);
        write!(
            formatter,
            "{}{}",
            total / u128::from(*size),
            if total == 0 { "s" } else { names[0] }
        )
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let per = Period(self.per).to_string();
        let unit = per
            .strip_prefix('1')
            .filter(|unit| unit.starts_with(char::is_alphabetic));
        write!(formatter, "{}/{}", self.calls, unit.unwrap_or(&per))
    }
}

impl<'de> Deserialize<'de> for Period {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let period = match toml::Value::deserialize(deserializer)? {
            toml::Value::String(text) => Self::parse(&text),
            seconds => Self::parse(&format!("{seconds}s")),
        };
        period.ok_or_else(|| {
            D::Error::custom(r#"this is not a length of time; write one like "45s", "10m" or "2h""#)
        })
    }
}

impl<'de> Deserialize<'de> for Rate {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let rate = toml::Value::deserialize(deserializer)?
            .as_str()
            .and_then(Self::parse);
        rate.ok_or_else(|| {
            D::Error::custom(r#"this is not a rate; write one like "30/min", "5/s" or "100/10m""#)
        })
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for At<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let spanned = toml::Spanned::deserialize(deserializer)?;
        Ok(Self {
            offset: spanned.span().start,
            value: spanned.into_inner(),
        })
    }
}

impl<'de> Deserialize<'de> for Data {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        fn convert(value: toml::Value) -> serde_json::Value {
            match value {
                toml::Value::String(text) => text.into(),
                toml::Value::Integer(number) => number.into(),
                toml::Value::Float(number) => number.into(),
                toml::Value::Boolean(truth) => truth.into(),
                toml::Value::Datetime(time) => time.to_string().into(),
                toml::Value::Array(items) => items.into_iter().map(convert).collect(),
                toml::Value::Table(table) => table
                    .into_iter()
                    .map(|(key, value)| (key, convert(value)))
                    .collect(),
            }
        }
        Ok(Self(Json::of(&convert(toml::Value::deserialize(
            deserializer,
        )?))))
    }
}

/// Gives a type a JSON Schema that is written in place.
macro_rules! schema {
    ($type:ident $(<$parameter:ident>)?, |$generator:pat_param| $schema:expr) => {
        impl$(<$parameter: JsonSchema>)? JsonSchema for $type$(<$parameter>)? {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                std::any::type_name::<Self>().into()
            }

            fn json_schema($generator: &mut SchemaGenerator) -> Schema {
                $schema
            }
        }
    };
}

schema!(
    Period,
    |_| json_schema!({ "type": ["string", "number"], "examples": ["45s", "10m"] })
);
schema!(
    Rate,
    |_| json_schema!({ "type": "string", "pattern": "^ *[0-9]+ */", "examples": ["30/min"] })
);
schema!(Data, |_| json_schema!({}));
schema!(At<T>, |generator| generator.subschema_for::<T>());

//! Lengths of time and rates of calls, as a map spells them.

use std::fmt;
use std::time::Duration;

use serde::Deserialize;
use serde::de::{Deserializer, Error as _};

/// A longer period could overflow a timestamp, and is surely a mistake.
const LONGEST: Duration = Duration::from_hours(100 * 365 * 24);

struct Unit {
    /// Every accepted spelling. The first is the one that is displayed.
    names: &'static [&'static str],
    milliseconds: u32,
}

/// From the largest to the smallest.
const UNITS: [Unit; 5] = [
    Unit {
        names: &["d", "day", "days"],
        milliseconds: 86_400_000,
    },
    Unit {
        names: &["h", "hr", "hour", "hours"],
        milliseconds: 3_600_000,
    },
    Unit {
        names: &["min", "m", "minute", "minutes"],
        milliseconds: 60_000,
    },
    Unit {
        names: &["s", "sec", "second", "seconds"],
        milliseconds: 1000,
    },
    Unit {
        names: &["ms"],
        milliseconds: 1,
    },
];

/// A length of time, such as `"500ms"`, `"45s"`, `"10m"`, `"2h"` or `"30d"`. A bare number counts
/// seconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Period(pub Duration);

/// At most `calls` in each `per`, for one agent and one tool.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rate {
    pub calls: u32,
    pub per: Duration,
}

impl Period {
    fn parse(text: &str) -> Option<Self> {
        let (number, unit) = text.split_at(text.find(char::is_alphabetic)?);
        let number: f64 = number.trim().parse().ok()?;
        let unit = UNITS.iter().find(|known| known.names.contains(&unit))?;

        let seconds = number * f64::from(unit.milliseconds) / 1000.0;
        let duration = Duration::try_from_secs_f64(seconds).ok()?;
        (duration <= LONGEST).then_some(Self(duration))
    }

    /// The period as a whole number of the largest unit that divides it.
    fn in_largest_unit(self) -> (u128, &'static str) {
        let total = self.0.as_millis();
        if total == 0 {
            return (0, "s");
        }

        for unit in &UNITS {
            let size = u128::from(unit.milliseconds);
            if total.is_multiple_of(size) {
                return (total / size, unit.names[0]);
            }
        }
        (total, "ms")
    }
}

impl Rate {
    fn parse(text: &str) -> Option<Self> {
        let (calls, per) = text.split_once('/')?;

        let calls: u64 = calls.trim().parse().ok()?;
        let calls = u32::try_from(calls).unwrap_or(u32::MAX);

        // `30/min` is short for `30/1min`.
        let per = per.trim();
        let Period(per) = Period::parse(per).or_else(|| Period::parse(&format!("1{per}")))?;

        if calls == 0 || per.is_zero() {
            return None;
        }
        Some(Self { calls, per })
    }

    /// How many calls it allows in a second, on average.
    pub(crate) fn per_second(self) -> f64 {
        f64::from(self.calls) / self.per.as_secs_f64()
    }

    /// A rate that lets through no more than either does, whether at once or over time.
    pub(crate) fn within(self, other: Self) -> Self {
        let seconds_per_call = |rate: Self| rate.per.as_secs_f64() / f64::from(rate.calls);
        let slower = if seconds_per_call(other) > seconds_per_call(self) {
            other
        } else {
            self
        };

        let calls = self.calls.min(other.calls);
        if calls == slower.calls {
            return slower;
        }

        // This keeps the slower rate's pace, with the other's smaller burst.
        let share = f64::from(calls) / f64::from(slower.calls);
        Self {
            calls,
            per: slower.per.mul_f64(share),
        }
    }
}

impl fmt::Display for Period {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (count, unit) = self.in_largest_unit();
        write!(formatter, "{count}{unit}")
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match Period(self.per).in_largest_unit() {
            (1, unit) => write!(formatter, "{}/{unit}", self.calls),
            (count, unit) => write!(formatter, "{}/{count}{unit}", self.calls),
        }
    }
}

impl<'de> Deserialize<'de> for Period {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let period = match toml::Value::deserialize(deserializer)? {
            toml::Value::String(text) => Self::parse(&text),
            seconds => Self::parse(&format!("{seconds}s")),
        };

        let message = r#"this is not a length of time; write one like "45s", "10m" or "2h""#;
        period.ok_or_else(|| D::Error::custom(message))
    }
}

impl<'de> Deserialize<'de> for Rate {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = toml::Value::deserialize(deserializer)?;
        let rate = value.as_str().and_then(Self::parse);

        let message = r#"this is not a rate; write one like "30/min", "5/s" or "100/10m""#;
        rate.ok_or_else(|| D::Error::custom(message))
    }
}

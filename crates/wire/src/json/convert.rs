//! Between our JSON and serde.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use serde_json::Value;
use serde_json::value::RawValue;

use super::{Json, Kind};

impl Json {
    /// A tree for libraries that need one. It rounds numbers beyond 64 bits, so never forward it.
    /// A number beyond the range of `f64` becomes the nearest that is not.
    pub fn to_value(&self) -> Value {
        // Walked here because serde_json gives some keys a meaning of its own.
        match self.kind() {
            Kind::Null => Value::Null,
            Kind::Bool => self.as_bool().into(),
            Kind::String => self.as_str().into(),
            Kind::Array => self.items().map(|item| item.to_value()).collect(),
            Kind::Object => self
                .members()
                .map(|(key, value)| (key, value.to_value()))
                .collect(),
            Kind::Number => match self.text().parse() {
                Ok(number) => Value::Number(number),
                Err(_) => self
                    .as_f64()
                    .map(|huge| huge.clamp(f64::MIN, f64::MAX))
                    .into(),
            },
        }
    }
}

/// Keeps the bytes. Works with serde_json only, and not under `flatten` or an internally tagged enum.
impl Serialize for Json {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serde_json::from_str::<&RawValue>(self.text())
            .map_err(ser::Error::custom)?
            .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text: Box<str> = Box::<RawValue>::deserialize(deserializer)?.into();
        Self::parse(text.into_string()).map_err(de::Error::custom)
    }
}

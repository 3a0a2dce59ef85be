//! Conversions between [`Json`] and serde.
//!
//! serde_json gives the key `$serde_json::private::RawValue` a meaning of its own: its `RawValue`
//! refuses JSON that holds the key, and its `Value` replaces such an object when it is
//! deserialised. Anyone can send that key, so outside JSON must not be deserialised as either type.
//! Read it as a [`Json`], and call [`Json::to_value`] if a tree is needed. For the same reason, a
//! value that holds a `Json` must not pass through `serde_json::to_value` or `json!`.

use std::fmt;

use serde::de::{self, MapAccess, Unexpected, Visitor};
use serde::ser::SerializeStruct;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value};

use super::{Json, Kind};

/// The name by which serde_json recognises a type that wants its text passed through verbatim.
/// serde_json does not document it, so the tests check that it still works.
const VERBATIM: &str = "$serde_json::private::RawValue";

impl Json {
    /// A tree, for libraries that need one. It rounds numbers beyond 64 bits, so never forward it.
    pub fn to_value(&self) -> Value {
        match self.kind() {
            Kind::Null => Value::Null,
            Kind::Bool => self.as_bool().into(),
            Kind::Number => self.number_to_value(),
            Kind::String => self.as_str().into(),
            Kind::Array => self.items().map(|item| item.to_value()).collect(),
            Kind::Object => {
                let mut object = Map::new();
                for (key, value) in self.members() {
                    object.insert(key.into_owned(), value.to_value());
                }
                Value::Object(object)
            }
        }
    }

    /// A number beyond the range of `f64` becomes the nearest that is within it.
    fn number_to_value(&self) -> Value {
        if let Ok(number) = self.text().parse() {
            return Value::Number(number);
        }

        let nearest = self.as_f64().map(|huge| huge.clamp(f64::MIN, f64::MAX));
        nearest.into()
    }
}

/// Writes the bytes as they are. This works only with serde_json's serialisers to text.
impl Serialize for Json {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut verbatim = serializer.serialize_struct(VERBATIM, 1)?;
        verbatim.serialize_field(VERBATIM, self.text())?;
        verbatim.end()
    }
}

/// Keeps the bytes, as [`Json::parse_stored`] does. This works only with serde_json, and not under
/// `flatten` or inside an untagged or internally tagged enum.
impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_newtype_struct(VERBATIM, VerbatimVisitor)
    }
}

/// serde_json hands over a value's text as the only entry of a map.
struct VerbatimVisitor;

impl<'de> Visitor<'de> for VerbatimVisitor {
    type Value = Json;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("any JSON value")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Json, A::Error> {
        match map.next_entry::<String, String>()? {
            Some((key, text)) if key == VERBATIM => {
                Json::parse_stored(text).map_err(de::Error::custom)
            }
            _ => Err(de::Error::invalid_type(Unexpected::Map, &self)),
        }
    }
}

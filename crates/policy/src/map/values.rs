//! Wrappers for the values of a map file, and the JSON Schemas of those that are read by hand.

use std::borrow::Cow;
use std::collections::BTreeMap;

use byleave_wire::{Json, ObjectWriter};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use serde::de::Deserializer;

use super::period::{Period, Rate};

/// A value, with the byte offset in its file at which it starts.
#[derive(Clone, Debug)]
pub(crate) struct Spanned<T> {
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

impl Names {
    pub fn to_vec(&self) -> Vec<String> {
        match self {
            Self::One(name) => vec![name.clone()],
            Self::Many(names) => names.clone(),
        }
    }
}

/// A TOML table of arguments, as a JSON object.
pub(crate) fn json_object(table: &BTreeMap<String, Data>) -> Json {
    let mut object = ObjectWriter::new();
    for (key, Data(value)) in table {
        object = object.member(key, value);
    }

    object.finish()
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Spanned<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let spanned = toml::Spanned::deserialize(deserializer)?;

        Ok(Self {
            offset: spanned.span().start,
            value: spanned.into_inner(),
        })
    }
}

/// Gives a type a JSON Schema that is written out wherever the type is used.
macro_rules! inline_schema {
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

inline_schema!(
    Period,
    |_| json_schema!({ "type": ["string", "number"], "examples": ["45s", "10m"] })
);
inline_schema!(
    Rate,
    |_| json_schema!({ "type": "string", "pattern": "^ *[0-9]+ */", "examples": ["30/min"] })
);
inline_schema!(Data, |_| json_schema!({}));
inline_schema!(Spanned<T>, |generator| generator.subschema_for::<T>());

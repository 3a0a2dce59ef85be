//! Reading any TOML value as the JSON that it stands for.
//!
//! `toml::Value` is not used for this. The TOML library presents a date as a table with one
//! reserved key, and that type takes a real table with the same key for a date too.

use std::fmt;

use byleave_wire::{Json, ObjectWriter};
use serde::Deserialize;
use serde::de::{Deserializer, Error, MapAccess, SeqAccess, Visitor};

use super::values::Data;

impl<'de> Deserialize<'de> for Data {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(DataVisitor).map(Self)
    }
}

struct DataVisitor;

impl<'de> Visitor<'de> for DataVisitor {
    type Value = Json;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("any valid TOML value")
    }

    fn visit_bool<E: Error>(self, truth: bool) -> Result<Json, E> {
        Ok(Json::of(&truth))
    }

    fn visit_i64<E: Error>(self, number: i64) -> Result<Json, E> {
        Ok(Json::of(&number))
    }

    fn visit_f64<E: Error>(self, number: f64) -> Result<Json, E> {
        Ok(Json::of(&number))
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Json, E> {
        Ok(Json::of(text))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut array: A) -> Result<Json, A::Error> {
        let mut items = Vec::new();
        while let Some(Data(item)) = array.next_element()? {
            items.push(item);
        }
        Ok(Json::of(&items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut table: A) -> Result<Json, A::Error> {
        let mut object = ObjectWriter::new();
        while let Some((key, Data(value))) = table.next_entry()? {
            match key {
                Key::Written(key) => object = object.member(&key, &value),
                Key::DateMarker => return Ok(value),
            }
        }
        Ok(object.finish())
    }
}

/// A table's key. Only one that was written in the file can be deserialised as a newtype.
enum Key {
    Written(String),
    DateMarker,
}

impl<'de> Deserialize<'de> for Key {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_newtype_struct("Key", KeyVisitor)
    }
}

struct KeyVisitor;

impl<'de> Visitor<'de> for KeyVisitor {
    type Value = Key;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a key")
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, key: D) -> Result<Key, D::Error> {
        String::deserialize(key).map(Key::Written)
    }

    fn visit_str<E: Error>(self, key: &str) -> Result<Key, E> {
        if key == "$__toml_private_datetime" {
            return Ok(Key::DateMarker);
        }
        Ok(Key::Written(key.to_owned()))
    }
}

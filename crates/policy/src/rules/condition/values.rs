//! Converts JSON into CEL's values.

use std::borrow::Cow;
use std::collections::HashMap;

use byleave_wire::{Json, Kind};
use cel::Value;

use super::ConditionError;

/// Below this, a double holds every whole number exactly.
const EXACT_LIMIT: f64 = (1u64 << 53) as f64;

/// The CEL map with these members.
pub(super) fn of_object<'a>(
    members: impl Iterator<Item = (Cow<'a, str>, Json)>,
) -> Result<Value, ConditionError> {
    let mut map = HashMap::new();
    for (key, member) in members {
        map.insert(key.into_owned(), of_json(&member)?);
    }

    Ok(map.into())
}

fn of_json(json: &Json) -> Result<Value, ConditionError> {
    match json.kind() {
        Kind::Null => Ok(Value::Null),
        Kind::Bool => Ok(Value::Bool(json.as_bool() == Some(true))),
        Kind::Number => of_number(json),
        Kind::Object => of_object(json.members()),
        Kind::String => {
            let text = json.as_str().ok_or(ConditionError::WrongTypes)?;
            Ok(text.as_ref().into())
        }
        Kind::Array => {
            let items = json.items().map(|item| of_json(&item));
            Ok(items.collect::<Result<Vec<Value>, _>>()?.into())
        }
    }
}

/// Refuses a number that would be rounded, because the server may read it exactly.
fn of_number(json: &Json) -> Result<Value, ConditionError> {
    if let Some(signed) = json.as_i64() {
        return Ok(Value::Int(signed));
    }
    if let Ok(unsigned) = json.text().parse() {
        return Ok(Value::UInt(unsigned));
    }

    match json.as_f64() {
        Some(number) if number.abs() < EXACT_LIMIT => Ok(Value::Float(number)),
        _ => Err(ConditionError::InexactNumber),
    }
}

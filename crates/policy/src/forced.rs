//! The values that a row's `force` sets, in which placeholders stand for the caller.

use byleave_wire::Json;

use crate::listing::map_children;
use crate::selector::scalar_text;
use crate::{Caller, Invalid};

const PERSON: &str = "${person}";
const PERSON_ID: &str = "${person.id}";
const AGENT: &str = "${agent}";

const PLACEHOLDERS: [&str; 3] = [PERSON, PERSON_ID, AGENT];

/// What the placeholders stand for in one call.
pub(crate) struct Placeholders<'a> {
    pub caller: &'a Caller,
    /// The `id` that the map gives the caller's person.
    pub person_id: Option<&'a Json>,
}

impl Placeholders<'_> {
    /// The value with the placeholders in its strings filled in. Keys are left as they are.
    pub fn fill(&self, value: &Json) -> Result<Json, Invalid> {
        if !value.text().contains("${") {
            return Ok(value.clone());
        }

        if let Some(text) = value.as_str() {
            return self.fill_string(&text);
        }

        let mut failure = None;

        let filled = map_children(value, |_, child| match self.fill(child) {
            Ok(filled) => Some(filled),
            Err(invalid) => {
                failure = Some(invalid);
                None
            }
        });

        match failure {
            Some(invalid) => Err(invalid),
            None => Ok(filled),
        }
    }

    fn fill_string(&self, text: &str) -> Result<Json, Invalid> {
        // An id that stands alone keeps its type, since it may be a number.
        if text == PERSON_ID {
            return self.value_of(PERSON_ID);
        }

        let mut filled = String::new();
        let mut rest = text;

        // What is filled in is not searched again, so a name cannot bring in a placeholder.
        while let Some((before, placeholder, after)) = split_at_placeholder(rest) {
            let value = self.value_of(placeholder)?;

            filled.push_str(before);
            filled.push_str(&scalar_text(&value).unwrap_or(value.text().into()));
            rest = after;
        }

        filled.push_str(rest);
        Ok(Json::of(&filled))
    }

    /// A missing value refuses the call. A server could take an empty one to mean anybody.
    fn value_of(&self, placeholder: &str) -> Result<Json, Invalid> {
        let person = &self.caller.person;

        match placeholder {
            PERSON_ID => match self.person_id {
                Some(id) => Ok(id.clone()),
                None => Err(Invalid::NoOwnerId {
                    person: person.clone(),
                }),
            },
            AGENT => match &self.caller.agent {
                Some(agent) => Ok(Json::of(agent)),
                None => Err(Invalid::NoAgent),
            },
            _ => Ok(Json::of(person)),
        }
    }
}

/// Whether a forced value holds a `${` that starts no placeholder, and so is sent as it stands.
pub(crate) fn has_unknown_placeholder(value: &Json) -> bool {
    let mut text = value.text().to_owned();

    for placeholder in PLACEHOLDERS {
        text = text.replace(placeholder, "");
    }

    text.contains("${")
}

/// The text before the first placeholder, that placeholder, and the text after it.
fn split_at_placeholder(text: &str) -> Option<(&str, &'static str, &str)> {
    for (start, _) in text.match_indices("${") {
        let (before, rest) = text.split_at(start);

        for placeholder in PLACEHOLDERS {
            if let Some(after) = rest.strip_prefix(placeholder) {
                return Some((before, placeholder, after));
            }
        }
    }

    None
}

//! Masks secrets in what a server returns, and removes what hides text from people.

use std::borrow::Cow;

use byleave_wire::{Json, JsonError, Secret};

const MASK: &str = "[masked by byleave]";

#[derive(Clone, Debug)]
pub struct Sanitiser {
    secrets: Vec<Secret>,
}

impl Sanitiser {
    pub fn new(secrets: &[Secret]) -> Self {
        Self { secrets: secrets.iter().filter(|secret| !secret.expose().is_empty()).cloned().collect() }
    }

    pub fn json(&self, value: &Json) -> Result<Json, JsonError> {
        value.map_strings(|string| match self.text(&string.as_str()?) {
            Cow::Owned(text) => Some(text),
            Cow::Borrowed(_) => None,
        })
    }

    pub fn text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.secrets.iter().fold(text.into(), |text, secret| {
            if text.contains(secret.expose()) { text.replace(secret.expose(), MASK).into() } else { text }
        })
    }

    pub fn holds_mask(value: &Json) -> bool {
        value.text().contains(MASK)
    }
}

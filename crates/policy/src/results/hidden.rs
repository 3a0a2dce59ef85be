//! Removes hidden names from a result wherever they stand, with no selector to say where.

use std::borrow::Cow;
use std::collections::BTreeSet;

use byleave_wire::Json;

use super::Withheld;
use crate::listing::{map_children, redact};
use crate::text::{alike, is_mentioned, is_named};

/// How many levels of JSON inside a JSON string are followed. Anything deeper is dropped.
const MAX_EMBEDDING: usize = 3;

/// The properties and collections that one caller must not see.
pub(super) struct HiddenNames<'a> {
    pub properties: BTreeSet<&'a str>,
    pub collections: Vec<&'a str>,
}

/// What happens to prose that mentions a hidden collection.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mentions {
    /// The result is withheld, since the prose around the name may be that collection's data.
    Withhold,
    /// Only the name is taken out. This is for error messages.
    Redact,
}

impl HiddenNames<'_> {
    pub fn is_empty(&self) -> bool {
        self.properties.is_empty() && self.collections.is_empty()
    }

    pub fn is_property(&self, name: &str) -> bool {
        self.properties.iter().any(|hidden| alike(hidden, name))
    }

    /// The result without these names. A result that has none of them keeps its bytes.
    pub fn remove_from(&self, result: Json, mentions: Mentions) -> Result<Json, Withheld> {
        if self.is_empty() {
            return Ok(result);
        }

        self.filter_envelope(&result, mentions)
    }

    /// Walks MCP's own objects down to the data in them. Their keys stay, whatever is hidden.
    fn filter_envelope(&self, envelope: &Json, mentions: Mentions) -> Result<Json, Withheld> {
        let mut is_withheld = false;

        let filtered = map_children(envelope, |key, child| {
            let filtered = self.filter_envelope_member(key, child, mentions);
            is_withheld |= filtered.is_err();
            filtered.ok()
        });

        if is_withheld {
            return Err(Withheld);
        }

        Ok(filtered)
    }

    fn filter_envelope_member(
        &self,
        key: Option<&str>,
        member: &Json,
        mentions: Mentions,
    ) -> Result<Json, Withheld> {
        match (key, member.as_str()) {
            (Some("structuredContent" | "_meta" | "values"), _) => {
                self.filter_data(member, 0).ok_or(Withheld)
            }
            (Some("text"), Some(text)) => {
                let filtered = self.filter_text(&text, mentions)?;
                Ok(with_text(member, &text, &filtered))
            }
            // Binary content cannot be searched.
            (Some("blob"), _) => Err(Withheld),
            (Some("uri"), Some(uri)) if self.mentions_collection(&uri) => Err(Withheld),
            _ => self.filter_envelope(member, mentions),
        }
    }

    /// Filters the text of a content block, which is either JSON or prose.
    fn filter_text(&self, text: &str, mentions: Mentions) -> Result<String, Withheld> {
        if let Some(json) = embedded_json(text) {
            let filtered = self.filter_data(&json, 1).ok_or(Withheld)?;
            return Ok(filtered.text().to_owned());
        }

        if self.properties.iter().any(|name| is_mentioned(text, name)) {
            return Err(Withheld);
        }

        if mentions == Mentions::Withhold && self.mentions_collection(text) {
            return Err(Withheld);
        }

        Ok(self.redact_collections(text))
    }

    /// Drops the members that have hidden keys. `embedding` counts the strings around the value.
    ///
    /// `None` means that the value names a hidden collection. The nearest list item around it is
    /// then dropped.
    fn filter_data(&self, value: &Json, embedding: usize) -> Option<Json> {
        if let Some(text) = value.as_str() {
            let filtered = self.filter_string(&text, embedding)?;
            return Some(with_text(value, &text, &filtered));
        }

        let mut has_hidden_member = false;

        let filtered = map_children(value, |key, child| {
            let Some(key) = key else {
                return self.filter_data(child, embedding);
            };

            if self.is_collection(key) || self.is_property(key) {
                return None;
            }

            let member = self.filter_data(child, embedding);
            has_hidden_member |= member.is_none();
            member
        });

        if has_hidden_member {
            return None;
        }

        Some(filtered)
    }

    fn filter_string(&self, text: &str, embedding: usize) -> Option<String> {
        if let Some(json) = embedded_json(text) {
            if embedding == MAX_EMBEDDING {
                return None;
            }

            let filtered = self.filter_data(&json, embedding + 1)?;
            return Some(filtered.text().to_owned());
        }

        if self.is_collection(text) {
            return None;
        }

        Some(self.redact_collections(text))
    }

    fn is_collection(&self, text: &str) -> bool {
        self.collections.iter().any(|name| is_named(text, name))
    }

    fn mentions_collection(&self, text: &str) -> bool {
        self.collections.iter().any(|name| is_mentioned(text, name))
    }

    fn redact_collections(&self, text: &str) -> String {
        let mut redacted = Cow::Borrowed(text);

        for name in &self.collections {
            redacted = redact(redacted, name);
        }

        redacted.into_owned()
    }
}

/// A JSON string for `new_text`. It is the original, with its own bytes, if the text is unchanged.
fn with_text(original: &Json, old_text: &str, new_text: &str) -> Json {
    if new_text == old_text {
        original.clone()
    } else {
        Json::of(new_text)
    }
}

/// The object or array that a text consists of.
fn embedded_json(text: &str) -> Option<Json> {
    if !text.trim_start().starts_with(['{', '[']) {
        return None;
    }

    text.parse().ok()
}

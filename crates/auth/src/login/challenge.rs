//! What a server's `WWW-Authenticate` header asks for.

use std::collections::BTreeSet;
use std::mem;

use byleave_store::Entry;
use serde::{Deserialize, Serialize};

/// The limit for a header, and for the scopes that are carried over from earlier ones.
const MAX_BYTES: usize = 8 * 1024;

/// The parameters of a Bearer challenge.
///
/// The latest is stored for the person's next sign-in, because a server may ask for a scope only
/// when a call needs it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Challenge {
    /// The URL of the server's protected resource metadata.
    pub resource_metadata: Option<String>,
    pub scopes: BTreeSet<String>,
    /// Whether the token was good, but lacked a scope.
    pub lacks_scope: bool,
}

impl Entry for Challenge {
    const KIND: &'static str = "login_challenge";
}

impl Challenge {
    /// Reads the parameters of the Bearer scheme, and skips those of other schemes.
    pub fn parse(header: &str) -> Self {
        let mut challenge = Self::default();
        if header.len() > MAX_BYTES {
            return challenge;
        }

        // Each item is `SCHEME`, `NAME=VALUE` or `SCHEME NAME=VALUE`.
        let mut in_bearer = false;
        for item in split_items(header) {
            let (before_value, value) = item.split_once('=').unwrap_or((&item, ""));
            let before_value = before_value.to_lowercase();
            let words: Vec<&str> = before_value.split_whitespace().collect();

            let starts_scheme = words.len() > 1 || !item.contains('=');
            if starts_scheme && let Some(scheme) = words.first() {
                in_bearer = *scheme == "bearer";
            }
            if in_bearer && let Some(name) = words.last() {
                challenge.set_parameter(name, value.trim());
            }
        }
        challenge
    }

    /// Adds the scopes of an earlier challenge, and its metadata URL if this one has none.
    pub fn add_earlier(&mut self, earlier: Self) {
        if self.resource_metadata.is_none() {
            self.resource_metadata = earlier.resource_metadata;
        }

        // Without a limit, a server could grow the stored challenge with every refusal.
        let earlier_bytes: usize = earlier.scopes.iter().map(String::len).sum();
        if earlier_bytes <= MAX_BYTES {
            self.scopes.extend(earlier.scopes);
        }
    }

    fn set_parameter(&mut self, name: &str, value: &str) {
        match name {
            "resource_metadata" => self.resource_metadata = Some(value.to_owned()),
            "scope" => self.scopes = value.split_whitespace().map(str::to_owned).collect(),
            "error" => self.lacks_scope = value == "insufficient_scope",
            _ => {}
        }
    }
}

/// Splits a header at the commas outside quotation marks, and removes the marks and escapes.
fn split_items(header: &str) -> Vec<String> {
    let mut items = Vec::new();
    let mut item = String::new();
    let mut in_quotes = false;

    let mut characters = header.chars();
    while let Some(character) = characters.next() {
        match character {
            '"' => in_quotes = !in_quotes,
            '\\' if in_quotes => {
                if let Some(escaped) = characters.next() {
                    item.push(escaped);
                }
            }
            ',' if !in_quotes => items.push(mem::take(&mut item)),
            _ => item.push(character),
        }
    }

    items.push(item);
    items
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_bearer_parameters_count_and_quoted_text_is_not_read() {
        let items = [
            r#"Basic scope="no""#,
            r#" bearer error=insufficient_scope"#,
            r#" error_description="a, \"b\", scope=no""#,
            "\n  Scope = \"b a\"",
            r#"resource_metadata="https://a.test/m?x=1,2""#,
            r#" DPoP algs="ES256""#,
            r#" scope="no""#,
        ];
        let expected = Challenge {
            resource_metadata: Some("https://a.test/m?x=1,2".into()),
            scopes: ["a".to_owned(), "b".to_owned()].into(),
            lacks_scope: true,
        };

        assert_eq!(Challenge::parse(&items.join(",")), expected);
    }

    #[test]
    fn a_broken_header_asks_for_nothing() {
        for header in ["", ",,", "Bearer", "=", "\"\\", "Bearer é=\""] {
            assert_eq!(Challenge::parse(header), Challenge::default(), "{header}");
        }
    }
}

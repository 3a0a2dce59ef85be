//! What a server's `WWW-Authenticate` header asks for.

use std::collections::BTreeSet;

use byleave_store::Entry;
use serde::{Deserialize, Serialize};

const MAX_BYTES: usize = 8 * 1024;

/// The latest one is kept for the next sign-in, because a server may ask for a scope only when a call needs it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Challenge {
    pub resource_metadata: Option<String>,
    pub scopes: BTreeSet<String>,
    pub lacks_scope: bool,
}

impl Entry for Challenge {
    const KIND: &'static str = "login_challenge";
}

impl Challenge {
    /// Reads the parameters of the Bearer scheme, and passes over those of others.
    pub fn parse(header: &str) -> Self {
        let mut challenge = Self::default();
        let mut in_bearer = false;
        for item in items(if header.len() <= MAX_BYTES {
            header
        } else {
            ""
        }) {
            let (before, value) = item.split_once('=').unwrap_or((&item, ""));
            let words: Vec<_> = before.split_whitespace().map(str::to_lowercase).collect();
            if let Some(scheme) = words
                .first()
                .filter(|_| words.len() > 1 || !item.contains('='))
            {
                in_bearer = scheme == "bearer";
            }
            match words.last().filter(|_| in_bearer).map(String::as_str) {
                Some("resource_metadata") => {
                    challenge.resource_metadata = Some(value.trim().into())
                }
                Some("scope") => {
                    challenge.scopes = value.split_whitespace().map(Into::into).collect()
                }
                Some("error") => challenge.lacks_scope = value.trim() == "insufficient_scope",
                _ => {}
            }
        }
        challenge
    }

    /// This challenge, with the scopes of an earlier one too.
    pub fn after(mut self, earlier: Option<Self>) -> Self {
        let earlier = earlier.unwrap_or_default();
        self.resource_metadata = self.resource_metadata.or(earlier.resource_metadata);
        if earlier.scopes.iter().map(String::len).sum::<usize>() <= MAX_BYTES {
            self.scopes.extend(earlier.scopes);
        }
        self
    }
}

/// Splits at the commas outside quotes, and takes quotes and escapes off.
fn items(header: &str) -> Vec<String> {
    let (mut items, mut item, mut quoted) = (Vec::new(), String::new(), false);
    let mut characters = header.chars();
    while let Some(character) = characters.next() {
        match character {
            '"' => quoted = !quoted,
            '\\' if quoted => item.extend(characters.next()),
            ',' if !quoted => items.push(std::mem::take(&mut item)),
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
        let challenge = Challenge::parse(
            r#"Basic scope="no", bearer error=insufficient_scope, error_description="a, \"b\", scope=no",
               Scope = "b a",resource_metadata="https://a.test/m?x=1,2", DPoP algs="ES256", scope="no""#,
        );
        let scopes = ["a".to_owned(), "b".to_owned()].into();
        let resource_metadata = Some("https://a.test/m?x=1,2".into());
        assert_eq!(
            challenge,
            Challenge {
                resource_metadata,
                scopes,
                lacks_scope: true
            }
        );
    }

    #[test]
    fn a_broken_header_asks_for_nothing() {
        for header in ["", ",,", "Bearer", "=", "\"\\", "Bearer é=\""] {
            assert_eq!(Challenge::parse(header), Challenge::default(), "{header}");
        }
    }
}

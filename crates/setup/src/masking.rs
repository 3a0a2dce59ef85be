//! Finding the secrets that are written out in a server's settings, and masking them for review.
//!
//! A mask must never hide anything that runs or is contacted, or it could be used to slip a command
//! past the person who reviews the map.

use byleave_adapters::shell;
use byleave_auth::literal_secrets;
use byleave_wire::Secret;
use url::{Position, Url};

/// The secrets that are written out in a value, which stands under the variable, header or flag
/// `name`. Of an address with a password, only the password is returned.
pub fn secrets_in(name: &str, value: &str) -> Vec<Secret> {
    let mut candidates = literal_secrets(name, value);
    candidates.retain(|secret| {
        let is_reference = secret.expose().contains("${");
        !is_reference && value.contains(secret.expose())
    });

    let mut innermost = Vec::new();
    for outer in &candidates {
        let holds_another = candidates
            .iter()
            .any(|inner| inner != outer && outer.expose().contains(inner.expose()));
        if !holds_another {
            innermost.push(outer.clone());
        }
    }

    innermost
}

/// The value with each secret that can safely be hidden replaced by a mask.
pub fn mask(name: &str, value: &str) -> String {
    let mut text = value.to_owned();

    for secret in secrets_in(name, value) {
        let secret = secret.expose();
        if let Some(mask) = mask_for(secret)
            && let Some(start) = find_delimited(&text, secret)
        {
            text.replace_range(start..start + secret.len(), &mask);
        }
    }

    text
}

/// Returns `None` for what could be shell text or a path. Of an address, the host stays visible.
fn mask_for(secret: &str) -> Option<String> {
    if !shell::is_plain(secret) || secret.starts_with(['.', '/']) {
        return None;
    }

    let mask = format!("(secret: {} characters)", secret.chars().count());
    if !secret.contains("://") {
        return Some(mask);
    }

    let url = Url::parse(secret).ok().filter(Url::has_host)?;
    let host = &url[Position::BeforeHost..Position::AfterPort];
    Some(format!("{}://{host} {mask}", url.scheme()))
}

/// Where the secret first stands as a value of its own. Elsewhere the same letters may be part of
/// the host's name.
fn find_delimited(text: &str, secret: &str) -> Option<usize> {
    for (start, _) in text.match_indices(secret) {
        let before = &text[..start];
        let after = &text[start + secret.len()..];

        let starts_value = before.is_empty() || before.ends_with([':', '=', ' ']);
        let ends_value = after.is_empty() || after.starts_with(['@', '&', '#']);
        if starts_value && ends_value {
            return Some(start);
        }
    }

    None
}

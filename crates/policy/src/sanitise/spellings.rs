//! The ways in which one known secret can be written.

use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;
use byleave_wire::Secret;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

/// Shorter values, such as `true` or `debug`, are all over ordinary text, and are not masked.
const MIN_BYTES: usize = 6;

/// The characters that are percent-encoded in a URL's component.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

/// The secret as it is, percent-encoded, and in base64.
pub(super) fn of(secret: &Secret) -> Vec<Secret> {
    let text = secret.expose().trim();

    if text.len() < MIN_BYTES {
        return Vec::new();
    }

    let mut spellings = vec![
        Secret::new(text),
        Secret::new(utf8_percent_encode(text, RESERVED).to_string()),
        Secret::new(BASE64_STANDARD_NO_PAD.encode(text)),
    ];

    spellings.dedup();
    spellings
}

//! The ways in which a known secret can be written.

use std::collections::HashSet;
use std::ops::Range;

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

/// The passwords of examples and of development machines. They are also words of ordinary text.
const COMMON_WORDS: &str = "\
    123456 12345678 administrator cassandra changeit changeme clickhouse cockroach couchbase \
    database default developer development docker elastic elasticsearch example grafana influxdb \
    internal keycloak localhost manager mariadb master minioadmin mongodb opensearch oracle \
    passwd password placeholder postgis postgres postgresql private production public rabbitmq \
    readonly required sandbox secret sqlserver staging supabase superuser system testing \
    timescale username welcome wordpress";

/// What stands before and after a password, in an address and in a list of settings.
const PASSWORD_PLACES: [(&str, &str); 4] = [
    (":", "@"),
    ("password=", ""),
    ("Password=", ""),
    ("PASSWORD=", ""),
];

/// A text to search for.
pub(super) struct Spelling {
    pub text: Secret,
    /// The part of it that is the secret.
    pub masked: Range<usize>,
}

/// The spellings of all of these secrets.
pub(super) fn of(secrets: &[Secret]) -> Vec<Spelling> {
    let mut words: HashSet<&str> = COMMON_WORDS.split(' ').collect();
    words.extend(secrets.iter().filter_map(marked_word));

    let mut spellings = Vec::new();
    for secret in secrets {
        let text = secret.expose().trim();
        if text.len() < MIN_BYTES || marked_word(secret).is_some() {
            continue;
        }

        if words.contains(text) {
            spellings.extend(in_password_places(text));
        } else {
            spellings.extend(anywhere(text));
        }
    }

    spellings
}

/// The entry for a list of secrets which says that this one of them is an ordinary word.
pub(super) fn mark_as_word(word: &str) -> Secret {
    // No variable, argument or header can hold a zero byte, so no secret looks like this.
    Secret::new(format!("\0{word}"))
}

fn marked_word(secret: &Secret) -> Option<&str> {
    secret.expose().strip_prefix('\0')
}

fn in_password_places(word: &str) -> [Spelling; PASSWORD_PLACES.len()] {
    PASSWORD_PLACES.map(|(before, after)| Spelling {
        text: Secret::new(format!("{before}{word}{after}")),
        masked: before.len()..before.len() + word.len(),
    })
}

/// The secret as it is, percent-encoded, and in base64.
fn anywhere(secret: &str) -> impl Iterator<Item = Spelling> {
    let mut texts = vec![
        secret.to_owned(),
        utf8_percent_encode(secret, RESERVED).to_string(),
        BASE64_STANDARD_NO_PAD.encode(secret),
    ];
    texts.dedup();

    texts.into_iter().map(|text| Spelling {
        masked: 0..text.len(),
        text: Secret::new(text),
    })
}

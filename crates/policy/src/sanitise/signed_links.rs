//! Tells the parts of a signed link from credentials that merely look the same.
//!
//! A server returns such a link in order that it be followed. What looks like a credential in it is
//! either a public identifier, or a token that opens only that link.

use std::ops::Range;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use byleave_wire::Json;

use super::credentials;

/// How far a link is followed on each side of a suspected credential.
const MAX_REACH: usize = 8 * 1024;

/// The query parameters, in lower case, that name the AWS key which signed a link.
const AWS_KEY_PARAMETERS: [&str; 2] = ["x-amz-credential", "awsaccesskeyid"];

/// How `=` is written in a link that stands alone, inside another link, or inside JSON.
const EQUALS_SIGNS: [&str; 3] = ["=", "%3d", "\\u003d"];

/// The claims by which a JWT is tied to one address.
const ADDRESS_CLAIMS: [&str; 2] = ["path", "url"];

/// Whether the suspected credential at `range` is something that a signed link needs.
pub(super) fn is_needed_by_link(text: &str, range: &Range<usize>) -> bool {
    let (Some(before), Some(value), Some(after)) = (
        text.get(..range.start),
        text.get(range.clone()),
        text.get(range.end..),
    ) else {
        return false;
    };

    let is_aws_key_id = credentials::is_aws_key_id(value);
    if !is_aws_key_id && !is_token_for_one_address(value) {
        return false;
    }

    let link_start = link_before(before);
    let Some(up_to_parameter) = strip_equals_sign(&link_start) else {
        return false;
    };

    if !is_in_query(up_to_parameter) {
        return false;
    }

    if !is_aws_key_id {
        return true;
    }

    let names_signer = AWS_KEY_PARAMETERS
        .iter()
        .any(|name| up_to_parameter.ends_with(name));

    names_signer && (link_start.contains("signature") || link_after(after).contains("signature"))
}

/// Whether this is a JWT whose claims name the one address that it is good for, as those in the
/// download links of GitHub and Supabase do.
fn is_token_for_one_address(value: &str) -> bool {
    let Some(claims) = jwt_claims(value) else {
        return false;
    };

    // A token that says who its bearer is could be good for more, whatever else it says.
    !claims.has("sub") && ADDRESS_CLAIMS.iter().any(|name| claims.has(name))
}

fn jwt_claims(value: &str) -> Option<Json> {
    if !value.starts_with("eyJ") {
        return None;
    }

    let encoded = value.split('.').nth(1)?;
    let decoded = BASE64_URL_SAFE_NO_PAD.decode(encoded).ok()?;

    Json::parse(decoded).ok()
}

/// The end of the text, as far back as it could be one link, in lower case.
fn link_before(text: &str) -> String {
    let bytes = text.bytes().rev().take(MAX_REACH);
    let length = bytes.take_while(may_be_in_link).count();

    text[text.len() - length..].to_ascii_lowercase()
}

/// The start of the text, as far as it could be one link, in lower case.
fn link_after(text: &str) -> String {
    let length = super::count_leading(text.as_bytes(), may_be_in_link, MAX_REACH);

    text[..length].to_ascii_lowercase()
}

fn may_be_in_link(byte: &u8) -> bool {
    byte.is_ascii_graphic() && !matches!(byte, b'"' | b'<' | b'>' | b'`')
}

fn strip_equals_sign(text: &str) -> Option<&str> {
    EQUALS_SIGNS.iter().find_map(|sign| text.strip_suffix(sign))
}

fn is_in_query(link_start: &str) -> bool {
    link_start.contains('?') || link_start.contains("%3f")
}

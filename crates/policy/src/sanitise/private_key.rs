//! Private keys in PEM format, also when they are cut short or printed with line numbers.

use std::ops::Range;

use memchr::memmem;

use super::{count_leading, is_base64};

/// The part of the header that every type of key has.
pub(super) const ANCHOR: &str = "PRIVATE KEY";

const BEGIN: &[u8] = b"-----BEGIN ";
const END: &[u8] = b"-----END ";
const DASHES: &[u8] = b"-----";

/// How far the header reaches on each side of the anchor's start, and the footer after [`END`].
const MAX_HEADER_BEFORE: usize = 32;
const MAX_HEADER_AFTER: usize = 24;
const MAX_FOOTER: usize = 40;

/// How long a run of base64 must be to count as key material. More is asked without a footer,
/// since ordinary text could follow a header that is merely mentioned.
const MIN_RUN_WITH_FOOTER: usize = 12;
const MIN_RUN_WITHOUT_FOOTER: usize = 40;

/// The key whose header has the anchor at `anchor`. It runs from `-----BEGIN` through the footer,
/// or else as far as the key material goes. A header with no key after it is only code.
pub(super) fn at(text: &[u8], anchor: usize) -> Option<Range<usize>> {
    let search_start = anchor.saturating_sub(MAX_HEADER_BEFORE);
    let start = search_start + memmem::rfind(&text[search_start..anchor], BEGIN)?;

    let body_start = anchor + length_through_dashes(&text[anchor..], MAX_HEADER_AFTER)?;
    let body = leading_body(&text[body_start..]);
    let body_end = body_start + body.len();

    let Some(footer_length) = footer_length(&text[body_end..]) else {
        let material_end = end_of_last_run(body, MIN_RUN_WITHOUT_FOOTER)?;
        return Some(start..body_start + material_end);
    };

    let has_material = end_of_last_run(body, MIN_RUN_WITH_FOOTER).is_some();
    if !has_material {
        return None;
    }

    Some(start..body_end + footer_length)
}

/// Where a key has begun whose footer has yet to come.
pub(super) fn unfinished(text: &[u8]) -> Option<usize> {
    let start = memmem::rfind(text, BEGIN)?;
    let label = &text[start + BEGIN.len()..];

    let Some(label_length) = length_through_dashes(label, MAX_HEADER_BEFORE + MAX_HEADER_AFTER)
    else {
        let is_header_cut_short = label.len() < MAX_HEADER_BEFORE && !label.contains(&b'\n');
        return is_header_cut_short.then_some(start);
    };

    // A certificate, for one, is no secret.
    memmem::find(&label[..label_length], ANCHOR.as_bytes())?;

    let after_header = &label[label_length..];
    let after_body = &after_header[leading_body(after_header).len()..];
    if after_body.is_empty() {
        return Some(start);
    }

    let is_footer_cut_short = after_body.starts_with(DASHES)
        && footer_length(after_body).is_none()
        && after_body.len() < END.len() + MAX_FOOTER;
    is_footer_cut_short.then_some(start)
}

/// As much of the text as could be a key's body.
fn leading_body(text: &[u8]) -> &[u8] {
    let before_dashes = memmem::find(text, DASHES).unwrap_or(text.len());
    let length = count_leading(text, may_be_in_body, before_dashes);

    &text[..length]
}

/// Line numbers, escaped line breaks and encryption headers may be among a key's lines.
fn may_be_in_body(byte: &u8) -> bool {
    is_base64(byte) || byte.is_ascii_whitespace() || b"\\=:,-|".contains(byte) || !byte.is_ascii()
}

/// The length of the `-----END …-----` that the text starts with.
fn footer_length(text: &[u8]) -> Option<usize> {
    let label = text.strip_prefix(END)?;

    Some(END.len() + length_through_dashes(label, MAX_FOOTER)?)
}

/// The length up to the end of the first five dashes, which must lie within `limit` bytes.
fn length_through_dashes(text: &[u8], limit: usize) -> Option<usize> {
    let window = &text[..text.len().min(limit)];

    Some(memmem::find(window, DASHES)? + DASHES.len())
}

/// Where the last run of base64 with at least `min_length` characters ends.
fn end_of_last_run(body: &[u8], min_length: usize) -> Option<usize> {
    let mut last_end = None;
    let mut run_start = 0;

    for run in body.split(|byte| !is_base64(byte)) {
        let run_end = run_start + run.len();

        if run.len() >= min_length {
            last_end = Some(run_end);
        }

        run_start = run_end + 1;
    }

    last_end
}

//! Reasons are logged, so they must not quote what the row keeps out of the log.

use crate::selector::{Met, scalar_text};
use crate::text::quoted;
use crate::tool::REDACTED;
use crate::{Call, Reason};

pub(super) fn reasons(because: &mut [Reason], call: &Call) {
    let row = &call.tool().row;
    for selector in &row.redact {
        let is_judged = row
            .arguments
            .iter()
            .any(|(judged, _)| judged.first_key() == selector.first_key());
        for met in selector.select(call.arguments(), &|_| None) {
            let Met::Value(value) = met else { continue };
            for item in value.items().chain([value.clone()]) {
                let Some(secret) = scalar_text(&item).map(|text| quoted(&text)) else {
                    continue;
                };
                because
                    .iter_mut()
                    .for_each(|reason| reason.text = reason.text.replace(&secret, REDACTED));
            }
            for reason in because
                .iter_mut()
                .filter(|reason| is_judged && reason.text.contains('`'))
            {
                reason.text =
                    without_parts_of(&value.canonical().text().to_lowercase(), &reason.text);
            }
        }
    }
}

/// A judged value is also quoted in parts and respelled: one command of a line, or a path with its links resolved.
fn without_parts_of(secret: &str, text: &str) -> String {
    let reveals = |part: &str| {
        let part = part.to_lowercase();
        let mut words = part.split(|character: char| !character.is_alphanumeric());
        secret.contains(&part) || words.any(|word| word.len() > 2 && secret.contains(word))
    };
    let mut cleaned = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once('`') {
        let is_rule = before.ends_with("rule ");
        // A backtick in the secret hides where its quotation ends.
        let quotation = if secret.contains('`') && !is_rule {
            after.rsplit_once('`')
        } else {
            after.split_once('`')
        };
        let (part, after) = quotation.unwrap_or((after, ""));
        cleaned.push_str(before);
        if is_rule || !reveals(part) {
            cleaned.extend(["`", part, "`"])
        } else {
            cleaned.push_str(REDACTED)
        }
        rest = after;
    }
    cleaned + rest
}

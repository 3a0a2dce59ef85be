//! The results of `Write`, `Edit` and `MultiEdit`.

use byleave_wire::Json;

use super::text::{Edited, Outcome};

pub fn result(before: &Outcome, arguments: &Json) -> Outcome {
    if let Some(content) = arguments.get_str("content") {
        return before.overwritten(&content);
    }

    match arguments.get("edits") {
        Some(edits) => edits
            .items()
            .fold(before.clone(), |so_far, edit| replaced(&so_far, &edit)),
        None => replaced(before, arguments),
    }
}

fn replaced(before: &Outcome, edit: &Json) -> Outcome {
    let (Some(old), Some(new)) = (edit.get_str("old_string"), edit.get_str("new_string")) else {
        return Outcome::default();
    };
    if old.is_empty() {
        return before.overwritten(&new);
    }

    let is_set = |key| {
        edit.get(key)
            .is_some_and(|flag| flag.as_bool() != Some(false))
    };
    let may_be_several = ["replace_all", "allow_multiple", "expected_replacements"]
        .into_iter()
        .any(is_set);

    before.edited(|text| {
        let replacement = Replacement {
            text,
            may_be_several,
        };
        let mut results = replacement.exactly(&old, &new);

        // Some clients give the arguments the line endings of the text.
        if old.contains('\r') || new.contains('\r') {
            let (old, new) = (old.replace("\r\n", "\n"), new.replace("\r\n", "\n"));
            results.extend(replacement.exactly(&old, &new));
        }
        if results.is_empty() {
            results.extend(replacement.loosely(&old, &new));
        }
        results
    })
}

struct Replacement<'a> {
    text: &'a str,
    may_be_several: bool,
}

impl Replacement<'_> {
    fn exactly(&self, old: &str, new: &str) -> Vec<Edited> {
        let Some(replaced) = self.replace(self.text, old, new) else {
            return Vec::new();
        };
        let mut texts = Vec::new();

        // Claude Code removes the line break after a text that it removes.
        if new.is_empty() && !old.ends_with('\n') {
            texts.extend(self.replace(self.text, &format!("{old}\n"), ""));
        }

        // Gemini CLI keeps the file's last line break, or its lack of one.
        match (self.text.ends_with('\n'), replaced.strip_suffix('\n')) {
            (true, None) => texts.push(format!("{replaced}\n")),
            (false, Some(shorter)) => texts.push(shorter.to_owned()),
            _ => {}
        }

        texts.insert(0, replaced);
        texts.into_iter().map(Edited::exactly).collect()
    }

    /// Gemini CLI and opencode forgive wrong indentation, and choose that of the result.
    fn loosely(&self, old: &str, new: &str) -> Option<Edited> {
        let squeezed = |text: &str| text.split_ascii_whitespace().collect::<String>();

        Some(Edited {
            text: self.replace(&squeezed(self.text), &squeezed(old), &squeezed(new))?,
            is_loose: true,
        })
    }

    /// `None` if a client would find no match, or too many.
    fn replace(&self, text: &str, old: &str, new: &str) -> Option<String> {
        let count = text.matches(old).count();
        let is_clear = count == 1 || (count > 1 && self.may_be_several);

        // A short text that is replaced often could make a result of any size.
        let is_bounded =
            count.saturating_mul(new.len()) as u64 <= crate::expected::MAX_COMPARED_BYTES;
        (is_clear && is_bounded && !old.is_empty()).then(|| text.replace(old, new))
    }
}

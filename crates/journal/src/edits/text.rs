//! A file's possible texts, and the ways in which clients read and write them.

use std::path::Path;

use byleave_wire::Digest;

use crate::expected::{Expected, Likeness, MAX_COMPARED_BYTES};
use crate::version::Version;

/// A series of edits must not multiply the possibilities without bound.
const MAX_TEXTS: usize = 8;

const BYTE_ORDER_MARK: char = '\u{feff}';

/// What a file may hold. With no texts, that is not known.
#[derive(Clone, Default)]
pub struct Outcome {
    pub texts: Vec<String>,
    /// Whether a client had to match loosely, so that the white space is its own choice.
    pub is_loose: bool,
    is_utf16: bool,
}

/// One possible result of an edit.
pub struct Edited {
    pub text: String,
    pub is_loose: bool,
}

impl Edited {
    pub fn exactly(text: String) -> Self {
        Self {
            text,
            is_loose: false,
        }
    }
}

impl Outcome {
    /// An absent file reads as an empty one.
    pub fn of_file(path: &Path) -> Self {
        let bytes = match Version::live(path) {
            Ok(Some(file)) if file.state.is_file() => file.read(MAX_COMPARED_BYTES),
            Ok(None) => Some(Vec::new()),
            _ => None,
        };
        let Some(bytes) = bytes else {
            return Self::default();
        };

        // Clients also read what is not UTF-8 with replacement characters.
        let is_utf16 = bytes.starts_with(&[0xff, 0xfe]);
        let text = if is_utf16 {
            let (units, _) = bytes.as_chunks();
            let units: Vec<u16> = units.iter().map(|unit| u16::from_le_bytes(*unit)).collect();
            String::from_utf16_lossy(&units)
        } else {
            String::from_utf8_lossy(&bytes).into_owned()
        };

        Self {
            texts: vec![text],
            is_loose: false,
            is_utf16,
        }
    }

    /// The outcome of writing `content` over this.
    pub fn overwritten(&self, content: &str) -> Self {
        let mut written = self.edited(|_| vec![Edited::exactly(content.to_owned())]);
        if written.texts.is_empty() {
            written.texts.push(content.to_owned());
        }
        written.is_loose = false;
        written
    }

    /// Applies an edit to each text as it is, and also as a client does that sets aside its byte
    /// order mark and its line endings, and puts them back afterwards.
    pub fn edited(&self, edit: impl Fn(&str) -> Vec<Edited>) -> Self {
        let mut results = Vec::new();

        for text in &self.texts {
            results.extend(edit(text));

            let unmarked = text.trim_start_matches(BYTE_ORDER_MARK);
            let mark = &text[..text.len() - unmarked.len()];
            let has_crlf = text.contains("\r\n");
            if mark.is_empty() && !has_crlf {
                continue;
            }

            for Edited { text, is_loose } in edit(&unmarked.replace("\r\n", "\n")) {
                let text = text.trim_start_matches(BYTE_ORDER_MARK);
                let mut spellings = vec![format!("{mark}{text}")];
                if has_crlf {
                    spellings.push(spellings[0].replace("\r\n", "\n").replace('\n', "\r\n"));
                }
                results.extend(spellings.into_iter().map(|text| Edited { text, is_loose }));
            }
        }

        let is_loose = self.is_loose || results.iter().all(|result| result.is_loose);
        let mut texts = Vec::new();
        for result in results {
            if texts.len() < MAX_TEXTS && !texts.contains(&result.text) {
                texts.push(result.text);
            }
        }

        Self {
            texts,
            is_loose,
            is_utf16: self.is_utf16,
        }
    }

    pub fn into_expected(self) -> Expected {
        let likeness = if self.is_loose {
            Likeness::IgnoringSpace
        } else {
            Likeness::Exact
        };

        let mut contents = Vec::new();
        for text in &self.texts {
            contents.extend(
                likeness
                    .digest(text.as_bytes())
                    .map(|digest| (likeness, digest)),
            );

            if self.is_utf16 {
                let bytes: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
                contents.push((Likeness::Exact, Digest::of(bytes)));
            }
        }
        Expected::File(contents)
    }
}

//! One vectorised search for everything that could be the start of a secret.

use std::ops::Range;

use aho_corasick::{AhoCorasick, AhoCorasickKind, Input, Match, MatchKind};
use byleave_wire::Secret;
use memchr::memmem;

use super::{formats, hidden, spellings};

/// How JSON spells ASCII and control characters, and the first half of a tag character.
const ESCAPES: [&str; 5] = ["\\u00", "\\udb40", "\\uDB40", "\\uDb40", "\\udB40"];
const SHORTEST_ANCHOR: usize = 3;

pub struct Scanner {
    spellings: Vec<Secret>,
    /// A part of each spelling comes first, then the formats' anchors and the escapes. `None` only past the search's
    /// limit on size.
    anchors: Option<AhoCorasick>,
    anchored: usize,
}

impl Scanner {
    pub fn new(secrets: &[Secret]) -> Self {
        let spellings: Vec<Secret> = secrets.iter().flat_map(spellings::of).collect();
        let own: Vec<&str> = spellings
            .iter()
            .filter_map(|spelling| anchor(spelling.expose()))
            .collect();
        let anchored = own.len();
        let all = own
            .into_iter()
            .chain(formats::ANCHORS)
            .chain(formats::LABELS)
            .chain(ESCAPES);
        let mut builder = AhoCorasick::builder();
        let anchors = builder
            .match_kind(MatchKind::LeftmostFirst)
            .kind(Some(AhoCorasickKind::NoncontiguousNFA))
            .build(all)
            .ok();
        Self {
            spellings,
            anchors,
            anchored,
        }
    }

    /// False only if no string in this JSON needs cleaning, however it is spelled.
    pub fn suspects_json(&self, json: &[u8]) -> bool {
        let suspects = |hit: Match| {
            let rest = &json[hit.start()..];
            match rest {
                _ if hit.pattern().as_usize() < self.anchored => true,
                [b'\\', b'u', b'0', b'0', code @ ..] => escaped_code(code).is_some_and(|code| {
                    hidden::introduces(code)
                        || spellings::is_plain(code.into())
                        || matches!(code, b' ' | b'\\')
                }),
                [b'\\', ..] => true,
                // Escapes are usual inside these, so they are read only once decoded.
                _ if formats::LABELS
                    .iter()
                    .chain([&formats::PRIVATE_KEY])
                    .any(|it| rest.starts_with(it.as_bytes())) =>
                {
                    true
                }
                _ => formats::at(json, hit.start()).is_some(),
            }
        };
        !self.is_complete() || self.hits(json).any(suspects) || hidden::is_unescaped_in(json)
    }

    /// Where the secrets and credentials are in plain text. The ranges may overlap.
    pub fn secrets(&self, text: &[u8]) -> Vec<Range<usize>> {
        let (mut found, mut may_hold_own) = (Vec::new(), !self.is_complete());
        for hit in self.hits(text) {
            may_hold_own |= hit.pattern().as_usize() < self.anchored;
            found.extend(formats::at(text, hit.start()));
        }
        for spelling in self
            .spellings
            .iter()
            .filter(|_| may_hold_own)
            .map(Secret::expose)
        {
            found.extend(
                memmem::find_iter(text, spelling).map(|start| start..start + spelling.len()),
            );
        }
        found
    }

    fn is_complete(&self) -> bool {
        self.anchors.is_some() && self.anchored == self.spellings.len()
    }

    /// Also those that overlap.
    fn hits(&self, text: &[u8]) -> impl Iterator<Item = Match> {
        let from = move |start: usize| self.anchors.as_ref()?.find(Input::new(text).range(start..));
        std::iter::successors(from(0), move |hit| from(hit.start() + 1))
    }
}

/// The longest part that looks the same in every JSON spelling.
fn anchor(spelling: &str) -> Option<&str> {
    let longest = spelling
        .split(|character| !spellings::is_plain(character))
        .max_by_key(|part| part.len())?;
    (longest.len() >= SHORTEST_ANCHOR).then(|| longest.get(..32).unwrap_or(longest))
}

fn escaped_code(digits: &[u8]) -> Option<u8> {
    u8::from_str_radix(str::from_utf8(digits.get(..2)?).ok()?, 16).ok()
}

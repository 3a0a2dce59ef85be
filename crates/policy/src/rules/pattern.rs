//! A rule's pattern for commands or for web addresses.

use crate::kinds::url::{Address, HostPattern};
use crate::text::wildcard;

/// Wildcard patterns, of which a command must fit one.
pub(crate) struct Commands(Vec<String>);

pub(crate) enum Hosts {
    Listed(String, HostPattern),
    /// A `*` elsewhere than at the start, which does not cross dots.
    Labels(String),
    /// A whole address, with `*` for any text.
    Address(String),
}

impl Commands {
    pub(super) fn parse(text: &str) -> Self {
        let text = text
            .strip_suffix(":*")
            .map_or_else(|| text.into(), |start| format!("{start} *"));
        // Commands are matched with their words unquoted and one space between them.
        let unquoted = text
            .replace(['"', '\''], "")
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ");
        let alone = unquoted
            .strip_suffix(" *")
            .filter(|start| !start.contains('*'))
            .map(String::from);
        let mut patterns: Vec<String> = [text, unquoted].into_iter().chain(alone).collect();
        patterns.dedup();
        Self(patterns)
    }

    pub fn spellings(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }

    pub fn matches(&self, command: &str) -> bool {
        self.0.iter().any(|pattern| wildcard(pattern, command))
    }

    /// Whether it could match a command of which only the start is known.
    pub fn may_match(&self, start: &str) -> bool {
        self.0.iter().any(|pattern| match pattern.split_once('*') {
            Some((literal, _)) => literal.starts_with(start) || start.starts_with(literal),
            None => pattern.starts_with(start),
        })
    }

    /// Whether it spells out this very line, and so all of its commands.
    pub fn spells(&self, line: &str) -> bool {
        self.0
            .first()
            .is_some_and(|written| !written.contains('*') && written == line.trim())
    }
}

impl Hosts {
    pub(super) fn parse(text: &str) -> Option<Self> {
        let host = text.strip_prefix("domain:").unwrap_or(text).trim();
        match HostPattern::parse(host) {
            Ok(pattern) => Some(Self::Listed(host.into(), pattern)),
            Err(_) if text.starts_with("http://") || text.starts_with("https://") => {
                Some(Self::Address(text.into()))
            }
            Err(_) => (host.contains('*') && !host.contains('/'))
                .then(|| Self::Labels(host.trim_end_matches('.').to_lowercase())),
        }
    }

    /// An address that it matches, with a name that no rule would hold in place of each wildcard.
    pub fn example(&self) -> Option<Address> {
        let (Self::Listed(text, _) | Self::Labels(text) | Self::Address(text)) = self;
        crate::kinds::url::parse(&text.replace('*', "any-name-at-all")).ok()
    }

    /// For deny and ask rules.
    pub fn reaches(&self, address: &Address) -> bool {
        match self {
            Self::Listed(_, pattern) => pattern.reaches(address),
            Self::Labels(pattern) => {
                let host = address.host();
                pattern.split('.').count() == host.split('.').count()
                    && pattern
                        .split('.')
                        .zip(host.split('.'))
                        .all(|(pattern, label)| wildcard(pattern, label))
            }
            Self::Address(pattern) => {
                let rest = &address.url()[url::Position::BeforePath..url::Position::AfterQuery];
                let decoded = percent_encoding::percent_decode_str(rest).decode_utf8_lossy();
                [rest, &decoded, address.url().path()]
                    .iter()
                    .any(|rest| wildcard(pattern, &format!("{address}{rest}")))
            }
        }
    }

    /// For allow rules. No wildcard stands for a private address, or runs on from the host into the path.
    pub fn covers(&self, address: &Address) -> bool {
        match self {
            Self::Listed(_, pattern) => pattern.covers(address),
            Self::Labels(_) => self.reaches(address) && !address.is_private(),
            Self::Address(pattern) => {
                pattern.starts_with(&format!("{address}/"))
                    && wildcard(pattern, address.url().as_str())
            }
        }
    }
}

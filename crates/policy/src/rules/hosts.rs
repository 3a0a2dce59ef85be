//! A rule's pattern for web addresses, such as the `domain:example.com` of a `WebFetch` rule.

use percent_encoding::percent_decode_str;
use url::Position;

use crate::kinds::url::{Address, HostPattern};
use crate::text::wildcard;

pub(crate) enum AddressPattern {
    /// A host as a scope would list it, with the text that it was read from.
    Host(String, HostPattern),
    /// A host with a `*` elsewhere than at its start. Such a `*` does not cross a dot.
    Labels(String),
    /// A whole URL, in which `*` is any text.
    Url(String),
}

impl AddressPattern {
    /// `None` when the text cannot be read as a host or a URL.
    pub(super) fn parse(text: &str) -> Option<Self> {
        let host = text.strip_prefix("domain:").unwrap_or(text).trim();

        if let Ok(pattern) = HostPattern::parse(host) {
            return Some(Self::Host(host.into(), pattern));
        }
        if text.starts_with("http://") || text.starts_with("https://") {
            return Some(Self::Url(text.into()));
        }
        if host.contains('*') && !host.contains('/') {
            return Some(Self::Labels(host.trim_end_matches('.').to_lowercase()));
        }
        None
    }

    /// An address that it matches. Each wildcard is filled with a name that no rule would hold.
    pub fn example(&self) -> Option<Address> {
        let (Self::Host(text, _) | Self::Labels(text) | Self::Url(text)) = self;

        crate::kinds::url::parse(&text.replace('*', "any-name-at-all")).ok()
    }

    /// Whether a deny or ask rule with this pattern matches the address.
    pub fn reaches(&self, address: &Address) -> bool {
        match self {
            Self::Host(_, pattern) => pattern.reaches(address),
            Self::Labels(pattern) => labels_match(pattern, &address.host()),
            Self::Url(pattern) => some_spelling_matches(pattern, address),
        }
    }

    /// Whether an allow rule with this pattern covers the address. No wildcard stands for a private
    /// address, or runs on from the host into the path.
    pub fn covers(&self, address: &Address) -> bool {
        match self {
            Self::Host(_, pattern) => pattern.covers(address),
            Self::Labels(pattern) => {
                labels_match(pattern, &address.host()) && !address.is_private()
            }
            Self::Url(pattern) => {
                let spells_out_host = pattern.starts_with(&format!("{address}/"));
                spells_out_host && wildcard(pattern, address.url().as_str())
            }
        }
    }
}

fn labels_match(pattern: &str, host: &str) -> bool {
    if pattern.split('.').count() != host.split('.').count() {
        return false;
    }

    let mut pairs = pattern.split('.').zip(host.split('.'));
    pairs.all(|(pattern, label)| wildcard(pattern, label))
}

/// Tries the URL as it is, with its escapes decoded, and without its query.
fn some_spelling_matches(pattern: &str, address: &Address) -> bool {
    let url = address.url();
    let path_and_query = &url[Position::BeforePath..Position::AfterQuery];
    let decoded = percent_decode_str(path_and_query).decode_utf8_lossy();

    [path_and_query, &decoded, url.path()]
        .iter()
        .any(|rest| wildcard(pattern, &format!("{address}{rest}")))
}

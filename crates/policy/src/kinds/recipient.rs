//! Who a message or payment goes to: mail addresses, and names such as channels and accounts.

use std::fmt;

use super::{Problem, excerpt};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Recipient {
    /// Both parts in lower case.
    Address { mailbox: String, domain: String },
    /// `#general`, `C024BE91L`, `@dana`, an account number: compared exactly.
    Name(String),
}

/// Reads one recipient, or several between commas or semicolons. Blank text names nobody.
pub fn parse(text: &str) -> Result<Vec<Recipient>, Problem> {
    let refuse =
        |why: &'static str| Problem::Refused(super::Message::new().quote(text).say(" ").say(why));
    if text.contains(|character: char| {
        character.is_control() || matches!(character, '\u{2028}' | '\u{2029}')
    }) {
        return Err(refuse("holds a line break or control character"));
    }
    let mut quoted = false;
    let separates = |character| {
        quoted ^= character == '"';
        !quoted && matches!(character, ',' | ';')
    };
    let parts = text
        .split(separates)
        .map(str::trim)
        .filter(|part| !part.is_empty());
    parts
        .map(|part| {
            one(part).ok_or_else(|| refuse("is not an address that every mail program reads alike"))
        })
        .collect()
}

fn one(text: &str) -> Option<Recipient> {
    if !text.trim_start_matches('@').contains('@') {
        return Some(Recipient::Name(text.to_owned()));
    }
    let address = match text.strip_suffix('>').and_then(|text| text.split_once('<')) {
        // Lax programs would find another address in such a display name.
        Some((name, address))
            if name.contains(['@', '\\', '>']) && name.trim().trim_matches('"') != address =>
        {
            None
        }
        Some((name, address)) => (name.matches('"').count() % 2 == 0).then_some(address),
        None => Some(text),
    };
    let (mailbox, domain) = address?.split_once('@')?;
    // `%` and `!` ask the listed domain to relay the message to another.
    let is_plain =
        |character: char| character.is_alphanumeric() || "._+-'=&#$/~^".contains(character);
    (!mailbox.is_empty() && mailbox.chars().all(is_plain)).then_some(())?;
    Some(Recipient::Address {
        mailbox: lower(mailbox),
        domain: domain_of(domain)?,
    })
}

fn domain_of(text: &str) -> Option<String> {
    let is_label = |label: &str| {
        !label.is_empty()
            && label
                .chars()
                .all(|c| c.is_alphanumeric() || c == '-' || c == '_')
    };
    text.split('.').all(is_label).then(|| lower(text))
}

/// ASCII only: full case folding would turn the Kelvin sign into a `k`.
fn lower(text: &str) -> String {
    text.to_ascii_lowercase()
}

impl fmt::Display for Recipient {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Address { mailbox, domain } => write!(formatter, "{mailbox}@{domain}"),
            Self::Name(name) => formatter.write_str(name),
        }
    }
}

/// An entry of `recipients`: an address, a name, a domain (`example.com`, `@example.com` or `*@example.com`), its
/// subdomains (`*.example.com`), or `*`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pattern(Covered);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Covered {
    Anyone,
    Domain(String),
    /// The ending, with its leading dot.
    Subdomains(String),
    One(Recipient),
}

impl Pattern {
    pub fn parse(text: &str) -> Result<Self, String> {
        let domain = text.strip_prefix("*@").unwrap_or(text);
        let covered = match domain.strip_prefix("*.") {
            _ if text == "*" => Some(Covered::Anyone),
            Some(parent) => {
                domain_of(parent).map(|parent| Covered::Subdomains(format!(".{parent}")))
            }
            None if domain != text => domain_of(domain).map(Covered::Domain),
            None if text.contains('*') => None,
            None => parse(text)
                .ok()
                .filter(|all| all.len() == 1)
                .and_then(|mut all| all.pop())
                .map(Covered::One),
        };
        covered.map(Self).ok_or_else(|| {
            format!(
                "{} is not a recipient; write `dana@example.com`, `*@example.com` or `#general`",
                excerpt(text)
            )
        })
    }

    pub fn covers(&self, recipient: &Recipient) -> bool {
        match (&self.0, recipient) {
            (Covered::Anyone, _) => true,
            (Covered::Domain(listed), Recipient::Address { domain, .. }) => listed == domain,
            (Covered::Subdomains(ending), Recipient::Address { domain, .. }) => {
                domain.ends_with(ending)
            }
            // `example.com` and `@first.last` look the same as a domain and as a handle, so they are both.
            (Covered::One(Recipient::Name(name)), Recipient::Address { domain, .. }) => {
                name.contains('.')
                    && name
                        .strip_prefix('@')
                        .unwrap_or(name)
                        .eq_ignore_ascii_case(domain)
            }
            (Covered::One(listed), _) => listed == recipient,
            (Covered::Domain(_) | Covered::Subdomains(_), Recipient::Name(_)) => false,
        }
    }

    pub fn is_boundless(&self) -> bool {
        self.0 == Covered::Anyone
    }
}

//! Who a message or a payment goes to: mail addresses, and names such as channels and accounts.

use std::fmt;

use super::{InvalidPattern, Message, Problem, excerpt};

/// The punctuation that a mailbox may hold. `%` and `!` are missing on purpose: they ask the
/// address's domain to relay the message to another.
const MAILBOX_PUNCTUATION: &str = "._+-'=&#$/~^";

/// One party that a call sends something to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Recipient {
    /// A mail address, with both parts in lower case.
    Address { mailbox: String, domain: String },
    /// Anything else, such as `#general`, `@dana` or an account number. It is compared exactly.
    Name(String),
}

/// An entry of `recipients`: an address, a name, a domain (`example.com`, `@example.com` or
/// `*@example.com`), its subdomains (`*.example.com`), or `*`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pattern(Covered);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Covered {
    Anyone,
    Domain(String),
    /// Every domain with this suffix, which starts with a dot.
    Subdomains(String),
    One(Recipient),
}

/// Reads one recipient, or several between commas or semicolons. Blank text names nobody.
pub fn parse(text: &str) -> Result<Vec<Recipient>, Problem> {
    let refuse = |why| Err(Problem::Refused(Message::new().quote(text).say(why)));

    if text.contains(is_line_break_or_control) {
        return refuse(" holds a line break or control character");
    }

    let mut recipients = Vec::new();

    for item in split_list(text) {
        let Some(recipient) = parse_one(item) else {
            return refuse(" is not an address that every mail program reads alike");
        };
        recipients.push(recipient);
    }

    Ok(recipients)
}

impl fmt::Display for Recipient {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Address { mailbox, domain } => write!(formatter, "{mailbox}@{domain}"),
            Self::Name(name) => formatter.write_str(name),
        }
    }
}

impl Pattern {
    /// Reads a pattern.
    pub fn parse(text: &str) -> Result<Self, InvalidPattern> {
        match Covered::parse(text) {
            Some(covered) => Ok(Self(covered)),
            None => Err(InvalidPattern {
                cause: format!("{} is not a recipient", excerpt(text)),
                suggestion: "write `dana@example.com`, `*@example.com` or `#general`",
            }),
        }
    }

    /// Whether the recipient is one of those that the pattern stands for.
    pub fn covers(&self, recipient: &Recipient) -> bool {
        match (&self.0, recipient) {
            (Covered::Anyone, _) => true,
            (Covered::Domain(listed), Recipient::Address { domain, .. }) => listed == domain,
            (Covered::Subdomains(suffix), Recipient::Address { domain, .. }) => {
                domain.ends_with(suffix)
            }
            (Covered::Domain(_) | Covered::Subdomains(_), Recipient::Name(_)) => false,
            // `example.com` and `@first.last` could each be a domain or a handle, so they are both.
            (Covered::One(Recipient::Name(name)), Recipient::Address { domain, .. }) => {
                let listed = name.strip_prefix('@').unwrap_or(name);
                listed.contains('.') && listed.eq_ignore_ascii_case(domain)
            }
            (Covered::One(listed), _) => listed == recipient,
        }
    }

    /// Whether it covers everyone.
    pub fn is_boundless(&self) -> bool {
        self.0 == Covered::Anyone
    }
}

impl Covered {
    fn parse(text: &str) -> Option<Self> {
        if text == "*" {
            return Some(Self::Anyone);
        }

        let any_mailbox_at = text.strip_prefix("*@");

        if let Some(parent) = any_mailbox_at.unwrap_or(text).strip_prefix("*.") {
            return Some(Self::Subdomains(format!(".{}", parse_domain(parent)?)));
        }

        if let Some(domain) = any_mailbox_at {
            return Some(Self::Domain(parse_domain(domain)?));
        }

        if text.contains('*') {
            return None;
        }

        match parse(text).ok()?.as_slice() {
            [recipient] => Some(Self::One(recipient.clone())),
            _ => None,
        }
    }
}

fn is_line_break_or_control(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}' | '\u{2029}')
}

/// The trimmed, non-empty items between the commas and semicolons that are outside quotes.
fn split_list(text: &str) -> impl Iterator<Item = &str> {
    let mut is_in_quotes = false;

    let is_separator = move |character| {
        if character == '"' {
            is_in_quotes = !is_in_quotes;
        }
        !is_in_quotes && matches!(character, ',' | ';')
    };

    text.split(is_separator)
        .map(str::trim)
        .filter(|item| !item.is_empty())
}

/// `None` for an address that mail programs could read in different ways.
fn parse_one(text: &str) -> Option<Recipient> {
    let is_mail_address = text.trim_start_matches('@').contains('@');

    if !is_mail_address {
        return Some(Recipient::Name(text.to_owned()));
    }

    let (mailbox, domain) = without_display_name(text)?.split_once('@')?;

    if !is_plain_mailbox(mailbox) {
        return None;
    }

    // Only ASCII is folded, because full case folding would turn the Kelvin sign into a `k`.
    Some(Recipient::Address {
        mailbox: mailbox.to_ascii_lowercase(),
        domain: parse_domain(domain)?,
    })
}

/// The address in `Dana <dana@example.com>`, or the whole text if it has no display name.
fn without_display_name(text: &str) -> Option<&str> {
    let Some(inside) = text.strip_suffix('>') else {
        return Some(text);
    };
    let Some((name, address)) = inside.split_once('<') else {
        return Some(text);
    };

    // A lax program would find another address in such a display name.
    let repeats_address = name.trim().trim_matches('"') == address;
    if name.contains(['@', '\\', '>']) && !repeats_address {
        return None;
    }

    let has_open_quote = name.matches('"').count() % 2 == 1;
    if has_open_quote {
        return None;
    }

    Some(address)
}

fn is_plain_mailbox(mailbox: &str) -> bool {
    let is_plain =
        |character: char| character.is_alphanumeric() || MAILBOX_PUNCTUATION.contains(character);

    !mailbox.is_empty() && mailbox.chars().all(is_plain)
}

/// The domain in lower case, if it is one.
fn parse_domain(text: &str) -> Option<String> {
    let is_plain = |character: char| character.is_alphanumeric() || matches!(character, '-' | '_');

    for label in text.split('.') {
        if label.is_empty() || !label.chars().all(is_plain) {
            return None;
        }
    }

    Some(text.to_ascii_lowercase())
}

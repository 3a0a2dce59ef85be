//! Web addresses, and the host patterns that cover them.
//!
//! The server parses an address again with a parser of its own. Any spelling on which parsers
//! disagree is therefore refused, so that the host that was judged is the host that is reached.

mod pattern;
mod private;

use std::fmt;

use url::{Host, Url};

use super::{Facts, Message, Problem};

pub use pattern::HostPattern;
pub use private::is_private;

/// The two editions of IDNA map these characters to different hosts.
const DISPUTED_CHARACTERS: [char; 4] = ['ß', 'ς', '\u{200c}', '\u{200d}'];

/// An HTTP or HTTPS address whose scheme, host and port every parser reads alike.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    url: Url,
    host: Host,
    port: u16,
}

/// What is wrong with an address or a host pattern. Each text follows a quotation of the value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
enum UrlError {
    #[error("holds a control character")]
    ControlCharacter,
    #[error("is not an http:// or https:// address")]
    OtherScheme,
    #[error("has a user name before its host, which parsers read differently")]
    UserName,
    #[error("is not a web address")]
    Malformed,
    #[error("has no host")]
    NoHost,
    #[error("spells its host in a way that parsers read differently")]
    AmbiguousHost,
    #[error("is more than a scheme, host and port")]
    PatternWithPath,
    #[error("has no valid port")]
    InvalidPort,
    #[error("puts a wildcard before a numeric address")]
    WildcardBeforeNumber,
}

/// Reads an address. One with no scheme is taken to be HTTPS.
pub fn parse(text: &str) -> Result<Address, Problem> {
    Address::parse(text).map_err(|error| {
        let message = Message::new().quote(text).say(format!(" {error}"));
        Problem::Refused(message)
    })
}

impl Address {
    /// The host in lower-case ASCII, with no final dot. An IPv6 address has its brackets.
    pub fn host(&self) -> String {
        self.host.to_string()
    }

    /// The port that the address names, or else its scheme's default.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// The whole address, with its path and query.
    pub fn url(&self) -> &Url {
        &self.url
    }

    /// Whether the host, by its spelling alone, is on this machine or a private network.
    pub fn is_private(&self) -> bool {
        match &self.host {
            Host::Domain(name) => private::is_private_name(name),
            Host::Ipv4(address) => private::is_private_v4(*address),
            Host::Ipv6(address) => private::is_private_v6(*address),
        }
    }

    /// Whether this may be byleave's own listener, which any private name could lead to.
    pub fn is_own(&self, facts: &dyn Facts) -> bool {
        self.is_private() && facts.is_own_port(self.port)
    }

    fn parse(text: &str) -> Result<Self, UrlError> {
        if text.contains(char::is_control) {
            return Err(UrlError::ControlCharacter);
        }

        let (scheme, rest) = split_scheme(text)?;
        let (authority, _) = rest.split_once(['/', '?', '#']).unwrap_or((rest, ""));

        if authority.contains('@') {
            return Err(UrlError::UserName);
        }

        let scheme = scheme.unwrap_or("https");
        let url = Url::parse(&format!("{scheme}://{rest}")).map_err(|_| UrlError::Malformed)?;
        let host = url.host().ok_or(UrlError::NoHost)?;
        let port = url.port_or_known_default().ok_or(UrlError::NoHost)?;

        let (written_host, _) = split_port(authority);
        if !is_spelled_plainly(written_host, &host) {
            return Err(UrlError::AmbiguousHost);
        }

        let host = canonical(&host);
        Ok(Self { url, host, port })
    }
}

impl fmt::Display for Address {
    /// Writes the scheme and host, and the port unless it is the scheme's default.
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}://{}", self.url.scheme(), self.host)?;

        if let Some(port) = self.url.port() {
            write!(formatter, ":{port}")?;
        }

        Ok(())
    }
}

/// Whether the text could be the scheme of a URL, as RFC 3986 defines one.
pub(super) fn is_scheme(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphabetic())
        && text
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(&byte))
}

/// Splits off `http://` or `https://`, in any case. Any other scheme is an error.
fn split_scheme(text: &str) -> Result<(Option<&'static str>, &str), UrlError> {
    let Some((before_colon, after_colon)) = text.split_once(':') else {
        return Ok((None, text));
    };

    if !is_scheme(before_colon) {
        return Ok((None, text));
    }

    for scheme in ["http", "https"] {
        if before_colon.eq_ignore_ascii_case(scheme) {
            let rest = after_colon
                .strip_prefix("//")
                .ok_or(UrlError::OtherScheme)?;
            return Ok((Some(scheme), rest));
        }
    }

    // In `localhost:3000` and `localhost:*`, what looked like a scheme is the host.
    if after_colon.starts_with(|first: char| first.is_ascii_digit() || first == '*') {
        return Ok((None, text));
    }

    Err(UrlError::OtherScheme)
}

/// Splits `host:port`. The colons inside an IPv6 address's brackets do not count.
fn split_port(authority: &str) -> (&str, Option<&str>) {
    match authority.rsplit_once(':') {
        Some((host, port)) if !port.contains(']') => (host, Some(port)),
        _ => (authority, None),
    }
}

/// Whether the parser found the host just as it was written. This rules out escapes, look-alike
/// dots, numbers in octal or hexadecimal, and whatever else the parser normalises.
fn is_spelled_plainly(written: &str, host: &Host<&str>) -> bool {
    match host {
        Host::Ipv4(address) => written.parse() == Ok(*address),
        Host::Ipv6(address) => written.trim_matches(['[', ']']).parse() == Ok(*address),
        Host::Domain(name) => is_domain_spelled_plainly(written, name),
    }
}

fn is_domain_spelled_plainly(written: &str, parsed: &str) -> bool {
    if !without_final_dot(parsed).split('.').all(is_plain_label) {
        return false;
    }

    if written.eq_ignore_ascii_case(parsed) {
        return true;
    }

    // An international name must be exactly what its ASCII form decodes to.
    let written = written.to_lowercase();

    !written.is_ascii()
        && !written.contains(DISPUTED_CHARACTERS)
        && written == url::quirks::domain_to_unicode(parsed)
}

fn is_plain_label(label: &str) -> bool {
    !label.is_empty()
        && label
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
}

/// One value for the spellings of a host: no final dot, and IPv4 for an IPv4-mapped address.
fn canonical(host: &Host<&str>) -> Host {
    match *host {
        Host::Domain(name) => Host::Domain(without_final_dot(name).to_owned()),
        Host::Ipv4(address) => Host::Ipv4(address),
        Host::Ipv6(address) => match address.to_ipv4_mapped() {
            Some(mapped) => Host::Ipv4(mapped),
            None => Host::Ipv6(address),
        },
    }
}

fn without_final_dot(name: &str) -> &str {
    name.strip_suffix('.').unwrap_or(name)
}

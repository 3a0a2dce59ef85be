//! What a request's URL and `Byleave-*` headers ask for.
//!
//! Nothing in them is ignored, so a misspelled narrowing is refused and never runs unnarrowed.

use byleave_policy::Narrowing;
use http::{HeaderMap, HeaderName, HeaderValue, Uri};

const ROOT: &str = "/mcp";

/// Which servers a request is for, and how the client narrows its own access.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Address {
    /// One server under its own names, or `None` for all of them together.
    pub server: Option<String>,
    pub narrowing: Narrowing,
}

/// Why an address is refused.
#[derive(Clone, Debug, thiserror::Error)]
pub enum AddressError {
    #[error("The address is /mcp[/SERVER][/readonly][/owndata], with no query")]
    Malformed,
    /// The client tries to choose when a person is asked.
    #[error("A client cannot set confirmation: only the applied map can")]
    SetsConfirmation,
    #[error("Unknown header {0}: there are Byleave-Access and Byleave-Scope")]
    UnknownHeader(HeaderName),
    /// A narrowing header has a value that is not allowed. The text says which ones are.
    #[error("{0}")]
    InvalidNarrowing(String),
}

/// Whether a path belongs to the MCP endpoint, and not to the pages.
pub fn is_endpoint(path: &str) -> bool {
    path.strip_prefix(ROOT)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

impl Address {
    /// Reads `/mcp[/SERVER][/readonly][/owndata]`, and the headers that narrow in the same way.
    pub fn read(uri: &Uri, headers: &HeaderMap) -> Result<Self, AddressError> {
        if let Some(query) = uri.query()
            && !query.is_empty()
        {
            return Err(AddressError::unexpected(query));
        }

        let mut address = Self::read_path(uri.path())?;
        address.narrowing.is_remote = true;

        for (name, value) in headers {
            if let Some(narrowing) = read_header(name, value)? {
                address.narrow(narrowing);
            }
        }
        Ok(address)
    }

    /// Whether a request at this address may belong to a session that was opened at `session`.
    ///
    /// It may leave out a narrowing of the session's, which still holds. It may change nothing.
    pub fn continues(&self, session: &Self) -> bool {
        let mut joined = self.clone();
        joined.narrow(session.narrowing);
        joined == *session
    }

    fn read_path(path: &str) -> Result<Self, AddressError> {
        let segments = path.split('/').filter(|segment| !segment.is_empty());
        let after_root = segments.skip(1);

        let mut address = Self::default();
        for (position, segment) in after_root.enumerate() {
            match segment {
                "readonly" => address.narrowing.readonly = true,
                "owndata" => address.narrowing.owndata = true,
                name if position == 0 && is_server_name(name) => address.server = Some(name.into()),
                "default" => {}
                other => return Err(AddressError::unexpected(other)),
            }
        }
        Ok(address)
    }

    fn narrow(&mut self, by: Narrowing) {
        self.narrowing.readonly |= by.readonly;
        self.narrowing.owndata |= by.owndata;
    }
}

fn is_server_name(segment: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte);
    segment.bytes().all(is_allowed) && !segment.eq_ignore_ascii_case("confirmation")
}

/// The narrowing that a header asks for. `None` for a header that is not meant for byleave.
fn read_header(name: &HeaderName, value: &HeaderValue) -> Result<Option<Narrowing>, AddressError> {
    // `X-Byleave-Access` is a likely slip, so it is refused like any unknown header of ours.
    let unprefixed = name.as_str().strip_prefix("x-").unwrap_or(name.as_str());
    let Some(setting) = unprefixed.strip_prefix("byleave-") else {
        return Ok(None);
    };
    if setting.contains("confirm") {
        return Err(AddressError::SetsConfirmation);
    }

    let value = value.to_str().unwrap_or("(not ASCII)");
    let narrowing = match name.as_str() {
        "byleave-access" => Narrowing::parse(Some(value), None),
        "byleave-scope" => Narrowing::parse(None, Some(value)),
        _ => return Err(AddressError::UnknownHeader(name.clone())),
    };

    match narrowing {
        Ok(narrowing) => Ok(Some(narrowing)),
        Err(error) => Err(AddressError::InvalidNarrowing(error.to_string())),
    }
}

impl AddressError {
    /// The error for a part of the URL that has no meaning.
    fn unexpected(part: &str) -> Self {
        if part.to_ascii_lowercase().contains("confirm") {
            Self::SetsConfirmation
        } else {
            Self::Malformed
        }
    }
}

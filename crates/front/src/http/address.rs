//! What a request's URL and `Byleave-*` headers ask for. Nothing in them is ignored, so a slip cannot fail open.

use byleave_policy::Narrowing;
use http::{HeaderMap, Uri};

const ROOT: &str = "/mcp";
const USAGE: &str = "The address is /mcp[/SERVER][/readonly][/owndata], with no query";
const NO_CONFIRMATION: &str = "A client cannot set confirmation: only the applied map can";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Address {
    pub server: Option<String>,
    pub narrowing: Narrowing,
}

pub fn is_endpoint(path: &str) -> bool {
    path.strip_prefix(ROOT)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

impl Address {
    pub fn read(uri: &Uri, headers: &HeaderMap) -> Result<Self, String> {
        let problem = |text: &str| {
            if text.to_ascii_lowercase().contains("confirm") {
                NO_CONFIRMATION
            } else {
                USAGE
            }
        };
        if let Some(query) = uri.query().filter(|query| !query.is_empty()) {
            return Err(problem(query).into());
        }
        let mut address = Self::default();
        let is_name = |segment: &str| {
            segment
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte))
                && !segment.eq_ignore_ascii_case("confirmation")
        };
        for (position, segment) in uri
            .path()
            .split('/')
            .filter(|segment| !segment.is_empty())
            .skip(1)
            .enumerate()
        {
            match segment {
                "readonly" => address.narrowing.readonly = true,
                "owndata" => address.narrowing.owndata = true,
                server if position == 0 && is_name(server) => address.server = Some(server.into()),
                "default" => {}
                other => return Err(problem(other).into()),
            }
        }
        for (name, value) in headers {
            let name = name.as_str();
            let Some(setting) = name
                .strip_prefix("x-")
                .unwrap_or(name)
                .strip_prefix("byleave-")
            else {
                continue;
            };
            let value = Some(value.to_str().unwrap_or("(not ASCII)"));
            address.narrow(match name {
                "byleave-access" => Narrowing::parse(value, None)?,
                "byleave-scope" => Narrowing::parse(None, value)?,
                _ if setting.contains("confirm") => return Err(NO_CONFIRMATION.into()),
                _ => {
                    return Err(format!(
                        "Unknown header {name}: there are Byleave-Access and Byleave-Scope"
                    ));
                }
            });
        }
        Ok(address)
    }

    /// A later request may leave out a narrowing of its session's, which still holds. It may change nothing.
    pub fn continues(&self, session: &Self) -> bool {
        let mut joined = self.clone();
        joined.narrow(session.narrowing);
        joined == *session
    }

    fn narrow(&mut self, by: Narrowing) {
        self.narrowing.readonly |= by.readonly;
        self.narrowing.owndata |= by.owndata;
    }
}

//! The query or form of a request, read by OAuth's rules.

use std::collections::HashMap;

use url::{Url, form_urlencoded};

use super::Refusal;
use crate::web;

#[derive(Default)]
pub struct Parameters {
    single: HashMap<String, String>,
    /// Only `resource` may be repeated (RFC 8707).
    pub(super) resources: Vec<String>,
}

impl Parameters {
    /// A parameter without a value counts as left out.
    pub fn parse(encoded: &[u8]) -> Result<Self, Refusal> {
        let mut parameters = Self::default();
        for (name, value) in form_urlencoded::parse(encoded)
            .into_owned()
            .filter(|(_, value)| !value.is_empty())
        {
            if name == "resource" {
                parameters.resources.push(value);
            } else if parameters.single.insert(name, value).is_some() {
                return Err(Refusal::new("invalid_request", "a parameter is repeated"));
            }
        }
        Ok(parameters)
    }

    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.single.get(name).map(String::as_str)
    }

    pub(super) fn require(&self, name: &str) -> Result<&str, Refusal> {
        self.get(name).ok_or_else(|| {
            Refusal::new(
                "invalid_request",
                format!("the URL-encoded form lacks {name}"),
            )
        })
    }

    /// A resource that is neither this gateway nor one of its endpoints.
    pub(super) fn foreign_resource(&self, base: &Url) -> Option<&str> {
        let is_own = |url: Url| {
            let same_machine =
                web::is_loopback(base) && web::is_loopback(&url) && url.port() == base.port();
            let is_endpoint = matches!(url.path(), "/" | "/mcp") || url.path().starts_with("/mcp/");
            (url.origin() == base.origin() || same_machine)
                && is_endpoint
                && url.fragment().is_none()
        };
        self.resources
            .iter()
            .map(String::as_str)
            .find(|resource| !Url::parse(resource).is_ok_and(is_own))
    }
}

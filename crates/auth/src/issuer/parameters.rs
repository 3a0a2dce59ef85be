//! The query or form of a request, read by OAuth's rules.

use std::collections::HashMap;

use url::{Url, form_urlencoded};

use super::{ErrorCode, OAuthError};
use crate::web;

/// A request's parameters. One without a value counts as left out.
#[derive(Default)]
pub struct Parameters {
    single: HashMap<String, String>,
    /// The values of `resource`, which is the only parameter that may be repeated (RFC 8707).
    pub resources: Vec<String>,
}

impl Parameters {
    /// Reads a query or a URL-encoded form.
    pub fn parse(encoded: &[u8]) -> Result<Self, OAuthError> {
        let mut parameters = Self::default();

        for (name, value) in form_urlencoded::parse(encoded).into_owned() {
            if value.is_empty() {
                continue;
            }

            if name == "resource" {
                parameters.resources.push(value);
            } else if parameters.single.insert(name, value).is_some() {
                return Err(ErrorCode::InvalidRequest.because("a parameter is repeated"));
            }
        }
        Ok(parameters)
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.single.get(name).map(String::as_str)
    }

    pub fn require(&self, name: &str) -> Result<&str, OAuthError> {
        self.get(name).ok_or_else(|| {
            ErrorCode::InvalidRequest.because(format!("the URL-encoded form lacks {name}"))
        })
    }

    /// A resource that is neither the gateway at `base` nor one of its endpoints, if one is named.
    pub fn foreign_resource(&self, base: &Url) -> Option<&str> {
        let mut resources = self.resources.iter().map(String::as_str);
        resources.find(|resource| !is_own_resource(resource, base))
    }
}

fn is_own_resource(resource: &str, base: &Url) -> bool {
    let Ok(url) = Url::parse(resource) else {
        return false;
    };

    // The loopback interface goes by several names.
    let is_same_listener =
        web::is_loopback(base) && web::is_loopback(&url) && url.port() == base.port();
    let is_this_gateway = url.origin() == base.origin() || is_same_listener;
    let is_endpoint = matches!(url.path(), "/" | "/mcp") || url.path().starts_with("/mcp/");

    is_this_gateway && is_endpoint && url.fragment().is_none()
}

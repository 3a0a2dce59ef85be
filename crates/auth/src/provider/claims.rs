//! What the provider says about a person and a client.

use std::collections::BTreeSet;

use byleave_wire::Json;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::error::{invalid, remote};
use crate::{AuthError, Capability};

/// How far the provider's clock may be ahead of ours. No such allowance is made for expiry.
const CLOCK_SKEW_SECONDS: i64 = 60;

/// The claims of a verified JWT, or of a response from the provider's UserInfo endpoint.
#[derive(Deserialize)]
#[serde(try_from = "Json")]
pub struct Claims(Map<String, Value>);

/// Claims are read through [`Json`], because `Value` would take some objects for other values.
impl TryFrom<Json> for Claims {
    type Error = &'static str;

    fn try_from(json: Json) -> Result<Self, Self::Error> {
        match json.to_value() {
            Value::Object(claims) => Ok(Self(claims)),
            _ => Err("the claims are not a JSON object"),
        }
    }
}

impl Claims {
    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// A claim that is a string, and not empty.
    pub fn text(&self, name: &str) -> Option<&str> {
        let text = self.0.get(name)?.as_str()?;
        if text.is_empty() { None } else { Some(text) }
    }

    /// A claim that is a list of strings, or a single one.
    pub fn list(&self, name: &str) -> Vec<String> {
        match self.0.get(name) {
            Some(Value::Array(items)) => items
                .iter()
                .filter_map(Value::as_str)
                .map(str::to_owned)
                .collect(),
            Some(Value::String(item)) => vec![item.clone()],
            _ => Vec::new(),
        }
    }

    /// The provider's permanent id for the person.
    pub fn subject(&self) -> Result<&str, AuthError> {
        match self.text("sub") {
            Some(subject) => Ok(subject),
            None => invalid!("the token names no subject"),
        }
    }

    /// The client to which the token was issued. Providers differ in what they call that claim.
    pub fn client_id(&self) -> Option<&str> {
        let names = ["client_id", "azp", "cid", "appid"];
        names.into_iter().find_map(|name| self.text(name))
    }

    /// The capabilities among the token's scopes.
    pub fn capabilities(&self) -> BTreeSet<Capability> {
        let scopes = [self.list("scope"), self.list("scp")].concat();
        Capability::in_scope(&scopes.join(" "))
    }

    /// Whether the provider vouches for the address. Some providers send that as a string.
    pub fn is_email_verified(&self) -> bool {
        match self.0.get("email_verified") {
            Some(Value::Bool(verified)) => *verified,
            Some(Value::String(verified)) => verified == "true",
            _ => false,
        }
    }

    /// When the token expires. A token with no readable expiry has always been expired.
    pub fn expires(&self) -> Timestamp {
        self.time("exp").unwrap_or(Timestamp::MIN)
    }

    /// Fails if the token has expired, or is not valid yet.
    pub fn require_valid_at(&self, now: Timestamp) -> Result<(), AuthError> {
        if self.expires() <= now {
            invalid!("the token has expired");
        }

        if self.has("nbf") {
            let not_before = self.time("nbf").unwrap_or(Timestamp::MAX);
            if not_before.as_second() > now.as_second() + CLOCK_SKEW_SECONDS {
                invalid!("the token is not valid yet");
            }
        }
        Ok(())
    }

    /// Adds the claims that only the UserInfo endpoint gave. Those of the signed token stay.
    pub fn add_user_info(&mut self, Self(mut user_info): Self) -> Result<(), AuthError> {
        if user_info.get("sub") != self.0.get("sub") {
            remote!("the provider sent the details of another person");
        }

        // The claim that an address is verified must come with that very address.
        if self.has("email") && user_info.get("email") != self.0.get("email") {
            user_info.remove("email_verified");
        }

        for (name, value) in user_info {
            self.0.entry(name).or_insert(value);
        }
        Ok(())
    }

    fn time(&self, name: &str) -> Option<Timestamp> {
        let seconds = self.0.get(name)?.as_f64()?;
        Timestamp::from_second(seconds as i64).ok()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn is_valid_at_1000(claims: Value) -> bool {
        let claims: Claims = serde_json::from_value(claims).unwrap();
        claims
            .require_valid_at(Timestamp::from_second(1000).unwrap())
            .is_ok()
    }

    #[test]
    fn only_the_start_of_a_token_allows_for_clock_skew() {
        assert!(is_valid_at_1000(json!({ "exp": 1001 })));
        assert!(!is_valid_at_1000(json!({ "exp": 1000 })));
        assert!(is_valid_at_1000(json!({ "exp": 2000, "nbf": 1060 })));
        assert!(!is_valid_at_1000(json!({ "exp": 2000, "nbf": 1061 })));
    }

    #[test]
    fn a_time_that_cannot_be_read_refuses() {
        assert!(!is_valid_at_1000(json!({})));
        assert!(!is_valid_at_1000(json!({ "exp": "2000" })));
        assert!(!is_valid_at_1000(json!({ "exp": 2000, "nbf": "soon" })));
    }
}

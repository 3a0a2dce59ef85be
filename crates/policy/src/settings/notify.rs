//! How approvers are reached.

use schemars::JsonSchema;
use serde::Deserialize;

/// The `[notify]` table. Every notification carries a link and no arguments.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct NotifySettings {
    /// Show the owner a desktop notification of each request that they may approve.
    pub desktop: bool,
    /// Addresses that are sent a signed JSON event for each request.
    pub webhooks: Vec<Webhook>,
    /// Incoming webhooks of Slack, or of a chat that takes the same format.
    pub slack: Vec<SlackWebhook>,
}

/// An address that is told of each request by a signed JSON event.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Webhook {
    /// May use `${secret:NAME}` and `${env:NAME}`.
    pub url: String,
    /// The signing key, usually `${secret:NAME}`.
    pub secret: String,
    /// Only requests that one of these people may approve. All requests by default.
    #[serde(default)]
    pub approvers: Vec<String>,
}

/// A chat channel that is told of each request.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SlackWebhook {
    /// The address is itself a credential, so it is usually `${secret:NAME}`.
    pub url: String,
    /// Only requests that one of these people may approve. All requests by default.
    #[serde(default)]
    pub approvers: Vec<String>,
}

impl Default for NotifySettings {
    fn default() -> Self {
        Self {
            desktop: true,
            webhooks: Vec::new(),
            slack: Vec::new(),
        }
    }
}

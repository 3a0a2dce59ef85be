//! The keys of a map file whose value is one of a few fixed words.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Who answers a call that would ask by default. The order is from most lenient to strictest.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Confirmation {
    /// Nobody: the call runs. This is for a disposable sandbox.
    Disabled,
    /// The agent, for a write or delete, by repeating the call with `confirmed: true`.
    Handshake,
    /// A person.
    #[default]
    Person,
}

/// How a client's own edits and shell lines are governed. The order is from most lenient to
/// strictest.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Work {
    /// Deny and ask rules, protected files and known publishing commands hold. The client's own
    /// prompts and sandbox decide the rest.
    Client,
    /// Edits in scope run unasked, and so do shell lines, inside the kernel's sandbox.
    Contained,
    /// A change asks unless a rule allows it.
    #[default]
    Ask,
}

/// Whose credential the server holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Credential {
    /// One made for the agent.
    Dedicated,
    /// A person's own.
    Borrowed,
}

/// How an argument is judged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Kind {
    Path,
    Tree,
    Url,
    Sql,
    Shell,
    Recipient,
    Collection,
    Owner,
    Word,
}

/// What a selector finds in a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ResultKind {
    /// A collection's name, or an object keyed by such names.
    Collection,
    /// A property's name.
    Property,
    /// The id of the person whose data it is.
    Owner,
    /// An object of properties.
    Record,
}

/// Whether SQL may change anything.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum SqlAccess {
    Read,
    Write,
}

/// What happens to a call outside the scope.
#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Outside {
    Deny,
    Ask,
}

/// Something that a server may ask of the client.
#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "Request")]
pub(crate) enum ClientFeature {
    Sampling,
    Elicitation,
    Roots,
}

/// Displays each variant of these enums as a map spells it.
macro_rules! display_in_lower_case {
    ($($type:ty),*) => {$(
        impl fmt::Display for $type {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.write_str(&format!("{self:?}").to_lowercase())
            }
        }
    )*};
}
display_in_lower_case!(
    Confirmation,
    Credential,
    Kind,
    ResultKind,
    SqlAccess,
    Work,
    super::Level
);

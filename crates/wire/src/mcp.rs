//! The protocol's revisions, methods and reserved names.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::Json;

pub const META: &str = "_meta";
pub const META_PROTOCOL_VERSION: &str = "io.modelcontextprotocol/protocolVersion";
pub const META_CLIENT_CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";
pub const META_CLIENT_INFO: &str = "io.modelcontextprotocol/clientInfo";
pub const META_SERVER_INFO: &str = "io.modelcontextprotocol/serverInfo";
pub const META_LOG_LEVEL: &str = "io.modelcontextprotocol/logLevel";
pub const META_SUBSCRIPTION_ID: &str = "io.modelcontextprotocol/subscriptionId";
pub const META_RELATED_TASK: &str = "io.modelcontextprotocol/related-task";
pub const META_DECISION: &str = "byleave/decision";
pub const TASKS_EXTENSION: &str = "io.modelcontextprotocol/tasks";

/// Least severe first.
pub const LOG_LEVELS: [&str; 8] = [
    "debug",
    "info",
    "notice",
    "warning",
    "error",
    "critical",
    "alert",
    "emergency",
];

/// A log level's rank. A higher one is more severe.
pub fn severity(level: &str) -> Option<usize> {
    LOG_LEVELS.iter().position(|known| *known == level)
}

/// The params of a progress notification, with `offset` added to its progress and its total.
///
/// A client must see a request's progress increase, though each round of it counts from the start.
/// A value that is not a number is left out.
pub fn shift_progress(params: &Json, offset: f64) -> Json {
    let shifted = |key| Some(params.get(key)?.as_f64()? + offset);

    params
        .with("progress", &shifted("progress"))
        .with("total", &shifted("total"))
}

/// Declares an enum whose variants each have one name on the wire.
macro_rules! named {
    ($(#[$attribute:meta])* $type:ident { $($variant:ident = $name:literal,)* }) => {
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
        pub enum $type { $(#[serde(rename = $name)] $variant,)* }

        impl $type {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn parse(name: &str) -> Option<Self> {
                match name { $($name => Some(Self::$variant),)* _ => None }
            }

            pub fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }
        }
    };
}

named! {
    /// Oldest first.
    Revision {
        V2024_11_05 = "2024-11-05",
        V2025_03_26 = "2025-03-26",
        V2025_06_18 = "2025-06-18",
        V2025_11_25 = "2025-11-25",
        V2026_07_28 = "2026-07-28",
    }
}

impl Revision {
    pub const NEWEST_HANDSHAKE: Self = Self::V2025_11_25;
    pub const STATELESS: Self = Self::V2026_07_28;

    /// Whether each request stands alone, with no `initialize` before it.
    pub fn is_stateless(self) -> bool {
        self >= Self::STATELESS
    }
}

named! {
    /// The requests that pass the pipeline. Handshakes, pings and the older subscription and logging
    /// requests end at the edge where they arrive.
    Method {
        Discover = "server/discover",
        ListTools = "tools/list",
        CallTool = "tools/call",
        ListPrompts = "prompts/list",
        GetPrompt = "prompts/get",
        ListResources = "resources/list",
        ListResourceTemplates = "resources/templates/list",
        ReadResource = "resources/read",
        Complete = "completion/complete",
        Listen = "subscriptions/listen",
        GetTask = "tasks/get",
        UpdateTask = "tasks/update",
        CancelTask = "tasks/cancel",
    }
}

impl Method {
    /// The parameter that the `Mcp-Name` header repeats.
    pub fn named_by(self) -> Option<&'static str> {
        match self {
            Self::CallTool | Self::GetPrompt => Some("name"),
            Self::ReadResource => Some("uri"),
            Self::GetTask | Self::UpdateTask | Self::CancelTask => Some("taskId"),
            _ => None,
        }
    }
}

const ENCODED_PREFIX: &str = "=?base64?";
const ENCODED_SUFFIX: &str = "?=";

/// A value as `Mcp-Name` or `Mcp-Param-*` carries it.
pub fn encode_header_value(value: &str) -> Cow<'_, str> {
    let plain = value.bytes().all(|byte| matches!(byte, b' '..=b'~'))
        && value.trim() == value
        && encoded_part(value).is_none();
    if plain {
        value.into()
    } else {
        format!("{ENCODED_PREFIX}{}{ENCODED_SUFFIX}", STANDARD.encode(value)).into()
    }
}

/// `None` when the value is marked as encoded and is not.
pub fn decode_header_value(header: &str) -> Option<Cow<'_, str>> {
    match encoded_part(header) {
        Some(encoded) => String::from_utf8(STANDARD.decode(encoded).ok()?)
            .ok()
            .map(Into::into),
        None => Some(header.into()),
    }
}

fn encoded_part(header: &str) -> Option<&str> {
    header
        .strip_prefix(ENCODED_PREFIX)?
        .strip_suffix(ENCODED_SUFFIX)
}

//! The protocol's revisions, methods and reserved names.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::Json;

/// The member of params and results that holds metadata. The `META_…` names are keys inside it.
pub const META: &str = "_meta";
/// The revision that a stateless request uses.
pub const META_PROTOCOL_VERSION: &str = "io.modelcontextprotocol/protocolVersion";
/// The client's capabilities, in a stateless request.
pub const META_CLIENT_CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";
/// The client's name and version, in a stateless request.
pub const META_CLIENT_INFO: &str = "io.modelcontextprotocol/clientInfo";
/// The server's name and version, in a stateless result.
pub const META_SERVER_INFO: &str = "io.modelcontextprotocol/serverInfo";
/// The least severe log message that the client wants for this request.
pub const META_LOG_LEVEL: &str = "io.modelcontextprotocol/logLevel";
/// The `subscriptions/listen` request that a notification belongs to.
pub const META_SUBSCRIPTION_ID: &str = "io.modelcontextprotocol/subscriptionId";
/// The task that a message belongs to.
pub const META_RELATED_TASK: &str = "io.modelcontextprotocol/related-task";
/// byleave's own account of why a call did not run.
pub const META_DECISION: &str = "byleave/decision";
/// The name of the extension for tasks, among the capabilities.
pub const TASKS_EXTENSION: &str = "io.modelcontextprotocol/tasks";

/// The levels of log messages, least severe first.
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
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize)]
        pub enum $type {
            $(#[serde(rename = $name)] $variant,)*
        }

        impl $type {
            /// Every variant, in order.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// The variant that has this name on the wire.
            pub fn parse(name: &str) -> Option<Self> {
                match name {
                    $($name => Some(Self::$variant),)*
                    _ => None,
                }
            }

            /// Its name on the wire.
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

named! {
    /// The revisions of the protocol, oldest first.
    Revision {
        V2024_11_05 = "2024-11-05",
        V2025_03_26 = "2025-03-26",
        V2025_06_18 = "2025-06-18",
        V2025_11_25 = "2025-11-25",
        V2026_07_28 = "2026-07-28",
    }
}

impl Revision {
    /// The newest revision whose connections begin with `initialize`.
    pub const NEWEST_HANDSHAKE: Self = Self::V2025_11_25;

    /// The first revision that has no handshake.
    pub const STATELESS: Self = Self::V2026_07_28;

    /// Whether each request stands alone, with no `initialize` before it.
    pub fn is_stateless(self) -> bool {
        self >= Self::STATELESS
    }
}

named! {
    /// The methods that byleave judges or forwards. Handshakes, pings and the older subscription
    /// and logging requests are answered by the transport on which they arrive.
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

/// Prepares a value for an `Mcp-Name` or `Mcp-Param-*` header. A value that HTTP would not carry
/// unchanged is wrapped in Base64.
pub fn encode_header_value(value: &str) -> Cow<'_, str> {
    let is_printable = value.bytes().all(|byte| matches!(byte, b' '..=b'~'));
    let looks_encoded = encoded_part(value).is_some();
    if is_printable && value.trim() == value && !looks_encoded {
        return Cow::Borrowed(value);
    }

    let encoded = STANDARD.encode(value);
    Cow::Owned(format!("{ENCODED_PREFIX}{encoded}{ENCODED_SUFFIX}"))
}

/// Reverses [`encode_header_value`]. Gives `None` for a value that is marked as encoded and is not.
pub fn decode_header_value(header: &str) -> Option<Cow<'_, str>> {
    let Some(encoded) = encoded_part(header) else {
        return Some(Cow::Borrowed(header));
    };

    let bytes = STANDARD.decode(encoded).ok()?;
    let text = String::from_utf8(bytes).ok()?;
    Some(Cow::Owned(text))
}

fn encoded_part(header: &str) -> Option<&str> {
    header
        .strip_prefix(ENCODED_PREFIX)?
        .strip_suffix(ENCODED_SUFFIX)
}

//! Why a hook event cannot be judged.

use byleave_wire::JsonError;

/// Why a hook event cannot be judged. Each of these must block the call. The model is shown the
/// message, so it says what to do instead.
#[derive(Debug, thiserror::Error)]
pub enum AdapterError {
    #[error("the hook's input is not JSON; a client sends it on stdin: {0}")]
    NotJson(JsonError),

    #[error("this event is Gemini CLI's: run `byleave hook --client gemini`")]
    UnexpectedGeminiEvent,

    #[error("this event is not Gemini CLI's: name the client with --client")]
    ExpectedGeminiEvent,

    #[error("the hook's input has no `tool_name`")]
    NoToolName,

    #[error("{tool} has no text in `{key}`")]
    MissingArgument { tool: String, key: &'static str },

    #[error("`{0}` can be read in several ways here; give its full path")]
    AmbiguousPath(String),

    #[error("`{0}` can be read in several ways; give its full path without escapes")]
    AmbiguousFolder(String),

    #[error("`{0}` does not exist here; give its full path")]
    NoSuchFile(String),

    #[error("`{0}` may reach any folder; use read_file")]
    UnboundedPattern(String),

    #[error("Monitor takes `command` or `ws`, and not both")]
    CommandAndSocket,

    #[error("the patch names no file")]
    EmptyPatch,

    #[error("web_fetch names no address")]
    NoAddress,

    #[error("fetch from one site at a time")]
    SeveralSites,

    #[error(
        "a hook in the map rewrote this call, and {tool} cannot be given the rewritten arguments"
    )]
    CannotRewrite { tool: String },

    #[error("{tool} cannot be run in byleave's sandbox")]
    CannotContain { tool: String },
}

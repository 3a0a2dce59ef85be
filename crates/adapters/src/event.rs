//! The part of a hook's input that every client sends in the same form.

use std::path::{Path, PathBuf};

use byleave_policy::Dirs;
use byleave_wire::Json;

use crate::{AdapterError, Client};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// A client's notice that it is about to run one of its built-in tools.
pub struct Event {
    pub client: Client,
    /// All that the client sent.
    pub message: Json,
    /// The client's own name for the tool.
    pub tool: String,
    /// The tool's arguments.
    pub input: Json,
    /// The client's id of the conversation, which its subagents share.
    pub session: Option<String>,
    /// Whether the person has told the client to change nothing yet.
    pub is_planning: bool,
    /// Where the session began. It chooses the project's map and is the default scope, so no call
    /// may be able to move it.
    pub project: PathBuf,
    /// Where this call's relative paths start, which the agent can choose.
    pub folder: PathBuf,
    /// The user's home folder.
    pub home: PathBuf,
    pub byleave_home: PathBuf,
}

impl Event {
    /// Returns `None` for any other kind of event, and for a call to an MCP tool.
    pub fn parse(
        client: Client,
        mut input: Vec<u8>,
        dirs: &Dirs,
    ) -> Result<Option<Self>, AdapterError> {
        if input.starts_with(BYTE_ORDER_MARK) {
            input.drain(..BYTE_ORDER_MARK.len());
        }
        let message = Json::parse(input).map_err(AdapterError::NotJson)?;

        if !is_before_tool(client, &message)? {
            return Ok(None);
        }
        let Some(tool) = message.get_str("tool_name") else {
            return Err(AdapterError::NoToolName);
        };
        if non_null(&message, "mcp_context").is_some() {
            return Ok(None);
        }

        let cwd = &dirs.cwd;
        let folder = cwd.join(message.get_str("cwd").as_deref().unwrap_or_default());
        let project = session_folder(client, cwd).unwrap_or_else(|| folder.clone());

        Ok(Some(Self {
            tool: tool.into_owned(),
            input: message.get("tool_input").unwrap_or_default(),
            session: message.get_str("session_id").map(String::from),
            is_planning: message.get_str("permission_mode").as_deref() == Some("plan"),
            project,
            folder,
            home: dirs.home.clone(),
            byleave_home: dirs.byleave_home.clone(),
            client,
            message,
        }))
    }

    /// An argument, unless it is missing or null.
    pub fn optional(&self, key: &str) -> Option<Json> {
        non_null(&self.input, key)
    }

    /// An argument that must be text.
    pub fn text(&self, key: &'static str) -> Result<String, AdapterError> {
        match self.input.get_str(key) {
            Some(text) => Ok(text.into_owned()),
            None => Err(self.missing(key)),
        }
    }

    /// An argument that names a folder. Leaving it out means the working folder.
    pub fn folder_argument(&self, key: &'static str) -> Result<String, AdapterError> {
        if self.optional(key).is_none() {
            return Ok(".".to_owned());
        }

        self.text(key)
    }

    /// The error for an argument that should have been text.
    pub fn missing(&self, key: &'static str) -> AdapterError {
        let tool = self.tool.clone();
        AdapterError::MissingArgument { tool, key }
    }

    /// A path as the policy must be given it. The policy starts relative paths from the project,
    /// while the client starts them from the working folder.
    pub fn resolve_path(&self, path: &str) -> Result<String, AdapterError> {
        if self.folder == self.project || Path::new(path).is_absolute() {
            return Ok(path.to_owned());
        }

        // The policy judges each reading of such a path. Joining it to a folder would leave one.
        let is_ambiguous = path.starts_with(['~', '$', '"', '\'', '\\', '\u{feff}'])
            || path.starts_with(char::is_whitespace)
            || path.to_ascii_lowercase().starts_with("file:");
        if is_ambiguous {
            return Err(AdapterError::AmbiguousPath(path.to_owned()));
        }

        Ok(self.folder.join(path).to_string_lossy().into_owned())
    }
}

/// Whether the event comes before a tool runs. Another client's name for that event is an error,
/// since its tools would all be unknown and so go unchecked.
fn is_before_tool(client: Client, message: &Json) -> Result<bool, AdapterError> {
    let Some(name) = message.get_str("hook_event_name") else {
        return Ok(true);
    };

    match (&*name, client) {
        ("BeforeTool", Client::Gemini) => Ok(true),
        ("BeforeTool", _) => Err(AdapterError::UnexpectedGeminiEvent),
        ("PreToolUse", Client::Gemini) => Err(AdapterError::ExpectedGeminiEvent),
        ("PreToolUse", _) => Ok(true),
        _ => Ok(false),
    }
}

/// The folder in which the client's session began, if the client tells.
fn session_folder(client: Client, cwd: &Path) -> Option<PathBuf> {
    let variable = match client {
        Client::ClaudeCode => "CLAUDE_PROJECT_DIR",
        Client::Gemini => "GEMINI_PROJECT_DIR",
        // These start the hook there. The `cwd` in Codex's event is whichever the model asked for.
        Client::Codex | Client::Opencode => return Some(cwd.to_owned()),
    };

    let folder = PathBuf::from(std::env::var_os(variable)?);
    folder.is_absolute().then_some(folder)
}

fn non_null(object: &Json, key: &str) -> Option<Json> {
    object.get(key).filter(|value| !value.is_null())
}

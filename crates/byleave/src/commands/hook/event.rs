//! What every client sends, and the call that it stands for.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail, ensure};
use byleave_wire::Json;

use super::Client;
use crate::commands::shell;
use crate::context::Context;

pub struct Event {
    pub is_for_built_in_tool: bool,
    pub tool: String,
    pub input: Json,
    /// Whether the person has told the client to change nothing yet.
    pub is_planning: bool,
    /// Where the session began. It chooses the project's map and is the default scope, so no call can move it.
    pub project: PathBuf,
    /// Where this call's relative paths start, which the agent can choose.
    pub folder: PathBuf,
}

/// A call to a row of the server `builtin`.
pub struct Call {
    pub row: &'static str,
    pub arguments: Json,
    pub shape: Shape,
}

/// How a call's arguments stand to those of the client's tool.
pub enum Shape {
    Same,
    /// The same, but that the line starts with this `cd` to where the client will run it.
    After(String),
    Translated,
}

impl Call {
    /// Whether the client's tool would do with these arguments just what was judged.
    pub fn can_become(&self, rewritten: &Json) -> bool {
        match &self.shape {
            Shape::Same => true,
            Shape::After(cd) => rewritten
                .get_str("command")
                .is_some_and(|line| line.starts_with(cd.as_str())),
            Shape::Translated => false,
        }
    }

    pub fn translated(self) -> Self {
        Self {
            shape: Shape::Translated,
            ..self
        }
    }
}

impl Event {
    pub fn read(message: &Json, client: Client, context: &Context) -> Result<Self> {
        let is_before_tool = match (message.get_str("hook_event_name").as_deref(), client) {
            (None, _)
            | (Some("BeforeTool"), Client::Gemini)
            | (Some("PreToolUse"), Client::Claude | Client::Codex) => true,
            (Some("BeforeTool"), _) => {
                bail!("this event is Gemini CLI's: run `byleave hook --client gemini`")
            }
            (Some("PreToolUse"), _) => {
                bail!("this event is not Gemini CLI's: name the client with --client")
            }
            (Some(_), _) => false,
        };
        let tool = message.get_str("tool_name").map(String::from);
        ensure!(
            tool.is_some() || !is_before_tool,
            "the hook's input has no `tool_name`"
        );
        let folder = context
            .cwd
            .join(message.get_str("cwd").as_deref().unwrap_or_default());
        let named = |variable| {
            std::env::var_os(variable)
                .map(PathBuf::from)
                .filter(|path| path.is_absolute())
        };
        let project = match client {
            Client::Claude => named("CLAUDE_PROJECT_DIR"),
            Client::Gemini => named("GEMINI_PROJECT_DIR"),
            // Its `cwd` is whichever folder the model asked for.
            Client::Codex => Some(context.cwd.clone()),
        };
        Ok(Self {
            is_for_built_in_tool: is_before_tool
                && message
                    .get("mcp_context")
                    .is_none_or(|server| server.is_null()),
            tool: tool.unwrap_or_default(),
            input: message.get("tool_input").unwrap_or_default(),
            is_planning: message.get_str("permission_mode").as_deref() == Some("plan"),
            project: project.unwrap_or_else(|| folder.clone()),
            folder,
        })
    }

    pub fn text(&self, key: &str) -> Result<String> {
        self.input
            .get_str(key)
            .map(String::from)
            .with_context(|| format!("{} has no text in `{key}`", self.tool))
    }

    /// As `text`, but an omitted folder is the working one.
    pub fn folder_in(&self, key: &str) -> Result<String> {
        if self.input.get(key).is_none_or(|value| value.is_null()) {
            Ok(".".into())
        } else {
            self.text(key)
        }
    }

    /// A path as the judge must be given it, which starts relative ones from the project.
    pub fn path(&self, spelling: &str) -> Result<String> {
        if self.folder == self.project || Path::new(spelling).is_absolute() {
            return Ok(spelling.to_owned());
        }
        // Joined to a folder, these would lose their other readings.
        let is_plain = !spelling.starts_with(['~', '$', '"', '\'', '\\', '\u{feff}'])
            && spelling.trim_start() == spelling
            && !spelling.to_ascii_lowercase().starts_with("file:");
        ensure!(
            is_plain,
            "`{spelling}` can be read in several ways here; give its full path"
        );
        Ok(self.folder.join(spelling).to_string_lossy().into_owned())
    }

    /// A call to a row that takes the client's own arguments, with `key` set to this path.
    pub fn file_call(&self, row: &'static str, key: &str, spelling: &str) -> Result<Call> {
        Ok(Call {
            row,
            arguments: self.input.with(key, &self.path(spelling)?),
            shape: Shape::Same,
        })
    }

    pub fn fetch_call(&self, url: &str) -> Call {
        Call {
            row: "WebFetch",
            arguments: self.input.with("url", url),
            shape: Shape::Same,
        }
    }

    /// A line that runs elsewhere than in the project is judged, shown and approved with a `cd` before it.
    pub fn shell_call(&self, line: &str, folder: &Path) -> Call {
        let cd = (folder != self.project)
            .then(|| format!("cd {}\n", shell::word(&folder.to_string_lossy())));
        let line = format!("{}{line}", cd.as_deref().unwrap_or_default());
        // The model words its description afresh each time, and an approval covers only the identical call.
        let arguments = self.input.without(&["description"]).with("command", &line);
        Call {
            row: "Bash",
            arguments,
            shape: cd.map_or(Shape::Same, Shape::After),
        }
    }
}

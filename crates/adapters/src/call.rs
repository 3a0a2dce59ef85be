//! The calls to the server `builtin` that clients' tools are translated into.

use std::path::{Path, PathBuf};

use byleave_wire::Json;

use crate::event::Event;
use crate::{AdapterError, shell};

/// A call to a tool of the server `builtin`.
pub struct BuiltinCall {
    pub tool: &'static str,
    pub arguments: Json,
    rewriting: Rewriting,
    /// Where the line runs, if this is a shell line that can be replaced with another.
    shell_folder: Option<PathBuf>,
}

/// Whether the client can be handed arguments that a hook in the map has rewritten.
enum Rewriting {
    /// The call has the same arguments as the client's tool.
    Possible,
    /// The command line was judged with this `cd` before it, which a rewrite must keep.
    MustKeepPrefix(String),
    /// The client's tool takes other arguments than those that were judged.
    Impossible,
}

impl BuiltinCall {
    /// A call whose arguments have another form than those of the client's tool.
    pub fn translated(tool: &'static str, arguments: Json) -> Self {
        Self {
            tool,
            arguments,
            rewriting: Rewriting::Impossible,
            shell_folder: None,
        }
    }

    /// A call with the client's own arguments, and with `key` set to this path.
    pub fn file(
        event: &Event,
        tool: &'static str,
        key: &str,
        path: &str,
    ) -> Result<Self, AdapterError> {
        let path = event.resolve_path(path)?;

        Ok(Self {
            tool,
            arguments: event.input.with(key, &path),
            rewriting: Rewriting::Possible,
            shell_folder: None,
        })
    }

    /// A call to `WebFetch` with the client's own arguments.
    pub fn fetch(event: &Event, url: &str) -> Self {
        Self {
            tool: "WebFetch",
            arguments: event.input.with("url", url),
            rewriting: Rewriting::Possible,
            shell_folder: None,
        }
    }

    /// A call to `Bash` for a line that will run in `folder`. Outside the project's own folder,
    /// the line is judged, shown and approved with a `cd` before it.
    pub fn shell(event: &Event, line: &str, folder: &Path) -> Self {
        // The model words its description afresh each time, and an approval covers only the
        // identical call.
        let arguments = event.input.without(&["description"]);

        if folder == event.project {
            return Self {
                tool: "Bash",
                arguments: arguments.with("command", line),
                rewriting: Rewriting::Possible,
                shell_folder: Some(folder.to_owned()),
            };
        }

        let cd = format!("cd {}\n", shell::quote(&folder.to_string_lossy()));
        Self {
            tool: "Bash",
            arguments: arguments.with("command", &format!("{cd}{line}")),
            rewriting: Rewriting::MustKeepPrefix(cd),
            shell_folder: Some(folder.to_owned()),
        }
    }

    /// The same call, for a client's tool that cannot take its arguments back.
    pub fn without_rewriting(self) -> Self {
        Self::translated(self.tool, self.arguments)
    }

    /// Where the line runs, if this is a shell line that can be replaced with another.
    pub fn shell_folder(&self) -> Option<&Path> {
        self.shell_folder.as_deref()
    }

    /// The `cd` that was put before the line for the judge, if one was.
    pub fn added_cd(&self) -> Option<&str> {
        match &self.rewriting {
            Rewriting::MustKeepPrefix(cd) => Some(cd.trim_end()),
            Rewriting::Possible | Rewriting::Impossible => None,
        }
    }

    /// The line in these arguments, without the `cd` that was put before it for the judge.
    pub fn line_in(&self, arguments: &Json) -> Option<String> {
        let line = arguments.get_str("command")?;

        match &self.rewriting {
            Rewriting::Possible => Some(line.into_owned()),
            Rewriting::MustKeepPrefix(cd) => line.strip_prefix(cd.as_str()).map(String::from),
            Rewriting::Impossible => None,
        }
    }

    /// Whether the client's tool, given these arguments, would do just what was judged.
    pub fn can_be_rewritten_to(&self, rewritten: &Json) -> bool {
        match &self.rewriting {
            Rewriting::Possible => true,
            Rewriting::MustKeepPrefix(cd) => {
                let line = rewritten.get_str("command");
                line.is_some_and(|line| line.starts_with(cd.as_str()))
            }
            Rewriting::Impossible => false,
        }
    }
}

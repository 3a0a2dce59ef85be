//! Translates coding clients' hook events into calls that byleave can judge.
//!
//! A client runs its own shell, file and web tools, and asks a hook first. Each client has its own
//! names and arguments for them. [`HookCall::parse`] turns the hook's input into a call to a tool
//! of the reserved server `builtin`. If that call is allowed, [`HookCall::allow`] gives the output
//! that tells the client so. Nothing here decides a call.

mod call;
mod claude;
mod codex;
mod error;
mod event;
mod gemini;
mod replacement;
pub mod shell;
mod shell_line;
pub mod snapshot;
#[cfg(test)]
mod tests;

use std::path::Path;
use std::time::Duration;

use byleave_wire::Json;

use call::BuiltinCall;
pub use error::AdapterError;
use event::Event;
pub use replacement::Replacement;
pub use shell_line::ShellLine;

/// A client whose hook events byleave understands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Client {
    ClaudeCode,
    Codex,
    Gemini,
}

impl Client {
    /// How long the hook may take. This is just under the client's default timeout, after which
    /// the client would run the call unchecked.
    pub fn default_deadline(self) -> Duration {
        match self {
            Self::ClaudeCode | Self::Codex => Duration::from_secs(590),
            Self::Gemini => Duration::from_secs(55),
        }
    }
}

/// A client's use of a built-in tool, as a call to the server `builtin`.
pub struct HookCall {
    client: Client,
    event: Event,
    call: BuiltinCall,
}

impl HookCall {
    /// Reads what a client sent to the hook, which runs in the folder `cwd`.
    ///
    /// Returns `None` when byleave has no opinion: for an MCP tool, for a tool that it does not
    /// know, and for any event but the one before a tool runs.
    pub fn parse(client: Client, input: Vec<u8>, cwd: &Path) -> Result<Option<Self>, AdapterError> {
        let Some(event) = Event::parse(client, input, cwd)? else {
            return Ok(None);
        };

        let call = match client {
            Client::ClaudeCode => claude::translate(&event)?,
            Client::Codex => codex::translate(&event)?,
            Client::Gemini => gemini::translate(&event)?,
        };

        Ok(call.map(|call| Self {
            client,
            event,
            call,
        }))
    }

    /// The folder in which the client's session began. It chooses the project's map.
    pub fn project(&self) -> &Path {
        &self.event.project
    }

    /// The client's id of the conversation, which its subagents share.
    pub fn session(&self) -> Option<&str> {
        self.event.session.as_deref()
    }

    /// The tool of `builtin` to judge, such as `Bash`.
    pub fn tool(&self) -> &'static str {
        self.call.tool
    }

    /// The arguments to judge.
    pub fn arguments(&self) -> &Json {
        &self.call.arguments
    }

    /// The output that lets the client run the call with the arguments that were allowed, or
    /// `None` if the client expects no output.
    ///
    /// It fails if a hook in the map rewrote the arguments in a way that the client cannot follow.
    pub fn allow(&self, allowed: Json) -> Result<Option<Json>, AdapterError> {
        let rewritten = self.rewritten(allowed)?;

        Ok(match self.client {
            Client::ClaudeCode => claude::allow(&self.event, rewritten),
            Client::Codex => codex::allow(rewritten),
            Client::Gemini => Some(gemini::allow(rewritten)),
        })
    }

    /// The output that leaves the call to the client's own prompts and sandbox, or `None` if
    /// silence says so. It fails as [`Self::allow`] does.
    pub fn leave_to_client(&self, allowed: Json) -> Result<Option<Json>, AdapterError> {
        let Some(rewritten) = self.rewritten(allowed)? else {
            return Ok(None);
        };

        Ok(match self.client {
            Client::ClaudeCode => Some(claude::rewrite_only(rewritten)),
            // These two make their own checks even after an `allow`.
            Client::Codex => codex::allow(Some(rewritten)),
            Client::Gemini => Some(gemini::allow(Some(rewritten))),
        })
    }

    /// Whether this is a shell line that [`Self::contain`] can replace.
    pub fn can_be_contained(&self) -> bool {
        self.call.shell_folder().is_some()
    }

    /// What `byleave exec` must run for the arguments that were allowed.
    ///
    /// It fails if the call cannot be contained, or was rewritten as [`Self::allow`] forbids.
    pub fn shell_line(&self, allowed: &Json) -> Result<ShellLine, AdapterError> {
        let tool = self.event.tool.clone();

        let Some(folder) = self.call.shell_folder() else {
            return Err(AdapterError::CannotContain { tool });
        };
        let Some(line) = self.call.line_in(allowed) else {
            return Err(AdapterError::CannotRewrite { tool });
        };

        Ok(ShellLine::new(self.client, line, folder))
    }

    /// The output that makes the client run `byleave exec TICKET` in place of the allowed line.
    /// It fails as [`Self::shell_line`] does.
    pub fn contain(&self, allowed: &Json, with: &Replacement) -> Result<Json, AdapterError> {
        let shell_line = self.shell_line(allowed)?;
        let command = with.command(self.client, &self.event, &shell_line);

        // Clients drop the arguments that an answer leaves out, and the judge never saw this one.
        let mut arguments = allowed.with("command", &command);
        if let Some(description) = self.event.optional("description") {
            arguments = arguments.with("description", &description);
        }

        Ok(match self.client {
            Client::ClaudeCode | Client::Codex => claude::explicit_allow(Some(arguments)),
            Client::Gemini => gemini::allow(Some(arguments)),
        })
    }

    /// The allowed arguments, if a hook in the map has changed them.
    fn rewritten(&self, allowed: Json) -> Result<Option<Json>, AdapterError> {
        if allowed == self.call.arguments {
            return Ok(None);
        }
        if !self.call.can_be_rewritten_to(&allowed) {
            let tool = self.event.tool.clone();
            return Err(AdapterError::CannotRewrite { tool });
        }

        Ok(Some(allowed))
    }
}

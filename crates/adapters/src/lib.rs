//! Translates coding clients' hook events into calls that byleave can judge.
//!
//! A client runs its own shell, file and web tools, and asks a hook first. Each client has its own
//! names and arguments for them. [`HookCall::parse`] turns the hook's input into a call to a tool
//! of the reserved server `builtin`. If that call is allowed, [`HookCall::allow`] gives the output
//! that tells the client so, and [`HookCall::contain`] the output that makes it run `byleave exec`
//! instead. Nothing here decides a call.

mod call;
mod claude;
mod codex;
mod error;
mod event;
mod folder;
mod gemini;
mod opencode;
mod patch;
mod replacement;
mod rules;
pub mod shell;
mod shell_line;
pub mod snapshot;
#[cfg(test)]
mod tests;

use std::path::Path;
use std::time::Duration;

use byleave_policy::{ClientRules, Dirs};
use byleave_wire::Json;

use call::BuiltinCall;
pub use error::AdapterError;
use event::Event;
pub use folder::LINKS_FOLDER;
pub use opencode::plugin as opencode_plugin;
pub use replacement::{exec_prefix, exec_words};
pub use rules::allowed_by_user;
pub use shell_line::ShellLine;

/// A client whose hook events byleave understands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Client {
    ClaudeCode,
    Codex,
    Gemini,
    Opencode,
}

impl Client {
    /// How long the hook may take. This is just under the client's default timeout, after which
    /// the client would run the call unchecked.
    pub fn default_deadline(self) -> Duration {
        match self {
            Self::ClaudeCode | Self::Codex | Self::Opencode => Duration::from_secs(590),
            Self::Gemini => Duration::from_secs(55),
        }
    }
}

/// A client's use of a built-in tool, as a call to the server `builtin`.
pub struct HookCall {
    event: Event,
    call: BuiltinCall,
}

impl HookCall {
    /// Reads what a client sent to the hook, which runs in the folder `dirs.cwd`.
    ///
    /// Returns `None` when byleave has no opinion: for an MCP tool, for a tool that it does not
    /// know, and for any event but the one before a tool runs.
    pub fn parse(
        client: Client,
        input: Vec<u8>,
        dirs: &Dirs,
    ) -> Result<Option<Self>, AdapterError> {
        let Some(event) = Event::parse(client, input, dirs)? else {
            return Ok(None);
        };

        let call = match client {
            Client::ClaudeCode => claude::translate(&event)?,
            Client::Codex => codex::translate(&event)?,
            Client::Gemini => gemini::translate(&event)?,
            Client::Opencode => opencode::translate(&event)?,
        };

        Ok(call.map(|call| Self { event, call }))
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

    /// The client's own deny and ask rules, as they stand now, for the gate to hold the call to.
    pub fn client_rules(&self) -> ClientRules {
        rules::for_call(&self.event, &self.call)
    }

    /// The output that lets the client run the call with the arguments that were allowed, or
    /// `None` if the client expects no output.
    ///
    /// It fails if a hook in the map rewrote the arguments in a way that the client cannot follow.
    pub fn allow(&self, allowed: Json) -> Result<Option<Json>, AdapterError> {
        let rewritten = self.rewritten(allowed)?;

        Ok(match self.event.client {
            Client::ClaudeCode => claude::allow(&self.event, rewritten),
            Client::Codex => codex::allow(rewritten),
            Client::Gemini => Some(gemini::allow(rewritten)),
            Client::Opencode => Some(opencode::allow(rewritten)),
        })
    }

    /// The output that leaves the call to the client's own prompts and sandbox, or `None` if
    /// silence says so. It fails as [`Self::allow`] does.
    pub fn leave_to_client(&self, allowed: Json) -> Result<Option<Json>, AdapterError> {
        let Some(rewritten) = self.rewritten(allowed)? else {
            return Ok(None);
        };

        Ok(match self.event.client {
            Client::ClaudeCode => Some(claude::rewrite_only(rewritten)),
            // These make their own checks even after an `allow`.
            Client::Codex => codex::allow(Some(rewritten)),
            Client::Gemini => Some(gemini::allow(Some(rewritten))),
            Client::Opencode => Some(opencode::allow(Some(rewritten))),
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

        Ok(ShellLine::new(&self.event, line, folder))
    }

    /// The output that makes the client run `byleave exec TICKET` in place of the allowed line.
    /// `program` is the absolute path of byleave. It fails as [`Self::shell_line`] does.
    pub fn contain(
        &self,
        allowed: &Json,
        program: &Path,
        ticket: &str,
    ) -> Result<Json, AdapterError> {
        let shell_line = self.shell_line(allowed)?;
        let command = replacement::command(&self.event, &shell_line, program, ticket);

        // Clients drop the arguments that an answer leaves out, and the judge never saw this one.
        let mut arguments = allowed.with("command", &command);
        if let Some(description) = self.event.optional("description") {
            arguments = arguments.with("description", &description);
        }

        Ok(match self.event.client {
            Client::ClaudeCode | Client::Codex => claude::explicit_allow(Some(arguments)),
            Client::Gemini => gemini::allow(Some(arguments)),
            Client::Opencode => opencode::allow(Some(arguments)),
        })
    }

    /// The arguments that the client must be given, if they are not its own.
    fn rewritten(&self, allowed: Json) -> Result<Option<Json>, AdapterError> {
        let is_unchanged = allowed == self.call.arguments;
        if !is_unchanged && !self.call.can_be_rewritten_to(&allowed) {
            let tool = self.event.tool.clone();
            return Err(AdapterError::CannotRewrite { tool });
        }

        if self.event.client == Client::ClaudeCode
            && let Some(moved) = claude::in_remembered_folder(&self.event, &self.call, &allowed)
        {
            return Ok(Some(moved));
        }

        Ok((!is_unchanged).then_some(allowed))
    }
}

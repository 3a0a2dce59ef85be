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
pub mod shell;
#[cfg(test)]
mod tests;

use std::path::Path;
use std::time::Duration;

use byleave_wire::Json;

use call::BuiltinCall;
pub use error::AdapterError;
use event::Event;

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
        let rewritten = if allowed == self.call.arguments {
            None
        } else if self.call.can_be_rewritten_to(&allowed) {
            Some(allowed)
        } else {
            let tool = self.event.tool.clone();
            return Err(AdapterError::CannotRewrite { tool });
        };

        Ok(match self.client {
            Client::ClaudeCode => claude::allow(&self.event, rewritten),
            Client::Codex => codex::allow(rewritten),
            Client::Gemini => Some(gemini::allow(rewritten)),
        })
    }
}

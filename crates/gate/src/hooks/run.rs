//! Asking one hook about one call.

use byleave_auth::Vault;
use byleave_policy::{Dirs, Hook, HookAction, ValidCall};
use byleave_store::Store;
use byleave_wire::{Json, object};

use super::error::HookError;
use super::output::HookOutput;
use super::{command, http};
use crate::config::view::View;

/// What every hook of one call is told, besides the arguments.
pub struct HookRunner<'a> {
    pub store: &'a Store,
    pub dirs: &'a Dirs,
    pub view: &'a View,
    /// Lets a hook that is asked twice about one call tell that it is the same call.
    pub use_id: String,
}

impl HookRunner<'_> {
    pub async fn run(&self, hook: &Hook, call: &ValidCall) -> Result<HookOutput, HookError> {
        let input = self.input(call);

        let printed = tokio::select! {
            biased;
            printed = self.invoke(hook, &input) => printed?,
            () = self.store.clock().sleep(hook.timeout) => {
                return Err(HookError::TimedOut(hook.timeout));
            }
        };

        HookOutput::parse(hook, &printed)
    }

    async fn invoke(&self, hook: &Hook, input: &Json) -> Result<Vec<u8>, HookError> {
        match &hook.action {
            HookAction::Command(words) => command::run(hook, words, input).await,
            HookAction::Url { url, headers } => {
                let vault = Vault::new(self.store, &self.dirs.byleave_home);
                http::post(url, headers, input, vault).await
            }
        }
    }

    fn input(&self, call: &ValidCall) -> Json {
        let tool = call.tool();
        let caller = &self.view.caller;

        object! {
            "session_id" => format!("{:.32}", self.view.principal),
            "transcript_path" => "",
            "cwd" => self.dirs.cwd.to_string_lossy(),
            "permission_mode" => "default",
            "hook_event_name" => "PreToolUse",
            "tool_name" => tool.rule_name,
            "tool_input" => call.arguments(),
            "tool_use_id" => self.use_id,
            "byleave" => object! {
                "agent" => caller.agent,
                "person" => caller.person,
                "server" => tool.server,
                "tool" => tool.name,
            },
        }
    }
}

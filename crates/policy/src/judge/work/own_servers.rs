//! Requests to a server that the project's own commands run, as when an agent tries out its API.
//!
//! Such a request leaves no sandbox, and so sends nothing. If the port turns out to be a server of
//! the user's, the connection asks as any new host does.

use super::{Sandbox, connect};
use crate::Effect;
use crate::judge::analysis::CallAnalysis;
use crate::kinds::shell::Command;
use crate::kinds::url;

const LOOPBACK_HOSTS: [&str; 4] = ["localhost", "127.0.0.1", "0.0.0.0", "[::1]"];
const HTTP_CLIENTS: [&str; 2] = ["curl", "wget"];

impl Sandbox<'_> {
    /// Takes `send` from a contained line's effects, if all that it sends stays in the sandbox.
    pub(super) fn excuse_requests_to_own_servers(&self, analysis: &mut CallAnalysis) {
        if analysis.declared_effects.contains(&Effect::Send) {
            return;
        }

        let commands = analysis.commands.iter().map(|command| &command.value);
        let mut senders = commands.filter(|command| command.effects.contains(&Effect::Send));

        if senders.all(|command| self.names_only_own_servers(command)) {
            analysis.effects.remove(&Effect::Send);
        }
    }

    /// Any word could be the address, so none may be one that `reach` would let through.
    fn names_only_own_servers(&self, command: &Command) -> bool {
        let program = command.outlines.first().map(|outline| outline.program());
        if !program.is_some_and(|program| HTTP_CLIENTS.contains(&program)) {
            return false;
        }

        let mut names_loopback = false;

        for word in command.text.split([' ', '=']) {
            let has_scheme = word.contains("://");

            match url::parse(word) {
                Ok(address) if connect::is_in_reach(self.call, &address) => return false,
                Ok(address) if LOOPBACK_HOSTS.contains(&address.host().as_str()) => {
                    names_loopback = true;
                }
                _ if has_scheme => return false,
                _ => {}
            }
        }

        names_loopback
    }
}

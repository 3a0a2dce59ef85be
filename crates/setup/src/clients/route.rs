//! Sending a client's server through byleave, and taking that back.

use serde_json::json;

use super::edit::Edit;
use super::entries::{Layout, URL_KEYS, members};
use super::references::client_reference_to;
use super::{Client, ConfigError, ConfigFile, Launch, ServerEntry};

/// The keys that say how a client signs in to a remote server.
const CREDENTIAL_KEYS: [&str; 9] = [
    "auth",
    "authProviderType",
    "headers",
    "http_headers",
    "env_http_headers",
    "bearer_token_env_var",
    "oauth",
    "oauth_resource",
    "scopes",
];

/// What byleave needs to reach remote servers, to show a notification and to open the inbox. Codex
/// starts it with none of these unless it is asked to, and skips any that is not set.
const STRIPPED_BY_CODEX: [&str; 15] = [
    "ALL_PROXY",
    "DBUS_SESSION_BUS_ADDRESS",
    "DISPLAY",
    "HTTPS_PROXY",
    "HTTP_PROXY",
    "NO_PROXY",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
    "WAYLAND_DISPLAY",
    "XAUTHORITY",
    "XDG_RUNTIME_DIR",
    "all_proxy",
    "http_proxy",
    "https_proxy",
    "no_proxy",
];

/// What the client starts in place of one server.
pub struct Route {
    /// How the map now launches that server.
    pub launch: Launch,
    /// byleave and its arguments.
    pub command: Vec<String>,
    /// The variables that byleave itself needs.
    pub env: Vec<(String, String)>,
    /// Those that it needs from the client's environment, since their values are secret.
    pub passed_on: Vec<String>,
    pub prompts: Prompts,
}

/// What becomes of the client's own permission prompts for a routed server.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Prompts {
    Unchanged,
    /// They are switched off, so that the person is not asked twice.
    LeftToByleave,
}

impl ConfigFile {
    /// The file's text with this entry starting byleave. The entry keeps its name, so its tools
    /// keep theirs.
    pub fn route(
        &self,
        text: &str,
        entry: &ServerEntry,
        route: &Route,
    ) -> Result<String, ConfigError> {
        let mut edits = command_edits(entry.layout(), &route.command);
        if route.launch.url.is_some() {
            edits.extend(remote_to_local_edits(entry));
        }
        edits.extend(environment_edits(self.client, entry, route));
        edits.extend(client_edits(self.client, route));

        self.syntax().change(text, &entry.keys, &edits)
    }

    /// Gives each routed entry back the text that it has in `original`. Whatever else has changed
    /// stays.
    pub fn unroute(&self, text: &str, original: &str) -> Result<String, ConfigError> {
        let mut direct = self.entries(original)?;
        direct.retain(|entry| !entry.is_routed());

        let mut restored = text.to_owned();
        for entry in self.entries(text)? {
            let was_direct = direct.iter().any(|before| before.keys == entry.keys);
            if entry.is_routed() && was_direct {
                restored = self.syntax().restore(&restored, original, &entry.keys)?;
            }
        }

        Ok(restored)
    }
}

fn command_edits(layout: Layout, command: &[String]) -> Vec<Edit> {
    if layout != Layout::OneList
        && let Some((program, args)) = command.split_first()
    {
        return vec![
            Edit::set(layout.command_keys(), program.as_str()),
            Edit::set(layout.args_keys(), args),
        ];
    }

    vec![Edit::set(layout.command_keys(), command)]
}

/// The address and the credentials have moved to the map, and the client now starts a program.
fn remote_to_local_edits(entry: &ServerEntry) -> Vec<Edit> {
    let mut edits = Vec::new();
    for key in URL_KEYS.into_iter().chain(CREDENTIAL_KEYS) {
        edits.push(Edit::remove(&[key]));
    }

    // Devin names the transport of a remote server only.
    edits.push(Edit::remove(&["transport"]));

    if entry.value.get("type").is_some() {
        let local_type = match entry.layout() {
            Layout::OneList => "local",
            Layout::Usual | Layout::Nested => "stdio",
        };
        edits.push(Edit::set(&["type"], local_type));
    }

    edits
}

/// Literal values have moved to the map, so they go. References stay or are added, so that the
/// client gives byleave the variables that the map needs.
fn environment_edits(client: Client, entry: &ServerEntry, route: &Route) -> Vec<Edit> {
    let env_keys = entry.layout().env_keys();
    let mut edits = Vec::new();

    let mut kept = Vec::new();
    for (name, _) in members(entry.env()) {
        let value = route.launch.env.get(name);
        if value.is_some_and(|value| value.contains("${env:")) {
            kept.push(name);
        } else {
            edits.push(Edit::remove(&[env_keys, &[name]].concat()));
        }
    }

    for name in route.launch.variables.iter().chain(&route.passed_on) {
        if !kept.contains(&name)
            && let Some(reference) = client_reference_to(client, name)
        {
            edits.push(Edit::set(&[env_keys, &[name]].concat(), reference));
        }
    }

    for (name, value) in &route.env {
        edits.push(Edit::set(&[env_keys, &[name]].concat(), value.as_str()));
    }

    edits
}

/// The keys that only one client has.
fn client_edits(client: Client, route: &Route) -> Vec<Edit> {
    let mut edits = Vec::new();

    if client == Client::Codex {
        let mut variables = route.launch.variables.clone();
        variables.extend(route.passed_on.iter().cloned());
        variables.extend(STRIPPED_BY_CODEX.map(String::from));

        edits.push(Edit::set(&["env_vars"], json!(variables)));
    }

    if route.prompts == Prompts::LeftToByleave {
        match client {
            Client::Codex => edits.push(Edit::set(&["default_tools_approval_mode"], "approve")),
            Client::Gemini => edits.push(Edit::set(&["trust"], true)),
            // Claude Code's allow rules are in another file, and the rest have no such setting.
            _ => {}
        }
    }

    edits
}

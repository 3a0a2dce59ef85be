//! Sending a client's server through byleave, and taking that back.

use serde_json::json;

use super::edit::Edit;
use super::entries::{HEADER_KEYS, URL_KEYS};
use super::{Client, ConfigError, ConfigFile, Launch, ServerEntry, references};

/// What the client starts in place of one server.
pub struct Route<'a> {
    pub launch: &'a Launch,
    /// byleave and its arguments.
    pub command: Vec<String>,
    pub env: Vec<(String, String)>,
    /// Whether the client should leave the asking to byleave.
    pub prompts: Prompts,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Prompts {
    Unchanged,
    LeftToByleave,
}

impl ConfigFile {
    /// The entry keeps its name, so its tools keep theirs.
    pub fn route(
        &self,
        text: &str,
        entry: &ServerEntry,
        route: &Route,
    ) -> Result<String, ConfigError> {
        let (process, command_key) = entry.process();
        let nested: &[&str] = if command_key == "path" {
            &["command"]
        } else {
            &[]
        };
        let at = |keys: &[&'static str]| [nested, keys].concat();
        let mut edits = match route.command.split_first().filter(|_| !entry.is_one_list()) {
            Some((program, args)) => {
                vec![
                    Edit::set(&at(&[command_key]), program.as_str()),
                    Edit::set(&at(&["args"]), args),
                ]
            }
            None => vec![Edit::set(&["command"], route.command.clone())],
        };
        if route.launch.url.is_some() {
            edits.extend(
                URL_KEYS
                    .iter()
                    .chain(&HEADER_KEYS)
                    .chain(&["oauth"])
                    .map(|key| Edit::remove(&[key])),
            );
            edits.extend(entry.value.get("type").map(|_| {
                Edit::set(
                    &["type"],
                    if entry.is_one_list() {
                        "local"
                    } else {
                        "stdio"
                    },
                )
            }));
        }

        // Literal values have moved to the map. References stay, so that byleave is given their variables.
        let env_keys = at(&[entry.env_key()]);
        let env = |name: &str| {
            [&env_keys[..], &[name]]
                .concat()
                .into_iter()
                .map(str::to_owned)
                .collect()
        };
        let old_env = process[entry.env_key()]
            .as_object()
            .cloned()
            .unwrap_or_default();
        let is_reference = |name: &String| {
            route
                .launch
                .env
                .get(name)
                .is_some_and(|value| value.contains("${env:"))
        };
        edits.extend(
            old_env
                .keys()
                .filter(|name| !is_reference(name))
                .map(|name| Edit {
                    keys: env(name),
                    value: None,
                }),
        );
        let passed = route
            .launch
            .variables
            .iter()
            .filter(|name| !old_env.contains_key(*name) || !is_reference(name));
        let passed = passed
            .filter_map(|name| Some((name.clone(), references::passing_on(self.client, name)?)));
        edits.extend(passed.chain(route.env.clone()).map(|(name, value)| Edit {
            keys: env(&name),
            value: Some(value.into()),
        }));

        match self.client {
            Client::Codex => {
                let variables = &route.launch.variables;
                edits.extend(
                    (!variables.is_empty()).then(|| Edit::set(&["env_vars"], json!(variables))),
                );
                edits.extend(
                    (route.prompts == Prompts::LeftToByleave)
                        .then(|| Edit::set(&["default_tools_approval_mode"], "approve")),
                );
            }
            Client::Gemini if route.prompts == Prompts::LeftToByleave => {
                edits.push(Edit::set(&["trust"], true))
            }
            _ => {}
        }
        self.syntax().change(text, &entry.keys, &edits)
    }

    /// Gives each routed entry back the text that it has in `original`. Whatever else has changed stays.
    pub fn unroute(&self, text: &str, original: &str) -> Result<String, ConfigError> {
        let before = self.entries(original)?;
        let was_direct = |entry: &ServerEntry| {
            before
                .iter()
                .any(|then| then.keys == entry.keys && !then.is_routed())
        };
        let mut routed = self
            .entries(text)?
            .into_iter()
            .filter(|entry| entry.is_routed() && was_direct(entry));
        routed.try_fold(text.to_owned(), |text, entry| {
            self.syntax().put_back(&text, original, &entry.keys)
        })
    }
}

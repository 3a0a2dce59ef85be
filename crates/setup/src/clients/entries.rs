//! The servers that a client's file starts.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::references::Translator;
use super::{ConfigError, ConfigFile, Folders};

/// The keys under which the clients list their servers.
const LISTS: [&[&str]; 6] = [
    &["mcpServers"],
    &["servers"],
    &["mcp", "servers"],
    &["mcp"],
    &["context_servers"],
    &["mcp_servers"],
];
pub const URL_KEYS: [&str; 3] = ["url", "httpUrl", "serverUrl"];
pub const HEADER_KEYS: [&str; 4] = [
    "headers",
    "http_headers",
    "env_http_headers",
    "bearer_token_env_var",
];

#[derive(Clone, Debug)]
pub struct ServerEntry {
    /// The way to it from the top of the file. The last key is its name.
    pub keys: Vec<String>,
    pub name: String,
    /// The project that it is for, unless it is for all.
    pub project: Option<PathBuf>,
    pub(super) value: Value,
}

/// A server as the map would launch it.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct Launch {
    pub command: Option<String>,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub cwd: Option<PathBuf>,
    pub url: Option<String>,
    pub headers: BTreeMap<String, String>,
    #[serde(skip)]
    pub variables: BTreeSet<String>,
}

impl ConfigFile {
    pub fn entries(&self, text: &str) -> Result<Vec<ServerEntry>, ConfigError> {
        let root = self.syntax().read(text)?;
        let mut entries = listed(&root, &[], self.project.as_deref());
        // Claude Code keeps each project's private servers in the user's file.
        for (folder, settings) in root["projects"].as_object().into_iter().flatten() {
            entries.extend(listed(
                settings,
                &["projects", folder],
                Some(Path::new(folder)),
            ));
        }
        Ok(entries)
    }

    /// The error says why the entry must stay as it is.
    pub fn launch(&self, entry: &ServerEntry, folders: &Folders) -> Result<Launch, String> {
        if entry.value["disabled"] == true || entry.value["enabled"] == false {
            return Err("it is switched off".into());
        }
        if entry.value.get("envFile").is_some() {
            return Err("byleave does not read `envFile`. Name its variables under `env`".into());
        }
        let project = entry.project.as_deref().unwrap_or(&folders.cwd);
        let mut translator = Translator {
            client: self.client,
            home: &folders.home,
            project,
            variables: BTreeSet::new(),
        };
        let mut launch = match URL_KEYS.iter().find_map(|key| entry.value[key].as_str()) {
            Some(url) => remote(&entry.value, url, &mut translator)?,
            None => local(entry, &mut translator)?,
        };
        launch.variables = translator.variables;
        Ok(launch)
    }
}

impl ServerEntry {
    /// Whether it already starts byleave.
    pub fn is_routed(&self) -> bool {
        let words = self.words();
        let is_byleave = |word: &str| {
            Path::new(word)
                .file_stem()
                .is_some_and(|stem| stem.to_string_lossy().split('@').next() == Some("byleave"))
        };
        words
            .windows(2)
            .any(|pair| is_byleave(&pair[0]) && matches!(pair[1].as_str(), "run" | "connect"))
    }

    /// The object that holds `args` and the environment, and the key of its command. Zed used to nest them.
    pub(super) fn process(&self) -> (&Value, &'static str) {
        if self.value["command"].is_object() {
            (&self.value["command"], "path")
        } else {
            (&self.value, "command")
        }
    }

    /// opencode writes the command and its arguments as one list, and names the environment otherwise.
    pub(super) fn is_one_list(&self) -> bool {
        self.value["command"].is_array() || self.value["type"] == "remote"
    }

    pub(super) fn env_key(&self) -> &'static str {
        if self.is_one_list() {
            "environment"
        } else {
            "env"
        }
    }

    fn words(&self) -> Vec<String> {
        let (process, command) = self.process();
        let list = |value: &Value| {
            value
                .as_array()
                .cloned()
                .unwrap_or_else(|| vec![value.clone()])
        };
        [list(&process[command]), list(&process["args"])]
            .concat()
            .iter()
            .filter_map(as_text)
            .collect()
    }
}

fn listed(settings: &Value, above: &[&str], project: Option<&Path>) -> Vec<ServerEntry> {
    let is_server = |value: &Value| {
        URL_KEYS
            .iter()
            .chain(&["command", "args"])
            .any(|key| value.get(key).is_some())
    };
    let mut entries = Vec::new();
    for list in LISTS {
        let servers = list
            .iter()
            .fold(settings, |value, key| &value[key])
            .as_object();
        for (name, value) in servers
            .into_iter()
            .flatten()
            .filter(|(_, value)| is_server(value))
        {
            let keys = above
                .iter()
                .chain(list)
                .map(|key| (*key).to_owned())
                .chain([name.clone()])
                .collect();
            entries.push(ServerEntry {
                keys,
                name: name.clone(),
                project: project.map(Path::to_owned),
                value: value.clone(),
            });
        }
    }
    entries
}

fn local(entry: &ServerEntry, translator: &mut Translator) -> Result<Launch, String> {
    let mut args = entry
        .words()
        .iter()
        .map(|word| translator.translate(word))
        .collect::<Result<Vec<_>, _>>()?;
    let (process, key) = entry.process();
    if process[key].is_null() || args.first().is_none_or(|command| command.trim().is_empty()) {
        return Err("it names no command".into());
    }
    let is_relative = args
        .iter()
        .enumerate()
        .any(|(position, word)| is_relative_path(position, word));
    let mut env = translated(&process[entry.env_key()], translator)?;
    for name in entry.value["env_vars"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str)
    {
        env.insert(name.to_owned(), translator.variable(name));
    }
    let cwd = match entry.value["cwd"]
        .as_str()
        .map(|cwd| translator.translate(cwd))
        .transpose()?
    {
        Some(cwd) if cwd.contains("${") => {
            return Err("its `cwd` names a variable. Write the folder out".into());
        }
        Some(cwd) if cwd.starts_with('~') => Some(cwd.into()),
        Some(cwd) => Some(translator.project.join(cwd)),
        None => (entry.project.is_some() || is_relative).then(|| translator.project.to_owned()),
    };
    // The map would read these from its own folder. It leaves alone an argument with a space, which may be a shell line.
    let is_misread = |position, word: &str| {
        is_relative_path(position, word) && (position == 0 || !word.contains(' '))
    };
    for (_, word) in args
        .iter_mut()
        .enumerate()
        .filter(|(position, word)| is_misread(*position, word))
    {
        let whole: PathBuf = cwd
            .as_deref()
            .unwrap_or(translator.project)
            .join(&word)
            .components()
            .collect();
        *word = whole.to_string_lossy().into_owned();
    }
    Ok(Launch {
        command: Some(args.remove(0)),
        args,
        env,
        cwd,
        ..Launch::default()
    })
}

/// The command, at position 0, is a path as soon as it names a folder.
fn is_relative_path(position: usize, word: &str) -> bool {
    let is_program =
        position == 0 && word.contains(std::path::is_separator) && !word.starts_with(['~', '$']);
    (is_program && !Path::new(word).has_root())
        || matches!(word.split('/').next(), Some("." | ".."))
}

fn remote(value: &Value, url: &str, translator: &mut Translator) -> Result<Launch, String> {
    let mut headers = translated(&value["headers"], translator)?;
    headers.extend(translated(&value["http_headers"], translator)?);
    for (name, variable) in value["env_http_headers"].as_object().into_iter().flatten() {
        headers.extend(
            variable
                .as_str()
                .map(|variable| (name.clone(), translator.variable(variable))),
        );
    }
    if let Some(variable) = value["bearer_token_env_var"].as_str() {
        headers.insert(
            "Authorization".into(),
            format!("Bearer {}", translator.variable(variable)),
        );
    }
    Ok(Launch {
        url: Some(translator.translate(url)?),
        headers,
        ..Launch::default()
    })
}

fn translated(
    values: &Value,
    translator: &mut Translator,
) -> Result<BTreeMap<String, String>, String> {
    let texts = values
        .as_object()
        .into_iter()
        .flatten()
        .filter_map(|(name, value)| Some((name.clone(), as_text(value)?)));
    texts
        .map(|(name, text)| Ok((name, translator.translate(&text)?)))
        .collect()
}

/// People write a port as a number.
fn as_text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

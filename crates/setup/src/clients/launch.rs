//! Turning an entry of a client's file into the launch that the map needs.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::Value;

use super::entries::{URL_KEYS, as_text, items, lookup, members};
use super::references::Translator;
use super::{ConfigFile, Folders, ServerEntry, Unroutable};

/// The keys with which a client gets a remote server's credentials by means of its own.
const SIGN_IN_HELPERS: [&str; 4] = [
    "headersHelper",
    "http_headers_helper",
    "targetAudience",
    "targetServiceAccount",
];

/// The keys that hold the id of an OAuth client which was registered for one MCP client.
const CLIENT_ID_KEYS: [&[&str]; 5] = [
    &["oauth", "clientId"],
    &["oauth", "client_id"],
    &["auth", "CLIENT_ID"],
    &["oauthClientId"],
    &["oauth_client_id"],
];

/// The keys that hold OAuth scopes, as a list or with spaces between them.
const SCOPE_KEYS: [&[&str]; 4] = [
    &["oauth", "scopes"],
    &["oauth", "scope"],
    &["auth", "scopes"],
    &["scopes"],
];

/// A server as the map would start or reach it. References are in the map's spelling.
///
/// The store knows a server that was taken over by a digest of this JSON, so its fields must keep
/// their names and their order.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Launch {
    pub command: Option<String>,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub cwd: Option<PathBuf>,
    pub url: Option<String>,
    pub headers: BTreeMap<String, String>,
    /// The OAuth scopes to which the entry limits a sign-in.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub scopes: Vec<String>,
    /// The environment variables that its references name.
    #[serde(skip)]
    pub variables: BTreeSet<String>,
}

impl ConfigFile {
    /// How the map would launch this entry's server, or why it cannot.
    pub fn launch(&self, entry: &ServerEntry, folders: &Folders) -> Result<Launch, Unroutable> {
        check_can_move(entry)?;

        let mut translator = Translator {
            client: self.client,
            home: &folders.home,
            project: entry.project.as_deref().unwrap_or(&folders.cwd),
            set_by_entry: set_by_entry(entry),
            variables: BTreeSet::new(),
        };

        let url = URL_KEYS.iter().find_map(|key| entry.value[key].as_str());
        let mut launch = match url {
            Some(url) => remote_launch(&entry.value, url, &mut translator)?,
            None => local_launch(entry, &mut translator)?,
        };

        launch.variables = translator.variables;
        Ok(launch)
    }
}

/// Fails if the entry has a setting that would be lost behind byleave.
fn check_can_move(entry: &ServerEntry) -> Result<(), Unroutable> {
    let settings = &entry.value;

    if entry.is_switched_off() {
        return Err(Unroutable::Disabled);
    }
    if settings.get("envFile").is_some() {
        return Err(Unroutable::EnvFile);
    }

    if let Some(key) = SIGN_IN_HELPERS
        .into_iter()
        .find(|key| settings[key].is_string())
    {
        return Err(Unroutable::ClientSignsIn(key));
    }
    let provider = settings["authProviderType"].as_str();
    if provider.is_some_and(|provider| provider != "dynamic_discovery") {
        return Err(Unroutable::ClientSignsIn("authProviderType"));
    }
    if CLIENT_ID_KEYS
        .iter()
        .any(|keys| lookup(settings, keys).is_string())
    {
        return Err(Unroutable::RegisteredClient);
    }

    if settings["sandboxEnabled"] == true {
        return Err(Unroutable::RunsElsewhere("sandboxEnabled"));
    }
    if settings["experimental_environment"] == "remote" {
        return Err(Unroutable::RunsElsewhere("experimental_environment"));
    }
    Ok(())
}

/// The entry's own variables, but for those that it only passes on, as in `"TOKEN": "${TOKEN}"`.
fn set_by_entry(entry: &ServerEntry) -> BTreeSet<String> {
    let mut names = BTreeSet::new();

    for (name, value) in members(entry.env()) {
        let text = as_text(value).unwrap_or_default();
        let forms = [format!("${{{name}}}"), format!("${name}")];

        if !forms.iter().any(|form| text.contains(form)) && !entry.command().is_null() {
            names.insert(name.clone());
        }
    }
    names
}

fn local_launch(entry: &ServerEntry, translator: &mut Translator) -> Result<Launch, Unroutable> {
    let mut args = Vec::new();
    for word in entry.command_line() {
        args.push(translator.translate(&word)?);
    }

    let is_blank = args.first().is_none_or(|first| first.trim().is_empty());
    if entry.command().is_null() || is_blank {
        return Err(Unroutable::NoCommand);
    }
    let mut command = args.remove(0);

    let env = environment(entry, translator)?;

    let has_relative_path =
        is_relative_program(&command) || args.iter().any(|word| starts_with_dots(word));
    let mut cwd = written_cwd(entry, translator)?;
    if cwd.is_none() && (entry.project.is_some() || has_relative_path) {
        cwd = Some(translator.project.to_owned());
    }

    // The map would read a relative path from its own folder, so each is made absolute. The map
    // leaves alone an argument with a space, which may be a shell line.
    let base = cwd.as_deref().unwrap_or(translator.project);
    if is_relative_program(&command) {
        command = absolute(base, &command);
    }
    for word in &mut args {
        if starts_with_dots(word) && !word.contains(' ') {
            *word = absolute(base, word);
        }
    }

    Ok(Launch {
        command: Some(command),
        args,
        env,
        cwd,
        ..Launch::default()
    })
}

fn environment(
    entry: &ServerEntry,
    translator: &mut Translator,
) -> Result<BTreeMap<String, String>, Unroutable> {
    let mut env = translate_values(entry.env(), translator)?;

    // Codex lists the variables that it passes on from its own environment.
    for item in items(&entry.value["env_vars"]) {
        if let Some(name) = item.as_str().or(item["name"].as_str())
            && !env.contains_key(name)
        {
            env.insert(name.to_owned(), translator.optional_reference_to(name));
        }
    }

    Ok(env)
}

/// The working folder that the entry itself names, if it names one.
fn written_cwd(
    entry: &ServerEntry,
    translator: &mut Translator,
) -> Result<Option<PathBuf>, Unroutable> {
    let Some(written) = entry.value["cwd"].as_str() else {
        return Ok(None);
    };

    let cwd = translator.translate(written)?;
    if cwd.contains("${") {
        return Err(Unroutable::VariableInCwd);
    }

    if cwd.starts_with('~') {
        return Ok(Some(cwd.into()));
    }
    Ok(Some(translator.project.join(cwd)))
}

/// A program is a path as soon as it names a folder. Otherwise it is looked up on `PATH`.
fn is_relative_program(command: &str) -> bool {
    let names_folder = command.contains(std::path::is_separator);
    let is_anchored = command.starts_with(['~', '$']) || Path::new(command).has_root();

    starts_with_dots(command) || (names_folder && !is_anchored)
}

/// Whether the word's first component is `.` or `..`, which marks an argument as a relative path.
fn starts_with_dots(word: &str) -> bool {
    matches!(word.split('/').next(), Some("." | ".."))
}

fn absolute(base: &Path, relative: &str) -> String {
    let path: PathBuf = base.join(relative).components().collect();
    path.to_string_lossy().into_owned()
}

fn remote_launch(
    entry: &Value,
    url: &str,
    translator: &mut Translator,
) -> Result<Launch, Unroutable> {
    let mut headers = translate_values(&entry["headers"], translator)?;

    // The other three keys are Codex's.
    headers.extend(translate_values(&entry["http_headers"], translator)?);
    for (name, variable) in members(&entry["env_http_headers"]) {
        if let Some(variable) = variable.as_str() {
            headers.insert(name.clone(), translator.reference_to(variable));
        }
    }
    if let Some(variable) = entry["bearer_token_env_var"].as_str() {
        let token = translator.reference_to(variable);
        headers.insert("Authorization".into(), format!("Bearer {token}"));
    }

    let mut scopes = Vec::new();
    for written in SCOPE_KEYS.map(|keys| lookup(entry, keys)) {
        for text in items(written).chain([written]).filter_map(Value::as_str) {
            scopes.extend(text.split_whitespace().map(String::from));
        }
    }

    Ok(Launch {
        url: Some(translator.translate(url)?),
        headers,
        scopes,
        ..Launch::default()
    })
}

/// Translates each member of an object of variables or headers.
fn translate_values(
    object: &Value,
    translator: &mut Translator,
) -> Result<BTreeMap<String, String>, Unroutable> {
    let mut translated = BTreeMap::new();

    for (name, value) in members(object) {
        if let Some(text) = as_text(value) {
            translated.insert(name.clone(), translator.translate(&text)?);
        }
    }

    Ok(translated)
}

//! Copies of the user's settings for package managers and Git, without the secrets in them.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use byleave_wire::Digest;
use toml::{Table, Value};

use super::building::Builder;
use crate::confine::layout::{Resolved, lies_in};
use crate::confine::needs::{RuntimeNeeds, read_start};
use crate::text::{looks_secret, without_credentials};

/// How a file of settings is written.
#[derive(Clone, Copy)]
enum Format {
    /// Lines of `key = value`, perhaps under headers.
    Lines,
    Toml,
}

/// Each file by its place, which is in the home folder unless it is absolute.
const SETTINGS: [(&str, Format); 15] = [
    (".bunfig.toml", Format::Toml),
    (".config/go/env", Format::Lines),
    (".config/mise/config.toml", Format::Toml),
    (".config/pip/pip.conf", Format::Lines),
    (".config/pypoetry/config.toml", Format::Toml),
    (".config/uv/uv.toml", Format::Toml),
    (".npmrc", Format::Lines),
    (".pip/pip.conf", Format::Lines),
    (".cargo/config", Format::Toml),
    (".cargo/config.toml", Format::Toml),
    (".yarnrc", Format::Lines),
    ("/etc/npmrc", Format::Lines),
    ("/etc/pip.conf", Format::Lines),
    ("/etc/uv/uv.toml", Format::Toml),
    ("/etc/xdg/pip/pip.conf", Format::Lines),
];

/// Variables that name further files.
const NAMED_SETTINGS: [(&str, Format); 3] = [
    ("NPM_CONFIG_USERCONFIG", Format::Lines),
    ("PIP_CONFIG_FILE", Format::Lines),
    ("UV_CONFIG_FILE", Format::Toml),
];

/// The sandbox reaches the user's proxy itself, and a command could not. A cache that a setting
/// moves elsewhere has no layer.
const MISLEADING_KEYS: [&str; 6] = [
    "cache",
    "cache-dir",
    "http-proxy",
    "https-proxy",
    "proxy",
    "target-dir",
];

const ACCOUNTS: &str = "/etc/passwd";

impl Builder<'_> {
    pub(super) fn add_settings(&mut self, needs: &RuntimeNeeds) -> io::Result<()> {
        for (name, format) in SETTINGS {
            self.copy_settings(&self.source_of(name), self.place_of(name), format)?;
        }

        for (variable, format) in NAMED_SETTINGS {
            if let Some(place) = self.path_in(variable) {
                self.copy_settings(&place, place.clone(), format)?;
            }
        }

        for source in &needs.settings_sources {
            self.depend_on(source);
        }

        for file in &needs.settings {
            self.add_copy(self.home.join(file.name), &file.text)?;
        }

        self.add_own_account()?;
        self.keep_pnpm_store_in_place()
    }

    fn copy_settings(&mut self, source: &Path, place: PathBuf, format: Format) -> io::Result<()> {
        let original = self.read_settings(source);

        if original.is_empty() {
            return Ok(());
        }

        let text = match format {
            Format::Lines => lines_without_secrets(&original),
            Format::Toml => toml_without_secrets(&original),
        };

        self.add_copy(place, &text)
    }

    /// Commands are not told of `XDG_CONFIG_HOME`, so they look at the usual place.
    fn source_of(&self, name: &str) -> PathBuf {
        match (
            name.strip_prefix(".config/"),
            self.path_in("XDG_CONFIG_HOME"),
        ) {
            (Some(file), Some(folder)) => folder.join(file),
            _ => self.place_of(name),
        }
    }

    fn place_of(&self, name: &str) -> PathBuf {
        if let Some(file) = name.strip_prefix(".cargo/")
            && let Some(cargo_home) = self.path_in("CARGO_HOME")
        {
            return cargo_home.join(file);
        }

        self.home.join(name)
    }

    /// Empty if a command could have made the path lead to some other file.
    fn read_settings(&mut self, file: &Path) -> String {
        self.depend_on(file);

        match Resolved::of(file) {
            Some(resolved) if !resolved.passes_through(&self.untrusted) => {
                read_start(&resolved.path)
            }
            _ => String::new(),
        }
    }

    /// A user who comes from a directory service is not in the file of accounts, and that service
    /// cannot be reached from inside.
    fn add_own_account(&mut self) -> io::Result<()> {
        let user = rustix::process::geteuid().as_raw().to_string();
        let group = rustix::process::getegid().as_raw();
        let accounts = fs::read_to_string(ACCOUNTS).unwrap_or_default();

        let is_own = |line: &str| line.split(':').nth(2) == Some(&user);

        if accounts.lines().any(is_own) {
            return Ok(());
        }

        let name = self.spec.env.get("USER").map_or("user", String::as_str);
        let home = self.spec.home.display();
        let text = format!("{name}:x:{user}:{group}:{name}:{home}:/bin/sh\n{accounts}");

        self.layout.shared.remove(Path::new(ACCOUNTS));
        self.add_copy(ACCOUNTS.into(), &text)
    }

    /// pnpm wants its store on the project's mount, and would make one that the user's own pnpm
    /// then refuses.
    fn keep_pnpm_store_in_place(&mut self) -> io::Result<()> {
        let data = self.path_in("XDG_DATA_HOME");
        let usual = data
            .unwrap_or_else(|| self.spec.home.join(".local/share"))
            .join("pnpm");

        let store = self.path_in("PNPM_HOME").unwrap_or(usual).join("store");
        let store = serde_json::to_string(&store)?;

        // Version 11 moved the settings to the second file.
        let folder = self.home.join(".config/pnpm");
        self.add_copy(folder.join("rc"), &format!("store-dir={store}\n"))?;
        self.add_copy(folder.join("config.yaml"), &format!("storeDir: {store}\n"))
    }

    /// Where the scope shows the real file, that one stays.
    fn add_copy(&mut self, place: PathBuf, text: &str) -> io::Result<()> {
        let Some(folder) = place.parent() else {
            return Ok(());
        };

        if self.is_real(&place) || lies_in(&place, &self.layers) || self.has_link_to(folder) {
            return Ok(());
        }

        let name = Digest::of(place.as_os_str().as_encoded_bytes()).to_string();
        let source = self.storage.settings().join(name);

        self.temporary.push(place.clone());
        self.layout.add_private_file(place, source, text)
    }

    /// Whether a link of the view lies on the way to a folder, so that nothing can be put there.
    fn has_link_to(&self, folder: &Path) -> bool {
        folder
            .ancestors()
            .any(|step| self.layout.links.contains_key(step))
    }
}

fn is_left_out(key: &str, value: &str) -> bool {
    // The name of a scope, as in `@auth0:registry`, says nothing about the value.
    let key = if key.ends_with(":registry") { "" } else { key };

    MISLEADING_KEYS.contains(&key) || looks_secret(key, value)
}

fn lines_without_secrets(original: &str) -> String {
    let mut text = String::new();
    let mut is_in_left_out_value = false;

    for line in original.lines() {
        let line = without_credentials(line);
        let setting = line.trim();

        if setting.is_empty() || setting.starts_with(['#', ';']) {
            continue;
        }

        // An indented line goes on with the value above it.
        let is_continuation = line.starts_with(char::is_whitespace);
        let (key, value) = setting.split_once(['=', ' ']).unwrap_or((setting, ""));

        // npm keeps each registry's login under keys that start with its address.
        let is_secret = key.starts_with("//") || is_left_out(key, value);
        is_in_left_out_value = is_secret || (is_continuation && is_in_left_out_value);

        if !is_in_left_out_value {
            text.push_str(&line);
            text.push('\n');
        }
    }

    text
}

/// Empty if the text is not TOML, since its secrets could then not be told.
fn toml_without_secrets(original: &str) -> String {
    let Ok(mut table) = original.parse::<Table>() else {
        return String::new();
    };

    table.retain(keep_without_secrets);
    table.to_string()
}

/// Takes the secrets out of a value, and tells whether the rest may be kept.
fn keep_without_secrets(key: &str, value: &mut Value) -> bool {
    match value {
        Value::String(text) => {
            *text = without_credentials(text);
            return !is_left_out(key, text);
        }
        Value::Array(items) => items.retain_mut(|item| keep_without_secrets(key, item)),
        Value::Table(table) => table.retain(keep_without_secrets),
        _ => {}
    }

    !is_left_out(key, "")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_registry_is_kept_without_its_login() {
        let original = "# CANARY\r\n\
                        registry=https://me:CANARY@example.com/npm/\r\n\
                        //example.com/npm/:_authToken=CANARY\r\n\
                        //example.com/npm/:username=CANARY\r\n\
                        _auth = CANARY\r\n\
                        password =\r\n  CANARY\r\n\
                        @ours:registry=https://example.com/ours/\r\n";

        let expected = "registry=https://example.com/npm/\n\
                        @ours:registry=https://example.com/ours/\n";
        assert_eq!(lines_without_secrets(original), expected);
    }

    #[test]
    fn tokens_are_found_at_any_depth_of_toml() {
        let original = r#"
            registries.ours = { index = "sparse+https://me:CANARY@example.com/", token = "CANARY" }
            env.API_KEY = { value = "CANARY", force = true }
            index = [{ url = "https://example.com/simple", password = "CANARY" }]
            build.jobs = 2
        "#;

        let text = toml_without_secrets(original);
        assert!(!text.contains("CANARY"), "{text}");

        for kept in [
            "sparse+https://example.com/",
            "example.com/simple",
            "jobs = 2",
        ] {
            assert!(text.contains(kept), "{text}");
        }
    }
}

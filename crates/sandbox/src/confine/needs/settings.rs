//! Copies of the user's settings for npm and uv, without the credentials that they may hold.

use std::path::Path;

use super::Discovery;
use super::files::read_start;
use crate::text::without_credentials;

/// The settings of npm that are copied, besides the registries of single scopes.
const NPM_SETTINGS: [&str; 6] = [
    "before",
    "cafile",
    "ignore-scripts",
    "min-release-age",
    "registry",
    "strict-ssl",
];

/// A tool's settings, to be written among the server's private files.
pub(crate) struct SettingsFile {
    pub name: &'static str,
    /// The variable that tells the tool where the file is.
    pub variable: &'static str,
    pub text: String,
}

impl Discovery<'_> {
    /// A copy of the user's and the project's `.npmrc`. A certificate that they name is shared.
    pub(super) fn npm_settings(&mut self) -> SettingsFile {
        let mut text = String::new();
        self.copy_npm_settings(self.home, &mut text);

        // A server that can write the project's file could name any host as its registry.
        if !self.is_writable(self.cwd) {
            self.copy_npm_settings(self.cwd, &mut text);
        }

        SettingsFile {
            name: ".npmrc",
            variable: "npm_config_userconfig",
            text,
        }
    }

    /// A copy of the user's `uv.toml`, or else the system's, without the cache's location.
    pub(super) fn uv_settings(&self) -> SettingsFile {
        let mut original = read_start(&self.home.join(".config/uv/uv.toml"));

        if original.is_empty() {
            original = read_start(Path::new("/etc/uv/uv.toml"));
        }

        let mut text = String::new();

        for line in original.lines() {
            if !line.starts_with("cache-dir") && !line.trim_start().starts_with('#') {
                push_line(&mut text, line);
            }
        }

        SettingsFile {
            name: ".uv.toml",
            variable: "UV_CONFIG_FILE",
            text,
        }
    }

    fn copy_npm_settings(&mut self, folder: &Path, text: &mut String) {
        for line in read_start(&folder.join(".npmrc")).lines() {
            let Some((key, value)) = line.split_once('=') else {
                continue;
            };
            let key = key.trim();
            let value = value.trim();

            let is_scoped_registry = key.starts_with('@') && key.ends_with(":registry");

            if is_scoped_registry || NPM_SETTINGS.contains(&key) {
                push_line(text, &format!("{key}={value}"));
            }

            if key == "cafile" && read_start(Path::new(value)).contains("BEGIN CERTIFICATE") {
                self.needs.read.insert(self.as_path(value));
            }
        }
    }
}

/// Appends a line of settings, without the credentials in its URLs.
pub(super) fn push_line(text: &mut String, line: &str) {
    text.push_str(&without_credentials(line));
    text.push('\n');
}

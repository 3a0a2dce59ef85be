//! Copies of the user's settings for git, npm and uv, without the credentials that they may hold.

use std::path::{Path, PathBuf};

use super::Discovery;
use super::files::read_start;
use crate::text::without_credentials;

/// The settings of git that are copied. A commit needs its author, and must leave out what the
/// user ignores everywhere.
const GIT_SETTINGS: [&str; 6] = [
    "core.autocrlf",
    "core.excludesfile",
    "init.defaultbranch",
    "safe.directory",
    "user.email",
    "user.name",
];

const MAX_GIT_INCLUDE_DEPTH: usize = 2;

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
pub(in crate::confine) struct SettingsFile {
    pub name: &'static str,
    /// The variable that tells the tool where the file is.
    pub variable: &'static str,
    pub text: String,
}

/// One setting from a git configuration file. The section and key are in lower case.
struct GitSetting {
    section: String,
    key: String,
    value: String,
}

impl Discovery<'_> {
    /// Adds a copy of the user's git identity, and shares their global ignore file.
    pub(super) fn add_git_settings(&mut self) {
        // git's default is spelled out, because the server's `XDG_CONFIG_HOME` may be private.
        let mut settings = vec![GitSetting {
            section: "core".into(),
            key: "excludesfile".into(),
            value: "~/.config/git/ignore".into(),
        }];

        for name in [".config/git/config", ".gitconfig"] {
            self.read_git_settings(&self.home.join(name), 0, &mut settings);
        }

        let mut text = String::new();

        for GitSetting {
            section,
            key,
            value,
        } in settings
        {
            push_line(&mut text, &format!("[{section}]\n{key} = {value}"));

            if key == "excludesfile" {
                let ignore_file = self.as_path(value.trim_matches('"'));

                if ignore_file.is_file() {
                    self.needs.read.insert(ignore_file);
                }
            }
        }

        self.needs.settings.push(SettingsFile {
            name: ".gitconfig",
            variable: "GIT_CONFIG_GLOBAL",
            text,
        });
    }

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

    /// Collects the harmless settings of one file, and of those that it includes. `depth` counts
    /// the includes that led to it.
    fn read_git_settings(&self, file: &Path, depth: usize, settings: &mut Vec<GitSetting>) {
        let mut section = String::new();

        for line in read_start(file).lines().map(str::trim) {
            if let Some(after_bracket) = line.strip_prefix('[')
                && let Some((header, _)) = after_bracket.split_once(']')
            {
                section = self.git_section(header);
                continue;
            }

            let Some((key, value)) = line.split_once('=') else {
                continue;
            };
            let key = key.trim().to_ascii_lowercase();
            let value = value.trim().to_owned();
            let full_name = format!("{section}.{key}");

            if GIT_SETTINGS.contains(&full_name.as_str()) {
                settings.push(GitSetting {
                    section: section.clone(),
                    key,
                    value,
                });
            } else if full_name == "include.path" && depth < MAX_GIT_INCLUDE_DEPTH {
                let included = self.included_file(file, &value);
                self.read_git_settings(&included, depth + 1, settings);
            }
        }
    }

    /// The name of the section with this header. An `includeIf "gitdir:…"` that applies to a
    /// writable folder of the scope counts as a plain `include`.
    fn git_section(&self, header: &str) -> String {
        if let Some((_, pattern)) = header.split_once("\"gitdir:") {
            let folder = self.as_path(pattern.trim_end_matches(['"', '*']));
            let mut writable_paths = self.writable_paths.iter();

            if writable_paths.any(|writable| writable.starts_with(&folder)) {
                return "include".to_owned();
            }
        }

        header.to_ascii_lowercase()
    }

    fn included_file(&self, including_file: &Path, value: &str) -> PathBuf {
        let path = value.trim_matches('"');

        if path.starts_with('~') {
            self.as_path(path)
        } else {
            including_file.with_file_name(path)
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
fn push_line(text: &mut String, line: &str) {
    text.push_str(&without_credentials(line));
    text.push('\n');
}

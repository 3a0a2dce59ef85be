//! Copies of the user's settings for git, npm and uv, without the credentials that those files may hold.

use std::path::Path;

use super::{Search, read_start};
use crate::environment::without_credentials;

const GIT_SETTINGS: [&str; 6] = [
    "core.autocrlf",
    "core.excludesfile",
    "init.defaultbranch",
    "safe.directory",
    "user.email",
    "user.name",
];
const MAX_INCLUDE_DEPTH: usize = 2;

/// A file for the private home.
pub(in crate::confine) struct Setting {
    pub name: &'static str,
    /// Tells the tool where the file is.
    pub variable: &'static str,
    pub text: String,
}

impl Search<'_> {
    /// A commit needs its author, and must leave out what the user ignores everywhere.
    pub(super) fn add_git_settings(&mut self) {
        let mut kept = vec![(
            "core".to_owned(),
            "excludesfile".to_owned(),
            "~/.config/git/ignore".to_owned(),
        )];
        for name in [".config/git/config", ".gitconfig"] {
            self.read_git_settings(&self.home.join(name), 0, &mut kept);
        }
        let ignored = kept.iter().filter(|(_, key, _)| key == "excludesfile");
        let ignored: Vec<_> = ignored
            .map(|(.., file)| self.path(file.trim_matches('"')))
            .collect();
        self.needs
            .read
            .extend(ignored.into_iter().filter(|file| file.is_file()));
        let lines: Vec<_> = kept
            .iter()
            .map(|(section, key, value)| format!("[{section}]\n{key} = {value}"))
            .collect();
        self.add_setting(
            ".gitconfig",
            "GIT_CONFIG_GLOBAL",
            lines.iter().map(String::as_str),
        );
    }

    /// Collects the section, key and value of each harmless setting, following includes that apply to the scope.
    fn read_git_settings(
        &self,
        file: &Path,
        depth: usize,
        kept: &mut Vec<(String, String, String)>,
    ) {
        let mut section = String::new();
        for line in read_start(file).lines().map(str::trim) {
            if let Some((name, _)) = line.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
                let folder = name
                    .split_once("\"gitdir:")
                    .map(|(_, folder)| folder.trim_end_matches(['"', '*']));
                let applies = |folder| {
                    self.writable
                        .iter()
                        .any(|scope| scope.starts_with(self.path(folder)))
                };
                section = if folder.is_some_and(applies) {
                    "include".into()
                } else {
                    name.to_ascii_lowercase()
                };
            } else if let Some((key, value)) = line.split_once('=') {
                let (key, value) = (key.trim().to_ascii_lowercase(), value.trim());
                let setting = format!("{section}.{key}");
                if GIT_SETTINGS.contains(&setting.as_str()) {
                    kept.push((section.clone(), key, value.to_owned()));
                } else if setting == "include.path" && depth < MAX_INCLUDE_DEPTH {
                    let value = value.trim_matches('"');
                    let included = if value.starts_with('~') {
                        self.path(value)
                    } else {
                        file.with_file_name(value)
                    };
                    self.read_git_settings(&included, depth + 1, kept);
                }
            }
        }
    }

    /// Returns the text that was kept.
    pub(super) fn add_npm_settings(&mut self) -> String {
        let project = Some(self.cwd).filter(|folder| !self.is_writable(folder));
        let folders = [self.home].into_iter().chain(project);
        let files: Vec<_> = folders
            .map(|folder| read_start(&folder.join(".npmrc")))
            .collect();
        let mut kept = Vec::new();
        for (key, value) in files
            .iter()
            .flat_map(|text| text.lines())
            .filter_map(|line| line.split_once('='))
        {
            let (key, value) = (key.trim(), value.trim());
            let is_registry =
                key == "registry" || (key.starts_with('@') && key.ends_with(":registry"));
            if is_registry
                || [
                    "before",
                    "cafile",
                    "ignore-scripts",
                    "min-release-age",
                    "strict-ssl",
                ]
                .contains(&key)
            {
                kept.push(format!("{key}={value}"));
            }
            if key == "cafile" && read_start(Path::new(value)).contains("BEGIN CERTIFICATE") {
                self.needs.read.insert(self.path(value));
            }
        }
        self.add_setting(
            ".npmrc",
            "npm_config_userconfig",
            kept.iter().map(String::as_str),
        )
    }

    /// Returns the text that was kept.
    pub(super) fn add_uv_settings(&mut self) -> String {
        let files = [
            self.home.join(".config/uv/uv.toml"),
            "/etc/uv/uv.toml".into(),
        ];
        let text = files
            .iter()
            .map(|file| read_start(file))
            .find(|text| !text.is_empty())
            .unwrap_or_default();
        let lines = text
            .lines()
            .filter(|line| !line.starts_with("cache-dir") && !line.trim_start().starts_with('#'));
        self.add_setting(".uv.toml", "UV_CONFIG_FILE", lines)
    }

    fn add_setting<'a>(
        &mut self,
        name: &'static str,
        variable: &'static str,
        lines: impl Iterator<Item = &'a str>,
    ) -> String {
        let text: String = lines.map(|line| without_credentials(line) + "\n").collect();
        self.needs.settings.push(Setting {
            name,
            variable,
            text: text.clone(),
        });
        text
    }
}

//! Copies of the user's settings for git, npm and uv, without the credentials that those files may hold.

use std::path::Path;

use super::{Search, read_start};

/// A file for the private home.
pub(in crate::confine) struct Setting {
    pub name: &'static str,
    /// Tells the tool where the file is.
    pub variable: &'static str,
    pub text: String,
}

impl Search<'_> {
    /// A commit needs its author.
    pub(super) fn add_git_identity(&mut self) {
        let files = [".config/git/config", ".gitconfig"].map(|name| read_start(&self.home.join(name)));
        let mut is_kept = false;
        let lines = files.iter().flat_map(|text| text.lines()).filter(|line| {
            if line.trim_start().starts_with('[') {
                is_kept = ["[init]", "[safe]", "[user]"].contains(&line.trim().to_ascii_lowercase().as_str());
            }
            is_kept
        });
        self.add_setting(".gitconfig", "GIT_CONFIG_GLOBAL", lines);
    }

    /// Returns the text that was kept.
    pub(super) fn add_npm_settings(&mut self) -> String {
        let project = Some(self.cwd).filter(|folder| !self.is_writable(folder));
        let folders = [self.home].into_iter().chain(project);
        let files: Vec<_> = folders.map(|folder| read_start(&folder.join(".npmrc"))).collect();
        let mut kept = Vec::new();
        for (key, value) in files.iter().flat_map(|text| text.lines()).filter_map(|line| line.split_once('=')) {
            let (key, value) = (key.trim(), value.trim());
            let is_registry = key == "registry" || (key.starts_with('@') && key.ends_with(":registry"));
            if is_registry || ["before", "cafile", "ignore-scripts", "min-release-age", "strict-ssl"].contains(&key) {
                kept.push(format!("{key}={value}"));
            }
            if key == "cafile" && read_start(Path::new(value)).contains("BEGIN CERTIFICATE") {
                self.needs.read.insert(self.path(value));
            }
        }
        self.add_setting(".npmrc", "npm_config_userconfig", kept.iter().map(String::as_str))
    }

    /// Returns the text that was kept.
    pub(super) fn add_uv_settings(&mut self) -> String {
        let files = [self.home.join(".config/uv/uv.toml"), "/etc/uv/uv.toml".into()];
        let text = files.iter().map(|file| read_start(file)).find(|text| !text.is_empty()).unwrap_or_default();
        let lines = text.lines().filter(|line| !line.starts_with("cache-dir") && !line.trim_start().starts_with('#'));
        self.add_setting(".uv.toml", "UV_CONFIG_FILE", lines)
    }

    fn add_setting<'a>(
        &mut self,
        name: &'static str,
        variable: &'static str,
        lines: impl Iterator<Item = &'a str>,
    ) -> String {
        let text: String = lines.map(|line| without_credentials(line) + "\n").collect();
        self.needs.settings.push(Setting { name, variable, text: text.clone() });
        text
    }
}

/// Takes `user:password@` out of each address.
fn without_credentials(line: &str) -> String {
    let parts = line.split("://").enumerate().map(|(index, part)| {
        let authority = part.split(['/', '"', '\'', ' ']).next().unwrap_or_default();
        authority.rfind('@').filter(|_| index > 0).map_or(part, |at| &part[at + 1..])
    });
    parts.collect::<Vec<_>>().join("://")
}

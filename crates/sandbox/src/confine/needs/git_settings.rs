//! A copy of the user's settings for Git, without credentials and the ways to get them.

use std::path::{Path, PathBuf};

use super::Discovery;
use super::files::read_start;
use super::settings::{SettingsFile, push_line};
use crate::confine::layout::Resolved;
use crate::text::{looks_secret, matches_any, without_credentials};

/// What every copy has. A commit needs its author, and must leave out what the user ignores
/// everywhere.
const FOR_COMMITS: &[&str] = &[
    "core.autocrlf",
    "core.excludesfile",
    "init.defaultbranch",
    "safe.directory",
    "user.email",
    "user.name",
];

/// What a shell's copy has as well. Signing is left out, since the keys are.
#[rustfmt::skip]
const FOR_SHELLS: &[&str] = &[
    "advice.*", "alias.*", "apply.*", "author.*", "blame.*", "branch.*", "checkout.*", "color.*",
    "commit.cleanup", "committer.*", "core.abbrev", "core.attributesfile", "core.commentchar",
    "core.eol", "core.filemode", "core.hookspath", "core.quotepath", "core.safecrlf",
    "core.whitespace", "diff.*", "fetch.*", "filter.*", "grep.*", "log.*", "merge.*", "pretty.*",
    "protocol.*", "pull.*", "push.autosetupremote", "push.default", "rebase.*", "rerere.*",
    "stash.*", "status.*", "submodule.*", "tag.sort", "user.useconfigonly",
];

/// The settings whose value is a file or folder that Git needs.
const PATH_SETTINGS: [&str; 3] = ["core.attributesfile", "core.excludesfile", "core.hookspath"];

const MAX_INCLUDE_DEPTH: usize = 4;

/// One setting from a configuration file.
struct GitSetting {
    /// What stood between the brackets above it.
    header: String,
    /// Its section and key, in lower case and without any subsection.
    name: String,
    /// The line as it was written.
    line: String,
    value: String,
    /// The file that it was read from.
    source: PathBuf,
}

impl Discovery<'_> {
    /// Adds a copy of the user's identity, and shares their global ignore file.
    pub(super) fn add_git_settings_of_server(&mut self) {
        let mut settings = self.users_git_settings();
        settings.retain(|setting| matches_any(FOR_COMMITS, &setting.name));

        for setting in &settings {
            self.add_path_in(setting);
        }

        self.add_copy_of(&settings);
    }

    /// Adds a copy of all that is harmless. `untrusted` is where commands may have written, as they
    /// have if the project is the user's dot files.
    pub(super) fn add_git_settings_of_shell(&mut self, untrusted: &[PathBuf]) {
        let mut settings = self.users_git_settings();
        settings.retain(is_for_shell);

        for setting in &settings {
            let source = Resolved::of(&setting.source);

            if !source.is_some_and(|source| source.passes_through(untrusted)) {
                self.add_path_in(setting);
            }
        }

        let attributes = self.home.join(".config/git/attributes");
        self.needs.read.insert(attributes);
        self.add_copy_of(&settings);
    }

    fn users_git_settings(&mut self) -> Vec<GitSetting> {
        let configuration = self.paths_in("XDG_CONFIG_HOME").pop();
        let folder = configuration
            .unwrap_or_else(|| self.home.join(".config"))
            .join("git");

        // Git's default is spelled out, because `XDG_CONFIG_HOME` may differ inside.
        let ignore_file = folder.join("ignore").to_string_lossy().into_owned();
        let mut settings = vec![GitSetting {
            header: "core".into(),
            name: "core.excludesfile".into(),
            line: format!("excludesfile = {}", quoted(&ignore_file)),
            value: ignore_file,
            source: PathBuf::from("/"),
        }];

        for file in self.global_git_files(&folder) {
            self.read_git_settings(&file, 0, &mut settings);
        }

        settings
    }

    fn global_git_files(&self, folder: &Path) -> Vec<PathBuf> {
        match self.paths_in("GIT_CONFIG_GLOBAL").pop() {
            Some(only_file) => vec![only_file],
            None => vec![folder.join("config"), self.home.join(".gitconfig")],
        }
    }

    fn add_path_in(&mut self, setting: &GitSetting) {
        let is_absolute = setting.value.starts_with(['/', '~']);

        if PATH_SETTINGS.contains(&setting.name.as_str()) && is_absolute {
            self.add_unless_data(self.as_path(&setting.value));
        }
    }

    fn add_copy_of(&mut self, settings: &[GitSetting]) {
        let mut text = String::new();

        for GitSetting { header, line, .. } in settings {
            push_line(&mut text, &format!("[{header}]\n{line}"));
        }

        self.needs.settings.push(SettingsFile {
            name: ".gitconfig",
            variable: "GIT_CONFIG_GLOBAL",
            text,
        });
    }

    /// Collects the settings of one file, and of those that it includes. `depth` counts the
    /// includes that led to it.
    fn read_git_settings(&mut self, file: &Path, depth: usize, settings: &mut Vec<GitSetting>) {
        self.needs.settings_sources.push(file.to_owned());

        for setting in parse(&read_start(file), file) {
            if !self.is_include(&setting) {
                settings.push(setting);
                continue;
            }

            let included = self.included_file(file, &setting.value);

            if depth < MAX_INCLUDE_DEPTH {
                self.read_git_settings(&included, depth + 1, settings);
            }
        }
    }

    /// An `includeIf "gitdir:…"` counts if it applies to a writable folder of the scope.
    fn is_include(&self, setting: &GitSetting) -> bool {
        if setting.name != "includeif.path" {
            return setting.name == "include.path";
        }

        let Some((_, pattern)) = setting.header.split_once("\"gitdir") else {
            return false;
        };
        let pattern = pattern.trim_start_matches("/i").trim_start_matches(':');
        let folder = self.as_path(pattern.trim_end_matches(['"', '*']));

        let mut writable_paths = self.writable_paths.iter();
        writable_paths.any(|writable| writable.join(".git").starts_with(&folder))
    }

    fn included_file(&self, including_file: &Path, path: &str) -> PathBuf {
        if path.starts_with('~') {
            self.as_path(path)
        } else {
            including_file.with_file_name(path)
        }
    }
}

fn is_for_shell(setting: &GitSetting) -> bool {
    let name = &setting.name;
    let is_listed = matches_any(FOR_COMMITS, name) || matches_any(FOR_SHELLS, name);

    is_listed && !looks_secret("", &without_credentials(&setting.line))
}

fn quoted(value: &str) -> String {
    let escaped = value
        .replace('\\', "\\\\")
        .replace('"', "\\\"")
        .replace('\n', "\\n");

    format!("\"{escaped}\"")
}

fn parse(text: &str, source: &Path) -> Vec<GitSetting> {
    // A backslash at the end of a line joins it with the next.
    let text = text.replace("\\\r\n", "").replace("\\\n", "");

    let mut settings = Vec::new();
    let mut header = "";

    for mut line in text.lines().map(str::trim) {
        if let Some(after_bracket) = line.strip_prefix('[')
            && let Some((new_header, rest)) = after_bracket.split_once(']')
        {
            header = new_header;
            line = rest.trim();
        }

        if !line.starts_with(|first: char| first.is_ascii_alphabetic()) {
            continue;
        }

        let (key, value) = line.split_once('=').unwrap_or((line, ""));
        let section = header.split([' ', '\t', '.']).next().unwrap_or(header);

        settings.push(GitSetting {
            header: header.to_owned(),
            name: format!("{section}.{}", key.trim()).to_ascii_lowercase(),
            line: line.to_owned(),
            value: value.trim().trim_matches('"').to_owned(),
            source: source.to_owned(),
        });
    }

    settings
}

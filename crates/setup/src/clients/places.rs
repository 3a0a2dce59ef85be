//! Where each client keeps its servers.

use std::path::{Path, PathBuf};

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Client {
    ClaudeCode,
    ClaudeDesktop,
    Cursor,
    VsCode,
    Codex,
    Gemini,
    Opencode,
    Windsurf,
    Zed,
    /// A file given by its path, in any of the JSON layouts.
    Other,
}

pub struct Folders {
    pub home: PathBuf,
    pub cwd: PathBuf,
    /// Where desktop applications keep their settings on this platform.
    pub applications: PathBuf,
}

#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct ConfigFile {
    pub client: Client,
    pub path: PathBuf,
    /// The project that it belongs to, unless it is the user's.
    pub project: Option<PathBuf>,
}

enum Base {
    Home,
    Applications,
    Project,
}

const PLACES: [(Client, Base, &str); 19] = [
    (Client::ClaudeCode, Base::Home, ".claude.json"),
    (
        Client::ClaudeDesktop,
        Base::Applications,
        "Claude/claude_desktop_config.json",
    ),
    (Client::Cursor, Base::Home, ".cursor/mcp.json"),
    (Client::VsCode, Base::Applications, "Code/User/mcp.json"),
    (Client::Codex, Base::Home, ".codex/config.toml"),
    (Client::Gemini, Base::Home, ".gemini/settings.json"),
    (
        Client::Opencode,
        Base::Home,
        ".config/opencode/opencode.json",
    ),
    (
        Client::Opencode,
        Base::Home,
        ".config/opencode/opencode.jsonc",
    ),
    (
        Client::Windsurf,
        Base::Home,
        ".codeium/windsurf/mcp_config.json",
    ),
    (Client::Zed, Base::Home, ".config/zed/settings.json"),
    (Client::Zed, Base::Applications, "Zed/settings.json"),
    (Client::ClaudeCode, Base::Project, ".mcp.json"),
    (Client::Cursor, Base::Project, ".cursor/mcp.json"),
    (Client::VsCode, Base::Project, ".vscode/mcp.json"),
    (Client::Codex, Base::Project, ".codex/config.toml"),
    (Client::Gemini, Base::Project, ".gemini/settings.json"),
    (Client::Opencode, Base::Project, "opencode.json"),
    (Client::Opencode, Base::Project, "opencode.jsonc"),
    (Client::Zed, Base::Project, ".zed/settings.json"),
];

/// A place in the home folder, the variable that moves it, and its name in the folder that the variable gives.
const MOVABLE: [(&str, &str, &str); 4] = [
    (".claude.json", "CLAUDE_CONFIG_DIR", ".claude.json"),
    (".claude", "CLAUDE_CONFIG_DIR", ""),
    (".codex", "CODEX_HOME", ""),
    (".gemini", "GEMINI_CLI_HOME", ".gemini"),
];

impl Folders {
    /// Where a client's file is that would be at `name` in the home folder.
    pub(super) fn in_home(&self, name: &str) -> PathBuf {
        let moved = MOVABLE.iter().find_map(|(usual, variable, there)| {
            let rest = Path::new(name).strip_prefix(usual).ok()?;
            let folder = std::env::var_os(variable).filter(|folder| !folder.is_empty())?;
            Some(
                self.cwd
                    .join(folder)
                    .join(there)
                    .join(rest)
                    .components()
                    .collect(),
            )
        });
        moved.unwrap_or_else(|| self.home.join(name))
    }
}

impl Client {
    /// The name under which it is paired.
    pub fn agent(self) -> &'static str {
        match self {
            Self::ClaudeCode => "claude-code",
            Self::ClaudeDesktop => "claude-desktop",
            Self::Cursor => "cursor",
            Self::VsCode => "vscode",
            Self::Codex => "codex",
            Self::Gemini => "gemini",
            Self::Opencode => "opencode",
            Self::Windsurf => "windsurf",
            Self::Zed => "zed",
            Self::Other => "client",
        }
    }
}

impl ConfigFile {
    /// The files that exist, the user's first.
    pub fn find(folders: &Folders) -> Vec<Self> {
        let mut found = Vec::<Self>::new();
        for file in Self::usual(folders).filter(|file| file.path.is_file()) {
            let real = file.path.canonicalize().ok();
            if !found
                .iter()
                .any(|known| known.path.canonicalize().ok() == real)
            {
                found.push(file);
            }
        }
        found
    }

    /// A file that the user named. Its place or its name tells whose it is.
    pub fn at(path: &Path, folders: &Folders) -> Self {
        let path = folders.cwd.join(path);
        if let Some(usual) = Self::usual(folders).find(|file| file.path == path) {
            return usual;
        }
        let in_project = PLACES
            .iter()
            .find(|(_, base, name)| matches!(base, Base::Project) && path.ends_with(name));
        let project = in_project
            .and_then(|(.., name)| path.ancestors().nth(Path::new(name).components().count()));
        let client = match (
            in_project,
            path.file_name()
                .and_then(|name| name.to_str())
                .unwrap_or_default(),
        ) {
            (Some((client, ..)), _) => *client,
            (None, "claude_desktop_config.json") => Client::ClaudeDesktop,
            (None, "mcp_config.json") => Client::Windsurf,
            (None, name) if name.to_ascii_lowercase().ends_with(".toml") => Client::Codex,
            (None, _) => Client::Other,
        };
        Self {
            client,
            project: project.map(Path::to_owned),
            path,
        }
    }

    fn usual(folders: &Folders) -> impl Iterator<Item = Self> {
        PLACES.iter().map(|(client, base, name)| {
            let (path, project) = match base {
                Base::Home => (folders.in_home(name), None),
                Base::Applications => (folders.applications.join(name), None),
                Base::Project => (folders.cwd.join(name), Some(folders.cwd.clone())),
            };
            Self {
                client: *client,
                path,
                project,
            }
        })
    }
}

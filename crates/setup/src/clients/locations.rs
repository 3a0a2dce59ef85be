//! The clients that byleave knows, and where each keeps its servers.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// An application that starts MCP servers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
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
    /// The unknown owner of a file that was given by its path, in any of the JSON layouts.
    Other,
}

/// The folders under which clients keep their files.
pub struct Folders {
    pub home: PathBuf,
    /// The project's folder.
    pub cwd: PathBuf,
    /// Where desktop applications keep their settings on this platform.
    pub applications: PathBuf,
}

/// One of a client's files. It is stored as part of a backup.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ConfigFile {
    pub client: Client,
    pub path: PathBuf,
    /// The project that it belongs to, unless it is the user's.
    pub project: Option<PathBuf>,
}

/// The folder that a user's file is under.
enum Base {
    Home,
    Applications,
}

#[rustfmt::skip]
const USER_FILES: [(Client, Base, &str); 11] = [
    (Client::ClaudeCode, Base::Home, ".claude.json"),
    (Client::ClaudeDesktop, Base::Applications, "Claude/claude_desktop_config.json"),
    (Client::Cursor, Base::Home, ".cursor/mcp.json"),
    (Client::VsCode, Base::Applications, "Code/User/mcp.json"),
    (Client::Codex, Base::Home, ".codex/config.toml"),
    (Client::Gemini, Base::Home, ".gemini/settings.json"),
    (Client::Opencode, Base::Home, ".config/opencode/opencode.json"),
    (Client::Opencode, Base::Home, ".config/opencode/opencode.jsonc"),
    (Client::Windsurf, Base::Home, ".codeium/windsurf/mcp_config.json"),
    (Client::Zed, Base::Home, ".config/zed/settings.json"),
    (Client::Zed, Base::Applications, "Zed/settings.json"),
];

const PROJECT_FILES: [(Client, &str); 8] = [
    (Client::ClaudeCode, ".mcp.json"),
    (Client::Cursor, ".cursor/mcp.json"),
    (Client::VsCode, ".vscode/mcp.json"),
    (Client::Codex, ".codex/config.toml"),
    (Client::Gemini, ".gemini/settings.json"),
    (Client::Opencode, "opencode.json"),
    (Client::Opencode, "opencode.jsonc"),
    (Client::Zed, ".zed/settings.json"),
];

/// What a variable can move out of the home folder: its usual name, the variable, and its name
/// inside the folder that the variable gives.
const MOVABLE: [(&str, &str, &str); 5] = [
    (".claude.json", "CLAUDE_CONFIG_DIR", ".claude.json"),
    (".claude", "CLAUDE_CONFIG_DIR", ""),
    (".codex", "CODEX_HOME", ""),
    (".gemini", "GEMINI_CLI_HOME", ".gemini"),
    (".config/opencode", "XDG_CONFIG_HOME", "opencode"),
];

impl Folders {
    /// The path of a file that is usually at `name` in the home folder, unless a variable moves it.
    pub(super) fn in_home(&self, name: &str) -> PathBuf {
        for (usual_name, variable, moved_name) in MOVABLE {
            if let Ok(rest) = Path::new(name).strip_prefix(usual_name)
                && let Some(folder) = std::env::var_os(variable)
                && !folder.is_empty()
            {
                let moved = self.cwd.join(folder).join(moved_name).join(rest);
                // This drops the trailing slash that joining an empty name leaves.
                return moved.components().collect();
            }
        }

        self.home.join(name)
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

    /// The same client as `byleave hook` knows it, if it does.
    pub fn adapter(self) -> Option<byleave_adapters::Client> {
        match self {
            Self::ClaudeCode => Some(byleave_adapters::Client::ClaudeCode),
            Self::Codex => Some(byleave_adapters::Client::Codex),
            Self::Gemini => Some(byleave_adapters::Client::Gemini),
            Self::Opencode => Some(byleave_adapters::Client::Opencode),
            _ => None,
        }
    }

    /// The likely owner of a file that is in none of the usual places.
    fn guess_from_file_name(path: &Path) -> Self {
        let name = path.file_name().unwrap_or_default().to_string_lossy();

        if name == "claude_desktop_config.json" {
            Self::ClaudeDesktop
        } else if name == "mcp_config.json" {
            Self::Windsurf
        } else if name.to_ascii_lowercase().ends_with(".toml") {
            Self::Codex
        } else {
            Self::Other
        }
    }
}

impl ConfigFile {
    /// The clients' files that exist, the user's first. A file with two paths is listed once.
    pub fn find(folders: &Folders) -> Vec<Self> {
        let mut found = Vec::<Self>::new();

        for file in Self::usual(folders) {
            let is_listed = found
                .iter()
                .any(|listed| crate::files::is_same(&listed.path, &file.path));
            if file.path.is_file() && !is_listed {
                found.push(file);
            }
        }

        found
    }

    /// A file that the user named. Its place or its name tells whose it is.
    pub fn at(path: &Path, folders: &Folders) -> Self {
        let path = folders.cwd.join(path);

        for usual in Self::usual(folders) {
            if usual.path == path {
                return usual;
            }
        }

        for (client, name) in PROJECT_FILES {
            if path.ends_with(name) {
                let depth = Path::new(name).components().count();
                let project = path.ancestors().nth(depth).map(Path::to_owned);
                return Self {
                    client,
                    path,
                    project,
                };
            }
        }

        Self {
            client: Client::guess_from_file_name(&path),
            path,
            project: None,
        }
    }

    /// Every file that a client may have, whether or not it exists.
    fn usual(folders: &Folders) -> Vec<Self> {
        let mut files = Vec::new();

        for (client, base, name) in USER_FILES {
            let path = match base {
                Base::Home => folders.in_home(name),
                Base::Applications => folders.applications.join(name),
            };
            files.push(Self {
                client,
                path,
                project: None,
            });
        }

        for (client, name) in PROJECT_FILES {
            files.push(Self {
                client,
                path: folders.cwd.join(name),
                project: Some(folders.cwd.clone()),
            });
        }

        files
    }
}

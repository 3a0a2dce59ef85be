//! Where each client keeps its servers.

use std::path::{Path, PathBuf};

use super::bundled::folders_within;
use super::{Client, ConfigFile, Folders};

/// The folder that a user's file is under.
enum Base {
    Home,
    Applications,
}

#[rustfmt::skip]
const USER_FILES: [(Client, Base, &str); 25] = [
    (Client::ClaudeCode, Base::Home, ".claude.json"),
    (Client::ClaudeDesktop, Base::Applications, "Claude/claude_desktop_config.json"),
    (Client::Cursor, Base::Home, ".cursor/mcp.json"),
    (Client::VsCode, Base::Applications, "Code/User/mcp.json"),
    (Client::VsCode, Base::Applications, "Code/User/settings.json"),
    (Client::VsCode, Base::Applications, "Code - Insiders/User/mcp.json"),
    (Client::VsCode, Base::Applications, "VSCodium/User/mcp.json"),
    (Client::VsCode, Base::Home, ".vscode-server/data/User/mcp.json"),
    (Client::Codex, Base::Home, ".codex/config.toml"),
    (Client::Gemini, Base::Home, ".gemini/settings.json"),
    (Client::Opencode, Base::Home, ".config/opencode/opencode.json"),
    (Client::Opencode, Base::Home, ".config/opencode/opencode.jsonc"),
    (Client::Opencode, Base::Home, ".config/opencode/config.json"),
    (Client::Opencode, Base::Home, ".opencode/opencode.json"),
    (Client::Opencode, Base::Home, ".opencode/opencode.jsonc"),
    (Client::Windsurf, Base::Home, ".codeium/windsurf/mcp_config.json"),
    (Client::Zed, Base::Home, ".config/zed/settings.json"),
    (Client::Zed, Base::Applications, "Zed/settings.json"),
    (Client::Zed, Base::Applications, "zed/settings.json"),
    (Client::Copilot, Base::Home, ".copilot/mcp-config.json"),
    (Client::Copilot, Base::Applications, ".copilot/mcp-config.json"),
    (Client::Devin, Base::Home, ".config/devin/mcp_config.json"),
    (Client::Devin, Base::Home, ".config/devin/config.json"),
    (Client::Devin, Base::Applications, "devin/mcp_config.json"),
    (Client::Devin, Base::Applications, "devin/config.json"),
];

const PROJECT_FILES: [(Client, &str); 16] = [
    (Client::ClaudeCode, ".mcp.json"),
    (Client::Cursor, ".cursor/mcp.json"),
    (Client::VsCode, ".vscode/mcp.json"),
    (Client::VsCode, ".vscode/settings.json"),
    (Client::Codex, ".codex/config.toml"),
    (Client::Gemini, ".gemini/settings.json"),
    (Client::Opencode, ".opencode/opencode.json"),
    (Client::Opencode, ".opencode/opencode.jsonc"),
    (Client::Opencode, "opencode.json"),
    (Client::Opencode, "opencode.jsonc"),
    (Client::Zed, ".zed/settings.json"),
    (Client::Copilot, ".github/mcp.json"),
    (Client::Devin, ".devin/mcp_config.json"),
    (Client::Devin, ".devin/mcp_config.local.json"),
    (Client::Devin, ".devin/config.json"),
    (Client::Devin, ".devin/config.local.json"),
];

/// What a variable can move out of the home folder: its usual name, the variable, and its name
/// inside the folder that the variable gives.
const MOVABLE: [(&str, &str, &str); 6] = [
    (".claude.json", "CLAUDE_CONFIG_DIR", ".claude.json"),
    (".claude", "CLAUDE_CONFIG_DIR", ""),
    (".codex", "CODEX_HOME", ""),
    (".copilot", "COPILOT_HOME", ""),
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
            files.push(Self::of_user(client, path));
        }

        let profiles = folders.applications.join("Code/User/profiles");
        for profile in folders_within(&profiles, 1) {
            files.push(Self::of_user(Client::VsCode, profile.join("mcp.json")));
        }
        for path in named_for_opencode() {
            files.push(Self::of_user(Client::Opencode, folders.cwd.join(path)));
        }

        for project in project_folders(folders) {
            for (client, name) in PROJECT_FILES {
                files.push(Self {
                    client,
                    path: project.join(name),
                    project: Some(project.to_owned()),
                });
            }
        }

        files
    }

    fn of_user(client: Client, path: PathBuf) -> Self {
        Self {
            client,
            path,
            project: None,
        }
    }
}

/// The further files that opencode's variables name.
fn named_for_opencode() -> Vec<PathBuf> {
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
    let mut paths = Vec::from_iter(variable("OPENCODE_CONFIG").map(PathBuf::from));

    if let Some(folder) = variable("OPENCODE_CONFIG_DIR") {
        let names = ["opencode.json", "opencode.jsonc"];
        paths.extend(names.map(|name| Path::new(&folder).join(name)));
    }
    paths
}

/// The working folder, and those above it in the same repository, since clients look upward too.
fn project_folders(folders: &Folders) -> Vec<&Path> {
    let upward = folders.cwd.ancestors();
    let below_home = upward.take_while(|folder| !folders.home.starts_with(folder));

    let mut passed = Vec::new();
    for folder in below_home {
        passed.push(folder);
        if folder.join(".git").exists() {
            return passed;
        }
    }

    vec![&folders.cwd]
}

//! What no server sees, whatever its scope.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::Profile;

/// Relative to the user's home folder.
const IN_HOME: &[&str] = &[
    // Keys and password stores.
    ".gnupg",
    ".local/share/keyrings",
    ".local/share/kwalletd",
    ".password-store",
    ".pki",
    ".ssh",
    ".config/1Password",
    ".config/op",
    ".config/Bitwarden",
    ".config/sops",
    ".vault-token",
    // Clouds and databases.
    ".aws",
    ".azure",
    ".config/doctl",
    ".config/gcloud",
    ".config/rclone",
    ".docker",
    ".kube",
    ".oci",
    ".s3cfg",
    ".terraform.d",
    ".my.cnf",
    ".pgpass",
    // Code hosts and package registries.
    ".config/gh",
    ".config/git/credentials",
    ".config/glab-cli",
    ".config/hub",
    ".git-credentials",
    ".netrc",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".gem/credentials",
    ".m2/settings.xml",
    ".npmrc",
    ".pypirc",
    ".yarnrc.yml",
    ".cache/huggingface/token",
    // MCP clients, whose settings hold other servers' keys.
    ".claude.json",
    ".claude/.credentials.json",
    ".codex/auth.json",
    ".codex/config.toml",
    ".codeium/windsurf/mcp_config.json",
    ".config/Claude",
    ".config/Code/User",
    ".config/github-copilot",
    ".config/opencode/opencode.json",
    ".config/zed/settings.json",
    ".cursor/mcp.json",
    ".gemini/oauth_creds.json",
    ".gemini/settings.json",
    ".local/share/opencode/auth.json",
    ".mcp-auth",
    ".claude.json.backup",
    ".claude/backups",
    ".codex/.credentials.json",
    ".config/opencode/opencode.jsonc",
    ".gemini/.env",
    ".gemini/mcp-oauth-tokens.json",
    ".local/share/opencode/mcp-auth.json",
    // Browsers, mail and what was typed.
    ".config/BraveSoftware",
    ".config/chromium",
    ".config/google-chrome",
    ".config/microsoft-edge",
    ".config/mozilla",
    ".mozilla",
    "snap/chromium",
    "snap/firefox",
    "snap/thunderbird",
    ".thunderbird",
    ".Xauthority",
    ".bash_history",
    ".zsh_history",
    ".local/share/fish/fish_history",
    ".mysql_history",
    ".psql_history",
];

const IN_SYSTEM: &[&str] = &[
    "/etc/gshadow",
    "/etc/gshadow-",
    "/etc/shadow",
    "/etc/shadow-",
    "/etc/pki/tls/private",
    "/etc/ssh",
    "/etc/ssl/private",
];

/// The hidden files and folders that exist, with links resolved.
pub(super) struct Hidden {
    paths: BTreeSet<PathBuf>,
    /// Those of the paths that are map files. They hold no secret, and an edit to one widens
    /// nothing until a person applies it.
    map_files: BTreeSet<PathBuf>,
}

impl Hidden {
    /// Finds the well-known secrets, and the profile's own hidden paths.
    pub fn find(profile: &Profile, home: Option<&Path>) -> Self {
        let mut well_known: Vec<PathBuf> = IN_SYSTEM.iter().map(PathBuf::from).collect();

        if let Some(home) = home {
            well_known.extend(IN_HOME.iter().map(|name| home.join(name)));
        }

        let mut paths = BTreeSet::new();
        let mut map_files = BTreeSet::new();

        for path in existing(&well_known) {
            // A history file that is a link to /dev/null is no reason to hide the device.
            if !path.starts_with("/dev") {
                paths.insert(path);
            }
        }

        for path in existing(&profile.never) {
            if path.is_file() {
                map_files.insert(path.clone());
            }
            paths.insert(path);
        }

        Self { paths, map_files }
    }

    /// Whether a path is hidden, or lies in a hidden folder.
    pub fn covers(&self, path: &Path) -> bool {
        path.ancestors()
            .any(|ancestor| self.paths.contains(ancestor))
    }

    /// The hidden paths inside a folder, less those that lie in another hidden folder.
    pub fn outermost_beneath<'a>(&'a self, folder: &'a Path) -> impl Iterator<Item = &'a PathBuf> {
        self.paths
            .iter()
            .filter(move |path| path.starts_with(folder) && !self.covers_parent_of(path))
    }

    /// Whether a folder holds a hidden path other than a map file.
    ///
    /// Landlock can hide a path only by allowing its neighbours one by one, and then no new file
    /// can be made beside it. That price is paid for a secret, but not for a project's map.
    pub fn has_secrets_beneath(&self, folder: &Path) -> bool {
        self.outermost_beneath(folder)
            .any(|path| !self.map_files.contains(path))
    }

    fn covers_parent_of(&self, path: &Path) -> bool {
        path.parent().is_some_and(|parent| self.covers(parent))
    }
}

/// The real paths of those that exist.
fn existing(paths: &[PathBuf]) -> impl Iterator<Item = PathBuf> {
    paths.iter().filter_map(|path| path.canonicalize().ok())
}

//! What no server sees, whatever its scope.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::Profile;
use crate::environment::words;

const IN_HOME: &[&str] = &[
    // Keys and password stores.
    ".gnupg .local/share/keyrings .local/share/kwalletd .password-store .pki .ssh .config/1Password .config/op",
    ".config/Bitwarden .config/sops .vault-token",
    // Clouds and databases.
    ".aws .azure .config/doctl .config/gcloud .config/rclone .docker .kube .oci .s3cfg .terraform.d .my.cnf .pgpass",
    // Code hosts and package registries.
    ".config/gh .config/git/credentials .config/glab-cli .config/hub .git-credentials .netrc .cargo/credentials",
    ".cargo/credentials.toml .gem/credentials .m2/settings.xml .npmrc .pypirc .yarnrc.yml .cache/huggingface/token",
    // MCP clients, whose settings hold other servers' keys.
    ".claude.json .claude/.credentials.json .codex/auth.json .codex/config.toml .codeium/windsurf/mcp_config.json",
    ".config/Claude .config/Code/User .config/github-copilot .config/opencode/opencode.json .config/zed/settings.json",
    ".cursor/mcp.json .gemini/oauth_creds.json .gemini/settings.json .local/share/opencode/auth.json .mcp-auth",
    ".claude.json.backup .claude/backups .codex/.credentials.json .config/opencode/opencode.jsonc .gemini/.env",
    ".gemini/mcp-oauth-tokens.json .local/share/opencode/mcp-auth.json",
    // Browsers, mail and what was typed.
    ".config/BraveSoftware .config/chromium .config/google-chrome .config/microsoft-edge .config/mozilla .mozilla",
    "snap/chromium snap/firefox snap/thunderbird",
    ".thunderbird .Xauthority .bash_history .zsh_history .local/share/fish/fish_history .mysql_history .psql_history",
];

const IN_SYSTEM: &[&str] = &[
    "/etc/gshadow /etc/gshadow- /etc/shadow /etc/shadow- /etc/pki/tls/private /etc/ssh /etc/ssl/private",
];

/// The hidden files and folders that exist, with links resolved.
pub(super) struct Hidden {
    paths: BTreeSet<PathBuf>,
    /// Map files. They hold no secret, and an edit to one widens nothing.
    proposals: BTreeSet<PathBuf>,
}

impl Hidden {
    pub(super) fn find(profile: &Profile, home: Option<&Path>) -> Self {
        let existing = |path: PathBuf| path.canonicalize().ok();
        let own: BTreeSet<_> = profile.never.iter().cloned().filter_map(existing).collect();
        let proposals = own.iter().filter(|path| path.is_file()).cloned().collect();
        let in_home = home
            .into_iter()
            .flat_map(|home| words(IN_HOME).map(|name| home.join(name)));
        let secrets = in_home
            .chain(words(IN_SYSTEM).map(PathBuf::from))
            .filter_map(existing);
        // A history that is a link to /dev/null is no reason to hide that.
        Self {
            paths: secrets
                .filter(|path| !path.starts_with("/dev"))
                .chain(own)
                .collect(),
            proposals,
        }
    }

    pub(super) fn covers(&self, path: &Path) -> bool {
        path.ancestors()
            .any(|ancestor| self.paths.contains(ancestor))
    }

    /// The outermost hidden paths inside a folder.
    pub(super) fn beneath<'a>(&'a self, folder: &'a Path) -> impl Iterator<Item = &'a PathBuf> {
        self.paths.iter().filter(move |path| {
            path.starts_with(folder) && !path.parent().is_some_and(|up| self.covers(up))
        })
    }

    /// Whether Landlock, which has no way to deny, must grant this folder entry by entry. That stops new files from
    /// being made in it, which is too high a price for hiding a project's map.
    pub(super) fn splits(&self, folder: &Path) -> bool {
        self.beneath(folder)
            .any(|path| !self.proposals.contains(path))
    }
}

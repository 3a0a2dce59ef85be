//! The commands that are of no use inside the sandbox, and the project's code that they would run.
//!
//! Usages are written as in `effects`. Every command that publishes needs credentials too, and is
//! not repeated here.

use crate::kinds::shell::Need;

/// What each usage needs.
pub const NEEDS: &[(Need, &[&str])] = &[
    (Need::Credentials, CREDENTIALS),
    (Need::Privileges, PRIVILEGES),
    (Need::Services, SERVICES),
    (Need::Desktop, DESKTOP),
    (Need::Processes, PROCESSES),
];

const CREDENTIALS: &[&str] = &[
    // Code hosts and other machines.
    "gh|glab|hub|tea|jira|acli",
    "gt submit|sync|get",
    "git send-email|imap-send|credential",
    "git lfs fetch|pull|lock|unlock|locks",
    "git svn fetch|rebase",
    "jj git fetch",
    "ssh|scp|sftp|mosh|sshfs|ssh-add|ssh-copy-id|ansible|ansible-playbook",
    "rsync ... *:*",
    "mail|mailx|sendmail|msmtp|mutt|neomutt",
    // Clouds.
    "aws|az|gcloud|gsutil|bq|doctl|eksctl|oci|hcloud|rclone|s3cmd",
    "heroku|fly|flyctl|railway|vercel|pulumi|stripe|argocd|k9s|stern",
    "kubectl|oc get|describe|logs|exec|attach|port-forward|top|config|auth|rollout|wait|diff|cp",
    "kubectl|oc delete|drain|events|cluster-info|api-resources|explain|debug|proxy",
    "helm list|ls|status|get|history|test|uninstall|un|delete|del",
    "terraform|tofu|terragrunt plan|destroy|import|refresh|output|state|workspace|login",
    "cdk diff|destroy|bootstrap",
    "sam|serverless|sls logs|remove|delete|sync",
    "wrangler login|whoami|tail|secret|deployments|delete",
    "firebase|netlify|supabase login|link|status",
    // Registries.
    "npm|pnpm|yarn|cargo|hf|huggingface-cli login|logout|whoami|adduser|token|auth|unp*",
    // Keys and passwords.
    "gpg|gpg2|gpgsm|cosign|minisign|codesign|sops|pass|gopass|op|bw|vault|doppler|secret-tool",
    // Other agents, which sign in as the user.
    "claude|codex|gemini|opencode|copilot|cursor-agent",
    // Its own files are hidden from every contained command.
    "byleave",
];

const PRIVILEGES: &[&str] = &[
    "sudo|doas|su|pkexec|run0",
    "apt|apt-get|dnf|yum|zypper|apk|snap|flatpak install|add|remove|purge|update|upgrade",
    "brew install|uninstall|reinstall|upgrade|update|tap|link|services|bundle",
];

const SERVICES: &[&str] = &[
    "docker|docker-compose|podman|podman-compose|nerdctl|buildah|colima|minikube|kind|k3d|act",
    "vagrant|virsh|multipass|lxc|incus|devcontainer",
    "systemctl|systemd-run|service|journalctl|loginctl|launchctl|crontab|at|dmesg",
    "busctl|dbus-send|gdbus|nmcli|tailscale|adb",
];

const DESKTOP: &[&str] = &[
    "open|xdg-open|wslview|explorer.exe|sensible-browser|code|cursor|zed|subl|idea",
    "pbcopy|pbpaste|xclip|xsel|wl-copy|wl-paste|notify-send|osascript|xdotool|gsettings",
    "gio open",
];

const PROCESSES: &[&str] = &[
    "ps|pgrep|pidof|pstree|top|htop|pkill|killall|kill|lsof|fuser|ss|netstat",
    "tmux|screen|zellij",
];

/// With these usages, a command that would look for other processes starts its own.
pub const STARTING_PROCESSES: &[&str] = &["tmux new|new-session|start-server"];

/// The programs whose deletions are all of files, which the journal can take back.
pub const DELETING_FILES: &str = "rm rmdir unlink shred srm rimraf find rsync tar git";

/// The subcommands of Git that talk to another repository.
pub const GIT_FETCHES: &[&str] = &[
    "git fetch|pull|clone|ls-remote",
    "git remote update|show|prune",
];

/// Those that sign, each with the options that ask for it and the setting that makes it the rule.
pub const GIT_SIGNS: &[(&str, &str, &str)] = &[
    (
        "git commit|merge|cherry-pick|revert|rebase|am",
        "-S --gpg-sign",
        "commit.gpgsign",
    ),
    ("git tag *", "-s --sign -u --local-user", "tag.gpgsign"),
];

/// The hooks of Git that each usage may run.
pub const GIT_HOOKS: &[(&str, &str)] = &[
    ("git push", "pre-push"),
    ("gh|glab pr|mr|repo create", "pre-push"),
    ("gt submit", "pre-push"),
    (
        "git commit|cherry-pick|revert",
        "pre-commit prepare-commit-msg commit-msg post-commit post-rewrite",
    ),
    (
        "git merge|pull",
        "pre-merge-commit prepare-commit-msg commit-msg post-merge",
    ),
    ("git rebase|pull", "pre-rebase post-rewrite post-checkout"),
    ("git am", "applypatch-msg pre-applypatch post-applypatch"),
    ("git checkout|switch|worktree", "post-checkout"),
    ("gh|glab pr|mr checkout|merge", "post-checkout post-merge"),
    ("git", "reference-transaction post-index-change"),
];

/// The programs that run the scripts of `package.json`.
pub const PACKAGE_RUNNERS: &str = "npm pnpm yarn bun";

/// The scripts that each usage runs without naming them.
pub const LIFECYCLE_SCRIPTS: &[(&str, &str)] = &[
    (
        "npm|pnpm|yarn|bun pu|pub*|pack",
        "prepublishOnly prepack prepare postpack publish postpublish",
    ),
    (
        "npm|pnpm|yarn|bun i|install|ci|add",
        "preinstall install postinstall prepare",
    ),
];

/// The files in its folder from which each usage takes code to run.
pub const BUILD_FILES: &[(&str, &str)] = &[
    ("make|gmake", "GNUmakefile makefile Makefile"),
    ("just", "justfile Justfile"),
    ("task", "Taskfile.yml Taskfile.yaml"),
    ("mise run", "mise.toml .mise.toml"),
    ("rake", "Rakefile"),
    ("cargo", "build.rs .cargo/config.toml"),
    ("go test|run|generate", "go.mod"),
    (
        "pytest|tox|nox",
        "conftest.py pyproject.toml tox.ini noxfile.py",
    ),
    ("uv|pip|poetry|pdm|hatch", "pyproject.toml setup.py"),
    ("npx|bunx", "node_modules/.bin"),
    ("gradle", "build.gradle build.gradle.kts"),
    ("mvn", "pom.xml"),
    ("docker|podman build|buildx", "Dockerfile Containerfile"),
    (
        "docker|podman compose",
        "compose.yaml compose.yml docker-compose.yaml docker-compose.yml",
    ),
    ("docker-compose", "docker-compose.yaml docker-compose.yml"),
    ("vagrant", "Vagrantfile"),
];

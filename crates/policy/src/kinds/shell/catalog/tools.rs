//! What is known of programs that need an allow rule and whose options are not listed.
//!
//! Any such program may change the paths that it names. These tables say which of its words are
//! safe from that, and which files it changes without naming them. Commands are written as for an
//! [`Action`](super::effects::Action).

/// Commands that test or check their operands, and leave them as they are.
pub const CHECKERS: &[&str] = &[
    "pytest|mypy|pyright|pylint|flake8|bandit",
    "jest|vitest|mocha|eslint|prettier|stylelint",
    "shellcheck|actionlint|hadolint|yamllint|cloc|tokei",
    "ruff|biome check",
    "go test|vet|list|doc",
    "golangci-lint run",
    "bun|deno test",
    "docker|podman build",
];

/// With one of these options, a checker rewrites its operands after all.
pub const FIXING_OPTIONS: &str = "--fix* --write --apply* --add-noqa --update* -update -u -w";

/// Programs whose first argument, if it is no option, is a script that they only read.
pub const INTERPRETERS: &str = "node perl php python python3 ruby tsx";

/// Programs to which a plain word such as `build` is a subcommand, a task or a package, even if a
/// folder has the same name.
pub const TAKING_NAMES: &str = "astro bun cargo deno docker dotnet gh glab go gradle gradlew helm \
    just kill kubectl make mise mvn mvnw next npm nx pip pip3 pkill pnpm podman poetry ps swift \
    task tmux turbo uv vite yarn";

/// A program that packs or copies its operands into one of them, and leaves the others as they are.
pub struct Copier {
    pub name: &'static str,
    /// The options that take no value and change no source. They come first, in one cluster.
    pub letters: &'static str,
    /// The option with which that cluster must end, if one is needed to name the destination.
    pub last_letter: &'static str,
    pub dash_is_optional: bool,
    pub destination: Destination,
}

/// Which operand a [`Copier`] changes.
pub enum Destination {
    First,
    Last,
}

pub const COPIERS: &[Copier] = &[
    Copier {
        name: "tar",
        letters: "acjJprtuvz",
        last_letter: "f",
        dash_is_optional: true,
        destination: Destination::First,
    },
    Copier {
        name: "zip",
        letters: "0123456789jqruXy",
        last_letter: "",
        dash_is_optional: false,
        destination: Destination::First,
    },
    Copier {
        name: "rsync",
        letters: "achilnpPqrtuvz",
        last_letter: "",
        dash_is_optional: false,
        destination: Destination::Last,
    },
];

/// Commands that change a file which later runs as code, each with that file.
pub const CONFIGURERS: &[(&str, &str)] = &[
    (
        "pre-commit|prek|lefthook install|uninstall|add",
        ".git/hooks",
    ),
    ("husky|simple-git-hooks", ".git/hooks"),
    ("claude mcp add*|remove|reset*", "~/.claude.json"),
    ("claude config set|add|remove|rm", "~/.claude/settings.json"),
    (
        "claude plugin install|i|enable|disable|uninstall|marketplace",
        "~/.claude/plugins",
    ),
    ("codex mcp add|remove", "~/.codex/config.toml"),
    (
        "gemini mcp|extensions|hooks add|remove|install|link|disable",
        "~/.gemini/settings.json",
    ),
    ("gh auth setup-git", "~/.gitconfig"),
    ("direnv allow|permit|grant", ".envrc"),
    ("conda|mamba|micromamba init", "~/.bashrc"),
    ("systemctl enable|link|edit", "~/.config/systemd"),
    ("launchctl load|bootstrap", "~/Library/LaunchAgents"),
];

/// Arguments that make a program print its version, each with the programs that take it.
pub const VERSION_QUERIES: &[(&str, &str)] = &[
    (
        "--version",
        "awk bash bun cargo cc clang cmake curl deno docker g++ gcc gh java javac jq make node npm \
        npx perl php pip pip3 psql python python3 rg ruby ruff rustc rustup sed sqlite3 tar uv \
        uvx wget zsh",
    ),
    ("-V", "cargo python python3 rustc screen ssh tmux uv"),
    ("-v", "bun node npm perl php ruby"),
    ("-version", "java javac"),
    ("version", "go"),
];

/// The files from which version managers learn which toolchain to start.
pub const TOOLCHAIN_FILES: &str = ".java-version .node-version .python-version .ruby-version \
    .tool-versions rust-toolchain rust-toolchain.toml";

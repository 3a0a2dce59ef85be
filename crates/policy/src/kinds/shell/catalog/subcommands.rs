//! Which words name a command, and how far a standing yes to it goes. Offers are made from these.
//!
//! In a usage, `a|b` is either word and `*` is any word. Further words may follow.

/// Programs that do wholly different things by their subcommand, so that no offer leaves it open.
pub const WITH_SUBCOMMANDS: &str = "apt apt-get aws az brew bun bundle cargo conda deno docker \
    dotnet doas gcloud gh git glab go gradle helm just kubectl make mise mvn npm npx pip pip3 pnpm \
    podman poetry ssh sudo systemctl task terraform tmux uv uvx yarn";

/// Programs whose operands are only what they work on.
pub const WITHOUT_SUBCOMMANDS: &str = "bandit black c++ cc clang clang++ clang-format eslint \
    flake8 g++ gcc gofmt goimports gunzip gzip isort javac jest kill lsof mocha mypy pgrep \
    prettier ps pylint pyright pytest rspec rustc rustfmt shellcheck stylelint tar tsc unzip \
    vitest yamllint zip";

/// Subcommands that only gather others, or that take the name of a script to run.
pub const GROUPS: &[&str] = &[
    "aws|az|gcloud|gh|glab *",
    "bun|mise|npm|pnpm|yarn run|run-script|x",
    "docker|podman buildx|compose|container|image|network|system|volume",
    "git bisect|lfs|remote|submodule|worktree",
    "go mod|tool|work",
    "kubectl config|rollout",
    "uv pip|python|tool",
];

/// Programs for which `Edit` rules on their files can stand in for a rule on the command.
pub const EDITING: &str = "cp mkdir mv sed sort tee touch";

/// Commands that start no program of the agent's choice. A standing yes to any other may amount to
/// running any code.
pub const RUNNING_NO_CODE: &[&str] = &[
    "cp|gofmt|gunzip|gzip|kill|ln|mkdir|mv|sed|sort|strings|tee|touch|truncate|unzip",
    "chgrp|chmod|chown|lsof|pgrep|ps",
    "git add|branch|mv|restore|stage|stash|tag",
];

/// Programs that fetch whatever address they are given.
pub const FETCHING: &str = "curl|wget";

/// Commands that need the user's credentials or other processes, and only read, whatever follows.
/// Only these are offered for `unconfined`.
pub const ONLY_READING_OUTSIDE: &[&str] = &[
    "gh pr checks|diff|list|status|view",
    "gh issue list|status|view",
    "gh release|repo|run|workflow list|view",
    "gh run watch",
    "gh label list",
    "gh search code|commits|issues|prs|repos",
    "glab mr diff|list|view",
    "glab issue|release list|view",
    "docker|podman images|logs|ps",
    "tmux capture-pane|has-session|list-clients|list-panes|list-sessions|list-windows|ls",
];

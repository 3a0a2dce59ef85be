//! The commands that delete, publish or send. No allow rule gives one of them a standing yes.

use crate::Effect;

/// One way in which a program has an effect.
pub struct Action {
    pub effect: Effect,
    /// The program, and the operands that its command starts with, as a manual would write them.
    ///
    /// `a|b` is either word, `*` is any text within a word, and `...` is any number of operands.
    /// Options may stand anywhere between them, and further operands may follow.
    pub usage: &'static str,
    pub requires: Requirement,
    /// With one of these options, the command only says what it would do.
    pub dry_run_options: &'static str,
}

/// What a command needs besides its operands in order to have an effect.
pub enum Requirement {
    Nothing,
    /// One of these options.
    Option(&'static str),
    /// One of these options, with an HTTP method other than `GET`, `HEAD` and `OPTIONS`.
    ChangingMethod(&'static str),
}

/// Programs that do nothing without an address among their operands.
pub const NEED_AN_ADDRESS: &str = "curl wget";

/// Every table of actions.
pub const ACTIONS: &[&[Action]] = &[FILES, GIT, FORGES, PACKAGES, CONTAINERS, CLOUDS, NETWORK];

const FILES: &[Action] = &[
    deletes("rm|rmdir|unlink|shred|srm|rimraf|trash|trash-put|trash-empty"),
    deletes("find").with("-delete"),
    deletes("rsync")
        .with("--del* --remove-source-files")
        .unless("-n --dry-run"),
    deletes("tar").with("--remove-files --recursive-unlink"),
    deletes("gio trash|remove"),
    deletes("crontab").with("-r"),
    deletes("mkfs|mkfs.ext4|mkfs.xfs|mkfs.vfat|wipefs"),
    deletes("dropdb|dropuser"),
    deletes("mysqladmin drop"),
    deletes("redis-cli del|DEL|flushall|FLUSHALL|flushdb|FLUSHDB"),
];

const GIT: &[Action] = &[
    publishes("git push|send-pack|http-push").unless("-n --dry-run"),
    publishes("git lfs|subtree push"),
    publishes("git svn dcommit"),
    deletes("git push")
        .with("--delete --prune --mirror")
        .unless("-n --dry-run"),
    sends("git send-email|imap-send").unless("--dry-run"),
    deletes("git clean").unless("-n --dry-run"),
    deletes("git rm").unless("--cached -n --dry-run"),
    // These discard work that no commit holds.
    deletes("git reset").with("--hard"),
    deletes("git stash drop|clear"),
    deletes("git worktree remove"),
    deletes("git reflog expire|delete"),
    deletes("git prune|filter-branch|filter-repo"),
    // `git branch -d` alone refuses a branch whose commits are not merged.
    deletes("git branch").with("-D"),
    deletes("git tag|update-ref").with("-d"),
    publishes("hg|sl push"),
    publishes("jj git push"),
    publishes("svn commit|ci|import"),
];

const FORGES: &[Action] = &[
    publishes("gh|glab * create|new|edit|update|comment|note|review|approve|merge|ready|revert"),
    publishes("gh|glab * close|reopen|lock|unlock|pin|unpin|transfer|develop|update-branch"),
    publishes("gh|glab * upload|fork|sync|rename|archive|unarchive|set|add|import|copy|link"),
    publishes("gh|glab * run|rerun|retry|cancel|enable|disable|item-add|item-create|item-edit"),
    publishes("gh repo deploy-key|autolink add|create"),
    deletes("gh|glab * delete|delete-asset|remove|item-delete|field-delete"),
    deletes("gh repo deploy-key|autolink delete"),
    sends("gh|glab api").with("--field --raw-field --input"),
    sends("gh|glab api").with_method("--method"),
];

const PACKAGES: &[Action] = &[
    // npm accepts any beginning of a subcommand that is not ambiguous.
    publishes("npm|pnpm|bun pu|pub*|dep|depr*").unless("--dry-run"),
    publishes("npm|pnpm dist-tag|dist-tags|owner|access|team add|rm|set|grant|revoke"),
    deletes("npm|pnpm unp*").unless("--dry-run"),
    publishes("yarn|lerna|changeset|jsr|deno|vsce|ovsx publish").unless("--dry-run"),
    publishes("yarn npm publish"),
    publishes("yarn workspace|workspaces ... publish"),
    publishes("semantic-release|release-it|np").unless("--dry-run"),
    publishes("cargo publish|yank").unless("--dry-run"),
    publishes("cargo owner").with("--add --remove -a -r"),
    publishes("cargo release").with("-x --execute"),
    publishes("uv|poetry|pdm|hatch|flit|maturin|rye publish").unless("--dry-run"),
    publishes("twine|maturin|anaconda|cabal|stack upload"),
    publishes("gem push|yank"),
    publishes("mvn|mvnw ... deploy|deploy:*|release:perform"),
    publishes("gradle|gradlew ... publish|*:publish|publishPlugins|publish*Repository"),
    publishes("nuget push"),
    publishes("dotnet nuget push"),
    publishes("dart|flutter pub publish").unless("--dry-run"),
    publishes("mix hex.publish"),
    publishes("pod trunk push"),
    publishes("goreleaser release").unless("--snapshot"),
    publishes("hf|huggingface-cli upload*"),
];

const CONTAINERS: &[Action] = &[
    publishes("docker|podman|nerdctl|buildah|docker-compose|oras|crane push"),
    publishes("docker|podman|nerdctl image|manifest|compose|plugin push"),
    publishes("docker|podman build|buildx").with("--push"),
    publishes("docker stack deploy"),
    deletes("docker|podman|nerdctl|docker-compose rm|rmi"),
    deletes("docker|podman|nerdctl container|image|volume|network|system rm|remove|prune|reset"),
    deletes("docker|podman|nerdctl builder|buildx|compose|service|stack|secret rm|remove|prune"),
    deletes("docker|podman compose down").with("-v --volumes --rmi"),
    deletes("docker-compose down").with("-v --volumes --rmi"),
    publishes("kubectl|oc apply|create|replace|patch|edit|set|scale|autoscale|expose|run")
        .unless("--dry-run=client --dry-run=server"),
    publishes("kubectl|oc label|annotate|taint|cordon|uncordon"),
    publishes("kubectl|oc rollout restart|undo|pause|resume"),
    deletes("kubectl|oc delete|drain").unless("--dry-run=client --dry-run=server"),
    sends("kubectl|oc cp * *:*"),
    publishes("helm install|upgrade|rollback|push").unless("--dry-run"),
    deletes("helm uninstall|un|delete|del").unless("--dry-run"),
];

const CLOUDS: &[Action] = &[
    publishes("terraform|tofu|terragrunt apply"),
    deletes("terraform|tofu|terragrunt|pulumi|cdk destroy"),
    deletes("terraform|tofu state|workspace rm|delete"),
    publishes("pulumi up|update"),
    publishes("cdk|sam|serverless|sls|firebase|netlify|vercel|wrangler|fly|flyctl deploy|publish"),
    publishes("wrangler pages|versions deploy"),
    publishes("vercel").with("--prod"),
    deletes("vercel|wrangler|serverless|sls|sam rm|remove|delete"),
    deletes("fly|flyctl ... destroy"),
    deletes("aws s3 rm|rb").unless("--dryrun"),
    deletes("aws s3 sync").with("--delete").unless("--dryrun"),
    sends("aws s3 cp|mv|sync * s3://*").unless("--dryrun"),
    deletes("aws * delete*|batch-delete*|terminate-*|remove-*|purge-*|deregister-*"),
    publishes("aws * create*|put-*|update-*|modify-*|attach-*|run-*|deploy|publish*|mb"),
    sends("aws * send-*|invoke"),
    deletes("gcloud|az|doctl ... delete|delete-batch|rm|purge"),
    publishes("gcloud|az|doctl ... create|update|deploy|upload|upload-batch|submit|publish"),
    sends("gcloud storage cp|mv|rsync * ... gs://*"),
    deletes("gsutil rm|rb"),
    sends("gsutil cp|mv|rsync * ... gs://*"),
    deletes("rclone delete|deletefile|purge|rmdir|rmdirs|sync|move|moveto").unless("--dry-run"),
    sends("rclone copy|copyto|sync|move|moveto * *:*").unless("--dry-run"),
];

const NETWORK: &[Action] = &[
    sends("curl").with("--data* --form* --json --upload-file --mail-rcpt -Q --quote"),
    sends("curl").with("--expand-data* --expand-form* --expand-json --expand-upload-file"),
    sends("curl").with_method("--request"),
    sends("wget").with("--post-data --post-file --body-data --body-file"),
    sends("wget").with_method("--method"),
    sends("http|https|xh|xhs POST|PUT|PATCH|DELETE|post|put|patch|delete"),
    sends("http|https|xh|xhs * ... *=*|*@*"),
    // An operand with a colon after the first is a destination on another machine.
    sends("scp|rsync * ... *:*").unless("--dry-run"),
    sends("nc|ncat|netcat").unless("-z"),
    sends("socat|telnet|ftp|lftp|sftp|ssh-copy-id"),
    sends("mail|mailx|sendmail|msmtp|mutt|neomutt|swaks"),
];

const fn deletes(usage: &'static str) -> Action {
    Action::new(Effect::Delete, usage)
}

const fn publishes(usage: &'static str) -> Action {
    Action::new(Effect::Publish, usage)
}

const fn sends(usage: &'static str) -> Action {
    Action::new(Effect::Send, usage)
}

impl Action {
    const fn new(effect: Effect, usage: &'static str) -> Self {
        Self {
            effect,
            usage,
            requires: Requirement::Nothing,
            dry_run_options: "",
        }
    }

    const fn with(self, options: &'static str) -> Self {
        Self {
            requires: Requirement::Option(options),
            ..self
        }
    }

    const fn with_method(self, options: &'static str) -> Self {
        Self {
            requires: Requirement::ChangingMethod(options),
            ..self
        }
    }

    const fn unless(self, dry_run_options: &'static str) -> Self {
        Self {
            dry_run_options,
            ..self
        }
    }
}

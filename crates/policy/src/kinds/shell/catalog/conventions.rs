//! How programs spell their options, so that a rule or an effect holds in every spelling.

/// What is known of the options of a program, or of one of its subcommands.
#[derive(Debug, PartialEq, Eq)]
pub struct Convention {
    /// The commands that this is about, written as for an [`Action`](super::effects::Action).
    pub usage: &'static str,
    /// Options that always take a value. For a command that has an option for a dry run, they must
    /// include every short one, if there are any at all.
    pub value_options: &'static str,
    /// Each string has all the names of one option or subcommand.
    pub synonyms: &'static [&'static str],
    /// Options that are short for several others, each with those others.
    pub shorthands: &'static [(&'static str, &'static str)],
    /// Subcommands that may be left out without changing what the command means.
    pub optional_words: &'static str,
}

/// Programs whose long options start with one dash, so that `-name` is not `-n -a -m -e`.
pub const SINGLE_DASH_PROGRAMS: &str = "c++ cc clang clang++ ffmpeg find g++ gcc go gofmt java \
    javac openssl pwsh sqlite3 swift terraform tofu xcodebuild";

/// Programs that do not accept `--forc` for `--force`.
pub const PROGRAMS_WITHOUT_ABBREVIATIONS: &str =
    "bun cargo docker gh glab helm kubectl node podman pytest rg ruff uv";

pub const CONVENTIONS: &[Convention] = &[
    Convention::of("rm").synonyms(&["-r -R --recursive", "-f --force", "-d --dir"]),
    Convention::of("cp").synonyms(&["-r -R --recursive", "-f --force", "-a --archive"]),
    Convention::of("mv|ln").synonyms(&["-f --force", "-s --symbolic"]),
    Convention::of("chmod|chown|chgrp").synonyms(&["-R --recursive"]),
    Convention::of("sed").synonyms(&["-i --in-place", "-e --expression"]),
    Convention::of("kill|pkill|killall").synonyms(&["-9 -KILL -SIGKILL"]),
    Convention::of("patch")
        .values("-B -d -D -F -g -i -o -p -r -V -Y -z --directory --input")
        .synonyms(&["-d --directory", "-i --input"]),
    Convention::of("tar")
        .values("-b -C -f -F -g -H -I -K -L -N -T -V -X --directory --exclude --file")
        .synonyms(&[
            "-x --extract --get",
            "-C --directory",
            "-P --absolute-names",
        ]),
    Convention::of("unzip").values("-d -I -O -P -x"),
    // Git.
    Convention::of("git config").synonyms(&["-f --file"]),
    Convention::of("git push")
        .values("-o --push-option --repo --receive-pack")
        .synonyms(&[
            // A refspec that starts with `+` forces the push of that one branch.
            "-f --force +*",
            "-d --delete",
            "-u --set-upstream",
            "-n --dry-run",
        ]),
    Convention::of("git commit")
        .values("-m --message -F --file -C -c -t --author --date --trailer")
        .synonyms(&["-n --no-verify", "-a --all", "-m --message", "-s --signoff"]),
    Convention::of("git clean")
        .values("-e --exclude")
        .synonyms(&["-f --force", "-n --dry-run"]),
    Convention::of("git add|stage").synonyms(&["-A --all", "-f --force", "-u --update"]),
    Convention::of("git branch|tag").synonyms(&["-d --delete", "-f --force"]),
    Convention::of("git branch").shorthands(&[("-D", "--delete --force"), ("-M", "-m --force")]),
    Convention::of("git tag").values("-m --message -F --file -u"),
    Convention::of("git checkout|switch|rm|mv|fetch|pull|worktree").synonyms(&["-f --force"]),
    Convention::of("git rebase").synonyms(&["-i --interactive", "-x --exec"]),
    Convention::of("git rm").values("--pathspec-from-file"),
    Convention::of("git stash").values("-m --message"),
    // Clients of the network.
    Convention::of("curl")
        .values(
            "-A -b -c -C -d -D -e -E -F -H -K -m -o -P -Q -r -t -T -u -U -w -x -X -y -Y -z \
            --header --output --request --user --user-agent --max-time --write-out --retry \
            --connect-timeout",
        )
        .synonyms(&[
            "-X --request",
            "-d --data",
            "-F --form",
            "-T --upload-file",
            "-k --insecure",
            "-o --output",
            "-H --header",
            "-L --location",
            "-u --user",
        ]),
    Convention::of("wget").values("-a -A -B -D -e -i -I -l -o -O -P -Q -R -t -T -U -w -X --header"),
    Convention::of("scp").values("-c -D -F -i -J -l -o -P -S -X"),
    Convention::of("rsync").values("-B -e -f -M -T --exclude --include --rsh"),
    Convention::of("gh|glab")
        .values("-R --repo --jq")
        .synonyms(&["-R --repo", "-q --jq"]),
    Convention::of("gh|glab api")
        .values("-f -F -H -p -q -t -X --header --jq --method --template")
        .synonyms(&["-X --method", "-f --raw-field", "-F --field"]),
    // Containers and packages.
    Convention::of("kubectl|oc|helm")
        .values("-n --namespace --context --kubeconfig -l --selector -o --output -s -v")
        .synonyms(&["-n --namespace", "-A --all-namespaces", "-f --filename"]),
    Convention::of("docker|podman").optional_words("container"),
    Convention::of("docker|podman ... run|create").synonyms(&["-v --volume", "-p --publish"]),
    Convention::of("docker|podman ... rm|rmi|system").synonyms(&["-f --force", "-a --all"]),
    Convention::of("npm|pnpm").synonyms(&[
        "install i in add",
        "uninstall un remove rm",
        "-g --global",
        "-f --force",
        "-S --save",
        "-D --save-dev",
    ]),
    Convention::of("pip|pip3").synonyms(&["-U --upgrade", "-e --editable", "-r --requirement"]),
];

impl Convention {
    const fn of(usage: &'static str) -> Self {
        Self {
            usage,
            value_options: "",
            synonyms: &[],
            shorthands: &[],
            optional_words: "",
        }
    }

    const fn values(self, value_options: &'static str) -> Self {
        Self {
            value_options,
            ..self
        }
    }

    const fn shorthands(self, shorthands: &'static [(&'static str, &'static str)]) -> Self {
        Self { shorthands, ..self }
    }

    const fn optional_words(self, optional_words: &'static str) -> Self {
        Self {
            optional_words,
            ..self
        }
    }

    const fn synonyms(self, synonyms: &'static [&'static str]) -> Self {
        Self { synonyms, ..self }
    }
}

//! The programs that fetch and run a package or an image, and the options that they take.

/// What the first word after a runner's options names.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Operand {
    NpmPackage,
    PythonPackage,
    Image,
    /// A program, with its arguments after it.
    Command,
}

/// A program that runs something else. Its lists are separated by spaces.
pub(super) struct Runner {
    /// Each way to start it: a program, with its subcommands.
    pub spellings: &'static [&'static str],
    pub operand: Operand,
    /// The options that take no value.
    pub switches: &'static str,
    /// The options that take a value which does not change what is run.
    pub settings: &'static str,
    /// The options whose value is the package, in which case the operand is one of its programs.
    pub package_options: &'static str,
}

/// An option that is not listed here makes a launch unknown, since the word after it could be
/// either its value or the package. `docker run --entrypoint` is left out on purpose.
pub(super) const RUNNERS: [Runner; 6] = [
    Runner {
        spellings: &[
            "npx", "npm exec", "npm x", "pnpx", "pnpm dlx", "yarn dlx", "bunx", "bun x",
        ],
        operand: Operand::NpmPackage,
        switches: "-y --yes --no --no-install -q --quiet -s --silent --bun --offline \
                   --prefer-offline --prefer-online --ignore-scripts --legacy-peer-deps",
        settings: "--registry --cache --loglevel --node-options --prefix",
        package_options: "-p --package",
    },
    Runner {
        spellings: &["uvx", "uv tool run", "pipx run"],
        operand: Operand::PythonPackage,
        switches: "-q --quiet -n --no-cache --offline --isolated --refresh --native-tls \
                   --system-certs --no-progress -U --upgrade",
        settings: "-p --python -w --with -c --constraints --index --index-url --default-index \
                   --extra-index-url --env-file --directory --cache-dir --prerelease \
                   --refresh-package --exclude-newer",
        package_options: "--from --spec",
    },
    Runner {
        spellings: &[
            "docker run",
            "docker container run",
            "podman run",
            "nerdctl run",
        ],
        operand: Operand::Image,
        switches: "-i -t -it -ti --interactive --tty --rm --init --read-only -q --quiet",
        settings: "-e --env --env-file -v --volume --mount --name --network --net -p --publish \
                   -u --user -w --workdir --pull --platform --add-host -l --label -m --memory \
                   --cpus --cap-add --cap-drop --security-opt --tmpfs --shm-size --dns --userns",
        package_options: "",
    },
    Runner {
        spellings: &["uv run"],
        operand: Operand::Command,
        switches: "-q --quiet --frozen --locked --no-sync --offline --no-project",
        settings: "-p --python -w --with --directory --project --env-file",
        package_options: "",
    },
    Runner {
        spellings: &["pnpm exec", "poetry run", "wsl"],
        operand: Operand::Command,
        switches: "-e --exec",
        settings: "-d --distribution",
        package_options: "",
    },
    Runner {
        spellings: &["cmd"],
        operand: Operand::Command,
        switches: "/c /C /d /D /s /S /k /K",
        settings: "",
        package_options: "",
    },
];

/// What a runner was asked to run.
pub(super) struct Request<'a> {
    /// The value of an option such as `--from`.
    pub package: Option<&'a str>,
    pub operand: &'a str,
    pub arguments: &'a [String],
}

impl Runner {
    /// The words after this runner's name and subcommands, if the line starts with them.
    pub(super) fn strip_name<'a>(&self, program: &str, rest: &'a [String]) -> Option<&'a [String]> {
        self.spellings.iter().find_map(|spelling| {
            let words: Vec<_> = spelling.split(' ').collect();
            let (name, subcommands) = words.split_first()?;
            let (written, after) = rest.split_at_checked(subcommands.len())?;

            (*name == program && written == subcommands).then_some(after)
        })
    }

    /// Reads the runner's options, up to its operand.
    pub(super) fn read<'a>(&self, mut words: &'a [String]) -> Option<Request<'a>> {
        let mut package = None;

        loop {
            let (word, rest) = words.split_first()?;
            words = rest;

            let (option, attached) = match word.split_once('=') {
                Some((option, value)) => (option, Some(value)),
                None => (word.as_str(), None),
            };
            if word == "--" || is_among(option, self.switches) {
                continue;
            }
            if !word.starts_with('-') {
                return Some(Request {
                    package,
                    operand: word,
                    arguments: words,
                });
            }

            let value = match attached {
                Some(value) => value,
                None => words.split_off_first()?.as_str(),
            };
            if is_among(option, self.package_options) && package.is_none() {
                package = Some(value);
            } else if !is_among(option, self.settings) {
                return None;
            }
        }
    }
}

fn is_among(option: &str, list: &str) -> bool {
    list.split_whitespace().any(|listed| listed == option)
}

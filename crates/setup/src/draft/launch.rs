//! Fills a draft's scope and reach from the server's command line and variables.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use byleave_policy::kinds::url::HostPattern;
use toml_edit::{Array, InlineTable, value};
use url::Url;

use super::ready::{Recipe, Store};
use super::{Draft, ExpandedLaunch};

/// These hand the work to a daemon, a desktop or another machine, by sockets and keys that the sandbox withholds.
const UNCONFINABLE: [&str; 8] = [
    "--extension",
    "docker",
    "flatpak",
    "kubectl",
    "mcp-remote",
    "nerdctl",
    "podman",
    "ssh",
];

/// The schemes of database addresses, with their usual port and their dialect.
const DATABASES: [(&str, u16, Option<&str>); 7] = [
    ("postgres", 5432, Some("postgres")),
    ("postgresql", 5432, Some("postgres")),
    ("mysql", 3306, Some("mysql")),
    ("mariadb", 3306, Some("mysql")),
    ("sqlserver", 1433, None),
    ("mongodb", 27017, None),
    ("redis", 6379, None),
];

/// `kinds` are those that the rows use.
pub(super) fn fill(
    draft: &mut Draft,
    launch: &ExpandedLaunch,
    recipe: &Recipe,
    kinds: &BTreeSet<&str>,
) {
    let mut paths = named_paths(launch, recipe);
    if paths.is_empty() {
        draft.table.extend(
            recipe
                .without_paths
                .iter()
                .map(|(key, words)| (key.as_str(), value(Array::from_iter(words)))),
        );
    }
    if !draft.is_from_ready_map {
        paths.extend(
            launch
                .values()
                .map(|word| launch.path(word))
                .filter(|path| is_data_folder(path, kinds)),
        );
    }
    let takes_paths = ["path", "tree", "shell"]
        .iter()
        .any(|kind| kinds.contains(kind));
    if recipe.paths.project || (paths.is_empty() && (recipe.paths.project_if_none || takes_paths)) {
        paths.insert(0, launch.folder.to_owned());
    }
    if let Some(base) = paths.first().filter(|_| recipe.paths.first_is_base) {
        draft.table.insert("relative_to", value(launch.spell(base)));
    }
    if launch.command.is_some() {
        paths.extend(add_addresses(draft, launch, kinds.contains("sql")));
        add_confinement(draft, launch, recipe, &mut paths);
    }
    if !paths.is_empty() {
        let mut seen = BTreeSet::new();
        draft.bound(
            "paths",
            Array::from_iter(
                paths
                    .iter()
                    .filter(|path| seen.insert(*path))
                    .map(|path| launch.spell(path)),
            ),
        );
    }
    if paths.iter().any(|path| launch.home.starts_with(path)) {
        draft.notes.push(
            "Its scope holds your whole home folder: narrow `scope.paths` if you can.".to_owned(),
        );
    }

    if kinds.contains("sql") {
        draft.bound("sql", "write");
    }
    // Nothing says which hosts or people are meant, so a person decides each time.
    for (kind, key) in [("url", "hosts"), ("recipient", "recipients")] {
        if kinds.contains(kind) && draft.bound(key, Array::new()) && !draft.is_from_ready_map {
            draft.bound("outside", "ask");
        }
    }
}

fn named_paths(launch: &ExpandedLaunch, recipe: &Recipe) -> Vec<PathBuf> {
    let Some(position) = recipe.position(launch) else {
        return Vec::new();
    };
    let own: Vec<_> = launch.words().skip(position + 1).collect();
    let mut paths = Vec::new();
    for (index, &word) in own.iter().enumerate() {
        let (option, given) = match word.split_once('=') {
            Some((option, given)) => (option, Some(given)),
            None => (word, own.get(index + 1).copied()),
        };
        let given = |options: &[String]| {
            given
                .filter(|_| options.iter().any(|it| it == option))
                .map(|it| launch.path(it))
        };
        paths.extend(given(&recipe.paths.options));
        paths.extend(given(&recipe.paths.beside).and_then(folder_of));
        if recipe.paths.operands
            && !word.starts_with('-')
            && !recipe.packages.iter().any(|package| package == word)
        {
            paths.push(launch.path(word));
        }
    }
    // A scope takes no pattern and no reference.
    paths.retain(|path| {
        !path.to_string_lossy().contains('*') && !path.to_string_lossy().contains("${")
    });
    paths
}

/// A folder that an unknown server is given, unless it is only the project that the server itself runs from.
fn is_data_folder(path: &Path, kinds: &BTreeSet<&str>) -> bool {
    let is_package = ["package.json", "pyproject.toml"]
        .iter()
        .any(|manifest| path.join(manifest).is_file());
    path.is_dir() && (kinds.contains("path") || !is_package)
}

/// Adds the host of each address that the server is given. Returns the folders of SQLite databases.
fn add_addresses(draft: &mut Draft, launch: &ExpandedLaunch, takes_sql: bool) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    let variables = launch
        .env
        .iter()
        .filter(|(name, _)| !name.to_ascii_lowercase().ends_with("_proxy"));
    for text in launch
        .args
        .iter()
        .map(|word| value_of(word))
        .chain(variables.map(|(_, text)| text.as_str()))
    {
        let mut dialect = None;
        if let Some(file) = text
            .strip_prefix("sqlite://")
            .filter(|file| !file.contains(":memory:"))
        {
            let is_relative = file.starts_with("/./") || file.starts_with("/~");
            folders.extend(folder_of(launch.path(if is_relative {
                &file[1..]
            } else {
                file
            })));
            dialect = Some("sqlite");
        } else if let Some(url) = Url::parse(text).ok().filter(Url::has_authority) {
            let database = DATABASES
                .iter()
                .find(|(scheme, ..)| *scheme == url.scheme());
            let port = url.port().or(database.map(|&(_, port, _)| port));
            let host = url
                .host_str()
                .or(database.map(|_| "localhost"))
                .unwrap_or_default();
            let host = port.map_or(host.to_owned(), |port| format!("{host}:{port}"));
            if HostPattern::parse(&host).is_ok() && !host.contains('*') {
                draft.add_reach(host);
            }
            dialect = database.and_then(|&(.., dialect)| dialect);
        }
        if let Some(dialect) = dialect.filter(|_| takes_sql) {
            draft.table.entry("dialect").or_insert(value(dialect));
        }
    }
    folders
}

fn add_confinement(
    draft: &mut Draft,
    launch: &ExpandedLaunch,
    recipe: &Recipe,
    paths: &mut Vec<PathBuf>,
) {
    let command = launch
        .command
        .and_then(|command| Path::new(command).file_stem()?.to_str());
    let mut names = command
        .into_iter()
        .chain(launch.args.iter().filter_map(|word| word.split('@').next()));
    if let Some(name) = names.find(|name| UNCONFINABLE.contains(name)) {
        draft.table.insert("sandbox", value(false));
        draft.notes.push(format!(
            "`{name}` cannot work inside the sandbox, so only its calls' arguments are checked."
        ));
    } else if let Some(store) = &recipe.store {
        paths.extend(place_store(draft, launch, store));
    } else if !draft.is_from_ready_map {
        draft.notes.push(
            "The sandbox lets it reach only the hosts in `reach`: add any service that it calls."
                .to_owned(),
        );
    }
}

/// Keeps the server on the data that it has. Returns the folder that it must then be able to write.
fn place_store(draft: &mut Draft, launch: &ExpandedLaunch, store: &Store) -> Option<PathBuf> {
    let given = launch.env.get(&store.variable).map(Path::new);
    if let Some(file) = given.filter(|file| file.is_absolute()) {
        return folder_of(file.to_owned());
    }
    let in_package = Path::new(&store.in_package);
    let in_package = given.map_or(in_package.to_owned(), |name| {
        in_package.with_file_name(name)
    });
    let files = installations(launch)
        .into_iter()
        .map(|modules| modules.join(&in_package));
    let newest = files
        .filter_map(|file| Some((file.metadata().ok()?.modified().ok()?, file)))
        .max()
        .map(|(_, file)| file);
    let file = newest
        .clone()
        .unwrap_or_else(|| launch.home.join(format!(".{}-store.jsonl", launch.name)));
    draft.table.insert(
        "env",
        value(InlineTable::from_iter([(
            &store.variable,
            file.to_string_lossy().as_ref(),
        )])),
    );
    draft.notes.push(match newest {
        Some(_) => format!(
            "Its data lies among its code, in {}: move it, and set {}.",
            file.display(),
            store.variable
        ),
        None => {
            format!(
                "{} now names a file in its private home, since it may not write among its code.",
                store.variable
            )
        }
    });
    newest.and_then(folder_of)
}

/// The `node_modules` folders that the server may have been running from.
fn installations(launch: &ExpandedLaunch) -> Vec<PathBuf> {
    let search = launch
        .env
        .get("PATH")
        .map(Into::into)
        .or(std::env::var_os("PATH"))
        .unwrap_or_default();
    let commands = std::env::split_paths(&search)
        .map(|folder| folder.join(launch.command.unwrap_or_default()));
    let programs = commands
        .chain(launch.words().map(|word| launch.path(word)))
        .filter_map(|file| file.canonicalize().ok());
    let modules = |file: PathBuf| {
        file.ancestors()
            .find(|folder| folder.ends_with("node_modules"))
            .map(Path::to_owned)
    };
    let cached = launch
        .home
        .join(".npm/_npx")
        .read_dir()
        .into_iter()
        .flatten()
        .flatten();
    let cached = cached
        .map(|entry| entry.path().join("node_modules"))
        .filter(|_| launch.words().any(|word| word.ends_with("npx")));
    programs.filter_map(modules).chain(cached).collect()
}

impl ExpandedLaunch<'_> {
    pub(super) fn words(&self) -> impl Iterator<Item = &str> {
        self.command
            .into_iter()
            .chain(self.args.iter().map(String::as_str))
    }

    /// The arguments that are spelled as paths.
    fn values(&self) -> impl Iterator<Item = &str> {
        self.args
            .iter()
            .map(|word| value_of(word))
            .filter(|word| word.starts_with(['.', '~']) || Path::new(word).has_root())
    }

    fn path(&self, word: &str) -> PathBuf {
        let path = Path::new(word)
            .strip_prefix("~")
            .map_or_else(|_| self.folder.join(word), |rest| self.home.join(rest));
        path.components()
            .filter(|component| *component != Component::CurDir)
            .collect()
    }

    fn spell(&self, path: &Path) -> String {
        let short = path
            .strip_prefix(self.home)
            .map_or(path.to_owned(), |rest| {
                Path::new("~").join(rest).components().collect()
            });
        short.to_string_lossy().into_owned()
    }
}

/// The value in `--option=value`, or else the whole word.
fn value_of(word: &str) -> &str {
    word.split_once('=')
        .filter(|_| word.starts_with('-'))
        .map_or(word, |(_, given)| given)
}

fn folder_of(mut file: PathBuf) -> Option<PathBuf> {
    file.pop().then_some(file)
}

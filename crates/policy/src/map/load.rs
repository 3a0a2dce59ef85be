//! Pools the files of all levels into one map.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::error::parse_toml;
use super::file::MapFile;
use super::reader::Reader;
use super::server::Inherited;
use super::source::{Lines, without_mark};
use super::values::At;
use super::{
    Approval, BUILTIN, Connection, Dirs, Hook, HookAction, Level, Map, MapError, MapErrors, Server,
    Settings, Source,
};
use crate::kinds::path::lexical;
use crate::rules::Rules;
use crate::{Example, Verdict};

type Files<'a> = [(Reader<'a>, MapFile)];

impl Map {
    /// Reads the sources. Of several project files, the outermost comes first.
    pub fn load(sources: &[Source], dirs: &Dirs) -> Result<Self, MapErrors> {
        // With no file at all, clients' built-in tools still have their rows.
        let path = dirs.byleave_home.join("byleave.toml");
        let blank = Source {
            level: Level::User,
            path,
            text: String::new(),
            includes: BTreeMap::new(),
        };
        let mut sources: Vec<&Source> = if sources.is_empty() {
            vec![&blank]
        } else {
            sources.iter().collect()
        };
        sources.sort_by_key(|source| source.level);
        let nearest_project = sources
            .iter()
            .rfind(|source| source.level == Level::Project);
        let project = nearest_project.map_or(dirs.cwd.as_path(), |source| source.folder());

        let files = parse(&sources, dirs)?;
        let mut servers = servers(&files, project);
        let builtin = servers
            .remove(BUILTIN)
            .unwrap_or_else(|| unadjusted_builtin(&files, project));
        let hooks: Vec<Hook> = files
            .iter()
            .flat_map(|(reader, file)| file.hooks.iter().filter_map(|it| reader.hook(it)))
            .collect();
        let includes = sources
            .iter()
            .flat_map(|source| source.includes.keys().cloned());
        let mut map = Self {
            named_files: scripts(&servers, &hooks, dirs).chain(includes).collect(),
            own_files: [dirs.byleave_home.clone()]
                .into_iter()
                .chain(sources.iter().map(|it| it.path.clone()))
                .collect(),
            servers: servers
                .into_iter()
                .map(|(name, server)| (name, Arc::new(server)))
                .collect(),
            builtin: Arc::new(builtin),
            hooks,
            approval: approval(&files),
            settings: Settings {
                oauth: setting(&files, "[oauth]", |file| &file.oauth),
                notify: setting(&files, "[notify]", |file| &file.notify),
                log: setting(&files, "[log]", |file| &file.log),
            },
            rules: Rules::new(
                files
                    .iter()
                    .flat_map(|(reader, file)| reader.rules(file, project)),
            ),
            role_tables: files
                .iter()
                .map(|(reader, file)| reader.floor(file))
                .collect(),
            examples: files
                .iter()
                .flat_map(|(it, file)| Example::all(&file.tests, &it.lines))
                .collect(),
            ignored: files
                .iter()
                .flat_map(|(reader, _)| reader.ignored.take())
                .collect(),
            dirs: dirs.clone(),
        };
        map.ignored.sort();
        map.ignored.dedup();
        let errors = files
            .iter()
            .flat_map(|(reader, _)| reader.errors.take())
            .chain(map.standing_yeses());
        MapErrors::of(errors.collect()).map_or(Ok(map), Err)
    }

    /// Allow rules that name only tools which always ask. An included file belongs to a client that adds such rules by
    /// itself, so there they merely have no effect.
    fn standing_yeses(&self) -> impl Iterator<Item = MapError> {
        self.rules
            .iter()
            .filter(|rule| rule.verdict == Verdict::Allow && !rule.included)
            .filter_map(|rule| {
                let mut rows = rule.named_rows(self).into_iter();
                let effect = rows
                    .next()
                    .map(|row| row.effect)
                    .filter(|effect| effect.always_asks())?;
                let cause = format!(
                    "`{}` cannot be allowed: a call that would {effect} always asks",
                    rule.text
                );
                rows.all(|row| row.effect.always_asks())
                    .then(|| MapError::new(&rule.origin, cause, "remove this rule"))
            })
    }
}

fn parse<'a>(
    sources: &[&'a Source],
    dirs: &'a Dirs,
) -> Result<Vec<(Reader<'a>, MapFile)>, MapErrors> {
    let (mut files, mut errors) = (Vec::new(), Vec::new());
    for (rank, source) in sources.iter().enumerate() {
        let text = without_mark(&source.text);
        let lines = Lines::new(&source.path, text);
        match parse_toml(text, &lines) {
            Ok(file) => files.push((
                Reader {
                    source,
                    rank,
                    dirs,
                    lines,
                    errors: Default::default(),
                    ignored: Default::default(),
                },
                file,
            )),
            Err(error) => errors.push(error),
        }
    }
    MapErrors::of(errors).map_or(Ok(files), Err)
}

fn servers(files: &Files, project: &Path) -> BTreeMap<String, Server> {
    let (mut servers, mut inherited) = (BTreeMap::new(), Inherited::default());
    for (reader, file) in files {
        inherited = reader.inherited(file, &inherited);
        for (name, at) in &file.servers {
            if let Some(server) = servers.get_mut(name) {
                reader.narrow_server(server, at);
            } else if name == BUILTIN {
                servers.insert(name.clone(), reader.builtin(Some(at), project, &inherited));
            } else {
                servers.insert(name.clone(), reader.new_server(name, at, &inherited));
            }
        }
    }
    servers
        .values_mut()
        .for_each(|server| tighten_confirmation(server, server.rank, files));
    servers
}

/// Takes its approvers and its confirmation from the highest file.
fn unadjusted_builtin(files: &Files, project: &Path) -> Server {
    let (reader, file) = &files[0];
    let mut server = reader.builtin(
        None,
        project,
        &reader.inherited(file, &Inherited::default()),
    );
    tighten_confirmation(&mut server, reader.rank, files);
    server
}

/// No server is more lenient than the `confirmation` at the top of any file but its own.
fn tighten_confirmation(server: &mut Server, own: super::Rank, files: &Files) {
    let others = files
        .iter()
        .filter(|(reader, _)| reader.rank != own)
        .filter_map(|(_, file)| file.confirmation.as_ref());
    server.confirmation = others
        .map(|at| at.value)
        .fold(server.confirmation, Ord::max);
}

/// The highest file sets the limits, and lower ones may shorten them. Holding a call longer permits nothing.
fn approval(files: &Files) -> Approval {
    fn least<T: Ord + Copy>(files: &Files, default: T, key: impl Fn(&MapFile) -> Option<T>) -> T {
        let trusted = files
            .iter()
            .filter(|(reader, _)| reader.rank == 0 || reader.source.level != Level::Project);
        let limit = trusted
            .into_iter()
            .find_map(|(_, file)| key(file))
            .unwrap_or(default);
        files
            .iter()
            .filter_map(|(_, file)| key(file))
            .fold(limit, Ord::min)
    }
    let default = Approval::default();
    Approval {
        wait: files
            .iter()
            .rev()
            .find_map(|(_, file)| file.approval.wait)
            .map_or(default.wait, |period| period.0),
        expires: least(files, default.expires, |file| {
            Some(file.approval.expires?.0)
        }),
        max_pending: least(files, default.max_pending, |file| file.approval.max_pending),
    }
}

/// A table that configures byleave itself comes whole from the highest file that has it, and never from a project.
fn setting<T: Clone + Default>(
    files: &Files,
    name: &str,
    table: impl Fn(&MapFile) -> &Option<At<T>>,
) -> T {
    let mut chosen = None;
    for (reader, at) in files
        .iter()
        .filter_map(|(reader, file)| Some((reader, table(file).as_ref()?)))
    {
        match chosen {
            None if reader.source.level != Level::Project => {
                chosen = Some((&reader.source.path, &at.value))
            }
            None => reader.ignore(
                at,
                name,
                reader.dirs.byleave_home.join("byleave.toml").display(),
            ),
            Some((above, _)) => reader.ignore(at, name, above.display()),
        }
    }
    chosen.map(|(_, value)| value.clone()).unwrap_or_default()
}

/// Every word of a launch or hook command that could name a file.
fn scripts<'a>(
    servers: &'a BTreeMap<String, Server>,
    hooks: &'a [Hook],
    dirs: &'a Dirs,
) -> impl Iterator<Item = PathBuf> + 'a {
    let launches = servers
        .values()
        .filter_map(|server| match &server.connection {
            Connection::Command {
                command, args, cwd, ..
            } => Some((
                cwd.as_ref().unwrap_or(&dirs.cwd),
                [command].into_iter().chain(args).collect::<Vec<_>>(),
            )),
            Connection::Url { .. } | Connection::Client | Connection::Embedded => None,
        });
    let hooks = hooks.iter().filter_map(|hook| match &hook.action {
        HookAction::Command(words) => Some((&hook.folder, words.iter().collect())),
        HookAction::Url { .. } => None,
    });
    let is_scope = |path: &PathBuf| {
        servers
            .values()
            .any(|server| server.scope_paths().contains(path))
    };
    let paths = launches.chain(hooks).flat_map(move |(folder, words)| {
        // The pieces are for `sh -c "…"` and `--require=./setup.js`.
        let pieces = |word: &'a String| {
            word.split([' ', '=', ';', '\n', '"', '\''])
                .chain([word.as_str()])
        };
        let named = words
            .into_iter()
            .flat_map(pieces)
            .filter(|word| !word.is_empty() && !word.starts_with(['-', '@']));
        named.map(move |word| lexical(&folder.join(dirs.expand_home(word))))
    });
    paths
        .filter(|path| !is_scope(path))
        .collect::<std::collections::BTreeSet<_>>()
        .into_iter()
}

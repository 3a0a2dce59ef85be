//! A server of the map, and how its table is read.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use super::file::{MapFile, Request, ServerFile};
use super::reader::Reader;
use super::values::At;
use super::{Confirmation, Credential, Level, Origin, Rank, Row, Scope};
use crate::Verdict;
use crate::kinds::sql::Dialect;
use crate::settings::ServerOAuth;

#[derive(Clone)]
pub struct Server {
    pub name: String,
    /// The level of the file that says how it is launched.
    pub level: Level,
    pub origin: Origin,
    pub connection: Connection,
    pub sandbox: bool,
    pub reach: Vec<String>,
    pub may_request: MayRequest,
    pub confirmation: Confirmation,
    pub credential: Option<Credential>,
    pub(crate) rank: Rank,
    pub(crate) scopes: Vec<Arc<Scope>>,
    pub(crate) hidden: Vec<String>,
    /// Lists of patterns. What is exposed fits one pattern of every list.
    pub(crate) resources: Vec<Vec<String>>,
    pub(crate) prompts: Vec<Vec<String>>,
    pub(crate) dialect: Option<Dialect>,
    pub(crate) rows: BTreeMap<String, Arc<Row>>,
    pub(super) drives_screen: bool,
    pub(super) paths: Vec<PathBuf>,
    pub(super) hosts: Vec<String>,
}

/// `~` is expanded. `${…}` is not yet.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Connection {
    Command {
        command: String,
        args: Vec<String>,
        env: BTreeMap<String, String>,
        cwd: Option<PathBuf>,
    },
    Url {
        url: String,
        headers: BTreeMap<String, String>,
        oauth: Option<ServerOAuth>,
    },
    /// The client runs the tools itself, and asks byleave first. Only [`BUILTIN`](super::BUILTIN)
    /// has this.
    Client,
    /// A program that has the gate inside it as a library. byleave never launches, pins or proxies
    /// it.
    Embedded,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MayRequest {
    pub sampling: bool,
    pub elicitation: bool,
    pub roots: bool,
}

/// What a server takes from the top of its own file, or of a higher one.
#[derive(Clone, Default)]
pub(super) struct Inherited {
    pub approvers: Vec<String>,
    pub confirmation: Confirmation,
}

impl Server {
    /// All that its arguments may reach on disk: its own `paths`, or those of its rows when it has none.
    pub fn scope_paths(&self) -> &[PathBuf] {
        &self.paths
    }

    /// Likewise for `hosts`.
    pub fn scope_hosts(&self) -> Vec<String> {
        self.hosts.clone()
    }

    /// Whether a person may approve a call to a host that the scope does not list.
    pub fn asks_outside_hosts(&self) -> bool {
        self.rows
            .values()
            .flat_map(|row| &row.scopes)
            .any(|it| it.hosts.is_some() && it.outside == Verdict::Ask)
    }

    pub fn scope_in_words(&self) -> String {
        if self.scopes.is_empty() {
            "none".into()
        } else {
            crate::text::joined(&self.scopes, ", narrowed to ")
        }
    }

    pub fn changes_data(&self) -> bool {
        self.rows
            .values()
            .any(|row| !row.is_denied() && row.may_change_data())
    }

    /// Whether an agent could use it to click on an approval.
    pub fn drives_screen(&self) -> bool {
        const SIGNS: [&str; 9] = [
            "browser",
            "puppeteer",
            "playwright",
            "click",
            "mouse",
            "keyboard",
            "computer",
            "navigate",
            "screenshot",
        ];
        let is_sign = |word: &str| SIGNS.iter().any(|sign| word.eq_ignore_ascii_case(sign));
        self.drives_screen
            || self
                .rows
                .keys()
                .any(|name| name.split(['_', '-', '.']).any(is_sign))
    }

    pub fn exposes_resources(&self) -> bool {
        self.resources.iter().all(|patterns| !patterns.is_empty())
    }

    pub fn exposes_prompts(&self) -> bool {
        self.prompts.iter().all(|patterns| !patterns.is_empty())
    }

    /// The grants that its rows can need, each as `server:name`.
    pub fn capabilities(&self) -> BTreeSet<String> {
        self.rows
            .values()
            .filter(|row| !row.is_denied())
            .flat_map(|row| row.capabilities(&self.name))
            .collect()
    }

    /// The names of its rows.
    pub fn row_names(&self) -> impl Iterator<Item = &str> {
        self.rows.keys().map(String::as_str)
    }

    /// Whether byleave connects to it over MCP, and so launches, pins and lists it.
    pub fn is_proxied(&self) -> bool {
        matches!(
            self.connection,
            Connection::Command { .. } | Connection::Url { .. }
        )
    }

    /// Whether the client runs these tools itself, under its own names for them.
    pub fn is_run_by_client(&self) -> bool {
        matches!(self.connection, Connection::Client)
    }

    /// Whether an agent must be paired with it and hold grants on it. A client has its own tools
    /// whatever byleave grants.
    pub(crate) fn needs_pairing(&self) -> bool {
        !self.is_run_by_client()
    }

    /// Whether its results pass through byleave, which masks the secrets in them.
    pub(crate) fn has_masked_results(&self) -> bool {
        !self.is_run_by_client()
    }

    fn gather<T: Clone + PartialEq>(&self, key: impl Fn(&Scope) -> Option<Vec<T>>) -> Vec<T> {
        self.scopes
            .iter()
            .find_map(|scope| key(scope))
            .unwrap_or_else(|| {
                let of_rows = self
                    .rows
                    .values()
                    .flat_map(|row| &row.scopes)
                    .filter_map(|scope| key(scope))
                    .flatten();
                of_rows.fold(Vec::new(), |mut all, entry| {
                    all.extend((!all.contains(&entry)).then_some(entry));
                    all
                })
            })
    }
}

impl MayRequest {
    pub(crate) const EVERYTHING: Self = Self {
        sampling: true,
        elicitation: true,
        roots: true,
    };

    pub(crate) const NOTHING: Self = Self {
        sampling: false,
        elicitation: false,
        roots: false,
    };

    /// What both permit.
    pub(crate) fn intersection(self, other: Self) -> Self {
        Self {
            sampling: self.sampling && other.sampling,
            elicitation: self.elicitation && other.elicitation,
            roots: self.roots && other.roots,
        }
    }

    pub(super) fn of(requests: &[Request]) -> Self {
        Self {
            sampling: requests.contains(&Request::Sampling),
            elicitation: requests.contains(&Request::Elicitation),
            roots: requests.contains(&Request::Roots),
        }
    }
}

impl ServerFile {
    pub(super) fn says_how_to_connect(&self) -> bool {
        self.embedded || self.says_how_to_proxy()
    }

    fn says_how_to_proxy(&self) -> bool {
        self.says_how_to_launch()
            || self.url.is_some()
            || self.headers.is_some()
            || self.oauth.is_some()
    }

    fn says_how_to_launch(&self) -> bool {
        self.command.is_some() || self.args.is_some() || self.env.is_some() || self.cwd.is_some()
    }
}

impl Reader<'_> {
    pub(super) fn inherited(&self, file: &MapFile, above: &Inherited) -> Inherited {
        Inherited {
            approvers: self
                .approvers(file.approver.as_ref())
                .unwrap_or_else(|| above.approvers.clone()),
            confirmation: file
                .confirmation
                .as_ref()
                .map_or(above.confirmation, |at| at.value),
        }
    }

    pub(super) fn new_server(
        &self,
        name: &str,
        at: &At<ServerFile>,
        inherited: &Inherited,
    ) -> Server {
        let is_plain =
            |character: char| character.is_ascii_alphanumeric() || "_-.".contains(character);
        if name.is_empty()
            || !name.chars().all(is_plain)
            || name.contains("__")
            || name.ends_with('_')
        {
            let advice = "use letters, digits, `-` and `.`, with single `_` between them";
            self.error(at, format!("`{name}` cannot be a server's name"), advice);
        }
        let scope = at
            .value
            .scope
            .as_ref()
            .map(|scope| self.scope(scope, Verdict::Deny));
        self.server(name, at, self.connection(name, at), scope, inherited)
    }

    pub(super) fn server(
        &self,
        name: &str,
        at: &At<ServerFile>,
        connection: Connection,
        scope: Option<Scope>,
        inherited: &Inherited,
    ) -> Server {
        let file = &at.value;
        let mut server = Server {
            name: name.into(),
            level: self.source.level,
            origin: self.origin(at),
            connection,
            sandbox: file.sandbox.unwrap_or(!file.embedded),
            reach: self
                .hosts(file.reach.as_deref().unwrap_or_default())
                .into_iter()
                .map(|(text, _)| text)
                .collect(),
            may_request: MayRequest::of(
                file.may_request
                    .as_deref()
                    .unwrap_or(&[Request::Elicitation]),
            ),
            confirmation: file.confirmation.unwrap_or(inherited.confirmation),
            credential: file.credential,
            rank: self.rank,
            scopes: scope.map(Arc::new).into_iter().collect(),
            hidden: file.hidden.clone(),
            resources: vec![file.resources.clone().unwrap_or_default()],
            prompts: vec![file.prompts.clone().unwrap_or_default()],
            dialect: file.dialect,
            rows: BTreeMap::new(),
            drives_screen: file.drives_screen,
            paths: Vec::new(),
            hosts: Vec::new(),
        };
        let approvers = self
            .approvers(file.approver.as_ref())
            .unwrap_or_else(|| inherited.approvers.clone());
        let row = |(tool, row): (&String, _)| {
            (
                tool.clone(),
                Arc::new(self.row(tool, row, &server, file, &approvers)),
            )
        };
        server.rows = file.tools.iter().map(row).collect();
        server.paths = server.gather(|scope| scope.paths.clone());
        server.hosts = server.gather(|scope| {
            Some(
                scope
                    .hosts
                    .as_ref()?
                    .iter()
                    .map(|host| host.0.clone())
                    .collect(),
            )
        });
        server
    }

    pub(super) fn connection(&self, name: &str, at: &At<ServerFile>) -> Connection {
        let file = &at.value;
        if file.embedded {
            if file.says_how_to_proxy() || file.sandbox.is_some() || file.reach.is_some() {
                let cause = format!(
                    "the server `{name}` is embedded, so byleave neither starts nor confines it"
                );
                let advice = "remove `command`, `args`, `env`, `cwd`, `url`, `headers`, `oauth`, \
                              `sandbox` and `reach`, or remove `embedded`";
                self.error(at, cause, advice);
            }
            return Connection::Embedded;
        }
        if let Some(url) = &file.url {
            if file.says_how_to_launch() {
                let cause = format!(
                    "the server `{name}` has a `url`, and also `command`, `args`, `env` or `cwd`"
                );
                self.error(at, cause, "keep one way to reach it");
            }
            self.check_url(at, url);
            let headers = file.headers.clone().unwrap_or_default();
            return Connection::Url {
                url: url.clone(),
                headers,
                oauth: file.oauth.clone(),
            };
        }
        if file.command.as_deref().is_none_or(str::is_empty) {
            self.error(
                at,
                format!("the server `{name}` has no `command` and no `url`"),
                "add one of them",
            );
        } else if file.headers.is_some() || file.oauth.is_some() {
            let cause =
                format!("the server `{name}` has a `command`, and also `headers` or `oauth`");
            self.error(at, cause, "those belong with `url`; a command takes `env`");
        }
        let env = file
            .env
            .iter()
            .flatten()
            .map(|(name, value)| (name.clone(), self.dirs.expand_home(value)));
        Connection::Command {
            command: self.program(file.command.as_deref().unwrap_or_default()),
            args: file
                .args
                .iter()
                .flatten()
                .map(|argument| self.argument(argument))
                .collect(),
            env: env.collect(),
            cwd: file.cwd.as_deref().map(|cwd| self.path(cwd)),
        }
    }

    /// A bare name is looked up in `PATH` later. A path starts from the file's folder.
    pub(super) fn program(&self, command: &str) -> String {
        if command.contains(std::path::is_separator) && !command.starts_with("${") {
            return self.path(command).to_string_lossy().into();
        }
        command.into()
    }

    /// Only what is plainly a relative path is taken for one.
    fn argument(&self, text: &str) -> String {
        match text.split_once('/').map_or(text, |(first, _)| first) {
            "." | ".." if !text.contains(' ') => self.path(text).to_string_lossy().into(),
            _ => self.dirs.expand_home(text),
        }
    }

    pub(super) fn check_url<T>(&self, at: &At<T>, url: &str) {
        let is_web = url::Url::parse(url).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
        if !is_web && !url.contains("${") {
            self.error(
                at,
                "`url` is not an HTTP or HTTPS address",
                "write one like https://example.com/mcp",
            );
        }
    }
}

/// Leaves out the connection, which may hold a secret.
impl std::fmt::Debug for Server {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter
            .debug_struct("Server")
            .field("name", &self.name)
            .finish_non_exhaustive()
    }
}

//! Who runs a server's tools and how they are reached, and the keys of a map that say so.

use std::collections::BTreeMap;
use std::path::{PathBuf, is_separator};

use url::Url;

use super::PROJECT;
use super::file::ServerFile;
use super::reader::Reader;
use super::values::Spanned;
use crate::kinds::sql::Database;
use crate::settings::ServerOAuth;

/// Who runs a server's tools. In these values `~` and `${project}` are already expanded, but no
/// other `${…}` is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Connection {
    /// An MCP server that byleave starts, and talks to over its standard streams.
    Command {
        command: String,
        args: Vec<String>,
        env: BTreeMap<String, String>,
        cwd: Option<PathBuf>,
    },
    /// An MCP server that byleave reaches over HTTP.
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

impl ServerFile {
    /// The database that `dialect` names. Without that key, a URL in the launch can still show that
    /// it is one whose SQL byleave does not know.
    pub(super) fn database(&self) -> Option<Database> {
        if self.dialect.is_some() {
            return self.dialect;
        }

        let arguments = self.args.iter().flatten();
        let variables = self.env.iter().flat_map(BTreeMap::values);
        let mut texts = arguments.chain(variables);

        if texts.any(|text| Database::is_other_named_in(text)) {
            return Some(Database::Other);
        }
        None
    }

    /// Whether it has any key that goes into a [`Connection`].
    pub(super) fn says_how_to_connect(&self) -> bool {
        self.embedded || self.has_command_keys() || self.has_url_keys()
    }

    fn has_command_keys(&self) -> bool {
        self.command.is_some() || self.args.is_some() || self.env.is_some() || self.cwd.is_some()
    }

    fn has_url_keys(&self) -> bool {
        self.url.is_some() || self.headers.is_some() || self.oauth.is_some()
    }
}

impl Reader<'_> {
    pub(super) fn connection(&self, name: &str, table: &Spanned<ServerFile>) -> Connection {
        if table.value.embedded {
            return self.embedded_connection(name, table);
        }

        match &table.value.url {
            Some(url) => self.url_connection(name, table, url),
            None => self.command_connection(name, table),
        }
    }

    /// A bare name is looked up in `PATH` later. A path starts from the file's folder.
    pub(super) fn program(&self, command: &str) -> String {
        if command.contains(is_separator) && !command.starts_with("${") {
            self.path(command).to_string_lossy().into()
        } else {
            command.into()
        }
    }

    /// A URL with a `${…}` in it can be checked only once that is expanded.
    pub(super) fn check_url<T>(&self, at: &Spanned<T>, url: &str) {
        let is_web = Url::parse(url).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));

        if !is_web && !url.contains("${") {
            let cause = "`url` is not an HTTP or HTTPS address";
            self.error(at, cause, "write one like https://example.com/mcp");
        }
    }

    fn embedded_connection(&self, name: &str, table: &Spanned<ServerFile>) -> Connection {
        let file = &table.value;
        let has_sandbox_keys =
            file.sandbox.is_some() || file.reach.is_some() || file.reads.is_some();

        if file.has_command_keys() || file.has_url_keys() || has_sandbox_keys {
            let cause = format!(
                "the server `{name}` is embedded, so byleave neither starts nor confines it"
            );
            let advice = "remove `command`, `args`, `env`, `cwd`, `url`, `headers`, `oauth`, \
                          `sandbox`, `reach` and `reads`, or remove `embedded`";
            self.error(table, cause, advice);
        }
        Connection::Embedded
    }

    fn url_connection(&self, name: &str, table: &Spanned<ServerFile>, url: &str) -> Connection {
        let file = &table.value;

        if file.has_command_keys() {
            let cause = format!(
                "the server `{name}` has a `url`, and also `command`, `args`, `env` or `cwd`"
            );
            self.error(table, cause, "keep one way to reach it");
        }
        self.check_url(table, url);

        let mut headers = file.headers.iter().flat_map(BTreeMap::values);
        if url.contains(PROJECT) || headers.any(|value| value.contains(PROJECT)) {
            let cause =
                format!("the server `{name}` is remote, so `{PROJECT}` means nothing to it");
            self.error(
                table,
                cause,
                "use it only with `command`, or in `scope.paths`",
            );
        }

        Connection::Url {
            url: url.into(),
            headers: file.headers.clone().unwrap_or_default(),
            oauth: file.oauth.clone(),
        }
    }

    fn command_connection(&self, name: &str, table: &Spanned<ServerFile>) -> Connection {
        let file = &table.value;
        let command = file.command.as_deref().unwrap_or("");

        if command.is_empty() {
            let cause = format!("the server `{name}` has no `command` and no `url`");
            self.error(table, cause, "add one of them");
        } else if file.has_url_keys() {
            let cause =
                format!("the server `{name}` has a `command`, and also `headers` or `oauth`");
            self.error(
                table,
                cause,
                "those belong with `url`; a command takes `env`",
            );
        }

        let mut env = BTreeMap::new();
        for (variable, value) in file.env.iter().flatten() {
            let value = self.with_project(&self.dirs.expand_home(value));
            env.insert(variable.clone(), value);
        }

        let arguments = file.args.iter().flatten();
        Connection::Command {
            command: self.program(&self.with_project(command)),
            args: arguments.map(|argument| self.argument(argument)).collect(),
            env,
            cwd: file
                .cwd
                .as_deref()
                .map(|cwd| self.path(&self.with_project(cwd))),
        }
    }

    /// Only an argument that is plainly a relative path is made absolute.
    fn argument(&self, text: &str) -> String {
        let text = &self.with_project(text);
        let starts_with_dots = matches!(text.split('/').next(), Some("." | ".."));

        if starts_with_dots && !text.contains(' ') {
            self.path(text).to_string_lossy().into()
        } else {
            self.dirs.expand_home(text)
        }
    }
}

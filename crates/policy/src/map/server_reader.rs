//! Reads the table that defines a server into a [`Server`].

use std::collections::BTreeMap;
use std::sync::Arc;

use super::file::{MapFile, ServerFile};
use super::reader::Reader;
use super::values::Spanned;
use super::words::ClientFeature;
use super::{Confirmation, Connection, MayRequest, Scope, Server, Work};
use crate::Verdict;

const DEFAULT_MAY_REQUEST: &[ClientFeature] = &[ClientFeature::Elicitation];

/// What a server takes from the top of its own file, or of a higher one.
#[derive(Clone, Default)]
pub(super) struct Inherited {
    pub approvers: Vec<String>,
    pub confirmation: Confirmation,
}

impl Reader<'_> {
    /// The keys at the top of this file, with those of `higher` files for the ones it leaves out.
    pub(super) fn inherited(&self, file: &MapFile, higher: &Inherited) -> Inherited {
        let mut inherited = higher.clone();

        if let Some(approvers) = self.approvers(file.approver.as_ref()) {
            inherited.approvers = approvers;
        }
        if let Some(confirmation) = &file.confirmation {
            inherited.confirmation = confirmation.value;
        }
        inherited
    }

    /// A server that no higher file defines.
    pub(super) fn new_server(
        &self,
        name: &str,
        table: &Spanned<ServerFile>,
        inherited: &Inherited,
    ) -> Server {
        if !is_server_name(name) {
            let advice = "use letters, digits, `-` and `.`, with single `_` between them";
            self.error(table, format!("`{name}` cannot be a server's name"), advice);
        }

        self.refuse_work_keys(name, &table.value);

        let connection = self.connection(name, table);
        let written_scope = table.value.scope.as_ref();
        let scope = written_scope.map(|scope| self.scope(scope, Verdict::Deny));
        self.server(name, table, connection, scope, inherited)
    }

    /// Reads all the keys but those of the connection and the scope.
    pub(super) fn server(
        &self,
        name: &str,
        table: &Spanned<ServerFile>,
        connection: Connection,
        scope: Option<Scope>,
        inherited: &Inherited,
    ) -> Server {
        let file = &table.value;
        let reach = self.hosts(file.reach.as_deref().unwrap_or(&[]));
        let features = file.may_request.as_deref().unwrap_or(DEFAULT_MAY_REQUEST);

        let mut server = Server {
            name: name.into(),
            level: self.source.level,
            origin: self.origin(table),
            connection,
            sandbox: file.sandbox.unwrap_or(!file.embedded),
            reach: reach.into_iter().map(|(text, _)| text).collect(),
            reads: self.scope_paths(file.reads.as_deref().unwrap_or(&[])),
            unconfined: Vec::new(),
            may_request: MayRequest::of(features),
            confirmation: file.confirmation.unwrap_or(inherited.confirmation),
            credential: file.credential,
            rank: self.rank,
            works: vec![Work::Ask],
            lacks_project: file.launches_in_project() && self.project_for_launch().is_none(),
            names_project: file.names_project(),
            scopes: Vec::from_iter(scope.map(Arc::new)),
            hidden: file.hidden.clone(),
            resources: vec![file.resources.clone().unwrap_or_default()],
            prompts: vec![file.prompts.clone().unwrap_or_default()],
            dialect: file.database(),
            rows: BTreeMap::new(),
            drives_screen: file.drives_screen,
            paths: Vec::new(),
            hosts: Vec::new(),
        };

        let own_approvers = self.approvers(file.approver.as_ref());
        let approvers = own_approvers.as_ref().unwrap_or(&inherited.approvers);
        for (tool, row_table) in &file.tools {
            let row = self.row(tool, row_table, &server, file, approvers);
            server.rows.insert(tool.clone(), Arc::new(row));
        }

        server.paths = widest_bounds(&server, |scope| scope.paths.clone());
        server.hosts = widest_bounds(&server, Scope::host_texts);
        server
    }
}

/// `__` separates a server's name from a tool's, so the name can neither hold it nor run into it.
fn is_server_name(name: &str) -> bool {
    let is_allowed =
        |character: char| character.is_ascii_alphanumeric() || "_-.".contains(character);

    !name.is_empty() && name.chars().all(is_allowed) && !name.contains("__") && !name.ends_with('_')
}

/// The entries of one scope key: those of the server's scope, or else those of all its rows.
fn widest_bounds<T: PartialEq>(server: &Server, key: impl Fn(&Scope) -> Option<Vec<T>>) -> Vec<T> {
    if let Some(own) = server.scopes.iter().find_map(|scope| key(scope)) {
        return own;
    }

    let mut entries = Vec::new();
    for scope in server.rows.values().flat_map(|row| &row.scopes) {
        for entry in key(scope).unwrap_or_default() {
            if !entries.contains(&entry) {
                entries.push(entry);
            }
        }
    }
    entries
}

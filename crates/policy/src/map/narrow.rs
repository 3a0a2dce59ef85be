//! What a lower level may do to a higher level's server, which is to narrow it.
//!
//! A key that would widen the server is ignored, and `byleave check` reports it.

use std::path::Path;
use std::sync::Arc;

use super::file::{RowFile, ServerFile};
use super::reader::Reader;
use super::values::Spanned;
use super::{MayRequest, Row, Server};
use crate::{Effect, Verdict};

impl Reader<'_> {
    /// Narrows a server that a higher file defines by this file's table for it.
    pub(super) fn narrow_server(&self, server: &mut Server, table: &Spanned<ServerFile>) {
        let file = &table.value;
        let higher_file = Arc::clone(&server.origin.file);

        if file.says_how_to_connect() && self.connection(&server.name, table) != server.connection {
            let cause = format!(
                "the server `{}` is defined at {}, and cannot be launched differently",
                server.name, server.origin
            );
            let advice = "keep only what narrows it, or give this server another name";
            self.error(table, cause, advice);
        }

        for key in widening_server_keys(server, file) {
            self.ignore(table, &format!("this `{key}`"), &higher_file);
        }

        let wanted_reads = self.scope_paths(file.reads.as_deref().unwrap_or(&[]));
        if wanted_reads.iter().any(|path| !server.reads.contains(path)) {
            self.ignore(table, "this `reads`", &higher_file);
        }
        if file.reads.is_some() {
            server.reads.retain(|path| wanted_reads.contains(path));
        }

        self.narrow_work(server, file, &higher_file);
        self.narrow_server_keys(server, file);
        self.narrow_rows(server, table, &higher_file);
    }

    fn narrow_server_keys(&self, server: &mut Server, file: &ServerFile) {
        if let Some(features) = &file.may_request {
            server.may_request = server.may_request.intersection(MayRequest::of(features));
        }
        if let Some(hosts) = &file.reach {
            let is_kept = |host: &String| hosts.iter().any(|kept| kept.value == *host);
            server.reach.retain(is_kept);
        }
        if let Some(confirmation) = file.confirmation {
            server.confirmation = server.confirmation.max(confirmation);
        }
        if file.sandbox == Some(true) && server.is_proxied() {
            server.sandbox = true;
        }

        server.names_project |= file.names_project();
        server.drives_screen |= file.drives_screen;
        server.hidden.extend_from_slice(&file.hidden);

        if let Some(patterns) = &file.resources {
            server.resources.push(patterns.clone());
        }
        if let Some(patterns) = &file.prompts {
            server.prompts.push(patterns.clone());
        }
        self.add_inner_scope(file.scope.as_ref(), &mut server.scopes);
    }

    fn narrow_rows(&self, server: &mut Server, table: &Spanned<ServerFile>, higher_file: &Path) {
        let row_tables = &table.value.tools;
        let for_every_row = Spanned {
            offset: table.offset,
            value: table.value.row_defaults(),
        };

        for (name, row) in &mut server.rows {
            let row = Arc::make_mut(row);
            self.narrow_row(row, &for_every_row, higher_file);
            if let Some(row_table) = row_tables.get(name) {
                self.narrow_row(row, row_table, higher_file);
            }
        }

        for (name, row_table) in row_tables {
            if !server.rows.contains_key(name) {
                self.ignore(row_table, &format!("the new row `{name}`"), higher_file);
            }
        }
    }

    fn narrow_row(&self, row: &mut Row, table: &Spanned<RowFile>, higher_file: &Path) {
        let file = &table.value;
        for key in self.widening_row_keys(row, file) {
            self.ignore(table, &format!("this `{key}`"), higher_file);
        }

        if let Some(effect) = file.effect
            && effect != Effect::Read
        {
            row.effects.insert(effect);
        }
        row.effect_when.extend(self.effect_when(file));

        if let Some(mode) = &file.mode
            && mode.value != Verdict::Allow
        {
            row.modes.push((mode.value, self.origin(mode)));
        }
        row.drafted |= file.drafted;
        self.add_inner_scope(file.scope.as_ref(), &mut row.scopes);

        if let Some(wanted) = self.approvers(file.approver.as_ref()) {
            row.approvers = fewer_approvers(&row.approvers, &wanted);
        }
        if let Some(timeout) = file.timeout
            && !timeout.0.is_zero()
        {
            row.timeout = row.timeout.min(timeout.0);
        }
        if let Some(rate) = file.rate {
            row.rate = row.rate.within(rate);
        }
        if file.idempotent == Some(false) {
            row.idempotent = false;
        }
    }

    fn widening_row_keys(&self, row: &Row, file: &RowFile) -> Vec<&'static str> {
        let allows = file.mode.as_ref().map(|mode| mode.value) == Some(Verdict::Allow);

        let approvers = self.approvers(file.approver.as_ref()).unwrap_or_default();
        let adds_approver = approvers.iter().any(|name| !row.approvers.contains(name));

        let arguments = self.selectors(file.arguments.iter().flatten());
        let adds_argument = arguments.iter().any(|kind| !row.arguments.contains(kind));

        keys_where([
            ("mode", allows),
            ("approver", adds_approver),
            ("arguments", adds_argument),
            (
                "idempotent",
                file.idempotent == Some(true) && !row.idempotent,
            ),
            ("capability", changes(&file.capability, &row.capability)),
            ("results", file.results.is_some()),
            ("relative_to", file.relative_to.is_some()),
            ("log", file.log.is_some()),
            ("force", !file.force.is_empty()),
            ("guard", file.guard.is_some()),
            ("undo", file.undo.is_some()),
        ])
    }
}

impl ServerFile {
    /// The keys of a server's table that stand for the same key in each of its rows.
    fn row_defaults(&self) -> RowFile {
        RowFile {
            mode: self.mode.clone(),
            scope: self.scope.clone(),
            relative_to: self.relative_to.clone(),
            approver: self.approver.clone(),
            capability: self.capability.clone(),
            log: self.log.clone(),
            timeout: self.timeout,
            idempotent: self.idempotent,
            rate: self.rate,
            ..RowFile::default()
        }
    }
}

/// Those of `approvers` whom `wanted` names too. If it names none of them, they all stay.
pub(crate) fn fewer_approvers(approvers: &[String], wanted: &[String]) -> Vec<String> {
    let mut kept = approvers.to_vec();

    if approvers.iter().any(|name| wanted.contains(name)) {
        kept.retain(|name| wanted.contains(name));
    }
    kept
}

fn widening_server_keys(server: &Server, file: &ServerFile) -> Vec<&'static str> {
    let mut hosts = file.reach.iter().flatten();
    let adds_host = hosts.any(|host| !server.reach.contains(&host.value));

    let wanted = file.may_request.as_deref().map(MayRequest::of);
    let adds_feature =
        wanted.is_some_and(|wanted| wanted.intersection(server.may_request) != wanted);

    let is_more_lenient = |wanted| wanted < server.confirmation;

    keys_where([
        ("sandbox", file.sandbox == Some(false) && server.sandbox),
        ("reach", adds_host),
        ("may_request", adds_feature),
        (
            "confirmation",
            file.confirmation.is_some_and(is_more_lenient),
        ),
        ("dialect", changes(&file.dialect, &server.dialect)),
        ("credential", changes(&file.credential, &server.credential)),
    ])
}

/// Whether a key is written, and with another value than it has.
fn changes<T: PartialEq>(written: &Option<T>, current: &Option<T>) -> bool {
    written.is_some() && written != current
}

fn keys_where(keys: impl IntoIterator<Item = (&'static str, bool)>) -> Vec<&'static str> {
    let widening = keys.into_iter().filter(|(_, widens)| *widens);
    widening.map(|(key, _)| key).collect()
}

//! Whether all that a call reaches is inside every scope of its row.

use std::path::Path;

use super::analysis::{CallAnalysis, File};
use super::{LayerCall, allow};
use crate::map::{Kind, RelativeTo, Scope, SqlAccess};
use crate::{Cause, Reason, Verdict};

/// Objects to each value that is outside a scope, with the verdict that the scope gives those.
pub(super) fn check(call: LayerCall, analysis: &CallAnalysis, objections: &mut Vec<Reason>) {
    let row = &call.tool.row;

    for scope in &row.scopes {
        let mut outside = Vec::new();
        find_paths_outside(call, scope, analysis, &mut outside);
        find_hosts_outside(scope, analysis, &mut outside);
        find_recipients_outside(scope, analysis, &mut outside);
        find_sql_outside(scope, analysis, &mut outside);
        find_collections_outside(scope, analysis, &mut outside);

        for cause in outside {
            objections.push(Reason::new(scope.outside, cause).at(&scope.origin));
        }
    }

    if !row.bounds(Kind::Path) {
        check_unbounded_files(call, analysis, objections);
    }
    if analysis.has_unbounded_address(call) {
        check_unbounded_addresses(call, analysis, objections);
    }
}

/// With no `paths` to bound it, every file is outside. Only a shell line can name a file then.
fn check_unbounded_files(call: LayerCall, analysis: &CallAnalysis, objections: &mut Vec<Reason>) {
    let row = &call.tool.row;
    let verdict = match row.scopes.last() {
        Some(innermost) => innermost.outside,
        None => Verdict::Deny,
    };

    for file in analysis.used_files() {
        for path in file.reached() {
            let cause = Cause::NoPathsInScope(file.quote(path));
            objections.push(Reason::new(verdict, cause).at(&row.origin));
        }
    }
}

/// With no `hosts` to bound it, a private address asks unless an allow rule names it.
fn check_unbounded_addresses(
    call: LayerCall,
    analysis: &CallAnalysis,
    objections: &mut Vec<Reason>,
) {
    for address in &analysis.addresses {
        if address.value.is_private() && !allow::names_address(call, &address.value) {
            objections.push(Reason::ask(Cause::PrivateAddress(address.quote())));
        }
    }
}

fn find_paths_outside(
    call: LayerCall,
    scope: &Scope,
    analysis: &CallAnalysis,
    outside: &mut Vec<Cause>,
) {
    let Some(written_roots) = &scope.paths else {
        return;
    };
    if analysis.files.is_empty() {
        return;
    }

    let roots = scope.roots(call.project, call.facts).unwrap_or_default();
    let is_inside = |file: &File, path: &Path| {
        roots.iter().any(|root| path.starts_with(root))
            || (scope.extends_to_allowed_paths && allow::names_path(call, analysis, file, path))
    };

    for file in analysis.used_files() {
        if file.is_exempt_from_scope {
            continue;
        }
        let Some(path) = file.reached().find(|path| !is_inside(file, path)) else {
            continue;
        };

        let may_be_relative = match &call.tool.row.relative_to {
            RelativeTo::Either { working } => path.starts_with(working),
            _ => false,
        };
        let shown_roots = written_roots.iter().map(|root| root.display().to_string());
        outside.push(Cause::PathOutsideScope {
            path: file.quote(path),
            roots: shown_roots.collect(),
            may_be_relative,
        });
    }
}

fn find_hosts_outside(scope: &Scope, analysis: &CallAnalysis, outside: &mut Vec<Cause>) {
    let Some(hosts) = &scope.hosts else {
        return;
    };

    for address in &analysis.addresses {
        if !hosts.iter().any(|(_, host)| host.covers(&address.value)) {
            outside.push(Cause::HostOutsideScope(address.quote()));
        }
    }
}

fn find_recipients_outside(scope: &Scope, analysis: &CallAnalysis, outside: &mut Vec<Cause>) {
    let Some(patterns) = &scope.recipients else {
        return;
    };

    for recipient in &analysis.recipients {
        let mut listed = patterns.iter();
        if !listed.any(|(_, pattern)| pattern.covers(&recipient.value)) {
            outside.push(Cause::RecipientOutsideScope(recipient.quote()));
        }
    }
}

fn find_sql_outside(scope: &Scope, analysis: &CallAnalysis, outside: &mut Vec<Cause>) {
    for (dialect, statements) in &analysis.statements {
        if statements.value.writes && scope.sql == Some(SqlAccess::Read) {
            outside.push(Cause::SqlWritesInReadScope);
        }

        let Some(listed) = &scope.tables else {
            continue;
        };
        for table in &statements.value.tables {
            if !listed
                .iter()
                .any(|name| table.is_covered_by(name, *dialect))
            {
                outside.push(Cause::TableUnavailable(statements.logging.quote(table)));
            }
        }
    }
}

fn find_collections_outside(scope: &Scope, analysis: &CallAnalysis, outside: &mut Vec<Cause>) {
    for collection in analysis.texts_of(Kind::Collection) {
        // A blank name counts as an omitted one, which already asks.
        let is_blank = collection.value.trim().is_empty();

        if !is_blank && !scope.has_collection(&collection.value) {
            outside.push(Cause::CollectionUnavailable(collection.quote()));
        }
    }
}

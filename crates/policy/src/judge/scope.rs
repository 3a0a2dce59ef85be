//! Whether all that a call reaches is inside every scope of its row.

use std::path::{Path, PathBuf};

use super::survey::{File, Survey, shown};
use super::{Case, rules};
use crate::kinds::shell::Access;
use crate::map::{Kind, RelativeTo, Scope, SqlAccess, real_paths};
use crate::text::{joined, quoted};
use crate::{Reason, Verdict};

pub(super) fn object(case: Case, survey: &Survey, objections: &mut Vec<Reason>) {
    let row = &case.tool.row;
    for scope in &row.scopes {
        let outside = paths_outside(case, scope, survey)
            .into_iter()
            .chain(others_outside(scope, survey));
        objections.extend(outside.map(|text| Reason::new(scope.outside, text).at(&scope.origin)));
    }
    // Only a shell line can touch files with no `paths` to bound it.
    if !row.scopes.iter().any(|scope| scope.bounds(Kind::Path)) {
        let outside = row
            .scopes
            .last()
            .map_or(Verdict::Deny, |scope| scope.outside);
        let text = |path| format!("{} is outside the scope, which has no `paths`", shown(path));
        objections.extend(
            scoped(survey)
                .flat_map(File::reached)
                .map(|it| Reason::new(outside, text(it)).at(&row.origin)),
        );
    }
    if survey.leaves_every_scope(case) {
        let private = survey
            .addresses
            .iter()
            .filter(|it| it.is_private() && !rules::allows_address(case, it));
        objections.extend(
            private.map(|address| {
                Reason::new(Verdict::Ask, format!("`{address}` is a private address"))
            }),
        );
    }
}

/// The one sentence for a collection that is out of scope, hidden or beyond a role, so that none can be told apart.
pub(super) fn unavailable(collection: &str) -> String {
    format!("the collection {} is not available", quoted(collection))
}

fn scoped<'a>(survey: &'a Survey) -> impl Iterator<Item = &'a File<'a>> {
    survey
        .files
        .iter()
        .filter(|file| file.access != Access::Mention)
}

fn paths_outside(case: Case, scope: &Scope, survey: &Survey) -> Vec<String> {
    let Some(paths) = scope.paths.as_ref().filter(|_| !survey.files.is_empty()) else {
        return Vec::new();
    };
    let roots: Vec<PathBuf> = paths
        .iter()
        .flat_map(|root| real_paths(root, case.facts))
        .collect();
    let is_inside = |file: &File, path: &Path| {
        roots.iter().any(|root| path.starts_with(root))
            || (scope.stretches && rules::allows_path(case, file, path))
    };
    let sentence = |path: &Path| {
        let hint = match &case.tool.row.relative_to {
            RelativeTo::Either { working } if path.starts_with(working) => {
                "; if it was relative or had a `~`, give it in full"
            }
            _ => "",
        };
        format!(
            "{} is outside the scope {}{hint}",
            shown(path),
            joined(paths.iter().map(|it| shown(it)), ", ")
        )
    };
    scoped(survey)
        .filter_map(|file| file.reached().find(|path| !is_inside(file, path)))
        .map(sentence)
        .collect()
}

fn others_outside(scope: &Scope, survey: &Survey) -> Vec<String> {
    let mut outside = Vec::new();
    if let Some(hosts) = &scope.hosts {
        let unlisted = survey
            .addresses
            .iter()
            .filter(|address| !hosts.iter().any(|(_, host)| host.covers(address)));
        outside.extend(
            unlisted.map(|address| format!("`{address}` is not among the hosts of the scope")),
        );
    }
    if let Some(listed) = &scope.recipients {
        let unlisted = survey
            .recipients
            .iter()
            .filter(|recipient| !listed.iter().any(|(_, it)| it.covers(recipient)));
        outside.extend(unlisted.map(|it| {
            format!(
                "{} is not among the recipients of the scope",
                quoted(&it.to_string())
            )
        }));
    }
    for (dialect, analysis) in &survey.statements {
        if analysis.writes && scope.sql == Some(SqlAccess::Read) {
            outside.push("the SQL changes something, and the scope allows only reading".into());
        }
        if let Some(listed) = &scope.tables {
            let unlisted = analysis
                .tables
                .iter()
                .filter(|table| !listed.iter().any(|it| table.is_covered_by(it, *dialect)));
            outside.extend(unlisted.map(|table| unavailable_table(&table.to_string())));
        }
    }
    let named = survey
        .texts_of(Kind::Collection)
        .filter(|name| !name.trim().is_empty());
    outside.extend(
        named
            .filter(|name| !scope.has_collection(name))
            .map(unavailable),
    );
    outside
}

pub(super) fn unavailable_table(table: &str) -> String {
    format!(
        "the table {} is not among the tables of the scope",
        quoted(table)
    )
}

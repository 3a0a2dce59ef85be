//! Whether this caller may do what the arguments turn out to do.

use std::collections::BTreeSet;

use byleave_wire::Json;

use super::LayerCall;
use super::analysis::CallAnalysis;
use crate::access::grants;
use crate::kinds::sql;
use crate::map::Kind;
use crate::text::{alike, is_mentioned};
use crate::{Cause, Effect, Reason};

/// Checks the call against the connection's narrowing, the caller's roles and what is hidden.
pub(super) fn check(call: LayerCall, analysis: &CallAnalysis, objections: &mut Vec<Reason>) {
    check_readonly(call, analysis, objections);
    check_collections(call, analysis, objections);
    check_properties(call, analysis, objections);
}

/// Checks that the agent has the grant for each effect, in each collection that the call names.
/// Returns the capabilities that it lacks.
pub(super) fn check_grants(
    call: LayerCall,
    analysis: &CallAnalysis,
    objections: &mut Vec<Reason>,
) -> Vec<String> {
    let tool = call.tool;
    let mut missing = Vec::new();
    let Some(grants) = grants(call.caller, &tool.server_config) else {
        return missing;
    };

    let effects = analysis.effects.iter();
    let needed: BTreeSet<&str> = effects
        .map(|effect| tool.row.capability_for(*effect))
        .collect();

    for name in needed {
        let capability = format!("{}:{name}", tool.server);

        let mut uncovered = None;
        if grants.limit_collections(&tool.server) {
            let mut collections = analysis.texts_of(Kind::Collection);
            uncovered = collections.find(|name| !grants.cover(&capability, Some(&name.value)));
        }
        if uncovered.is_none() && grants.cover(&capability, None) {
            continue;
        }

        objections.push(Reason::deny(Cause::MissingGrant {
            agent: call.caller.agent.clone(),
            capability: capability.clone(),
            collection: uncovered.map(|name| name.quote()),
        }));
        missing.push(capability);
    }
    missing
}

fn check_readonly(call: LayerCall, analysis: &CallAnalysis, objections: &mut Vec<Reason>) {
    if !call.caller.narrowing.readonly {
        return;
    }

    let mut effects = analysis.worst_effects().into_iter();
    if let Some(change) = effects.find(|effect| *effect != Effect::Read) {
        objections.push(Reason::deny(Cause::ChangeOnReadonly(change)));
    }
}

/// Denies collections and tables that are hidden, or beyond the caller's roles.
fn check_collections(call: LayerCall, analysis: &CallAnalysis, objections: &mut Vec<Reason>) {
    let row = &call.tool.row;
    let server = &call.tool.server_config;

    // The reason points at the scope, so that it reads the same as for a collection outside it.
    let origin = match row
        .scopes
        .iter()
        .find(|scope| scope.bounds(Kind::Collection))
    {
        Some(scope) => &scope.origin,
        None => &row.origin,
    };

    for collection in analysis.texts_of(Kind::Collection) {
        let name = &collection.value;
        let is_in_a_role = call.layer.roles_include(call.caller, Some(call.tool), name);

        if server.hides(name) || !is_in_a_role {
            let cause = Cause::CollectionUnavailable(collection.quote());
            objections.push(Reason::deny(cause).at(origin));
        }
    }

    for (_, statements) in &analysis.statements {
        for table in &statements.value.tables {
            if server.hides(&table.to_string()) {
                let cause = Cause::TableUnavailable(statements.logging.quote(table));
                objections.push(Reason::deny(cause).at(origin));
            }
        }
    }
}

/// Denies a call that sets, filters on or sorts by a hidden property. Any of those would reveal or
/// change it.
fn check_properties(call: LayerCall, analysis: &CallAnalysis, objections: &mut Vec<Reason>) {
    let named = analysis.texts_of(Kind::Collection);
    let collections: Vec<String> = named.map(|name| name.value.clone()).collect();
    let hidden = call
        .layer
        .hidden_properties(call.caller, Some(call.tool), &collections);

    if hidden.is_empty() {
        return;
    }

    for property in hidden {
        let mut queries = analysis.texts_of(Kind::Sql);
        let is_in_sql = queries.any(|sql| sql_names_property(&sql.value, property));

        if is_in_sql || json_names_property(call.arguments, property) {
            let property = property.to_owned();
            objections.push(Reason::deny(Cause::PropertyUnavailable { property }));
        }
    }

    let mut queries = analysis.texts_of(Kind::Sql);
    if queries.any(|sql| uses_hidden_columns_unnamed(call, &sql.value)) {
        objections.push(Reason::deny(Cause::HiddenColumnsUnnamed));
    }
}

/// Whether the SQL packs or renames the columns of a table in which some are hidden. A result is
/// filtered by its columns' names, so they would come through.
fn uses_hidden_columns_unnamed(call: LayerCall, text: &str) -> bool {
    let whole_rows = sql::whole_rows(text, call.tool.server_config.dialect);

    if whole_rows.of_any_table {
        return true;
    }

    whole_rows.tables.iter().any(|table| {
        let names = table.spellings();
        let hidden = call
            .layer
            .hidden_properties(call.caller, Some(call.tool), &names);

        !hidden.is_empty()
    })
}

fn sql_names_property(sql: &str, property: &str) -> bool {
    // In SQL a `-` is part of a name only when that name is quoted.
    is_mentioned(&sql.replace('-', " "), &property.replace('-', " "))
}

/// Whether any key or string within the value names the property.
fn json_names_property(value: &Json, property: &str) -> bool {
    if let Some(text) = value.as_str() {
        return text_names_property(&text, property);
    }

    for (key, member) in value.members() {
        if text_names_property(&key, property) || json_names_property(&member, property) {
            return true;
        }
    }
    value
        .items()
        .any(|item| json_names_property(&item, property))
}

/// Finds the property also in a list such as `name,-salary`, or a path such as `staff.salary`.
fn text_names_property(text: &str, property: &str) -> bool {
    let mut parts = text.split([',', '.']);
    parts.any(|part| alike(part.trim_matches([' ', '-', '+']), property))
}

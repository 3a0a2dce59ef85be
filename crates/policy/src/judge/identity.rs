//! Whether this caller may do what the arguments turn out to do.

use std::collections::BTreeSet;

use byleave_wire::Json;

use super::Case;
use super::scope::{unavailable, unavailable_table};
use super::survey::Survey;
use crate::access::grants;
use crate::map::Kind;
use crate::text::{alike, is_mentioned, quoted};
use crate::{Effect, Reason, Verdict};

pub(super) fn object(case: Case, survey: &Survey, objections: &mut Vec<Reason>) {
    let Case {
        layer,
        caller,
        tool,
        ..
    } = case;
    let deny = |text: String| Reason::new(Verdict::Deny, text);
    if let Some(effect) = survey
        .worst_effects()
        .find(|&effect| caller.narrowing.readonly && effect != Effect::Read)
    {
        objections.push(deny(format!(
            "it could {effect}, and this connection is readonly"
        )));
    }

    let collections: Vec<String> = survey
        .texts_of(Kind::Collection)
        .map(String::from)
        .collect();
    let scope = tool
        .row
        .scopes
        .iter()
        .find(|scope| scope.bounds(Kind::Collection));
    let origin = scope.map_or(&tool.row.origin, |scope| &scope.origin);
    let is_closed =
        |name: &&String| tool.home.hides(name) || !layer.roles_include(caller, Some(tool), name);
    objections.extend(
        collections
            .iter()
            .filter(is_closed)
            .map(|name| deny(unavailable(name)).at(origin)),
    );
    let tables = survey
        .statements
        .iter()
        .flat_map(|(_, analysis)| &analysis.tables)
        .map(ToString::to_string);
    objections.extend(
        tables
            .filter(|table| tool.home.hides(table))
            .map(|table| deny(unavailable_table(&table)).at(origin)),
    );

    let hidden = layer.hidden_properties(caller, Some(tool), &collections);
    let is_used = |property: &&str| {
        // In SQL a `-` is no part of a name, unless that is quoted.
        let is_in = |sql: &str| is_mentioned(&sql.replace('-', " "), &property.replace('-', " "));
        names_property(case.arguments, property) || survey.texts_of(Kind::Sql).any(is_in)
    };
    objections.extend(
        hidden
            .into_iter()
            .filter(is_used)
            .map(|it| deny(format!("the property `{it}` is not available"))),
    );
}

/// Whether a hidden property is set, filtered on or sorted by, any of which would reveal or change it.
fn names_property(value: &Json, property: &str) -> bool {
    let is_it = |text: &str| {
        text.split([',', '.'])
            .any(|part| alike(part.trim_matches([' ', '-', '+']), property))
    };
    value.as_str().is_some_and(|text| is_it(&text))
        || value
            .members()
            .any(|(key, member)| is_it(&key) || names_property(&member, property))
        || value.items().any(|item| names_property(&item, property))
}

/// A call needs the grant of each of its effects, for each collection that it names.
pub(super) fn missing_grants(
    case: Case,
    survey: &Survey,
    objections: &mut Vec<Reason>,
) -> Vec<String> {
    let (tool, mut missing) = (case.tool, Vec::new());
    let Some(grants) = grants(case.caller, &tool.home) else {
        return missing;
    };
    let agent = case.caller.agent.as_deref().unwrap_or("AGENT");
    let needed: BTreeSet<&str> = survey
        .effects
        .iter()
        .map(|&effect| tool.row.capability_for(effect))
        .collect();
    for capability in needed
        .into_iter()
        .map(|name| format!("{}:{name}", tool.server))
    {
        let lacking = survey
            .texts_of(Kind::Collection)
            .find(|name| !grants.cover(&capability, Some(name)));
        let (what, flag) = match lacking.filter(|_| grants.limit_collections(&tool.server)) {
            Some(name) => {
                // The agent chose the name, and a person may paste this line into a shell.
                let is_plain = name.len() < 100
                    && name
                        .chars()
                        .all(|it| it.is_alphanumeric() || "_-./".contains(it));
                (
                    format!(" for the collection {}", quoted(name)),
                    format!(" --collection {}", if is_plain { name } else { "NAME" }),
                )
            }
            None if grants.cover(&capability, None) => continue,
            None => Default::default(),
        };
        let fix = format!("byleave grant {agent} {capability}{flag}");
        let text = format!(
            "the agent has no grant `{capability}`{what}; a person can give it with `{fix}`"
        );
        objections.push(Reason::new(Verdict::Deny, text));
        missing.push(capability);
    }
    missing
}

//! Resources and completions: which server a URI belongs to, and what of an answer the caller may see.

use std::collections::{HashMap, HashSet};

use byleave_wire::mcp::META;
use byleave_wire::rpc::INTERNAL_ERROR;
use byleave_wire::{Catalog, Exchange, Json, Kind, MAX_MESSAGE_BYTES, Method, RpcError, object};
use futures_util::future::join_all;

use crate::catalog;
use crate::pipeline::{Call, Stop, Turn, Unfit};
use crate::view::View;

const MAX_PAGES: usize = 10_000;

pub fn is_exposed(turn: &Turn<'_>, server: &str, uri: &str) -> bool {
    turn.view
        .policy()
        .exposes_resource(&turn.view.caller, server, uri, &turn.facts())
}

/// Of the servers that expose a URI: the one that listed it, else one with a template for it, else the first.
pub fn server_of(turn: &Turn<'_>, uri: &str) -> Option<String> {
    let listed_by = turn.view.resource_servers.lock().get(uri).cloned();
    let best = exposing(turn, uri).min_by_key(|(server, pins)| {
        (
            listed_by.as_deref() != Some(server),
            !has_template_for(pins, uri),
        )
    });
    best.map(|(server, _)| server.to_owned())
}

/// Fetches the servers' lists if only they can tell whose a URI is. The caller may have listed long ago, or never.
pub async fn locate(turn: &Turn<'_>, uris: &[String]) -> Result<(), Stop> {
    let is_unclear = |uri: &String| {
        !turn.view.resource_servers.lock().contains_key(uri)
            && exposing(turn, uri).count() > 1
            && exposing(turn, uri)
                .filter(|(_, pins)| has_template_for(pins, uri))
                .count()
                != 1
    };
    // A list that fails leaves the choice to the order of the servers.
    if uris.iter().any(is_unclear)
        && let Err(Stop::Again) = list(&turn.errand(&Exchange::default())).await
    {
        return Err(Stop::Again);
    }
    Ok(())
}

fn exposing<'t>(turn: &'t Turn<'_>, uri: &str) -> impl Iterator<Item = (&'t str, &'t Catalog)> {
    turn.view.pins().filter(move |(server, pins)| {
        pins.capabilities.has("resources") && is_exposed(turn, server, uri)
    })
}

fn has_template_for(pins: &Catalog, uri: &str) -> bool {
    let mut forms = pins
        .resource_templates
        .iter()
        .filter_map(|template| template.get_str("uriTemplate"));
    forms.any(|form| uri.starts_with(form.split('{').next().unwrap_or_default()))
}

pub fn server_of_template(turn: &Turn<'_>, uri: &str) -> Option<String> {
    let is_it = |template: &Json| template.get_str("uriTemplate").as_deref() == Some(uri);
    let exposes = |server: &str| {
        turn.view
            .policy()
            .exposes_template(&turn.view.caller, server, uri)
    };
    let declaring = turn
        .view
        .pins()
        .find(|(server, pins)| pins.resource_templates.iter().any(is_it) && exposes(server));
    declaring
        .map(|(server, _)| server.to_owned())
        .or_else(|| server_of(turn, uri))
}

/// Whether some argument is a hidden collection's name. Prose that only mentions one is not.
pub fn names_hidden(view: &View, call: &Call) -> bool {
    let mut found = false;
    let looked = call.arguments.map_strings(|string| {
        let text = string
            .as_str()
            .filter(|text| !text.trim().contains(char::is_whitespace))?;
        found |= view
            .policy()
            .redact_hidden(&view.caller, &call.server, &text)
            != text;
        None
    });
    found || looked.is_err()
}

/// Every page of every server, as one list. One that fails is named, and does not fail the others.
pub async fn list(turn: &Turn<'_>) -> Result<Json, Stop> {
    catalog::refuse_cursor(&turn.params).map_err(Stop::Error)?;
    if !catalog::offers(&turn.view, &["resources"]) {
        return Err(Stop::Error(RpcError::method_not_found()));
    }
    let has_any = |server: &str| {
        turn.view
            .policy()
            .map()
            .servers
            .get(server)
            .is_some_and(|server| server.exposes_resources())
    };
    let servers = turn
        .view
        .pins()
        .filter(|(server, pins)| pins.capabilities.has("resources") && has_any(server));
    let servers: Vec<&str> = servers
        .map(|(server, _)| server)
        .filter(|_| !turn.view.caller.narrowing.owndata)
        .collect();
    let (mut resources, mut owners, mut unavailable) = (Vec::new(), HashMap::new(), Vec::new());
    for (server, listed) in servers
        .iter()
        .zip(join_all(servers.iter().map(|server| list_one(turn, server))).await)
    {
        match listed {
            // A URI is read from one server, so a second server's is not listed.
            Ok(listed) => resources.extend(listed.into_iter().filter(|resource| {
                let uri = resource.get_str("uri").unwrap_or_default().into_owned();
                owners
                    .entry(uri)
                    .or_insert_with(|| (*server).to_owned())
                    .as_str()
                    == *server
            })),
            Err(stop) if servers.len() == 1 || matches!(stop, Stop::Again) => return Err(stop),
            Err(stop) => {
                if let Stop::Refused(refusal) = stop {
                    turn.record_refusal(&refusal).await?;
                }
                unavailable.push(*server);
            }
        }
    }
    turn.view.resource_servers.lock().extend(owners);
    let meta = (!unavailable.is_empty()).then(|| object! { "byleave/unavailable" => unavailable });
    Ok(object! { "resources" => resources, META => meta })
}

async fn list_one(turn: &Turn<'_>, server: &str) -> Result<Vec<Json>, Stop> {
    let (mut resources, mut cursor, mut seen, mut bytes) =
        (Vec::new(), None::<Json>, HashSet::new(), 0);
    while seen.len() < MAX_PAGES
        && bytes < MAX_MESSAGE_BYTES
        && seen.insert(cursor.as_ref().map(Json::to_string))
    {
        let call = Call::new(
            Method::ListResources,
            server,
            "",
            object! { "cursor" => cursor },
        );
        let page = turn.pass(call, None).await?.into_answer()?;
        resources.extend(page.get("resources").unwrap_or_default().items());
        bytes += page.bytes().len();
        cursor = page.get("nextCursor").filter(|cursor| !cursor.is_null());
        if cursor.is_none() {
            return Ok(resources);
        }
    }
    let why = format!(
        "The resources of {server} repeat a cursor, or exceed the limit of {MAX_PAGES} pages or 128 MiB"
    );
    Err(Stop::Error(RpcError::new(INTERNAL_ERROR, why)))
}

/// Leaves out of a result whatever the caller could not have asked for by name.
pub fn fit_result(
    turn: &Turn<'_>,
    server: &str,
    method: Method,
    result: Json,
) -> Result<Json, Unfit> {
    let exposed = |item: &Json| {
        item.get_str("uri")
            .is_some_and(|uri| is_exposed(turn, server, &uri))
    };
    let names_nothing_hidden = |value: &Json| {
        catalog::without_hidden(&turn.view, server, value).is_ok_and(|kept| kept == *value)
    };
    match method {
        Method::ReadResource => {
            let kept = keep(&result, "contents", exposed)?;
            let has_contents = |result: &Json| {
                result
                    .get("contents")
                    .is_some_and(|all| all.items().next().is_some())
            };
            // An empty list would say that the resource is empty.
            if has_contents(&result) && !has_contents(&kept) {
                return Err(Unfit::Withheld(
                    "the server answered under a URI that the map does not expose".into(),
                ));
            }
            Ok(kept)
        }
        Method::ListResources => keep(&result, "resources", |resource| {
            exposed(resource) && names_nothing_hidden(resource)
        }),
        Method::GetPrompt => keep(&result, "messages", |_| true),
        Method::Complete => {
            let completion = result.get("completion").unwrap_or_default();
            let kept = keep(&completion, "values", names_nothing_hidden)?;
            // The total would tell how many were left out.
            Ok(if kept == completion {
                result
            } else {
                result.with("completion", &kept.without(&["total"]))
            })
        }
        _ => Ok(result),
    }
}

fn keep(within: &Json, key: &str, is_kept: impl Fn(&Json) -> bool) -> Result<Json, Unfit> {
    let list = within.get(key).filter(|list| list.kind() == Kind::Array);
    let list = list.ok_or_else(|| Unfit::Malformed(format!("its result has no list of {key}")))?;
    let kept: Vec<Json> = list.items().filter(is_kept).collect();
    Ok(if kept.len() == list.items().count() {
        within.clone()
    } else {
        within.with(key, &kept)
    })
}

//! `resources/list`: every page of every server, as one list.

use std::collections::{HashMap, HashSet};

use byleave_gate::{Call, Operation};
use byleave_wire::mcp::META;
use byleave_wire::rpc::INTERNAL_ERROR;
use byleave_wire::{Json, MAX_MESSAGE_BYTES, Method, RpcError, object};
use futures_util::future::join_all;

use crate::catalog::refuse_cursor;
use crate::executor::forward;
use crate::failure::{Failure, refusal_answer};
use crate::listing::Listing;
use crate::request::RequestContext;

const MAX_PAGES: usize = 10_000;

/// Of several servers, one that fails is named in the result, and does not fail the others.
pub async fn list_resources(
    request: &RequestContext<'_>,
    listing: &Listing,
) -> Result<Json, Failure> {
    refuse_cursor(&request.params)?;
    if !listing.offers(&["resources"]) {
        return Err(RpcError::method_not_found().into());
    }

    let servers = servers_with_resources(listing);
    let lists = join_all(
        servers
            .iter()
            .map(|server| list_one_server(request, server)),
    )
    .await;

    let mut resources = Vec::new();
    let mut server_by_uri = HashMap::new();
    let mut unavailable = Vec::new();

    for (&server, list) in servers.iter().zip(lists) {
        let list = match list {
            Ok(list) => list,
            Err(Failure::Rpc(_)) if servers.len() > 1 => {
                unavailable.push(server);
                continue;
            }
            Err(failure) => return Err(failure),
        };

        for resource in list {
            let uri = resource.get_str("uri").unwrap_or_default().into_owned();
            let first_server = server_by_uri
                .entry(uri)
                .or_insert_with(|| server.to_owned());

            // A URI is read from one server, so another server's resource under it is not listed.
            if first_server == server {
                resources.push(resource);
            }
        }
    }

    listing.resource_servers.lock().extend(server_by_uri);

    let result = object! { "resources" => resources };
    if unavailable.is_empty() {
        return Ok(result);
    }

    Ok(result.with(META, &object! { "byleave/unavailable" => unavailable }))
}

fn servers_with_resources(listing: &Listing) -> Vec<&str> {
    let view = &listing.view;
    let mut servers = Vec::new();

    // Nothing says whose data a resource is.
    if view.caller.narrowing.owndata {
        return servers;
    }

    for (server, pinned) in listing.pins() {
        let entry = view.policy().map().servers.get(server);

        if pinned.capabilities.has("resources")
            && entry.is_some_and(|entry| entry.exposes_resources())
        {
            servers.push(server);
        }
    }

    servers
}

async fn list_one_server(request: &RequestContext<'_>, server: &str) -> Result<Vec<Json>, Failure> {
    let mut resources = Vec::new();
    let mut cursor: Option<Json> = None;
    let mut seen_cursors = HashSet::new();
    let mut bytes = 0;

    for _ in 0..MAX_PAGES {
        let page = read_page(request, server, cursor).await?;
        resources.extend(page.get("resources").unwrap_or_default().items());
        bytes += page.bytes().len();

        let next = match page.get("nextCursor") {
            Some(next) if !next.is_null() => next,
            _ => return Ok(resources),
        };

        if bytes >= MAX_MESSAGE_BYTES || !seen_cursors.insert(next.to_string()) {
            break;
        }
        cursor = Some(next);
    }

    let message = format!(
        "The resources of {server} repeat a cursor, \
         or exceed the limit of {MAX_PAGES} pages or 128 MiB"
    );
    Err(RpcError::new(INTERNAL_ERROR, message).into())
}

async fn read_page(
    request: &RequestContext<'_>,
    server: &str,
    cursor: Option<Json>,
) -> Result<Json, Failure> {
    let params = object! { "cursor" => cursor };
    let call = Call::new(Operation::ListResources, server, "", params);

    match forward(request, call).await {
        Ok(reply) => Ok(reply.answer?),
        Err(refused) => refusal_answer(Method::ListResources, &refused),
    }
}

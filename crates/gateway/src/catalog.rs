//! Discovery and the lists that are served from the pins. No server is asked, so none is waited for.

use byleave_wire::mcp::{META, META_SERVER_INFO, TASKS_EXTENSION};
use byleave_wire::rpc::{Answer, INTERNAL_ERROR};
use byleave_wire::{Json, Method, RpcError, object};

use crate::own_tools;
use crate::view::View;

pub fn answer(view: &View, method: Method, params: &Json) -> Answer {
    refuse_cursor(params)?;
    match method {
        Method::Discover => sanitised(view, &discovery(view)),
        Method::ListTools => tools(view),
        Method::ListPrompts if offers(view, &["prompts"]) => prompts(view),
        Method::ListResourceTemplates if offers(view, &["resources"]) => templates(view),
        _ => Err(RpcError::method_not_found()),
    }
}

/// Every list is one page, so no cursor is ours.
pub fn refuse_cursor(params: &Json) -> Result<(), RpcError> {
    match params.get("cursor") {
        Some(cursor) if !cursor.is_null() => Err(RpcError::invalid_params("Unknown cursor")),
        _ => Ok(()),
    }
}

/// Whether any visible server had this capability when it was pinned.
pub fn offers(view: &View, capability: &[&str]) -> bool {
    view.pins()
        .any(|(_, pins)| has_capability(&pins.capabilities, capability))
}

pub fn has_capability(capabilities: &Json, path: &[&str]) -> bool {
    let found = path
        .iter()
        .try_fold(capabilities.clone(), |within, key| within.get(key));
    found.is_some_and(|value| value.is_object() || value.as_bool() == Some(true))
}

pub fn tools(view: &View) -> Answer {
    if let Some(listing) = view.tool_listing.get() {
        return Ok(listing.clone());
    }
    let mapped = view.tools().iter().map(|(name, tool)| {
        renamed(
            as_plain_call(view.policy().listed(&view.caller, tool)),
            name,
        )
    });
    let tools: Vec<_> = mapped
        .chain(own_tools::definitions(view.caller.narrowing.readonly))
        .collect();
    let listing = sanitised(view, &object! { "tools" => tools })?;
    Ok(view.tool_listing.get_or_init(|| listing).clone())
}

pub fn prompts(view: &View) -> Answer {
    let listed = view.prompts().iter().map(|(name, prompt)| {
        without_hidden(
            view,
            &prompt.server,
            &renamed(prompt.definition.clone(), name),
        )
    });
    sanitised(
        view,
        &object! { "prompts" => listed.collect::<Result<Vec<_>, _>>()? },
    )
}

fn templates(view: &View) -> Answer {
    let mut exposed = Vec::new();
    for (server, pins) in view.pins() {
        for template in &pins.resource_templates {
            if template
                .get_str("uriTemplate")
                .is_some_and(|uri| view.policy().exposes_template(&view.caller, server, &uri))
            {
                exposed.push(without_hidden(view, server, template)?);
            }
        }
    }
    sanitised(view, &object! { "resourceTemplates" => exposed })
}

fn discovery(view: &View) -> Json {
    let offered = |capability: &[&str], value: Json| offers(view, capability).then_some(value);
    let subscribe = offers(view, &["resources", "subscribe"]).then_some(true);
    let capabilities = object! {
        "tools" => object! { "listChanged" => true },
        "prompts" => offered(&["prompts"], object! { "listChanged" => true }),
        "resources" => offered(&["resources"], object! { "listChanged" => true, "subscribe" => subscribe }),
        "completions" => offered(&["completions"], Json::default()),
        "logging" => offered(&["logging"], Json::default()),
        "extensions" => offered(&["extensions", TASKS_EXTENSION], object! { TASKS_EXTENSION => Json::default() }),
    };
    let instructions: Vec<String> = (view.pins())
        .filter_map(|(server, pins)| {
            let text =
                view.policy()
                    .redact_hidden(&view.caller, server, pins.instructions.as_ref()?);
            Some(if view.combined {
                format!("## The tools of {server}\n\n{text}")
            } else {
                text.into_owned()
            })
        })
        .collect();
    let own_info = || object! { "name" => "byleave", "version" => env!("CARGO_PKG_VERSION") };
    let info = view
        .pins()
        .find_map(|(_, pins)| pins.info.clone().filter(|_| !view.combined))
        .unwrap_or_else(own_info);
    object! {
        "capabilities" => capabilities,
        "instructions" => (!instructions.is_empty()).then(|| instructions.join("\n\n")),
        META => object! { META_SERVER_INFO => info },
    }
}

/// Takes the names of hidden collections out of every string.
pub fn without_hidden(view: &View, server: &str, value: &Json) -> Answer {
    let redact = |string: &Json| {
        let text = string.as_str()?;
        let redacted = view.policy().redact_hidden(&view.caller, server, &text);
        (redacted != text).then(|| redacted.into_owned())
    };
    value.map_strings(redact).map_err(unlistable)
}

/// A tool that an older server runs as a task is an ordinary call on our side.
fn as_plain_call(definition: Json) -> Json {
    let support = definition
        .get("execution")
        .and_then(|execution| execution.get("taskSupport"));
    if support.is_some_and(|support| support.text() != "\"forbidden\"") {
        definition.without(&["execution"])
    } else {
        definition
    }
}

fn renamed(definition: Json, name: &str) -> Json {
    if definition.get_str("name").as_deref() == Some(name) {
        definition
    } else {
        definition.with("name", name)
    }
}

fn sanitised(view: &View, listing: &Json) -> Answer {
    view.snapshot.sanitiser.json(listing).map_err(unlistable)
}

fn unlistable(error: byleave_wire::JsonError) -> RpcError {
    RpcError::new(
        INTERNAL_ERROR,
        format!("A pinned definition cannot be listed safely: {error}"),
    )
}

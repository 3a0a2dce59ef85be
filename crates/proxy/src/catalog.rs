//! Discovery, and the lists that are served from the pins. No server is asked, or waited for.

use byleave_wire::mcp::{META, META_SERVER_INFO, TASKS_EXTENSION};
use byleave_wire::rpc::{Answer, INTERNAL_ERROR};
use byleave_wire::{Json, JsonError, Method, RpcError, object};

use crate::capabilities::TASKS;
use crate::hiding::without_hidden_names;
use crate::listing::Listing;
use crate::own_tools;

pub fn answer(listing: &Listing, method: Method, params: &Json) -> Answer {
    refuse_cursor(params)?;

    match method {
        Method::Discover => sanitised(listing, &discovery(listing)),
        Method::ListTools => tools(listing),
        Method::ListPrompts if listing.offers(&["prompts"]) => prompts(listing),
        Method::ListResourceTemplates if listing.offers(&["resources"]) => templates(listing),
        _ => Err(RpcError::method_not_found()),
    }
}

/// Every list is one page, so no cursor can be one that byleave gave out.
pub fn refuse_cursor(params: &Json) -> Result<(), RpcError> {
    match params.get("cursor") {
        Some(cursor) if !cursor.is_null() => Err(RpcError::invalid_params("Unknown cursor")),
        _ => Ok(()),
    }
}

pub fn tools(listing: &Listing) -> Answer {
    if let Some(answer) = listing.tools_answer.get() {
        return Ok(answer.clone());
    }

    let view = &listing.view;
    let mut definitions = Vec::new();

    for (name, tool) in listing.tools() {
        let definition = view.policy().listed(&view.caller, tool);
        definitions.push(renamed(without_task_support(definition), name));
    }
    definitions.extend(own_tools::definitions(view.caller.narrowing));

    let answer = sanitised(listing, &object! { "tools" => definitions })?;
    Ok(listing.tools_answer.get_or_init(|| answer).clone())
}

pub fn prompts(listing: &Listing) -> Answer {
    let mut definitions = Vec::new();

    for (name, prompt) in listing.prompts() {
        let definition = renamed(prompt.definition.clone(), name);
        let shown = without_hidden_names(&listing.view, &prompt.server, &definition);
        definitions.push(shown.map_err(unlistable)?);
    }

    sanitised(listing, &object! { "prompts" => definitions })
}

fn templates(listing: &Listing) -> Answer {
    let view = &listing.view;
    let mut exposed = Vec::new();

    for (server, pinned) in listing.pins() {
        for template in &pinned.resource_templates {
            if let Some(uri) = template.get_str("uriTemplate")
                && view.policy().exposes_template(&view.caller, server, &uri)
            {
                exposed.push(without_hidden_names(view, server, template).map_err(unlistable)?);
            }
        }
    }

    sanitised(listing, &object! { "resourceTemplates" => exposed })
}

fn discovery(listing: &Listing) -> Json {
    object! {
        "capabilities" => capabilities(listing),
        "instructions" => instructions(listing),
        META => object! { META_SERVER_INFO => server_info(listing) },
    }
}

fn capabilities(listing: &Listing) -> Json {
    let if_offered = |capability: &[&str], value: Json| listing.offers(capability).then_some(value);

    let subscribe = listing.offers(&["resources", "subscribe"]).then_some(true);
    let resources = object! { "listChanged" => true, "subscribe" => subscribe };

    object! {
        "tools" => object! { "listChanged" => true },
        "prompts" => if_offered(&["prompts"], object! { "listChanged" => true }),
        "resources" => if_offered(&["resources"], resources),
        "completions" => if_offered(&["completions"], Json::default()),
        "logging" => if_offered(&["logging"], Json::default()),
        "extensions" => if_offered(&TASKS, object! { TASKS_EXTENSION => Json::default() }),
    }
}

fn instructions(listing: &Listing) -> Option<String> {
    let view = &listing.view;
    let mut sections = Vec::new();

    for (server, pinned) in listing.pins() {
        let Some(text) = &pinned.instructions else {
            continue;
        };

        let text = view.policy().redact_hidden(&view.caller, server, text);
        if listing.is_combined() {
            sections.push(format!("## The tools of {server}\n\n{text}"));
        } else {
            sections.push(text.into_owned());
        }
    }

    if sections.is_empty() {
        return None;
    }

    Some(sections.join("\n\n"))
}

/// A connection to one server is told that server's name and version.
fn server_info(listing: &Listing) -> Json {
    if !listing.is_combined()
        && let Some((_, pinned)) = listing.pins().next()
        && let Some(info) = &pinned.info
    {
        return info.clone();
    }

    object! { "name" => "byleave", "version" => env!("CARGO_PKG_VERSION") }
}

/// A tool that an older server runs as a task is an ordinary call on the client's side.
fn without_task_support(definition: Json) -> Json {
    let execution = definition.get("execution").unwrap_or_default();

    match execution.get("taskSupport") {
        Some(support) if support.as_str().as_deref() != Some("forbidden") => {
            definition.without(&["execution"])
        }
        _ => definition,
    }
}

/// A definition that already has this name keeps its bytes.
fn renamed(definition: Json, name: &str) -> Json {
    if definition.get_str("name").as_deref() == Some(name) {
        return definition;
    }

    definition.with("name", name)
}

fn sanitised(listing: &Listing, answer: &Json) -> Answer {
    let sanitiser = &listing.view.config.sanitiser;
    sanitiser.json(answer).map_err(unlistable)
}

fn unlistable(error: JsonError) -> RpcError {
    let message = format!("A pinned definition cannot be listed safely: {error}");
    RpcError::new(INTERNAL_ERROR, message)
}

//! A server's questions to the client: sampling, elicitation and roots, however they arrive.

use byleave_gate::{View, shortened};
use byleave_wire::{Json, ObjectWriter, object};
use url::Url;

use super::rejection::ResultRejection;
use crate::hiding::without_hidden_names;

/// The questions as the client may see them, if the map lets the server ask every one.
pub fn check_questions(
    view: &View,
    server: &str,
    questions: &Json,
) -> Result<Json, ResultRejection> {
    let may_request = view.policy().may_request(server);
    let mut checked = ObjectWriter::new();

    for (key, question) in questions.members() {
        let method = question.get_str("method").unwrap_or_default();

        let params = match (method.as_ref(), question.get("params")) {
            // `includeContext` would hand this server the results of others.
            ("sampling/createMessage", Some(params)) if may_request.sampling => {
                Some(params.without(&["includeContext"]))
            }
            ("elicitation/create", Some(params)) if may_request.elicitation => {
                Some(labelled_elicitation(server, &params)?)
            }
            ("roots/list", params) if may_request.roots => params,
            _ => {
                let what = format!("the client for {:?}", shortened(&method));
                return Err(ResultRejection::ForbiddenQuestion(what));
            }
        };

        checked = checked.member(&key, &object! { "method" => method, "params" => params });
    }

    Ok(without_hidden_names(view, server, &checked.finish())?)
}

/// The key of each question.
pub fn keys_of(questions: &Json) -> Vec<String> {
    questions.keys().map(String::from).collect()
}

/// The client's responses, without any to a question that was not asked.
pub fn responses_to(asked: &[String], responses: &Json) -> Json {
    let mut kept = ObjectWriter::new();

    for (key, response) in responses.members() {
        if asked.iter().any(|asked| *asked == key) {
            kept = kept.member(&key, &response);
        }
    }

    kept.finish()
}

/// Names the server that asks, so that it cannot pass for byleave or for another server.
fn labelled_elicitation(server: &str, params: &Json) -> Result<Json, ResultRejection> {
    if params.get("url").is_some_and(|url| !is_web_page(&url)) {
        let what = "to open an address that is not a web page".to_owned();
        return Err(ResultRejection::ForbiddenQuestion(what));
    }

    let message = params.get_str("message").unwrap_or_default();
    Ok(params.with(
        "message",
        &format!("[Asked by the server {server}] {message}"),
    ))
}

fn is_web_page(url: &Json) -> bool {
    let Some(text) = url.as_str() else {
        return false;
    };

    Url::parse(&text).is_ok_and(|url| matches!(url.scheme(), "https" | "http"))
}

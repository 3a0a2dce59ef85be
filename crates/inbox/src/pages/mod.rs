//! The pages behind the sign-in, and the files that they load.

mod account;
mod agents;
mod extensions;
mod log;
mod map;
mod quote;
mod requests;

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::{MethodRouter, get};

use crate::Inbox;

const STYLE: &str = include_str!("../../assets/inbox.css");
const SCRIPT: &str = include_str!("../../assets/inbox.js");
const ICON: &str = include_str!("../../assets/icon.svg");

pub(crate) fn routes() -> Router<Inbox> {
    Router::new()
        .route("/assets/inbox.css", asset("text/css; charset=utf-8", STYLE))
        .route(
            "/assets/inbox.js",
            asset("text/javascript; charset=utf-8", SCRIPT),
        )
        .route("/assets/icon.svg", asset("image/svg+xml", ICON))
        .merge(account::routes())
        .merge(agents::routes())
        .merge(extensions::routes())
        .merge(log::routes())
        .merge(map::routes())
        .merge(requests::routes())
}

fn asset(content_type: &'static str, content: &'static str) -> MethodRouter<Inbox> {
    get(move || async move { ([(CONTENT_TYPE, content_type)], content) })
}

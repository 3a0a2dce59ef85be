//! What all pages share: the frame around them, escaping, and errors.

use std::fmt;

use askama::Template;
use askama::filters::{Escaper, Html};
use axum::http::StatusCode;
use axum::response::{self, IntoResponse, Response};
use byleave_auth::AuthError;
use byleave_store::StoreError;
use byleave_wire::reveal;

use crate::Session;

pub(crate) type Page = Result<Response, Problem>;

/// What `layout.html` needs. Every template that extends it has a field `frame`.
#[derive(Default)]
pub(crate) struct Frame {
    pub person: Option<String>,
    /// The path of the current tab.
    pub tab: &'static str,
}

impl Frame {
    pub fn of(session: &Session, tab: &'static str) -> Self {
        Self {
            person: Some(session.name().to_owned()),
            tab,
        }
    }

    pub fn is_at(&self, path: &str) -> bool {
        self.tab == path
    }

    pub fn tabs(&self) -> [(&'static str, &'static str); 6] {
        [
            ("/", "Inbox"),
            ("/extensions", "Extensions"),
            ("/map", "Map"),
            ("/agents", "Agents"),
            ("/servers", "Servers"),
            ("/log", "Log"),
        ]
    }
}

pub(crate) fn render(template: &impl Template) -> Page {
    Ok(response::Html(template.render().map_err(Problem::internal)?).into_response())
}

/// The escaper of every template: markup stays text, and hidden characters show.
#[derive(Clone, Copy)]
pub(crate) struct Revealing;

impl Escaper for Revealing {
    fn write_escaped_str<W: fmt::Write>(&self, out: W, text: &str) -> fmt::Result {
        Html.write_escaped_str(out, &reveal(text))
    }
}

/// Why a page cannot be given, in words for the person.
pub(crate) struct Problem {
    pub status: StatusCode,
    pub text: String,
}

impl Problem {
    pub fn new(status: StatusCode, text: impl Into<String>) -> Self {
        Self {
            status,
            text: text.into(),
        }
    }

    pub fn forbidden(text: impl Into<String>) -> Self {
        Self::new(StatusCode::FORBIDDEN, text)
    }

    pub fn not_found(text: impl Into<String>) -> Self {
        Self::new(StatusCode::NOT_FOUND, text)
    }

    /// The cause goes to the operator, not to a visitor who may be nobody.
    pub fn internal(cause: impl fmt::Display) -> Self {
        tracing::error!(
            "the inbox could not serve a page: {}",
            reveal(&cause.to_string())
        );
        Self::new(
            StatusCode::INTERNAL_SERVER_ERROR,
            "byleave could not do that. The cause is in its diagnostics.",
        )
    }
}

impl From<StoreError> for Problem {
    fn from(error: StoreError) -> Self {
        Self::internal(error)
    }
}

impl From<AuthError> for Problem {
    fn from(error: AuthError) -> Self {
        match error {
            AuthError::Store(error) => error.into(),
            refusal => Self::forbidden(sentence(&refusal)),
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        #[derive(Template)]
        #[template(path = "message.html")]
        struct Message<'a> {
            frame: Frame,
            heading: &'a str,
            text: &'a str,
        }
        let heading = self.status.canonical_reason().unwrap_or("Error");
        let page = Message {
            frame: Frame::default(),
            heading,
            text: &self.text,
        }
        .render();
        (self.status, response::Html(page.unwrap_or_default())).into_response()
    }
}

/// An error's message with a capital and a full stop.
pub(crate) fn sentence(message: &impl fmt::Display) -> String {
    let message = message.to_string();
    let mut letters = message.trim_end_matches('.').chars();
    letters
        .next()
        .into_iter()
        .flat_map(char::to_uppercase)
        .chain(letters)
        .chain(['.'])
        .collect()
}

/// Runs work that blocks, such as a passphrase's hash or a diff, off the thread that serves calls.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Problem> + Send + 'static,
) -> Result<T, Problem> {
    tokio::task::spawn_blocking(work)
        .await
        .map_err(Problem::internal)?
}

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

/// What every handler of a page returns.
pub(crate) type Page = Result<Response, Problem>;

/// What `layout.html` needs. Every template that extends it has a field `frame`.
#[derive(Default)]
pub(crate) struct Frame {
    /// The name of whoever is signed in.
    pub person: Option<String>,
    /// The path of the current tab.
    pub tab: &'static str,
}

/// Why a page cannot be given, in words for the person.
pub(crate) struct Problem {
    pub status: StatusCode,
    pub text: String,
}

/// The escaper of every template. Markup stays text, and hidden characters are made visible.
#[derive(Clone, Copy)]
pub(crate) struct Revealing;

#[derive(Template)]
#[template(path = "message.html")]
struct ProblemPage<'a> {
    frame: Frame,
    heading: &'a str,
    text: &'a str,
}

/// A template as a response with the status 200.
pub(crate) fn render(template: &impl Template) -> Page {
    render_with_status(StatusCode::OK, template)
}

pub(crate) fn render_with_status(status: StatusCode, template: &impl Template) -> Page {
    let html = template.render().map_err(Problem::internal)?;
    Ok((status, response::Html(html)).into_response())
}

/// An error's message with a capital letter and a full stop.
pub(crate) fn sentence(message: &impl fmt::Display) -> String {
    let message = message.to_string();
    let mut characters = message.trim_end_matches('.').chars();

    match characters.next() {
        Some(first) => format!("{}{}.", first.to_uppercase(), characters.as_str()),
        None => String::new(),
    }
}

/// Runs work that blocks, such as a passphrase's hash or a diff, off the thread that serves calls.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Problem> + Send + 'static,
) -> Result<T, Problem> {
    let task = tokio::task::spawn_blocking(work);
    task.await.map_err(Problem::internal)?
}

impl Frame {
    /// The frame of a page for a signed-in person, under the tab with this path.
    pub fn of(session: &Session, tab: &'static str) -> Self {
        Self {
            person: Some(session.name().to_owned()),
            tab,
        }
    }

    pub fn is_at(&self, path: &str) -> bool {
        self.tab == path
    }

    /// The path and the label of each tab.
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

impl Escaper for Revealing {
    fn write_escaped_str<W: fmt::Write>(&self, out: W, text: &str) -> fmt::Result {
        Html.write_escaped_str(out, &reveal(text))
    }
}

impl Problem {
    pub fn new(status: StatusCode, text: impl Into<String>) -> Self {
        Self {
            status,
            text: text.into(),
        }
    }

    pub fn bad_request(text: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, text)
    }

    pub fn forbidden(text: impl Into<String>) -> Self {
        Self::new(StatusCode::FORBIDDEN, text)
    }

    pub fn not_found(text: impl Into<String>) -> Self {
        Self::new(StatusCode::NOT_FOUND, text)
    }

    /// A failure of byleave's. The cause goes to the operator, since the visitor may be a stranger.
    pub fn internal(cause: impl fmt::Display) -> Self {
        tracing::error!(
            "the inbox could not serve a page: {}",
            reveal(&cause.to_string())
        );

        let text = "byleave could not do that. The cause is in its diagnostics.";
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, text)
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
            AuthError::Store(_) | AuthError::Internal(_) => Self::internal(error),
            _ => Self::forbidden(sentence(&error)),
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let page = ProblemPage {
            frame: Frame::default(),
            heading: self.status.canonical_reason().unwrap_or("Error"),
            text: &self.text,
        };

        // If even this page cannot be rendered, the status still says what happened.
        render_with_status(self.status, &page).unwrap_or_else(|_| self.status.into_response())
    }
}

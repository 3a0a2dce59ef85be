//! Where people answer requests: the web pages, the view of a request that the terminal shares with
//! them, and notifications.

mod headers;
pub mod hosting;
mod notify;
mod oauth;
mod page;
mod pages;
pub mod presence;
mod session;
mod settings;
mod sign_in;
pub mod view;

use std::sync::Arc;

use axum::{Router, middleware};
use byleave_auth::passkeys::RelyingParty;
use byleave_auth::{AuthError, Vault};
use byleave_policy::{Dirs, Settings};
use byleave_store::Store;
use url::Url;

pub use crate::notify::InboxNotifier;
use crate::page::Problem;
use crate::session::Session;
use crate::settings::LiveSettings;

/// The state that every page is served from.
#[derive(Clone)]
pub struct Inbox {
    store: Store,
    dirs: Dirs,
    /// Where people reach the inbox.
    base_url: Url,
    settings: LiveSettings,
}

impl Inbox {
    /// The inbox that `host` serves. It reads nothing yet, so it does not slow a process's start.
    pub fn new(store: &Store, dirs: &Dirs, host: &hosting::Host) -> Self {
        Self {
            store: store.clone(),
            dirs: dirs.clone(),
            base_url: host.url.clone(),
            settings: LiveSettings::new(dirs),
        }
    }

    fn vault(&self) -> Vault {
        Vault::new(&self.store, &self.dirs.byleave_home)
    }

    fn relying_party(&self) -> Result<RelyingParty, AuthError> {
        RelyingParty::new(&self.vault(), &self.base_url)
    }

    async fn settings(&self) -> Result<Arc<Settings>, Problem> {
        let settings = self.settings.clone();
        let read = self.store.read_async(move |tx| settings.read(tx));
        read.await.map_err(Problem::internal)
    }
}

/// The routes of every page, and of OAuth's endpoints.
///
/// The server in front must check the `Host` header, and the `Origin` header with its port.
pub fn router(inbox: Inbox) -> Router {
    Router::new()
        .merge(pages::routes())
        .merge(sign_in::routes())
        .merge(oauth::routes())
        .fallback(async || Problem::not_found("There is no page at this address."))
        .layer(middleware::from_fn(headers::add))
        .with_state(inbox)
}

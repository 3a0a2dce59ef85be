//! Where people answer requests: the web pages, the view that the terminal shares, and notifications.

mod headers;
pub mod hosting;
mod notify;
mod oauth;
mod page;
mod pages;
mod passkeys;
pub mod presence;
mod session;
mod settings;
mod sign_in;
pub mod view;

use std::sync::Arc;

use axum::{Router, middleware};
use byleave_auth::Vault;
use byleave_policy::{Dirs, Settings};
use byleave_store::{Store, StoreError};
use url::Url;

pub use crate::notify::Notifier;
use crate::page::Problem;
use crate::session::Session;
use crate::settings::LiveSettings;

/// What the pages are served from.
#[derive(Clone)]
pub struct Inbox {
    store: Store,
    dirs: Dirs,
    /// Where people reach the inbox.
    base_url: Url,
    settings: LiveSettings,
}

impl Inbox {
    /// Reads nothing yet, so it costs a starting process no time.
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

    async fn settings(&self) -> Result<Arc<Settings>, StoreError> {
        let settings = self.settings.clone();
        self.store.read_async(move |tx| settings.read(tx)).await
    }
}

/// Every page, OAuth's too. The server in front must check `Host`, and `Origin` with its port.
pub fn router(inbox: Inbox) -> Router {
    Router::new()
        .merge(pages::routes())
        .merge(sign_in::routes())
        .merge(passkeys::routes())
        .merge(oauth::routes())
        .fallback(async || Problem::not_found("There is no page at this address."))
        .layer(middleware::from_fn(headers::add))
        .with_state(inbox)
}

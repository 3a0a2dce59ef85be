//! Telling approvers of a request. A notification carries the link, and none of the arguments.

mod desktop;
mod notice;
mod webhook;

use std::io;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use byleave_auth::{Directory, Vault};
use byleave_gate::Notifier;
use byleave_gate::approvals::Request;
use byleave_gate::maps::MapsError;
use byleave_policy::Dirs;
use byleave_policy::settings::NotifySettings;
use byleave_store::{Store, Tx};
use futures_util::future::{BoxFuture, join, join_all};
use parking_lot::Mutex;
use url::Url;

use self::notice::Notice;
use crate::hosting::{self, Host};
use crate::presence;
use crate::settings::LiveSettings;
use crate::view::Summary;

/// How long the reply to a call waits for webhooks, so that they leave even if the client then ends
/// this process.
const WEBHOOK_HEAD_START: Duration = Duration::from_secs(1);

const PORTS_FRESH_FOR: Duration = Duration::from_secs(1);

/// Tells approvers of new requests, on the desktop and by webhook, and knows where the inbox is.
pub struct InboxNotifier {
    store: Store,
    home: PathBuf,
    settings: LiveSettings,
    /// It is set in a `serve`, which links to its own inbox.
    own_inbox: Option<OwnInbox>,
    ports: Mutex<Option<CachedPorts>>,
}

struct OwnInbox {
    url: Url,
    port: u16,
}

struct CachedPorts {
    ports: Vec<u16>,
    read_at: Instant,
}

/// How a request's approvers can be reached.
struct Audience {
    settings: NotifySettings,
    has_inbox_open: bool,
    /// The only desktop that this process can reach is the owner's.
    includes_owner: bool,
}

impl InboxNotifier {
    /// `served` is this process's own inbox, if it is a `serve`.
    pub fn new(store: &Store, dirs: &Dirs, served: Option<&Host>) -> Self {
        let own_inbox = served.map(|host| OwnInbox {
            url: host.url.clone(),
            port: host.port,
        });

        Self {
            store: store.clone(),
            home: dirs.byleave_home.clone(),
            settings: LiveSettings::new(dirs),
            own_inbox,
            ports: Mutex::default(),
        }
    }

    /// The URL of a request's page, if any process hosts the inbox.
    async fn page_of(&self, id: &str) -> Option<String> {
        let base = match &self.own_inbox {
            Some(inbox) => inbox.url.clone(),
            None => hosting::await_url(&self.home).await?,
        };
        Some(hosting::link(&base, id))
    }

    /// Sends every notification. Returns whether an approver is likely to see the request now.
    async fn tell(&self, request: &Request) -> Result<bool, MapsError> {
        let audience = self.audience(request).await?;
        let notice = Notice {
            request,
            summary: Summary::of(request),
            link: self.page_of(&request.id).await,
        };

        // Each delivery is a task of its own, so that its retries go on after the head start.
        let vault = Vault::new(&self.store, &self.home);
        let mut deliveries = Vec::new();
        for delivery in webhook::deliveries(&audience.settings, &notice) {
            deliveries.push(tokio::spawn(delivery.send(vault.clone())));
        }
        let webhooks = tokio::time::timeout(WEBHOOK_HEAD_START, join_all(deliveries));

        let uses_desktop = audience.settings.desktop && audience.includes_owner;
        let desktop = async { uses_desktop && desktop::show(&notice).await };

        let (is_on_desktop, _) = join(desktop, webhooks).await;
        Ok(is_on_desktop || audience.has_inbox_open)
    }

    async fn audience(&self, request: &Request) -> Result<Audience, MapsError> {
        let settings = self.settings.clone();
        let approvers = request.approvers.clone();

        let read = move |tx: &mut Tx| {
            let directory = Directory::load(tx)?;
            let is_owner = |name: &String| directory.owner() == Some(name);

            Ok(Audience {
                settings: settings.read(tx)?.notify.clone(),
                has_inbox_open: presence::any_of(tx, &directory, &approvers)?,
                includes_owner: approvers.iter().any(is_owner),
            })
        };
        self.store.read_async(read).await
    }

    /// The ports on which this process and the others of its home listen.
    fn listening_ports(&self) -> io::Result<Vec<u16>> {
        let mut cached = self.ports.lock();
        if let Some(cached) = &*cached
            && cached.read_at.elapsed() <= PORTS_FRESH_FOR
        {
            return Ok(cached.ports.clone());
        }

        let mut ports = hosting::ports(&self.home)?;
        if let Some(inbox) = &self.own_inbox {
            ports.push(inbox.port);
        }

        *cached = Some(CachedPorts {
            ports: ports.clone(),
            read_at: Instant::now(),
        });
        Ok(ports)
    }
}

impl Notifier for InboxNotifier {
    fn link<'a>(&'a self, id: &'a str) -> BoxFuture<'a, Option<String>> {
        Box::pin(self.page_of(id))
    }

    fn announce<'a>(&'a self, request: &'a Request) -> BoxFuture<'a, bool> {
        Box::pin(async move {
            self.tell(request)
                .await
                .inspect_err(|error| tracing::warn!("nobody was told of a request: {error}"))
                .unwrap_or(false)
        })
    }

    fn own_ports(&self) -> io::Result<Vec<u16>> {
        self.listening_ports()
    }
}

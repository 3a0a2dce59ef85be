//! Telling approvers of a request. A notification carries the link, and none of the arguments.

mod desktop;
mod webhook;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use byleave_auth::{Directory, Vault};
use byleave_gateway::Reach;
use byleave_gateway::approvals::Request;
use byleave_gateway::maps::MapsError;
use byleave_policy::Dirs;
use byleave_policy::settings::NotifySettings;
use byleave_store::Store;
use byleave_wire::reveal_line;
use futures_util::future::{BoxFuture, join, join_all};
use parking_lot::Mutex;
use url::Url;

use crate::hosting::{self, Host};
use crate::presence;
use crate::settings::LiveSettings;
use crate::view::Summary;

/// How long a reply waits for webhooks, so that they leave even if the client then closes the process.
const WEBHOOK_HEAD_START: Duration = Duration::from_secs(1);
const PORTS_FRESH_FOR: Duration = Duration::from_secs(1);

pub struct Notifier {
    store: Store,
    home: PathBuf,
    settings: LiveSettings,
    /// A `serve` links to itself.
    served: Option<(Url, u16)>,
    ports: Mutex<Option<(Instant, Vec<u16>)>>,
}

/// What every channel says.
struct Notice<'a> {
    request: &'a Request,
    summary: Summary,
    link: Option<String>,
}

struct Audience {
    settings: NotifySettings,
    has_inbox_open: bool,
    /// The desktop that this process can reach is the owner's.
    includes_owner: bool,
}

impl Notifier {
    /// `served` is this process's own inbox, if it is a `serve`.
    pub fn new(store: &Store, dirs: &Dirs, served: Option<&Host>) -> Self {
        let served = served.map(|host| (host.url.clone(), host.port));
        Self {
            store: store.clone(),
            home: dirs.byleave_home.clone(),
            settings: LiveSettings::new(dirs),
            served,
            ports: Mutex::default(),
        }
    }

    async fn page_of(&self, id: &str) -> Option<String> {
        let base = match &self.served {
            Some((url, _)) => url.clone(),
            None => hosting::await_url(&self.home).await?,
        };
        Some(hosting::link(&base, id))
    }

    async fn audience(&self, request: &Request) -> Result<Audience, MapsError> {
        let (settings, approvers) = (self.settings.clone(), request.approvers.clone());
        let read = self.store.read_async(move |tx| {
            let directory = Directory::load(tx)?;
            Ok(Audience {
                settings: settings.read(tx)?.notify.clone(),
                has_inbox_open: presence::any_of(tx, &directory, &approvers)?,
                includes_owner: directory
                    .owner()
                    .is_some_and(|owner| approvers.iter().any(|name| name == owner)),
            })
        });
        read.await
    }

    async fn tell(&self, request: &Request) -> Result<bool, MapsError> {
        let audience = self.audience(request).await?;
        let notice = Notice {
            request,
            summary: Summary::of(request),
            link: self.page_of(&request.id).await,
        };
        let vault = Vault::new(&self.store, &self.home);
        let deliveries = webhook::deliveries(&audience.settings, &notice)
            .map(|delivery| tokio::spawn(delivery.send(vault.clone())));
        let webhooks = tokio::time::timeout(WEBHOOK_HEAD_START, join_all(deliveries));
        let desktop = async {
            audience.settings.desktop && audience.includes_owner && desktop::show(&notice).await
        };
        let (shown, _) = join(desktop, webhooks).await;
        Ok(shown || audience.has_inbox_open)
    }
}

impl Reach for Notifier {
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

    fn own_ports(&self) -> Vec<u16> {
        let mut cache = self.ports.lock();
        cache.take_if(|(read_at, _)| read_at.elapsed() > PORTS_FRESH_FOR);
        let read = || {
            let own = self.served.as_ref().map(|(_, port)| *port);
            (
                Instant::now(),
                hosting::ports(&self.home).into_iter().chain(own).collect(),
            )
        };
        cache.get_or_insert_with(read).1.clone()
    }
}

impl Notice<'_> {
    /// The sentence and where to answer, for channels that read `&`, `<` and `>` as markup.
    fn escaped(&self) -> String {
        self.text()
            .replace('&', "&amp;")
            .replace('<', "&lt;")
            .replace('>', "&gt;")
    }

    fn text(&self) -> String {
        let Summary {
            asker,
            title,
            effects,
            ..
        } = &self.summary;
        let approvers = self.request.approvers.join(" or ");
        let sentence = format!(
            "{title} ({}) waits for {approvers}. Asked by {asker}.",
            effects.join(", ")
        );
        let answer = self
            .link
            .clone()
            .unwrap_or_else(|| format!("byleave approve {}", self.summary.short_id()));
        format!("{}\n{answer}", reveal_line(&sentence))
    }
}

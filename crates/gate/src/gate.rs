//! The gate's interface.

use std::convert::Infallible;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use byleave_policy::{ClientRules, Dirs, Disk, MachineFacts, NoSandbox, Pins};
use byleave_store::{Store, StoreError};
use byleave_wire::Json;
use tokio_util::task::TaskTracker;

use crate::approvals::progress::Progress;
use crate::approvals::request::Request;
use crate::approvals::round::{AbandonedRound, Round, RoundBinding, StoredRound};
use crate::approvals::waiters::Waiters;
use crate::authorization::Authorization;
use crate::authorize::attempt_call;
use crate::authorized::Authorized;
use crate::call::Call;
use crate::cancel_log::CancelLog;
use crate::client::Client;
use crate::config::cache::ConfigCache;
use crate::config::error::{ConfigError, IdentifyError};
use crate::config::snapshot::{Config, ConfigSource, SecretsNeeded};
use crate::config::view::View;
use crate::executor::Executor;
use crate::holding::{Holder, hold};
use crate::lease::{Lease, Subject};
use crate::notifier::Notifier;
use crate::observer::Observer;
use crate::plans::approved::ApprovedPlan;
use crate::plans::beginning::attempt_beginning;
use crate::plans::proposing::{Proposal, attempt_proposal};
use crate::refusal::Refusal;
use crate::refused::Refused;
use crate::retrying::until_current;
use crate::services::Services;

/// How soon held calls and open streams hear of a change. No verdict relies on it.
const WATCH_INTERVAL: Duration = Duration::from_millis(200);

/// What a gate is opened with.
pub struct Options {
    /// The store, which also supplies the clock.
    pub store: Store,
    pub dirs: Dirs,
    pub notifier: Arc<dyn Notifier>,
    pub observer: Option<Arc<dyn Observer>>,
    pub secrets: SecretsNeeded,
    /// The definitions of an embedded server's tools, by server.
    pub embedded_tools: Pins,
    /// What is known of the sandbox for shell lines. By default there is none.
    pub machine: Arc<dyn MachineFacts>,
    /// The own rules of the client whose built-in tools this gate judges. They only narrow.
    pub client_rules: ClientRules,
}

/// Decides whether each call runs, waits for a person or is refused, and records all of it.
///
/// Clones share one gate. Any number of gates, in any number of processes, can share one store.
#[derive(Clone)]
pub struct Gate {
    services: Arc<Services>,
}

impl Options {
    /// The options for a gate through which results pass, with no observer.
    pub fn new(store: &Store, dirs: &Dirs, notifier: Arc<dyn Notifier>) -> Self {
        Self {
            store: store.clone(),
            dirs: dirs.clone(),
            notifier,
            observer: None,
            secrets: SecretsNeeded::Always,
            embedded_tools: Pins::new(),
            machine: Arc::new(NoSandbox),
            client_rules: ClientRules::default(),
        }
    }
}

impl Gate {
    /// Loads the configuration in force. It blocks.
    pub fn open(options: Options) -> Result<Self, ConfigError> {
        let config = ConfigCache::load(ConfigSource {
            store: options.store.clone(),
            dirs: options.dirs.clone(),
            embedded_tools: options.embedded_tools,
            client_rules: options.client_rules,
            secrets: options.secrets,
        })?;

        let services = Arc::new(Services {
            waiters: Waiters::new(&options.store),
            store: options.store,
            dirs: options.dirs,
            config,
            notifier: options.notifier,
            observer: options.observer,
            machine: options.machine,
            background_tasks: TaskTracker::new(),
        });

        Ok(Self { services })
    }

    /// Decides one call that `executor` is to run. It never waits for a person.
    ///
    /// Dropping the future cancels the call, which is then logged as cancelled.
    pub async fn authorize<E: Executor>(
        &self,
        client: &Client,
        call: &Call,
        executor: &E,
    ) -> Authorization<E::Handle> {
        let cancel_log = CancelLog::new(&self.services, client, call);

        until_current(&cancel_log, |attempt| {
            attempt_call(attempt, &cancel_log, executor)
        })
        .await
    }

    /// As [`Self::authorize`], but a pending call is held for the map's `wait` if an answer is
    /// likely to come.
    pub async fn authorize_and_hold<E: Executor>(
        &self,
        client: &Client,
        call: Call,
        executor: &E,
        holder: &impl Holder,
    ) -> Authorization<E::Handle> {
        let authorize = |call: Call| async move {
            let authorization = self.authorize(client, &call, executor).await;
            (call, authorization)
        };

        hold(self.services.clock(), client, call, holder, authorize).await
    }

    /// Logs a call that was turned away before it could be given to [`Self::authorize`].
    ///
    /// The answer has another refusal than this one if the client turns out to be revoked.
    pub async fn refuse(&self, client: &Client, call: &Call, refusal: Refusal) -> Refused {
        let cancel_log = CancelLog::new(&self.services, client, call);
        let attempt = |_| std::future::ready(Err(refusal.clone().into()));

        never_authorized(until_current(&cancel_log, attempt).await).await
    }

    /// Submits a plan for approval. Nothing runs, so at best the answer says who must approve it.
    pub async fn propose_plan<E: Executor>(
        &self,
        client: &Client,
        proposal: &Proposal,
        executor: &E,
    ) -> Refused {
        let plan = Call::plan();
        let cancel_log = CancelLog::new(&self.services, client, &plan);
        let attempt = |attempt| attempt_proposal(attempt, &plan, proposal, executor);

        never_authorized(until_current(&cancel_log, attempt).await).await
    }

    /// Spends the approval of a plan, holding the call if it has yet to come.
    pub async fn begin_plan<E: Executor>(
        &self,
        client: &Client,
        request_id: &str,
        executor: &E,
        holder: &impl Holder,
    ) -> Authorization<ApprovedPlan> {
        let authorize = |plan: Call| async move {
            let cancel_log = CancelLog::new(&self.services, client, &plan);
            let attempt = |attempt| attempt_beginning(attempt, &cancel_log, request_id, executor);
            let authorization = until_current(&cancel_log, attempt).await;

            drop(cancel_log);
            (plan, authorization)
        };

        let plan = Call::plan().resuming(request_id);
        hold(self.services.clock(), client, plan, holder, authorize).await
    }

    /// Decides the plan's next step. `progress` is stored with the step's record.
    pub async fn authorize_step<E: Executor>(
        &self,
        plan: &mut ApprovedPlan,
        progress: &Progress,
        executor: &E,
    ) -> Result<Authorized<E::Handle>, Refused> {
        let call = plan.next_step(progress);
        let authorized = self.authorize_part(plan, call, executor).await?;

        plan.note_authorized(authorized.judged().valid());
        Ok(authorized)
    }

    /// Decides the call that takes back the plan's step at `position`, which gave `result`.
    pub async fn authorize_undo<E: Executor>(
        &self,
        plan: &mut ApprovedPlan,
        position: usize,
        result: Option<&Json>,
        progress: &Progress,
        executor: &E,
    ) -> Result<Authorized<E::Handle>, Refused> {
        let call = plan.undo_of(position, result, progress);
        self.authorize_part(plan, call, executor).await
    }

    /// The request with this id, if it is this client's.
    pub async fn find_request(&self, view: &View, id: &str) -> Result<Option<Request>, StoreError> {
        let id = id.to_owned();
        let reading = self.store().read_async(move |tx| tx.get::<Request>(&id));
        let request = reading.await?;

        Ok(request.filter(|request| request.principal == view.principal))
    }

    /// The round with this id, if it belongs to this client and to the request that it repeats.
    pub async fn find_round(
        &self,
        view: &View,
        id: &str,
        binding: &RoundBinding<'_>,
    ) -> Result<Option<Round>, StoreError> {
        let key = id.to_owned();
        let reading = self
            .store()
            .read_async(move |tx| tx.get::<StoredRound>(&key));

        Ok(match reading.await? {
            Some(stored) if stored.binding == binding.digest(view.principal) => Some(Round {
                id: id.to_owned(),
                principal: view.principal,
                stored,
            }),
            _ => None,
        })
    }

    /// Ends a round that its client will not answer, and returns what its server had asked.
    pub async fn abandon_round(&self, id: &str) -> Result<Option<AbandonedRound>, StoreError> {
        let id = id.to_owned();
        let taking = self
            .store()
            .write_async(move |tx| StoredRound::take(tx, &id));

        Ok(taking.await?.map(|round| AbandonedRound {
            server: round.step.server,
            server_state: round.server_state,
        }))
    }

    /// The client's view of the configuration that was loaded last. It may be out of date, which
    /// [`Self::authorize`] finds out for itself.
    pub fn cached_view(&self, client: &Client) -> Option<Arc<View>> {
        self.services.config.cached_view(client)
    }

    /// The client's view of the configuration as it is now.
    pub async fn fresh_view(&self, client: &Client) -> Result<Arc<View>, IdentifyError> {
        self.services.config.fresh_view(client).await
    }

    /// The configuration that was loaded last.
    pub fn latest_config(&self) -> Arc<Config> {
        self.services.config.latest()
    }

    /// Returns once another configuration has been loaded in place of `config`.
    pub async fn config_replaced(&self, config: &Arc<Config>) {
        self.services.config.replaced(config).await;
    }

    /// Follows changes of the configuration, so that held calls hear of them. It never returns.
    pub async fn watch(&self) -> Infallible {
        loop {
            tokio::time::sleep(WATCH_INTERVAL).await;
            self.latest_config().look_at_files();

            // The next call meets the same error, and reports it.
            let _ = self.services.config.fresh().await;
        }
    }

    /// A lease for a message that carries nothing of the client's, such as a request to hear of
    /// changes to a server's lists. It holds until the client loses a grant.
    pub fn connection_lease(&self, client: &Client, view: &Arc<View>) -> Lease {
        let subject = Subject::Connection(Arc::clone(view));
        Lease::new(&self.services, client.clone(), subject, None)
    }

    /// What the policy may learn of this machine.
    pub fn facts(&self) -> io::Result<Disk> {
        self.services.facts()
    }

    /// The store that this gate records into.
    pub fn store(&self) -> &Store {
        &self.services.store
    }

    /// The folders from which its map is read.
    pub fn dirs(&self) -> &Dirs {
        &self.services.dirs
    }

    /// Writes the records that are still queued. Call it before the program ends.
    pub async fn shut_down(&self) {
        self.services.background_tasks.close();
        self.services.background_tasks.wait().await;
        self.store().flush().await;

        // That commit may have recorded a call that was cancelled meanwhile, and queued its ending.
        self.store().flush().await;
    }

    async fn authorize_part<E: Executor>(
        &self,
        plan: &ApprovedPlan,
        call: Result<Call, Refusal>,
        executor: &E,
    ) -> Result<Authorized<E::Handle>, Refused> {
        let client = plan.client();

        match call {
            Ok(call) => {
                self.authorize(client, &call, executor)
                    .await
                    .or_release()
                    .await
            }
            Err(refusal) => Err(self.refuse(client, &Call::plan(), refusal).await),
        }
    }
}

async fn never_authorized(authorization: Authorization<Infallible>) -> Refused {
    match authorization.or_release().await {
        Err(refused) => refused,
        Ok(authorized) => match authorized.dispatch().0 {},
    }
}

//! Everything that a verdict rests on, held in memory. The store's epoch and the files' stamps say when it is old.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use byleave_auth::{Credential, Directory, Vault};
use byleave_policy::{Dirs, Policy, Sanitiser};
use byleave_store::{Store, StoreError};
use byleave_wire::RpcError;
use parking_lot::RwLock;
use tokio::sync::{Mutex, watch};

use crate::doubts::Doubts;
use crate::gateway::{Connection, Failure};
use crate::launch::Prepared;
use crate::maps::{self, Applied, InForce, MapsError};
use crate::stamps::Stamps;
use crate::view::View;

/// Past this many credentials, the remembered views are forgotten and built again as they are needed.
const MAX_VIEWS: usize = 4096;

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(
        "nothing is served until an owner exists; run `byleave init`, or `byleave person add NAME`"
    )]
    NoOwner,
    #[error(
        "no map has been applied; run `byleave init`, or write byleave.toml and run `byleave apply`"
    )]
    NothingApplied,
    #[error(transparent)]
    Maps(#[from] MapsError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("reloading the map was interrupted")]
    Interrupted,
}

pub struct Snapshot {
    pub epoch: i64,
    pub directory: Directory,
    pub doubts: Doubts,
    pub sanitiser: Arc<Sanitiser>,
    /// How to start each server, or why it cannot be.
    pub launches: BTreeMap<String, Result<Prepared, String>>,
    compiled: Arc<Compiled>,
}

struct Compiled {
    applied: Applied,
    in_force: InForce,
    stamps: Stamps,
}

struct Current {
    snapshot: Arc<Snapshot>,
    /// A credential has one for each server and narrowing that it has connected with.
    views: RwLock<HashMap<Credential, Vec<Arc<View>>>>,
}

pub struct Live {
    store: Store,
    dirs: Dirs,
    current: watch::Sender<Current>,
    reloading: Mutex<()>,
    /// Who each credential was before it was revoked, so that the log can still name it.
    revoked: RwLock<HashMap<Credential, byleave_auth::Identity>>,
}

impl Snapshot {
    pub fn policy(&self) -> &Policy {
        &self.compiled.in_force.policy
    }

    pub fn look_at_files(&self) {
        self.compiled.stamps.look();
    }

    pub fn files_changed(&self) -> bool {
        self.compiled.stamps.changed()
    }

    pub fn applied(&self) -> &Applied {
        &self.compiled.applied
    }

    fn load(store: &Store, dirs: &Dirs, before: Option<&Self>) -> Result<Self, StartError> {
        let (epoch, directory, doubts, applied) = store.read(|tx| {
            Ok::<_, StoreError>((
                tx.epoch()?,
                Directory::load(tx)?,
                Doubts::load(tx)?,
                Applied::load(tx, dirs)?,
            ))
        })?;
        directory.owner().ok_or(StartError::NoOwner)?;
        let Some(applied) = applied else {
            // If the files are broken, that is the more useful thing to hear.
            byleave_policy::Map::load(&maps::read_files(dirs)?, dirs).map_err(MapsError::from)?;
            return Err(StartError::NothingApplied);
        };
        let compiled = match before.map(|before| &before.compiled) {
            Some(same) if same.applied.version == applied.version && !same.stamps.changed() => {
                Arc::clone(same)
            }
            before => Arc::new(Compiled::new(applied, dirs, before.map(Arc::as_ref))?),
        };
        let directory = directory.trusting(&compiled.in_force.policy.map().settings.oauth);
        let vault = Vault::new(store, &dirs.byleave_home);
        // One that cannot be decrypted cannot be handed to a server either.
        let stored = vault
            .list()
            .unwrap_or_default()
            .into_iter()
            .filter_map(|(name, _)| vault.expand(&format!("${{secret:{name}}}")).ok());
        let mut secrets: Vec<_> = stored.map(|secret| secret.value).collect();
        let servers = compiled.in_force.policy.map().servers.iter();
        let launches = servers
            .map(|(name, server)| {
                (
                    name.clone(),
                    Prepared::new(server, &vault, dirs, &mut secrets),
                )
            })
            .collect();
        Ok(Self {
            epoch,
            directory,
            doubts,
            sanitiser: Arc::new(Sanitiser::new(&secrets)),
            launches,
            compiled,
        })
    }
}

impl Compiled {
    fn new(applied: Applied, dirs: &Dirs, before: Option<&Self>) -> Result<Self, MapsError> {
        let same_applied = before.filter(|before| before.applied.version == applied.version);
        let last_good = same_applied.map_or(&applied.sources, |before| &before.in_force.files);
        let mut paths: BTreeSet<_> = maps::candidates(dirs)
            .into_iter()
            .map(|(_, path)| path)
            .collect();
        paths.extend(
            applied
                .sources
                .iter()
                .flat_map(|source| source.includes.keys().cloned()),
        );
        paths.extend(
            before
                .iter()
                .flat_map(|before| before.stamps.paths().map(Into::into)),
        );
        let mut stamps = Stamps::take(paths.into_iter());
        let in_force = applied.in_force(last_good, dirs)?;
        stamps.require(in_force.included.iter().cloned());

        let report = |in_force: &InForce| {
            in_force
                .problems
                .iter()
                .map(ToString::to_string)
                .collect::<Vec<_>>()
        };
        if before.is_none_or(|before| report(&before.in_force) != report(&in_force)) {
            report(&in_force)
                .iter()
                .for_each(|problem| tracing::warn!("{problem}\nThe last good map stays in force."));
        }
        Ok(Self {
            applied,
            in_force,
            stamps,
        })
    }
}

impl Live {
    pub fn load(store: &Store, dirs: &Dirs) -> Result<Self, StartError> {
        let snapshot = Arc::new(Snapshot::load(store, dirs, None)?);
        let current = watch::Sender::new(Current {
            snapshot,
            views: RwLock::default(),
        });
        Ok(Self {
            store: store.clone(),
            dirs: dirs.clone(),
            current,
            reloading: Mutex::default(),
            revoked: RwLock::default(),
        })
    }

    /// The connection's view under the files as they are now. Recording a call checks the epoch.
    pub async fn identify(&self, connection: &Connection) -> Result<Arc<View>, Failure> {
        if let Some(view) = self
            .known(connection)
            .filter(|view| !view.snapshot.files_changed())
        {
            return Ok(view);
        }
        Box::pin(self.identify_afresh(connection)).await
    }

    async fn identify_afresh(&self, connection: &Connection) -> Result<Arc<View>, Failure> {
        let snapshot = self.fresh().await?;
        if let Some(view) = self.known(connection) {
            return Ok(view);
        }
        let identity = snapshot
            .directory
            .identify(&connection.credential, jiff::Timestamp::now())
            .ok_or(Failure::Unauthenticated)?;
        let view = View::new(snapshot, identity, connection).map(Arc::new);
        let view = view.ok_or_else(|| {
            RpcError::invalid_params(format!(
                "Unknown server: {}",
                connection.server.as_deref().unwrap_or_default()
            ))
        })?;
        let current = self.current.borrow();
        if Arc::ptr_eq(&current.snapshot, &view.snapshot) {
            let mut views = current.views.write();
            if views.len() >= MAX_VIEWS {
                views.clear();
            }
            views
                .entry(connection.credential.clone())
                .or_default()
                .push(Arc::clone(&view));
        }
        Ok(view)
    }

    pub fn known(&self, connection: &Connection) -> Option<Arc<View>> {
        let current = self.current.borrow();
        let views = current.views.read();
        let views = views
            .get(&connection.credential)
            .filter(|_| !connection.credential.has_expired(jiff::Timestamp::now()))?;
        views.iter().find(|view| view.is_for(connection)).cloned()
    }

    pub fn revoked_caller(&self, credential: &Credential) -> Option<byleave_auth::Identity> {
        self.revoked.read().get(credential).cloned()
    }

    /// The snapshot, reloaded if the store or a file has moved on.
    pub async fn fresh(&self) -> Result<Arc<Snapshot>, StartError> {
        if let Some(snapshot) = self.unless_old().await? {
            return Ok(snapshot);
        }
        let _alone = self.reloading.lock().await;
        if let Some(snapshot) = self.unless_old().await? {
            return Ok(snapshot);
        }
        let (store, dirs, before) = (self.store.clone(), self.dirs.clone(), self.snapshot());
        let loading =
            tokio::task::spawn_blocking(move || Snapshot::load(&store, &dirs, Some(&before)));
        let snapshot = Arc::new(loading.await.map_err(|_| StartError::Interrupted)??);
        let old = self.current.send_replace(Current {
            snapshot: Arc::clone(&snapshot),
            views: RwLock::default(),
        });
        self.remember_revoked(old, &snapshot);
        Ok(snapshot)
    }

    /// Returns when `snapshot` is no longer the current one.
    pub async fn replaced(&self, snapshot: &Arc<Snapshot>) {
        // The sender lives as long as `self`.
        let _ = self
            .current
            .subscribe()
            .wait_for(|current| !Arc::ptr_eq(&current.snapshot, snapshot))
            .await;
    }

    async fn unless_old(&self) -> Result<Option<Arc<Snapshot>>, StoreError> {
        let epoch = self.store.epoch().await?;
        Ok(Some(self.snapshot())
            .filter(|snapshot| snapshot.epoch == epoch && !snapshot.files_changed()))
    }

    pub fn snapshot(&self) -> Arc<Snapshot> {
        Arc::clone(&self.current.borrow().snapshot)
    }

    fn remember_revoked(&self, old: Current, now: &Snapshot) {
        let mut revoked = self.revoked.write();
        for (credential, views) in old.views.into_inner() {
            if let Some(view) = views.first().filter(|_| {
                now.directory
                    .identify(&credential, jiff::Timestamp::now())
                    .is_none()
            }) {
                if revoked.len() >= MAX_VIEWS {
                    revoked.clear();
                }
                revoked.insert(credential, view.identity.clone());
            }
        }
    }
}

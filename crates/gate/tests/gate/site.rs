//! An installation of byleave in a temporary folder, and what its people do there.

use std::fs;
use std::io::Write;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, SystemTime};

use byleave_auth::agents::{self, Pairing};
use byleave_auth::{AuthError, Credential, SignedIn, people};
use byleave_gate::Client;
use byleave_gate::approvals::Approvals;
use byleave_gate::maps::{self, Applied, MAP_FILE};
use byleave_policy::{Dirs, Map, Narrowing};
use byleave_store::{Filter, Store, StoreError};
use byleave_wire::Secret;
use tempfile::{NamedTempFile, TempDir};

use crate::clock::ManualClock;
use crate::map::{TestMap, pins};
use crate::replica::Replica;

pub const DATABASE_FILE: &str = "byleave.db";

/// Hashing passphrases is slow, so every site starts from a copy of one store.
static TEMPLATE: LazyLock<Template> = LazyLock::new(Template::new);

/// A store with two people in it.
struct Template {
    database: Vec<u8>,
    dana: SignedIn,
    sam: SignedIn,
}

impl Template {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let clock = Arc::new(ManualClock::new());
        let store = Store::open_with_clock(folder.path(), None, clock).unwrap();

        let dana = people::add_owner(&store, "dana", &passphrase()).unwrap();
        people::add(&store, &dana, "sam", Some(&passphrase()), false).unwrap();
        let sam = people::sign_in(&store, "sam", &passphrase()).unwrap();

        // Closing the store moves its write-ahead file into the database.
        drop(store);
        let database = fs::read(folder.path().join(DATABASE_FILE)).unwrap();

        Self {
            database,
            dana,
            sam,
        }
    }
}

/// Everyone's passphrase.
pub fn passphrase() -> Secret {
    Secret::new("correct horse battery staple")
}

/// A store with the usual map applied. Both of its people are approvers.
pub struct Site {
    pub clock: Arc<ManualClock>,
    pub dirs: Dirs,
    /// The people's own connection, which no gate uses.
    pub store: Store,
    pub approvals: Approvals,
    /// The owner, for whom every agent acts.
    pub dana: SignedIn,
    pub sam: SignedIn,
    edits: AtomicU64,
    _folder: TempDir,
}

impl Site {
    pub fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let home = folder.path().canonicalize().unwrap();
        let dirs = Dirs {
            cwd: home.join("work"),
            byleave_home: home.join("byleave"),
            home,
        };

        fs::create_dir(&dirs.cwd).unwrap();
        fs::create_dir(&dirs.byleave_home).unwrap();
        fs::write(dirs.byleave_home.join(DATABASE_FILE), &TEMPLATE.database).unwrap();

        let clock = Arc::new(ManualClock::new());
        let store = Store::open_with_clock(&dirs.byleave_home, None, clock.clone()).unwrap();

        let site = Self {
            clock,
            dirs,
            approvals: Approvals::new(&store),
            store,
            dana: TEMPLATE.dana.clone(),
            sam: TEMPLATE.sam.clone(),
            edits: AtomicU64::new(0),
            _folder: folder,
        };
        site.apply(TestMap::USUAL).unwrap();
        site
    }

    /// A new site, with one replica and the agent `bot`.
    pub fn with_agent() -> (Self, Replica, Client) {
        let site = Self::new();
        let bot = site.pair("bot").unwrap();
        let replica = Replica::open(&site).unwrap();

        (site, replica, bot)
    }

    /// Saves the map's file, without applying it.
    pub fn edit(&self, map: TestMap) {
        let mut draft = NamedTempFile::new_in(&self.dirs.byleave_home).unwrap();
        draft.write_all(map.text().as_bytes()).unwrap();

        // The gate waits in real time for a young file to settle, so each edit gets an old date.
        let number = self.edits.fetch_add(1, Ordering::Relaxed);
        let long_ago = SystemTime::UNIX_EPOCH + Duration::from_secs(number);
        draft.as_file().set_modified(long_ago).unwrap();

        let path = self.dirs.byleave_home.join(MAP_FILE);
        draft.persist(path).unwrap();
    }

    /// Saves the map's file, and applies it.
    pub fn apply(&self, map: TestMap) -> Result<(), StoreError> {
        self.edit(map);

        let sources = maps::read_files(&self.dirs).unwrap();
        let map = Map::load(&sources, &self.dirs).unwrap();
        Applied::save(&self.store, &self.dirs, &sources, &map, &pins(), &self.dana)
    }

    /// Pairs an agent with every grant that the map's tools need.
    pub fn pair(&self, agent: &str) -> Result<Client, AuthError> {
        let pairing = Pairing {
            agent,
            person: "dana",
            servers: &["shop".to_owned(), "files".to_owned()],
            collections: None,
        };
        let secret = agents::pair(&self.store, &self.dirs.byleave_home, &self.dana, pairing)?;

        for capability in ["shop:write", "shop:pay", "files:write"] {
            agents::grant(&self.store, &self.dana, agent, &capability.parse()?, None)?;
        }

        let credential = Credential::Pairing(secret.digest());
        Ok(Client::new(credential, Narrowing::default()))
    }

    /// Takes one capability from an agent, or all. The clock moves on by the time that this waits.
    pub fn revoke(&self, agent: &str, capability: Option<&str>) {
        let capability = capability.map(|capability| capability.parse().unwrap());
        let home = &self.dirs.byleave_home;

        agents::revoke(&self.store, home, "dana", agent, capability.as_ref(), None).unwrap();
    }

    /// Approves a request as sam.
    pub fn approve(&self, id: &str) {
        self.approvals.approve(id, &self.sam, None, None).unwrap();
    }

    pub fn remove_sam(&self) {
        people::remove(&self.store, &self.dirs.byleave_home, &self.dana, "sam").unwrap();
    }

    /// The outcome of every call in the log, oldest first.
    pub fn outcomes(&self) -> Vec<String> {
        let calls = self.store.calls(&Filter::default()).unwrap();
        calls.into_iter().map(|call| call.outcome).collect()
    }
}

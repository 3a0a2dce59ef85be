//! People and secrets on a real store, with a clock that the tests move.

#![expect(clippy::unwrap_used, reason = "a test fails by panicking")]

use std::fs;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use byleave_auth::agents::{self, Pairing, REVOKE_GRACE};
use byleave_auth::{AuthError, SignedIn, Vault, people};
use byleave_store::{Clock, Store};
use byleave_wire::Secret;
use jiff::Timestamp;
use parking_lot::Mutex;
use tempfile::TempDir;

/// A clock that moves only when something waits.
#[derive(Default)]
struct ManualClock(Mutex<Duration>);

impl Clock for ManualClock {
    fn now(&self) -> Timestamp {
        Timestamp::UNIX_EPOCH + self.uptime()
    }

    fn uptime(&self) -> Duration {
        *self.0.lock()
    }

    fn sleep(&self, duration: Duration) -> Pin<Box<dyn Future<Output = ()> + Send + '_>> {
        Box::pin(async move { self.block_for(duration) })
    }

    fn block_for(&self, duration: Duration) {
        *self.0.lock() += duration;
    }
}

/// A new store whose owner is dana. Everyone has the same passphrase.
struct Site {
    home: TempDir,
    store: Store,
    owner: SignedIn,
}

impl Site {
    fn new() -> Self {
        let home = TempDir::new().unwrap();
        let clock = Arc::new(ManualClock::default());
        let store = Store::open_with_clock(home.path(), None, clock).unwrap();
        let owner = people::add_owner(&store, "dana", &passphrase()).unwrap();

        Self { home, store, owner }
    }

    fn add_admin(&self, name: &str) -> SignedIn {
        people::add(&self.store, &self.owner, name, Some(&passphrase()), true).unwrap();
        people::sign_in(&self.store, name, &passphrase()).unwrap()
    }

    fn remove(&self, name: &str) {
        people::remove(&self.store, self.home.path(), &self.owner, name).unwrap();
    }

    fn vault(&self) -> Vault {
        Vault::new(&self.store, self.home.path())
    }

    fn all_secrets(&self) -> Result<Vec<Secret>, AuthError> {
        self.store.read(|tx| self.vault().all_secrets(tx))
    }
}

fn passphrase() -> Secret {
    Secret::new("correct horse battery staple")
}

#[test]
fn a_proof_is_for_one_holder_of_a_name() {
    let site = Site::new();
    let earlier = site.add_admin("sam");
    let (_, proof) = people::sign_in_with_proof(&site.store, "sam", &passphrase()).unwrap();

    site.remove("sam");
    let later = site.add_admin("sam");

    assert!(proof.is_for(&earlier));
    assert!(!proof.is_for(&later));
    assert!(!proof.is_for(&site.owner));
    assert_ne!(earlier.storage_name(), later.storage_name());
}

#[test]
fn a_removed_admin_changes_nothing_with_an_earlier_sign_in() {
    let site = Site::new();
    let removed = site.add_admin("sam");
    site.remove("sam");
    site.add_admin("sam");

    let pairing = Pairing {
        agent: "helper",
        person: "sam",
        servers: &["notes".to_owned()],
        collections: None,
    };
    let errors = [
        agents::pair(&site.store, site.home.path(), &removed, pairing).err(),
        people::add(&site.store, &removed, "eve", None, true).err(),
        people::set_passphrase(&site.store, &removed, "sam", &passphrase()).err(),
        site.vault().set(&removed, "key", &passphrase()).err(),
        site.vault().reset(&removed).err(),
    ];

    for error in errors {
        assert!(matches!(error, Some(AuthError::SignInEnded)), "{error:?}");
    }
}

#[test]
fn removing_a_person_waits_on_the_stores_clock() {
    let site = Site::new();
    site.add_admin("sam");

    site.remove("sam");

    assert_eq!(site.store.clock().uptime(), REVOKE_GRACE);
}

#[test]
fn the_back_off_ends_by_the_stores_clock() {
    let site = Site::new();
    let sign_in = |passphrase: &Secret| people::sign_in(&site.store, "dana", passphrase);
    for _ in 0..5 {
        let wrong = sign_in(&Secret::new("a typo"));
        assert!(matches!(wrong, Err(AuthError::WrongPassphrase)));
    }

    site.store.clock().block_for(Duration::from_millis(1999));
    assert!(matches!(
        sign_in(&passphrase()),
        Err(AuthError::BackOff { .. })
    ));

    site.store.clock().block_for(Duration::from_millis(1));
    assert!(sign_in(&passphrase()).is_ok());
}

#[test]
fn all_secrets_are_read_or_the_error_says_whether_it_may_pass() {
    let site = Site::new();
    assert!(site.all_secrets().unwrap().is_empty());

    let value = Secret::new("the value");
    site.vault().set(&site.owner, "key", &value).unwrap();
    assert_eq!(site.all_secrets().unwrap(), [value]);

    let key_file = site.home.path().join("secrets.key");
    fs::write(&key_file, "00".repeat(32)).unwrap();
    let wrong_key = site.all_secrets().unwrap_err();
    assert!(matches!(wrong_key, AuthError::WrongKey) && !wrong_key.is_transient());

    fs::remove_file(&key_file).unwrap();
    let no_key = site.all_secrets().unwrap_err();
    assert!(matches!(no_key, AuthError::KeyMissing { .. }) && !no_key.is_transient());

    // Reading a folder fails as any other I/O error does.
    fs::create_dir(&key_file).unwrap();
    assert!(site.all_secrets().unwrap_err().is_transient());
}

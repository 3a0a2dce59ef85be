//! The gate that judges a line, with the rules and the `PATH` of that line's client.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use byleave_gate::{ConfigError, Gate, Notifier, Options};
use byleave_policy::{ClientRules, Dirs, MachineFacts};
use byleave_sandbox::contained::Sandbox;
use byleave_store::Store;
use parking_lot::Mutex;

/// Opens gates, and keeps the last, since one client's settings seldom change.
pub struct Gates {
    source: GateSource,
    latest: Mutex<(ClientSettings, Gate)>,
}

/// What a gate takes from the client, and not from the store or the map.
#[derive(Clone, Default, PartialEq)]
pub struct ClientSettings {
    pub rules: ClientRules,
    pub search_path: Vec<PathBuf>,
}

#[derive(Clone)]
struct GateSource {
    store: Store,
    dirs: Dirs,
    notifier: Arc<dyn Notifier>,
    sandbox: Arc<Sandbox>,
}

/// What the judge may know of a running sandbox.
struct SandboxFacts {
    sandbox: Arc<Sandbox>,
    search_path: Vec<PathBuf>,
}

impl Gates {
    /// It fails if the configuration cannot be loaded with every secret that must be masked.
    pub fn open(
        store: Store,
        dirs: &Dirs,
        notifier: Arc<dyn Notifier>,
        sandbox: &Arc<Sandbox>,
    ) -> Result<Self, ConfigError> {
        let source = GateSource {
            store,
            dirs: dirs.clone(),
            notifier,
            sandbox: Arc::clone(sandbox),
        };

        let settings = ClientSettings::default();
        let gate = source.open(&settings)?;

        Ok(Self {
            source,
            latest: Mutex::new((settings, gate)),
        })
    }

    /// The gate that was used last.
    pub fn latest(&self) -> Gate {
        self.latest.lock().1.clone()
    }

    /// A gate with these settings.
    pub async fn with(&self, settings: ClientSettings) -> Result<Gate, ConfigError> {
        if let (latest_settings, gate) = &*self.latest.lock()
            && *latest_settings == settings
        {
            return Ok(gate.clone());
        }

        let source = self.source.clone();
        let to_open = settings.clone();
        let opening = tokio::task::spawn_blocking(move || source.open(&to_open));
        let gate = opening.await.map_err(|_| ConfigError::Interrupted)??;

        *self.latest.lock() = (settings, gate.clone());
        Ok(gate)
    }
}

impl GateSource {
    fn open(&self, settings: &ClientSettings) -> Result<Gate, ConfigError> {
        let machine = SandboxFacts {
            sandbox: Arc::clone(&self.sandbox),
            search_path: settings.search_path.clone(),
        };

        Gate::open(Options {
            machine: Arc::new(machine),
            client_rules: settings.rules.clone(),
            ..Options::new(&self.store, &self.dirs, Arc::clone(&self.notifier))
        })
    }
}

impl MachineFacts for SandboxFacts {
    /// A keeper exists only while its sandbox does.
    fn can_contain(&self) -> Result<(), String> {
        Ok(())
    }

    fn has_contained_processes(&self) -> bool {
        self.sandbox.has_processes()
    }

    fn search_path(&self) -> Option<Vec<PathBuf>> {
        Some(self.search_path.clone())
    }
}

impl fmt::Debug for SandboxFacts {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("SandboxFacts")
    }
}

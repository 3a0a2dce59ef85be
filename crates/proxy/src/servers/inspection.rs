//! Starting a server only to read what it says about itself, as `apply` and `init` do.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use byleave_auth::{Directory, Vault};
use byleave_gate::LaunchValues;
use byleave_policy::{Dirs, Policy, Sanitiser, Server};
use byleave_store::Store;
use byleave_wire::Catalog;
use parking_lot::Mutex;

use super::launch::{Instance, Recipe, RunsFor};
use super::tokens::TokenMask;

/// How much of what a server has printed is shown when it fails to start.
const SHOWN_LINES: usize = 12;

/// Why a server could not be read. Its secrets are masked.
#[derive(Debug, thiserror::Error)]
#[error("{cause}{}", .last_lines.concat())]
pub struct InspectionError {
    cause: String,
    last_lines: Vec<String>,
    /// Whether a remote server wants the person to sign in first.
    pub wants_sign_in: bool,
}

/// Starts a server as it would run for this person, reads its catalog, and stops it.
///
/// `policy` has the rules on files. Without it, no rule holds for single files.
pub async fn inspect(
    store: &Store,
    dirs: &Dirs,
    policy: Option<&Policy>,
    server: &Arc<Server>,
    person: &str,
) -> Result<Catalog, InspectionError> {
    let directory = store
        .read_async(Directory::load)
        .await
        .map_err(InspectionError::of)?;

    // A map can be previewed before anyone exists to run it for.
    let storage_name = directory.storage_name(person).unwrap_or_default();

    let vault = Vault::new(store, &dirs.byleave_home);
    let values = fill_in(vault.clone(), Arc::clone(server)).await?;
    let recipe = Recipe {
        server,
        values: &values,
        dirs,
        policy,
    };
    let wants_sign_in = Arc::new(AtomicBool::new(false));
    let instance = Instance {
        person: RunsFor {
            name: person,
            storage_name,
        },
        vault,
        token_mask: TokenMask::default(),
        wants_sign_in: Arc::clone(&wants_sign_in),
        extension: None,
    };

    let last_lines = Arc::new(Mutex::new(VecDeque::new()));
    let report = {
        let last_lines = Arc::clone(&last_lines);
        move |line: &str| keep_line(&mut last_lines.lock(), line)
    };

    let upstream = recipe
        .build(instance, report)
        .map_err(InspectionError::of)?;
    let catalog = upstream.catalog().await;
    upstream.stop().await;

    match catalog {
        Ok(catalog) => Ok(Arc::unwrap_or_clone(catalog)),
        Err(error) => {
            let sanitiser = Sanitiser::new(&values.secrets);

            Err(InspectionError {
                cause: sanitiser.text(&error.to_string()).into_owned(),
                last_lines: last_lines.lock().drain(..).collect(),
                wants_sign_in: wants_sign_in.load(Ordering::Relaxed),
            })
        }
    }
}

impl InspectionError {
    fn of(cause: impl ToString) -> Self {
        Self {
            cause: cause.to_string(),
            last_lines: Vec::new(),
            wants_sign_in: false,
        }
    }
}

async fn fill_in(vault: Vault, server: Arc<Server>) -> Result<LaunchValues, InspectionError> {
    let filling = tokio::task::spawn_blocking(move || LaunchValues::fill_in(&server, &vault));
    let filled = filling.await.map_err(InspectionError::of)?;

    filled.map_err(|unfilled| InspectionError::of(unfilled.error))
}

fn keep_line(lines: &mut VecDeque<String>, line: &str) {
    lines.push_back(format!("\n  | {line:.300}"));

    if lines.len() > SHOWN_LINES {
        lines.pop_front();
    }
}

//! Reading what servers offer, and signing the person in to those that want it.

use std::sync::Arc;

use byleave_auth::{Sealed, Vault};
use byleave_policy::{Dirs, Policy, Server};
use byleave_store::{Entry, Store};
use serde::{Deserialize, Serialize};

use super::naming::NewServer;
use super::{Init, tables};
use crate::error::Result;
use crate::{Inspection, NotRead, Setup};

/// The section of a remote server that an admin let `init` reach, and that nobody has signed in to.
/// Its key is the server's name. It is encrypted, because it may hold secrets.
#[derive(Serialize, Deserialize)]
struct AwaitingSignIn(Sealed);

impl Entry for AwaitingSignIn {
    const KIND: &'static str = "awaiting-sign-in";
}

/// Starts each server and reads its catalog. The results are in the order of the servers.
pub fn read_catalogs(
    init: &Init,
    policy: Option<&Policy>,
    servers: &[Arc<Server>],
) -> Result<Vec<Inspection>> {
    let checks = init.setup.checks;
    let person = init.admin.name();
    let mut inspections = checks.inspect(policy, servers, person)?;

    for (server, inspection) in servers.iter().zip(&mut inspections) {
        if !matches!(inspection, Err(not_read) if not_read.wants_sign_in) {
            continue;
        }

        if let Err(error) = (init.options.sign_in_to)(server, init.admin) {
            *inspection = Err(not_signed_in(&server.name, &error.to_string()));
            continue;
        }

        let again = checks.inspect(policy, &[Arc::clone(server)], person)?;
        if let Some(second) = again.into_iter().next() {
            *inspection = second;
        }
    }

    Ok(inspections)
}

fn not_signed_in(server: &str, cause: &str) -> NotRead {
    NotRead {
        why: format!(
            "it needs a sign-in, and {cause}. Run `byleave login {server}`, and then `byleave \
             init` again"
        ),
        wants_sign_in: true,
    }
}

/// Lets `byleave login` find a server that is in no map yet.
pub fn keep_for_login(setup: &Setup, server: &NewServer) -> Result<()> {
    let section = tables::server_section(&server.name, &server.launch, Default::default());
    let entry = AwaitingSignIn(setup.vault().seal(&label(&server.name), &section)?);

    setup.store.write(|tx| tx.put(&server.name, &entry, None))?;
    Ok(())
}

/// Call it once the map has a server of this name.
pub fn forget_for_login(setup: &Setup, name: &str) -> Result<()> {
    setup.store.write(|tx| tx.remove::<AwaitingSignIn>(name))?;
    Ok(())
}

/// The remote server of this name that `init` had to leave alone for lack of a sign-in.
pub fn server_awaiting_sign_in(
    store: &Store,
    dirs: &Dirs,
    name: &str,
) -> Result<Option<Arc<Server>>> {
    let Some(AwaitingSignIn(sealed)) = store.read(|tx| tx.get(name))? else {
        return Ok(None);
    };

    let section = Vault::new(store, &dirs.byleave_home).open(&label(name), &sealed)?;
    tables::server_in(dirs, name, section).map(Some)
}

fn label(server: &str) -> String {
    format!("awaiting sign-in {server}")
}

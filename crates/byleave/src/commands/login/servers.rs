//! Which server a name means to `byleave login`.

use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use byleave_gate::maps;
use byleave_policy::{Connection, Dirs, Map, Server};
use byleave_setup::init;
use byleave_store::Store;

/// A server, with what the person should do once they have signed in to it.
pub struct NamedServer {
    pub server: Arc<Server>,
    pub next_step: &'static str,
}

const APPLY_NEXT: &str = " Now `byleave apply` can read its tools.";

/// The applied map comes first, so that an edit which nobody has reviewed cannot steer the sign-in
/// to a server that is in use.
pub fn find(store: &Store, dirs: &Dirs, name: &str) -> Result<NamedServer> {
    if let Some((applied, in_force)) = maps::current(store, dirs)?
        && let Some(server) = in_force.policy.map().servers.get(name)
    {
        let pinned = applied.pins.get(name);
        let has_tools = pinned.is_some_and(|catalog| !catalog.tools.is_empty());

        return Ok(NamedServer {
            server: Arc::clone(server),
            next_step: if has_tools { "" } else { APPLY_NEXT },
        });
    }

    let mut in_files = Map::load(&maps::read_files(dirs)?, dirs)?;
    if let Some(server) = in_files.servers.remove(name) {
        check_unapplied(&server)?;
        let next_step = APPLY_NEXT;
        return Ok(NamedServer { server, next_step });
    }

    match init::server_awaiting_sign_in(store, dirs, name)? {
        Some(server) => Ok(NamedServer {
            server,
            next_step: " Now `byleave init` can route it.",
        }),
        None => bail!("the map has no server named {name}; add it, or run `byleave init`"),
    }
}

/// Nobody has reviewed this server, so it may be sent no secret, and its address is shown.
fn check_unapplied(server: &Server) -> Result<()> {
    let Connection::Url { url, oauth, .. } = &server.connection else {
        return Ok(());
    };
    let oauth = oauth.clone().unwrap_or_default();
    let name = &server.name;

    let settings = [oauth.issuer, oauth.client_id, oauth.client_metadata_url];
    let mut texts = settings.iter().flatten().chain(&oauth.scopes).chain([url]);
    let has_secret = oauth.client_secret.is_some() || oauth.private_key.is_some();
    ensure!(
        !has_secret && !texts.any(|text| text.contains("${")),
        "{name} is not applied, and signing in would send it a secret or a variable; review it \
         with `byleave apply` first"
    );

    let host = url::Url::parse(url)?.origin().ascii_serialization();
    note!(
        "{name} is not applied yet. {} says that it is at {host}.",
        server.origin
    );
    Ok(())
}

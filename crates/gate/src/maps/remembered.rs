//! Puts an accepted offer in force.
//!
//! Its rules are added both to the file and to the applied copy of that file, each by itself. So an
//! edit that waits for `apply` goes on waiting, and a line that was deleted stays without force.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use byleave_auth::SignedIn;
use byleave_policy::{Dirs, Level, Map, Offer, REMEMBERED_FILE, Source, UnwritableOffer};
use byleave_store::{StoreError, Tx, private_file};
use byleave_wire::object;

use super::applied::Applied;
use super::error::MapsError;
use super::files::read_text;

/// Why an offer was not put in force.
#[derive(Debug, thiserror::Error)]
pub enum RememberError {
    #[error("cannot add to {}, because {cause}; mend or delete it", path.display())]
    Unwritable {
        path: PathBuf,
        cause: UnwritableOffer,
    },
    #[error(transparent)]
    File(#[from] MapsError),
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// Adds the offer's rules, and logs that. Write transactions are serial, so no two of these edit
/// the file at once. If the transaction fails afterwards, the new lines are an edit with no force.
pub fn remember(
    tx: &mut Tx,
    byleave_home: &Path,
    offer: &Offer,
    request_id: &str,
    by: &SignedIn,
) -> Result<(), RememberError> {
    let path = byleave_home.join(REMEMBERED_FILE);
    let with_offer = |text: &str| {
        offer.added_to(text).map_err(|cause| {
            let path = path.clone();
            RememberError::Unwritable { path, cause }
        })
    };

    let on_disk = with_offer(&read_text(&path)?.unwrap_or_default())?;
    check_loads(&path, &on_disk, byleave_home)?;
    let applied = with_offer(&Applied::remembered_text(tx)?)?;

    let details = object! {
        "request" => request_id,
        "project" => offer.project.to_string_lossy(),
        "allow" => offer.allow,
        "reach" => offer.reach,
        "unconfined" => offer.unconfined,
        "version" => Applied::save_remembered(tx, applied, by)?,
    };
    tx.log_change(by.name(), "remember", details)?;

    // People keep such files among their dotfiles, and replacing the link would cut them off.
    if path.is_symlink() {
        let written = fs::write(&path, on_disk);
        return Ok(written.map_err(|cause| MapsError::Io { path, cause })?);
    }
    Ok(private_file::write(&path, &on_disk)?)
}

/// A file with a mistake would give way to the applied copy, which may hold deleted lines.
fn check_loads(path: &Path, text: &str, byleave_home: &Path) -> Result<(), MapsError> {
    let source = Source {
        level: Level::Remembered,
        path: path.into(),
        text: text.into(),
        includes: BTreeMap::new(),
    };

    // The tables of all projects are checked, whichever folders these are.
    let dirs = Dirs {
        home: byleave_home.into(),
        cwd: byleave_home.into(),
        byleave_home: byleave_home.into(),
    };
    Map::load(&[source], &dirs)?;
    Ok(())
}

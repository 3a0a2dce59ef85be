//! Where a process finds byleave's folder, the store and its agent's credential.
//!
//! The command line and every program that embeds the gate find them here, and so agree on them.

use std::env;
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};

use byleave_auth::{AuthError, Credential, Directory, agents};
use byleave_policy::Dirs;
use byleave_store::{Store, StoreError};
use byleave_wire::Secret;

/// Why the folders or the credential could not be found.
#[derive(Debug, thiserror::Error)]
pub enum EnvironmentError {
    #[error("cannot read the working directory")]
    WorkingDirectory(#[source] io::Error),
    #[error("cannot read this process's own state in /proc: {0}")]
    OwnProcess(io::Error),
    #[error("set HOME or BYLEAVE_HOME")]
    NoHome,
    #[error(
        "{0} is not paired here: pair it with `byleave pair {0} --server NAME`, or set \
         BYLEAVE_AGENT_SECRET"
    )]
    NotPaired(String),
    #[error(
        "the secret is not {0}'s, or {0} has been revoked; `byleave agents` lists who is paired"
    )]
    WrongSecret(String),
    #[error(transparent)]
    Auth(#[from] AuthError),
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// Finds this process's folders. `BYLEAVE_HOME` moves byleave's own.
pub fn dirs() -> Result<Dirs, EnvironmentError> {
    let cwd = env::current_dir().map_err(EnvironmentError::WorkingDirectory)?;
    let chosen = variable("BYLEAVE_HOME").map(|path| cwd.join(path));

    // A service's account may have no home folder.
    let home = env::home_dir().or_else(|| chosen.clone());
    let home = home.ok_or(EnvironmentError::NoHome)?;
    let byleave_home = chosen.unwrap_or_else(|| settings_folder(&home).join("byleave"));

    Ok(Dirs {
        home,
        cwd,
        byleave_home,
    })
}

/// Opens the store that `BYLEAVE_STORE` names, or else the one in byleave's folder. It blocks.
pub fn open_store(byleave_home: &Path) -> Result<Store, StoreError> {
    let url = variable("BYLEAVE_STORE");
    let url = url.as_deref().map(OsStr::to_string_lossy);

    Store::open(byleave_home, url.as_deref())
}

/// The credential of the named agent. Without a name, it is the local owner's own. It blocks.
pub fn credential(
    agent: Option<&str>,
    store: &Store,
    byleave_home: &Path,
) -> Result<Credential, EnvironmentError> {
    let Some(agent) = agent else {
        return Ok(Credential::Owner);
    };
    let Some(secret) = agent_secret(agent, byleave_home)? else {
        return Err(EnvironmentError::NotPaired(agent.to_owned()));
    };

    let credential = Credential::Pairing(secret.digest());
    let directory = store.read(Directory::load)?;
    let identity = directory.identify(&credential, store.clock().now());

    let proved_agent = identity.and_then(|identity| identity.agent);
    if proved_agent.as_deref() != Some(agent) {
        return Err(EnvironmentError::WrongSecret(agent.to_owned()));
    }

    Ok(credential)
}

/// Where applications keep their settings on this platform.
pub fn settings_folder(home: &Path) -> PathBuf {
    if cfg!(target_os = "macos") {
        return home.join("Library/Application Support");
    }

    let (name, usual) = if cfg!(windows) {
        ("APPDATA", "AppData/Roaming")
    } else {
        ("XDG_CONFIG_HOME", ".config")
    };

    match variable(name) {
        Some(folder) => folder.into(),
        None => home.join(usual),
    }
}

/// The secret from the environment, or else the one that `pair` left in byleave's folder.
pub fn agent_secret(agent: &str, byleave_home: &Path) -> Result<Option<Secret>, EnvironmentError> {
    match env::var("BYLEAVE_AGENT_SECRET") {
        Ok(secret) if !secret.is_empty() => Ok(Some(Secret::new(secret.trim()))),
        _ => Ok(agents::local_credential(byleave_home, agent)?),
    }
}

/// An empty variable counts as unset.
fn variable(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}

//! What every command starts from: where it runs, and where byleave keeps its files.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use byleave_policy::Dirs;
use byleave_setup::clients::Folders;
use byleave_store::Store;

/// The result of a command that ran to its end.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Finding {
    /// Exit status 0.
    Fine,
    /// Exit status 1: a check failed, or the answer is no.
    Negative,
}

impl Finding {
    /// `Fine` if the condition holds, and otherwise `Negative`.
    pub fn fine_if(condition: bool) -> Self {
        if condition {
            Self::Fine
        } else {
            Self::Negative
        }
    }
}

/// The folders in which a command runs.
#[derive(Clone)]
pub struct Context {
    /// The user's home folder.
    pub home: PathBuf,
    pub cwd: PathBuf,
    /// The folder that holds the user's map, the keys and, unless it is PostgreSQL, the store.
    pub byleave_home: PathBuf,
}

impl Context {
    /// Finds the folders. `BYLEAVE_HOME` moves byleave's own.
    pub fn from_environment() -> Result<Self> {
        let cwd = env::current_dir().context("cannot read the working directory")?;
        let chosen = variable("BYLEAVE_HOME").map(|path| cwd.join(path));

        // A service's account may have no home folder.
        let home = env::home_dir().or_else(|| chosen.clone());
        let home = home.context("set HOME or BYLEAVE_HOME")?;
        let byleave_home = chosen.unwrap_or_else(|| settings_folder(&home).join("byleave"));

        Ok(Self {
            home,
            cwd,
            byleave_home,
        })
    }

    /// The same folders, as the other crates take them.
    pub fn dirs(&self) -> Dirs {
        Dirs {
            home: self.home.clone(),
            cwd: self.cwd.clone(),
            byleave_home: self.byleave_home.clone(),
        }
    }

    /// Where clients keep their settings.
    pub fn client_folders(&self) -> Folders {
        Folders {
            home: self.home.clone(),
            cwd: self.cwd.clone(),
            applications: settings_folder(&self.home),
        }
    }

    /// Opens the store that `BYLEAVE_STORE` names, or else the one in byleave's folder.
    pub fn store(&self) -> Result<Store> {
        let url = variable("BYLEAVE_STORE");
        let url = url.as_deref().map(OsStr::to_string_lossy);

        Ok(Store::open(&self.byleave_home, url.as_deref())?)
    }
}

/// Runs a future on this thread. A single thread is the fastest way to serve small calls.
pub fn block_on<T>(future: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let result = runtime.block_on(future);

    // A thread that still waits for input must not keep the process alive.
    runtime.shutdown_background();
    result
}

/// Where applications keep their settings on this platform.
fn settings_folder(home: &Path) -> PathBuf {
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

/// An empty variable counts as unset.
fn variable(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}

//! What every command starts from: where it runs, and where byleave keeps its files.

use std::path::PathBuf;

use anyhow::Result;
use byleave_gate::environment;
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
        let dirs = environment::dirs()?;

        Ok(Self {
            home: dirs.home,
            cwd: dirs.cwd,
            byleave_home: dirs.byleave_home,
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
            applications: environment::settings_folder(&self.home),
        }
    }

    /// Opens the store that `BYLEAVE_STORE` names, or else the one in byleave's folder.
    pub fn store(&self) -> Result<Store> {
        Ok(environment::open_store(&self.byleave_home)?)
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

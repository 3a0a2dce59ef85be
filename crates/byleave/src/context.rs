//! What every command starts from: where it runs, and where byleave keeps its files.

use std::path::PathBuf;

use anyhow::{Context as _, Result};
use byleave_policy::Dirs;
use byleave_setup::clients::Folders;
use byleave_store::Store;

/// How a command that ran to its end came out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Finding {
    Fine,
    /// Exit status 1: a check failed, or the answer is no.
    Negative,
}

pub struct Context {
    pub home: PathBuf,
    pub cwd: PathBuf,
    pub byleave_home: PathBuf,
}

impl Context {
    pub fn from_environment() -> Result<Self> {
        let cwd = std::env::current_dir().context("cannot read the working directory")?;
        let chosen = variable("BYLEAVE_HOME").map(|path| cwd.join(path));
        let home = std::env::home_dir()
            .or_else(|| chosen.clone())
            .context("set HOME or BYLEAVE_HOME")?;
        let byleave_home = chosen.unwrap_or_else(|| platform_folder(&home).join("byleave"));
        Ok(Self {
            home,
            cwd,
            byleave_home,
        })
    }

    pub fn dirs(&self) -> Dirs {
        Dirs {
            home: self.home.clone(),
            cwd: self.cwd.clone(),
            byleave_home: self.byleave_home.clone(),
        }
    }

    /// Where clients keep their settings.
    pub fn folders(&self) -> Folders {
        Folders {
            home: self.home.clone(),
            cwd: self.cwd.clone(),
            applications: platform_folder(&self.home),
        }
    }

    pub fn store(&self) -> Result<Store> {
        let url = std::env::var_os("BYLEAVE_STORE").filter(|url| !url.is_empty());
        Ok(Store::open(
            &self.byleave_home,
            url.as_ref().map(|url| url.to_string_lossy()).as_deref(),
        )?)
    }
}

/// Runs a future on this thread. One thread is the fastest way to serve small calls.
pub fn block_on<T>(future: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let result = runtime.block_on(future);
    // A thread that waits for input must not keep the process alive.
    runtime.shutdown_background();
    result
}

fn platform_folder(home: &std::path::Path) -> PathBuf {
    if cfg!(windows) {
        variable("APPDATA").unwrap_or_else(|| home.join("AppData/Roaming"))
    } else if cfg!(target_os = "macos") {
        home.join("Library/Application Support")
    } else {
        variable("XDG_CONFIG_HOME").unwrap_or_else(|| home.join(".config"))
    }
}

fn variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name)
        .filter(|value| !value.is_empty())
        .map(PathBuf::from)
}

//! How a client starts this byleave.

use std::env;
use std::path::PathBuf;

use byleave_auth::KEY_VARIABLE;
use byleave_policy::Dirs;

use crate::error::{Result, SetupError};

/// The absolute path of this binary.
pub fn own_path() -> Result<PathBuf> {
    env::current_exe().map_err(SetupError::OwnPathUnknown)
}

/// The command line that runs byleave with these arguments.
pub fn words(arguments: &[&str]) -> Result<Vec<String>> {
    let path = own_path()?;
    let path = path.to_str().ok_or(SetupError::OwnPathNotUtf8)?;

    let mut words = package_runner(path).unwrap_or_else(|| vec![path]);
    words.extend(arguments);
    Ok(words.into_iter().map(str::to_owned).collect())
}

/// Whether `npx` or `uvx` has started this binary.
pub fn is_from_package_runner() -> Result<bool> {
    Ok(package_runner(&own_path()?.to_string_lossy()).is_some())
}

/// A package runner keeps the binary in a cache, which may be emptied. Then the client must go
/// through the runner as well, with these words.
fn package_runner(path: &str) -> Option<Vec<&'static str>> {
    let package = concat!("byleave@", env!("CARGO_PKG_VERSION"));

    if path.contains("/_npx/") {
        Some(vec!["npx", "-y", package])
    } else if path.contains("/uv/archive-") {
        Some(vec!["uvx", package])
    } else {
        None
    }
}

/// The variables that byleave needs to find its folder. Some clients start it with almost no
/// environment.
pub fn variables(dirs: &Dirs) -> Vec<(String, String)> {
    let is_moved =
        env::var_os("BYLEAVE_HOME").is_some() || env::var_os("XDG_CONFIG_HOME").is_some();
    if !is_moved {
        return Vec::new();
    }

    let folder = dirs.byleave_home.to_string_lossy().into_owned();
    vec![("BYLEAVE_HOME".to_owned(), folder)]
}

/// Those of byleave's secret variables that are set. A client's file can only name them.
pub fn secret_variables() -> Vec<String> {
    let mut names = vec!["BYLEAVE_STORE".to_owned(), KEY_VARIABLE.to_owned()];

    names.retain(|name| env::var_os(name).is_some_and(|value| !value.is_empty()));
    names
}

//! How a client starts this byleave.

use std::env;

use byleave_policy::Dirs;

use crate::error::{Result, SetupError};

/// The command line that runs byleave with these arguments.
pub fn words(arguments: &[&str]) -> Result<Vec<String>> {
    let path = env::current_exe().map_err(SetupError::OwnPathUnknown)?;
    let path = path.to_str().ok_or(SetupError::OwnPathNotUtf8)?;

    // A package runner keeps the binary in a cache, which may be emptied. Then the client must go
    // through the runner as well.
    let package = concat!("byleave@", env!("CARGO_PKG_VERSION"));
    let mut words = if path.contains("/_npx/") {
        vec!["npx", "-y", package]
    } else if path.contains("/uv/archive-") {
        vec!["uvx", package]
    } else {
        vec![path]
    };

    words.extend(arguments);
    Ok(words.into_iter().map(str::to_owned).collect())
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

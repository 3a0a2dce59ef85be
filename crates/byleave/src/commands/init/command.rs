//! How a client starts this byleave.

use anyhow::{Context as _, Result};

use crate::context::Context;

/// The words that come before byleave's own arguments.
pub fn program() -> Result<Vec<String>> {
    let program = std::env::current_exe()?
        .to_str()
        .context("byleave's own path is not UTF-8")?
        .to_owned();
    // A package runner keeps the binary in a cache, which may be emptied.
    let version = format!("byleave@{}", env!("CARGO_PKG_VERSION"));
    Ok(match program {
        cached if cached.contains("/_npx/") => vec!["npx".into(), "-y".into(), version],
        cached if cached.contains("/uv/archive-") => vec!["uvx".into(), version],
        installed => vec![installed],
    })
}

/// Some clients start it with almost no environment.
pub fn variables(context: &Context) -> Vec<(String, String)> {
    let is_moved = ["BYLEAVE_HOME", "XDG_CONFIG_HOME"]
        .iter()
        .any(|name| std::env::var_os(name).is_some());
    Vec::from_iter(is_moved.then(|| {
        (
            "BYLEAVE_HOME".to_owned(),
            context.byleave_home.to_string_lossy().into_owned(),
        )
    }))
}

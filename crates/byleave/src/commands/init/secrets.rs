//! Secrets that are written out in a client's file.

use anyhow::Result;
use byleave_auth::{SHORTEST_SECRET, Vault, flagged};
use byleave_setup::clients::Launch;
use byleave_wire::Secret;

use super::Setup;
use super::tables::free_name;
use crate::commands::apply::launches::secret_parts;

/// Each secret, with the variable, header or flag that it stands under.
pub fn in_launch(launch: &Launch) -> Vec<(String, Secret)> {
    let words = flagged(&launch.args).chain(launch.url.iter().map(|url| ("", url)));
    let values = words.chain(
        launch
            .env
            .iter()
            .chain(&launch.headers)
            .map(|(name, value)| (name.as_str(), value)),
    );
    let found = values.flat_map(|(name, value)| {
        secret_parts(name, value)
            .into_iter()
            .filter(|secret| secret.expose().len() >= SHORTEST_SECRET)
            .map(move |secret| (name.trim_start_matches('-').to_owned(), secret))
    });
    found.collect()
}

/// Stores them encrypted, and leaves `${secret:…}` in their place.
pub fn move_to_store(setup: &Setup, server: &str, launch: &mut Launch) -> Result<()> {
    let vault = Vault::new(setup.store, &setup.context.byleave_home);
    let mut taken: Vec<String> = vault.list()?.into_iter().map(|(name, _)| name).collect();
    for (label, secret) in in_launch(launch) {
        let name = free_name(
            &format!("{server}-{}", if label.is_empty() { "key" } else { &label }),
            |name| taken.iter().any(|taken| taken == name),
        );
        vault.set(setup.person, &name, &secret)?;
        let values = launch
            .args
            .iter_mut()
            .chain(&mut launch.url)
            .chain(launch.env.values_mut())
            .chain(launch.headers.values_mut());
        values.for_each(|value| {
            *value = value.replace(secret.expose(), &format!("${{secret:{name}}}"))
        });
        say!("  stored as ${{secret:{name}}}");
        taken.push(name);
    }
    Ok(())
}

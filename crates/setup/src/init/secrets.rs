//! Secrets that are written out in a client's file.

use byleave_auth::{SHORTEST_SECRET, SignedIn, flagged};
use byleave_wire::Secret;

use super::tables::free_name;
use crate::clients::Launch;
use crate::error::Result;
use crate::{Setup, masking};

/// A secret that is written out in a server's launch.
pub struct LiteralSecret {
    /// The variable, header or flag that it stands under. It is empty if there is none.
    label: String,
    pub value: Secret,
}

/// Every secret in the launch's arguments, address, variables and headers.
pub fn in_launch(launch: &Launch) -> Vec<LiteralSecret> {
    let mut labelled: Vec<(&str, &String)> = flagged(&launch.args).collect();
    if let Some(url) = &launch.url {
        labelled.push(("", url));
    }
    for (name, text) in launch.env.iter().chain(&launch.headers) {
        labelled.push((name, text));
    }

    let mut found = Vec::new();
    for (label, text) in labelled {
        for value in masking::secrets_in(label, text) {
            if value.expose().len() >= SHORTEST_SECRET {
                let label = label.trim_start_matches('-').to_owned();
                found.push(LiteralSecret { label, value });
            }
        }
    }

    found
}

/// Stores the launch's secrets encrypted, and leaves `${secret:NAME}` in the place of each.
pub fn move_to_store(
    setup: &Setup,
    admin: &SignedIn,
    server: &str,
    launch: &mut Launch,
) -> Result<()> {
    let vault = setup.vault();
    let mut taken: Vec<String> = vault.list()?.into_iter().map(|(name, _)| name).collect();

    for LiteralSecret { label, value } in in_launch(launch) {
        let label = if label.is_empty() { "key" } else { &label };
        let wanted = format!("{server}-{label}");
        let name = free_name(&wanted, |name| taken.iter().any(|other| other == name));
        vault.set(admin, &name, &value)?;

        let reference = format!("${{secret:{name}}}");
        replace_everywhere(launch, value.expose(), &reference);

        setup.say(format!("  stored as {reference}"))?;
        taken.push(name);
    }

    Ok(())
}

fn replace_everywhere(launch: &mut Launch, secret: &str, reference: &str) {
    let replace = |text: &mut String| *text = text.replace(secret, reference);

    launch.args.iter_mut().for_each(replace);
    launch.env.values_mut().for_each(replace);
    launch.headers.values_mut().for_each(replace);
    if let Some(url) = &mut launch.url {
        replace(url);
    }
}

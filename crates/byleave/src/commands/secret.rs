//! `byleave secret`.

use anyhow::Result;
use byleave_auth::Vault;
use serde_json::{Value, json};

use crate::context::{Context, Finding};
use crate::sign_in::{SignIn, secret_value};
use crate::terminal::{confirm, report};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Store a secret, which the map names as ${secret:NAME}
    ///
    /// The value is typed at a hidden prompt, or read from stdin: with --passphrase-stdin, after the first line.
    Set(Named),
    /// Remove a secret
    Remove(Named),
    /// List the names of the secrets
    List,
    /// Forget every secret and every sign-in to a server, to start over after losing the key
    Reset {
        #[command(flatten)]
        sign_in: SignIn,
        /// Do not ask first
        #[arg(long)]
        yes: bool,
    },
}

#[derive(clap::Args)]
struct Named {
    #[arg(value_name = "NAME")]
    secret: String,
    #[command(flatten)]
    sign_in: SignIn,
}

pub fn run(args: Args, context: &Context) -> Result<Finding> {
    let store = context.store()?;
    let vault = Vault::new(&store, &context.byleave_home);
    let (data, words) = match &args.action {
        Action::Set(Named { secret, sign_in }) => {
            let by = sign_in.admin(&store, "set secrets")?;
            vault.set(&by, secret, &secret_value(secret)?)?;
            (
                json!({ "name": secret }),
                format!("Stored. The map names it as ${{secret:{secret}}}."),
            )
        }
        Action::Remove(Named { secret, sign_in }) => {
            vault.remove(&sign_in.person(&store)?, secret)?;
            (
                json!({ "name": secret }),
                format!("The secret {secret} is removed."),
            )
        }
        Action::Reset { sign_in, yes } => {
            let by = sign_in.admin(&store, "remove secrets")?;
            if !confirm(
                "Forget every secret, and everyone's sign-ins to servers?",
                *yes,
            )? {
                return Ok(Finding::Negative);
            }
            vault.reset(&by)?;
            (
                json!({ "reset": true }),
                "No secret is left. Set each again, and sign in to servers again.".into(),
            )
        }
        Action::List => {
            let secrets = vault.list()?;
            let lines: Vec<_> = secrets
                .iter()
                .map(|(name, at)| format!("{name}, set {}", at.strftime("%F")))
                .collect();
            let data = secrets
                .iter()
                .map(|(name, at)| json!({ "name": name, "set_at": at }))
                .collect::<Value>();
            (
                data,
                if lines.is_empty() {
                    "No secret is set.".into()
                } else {
                    lines.join("\n")
                },
            )
        }
    };
    report(args.json, &data, &words)?;
    Ok(Finding::Fine)
}

//! `byleave secret`: manages the secrets that servers need.

use anyhow::Result;
use byleave_auth::Vault;
use byleave_store::Store;
use serde_json::json;

use crate::context::{Context, Finding};
use crate::sign_in::{SignIn, secret_value};
use crate::terminal::{Output, confirm};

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
    /// The value is typed at a hidden prompt, or read from stdin: with --passphrase-stdin, after
    /// the first line.
    Set(SecretArgs),
    /// Remove a secret
    Remove(SecretArgs),
    /// List the names of the secrets
    List,
    /// Forget every secret and every sign-in to a server, to start over after losing the key
    Reset(ResetArgs),
}

#[derive(clap::Args)]
struct ResetArgs {
    #[command(flatten)]
    sign_in: SignIn,
    /// Do not ask first
    #[arg(long)]
    yes: bool,
}

#[derive(clap::Args)]
struct SecretArgs {
    #[arg(value_name = "NAME")]
    secret: String,
    #[command(flatten)]
    sign_in: SignIn,
}

pub fn run(args: Args, context: &Context) -> Result<Finding> {
    let store = context.store()?;
    let vault = Vault::new(&store, &context.byleave_home);
    let output = Output::from_json_flag(args.json);

    match &args.action {
        Action::Set(args) => set(args, &store, &vault, output),
        Action::Remove(args) => remove(args, &store, &vault, output),
        Action::List => list(&vault, output),
        Action::Reset(args) => reset(args, &store, &vault, output),
    }
}

fn set(args: &SecretArgs, store: &Store, vault: &Vault, output: Output) -> Result<Finding> {
    let name = &args.secret;
    let admin = args.sign_in.admin(store, "set secrets")?;
    vault.set(&admin, name, &secret_value(name)?)?;

    let text = format!("Stored. The map names it as ${{secret:{name}}}.");
    output.report(&json!({ "name": name }), &text)?;
    Ok(Finding::Fine)
}

fn remove(args: &SecretArgs, store: &Store, vault: &Vault, output: Output) -> Result<Finding> {
    let name = &args.secret;
    let person = args.sign_in.person(store)?;
    vault.remove(&person, name)?;

    let text = format!("The secret {name} is removed.");
    output.report(&json!({ "name": name }), &text)?;
    Ok(Finding::Fine)
}

fn list(vault: &Vault, output: Output) -> Result<Finding> {
    let mut data = Vec::new();
    let mut lines = Vec::new();
    for (name, set_at) in vault.list()? {
        data.push(json!({ "name": name, "set_at": set_at }));
        lines.push(format!("{name}, set {}", set_at.strftime("%F")));
    }

    if lines.is_empty() {
        lines.push("No secret is set.".to_owned());
    }
    output.report(&data, &lines.join("\n"))?;
    Ok(Finding::Fine)
}

fn reset(args: &ResetArgs, store: &Store, vault: &Vault, output: Output) -> Result<Finding> {
    let admin = args.sign_in.admin(store, "remove secrets")?;
    if !args.yes && !confirm("Forget every secret, and everyone's sign-ins to servers?")? {
        return Ok(Finding::Negative);
    }
    vault.reset(&admin)?;

    let text = "No secret is left. Set each again, and sign in to servers again.";
    output.report(&json!({ "reset": true }), text)?;
    Ok(Finding::Fine)
}

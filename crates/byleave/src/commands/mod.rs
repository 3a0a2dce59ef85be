//! One module for each command. Each has `Args`, whose doc comments are its `--help`, and `run`.
//! `answering` and `view` hold what several commands share.

pub mod agents;
mod answering;
pub mod apply;
pub mod approve;
pub mod check;
pub mod completions;
pub mod connect;
pub mod demo;
#[cfg(target_os = "linux")]
pub mod exec;
pub mod explain;
pub mod grant;
pub mod hook;
pub mod inbox;
pub mod init;
pub mod journal;
#[cfg(target_os = "linux")]
pub mod keeper;
pub mod log;
pub mod login;
pub mod manual;
pub mod map;
pub mod pair;
pub mod pending;
pub mod person;
pub mod reject;
pub mod revoke;
pub mod run;
pub mod schema;
pub mod secret;
pub mod serve;
pub mod test;
mod view;

use crate::context::{Context, Finding};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Find your clients' servers, draft the map, and route the clients through byleave
    Init(init::Args),
    /// Take a one-minute tour in a scratch folder
    Demo(demo::Args),
    /// Find empty cells, dead rules and broken servers
    Check(check::Args),
    /// Print the five answers for each tool
    Map(map::Args),
    /// Run the map's own examples
    Test(test::Args),
    /// Print a call's verdict and its reasons, without running it
    Explain(explain::Args),
    /// Review the map and put it in force
    Apply(apply::Args),
    /// Print the JSON Schema of byleave.toml, for editors
    Schema(schema::Args),
    /// Serve MCP on stdio
    Run(run::Args),
    /// Serve MCP, the inbox and health checks over HTTP
    Serve(serve::Args),
    /// Bridge stdio to a `byleave serve` elsewhere
    Connect(connect::Args),
    /// Govern a client's built-in tools with the map
    Hook(hook::Args),
    /// Run a shell line that the hook has sent to the sandbox
    #[cfg(target_os = "linux")]
    Exec(exec::Args),
    /// Hold a project's sandbox. The hook starts this
    #[cfg(target_os = "linux")]
    #[command(name = byleave_keeper::KEEPER, hide = true)]
    Keeper(keeper::Args),
    /// List the requests that wait for a person
    Pending(pending::Args),
    /// Approve a request
    Approve(approve::Args),
    /// Reject a request
    Reject(reject::Args),
    /// Answer requests in the terminal as they arrive
    Inbox(inbox::Args),
    /// List what agents have changed in this project, by call
    Changes(journal::changes::Args),
    /// Take back what a call or a session has changed
    Undo(journal::undo::Args),
    /// Manage the people who approve
    Person(person::Args),
    /// Give an agent its own credential, read-only at first
    Pair(pair::Args),
    /// Give an agent one more capability
    Grant(grant::Args),
    /// Take a capability from an agent, or unpair it
    Revoke(revoke::Args),
    /// List the paired agents
    Agents(agents::Args),
    /// Manage the secrets that servers need
    Secret(secret::Args),
    /// Sign in to a server that uses OAuth
    Login(login::Args),
    /// Read, verify, export and prune the log
    Log(log::Args),
    /// Print a completion script for a shell
    Completions(completions::Args),
    /// Print or write the manual pages
    Manual(manual::Args),
}

impl Command {
    /// Runs the command. An error means that it could not reach a finding.
    pub fn run(self, context: &Context) -> anyhow::Result<Finding> {
        match self {
            Self::Init(args) => init::run(args, context),
            Self::Demo(args) => demo::run(args, context),
            Self::Check(args) => check::run(args, context),
            Self::Map(args) => map::run(args, context),
            Self::Test(args) => test::run(args, context),
            Self::Explain(args) => explain::run(args, context),
            Self::Apply(args) => apply::run(args, context),
            Self::Schema(args) => schema::run(args, context),
            Self::Run(args) => run::run(args, context),
            Self::Serve(args) => serve::run(args, context),
            Self::Connect(args) => connect::run(args, context),
            Self::Hook(args) => hook::run(args, context),
            #[cfg(target_os = "linux")]
            Self::Exec(args) => exec::run(args, context),
            #[cfg(target_os = "linux")]
            Self::Keeper(args) => keeper::run(args, context),
            Self::Pending(args) => pending::run(args, context),
            Self::Approve(args) => approve::run(args, context),
            Self::Reject(args) => reject::run(args, context),
            Self::Inbox(args) => inbox::run(args, context),
            Self::Changes(args) => journal::changes::run(args, context),
            Self::Undo(args) => journal::undo::run(args, context),
            Self::Person(args) => person::run(args, context),
            Self::Pair(args) => pair::run(args, context),
            Self::Grant(args) => grant::run(args, context),
            Self::Revoke(args) => revoke::run(args, context),
            Self::Agents(args) => agents::run(args, context),
            Self::Secret(args) => secret::run(args, context),
            Self::Login(args) => login::run(args, context),
            Self::Log(args) => log::run(args, context),
            Self::Completions(args) => completions::run(args, context),
            Self::Manual(args) => manual::run(args, context),
        }
    }
}

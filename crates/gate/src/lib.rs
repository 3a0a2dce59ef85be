//! The gate of byleave: it decides whether each call runs, waits for a person or is refused, and
//! records all of it.
//!
//! [`Gate::authorize`] takes a [`Client`], a [`Call`] and the [`Executor`] that is to run it, and
//! gives an [`Authorization`]. An [`Authorized`] call is sent once, and [`RunningCall::finish`]
//! closes it. `authorize.rs` tells one call's whole story.
//!
//! A program that checks the calls of its own tools needs only [`EmbeddedGate`].
//!
//! The gate knows nothing of MCP's transports, of servers' processes or of clients' hook formats.

pub mod approvals;
mod attempt;
mod audit;
mod authorization;
mod authorize;
mod authorized;
mod call;
mod cancel_log;
mod client;
mod client_tools;
mod config;
mod conflict;
mod contained;
mod embedded;
pub mod environment;
mod excerpt;
mod executor;
mod gate;
#[cfg(doctest)]
mod guarantees;
mod hand_over;
mod holding;
mod hooks;
mod journalling;
mod judged;
mod lease;
pub mod maps;
mod moment;
mod notifier;
mod observer;
mod pending;
mod plans;
mod refusal;
mod refused;
mod retrying;
mod running;
mod services;
mod session;
mod status;
mod steps;
mod wording;

pub use approvals::round::{AbandonedRound, Questions, Round, RoundBinding};
pub use audit::shortened;
pub use authorization::Authorization;
pub use authorized::Authorized;
pub use byleave_store::Outcome;
pub use call::{Call, OWN_SERVER, Operation, PLAN_TOOL, TaskAction};
pub use client::Client;
pub use client_tools::{Blocked, ClientTools, Governed};
pub use config::error::{ConfigError, IdentifyError};
pub use config::launch_values::{LaunchValues, UnfilledValues};
pub use config::snapshot::{Config, SecretsNeeded};
pub use config::view::View;
pub use conflict::{Conflict, Difference};
pub use contained::{ContainedLine, LineEnd, LineWithdrawn, StartedLine};
pub use embedded::{EmbeddedGate, ListError, OpenError, UnknownTool};
pub use excerpt::Excerpt;
pub use executor::{Executor, NotReady};
pub use gate::{Gate, Options};
pub use hand_over::HandOver;
pub use holding::{Holder, Silently};
pub use journalling::open_journal;
pub use judged::JudgedCall;
pub use lease::Lease;
pub use notifier::Notifier;
pub use observer::{Observation, Observer};
pub use pending::{Pending, Prospect};
pub use plans::approved::{ApprovedPlan, FileRestore, RestoreError};
pub use plans::proposing::Proposal;
pub use refusal::{GuardFailure, Refusal, Unanswered, Unconfirmed, WayOn};
pub use refused::{Refused, tool_error};
pub use running::RunningCall;
pub use session::Session;
pub use status::Status;

//! The map, its rules, and the pure function that judges a call.
//!
//! [`Map::load`] reads the map's files, and [`Policy::new`] joins the map with the pinned
//! definitions of its tools. A call then takes three steps:
//!
//! 1. [`Policy::look_up`] finds the tool, unless it is hidden from the [`Caller`].
//! 2. [`Policy::prepare`] validates the arguments, and gives a [`ValidCall`].
//! 3. [`Policy::judge`] gives the [`Decision`].
//!
//! [`Policy::trial`] takes all three for the commands that only try a call. All that judging learns
//! about the world comes through [`Facts`].

mod access;
mod call;
mod caller;
mod client_rules;
mod contained;
mod decision;
mod disk;
mod examples;
mod file_rules;
mod forced;
mod judge;
pub mod kinds;
mod layer;
mod listing;
mod map;
mod offer;
mod policy;
mod project;
mod protected;
mod reason;
mod redaction;
mod resources;
mod results;
pub mod review;
mod rules;
mod sanitise;
mod schema;
mod selector;
pub mod settings;
mod template;
mod temporary;
mod text;
mod tool;
mod trial;

pub use call::{Invalid, ValidCall};
pub use caller::{Caller, Grants, Narrowing};
pub use client_rules::{ClientRules, LinePattern, OrderedRule, RuleList, UnreadableRules};
pub use contained::{Containment, Opened, Placement, places};
pub use decision::{
    Confirm, Decision, EarlierCall, Effect, Opinion, Subject, Unjournalled, Verdict,
};
pub use disk::{Disk, is_store};
pub use examples::{Example, Expected};
pub use file_rules::{FileRules, Stop};
pub use kinds::{Facts, MachineFacts, NoSandbox};
pub use map::{
    Approval, BUILTIN, CONNECT, Confirmation, Connection, Credential, Dirs, Hook, HookAction,
    Level, Map, MapError, MapErrors, MayRequest, Origin, PROJECT, Period, Rate, Server, Settings,
    Source, Work, json_schema,
};
pub use offer::{Offer, REMEMBERED_FILE, UnwritableOffer};
pub use policy::{Pins, Policy};
pub use reason::{ArgumentProblem, Audience, Cause, Matched, Quote, Reason, Remark};
pub use redaction::REDACTED;
pub use results::Withheld;
pub use sanitise::{Sanitiser, StreamSanitiser};
pub use selector::SelectorError;
pub use template::{CallTemplate, TemplateError};
pub use temporary::{TemporaryLinks, linked_temporary_file, make_temporary_folder};
pub use tool::Tool;
pub use trial::Trial;

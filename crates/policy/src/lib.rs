//! The map, its rules, and the pure function that judges a call.
//!
//! [`Map::load`] reads the files and [`Policy::new`] joins them with the pinned tool definitions. A call then goes
//! through [`Policy::tool`], [`Policy::prepare`] and [`Policy::judge`]. All that judging learns of the world comes
//! through [`Facts`].

mod access;
mod call;
mod caller;
mod decision;
mod disk;
mod examples;
mod judge;
pub mod kinds;
mod layer;
mod listing;
mod map;
mod policy;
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
mod text;
mod tool;

pub use call::{Invalid, ValidCall};
pub use caller::{Caller, Grants, Narrowing};
pub use decision::{Confirm, Decision, Effect, Opinion, Subject, Verdict};
pub use disk::{Disk, is_store};
pub use examples::{Example, Expected, Trial};
pub use kinds::Facts;
pub use map::{
    Approval, BUILTIN, Confirmation, Connection, Credential, Dirs, Hook, HookAction, Level, Map,
    MapError, MapErrors, MayRequest, Origin, Period, Rate, Server, Settings, Source, json_schema,
};
pub use policy::{Pins, Policy};
pub use reason::{ArgumentProblem, Audience, Cause, Matched, Quote, Reason, Remark};
pub use results::Withheld;
pub use sanitise::Sanitiser;
pub use template::CallTemplate;
pub use tool::Tool;

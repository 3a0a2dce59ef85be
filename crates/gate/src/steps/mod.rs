//! The steps of an attempt. `authorize.rs` takes a call through them in order.

pub mod asking;
pub mod binding;
pub mod consulting;
pub mod continuing;
pub mod executing;
pub mod finding_grounds;
pub mod grounds;
pub mod judging;
pub mod looking_up;
pub mod offering;
pub mod recording;
pub mod refusing;
pub mod repeats;

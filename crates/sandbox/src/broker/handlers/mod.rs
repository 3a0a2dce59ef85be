//! How the broker performs each kind of call.
//!
//! Each handler finds its file, fails as the kernel would where the call could not succeed anyway,
//! asks the rules, and then makes the change through the journal.

mod binding;
mod copies;
mod drafts;
mod executing;
mod lost_files;
mod metadata;
mod names;
mod opening;
mod renaming;

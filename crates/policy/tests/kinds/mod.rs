//! Argument kinds, judged by a real map on a real disk, and the sanitiser.
#![cfg(unix)]
#![allow(clippy::unwrap_used, clippy::panic, reason = "helpers of tests")]

mod addresses;
mod paths;
mod sanitiser;
mod scene;
mod shell;
mod shell_against_bash;
mod shell_effects;
mod shell_programs;
mod sql;
mod sql_against_databases;

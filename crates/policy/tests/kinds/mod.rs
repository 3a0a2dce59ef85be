//! Argument kinds, judged by a real map on a real disk, and the sanitiser.
#![cfg(unix)]
#![allow(clippy::unwrap_used, clippy::panic, reason = "helpers of tests")]

mod addresses;
mod databases;
mod paths;
mod project;
mod sanitiser;
mod sanitiser_streams;
mod scene;
mod schemas;
mod shell;
mod shell_against_bash;
mod shell_against_programs;
mod shell_denials;
mod shell_effects;
mod shell_programs;
mod shell_reading;
mod sql;
mod sql_against_databases;
mod sql_hidden_columns;
mod sql_sessions;

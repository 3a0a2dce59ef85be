//! Shell lines, SQL, addresses, recipients and paths are read without a panic, a hang or a stack overflow.
#![no_main]
#![expect(dead_code, reason = "only the parsers are exercised")]

// Included by path, because their crate's other dependencies are heavy.
#[path = "../../crates/policy/src/kinds/mod.rs"]
mod kinds;
#[path = "../../crates/policy/src/text.rs"]
mod text;

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use kinds::sql::Dialect;
use kinds::{Entry, Facts, path, recipient, shell, sql, url};

struct EmptyDisk;

impl Facts for EmptyDisk {
    fn entry(&self, _: &Path) -> io::Result<Option<Entry>> {
        Ok(None)
    }

    fn read_link(&self, _: &Path) -> io::Result<PathBuf> {
        Err(io::ErrorKind::NotFound.into())
    }

    fn list(&self, _: &Path, _: usize) -> io::Result<Vec<(OsString, Entry)>> {
        Ok(Vec::new())
    }

    fn ignores_case(&self, _: &Path) -> bool {
        false
    }

    fn is_own_port(&self, _: u16) -> bool {
        false
    }
}

libfuzzer_sys::fuzz_target!(|input: &str| {
    let base = path::Base {
        home: Path::new("/home/a"),
        folder: Path::new("/home/a/project"),
    };
    let _ = (
        shell::analyse(input, &base, &EmptyDisk),
        path::readings(input, &base, &EmptyDisk),
    );
    let _ = [Dialect::PostgreSql, Dialect::MySql, Dialect::Sqlite]
        .map(|dialect| sql::analyse(input, dialect));
    let _ = (url::parse(input), url::HostPattern::parse(input));
    let _ = (recipient::parse(input), recipient::Pattern::parse(input));
});

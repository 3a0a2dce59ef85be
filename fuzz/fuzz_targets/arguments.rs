//! Shell lines, SQL, addresses, recipients and paths are read without a panic, a hang or a
//! stack overflow.
#![no_main]

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use byleave_policy::kinds::sql::Dialect;
use byleave_policy::kinds::{Entry, Facts, path, recipient, shell, sql, url};

/// A machine with no files, so that the fuzzer's paths never reach the real one.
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

    // Any result is fine, as long as there is one.
    let _ = shell::analyse(input, &base, &EmptyDisk);
    let _ = path::readings(input, &base, &EmptyDisk);
    for dialect in [Dialect::PostgreSql, Dialect::MySql, Dialect::Sqlite] {
        let _ = sql::analyse(input, dialect);
    }
    let _ = url::parse(input);
    let _ = url::HostPattern::parse(input);
    let _ = recipient::parse(input);
    let _ = recipient::Pattern::parse(input);
});

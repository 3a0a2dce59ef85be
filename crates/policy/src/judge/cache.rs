//! Remembers what is on disk for the length of one judgement.
//!
//! Scopes, rules and arguments share most of their folders, so each is looked at only once.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use crate::kinds::{Entry, Facts, MachineFacts, Stamp};

pub(crate) struct CachedFacts<'a> {
    facts: &'a dyn Facts,
    entries: RefCell<BTreeMap<OsString, Option<Entry>>>,
}

impl<'a> CachedFacts<'a> {
    pub fn new(facts: &'a dyn Facts) -> Self {
        Self {
            facts,
            entries: RefCell::default(),
        }
    }
}

impl Facts for CachedFacts<'_> {
    fn entry(&self, path: &Path) -> io::Result<Option<Entry>> {
        if let Some(&entry) = self.entries.borrow().get(path.as_os_str()) {
            return Ok(entry);
        }

        let entry = self.facts.entry(path)?;
        self.entries.borrow_mut().insert(path.into(), entry);
        Ok(entry)
    }

    fn read_link(&self, path: &Path) -> io::Result<PathBuf> {
        self.facts.read_link(path)
    }

    fn list(&self, folder: &Path, limit: usize) -> io::Result<Vec<(OsString, Entry)>> {
        self.facts.list(folder, limit)
    }

    fn read(&self, file: &Path, limit: u64) -> io::Result<Vec<u8>> {
        self.facts.read(file, limit)
    }

    fn stamp(&self, file: &Path) -> io::Result<Stamp> {
        self.facts.stamp(file)
    }

    fn ignores_case(&self, path: &Path) -> bool {
        self.facts.ignores_case(path)
    }

    fn is_own_port(&self, port: u16) -> bool {
        self.facts.is_own_port(port)
    }

    fn user_id(&self) -> Option<u32> {
        self.facts.user_id()
    }

    fn own_program(&self) -> Option<PathBuf> {
        self.facts.own_program()
    }

    fn machine(&self) -> &dyn MachineFacts {
        self.facts.machine()
    }
}

//! Writing straight to a file that is judged by its content, such as a worktree's `.git`.
//!
//! The command gets a draft in memory. When it closes that, the content is judged, and only then
//! put in place.

use std::fs::File;
use std::io::Read;
use std::os::fd::OwnedFd;
use std::path::Path;

use byleave_policy::Stop;
use rustix::fs::{MemfdFlags, Mode, OFlags};
use rustix::io::{Errno, Result};

use crate::broker::caller::Caller;
use crate::broker::calls::Open;
use crate::broker::errno_of;
use crate::broker::guard::Action;
use crate::broker::serving::Service;
use crate::broker::view::{Entry, Found, HANDLE, RealPath};
use crate::broker::writers::Written;

/// No honest settings file is larger.
const MAX_JUDGED_SIZE: u64 = 4 << 20;

impl Service {
    pub(super) fn draft_new(
        &mut self,
        caller: Caller,
        open: &Open,
        entry: &Entry,
    ) -> Result<OwnedFd> {
        entry.check_permission_to_change()?;

        let mode = open.mode - caller.umask()?;
        self.draft(open, mode, &entry.real)
    }

    /// A refusal at the close fails no call, so this is only for what Git rewrites in this way:
    /// its pointers, which have one line. It replaces its settings by a rename.
    pub(super) fn draft_over(
        &mut self,
        open: &Open,
        old: &Found,
        real: &RealPath,
    ) -> Result<OwnedFd> {
        let content = self.content_to_judge(&old.file, real)?;
        let is_one_line = !content.trim_ascii_end().contains(&b'\n');

        if !is_one_line || !open.flags.contains(OFlags::TRUNC) {
            return Err(self.guard.refuse(real, Stop::Protected));
        }

        self.draft(open, old.status.mode, real)
    }

    /// Puts a closed draft in place, if the rules allow its content.
    pub(in crate::broker) fn adopt(&self, draft: &OwnedFd, path: &Path) -> Result<()> {
        let entry = self.view.entry_real(path)?;
        let content = self.content_to_judge(draft, &entry.real)?;

        self.check_content(&entry.real, &content)?;
        self.replace_file(&entry, &mut content.as_slice(), draft)
    }

    /// Asks whether this may take the place of what is at a path now.
    pub(super) fn check_content(&self, real: &RealPath, new: &[u8]) -> Result<()> {
        let old = match self.view.find_real(&real.path) {
            Ok(old) if old.status.kind.is_file() => Some(self.content_to_judge(&old.file, real)?),
            _ => None,
        };
        let old = old.as_deref();

        self.guard.check(Action::Replace { old, new }, real)
    }

    pub(super) fn content_to_judge(&self, handle: &OwnedFd, real: &RealPath) -> Result<Vec<u8>> {
        let file = File::from(self.view.reopen(handle, OFlags::RDONLY)?);

        let mut content = Vec::new();
        let mut limited = file.take(MAX_JUDGED_SIZE);
        limited.read_to_end(&mut content).map_err(errno_of)?;

        if limited.limit() == 0 {
            return Err(self.guard.refuse(real, Stop::Protected));
        }

        Ok(content)
    }

    fn draft(&mut self, open: &Open, mode: Mode, real: &RealPath) -> Result<OwnedFd> {
        // Without a writer, nothing would ever say that the draft is complete.
        if !open.has_write_access() {
            return Err(self.guard.refuse(real, Stop::Protected));
        }

        let memory = rustix::fs::memfd_create("draft", MemfdFlags::CLOEXEC)?;
        let handle = self.view.reopen(&memory, HANDLE)?;
        drop(memory);

        let file = self
            .view
            .reopen(&handle, open.flags & (OFlags::ACCMODE | OFlags::APPEND))?;
        rustix::fs::fchmod(&file, mode | Mode::RUSR)?;

        let written = Written::new(&real.path, Some(handle));
        self.writers
            .watch(&file, written)
            .map_err(|_| Errno::MFILE)?;

        Ok(file)
    }
}

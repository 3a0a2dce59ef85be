//! Files that a descriptor still holds, but to which no path in the sandbox leads.

use rustix::fs::OFlags;
use rustix::io::{Errno, Result};

use super::metadata::may_make_executable;
use crate::broker::calls::{Change, Open};
use crate::broker::guard::Action;
use crate::broker::serving::Service;
use crate::broker::view::{Area, Found, RealPath, Status};

impl Service {
    /// A descriptor's file under one of its other names, if the one it was opened by has gone.
    pub(super) fn under_a_remaining_name(&mut self, found: Found) -> Found {
        if !found.was_removed_from_journalled() || found.status.links == 0 {
            return found;
        }

        let kept = self.guard.kept_links(found.status.identity);
        let expected = usize::from(found.status.links > kept);

        let mut names = self.hard_links.names_of(&self.view, &found, expected);
        names.pop().unwrap_or(found)
    }

    /// A file with no path cannot be judged, so it must give the caller nothing new of the user's.
    pub(super) fn check_lost_open(
        &self,
        open: &Open,
        status: &Status,
        last: &RealPath,
        held_for: Option<OFlags>,
    ) -> Result<()> {
        let is_already_held = held_for.is_some_and(|flags| {
            let access = flags & OFlags::ACCMODE;
            let reads = access == OFlags::RDONLY || access == OFlags::RDWR;
            let writes = access == OFlags::WRONLY || access == OFlags::RDWR;

            (reads || !open.reads()) && (writes || !open.writes())
        });
        let was_never_a_file = !last.path.is_absolute();

        if is_already_held || was_never_a_file {
            return Ok(());
        }

        // In the user's folders, a rename may have changed what a removed file is called.
        match last.before_removal() {
            Some(real) if status.links == 0 && !real.is_journalled() => {
                self.guard.check(Action::Read, &real)
            }
            _ => Err(Errno::ACCESS),
        }
    }

    /// A file that has no path in the sandbox may be one of the user's, outside it.
    pub(super) fn check_lost_change(
        &self,
        status: &Status,
        last: &RealPath,
        change: &Change,
    ) -> Result<()> {
        if !last.path.is_absolute() || last.area == Area::Temporary {
            return Ok(());
        }

        // The journal may keep a removed file itself, and then relies on its content.
        let harmless_links = match change {
            Change::Length(_) => 0,
            _ => self.guard.kept_links(status.identity),
        };

        if status.links > harmless_links {
            return Err(Errno::PERM);
        }

        match last.before_removal() {
            Some(real) if may_make_executable(change, status) => {
                self.guard.check(Action::Read, &real)
            }
            _ => Ok(()),
        }
    }
}

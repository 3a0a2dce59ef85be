//! The journal's folder, and where things are in it.

use std::path::{Path, PathBuf};

use byleave_wire::Digest;

use crate::record::CallInfo;
use crate::recorder::Recorder;
use crate::room::Limits;

#[derive(Clone, Debug)]
pub struct Journal {
    pub(crate) root: PathBuf,
    pub(crate) limits: Limits,
}

impl Journal {
    /// This touches no file. The folder is made when something is first saved.
    pub fn open(byleave_home: &Path) -> Self {
        Self {
            root: byleave_home.join("journal"),
            limits: Limits::default(),
        }
    }

    #[must_use]
    pub fn with_limits(mut self, limits: Limits) -> Self {
        self.limits = limits;
        self
    }

    /// Begins to record a call. One that changes nothing touches no file of the journal's.
    pub fn begin(&self, info: CallInfo) -> Recorder {
        Recorder::new(self.clone(), info, Vec::new())
    }

    pub(crate) fn sessions(&self) -> PathBuf {
        self.root.join("sessions")
    }

    /// A client chooses its session's id, so the id is never used as a name.
    pub(crate) fn session(&self, info: &CallInfo) -> PathBuf {
        let digest = Digest::of_parts([&info.person_id, &info.session]);
        self.sessions().join(format!("{digest:.32}"))
    }

    pub(crate) fn objects(&self) -> PathBuf {
        self.root.join("objects")
    }

    pub(crate) fn object(&self, digest: &Digest) -> PathBuf {
        self.objects().join(digest.to_string())
    }
}

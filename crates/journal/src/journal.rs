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
    pub fn open(byleave_home: &Path, limits: Limits) -> Self {
        Self {
            root: byleave_home.join("journal"),
            limits,
        }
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
        // A call that has no session is one by itself, or its session would never end.
        let call = if info.session.is_empty() {
            info.call.as_str()
        } else {
            ""
        };
        let digest = Digest::of_parts([&info.person_id, &info.session, call]);
        self.sessions().join(format!("{digest:.32}"))
    }

    pub(crate) fn objects(&self) -> PathBuf {
        self.root.join("objects")
    }

    pub(crate) fn object(&self, digest: &Digest) -> PathBuf {
        self.objects().join(digest.to_string())
    }
}

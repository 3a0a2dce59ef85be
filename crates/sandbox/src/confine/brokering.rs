//! Runs a server under a broker, so that the map's rules on files hold for all that it does.
//!
//! The broker is a thread of init. It is therefore confined exactly as the server is, and can do
//! nothing for the server that the mounts or Landlock forbid.

use std::collections::HashSet;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};

use byleave_policy::FileRules;
use rustix::fs::{Mode, OFlags};
use rustix::process::Pid;

use super::channel::SetupMessage;
use super::layout::{Access, Layout};
use super::{Isolation, namespaces};
use crate::Profile;
use crate::broker::{self, Broker, BrokerSetup, Brokered, Obstacle, OnStop, TreeLock};
use crate::supervisor::{Launch, tree, warn};

/// The folders that are in memory and the server's own, where it has a mount namespace.
const IN_MEMORY: [&str; 3] = ["/dev/shm", "/tmp", "/var/tmp"];

/// A server that searches its scope may meet any number of hidden files.
const MAX_REPORTED_PATHS: usize = 100;

/// What init needs in order to broker a server.
pub(super) struct Brokering {
    pub rules: FileRules,
    lock: TreeLock,
}

impl Brokering {
    /// `None` for a server that has no scope, and on a machine where no broker can run.
    pub fn for_profile(profile: &Profile) -> io::Result<Option<Self>> {
        let Some(files) = profile.files.as_ref().filter(|_| profile.has_scope()) else {
            return Ok(None);
        };

        if let Err(why) = broker::probe() {
            warn(&format!(
                "rules on files judge only the arguments of calls here: {why}"
            ));
            return Ok(None);
        }

        Ok(Some(Self {
            rules: files.rules.clone(),
            lock: TreeLock::open(&files.byleave_home)?,
        }))
    }

    /// Starts the server and its broker. Call it in init, which must still have one thread.
    pub fn spawn(self, launch: &Launch, layout: &Layout, command: &mut Command) -> io::Result<Pid> {
        // Yama may let init read only the memory of its own descendants.
        tree::adopt_orphans()?;

        let (server, channel) = namespaces::fork(Isolation::LandlockOnly, |channel| {
            let listener = broker::install_filter(Brokered::Files)?;
            channel.send(SetupMessage::FileCalls(listener))?;

            Err(launch.cannot_run(&command.exec()))
        })?;

        let listener = match channel.receive()? {
            SetupMessage::FileCalls(listener) => listener,
            SetupMessage::Failed(why) => return Err(io::Error::other(why)),
            _ => return Err(io::Error::other("the server sent no listener")),
        };
        Broker::start(self.into_setup(listener, layout)?)?;

        // The channel closes when the server's program begins to run.
        match channel.receive() {
            Ok(SetupMessage::Failed(why)) => Err(io::Error::other(why)),
            _ => Ok(server),
        }
    }

    fn into_setup(self, listener: OwnedFd, layout: &Layout) -> io::Result<BrokerSetup> {
        let shared = layout.shared.iter();
        let writable = shared.filter(|(_, access)| **access == Access::Write);

        Ok(BrokerSetup {
            listener,
            root: rustix::fs::open("/", OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?,
            writable: writable.map(|(path, _)| path.clone()).collect(),
            temporary: own_places(layout),
            rules: self.rules,
            recorder: None,
            lock: self.lock,
            on_stop: report_each_path_once(),
            sockets: None,
        })
    }
}

/// The places in which the server finds only files of its own.
fn own_places(layout: &Layout) -> Vec<PathBuf> {
    let mut places: Vec<PathBuf> = layout.private.keys().cloned().collect();

    if layout.isolation == Isolation::Namespaces {
        places.extend(IN_MEMORY.map(PathBuf::from));
    }

    // A share of the same path takes its place.
    places.retain(|place| !layout.shared.contains_key(place));
    places
}

/// The server sees only `Permission denied`, so the diagnostics say why.
fn report_each_path_once() -> OnStop {
    let reported = Mutex::new(HashSet::new());

    Arc::new(move |path: &Path, obstacle| {
        if let Obstacle::Rule(stop) = obstacle
            && let Ok(mut reported) = reported.lock()
            && reported.len() < MAX_REPORTED_PATHS
            && reported.insert(path.to_owned())
        {
            warn(&format!("stopped the use of {}: {stop}", path.display()));
        }
    })
}

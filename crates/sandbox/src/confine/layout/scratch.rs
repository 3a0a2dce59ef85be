//! The server's private files: its home folder, and its copies of settings.
//!
//! They live in the profile's scratch folder. The server controls all that is inside `home` there,
//! so the other files are written beside it, where the server cannot plant a link.

use std::fs;
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use super::{Access, Layout, PrivatePath, is_root};
use crate::confine::needs::SettingsFile;
use crate::confine::{Isolation, with_path};

/// Where private files appear inside the namespaces, when they cannot appear in the home folder.
const PRIVATE_MOUNT: &str = "/.byleave";

/// The variables that move a program's state, each with its usual place in a home folder.
const STATE_VARIABLES: [(&str, &str); 5] = [
    ("XDG_CACHE_HOME", ".cache"),
    ("XDG_CONFIG_HOME", ".config"),
    ("XDG_DATA_HOME", ".local/share"),
    ("XDG_STATE_HOME", ".local/state"),
    ("npm_config_cache", ".npm"),
];

/// The files in `/etc` that make names resolve only through the supervisor.
const NAME_SERVICE_FILES: [(&str, &str); 3] = [
    ("hosts", "127.0.0.1 localhost\n::1 localhost\n"),
    (
        "nsswitch.conf",
        "passwd: files\ngroup: files\nhosts: files dns\n",
    ),
    ("resolv.conf", "nameserver 127.0.0.1\n"),
];

impl Layout {
    /// Fills the scratch folder, and decides where its parts appear.
    pub(super) fn add_scratch(
        &mut self,
        scratch: &Path,
        home: &Path,
        settings: &[SettingsFile],
    ) -> io::Result<()> {
        fs::DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(scratch.join("home"))
            .map_err(with_path(scratch))?;

        let scratch = scratch.canonicalize()?;
        let home = self.resolve(home).unwrap_or_else(|| home.to_owned());

        let settings_folder = if self.can_replace_home(&home) {
            self.replace_home(&scratch, &home);
            home
        } else {
            self.add_second_home(&scratch)
        };

        for file in settings {
            let place = settings_folder.join(file.name);

            self.set_variable(file.variable, &place);
            self.add_private_file(place, scratch.join(file.name), &file.text)?;
        }

        if self.isolation == Isolation::Namespaces {
            self.set_variable("TMPDIR", Path::new("/tmp"));
            self.add_name_service(&scratch)?;
        }

        Ok(())
    }

    /// Makes names resolve only through the sandbox's own name server.
    pub fn add_name_service(&mut self, scratch: &Path) -> io::Result<()> {
        for (name, text) in NAME_SERVICE_FILES {
            self.add_private_file(Path::new("/etc").join(name), scratch.join(name), text)?;
        }

        Ok(())
    }

    /// That needs a mount namespace, and a real home folder that is not itself shared.
    fn can_replace_home(&self, home: &Path) -> bool {
        self.isolation == Isolation::Namespaces && self.access(home).is_none() && !is_root(home)
    }

    /// Puts the private home folder where the real one is.
    fn replace_home(&mut self, scratch: &Path, home: &Path) {
        self.add_private_home(home, scratch);
        self.set_variable("HOME", home);
    }

    /// Leaves `HOME` alone, and points the server's caches and state to the private home folder.
    /// Returns the folder in which the server finds that home.
    fn add_second_home(&mut self, scratch: &Path) -> PathBuf {
        let parent = match self.isolation {
            Isolation::Namespaces => Path::new(PRIVATE_MOUNT),
            Isolation::LandlockOnly => scratch,
        };

        let private_home = parent.join("home");
        self.add_private_home(&private_home, scratch);

        for (variable, folder) in STATE_VARIABLES {
            self.set_variable(variable, &private_home.join(folder));
        }

        if self.isolation == Isolation::LandlockOnly {
            self.set_variable("TMPDIR", &private_home);
        }

        parent.to_owned()
    }

    fn add_private_home(&mut self, place: &Path, scratch: &Path) {
        let private = PrivatePath {
            source: scratch.join("home"),
            access: Access::Write,
        };

        self.private.insert(place.to_owned(), private);
    }

    /// Writes a file at `source`, and lets the server read it at `place`.
    pub fn add_private_file(
        &mut self,
        place: PathBuf,
        source: PathBuf,
        text: &str,
    ) -> io::Result<()> {
        // Other runs of this server may have the file mounted. It is therefore written in place,
        // and only when it has changed.
        let is_current = fs::read_to_string(&source).is_ok_and(|old_text| old_text == text);

        if !is_current {
            fs::write(&source, text).map_err(with_path(&source))?;
        }

        let access = Access::Read;
        self.private.insert(place, PrivatePath { source, access });

        Ok(())
    }

    pub fn set_variable(&mut self, name: &str, path: &Path) {
        let value = path.to_string_lossy().into_owned();

        self.env.insert(name.to_owned(), value);
    }
}

//! Everything that a confined server can see, worked out before the keeper is forked.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Component, Path, PathBuf};

use super::at;
use super::needs::{Needs, Setting};
use super::secrets::Hidden;
use crate::Profile;
use crate::environment::Environment;
use crate::supervisor::{Order, say};

/// Where the scratch folder's contents appear inside the namespaces.
const OWN_FOLDER: &str = "/.byleave";

/// The kernel's own limit.
const MAX_LINKS: usize = 40;

/// Names resolve only through the supervisor.
const NAME_SERVICE: [(&str, &str); 3] = [
    ("hosts", "127.0.0.1 localhost\n::1 localhost\n"),
    (
        "nsswitch.conf",
        "passwd: files\ngroup: files\nhosts: files dns\n",
    ),
    ("resolv.conf", "nameserver 127.0.0.1\n"),
];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Access {
    Read,
    Write,
}

pub(super) struct Plan {
    /// Whether the server gets namespaces of its own.
    pub isolated: bool,
    /// The user's files that it may use. No path holds a link, and none is implied by another.
    pub shared: BTreeMap<PathBuf, Access>,
    pub hidden: Hidden,
    /// Parts of the scratch folder, by where they appear.
    pub private: BTreeMap<PathBuf, (PathBuf, Access)>,
    /// The links by which shared paths were named, with their targets.
    pub links: BTreeMap<PathBuf, PathBuf>,
    /// Folders that the server expects to exist, and may not look into.
    pub expected: BTreeSet<PathBuf>,
    pub cwd: PathBuf,
    pub env: Environment,
    pub hosts: Vec<String>,
}

impl Plan {
    pub(super) fn new(order: &Order, profile: &Profile, isolated: bool) -> io::Result<Self> {
        let cwd = std::env::current_dir().unwrap_or_else(|_| "/".into());
        let home = order
            .env
            .get("HOME")
            .map(PathBuf::from)
            .or(order.home.clone())
            .filter(|home| home.is_absolute());
        let home = home.unwrap_or_else(|| "/nonexistent".into());
        let needs = Needs::find(order, profile, &cwd, &home);
        let mut plan = Self {
            isolated,
            shared: BTreeMap::new(),
            hidden: Hidden::find(profile, order.home.as_deref()),
            private: BTreeMap::new(),
            links: BTreeMap::new(),
            expected: BTreeSet::new(),
            cwd: cwd.clone(),
            env: needs.env,
            hosts: profile.hosts.iter().cloned().chain(needs.hosts).collect(),
        };
        // A scope may name a folder that the server has yet to fill, and only what exists can be shared.
        for folder in profile
            .write
            .iter()
            .chain(&needs.write)
            .filter(|path| path.extension().is_none())
        {
            let _ = fs::create_dir(folder);
        }
        for (paths, access) in [
            (&profile.write, Access::Write),
            (&profile.read, Access::Read),
        ] {
            for path in paths {
                if !plan.share(path, access) {
                    say(&format!(
                        "{} is in the scope, but is missing or is always hidden",
                        path.display()
                    ));
                }
            }
        }
        for (paths, access) in [(&needs.write, Access::Write), (&needs.read, Access::Read)] {
            for path in paths {
                plan.share(path, access);
            }
        }
        plan.expected = needs
            .expected
            .iter()
            .chain([&cwd])
            .filter_map(|folder| plan.resolve(folder))
            .collect();
        plan.add_scratch(&profile.scratch, &home, &needs.settings)?;
        plan.env.retain(|name, _| {
            name == "TMPDIR" || !order.env.keys().any(|own| own.eq_ignore_ascii_case(name))
        });
        Ok(plan)
    }

    /// The widest access that a shared path, or one above it, gives.
    pub(super) fn access(&self, path: &Path) -> Option<Access> {
        path.ancestors()
            .filter_map(|ancestor| self.shared.get(ancestor))
            .max()
            .copied()
    }

    fn share(&mut self, path: &Path, access: Access) -> bool {
        let Some(path) = self.resolve(path).filter(|path| !self.hidden.covers(path)) else {
            return false;
        };
        if path.parent().is_none() {
            for entry in fs::read_dir(&path).into_iter().flatten().flatten() {
                self.share(&entry.path(), access);
            }
        } else if !is_kernel_interface(&path) && self.access(&path) < Some(access) {
            self.shared
                .retain(|other, had| !other.starts_with(&path) || *had > access);
            self.shared.insert(path, access);
        }
        true
    }

    /// Resolves an existing path as the kernel would, and notes each link on the way.
    fn resolve(&mut self, path: &Path) -> Option<PathBuf> {
        let (mut resolved, mut rest, mut links) = (PathBuf::from("/"), path.to_owned(), Vec::new());
        while let Some(first) = rest.components().next() {
            let mut after: PathBuf = rest.components().skip(1).collect();
            if first == Component::ParentDir {
                resolved.pop();
            } else if first != Component::CurDir {
                resolved.push(first);
            }
            if resolved.symlink_metadata().ok()?.is_symlink() {
                let target = resolved
                    .read_link()
                    .ok()
                    .filter(|_| links.len() < MAX_LINKS)?;
                after = target.join(after);
                links.push((resolved.clone(), target));
                resolved.pop();
            }
            rest = after;
        }
        self.links.extend(links);
        Some(resolved)
    }

    /// The server controls all that is inside `home`, so we write only beside it, where it cannot plant a link.
    fn add_scratch(&mut self, scratch: &Path, home: &Path, settings: &[Setting]) -> io::Result<()> {
        fs::DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(scratch.join("home"))
            .map_err(at(scratch))?;
        let scratch = scratch.canonicalize()?;
        let own = if self.isolated {
            Path::new(OWN_FOLDER)
        } else {
            &scratch
        };
        let home = self.resolve(home).unwrap_or_else(|| home.to_owned());
        let replaces_home =
            self.isolated && self.access(&home).is_none() && home.parent().is_some();

        let private_home = if replaces_home {
            home.clone()
        } else {
            own.join("home")
        };
        self.private
            .insert(private_home.clone(), (scratch.join("home"), Access::Write));
        if replaces_home {
            self.set("HOME", &home);
        } else {
            let folders = [
                ("CACHE", ".cache"),
                ("CONFIG", ".config"),
                ("DATA", ".local/share"),
                ("STATE", ".local/state"),
            ];
            for (kind, folder) in folders {
                self.set(&format!("XDG_{kind}_HOME"), &private_home.join(folder));
            }
            self.set("npm_config_cache", &private_home.join(".npm"));
        }
        self.set(
            "TMPDIR",
            if self.isolated {
                Path::new("/tmp")
            } else {
                &private_home
            },
        );

        for Setting {
            name,
            variable,
            text,
        } in settings
        {
            let file = keep_file(&scratch, name, text)?;
            let place = if replaces_home {
                home.join(name)
            } else {
                own.join(name)
            };
            self.set(variable, &place);
            self.private.insert(place, (file, Access::Read));
        }
        if self.isolated {
            for (name, text) in NAME_SERVICE {
                self.private.insert(
                    Path::new("/etc").join(name),
                    (keep_file(&scratch, name, text)?, Access::Read),
                );
            }
        }
        Ok(())
    }

    fn set(&mut self, variable: &str, path: &Path) {
        self.env
            .insert(variable.to_owned(), path.to_string_lossy().into_owned());
    }
}

/// The server gets its own copy of what it needs from these.
pub(super) fn is_kernel_interface(path: &Path) -> bool {
    path.starts_with("/proc") || path == Path::new("/dev") || path == Path::new("/sys")
}

/// Writes in place, and only on a change: other runs of this server may have the file mounted.
fn keep_file(scratch: &Path, name: &str, text: &str) -> io::Result<PathBuf> {
    let file = scratch.join(name);
    if fs::read_to_string(&file).ok().as_deref() != Some(text) {
        fs::write(&file, text).map_err(at(&file))?;
    }
    Ok(file)
}

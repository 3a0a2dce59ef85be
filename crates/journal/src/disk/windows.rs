//! A name in a folder on Windows. The way to it is checked for links, but is not held open.

use std::ffi::OsString;
use std::fs::{self, File, OpenOptions};
use std::io;
use std::os::windows::fs::{OpenOptionsExt, symlink_dir, symlink_file};
use std::path::{Path, PathBuf};

use crate::spelling::Name;
use crate::state::{Attributes, FileId, Kind, State, Time};

/// Opens a link itself, and lets a folder be opened.
const FILE_FLAG_OPEN_REPARSE_POINT: u32 = 0x0020_0000;
const FILE_FLAG_BACKUP_SEMANTICS: u32 = 0x0200_0000;
const FILE_WRITE_ATTRIBUTES: u32 = 0x100;

/// The only mode that Windows has is read-only, which is kept as the lack of this bit.
const WRITABLE: u32 = 0o200;

pub struct Place(PathBuf);

pub fn can_own(_state: &State) -> bool {
    true
}

/// The state of an open file or folder.
pub fn state_of(file: &File) -> io::Result<State> {
    let metadata = file.metadata()?;
    let information = winapi_util::file::information(file)?;
    let modified = metadata.modified()?.into();
    let is_read_only = metadata.permissions().readonly();

    Ok(State {
        kind: if metadata.is_dir() {
            Kind::Folder
        } else {
            Kind::File
        },
        mode: if is_read_only { 0o555 } else { 0o755 },
        owner: (0, 0),
        size: if metadata.is_file() {
            metadata.len()
        } else {
            0
        },
        modified,
        changed: modified,
        id: FileId(
            information.volume_serial_number(),
            information.file_index(),
            Time::default(),
        ),
        links: information.number_of_links(),
        digest: None,
        attributes: None,
    })
}

fn open(path: &Path, options: &mut OpenOptions) -> io::Result<File> {
    options
        .custom_flags(FILE_FLAG_OPEN_REPARSE_POINT | FILE_FLAG_BACKUP_SEMANTICS)
        .open(path)
}

impl Place {
    /// `None` if a folder on the way is missing, or is a link or a file.
    pub fn find(path: &Path) -> io::Result<Option<Self>> {
        for folder in path.ancestors().skip(1) {
            match fs::symlink_metadata(folder) {
                Ok(metadata) if metadata.is_dir() => {}
                Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
                _ => return Ok(None),
            }
        }
        Ok(Some(Self(path.to_owned())))
    }

    pub fn state(&self) -> io::Result<Option<State>> {
        let file = match open(&self.0, OpenOptions::new().access_mode(0)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            other => other?,
        };

        let mut state = state_of(&file)?;
        if file.metadata()?.is_symlink() {
            state.kind = Kind::Link(Name(fs::read_link(&self.0)?));
        }
        Ok(Some(state))
    }

    pub fn folder_state(&self) -> io::Result<State> {
        let folder = self.0.parent().unwrap_or(&self.0);
        state_of(&open(folder, OpenOptions::new().access_mode(0))?)
    }

    pub fn attributes(&self, _state: &State) -> io::Result<Option<Attributes>> {
        Ok(None)
    }

    pub fn open_to_read(&self) -> io::Result<File> {
        open(&self.0, OpenOptions::new().read(true))
    }

    pub fn open_to_write(&self) -> io::Result<File> {
        open(&self.0, OpenOptions::new().write(true))
    }

    pub fn list(&self) -> io::Result<Vec<OsString>> {
        let entries = fs::read_dir(&self.0)?;
        entries.map(|entry| Ok(entry?.file_name())).collect()
    }

    pub fn create_file(&self) -> io::Result<File> {
        File::create_new(&self.0)
    }

    pub fn create(&self, kind: &Kind) -> io::Result<()> {
        match kind {
            Kind::Folder => fs::create_dir(&self.0),
            Kind::Link(target) if self.0.with_file_name(&target.0).is_dir() => {
                symlink_dir(&target.0, &self.0)
            }
            Kind::Link(target) => symlink_file(&target.0, &self.0),
            _ => Err(io::ErrorKind::Unsupported.into()),
        }
    }

    pub fn link_into(&self, kept: &Path) -> io::Result<()> {
        fs::hard_link(&self.0, kept)
    }

    pub fn link_to(&self, new: &Self) -> io::Result<()> {
        fs::hard_link(&self.0, &new.0)
    }

    pub fn rename_to(&self, new: &Self) -> io::Result<()> {
        fs::rename(&self.0, &new.0)
    }

    pub fn exchange_with(&self, _other: &Self) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn remove(&self, state: &State) -> io::Result<()> {
        match state.kind {
            Kind::Folder => fs::remove_dir(&self.0),
            Kind::Link(_) if self.0.is_dir() => fs::remove_dir(&self.0),
            _ => fs::remove_file(&self.0),
        }
    }

    pub fn set_metadata(&self, wanted: &State) -> io::Result<()> {
        self.set_modified(wanted.modified)?;
        self.set_mode(wanted.mode)
    }

    pub fn set_modified(&self, time: Time) -> io::Result<()> {
        self.open_to_set()?.set_modified(time.into())
    }

    pub fn set_mode(&self, mode: u32) -> io::Result<()> {
        let file = self.open_to_set()?;
        let mut permissions = file.metadata()?.permissions();
        permissions.set_readonly(mode & WRITABLE == 0);
        file.set_permissions(permissions)
    }

    fn open_to_set(&self) -> io::Result<File> {
        open(
            &self.0,
            OpenOptions::new().access_mode(FILE_WRITE_ATTRIBUTES),
        )
    }
}

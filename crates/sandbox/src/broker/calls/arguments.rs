//! Reads a call's arguments, and refuses the malformed ones as the kernel would.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use rustix::fs::{AtFlags, CWD, FileType, Mode, OFlags, RenameFlags, ResolveFlags};
use rustix::io::{Errno, Result};

use super::{Call, Node, Open, Place, SocketCall, Subject};
use crate::broker::caller::Caller;

/// The kernel's limit on a structure that may grow.
const MAX_STRUCTURE_SIZE: u64 = 4096;

const KNOWN_RESTRICTIONS: ResolveFlags = ResolveFlags::BENEATH
    .union(ResolveFlags::CACHED)
    .union(ResolveFlags::IN_ROOT)
    .union(ResolveFlags::NO_MAGICLINKS)
    .union(ResolveFlags::NO_SYMLINKS)
    .union(ResolveFlags::NO_XDEV);

/// Each method takes the position of the first argument that it reads.
pub(super) struct Arguments {
    pub caller: Caller,
    pub values: [u64; 6],
}

impl Arguments {
    pub fn int(&self, position: usize) -> i32 {
        self.values[position] as i32
    }

    pub fn is_null(&self, position: usize) -> bool {
        self.values[position] == 0
    }

    pub fn mode(&self, position: usize) -> Mode {
        Mode::from_bits_truncate(self.values[position] as u32 & 0o7777)
    }

    pub fn flags(&self, position: usize, known: AtFlags) -> Result<AtFlags> {
        let flags = AtFlags::from_bits_retain(self.values[position] as u32);

        known.contains(flags).then_some(flags).ok_or(Errno::INVAL)
    }

    /// A whiteout is a device that the rename would leave behind, so that flag is refused too.
    pub fn rename_flags(&self, position: usize) -> Result<RenameFlags> {
        let flags = RenameFlags::from_bits_retain(self.values[position] as u32);
        let is_known =
            flags.is_empty() || flags == RenameFlags::EXCHANGE || flags == RenameFlags::NOREPLACE;

        is_known.then_some(flags).ok_or(Errno::INVAL)
    }

    pub fn text(&self, position: usize) -> Result<OsString> {
        self.caller.read_text(self.values[position])
    }

    /// A path that starts in the working directory.
    pub fn place(&self, position: usize) -> Result<Place> {
        Ok(Place::new(libc::AT_FDCWD, self.text(position)?))
    }

    /// A folder's descriptor, followed by a path.
    pub fn place_at(&self, position: usize) -> Result<Place> {
        Ok(Place::new(self.int(position), self.text(position + 1)?))
    }

    pub fn descriptor(&self, position: usize) -> Subject {
        Subject::Descriptor(self.int(position))
    }

    pub fn followed(&self, position: usize) -> Result<Subject> {
        Ok(Subject::Path {
            place: self.place(position)?,
            follow: true,
        })
    }

    pub fn unfollowed(&self, position: usize) -> Result<Subject> {
        Ok(Subject::Path {
            place: self.place(position)?,
            follow: false,
        })
    }

    pub fn subject_at(&self, position: usize, follow: bool, flags: AtFlags) -> Result<Subject> {
        let place = self.place_at(position)?;

        if place.text.is_empty() && flags.contains(AtFlags::EMPTY_PATH) {
            return Ok(Subject::Handle(place.base));
        }

        Ok(Subject::Path { place, follow })
    }

    pub fn subject_with_flags(&self, position: usize, flags_position: usize) -> Result<Subject> {
        let known = AtFlags::SYMLINK_NOFOLLOW | AtFlags::EMPTY_PATH;
        let flags = self.flags(flags_position, known)?;

        self.subject_at(position, !flags.contains(AtFlags::SYMLINK_NOFOLLOW), flags)
    }

    /// The file of setxattrat(2) or removexattrat(2), which take a null path for an empty one.
    pub fn subject_of_attribute(&self) -> Result<Subject> {
        if self.is_null(1) && self.int(2) & libc::AT_EMPTY_PATH != 0 {
            return Ok(self.descriptor(0));
        }

        self.subject_with_flags(0, 2)
    }

    pub fn open(&self, place: Place, flags: i32, mode_position: usize) -> Call {
        Call::Open(Open {
            place,
            flags: OFlags::from_bits_retain(flags.cast_unsigned()),
            mode: self.mode(mode_position),
            resolve: None,
        })
    }

    /// The whole of openat2(2).
    pub fn open_with_options(&self) -> Result<Call> {
        let [flags, mode, resolve] = self.structure(2)?;

        let narrow = |value: u64| u32::try_from(value).map_err(|_| Errno::INVAL);
        let flags = OFlags::from_bits_retain(narrow(flags)?);
        let mode = Mode::from_bits_retain(narrow(mode)?);
        let resolve = ResolveFlags::from_bits_retain(resolve);

        // The kernel checks the options before it finds that this path is empty.
        match rustix::fs::openat2(CWD, "", flags, mode, resolve) {
            Ok(_) | Err(Errno::NOENT) => {}
            Err(errno) => return Err(errno),
        }

        // A newer kernel may know of a restriction that the broker would not apply.
        if !KNOWN_RESTRICTIONS.contains(resolve) {
            return Err(Errno::INVAL);
        }

        Ok(Call::Open(Open {
            place: self.place_at(0)?,
            flags,
            mode,
            resolve: Some(resolve),
        }))
    }

    /// The address and size of a structure that later kernels may extend with further fields.
    pub fn structure<const WORDS: usize>(&self, position: usize) -> Result<[u64; WORDS]> {
        let address = self.values[position];
        let size = self.values[position + 1];
        let known_size = size_of::<[u64; WORDS]>();

        if size > MAX_STRUCTURE_SIZE {
            return Err(Errno::TOOBIG);
        }

        let bytes = self.caller.read_bytes(address, size as usize)?;
        let further_fields = bytes.get(known_size..).ok_or(Errno::INVAL)?;

        if further_fields.iter().any(|&byte| byte != 0) {
            return Err(Errno::TOOBIG);
        }

        self.caller.read_words(address)
    }

    pub fn symlink(&self, position: usize) -> Result<Node> {
        Ok(Node::Symlink(self.text(position)?))
    }

    pub fn node(&self, position: usize) -> Result<Node> {
        let kind = match self.values[position] as u32 & libc::S_IFMT {
            0 | libc::S_IFREG => FileType::RegularFile,
            libc::S_IFIFO => FileType::Fifo,
            libc::S_IFSOCK => FileType::Socket,
            libc::S_IFCHR | libc::S_IFBLK | libc::S_IFDIR => return Err(Errno::PERM),
            _ => return Err(Errno::INVAL),
        };

        Ok(Node::Other(kind, self.mode(position)))
    }

    /// The whole of bind(2).
    pub fn bind(&self) -> Result<Call> {
        let length = self.values[2] as u32 as usize;

        if length > size_of::<libc::sockaddr_un>() {
            return Ok(Call::BindElsewhere);
        }

        let address = self.caller.read_bytes(self.values[1], length)?;
        let unix_family = (libc::AF_UNIX as libc::sa_family_t).to_ne_bytes();
        let name = address.strip_prefix(&unix_family).unwrap_or_default();

        // An abstract name starts with a zero.
        match name.split(|&byte| byte == 0).next() {
            None | Some([]) => Ok(Call::BindElsewhere),
            Some(path) => {
                let place = Place::new(libc::AT_FDCWD, OsStr::from_bytes(path));
                Ok(Call::Bind(self.int(0), place))
            }
        }
    }

    /// The whole of connect(2).
    pub fn connect(&self) -> Result<Call> {
        let length = self.values[2] as u32 as usize;

        if length > size_of::<libc::sockaddr_storage>() {
            return Err(Errno::INVAL);
        }

        let address = self.caller.read_bytes(self.values[1], length)?;
        Ok(Call::Socket(self.int(0), SocketCall::Connect(address)))
    }
}

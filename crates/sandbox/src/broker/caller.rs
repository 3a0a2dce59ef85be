//! The thread whose call is being served: its memory, its descriptors and its state.

use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::os::fd::{OwnedFd, RawFd};
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use rustix::fs::Mode;
use rustix::io::{Errno, Result};
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open};

use super::{checked, errno_of};

/// No page is smaller, so a read that stays within such a block succeeds or fails whole.
const BLOCK: u64 = 4096;

/// Room for a `status` file, so that one read usually takes all of it.
const STATUS_SIZE: usize = 4096;

/// A thread, by its id in the broker's own process namespace.
#[derive(Clone, Copy)]
pub(super) struct Caller {
    pub thread: u32,
}

/// The text of a process's `status` file.
pub(super) struct ProcessStatus(String);

impl Caller {
    pub fn new(thread: u32) -> Self {
        Self { thread }
    }

    #[expect(unsafe_code, reason = "process_vm_readv(2) has no safe wrapper")]
    pub fn read_bytes(self, address: u64, length: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0; length];

        let local = libc::iovec {
            iov_base: bytes.as_mut_ptr().cast(),
            iov_len: length,
        };
        let remote = libc::iovec {
            iov_base: std::ptr::without_provenance_mut(address as usize),
            iov_len: length,
        };

        // SAFETY: the kernel writes at most `length` bytes here. The other address is not ours.
        let copied =
            unsafe { libc::process_vm_readv(self.thread.cast_signed(), &local, 1, &remote, 1, 0) };

        if checked(copied as i64)? != length as i64 {
            return Err(Errno::FAULT);
        }

        Ok(bytes)
    }

    /// An array of 64-bit numbers, as most of the kernel's structures are.
    pub fn read_words<const COUNT: usize>(self, address: u64) -> Result<[u64; COUNT]> {
        let bytes = self.read_bytes(address, COUNT * size_of::<u64>())?;
        let (words, _) = bytes.as_chunks();

        Ok(std::array::from_fn(|index| {
            u64::from_ne_bytes(words[index])
        }))
    }

    /// A C string that is no longer than a path may be.
    pub fn read_text(self, mut address: u64) -> Result<OsString> {
        let mut text = Vec::new();

        while text.len() < libc::PATH_MAX as usize {
            let rest_of_block = BLOCK - address % BLOCK;
            let bytes = self.read_bytes(address, rest_of_block as usize)?;

            let end = bytes.iter().position(|&byte| byte == 0);
            text.extend_from_slice(&bytes[..end.unwrap_or(bytes.len())]);

            if end.is_some() && text.len() < libc::PATH_MAX as usize {
                return Ok(OsString::from_vec(text));
            }
            address = address.wrapping_add(rest_of_block);
        }

        Err(Errno::NAMETOOLONG)
    }

    /// A duplicate of one of the caller's descriptors.
    pub fn descriptor(self, number: RawFd) -> Result<OwnedFd> {
        let open_process = |id: u32| {
            let id = Pid::from_raw(id.cast_signed()).ok_or(Errno::SRCH)?;
            pidfd_open(id, PidfdFlags::empty())
        };

        // Only a process's first thread can be opened, and most callers are that one.
        let process = match open_process(self.thread) {
            Ok(process) => process,
            Err(_) => open_process(self.status()?.process()?)?,
        };

        pidfd_getfd(process, number, PidfdGetfdFlags::empty())
    }

    /// Where the caller's entry of this name is, in the broker's own `/proc`.
    pub fn proc_path(self, name: &str) -> PathBuf {
        PathBuf::from(format!("/proc/{}/{name}", self.thread))
    }

    /// What one of the caller's links in `/proc` says, such as `cwd`.
    pub fn read_link(self, name: &str) -> Result<PathBuf> {
        std::fs::read_link(self.proc_path(name)).map_err(errno_of)
    }

    pub fn status(self) -> Result<ProcessStatus> {
        ProcessStatus::read(File::open(self.proc_path("status")).map_err(errno_of)?)
    }

    pub fn umask(self) -> Result<Mode> {
        let umask = self.status()?.number("Umask", 8)?;

        Ok(Mode::from_raw_mode(umask as u32))
    }

    /// Runs a call that makes a file, with the caller's umask. The kernel applies it, since a
    /// folder's default ACL may take its place.
    pub fn with_umask<T>(self, make: impl FnOnce() -> Result<T>) -> Result<T> {
        let own_umask = rustix::process::umask(self.umask()?);
        let outcome = make();
        rustix::process::umask(own_umask);

        outcome
    }
}

impl ProcessStatus {
    pub fn read(mut file: File) -> Result<Self> {
        let mut bytes = Vec::new();
        let mut block = [0; STATUS_SIZE];

        // The kernel fills the buffer unless the text ends, so a short read is the last.
        loop {
            let length = file.read(&mut block).map_err(errno_of)?;
            bytes.extend_from_slice(&block[..length]);

            if length < STATUS_SIZE {
                return Ok(Self(String::from_utf8_lossy(&bytes).into_owned()));
            }
        }
    }

    /// The id of the process to which the thread belongs.
    pub fn process(&self) -> Result<u32> {
        Ok(self.number("Tgid", 10)? as u32)
    }

    pub fn number(&self, field: &str, radix: u32) -> Result<u64> {
        u64::from_str_radix(self.field(field)?, radix).map_err(|_| Errno::IO)
    }

    /// The kernel escapes line breaks in a process's name, so no process can forge a field.
    pub fn field(&self, field: &str) -> Result<&str> {
        let mut lines = self.0.lines();
        let value = lines.find_map(|line| line.strip_prefix(field)?.strip_prefix(':'));

        value.map(str::trim).ok_or(Errno::IO)
    }
}

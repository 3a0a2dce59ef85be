//! What the owner of a sandbox and its init process tell each other.
//!
//! Each message is one packet of descriptors. The first is a file in memory with the message as
//! JSON, since a command line and its environment can be larger than any packet.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::PathBuf;

use rustix::fs::MemfdFlags;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use super::view::ViewSpec;
use crate::confine::channel::Channel;
use crate::environment::Environment;

/// What init is asked to do. The first descriptor of each request is the channel for its replies.
#[derive(Serialize, Deserialize)]
pub(super) enum Request {
    /// The reply describes the view, and brings its mount namespace.
    BuildView { spec: ViewSpec, is_idle: bool },
    /// It comes with the view's mount namespace, and the command's descriptors from 0 upwards.
    ///
    /// The first reply brings the seccomp listener and the command's root, and holds its
    /// [`Identity`](super::processes::Identity). The second holds its [`Ending`].
    Run(Launch),
    /// The reply brings a new TCP socket of the sandbox's network.
    OpenSocket { is_ipv6: bool },
}

/// A command, as its own process needs to know it.
#[derive(Serialize, Deserialize)]
pub(super) struct Launch {
    pub program: OsString,
    pub args: Vec<String>,
    pub cwd: OsString,
    pub env: Environment,
    pub umask: u32,
}

/// Init's first message, which brings the name server's socket and the relay's listener.
#[derive(Serialize, Deserialize)]
pub(super) struct Greeting {
    /// Where the owner finds the tables of the sandbox's sockets.
    pub socket_tables: PathBuf,
}

/// How a command's first process ended.
#[derive(Serialize, Deserialize)]
pub(super) struct Ending {
    pub status: u8,
    pub signal: Option<i32>,
}

/// Every message from the sandbox is a value, or a sentence that says why there is none.
pub(super) type Reply<T> = Result<T, String>;

pub(super) fn send(
    channel: &Channel,
    message: &impl Serialize,
    descriptors: &[BorrowedFd],
) -> io::Result<()> {
    let mut body = File::from(rustix::fs::memfd_create("message", MemfdFlags::CLOEXEC)?);
    body.write_all(&serde_json::to_vec(message)?)?;
    body.rewind()?;

    let mut attached = vec![body.as_fd()];
    attached.extend(descriptors);

    // An empty packet could not be told from the channel's end.
    channel.send_packet(b".", &attached)
}

pub(super) fn send_value<T: Serialize>(
    channel: &Channel,
    value: T,
    descriptors: &[BorrowedFd],
) -> io::Result<()> {
    send(channel, &Reply::Ok(value), descriptors)
}

/// If this fails, the other side sees the channel end, which it also takes for a failure.
pub(super) fn send_failure(channel: &Channel, why: impl ToString) {
    let _ = send(channel, &Reply::<()>::Err(why.to_string()), &[]);
}

pub(super) fn receive<T: DeserializeOwned>(channel: &Channel) -> io::Result<(T, Vec<OwnedFd>)> {
    let (_, mut descriptors) = channel.receive_packet()?;

    if descriptors.is_empty() {
        return Err(io::Error::other("the sandbox has ended"));
    }

    let mut body = Vec::new();
    File::from(descriptors.remove(0)).read_to_end(&mut body)?;

    Ok((serde_json::from_slice(&body)?, descriptors))
}

/// The descriptors of a message that must have exactly so many.
pub(super) fn exactly<const N: usize>(descriptors: Vec<OwnedFd>) -> io::Result<[OwnedFd; N]> {
    let counted = descriptors.try_into();

    counted.map_err(|_| io::Error::other("a message lacks its descriptors"))
}

/// The owner's end of a channel.
pub(super) struct Line(AsyncFd<Channel>);

impl Line {
    #[expect(
        unsafe_code,
        reason = "tokio has no type of its own for packet sockets"
    )]
    pub fn new(channel: Channel) -> io::Result<Self> {
        rustix::io::ioctl_fionbio(&channel, true)?;

        // SAFETY: the channel owns its descriptor, and never replaces or closes it while it lives.
        Ok(Self(unsafe { AsyncFd::register(channel) }?))
    }

    /// Sends a request, and returns the line on which its replies will come.
    pub async fn request(
        &self,
        request: &Request,
        descriptors: &[BorrowedFd<'_>],
    ) -> io::Result<Self> {
        let (ours, theirs) = Channel::pair()?;

        let mut attached = vec![theirs.as_fd()];
        attached.extend(descriptors);

        let attempt = |channel: &Channel| send(channel, request, &attached);
        self.0.async_io(Interest::WRITABLE, attempt).await?;

        Self::new(ours)
    }

    pub async fn receive<T: DeserializeOwned>(&self) -> io::Result<(T, Vec<OwnedFd>)> {
        self.0.async_io(Interest::READABLE, receive).await
    }

    /// Receives a [`Reply`], and turns a failure in it into an error.
    pub async fn reply<T: DeserializeOwned>(&self) -> io::Result<(T, Vec<OwnedFd>)> {
        let (reply, descriptors) = self.receive::<Reply<T>>().await?;

        Ok((reply.map_err(io::Error::other)?, descriptors))
    }

    /// Ends the channel, whoever else still holds this end.
    pub fn close(&self) {
        let _ = rustix::net::shutdown(self.0.get_ref(), rustix::net::Shutdown::Both);
    }
}

//! What the supervisor and the init process tell each other while the server starts.
//!
//! Each message is one packet: a tag byte, any text, and any socket as ancillary data.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};

use rustix::net::{
    AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, ReturnFlags,
    SendAncillaryBuffer, SendAncillaryMessage, SendFlags, SocketFlags, SocketType,
};

use super::net::Listener;

const READY: u8 = b'R';
const FAILED: u8 = b'F';
const DIRECT_LISTENER: u8 = b'D';
const PROXY_LISTENER: u8 = b'P';
const DNS_LISTENER: u8 = b'N';
const FILE_CALLS: u8 = b'C';

const MAX_PACKET: usize = 4096;
const SPACE_FOR_DESCRIPTORS: usize = rustix::cmsg_space!(ScmRights(8));

/// One message of the exchange.
pub(crate) enum SetupMessage {
    /// The sender has done its part, and the other side may go on.
    Ready,
    /// The sandbox could not be set up, for this reason.
    Failed(String),
    /// A socket that init has opened inside the sandbox, for the supervisor to serve.
    Listener(Listener),
    /// The seccomp listener of a server that is about to run, for init to serve.
    FileCalls(OwnedFd),
}

/// One end of the connection.
pub(crate) struct Channel(OwnedFd);

impl Channel {
    /// Both ends. Neither is inherited by the server.
    pub fn pair() -> io::Result<(Self, Self)> {
        let (one, other) = rustix::net::socketpair(
            AddressFamily::UNIX,
            SocketType::SEQPACKET,
            SocketFlags::CLOEXEC,
            None,
        )?;

        Ok((Self(one), Self(other)))
    }

    /// Sends a message, and closes this side's copy of any socket in it.
    pub fn send(&self, message: SetupMessage) -> io::Result<()> {
        let (tag, text, socket) = match &message {
            SetupMessage::Ready => (READY, "", None),
            SetupMessage::Failed(why) => (FAILED, why.as_str(), None),
            SetupMessage::FileCalls(listener) => (FILE_CALLS, "", Some(listener.as_fd())),
            SetupMessage::Listener(listener) => match listener {
                Listener::Direct(socket) => (DIRECT_LISTENER, "", Some(socket.as_fd())),
                Listener::Proxy(socket) => (PROXY_LISTENER, "", Some(socket.as_fd())),
                Listener::Dns(socket) => (DNS_LISTENER, "", Some(socket.as_fd())),
            },
        };

        let packet = [&[tag], text.as_bytes()].concat();
        self.send_packet(&packet, socket.as_slice())
    }

    /// Waits for a message. It is an error if the other side has gone.
    pub fn receive(&self) -> io::Result<SetupMessage> {
        let (packet, mut sockets) = self.receive_packet()?;

        decode(&packet, sockets.pop())
            .ok_or_else(|| io::Error::other("the sandbox ended while it was being set up"))
    }

    pub fn send_packet(&self, packet: &[u8], descriptors: &[BorrowedFd]) -> io::Result<()> {
        let mut space = [MaybeUninit::uninit(); SPACE_FOR_DESCRIPTORS];
        let mut ancillary = SendAncillaryBuffer::new(&mut space);

        if !descriptors.is_empty() {
            ancillary.push(SendAncillaryMessage::ScmRights(descriptors));
        }

        let packet = [IoSlice::new(packet)];
        rustix::net::sendmsg(&self.0, &packet, &mut ancillary, SendFlags::NOSIGNAL)?;

        Ok(())
    }

    /// The packet is empty if the other side has gone.
    pub fn receive_packet(&self) -> io::Result<(Vec<u8>, Vec<OwnedFd>)> {
        let mut packet = [0; MAX_PACKET];
        let mut space = [MaybeUninit::uninit(); SPACE_FOR_DESCRIPTORS];
        let mut ancillary = RecvAncillaryBuffer::new(&mut space);

        let received = rustix::net::recvmsg(
            &self.0,
            &mut [IoSliceMut::new(&mut packet)],
            &mut ancillary,
            RecvFlags::CMSG_CLOEXEC,
        )?;

        let mut descriptors = Vec::new();

        for message in ancillary.drain() {
            if let RecvAncillaryMessage::ScmRights(attached) = message {
                descriptors.extend(attached);
            }
        }

        if received.flags.contains(ReturnFlags::CTRUNC) {
            return Err(io::Error::other("too many files are open"));
        }

        Ok((packet[..received.bytes].to_vec(), descriptors))
    }
}

impl From<OwnedFd> for Channel {
    fn from(socket: OwnedFd) -> Self {
        Self(socket)
    }
}

impl From<Channel> for OwnedFd {
    fn from(channel: Channel) -> Self {
        channel.0
    }
}

impl AsFd for Channel {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl AsRawFd for Channel {
    fn as_raw_fd(&self) -> RawFd {
        self.0.as_raw_fd()
    }
}

fn decode(packet: &[u8], socket: Option<OwnedFd>) -> Option<SetupMessage> {
    let (&tag, text) = packet.split_first()?;

    let message = match tag {
        READY => SetupMessage::Ready,
        FAILED => SetupMessage::Failed(String::from_utf8_lossy(text).into_owned()),
        DIRECT_LISTENER => SetupMessage::Listener(Listener::Direct(socket?.into())),
        PROXY_LISTENER => SetupMessage::Listener(Listener::Proxy(socket?.into())),
        DNS_LISTENER => SetupMessage::Listener(Listener::Dns(socket?.into())),
        FILE_CALLS => SetupMessage::FileCalls(socket?),
        _ => return None,
    };

    Some(message)
}

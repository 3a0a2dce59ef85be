//! What the supervisor and the keeper tell each other while the server starts.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};

use rustix::net::{
    AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, SocketFlags, SocketType,
};

use super::net::Listener;

pub(super) enum Message {
    Ready,
    Failed(String),
    Listener(Listener),
}

pub(super) struct Channel(OwnedFd);

impl Channel {
    pub(super) fn pair() -> io::Result<(Self, Self)> {
        let (one, other) = rustix::net::socketpair(
            AddressFamily::UNIX,
            SocketType::SEQPACKET,
            SocketFlags::CLOEXEC,
            None,
        )?;
        Ok((Self(one), Self(other)))
    }

    pub(super) fn send(&self, message: Message) -> io::Result<()> {
        let (tag, text, socket) = match &message {
            Message::Ready => (b"R", "", None),
            Message::Failed(why) => (b"F", why.as_str(), None),
            Message::Listener(Listener::Direct(socket)) => (b"D", "", Some(socket.as_fd())),
            Message::Listener(Listener::Proxy(socket)) => (b"P", "", Some(socket.as_fd())),
            Message::Listener(Listener::Names(socket)) => (b"N", "", Some(socket.as_fd())),
        };
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        if socket.is_some() {
            control.push(SendAncillaryMessage::ScmRights(socket.as_slice()));
        }
        let parts = [IoSlice::new(tag), IoSlice::new(text.as_bytes())];
        rustix::net::sendmsg(&self.0, &parts, &mut control, SendFlags::NOSIGNAL)?;
        Ok(())
    }

    pub(super) fn receive(&self) -> io::Result<Message> {
        let mut bytes = [0; 4096];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let received = rustix::net::recvmsg(
            &self.0,
            &mut [IoSliceMut::new(&mut bytes)],
            &mut control,
            RecvFlags::CMSG_CLOEXEC,
        )?;
        let socket = control.drain().find_map(|message| match message {
            RecvAncillaryMessage::ScmRights(mut sockets) => sockets.next(),
            _ => None,
        });
        match (&bytes[..received.bytes], socket) {
            (b"R", None) => Ok(Message::Ready),
            ([b'F', why @ ..], None) => {
                Ok(Message::Failed(String::from_utf8_lossy(why).into_owned()))
            }
            (b"D", Some(socket)) => Ok(Message::Listener(Listener::Direct(socket.into()))),
            (b"P", Some(socket)) => Ok(Message::Listener(Listener::Proxy(socket.into()))),
            (b"N", Some(socket)) => Ok(Message::Listener(Listener::Names(socket.into()))),
            _ => Err(io::Error::other(
                "the sandbox ended while it was being set up",
            )),
        }
    }
}

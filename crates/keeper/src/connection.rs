//! One connection to a keeper.
//!
//! The keeper sends one byte, which shows that it has accepted the connection and will not stop
//! before answering. The client sends one byte, which may carry its standard streams. After that,
//! each message is one line of JSON.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, OwnedFd};

use byleave_wire::MAX_MESSAGE_BYTES;
use futures_util::StreamExt;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags,
};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncReadExt, AsyncWriteExt, Interest};
use tokio::net::UnixStream;
use tokio_util::codec::{FramedRead, LinesCodec};

use crate::address::Address;

const GREETING: u8 = b'.';
const SPACE_FOR_STREAMS: usize = rustix::cmsg_space!(ScmRights(3));

/// A message can hold a call's line twice, with escapes.
const MAX_LINE_BYTES: usize = 4 * MAX_MESSAGE_BYTES;

pub struct Connection(FramedRead<UnixStream, LinesCodec>);

impl Connection {
    /// Connects to a keeper, and hands it these descriptors.
    pub async fn open(address: &Address, descriptors: &[BorrowedFd<'_>]) -> io::Result<Self> {
        let mut stream = address.connect().await?;
        stream.read_u8().await?;

        let sending = || send_descriptors(&stream, descriptors);
        stream.async_io(Interest::WRITABLE, sending).await?;

        Ok(Self::new(stream))
    }

    /// Takes up a client's connection, and returns the descriptors that came with it.
    pub async fn accept(mut stream: UnixStream) -> io::Result<(Self, Vec<OwnedFd>)> {
        if stream.peer_cred()?.uid() != rustix::process::geteuid().as_raw() {
            return Err(io::ErrorKind::PermissionDenied.into());
        }

        stream.write_u8(GREETING).await?;

        let receiving = || receive_descriptors(&stream);
        let descriptors = stream.async_io(Interest::READABLE, receiving).await?;

        Ok((Self::new(stream), descriptors))
    }

    pub async fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        let mut line = serde_json::to_string(message)?;

        // Arguments keep their own bytes, and those may have line breaks between their members.
        line.retain(|character| character != '\n');
        line.push('\n');

        self.0.get_mut().write_all(line.as_bytes()).await
    }

    /// Waits for the next message. It is an error if the other side has gone.
    ///
    /// Dropping the future loses no part of a message.
    pub async fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        let Some(line) = self.0.next().await else {
            return Err(io::ErrorKind::UnexpectedEof.into());
        };

        let line = line.map_err(io::Error::other)?;
        Ok(serde_json::from_str(&line)?)
    }

    /// Returns when the other side has gone, or has spoken out of turn.
    pub async fn closed(&mut self) {
        let _ = self.0.next().await;
    }

    fn new(stream: UnixStream) -> Self {
        let codec = LinesCodec::new_with_max_length(MAX_LINE_BYTES);
        Self(FramedRead::new(stream, codec))
    }
}

fn send_descriptors(stream: &UnixStream, descriptors: &[BorrowedFd<'_>]) -> io::Result<()> {
    let mut space = [MaybeUninit::uninit(); SPACE_FOR_STREAMS];
    let mut ancillary = SendAncillaryBuffer::new(&mut space);

    if !descriptors.is_empty() {
        ancillary.push(SendAncillaryMessage::ScmRights(descriptors));
    }

    let byte = [IoSlice::new(&[GREETING])];
    rustix::net::sendmsg(stream, &byte, &mut ancillary, SendFlags::NOSIGNAL)?;

    Ok(())
}

fn receive_descriptors(stream: &UnixStream) -> io::Result<Vec<OwnedFd>> {
    let mut space = [MaybeUninit::uninit(); SPACE_FOR_STREAMS];
    let mut ancillary = RecvAncillaryBuffer::new(&mut space);

    let mut byte = [0];
    let mut buffers = [IoSliceMut::new(&mut byte)];
    rustix::net::recvmsg(
        stream,
        &mut buffers,
        &mut ancillary,
        RecvFlags::CMSG_CLOEXEC,
    )?;

    let mut descriptors = Vec::new();
    for message in ancillary.drain() {
        if let RecvAncillaryMessage::ScmRights(received) = message {
            descriptors.extend(received);
        }
    }

    Ok(descriptors)
}

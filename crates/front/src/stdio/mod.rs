//! Serving one client on standard input and output.

#[cfg_attr(unix, path = "streams_unix.rs")]
mod streams;

use std::collections::VecDeque;
use std::io::{self, IoSlice};
use std::sync::Arc;

use byleave_gateway::{Connection, Gateway};
use byleave_wire::frames::LineReader;
use byleave_wire::{Json, Message};
use bytes::{Buf, Bytes};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::sync::Notify;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::calls::{Allowance, MAX_IN_FLIGHT};
use crate::frame::{Frame, Framing};
use crate::handshake::Session;
use crate::inbound::Parcel;
use crate::link::Link;
use crate::outbox::Outbox;
use crate::peer::{Peer, Pending, Reply};
use crate::{GRACE, Serving, stateless};

/// With this many bytes of replies unread, no further request is read.
const REPLY_BACKLOG: usize = 64 << 20;
/// Past the calls in flight, these are refusals waiting for the log. Reading pauses while it catches up.
const MAX_PENDING: usize = MAX_IN_FLIGHT + 1_000;
const PIECES_PER_WRITE: usize = 64;

/// Serves until standard input ends, standard output is closed, or `shutdown`.
///
/// Reading a terminal takes a thread that cannot be interrupted, so do not wait for the runtime's threads afterwards.
pub fn serve(gateway: Gateway, connection: Connection, shutdown: CancellationToken) -> Serving {
    converse(gateway, connection, shutdown).boxed()
}

async fn converse(
    gateway: Gateway,
    connection: Connection,
    shutdown: CancellationToken,
) -> io::Result<()> {
    let (input, output, _restore) = streams::open()?;
    let (outbox, taken) = (Arc::<Outbox>::default(), Arc::<Notify>::default());
    let link = Link {
        gateway,
        connection,
        outbox: Arc::clone(&outbox),
    };
    // Tasks, because waking the future that the runtime itself blocks on costs a system call.
    let mut reader = AbortOnDropHandle::new(tokio::spawn(read_requests(
        link,
        input,
        Arc::clone(&taken),
        shutdown,
    )));
    let mut writer = AbortOnDropHandle::new(tokio::spawn(write_replies(
        Arc::clone(&outbox),
        output,
        taken,
    )));
    let outcome = tokio::select! {
        written = &mut writer => {
            // Its calls are cancelled, and so recorded, before the caller flushes the log.
            reader.abort();
            let _ = reader.await;
            written?
        }
        read = &mut reader => {
            outbox.close();
            read?.and(timeout(GRACE, writer).await.unwrap_or(Ok(Ok(())))?)
        }
    };
    outcome.or_else(|error| {
        if error.kind() == io::ErrorKind::BrokenPipe {
            Ok(())
        } else {
            Err(error)
        }
    })
}

async fn read_requests(
    link: Link,
    input: impl AsyncRead + Unpin,
    taken: Arc<Notify>,
    shutdown: CancellationToken,
) -> io::Result<()> {
    let (outbox, gone) = (Arc::clone(&link.outbox), link.connection.gone.clone());
    let mut peer = Arc::new(Peer {
        link,
        allowance: Allowance::default(),
        calls: Some(Arc::default()),
        session: None,
    });
    let mut lines = LineReader::new(input);
    let mut pending = FuturesUnordered::<Pending>::new();
    let send = |reply: Option<Reply>| {
        reply
            .into_iter()
            .for_each(|reply| _ = outbox.send(reply.frame))
    };
    let mut signal = std::pin::pin!(shutdown.cancelled());
    let ending = loop {
        let is_backed_up = outbox.unread_bytes() > REPLY_BACKLOG || pending.len() > MAX_PENDING;
        tokio::select! {
            // Input first, so that no held call resumes behind a cancellation or an end that has already arrived.
            biased;
            () = &mut signal => break Ok(()),
            line = lines.next(), if !is_backed_up => match line {
                Ok(Some(line)) => pending.extend(receive(&mut peer, Parcel::read(&line))),
                ended => break ended.map(drop),
            },
            Some(reply) = pending.next() => send(reply),
            () = taken.notified(), if is_backed_up => {}
        }
    };
    gone.cancel();
    tokio::select! {
        _ = timeout(GRACE, pending.for_each(|reply| async { send(reply) })) => {}
        // A client that closes the input and then signals is about to kill this process.
        () = signal, if !shutdown.is_cancelled() => {}
    }
    ending
}

/// On stdio the connection is the session, so the handshake changes the peer itself.
fn receive(peer: &mut Arc<Peer>, parcel: Parcel) -> Option<Pending> {
    let Parcel::One(Ok(message)) = &parcel else {
        return peer.receive(parcel);
    };
    match (Session::opened_by(message), message, &peer.session) {
        (Some(Err(error)), ..) => return peer.receive(Parcel::One(Err(parcel.refusal(error)))),
        (Some(Ok(session)), _, earlier) => {
            earlier.iter().for_each(|earlier| earlier.stop_listening());
            Arc::make_mut(peer).session = Some(session);
        }
        (_, Message::Notification { method, .. }, Some(session))
            if method == "notifications/initialized" =>
        {
            return Some(session.attend(peer.link.clone()).map(|()| None).boxed());
        }
        // The handshake era allows a ping before its handshake.
        (_, Message::Request { id, method, params }, None)
            if method == "ping" && !stateless::is_claimed_by(params) =>
        {
            peer.link
                .outbox
                .send(Frame::result(id, "", &Json::default()));
            return None;
        }
        _ => {}
    }
    peer.receive(parcel)
}

async fn write_replies(
    outbox: Arc<Outbox>,
    mut output: impl AsyncWrite + Unpin,
    taken: Arc<Notify>,
) -> io::Result<()> {
    let mut pieces = VecDeque::<Bytes>::new();
    while outbox.filled().await {
        pieces.extend(
            outbox
                .take()
                .into_iter()
                .flat_map(|frame| frame.pieces(Framing::Line)),
        );
        taken.notify_one();
        while !pieces.is_empty() {
            let slices: Vec<_> = pieces
                .iter()
                .take(PIECES_PER_WRITE)
                .map(|piece| IoSlice::new(piece))
                .collect();
            let mut written = output.write_vectored(&slices).await?;
            while let Some(piece) = pieces.pop_front_if(|piece| piece.len() <= written) {
                written -= piece.len();
            }
            pieces
                .front_mut()
                .into_iter()
                .for_each(|piece| piece.advance(written));
        }
        output.flush().await?;
    }
    Ok(())
}

//! Serving one client on standard input and output.

#[cfg_attr(unix, path = "streams_unix.rs")]
mod streams;

use std::collections::VecDeque;
use std::io::{self, IoSlice};
use std::pin::pin;
use std::sync::Arc;

use byleave_proxy::{Connection, Proxy};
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

use crate::client::{Client, ClientReply, PendingReply};
use crate::handshake::HandshakeSession;
use crate::in_flight::{MAX_IN_FLIGHT, Quota};
use crate::inbound::Inbound;
use crate::link::Link;
use crate::outbound::{Framing, Outbound};
use crate::outbox::Outbox;
use crate::{SHUTDOWN_GRACE, Serving, stateless};

/// With this many bytes of replies unread, no further request is read.
const MAX_REPLY_BACKLOG: usize = 64 << 20;
/// With this many replies pending, no further request is read. Those beyond the limit on requests
/// in flight are refusals that wait for the log.
const MAX_PENDING_REPLIES: usize = MAX_IN_FLIGHT + 1_000;
const MAX_PIECES_PER_WRITE: usize = 64;

/// Serves until standard input ends, standard output is closed, or `shutdown`.
///
/// Reading a terminal takes a thread that cannot be interrupted, so do not wait for the runtime's
/// threads afterwards.
pub fn serve(proxy: Proxy, connection: Connection, shutdown: CancellationToken) -> Serving {
    let link = Link {
        proxy,
        connection,
        outbox: Arc::default(),
    };

    Box::pin(async move {
        match read_and_write(link, shutdown).await {
            // A client that closes its end has simply left.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            outcome => outcome,
        }
    })
}

async fn read_and_write(link: Link, shutdown: CancellationToken) -> io::Result<()> {
    let (input, output, _saved_flags) = streams::open()?;
    let outbox = Arc::clone(&link.outbox);
    let outbox_emptied = Arc::new(Notify::new());

    // Both are tasks, because waking the future that the runtime blocks on costs a system call.
    let reading = read_requests(link, input, Arc::clone(&outbox_emptied), shutdown);
    let mut reader = AbortOnDropHandle::new(tokio::spawn(reading));
    let writing = write_replies(Arc::clone(&outbox), output, outbox_emptied);
    let mut writer = AbortOnDropHandle::new(tokio::spawn(writing));

    tokio::select! {
        written = &mut writer => {
            // The reader's calls must be cancelled, and so recorded, before the log is flushed.
            reader.abort();
            let _ = reader.await;
            written?
        }
        read = &mut reader => {
            outbox.close();
            let read = read?;
            match timeout(SHUTDOWN_GRACE, writer).await {
                Ok(written) => read.and(written?),
                Err(_elapsed) => read,
            }
        }
    }
}

/// Reads lines and runs their requests, and at the end lets the running ones finish.
async fn read_requests(
    link: Link,
    input: impl AsyncRead + Unpin,
    outbox_emptied: Arc<Notify>,
    shutdown: CancellationToken,
) -> io::Result<()> {
    let outbox = Arc::clone(&link.outbox);
    let mut client = Arc::new(Client {
        link,
        quota: Quota::default(),
        in_flight: Some(Arc::default()),
        session: None,
    });
    let mut lines = LineReader::new(input);
    let mut pending = FuturesUnordered::<PendingReply>::new();
    let mut shutdown_signal = pin!(shutdown.cancelled());

    let outcome = loop {
        let is_backed_up =
            outbox.unread_bytes() > MAX_REPLY_BACKLOG || pending.len() > MAX_PENDING_REPLIES;

        tokio::select! {
            // Input comes before pending work, so that a held call does not resume when its
            // cancellation, or the end of the input, has already arrived.
            biased;
            () = &mut shutdown_signal => break Ok(()),
            line = lines.next(), if !is_backed_up => match line {
                Ok(Some(line)) => {
                    if let Some(reply) = receive(&mut client, Inbound::read(&line)) {
                        pending.push(reply);
                    }
                }
                Ok(None) => break Ok(()),
                Err(error) => break Err(error),
            },
            Some(reply) = pending.next() => send_reply(&outbox, reply),
            () = outbox_emptied.notified(), if is_backed_up => {}
        }
    };

    client.link.connection.client.gone.cancel();
    let finishing = async {
        while let Some(reply) = pending.next().await {
            send_reply(&outbox, reply);
        }
    };
    tokio::select! {
        _ = timeout(SHUTDOWN_GRACE, finishing) => {}
        // A client that closes the input and then signals is about to kill this process.
        () = shutdown_signal, if !shutdown.is_cancelled() => {}
    }

    outcome
}

fn send_reply(outbox: &Outbox, reply: Option<ClientReply>) {
    if let Some(reply) = reply {
        outbox.send(reply.message);
    }
}

/// On stdio the connection is the session, so a handshake changes the client itself.
fn receive(client: &mut Arc<Client>, inbound: Inbound) -> Option<PendingReply> {
    let Inbound::One(Ok(message)) = &inbound else {
        return client.receive(inbound);
    };

    match HandshakeSession::opened_by(message) {
        Some(Ok(session)) => {
            if let Some(earlier) = Arc::make_mut(client).session.replace(session) {
                earlier.stop_listening();
            }
            return client.receive(inbound);
        }
        Some(Err(error)) => return client.receive(Inbound::One(Err(inbound.into_refusal(error)))),
        None => {}
    }

    match (message, &client.session) {
        (Message::Notification { method, .. }, Some(session))
            if method == "notifications/initialized" =>
        {
            let events = session.send_events_to(client.link.clone());
            Some(events.map(|()| None).boxed())
        }
        // The revisions that have a handshake allow a ping before it.
        (Message::Request { id, method, params }, None)
            if method == "ping" && !stateless::is_claimed_by(params) =>
        {
            client
                .link
                .outbox
                .send(Outbound::result(id, &Json::default()));
            None
        }
        _ => client.receive(inbound),
    }
}

/// Writes until the outbox is closed and empty.
async fn write_replies(
    outbox: Arc<Outbox>,
    mut output: impl AsyncWrite + Unpin,
    outbox_emptied: Arc<Notify>,
) -> io::Result<()> {
    let mut pieces = VecDeque::new();

    while outbox.wait_for_messages().await {
        for message in outbox.take() {
            pieces.extend(message.pieces(Framing::Line));
        }
        outbox_emptied.notify_one();

        write_pieces(&mut pieces, &mut output).await?;
        output.flush().await?;
    }
    Ok(())
}

/// Writes and removes all of `pieces`, several to a system call.
async fn write_pieces(
    pieces: &mut VecDeque<Bytes>,
    output: &mut (impl AsyncWrite + Unpin),
) -> io::Result<()> {
    while !pieces.is_empty() {
        let next_pieces = pieces.iter().take(MAX_PIECES_PER_WRITE);
        let slices: Vec<_> = next_pieces.map(|piece| IoSlice::new(piece)).collect();
        let mut written = output.write_vectored(&slices).await?;

        while let Some(piece) = pieces.pop_front_if(|piece| piece.len() <= written) {
            written -= piece.len();
        }
        if let Some(partly_written) = pieces.front_mut() {
            partly_written.advance(written);
        }
    }
    Ok(())
}

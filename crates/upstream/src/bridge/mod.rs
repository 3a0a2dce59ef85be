//! Relays a client on stdio to a gateway over HTTP. It decides nothing and translates nothing.

mod relay;

use std::collections::HashMap;
use std::io;
use std::pin::pin;
use std::time::Duration;

use byleave_wire::{Json, JsonError, Message, Secret};
use bytes::Bytes;
use futures_util::future::{AbortHandle, Abortable, BoxFuture, abortable};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until};

use crate::http::Endpoint;
use byleave_wire::frames::LineReader;
use byleave_wire::frames::{Frame, id_to_refuse, outline_of, parse, refusal_of};
use relay::Relay;

/// Further lines stay unread until a call ends.
const MOST_IN_FLIGHT: usize = 4096;
/// How long answers may still arrive after the input has ended.
const GRACE: Duration = Duration::from_secs(1);

pub struct Bridge {
    relay: Relay,
    to_client: mpsc::UnboundedReceiver<Json>,
}

impl Bridge {
    pub fn new(url: &Secret, secret: &Secret) -> Result<Self, String> {
        let authorization = (
            "Authorization".into(),
            Secret::new(format!("Bearer {}", secret.expose().trim())),
        );
        let (sender, to_client) = mpsc::unbounded_channel();
        Ok(Self {
            relay: Relay::new(Endpoint::new(url, &[authorization], None)?, sender),
            to_client,
        })
    }

    /// Whether others on the network could read the secret.
    pub fn is_exposed(&self) -> bool {
        self.relay.endpoint.is_exposed()
    }

    /// Lasts until the input ends.
    pub async fn run(
        mut self,
        input: impl AsyncRead + Unpin,
        output: impl AsyncWrite + Unpin,
    ) -> io::Result<()> {
        let outcome = pump(
            &self.relay,
            LineReader::new(input),
            &mut self.to_client,
            output,
        )
        .await;
        self.relay.end().await;
        outcome
    }
}

/// Nothing else moves while a line is being written, so a slow client slows the gateway and fills no buffer.
async fn pump(
    relay: &Relay,
    mut lines: LineReader<impl AsyncRead + Unpin>,
    to_client: &mut mpsc::UnboundedReceiver<Json>,
    mut output: impl AsyncWrite + Unpin,
) -> io::Result<()> {
    let (mut in_flight, mut following, mut deadline) =
        (InFlight::default(), pin!(relay.follow()), None);
    while deadline.is_none() || !in_flight.passing.is_empty() || !to_client.is_empty() {
        let reads = deadline.is_none() && in_flight.takes_more();
        tokio::select! {
            biased;
            Some(message) = to_client.recv() => {
                let mut line = Vec::new();
                message.write_line(&mut line);
                output.write_all(&line).await?;
                output.flush().await?;
            }
            Some(()) = in_flight.finish_one() => {}
            () = &mut following => {}
            () = sleep_until(deadline.unwrap_or_else(Instant::now)), if deadline.is_some() => break,
            line = lines.next(), if reads => match line?.map(|line| read(&line, relay)) {
                Some(Some(message)) => in_flight.start(relay, message),
                Some(None) => {}
                None => deadline = Some(Instant::now() + GRACE),
            },
        }
    }
    Ok(())
}

/// The client's messages that have yet to be passed on or answered.
#[derive(Default)]
struct InFlight<'a> {
    passing: FuturesUnordered<Abortable<BoxFuture<'a, Json>>>,
    by_id: HashMap<Bytes, AbortHandle>,
    /// What follows a handshake must not overtake it.
    is_shaking_hands: bool,
}

impl<'a> InFlight<'a> {
    fn takes_more(&self) -> bool {
        !self.is_shaking_hands && self.passing.len() < MOST_IN_FLIGHT
    }

    fn start(&mut self, relay: &'a Relay, message: Json) {
        if message.get_str("method").as_deref() == Some("notifications/cancelled")
            && let Some(id) = message
                .get("params")
                .and_then(|params| params.get("requestId"))
            && let Some(call) = self.by_id.remove(id.bytes())
        {
            call.abort();
        }
        self.is_shaking_hands = is_handshake(&message);
        let id = request_id(&message);
        let passing = async move {
            relay.pass(&message).await;
            message
        };
        let (passing, handle) = abortable(passing.boxed());
        self.by_id.extend(id.map(|id| (id.to_bytes(), handle)));
        self.passing.push(passing);
    }

    async fn finish_one(&mut self) -> Option<()> {
        if let Ok(message) = self.passing.next().await? {
            self.is_shaking_hands &= !is_handshake(&message);
            request_id(&message).map(|id| self.by_id.remove(id.bytes()));
        }
        Some(())
    }
}

fn is_handshake(message: &Json) -> bool {
    matches!(
        message.get_str("method").as_deref(),
        Some("initialize" | "notifications/initialized")
    )
}

fn request_id(message: &Json) -> Option<Json> {
    message.get("id").filter(|_| message.has("method"))
}

/// Answers a line that is not JSON as the gateway would.
fn read(line: &Frame, relay: &Relay) -> Option<Json> {
    let refuse = |error: &JsonError| {
        let id = outline_of(line)
            .and_then(|outline| id_to_refuse(&outline))
            .unwrap_or_else(|| Json::of(&()));
        relay.write(
            Message::Response {
                id,
                answer: Err(refusal_of(error)),
            }
            .to_json(),
        );
    };
    parse(line).inspect_err(refuse).ok()
}

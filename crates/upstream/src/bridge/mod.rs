//! Relays a client on stdio to a gateway over HTTP. It decides nothing and translates nothing.

mod in_flight;
mod relay;

use std::io;
use std::pin::pin;
use std::time::Duration;

use byleave_wire::frames::{Frame, LineReader, id_to_refuse, outline_of, parse, refusal_of};
use byleave_wire::{Json, JsonError, Message, Secret};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until};

use crate::http::{Endpoint, EndpointError};
use in_flight::InFlight;
use relay::Relay;

/// How long answers may still arrive after the input has ended.
const LAST_ANSWERS_TIMEOUT: Duration = Duration::from_secs(1);

/// What `byleave connect` runs: one client's way to a gateway elsewhere.
pub struct Bridge {
    relay: Relay,
    to_client: mpsc::UnboundedReceiver<Json>,
}

impl Bridge {
    /// A bridge to the gateway at `url`, for the agent with this secret. Nothing is sent yet.
    pub fn new(url: &Secret, secret: &Secret) -> Result<Self, EndpointError> {
        let bearer = Secret::new(format!("Bearer {}", secret.expose().trim()));
        let endpoint = Endpoint::new(url, &[("Authorization".into(), bearer)], None)?;

        let (sender, to_client) = mpsc::unbounded_channel();
        Ok(Self {
            relay: Relay::new(endpoint, sender),
            to_client,
        })
    }

    /// Whether others on the network could read the secret.
    pub fn is_exposed(&self) -> bool {
        self.relay.endpoint.is_exposed()
    }

    /// Relays until the input ends, and then ends the client's session at the gateway.
    pub async fn run(
        mut self,
        input: impl AsyncRead + Unpin,
        output: impl AsyncWrite + Unpin,
    ) -> io::Result<()> {
        let outcome = self.relay_lines(LineReader::new(input), output).await;
        self.relay.end_session().await;
        outcome
    }

    /// Nothing else moves while a line is being written, so a slow client slows the gateway down
    /// and fills no buffer.
    async fn relay_lines(
        &mut self,
        mut lines: LineReader<impl AsyncRead + Unpin>,
        mut output: impl AsyncWrite + Unpin,
    ) -> io::Result<()> {
        let relay = &self.relay;
        let mut in_flight = InFlight::default();
        let mut get_stream = pin!(relay.follow_get_stream());
        let mut deadline = None;

        while deadline.is_none() || !in_flight.is_empty() || !self.to_client.is_empty() {
            let may_read = deadline.is_none() && in_flight.takes_more();

            tokio::select! {
                biased;
                Some(message) = self.to_client.recv() => write_line(&message, &mut output).await?,
                Some(()) = in_flight.finish_one() => {}
                () = &mut get_stream => {}
                () = wait_until(deadline) => break,
                line = lines.next(), if may_read => match line? {
                    Some(line) => match parse(&line) {
                        Ok(message) => in_flight.start(relay, message),
                        Err(problem) => relay.send_to_client(refusal(&line, &problem)),
                    },
                    None => deadline = Some(Instant::now() + LAST_ANSWERS_TIMEOUT),
                },
            }
        }
        Ok(())
    }
}

async fn write_line(message: &Json, output: &mut (impl AsyncWrite + Unpin)) -> io::Result<()> {
    let mut line = Vec::new();
    message.write_line(&mut line);

    output.write_all(&line).await?;
    output.flush().await
}

/// With no deadline, it never returns.
async fn wait_until(deadline: Option<Instant>) {
    match deadline {
        Some(deadline) => sleep_until(deadline).await,
        None => std::future::pending().await,
    }
}

/// The response that the gateway itself would give to a line that is not JSON.
fn refusal(line: &Frame, problem: &JsonError) -> Json {
    let id = outline_of(line).and_then(|outline| id_to_refuse(&outline));
    let null = Json::of(&());

    let response = Message::Response {
        id: id.unwrap_or(null),
        answer: Err(refusal_of(problem)),
    };
    response.to_json()
}

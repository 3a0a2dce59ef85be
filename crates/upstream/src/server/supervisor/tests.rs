//! What happens after an hour or a quarter of one, with lifetimes short enough to wait for.

use byleave_sandbox::Program;
use byleave_wire::{Exchange, Json, Method, object};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream, Lines, duplex};
use tokio::net::unix::pipe;

use super::*;
use crate::http::Resend;
use crate::peer::Peer;
use crate::{Outgoing, Permission};
use futures_util::future::BoxFuture;

const SHORT: Duration = Duration::from_millis(20);

struct Granted;

impl Permission for Granted {
    fn try_begin(&self) -> bool {
        true
    }

    fn renew(&self) -> BoxFuture<'_, bool> {
        Box::pin(async { true })
    }
}

/// The server's end of the pipes.
struct Script {
    input: Lines<BufReader<pipe::Receiver>>,
    output: DuplexStream,
}

impl Script {
    /// The next message with this value under `key`, or `None` once the input is closed.
    async fn receive(&mut self, key: &str, value: &str) -> Option<Json> {
        loop {
            let line = timeout(Duration::from_mins(1), self.input.next_line())
                .await
                .unwrap()
                .unwrap()?;
            let message: Json = line.parse().unwrap();
            if message.get_str(key).as_deref() == Some(value) {
                return Some(message);
            }
        }
    }
}

fn attended(lifetimes: Lifetimes) -> (Arc<Supervisor>, Arc<Session>, Script) {
    let transport = Transport::Stdio {
        program: Program::default(),
        profile: None,
    };
    let launch = Launch {
        transport,
        capabilities: object! { "roots" => Json::default() },
    };
    let supervisor = Arc::new(Supervisor {
        lifetimes,
        ..Supervisor::new(launch, Arc::new(|_: &str| {}))
    });
    let (stdin, input) = pipe::pipe().unwrap();
    let (stdout, output) = duplex(4096);
    let session = Arc::new(Session::older(Peer::piped(
        stdin,
        stdout,
        &supervisor.connector.surroundings,
    )));
    let (attending, attended) = (Arc::clone(&supervisor), Arc::clone(&session));
    tokio::spawn(async move { attending.attend(attended).await });
    (
        supervisor,
        session,
        Script {
            input: BufReader::new(input).lines(),
            output,
        },
    )
}

#[tokio::test]
async fn a_server_is_stopped_when_it_is_idle_and_not_while_it_is_in_use() {
    let (supervisor, session, mut server) = attended(Lifetimes {
        idle: SHORT,
        tick: SHORT / 4,
        ..LIFETIMES
    });
    let in_use = supervisor.keep_in_use();
    sleep(SHORT * 5).await;
    assert!(session.peer.is_open());
    drop(in_use);
    assert_eq!(server.receive("method", "tools/call").await, None);
    assert_eq!(session.peer.ended().await, "the server was idle");
}

#[tokio::test]
async fn a_call_whose_question_is_never_answered_is_cancelled() {
    let (supervisor, session, mut server) = attended(Lifetimes {
        parked: SHORT,
        tick: SHORT / 4,
        ..LIFETIMES
    });
    let exchange = Exchange {
        capabilities: supervisor.connector.surroundings.capabilities.clone(),
        ..Exchange::default()
    };
    let request = |params| Outgoing {
        method: Method::CallTool,
        params,
        exchange: &exchange,
        caller: "agent",
        definition: None,
        timeout: None,
        idempotent: false,
        permission: Arc::new(Granted),
    };
    let asking = async {
        let call = server.receive("method", "tools/call").await.unwrap();
        server
            .output
            .write_all(b"{\"jsonrpc\":\"2.0\",\"id\":\"q\",\"method\":\"roots/list\"}\n")
            .await
            .unwrap();
        call
    };
    let first = request(Json::default());
    let (round, call) = tokio::join!(session.request(&first, Resend::Never), asking);

    let cancellation = server
        .receive("method", "notifications/cancelled")
        .await
        .unwrap();
    assert_eq!(
        cancellation.get("params").unwrap().get("requestId"),
        call.get("id")
    );
    assert!(server.receive("id", "q").await.unwrap().has("error"));
    let retry = request(object! { "requestState" => round.unwrap().unwrap().get("requestState") });
    assert!(matches!(
        session.request(&retry, Resend::Never).await,
        Err(Fault::Lost(_))
    ));
}

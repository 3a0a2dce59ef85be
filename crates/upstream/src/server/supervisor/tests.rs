//! What happens after an hour or a quarter of one, with timeouts short enough to wait for.

use byleave_sandbox::Program;
use byleave_wire::{Exchange, Json, Method, object};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream, Lines, duplex};
use tokio::net::unix::pipe;

use super::*;
use crate::Outgoing;
use crate::http::Resend;
use crate::peer::Peer;
use crate::server::tests::Grant;

const SHORT: Duration = Duration::from_millis(20);

/// The server's end of the pipes.
struct ServerEnd {
    input: Lines<BufReader<pipe::Receiver>>,
    output: DuplexStream,
}

impl ServerEnd {
    /// The next message with this value under `key`, or `None` once the input is closed.
    async fn receive(&mut self, key: &str, value: &str) -> Option<Json> {
        loop {
            let reading = timeout(Duration::from_mins(1), self.input.next_line());
            let line = reading.await.unwrap().unwrap()?;

            let message: Json = line.parse().unwrap();
            if message.get_str(key).as_deref() == Some(value) {
                return Some(message);
            }
        }
    }
}

/// A supervised session with an older server, whose part the test plays.
fn supervised(timeouts: Timeouts) -> (Arc<Supervisor>, Arc<ServerSession>, ServerEnd) {
    let launch = Launch {
        transport: Transport::Stdio {
            program: Program::default(),
            profile: None,
        },
        capabilities: object! { "roots" => Json::default() },
    };
    let supervisor = Arc::new(Supervisor {
        timeouts,
        ..Supervisor::new(launch, Arc::new(|_: &str| {}))
    });

    let (stdin, input) = pipe::pipe().unwrap();
    let (stdout, output) = duplex(4096);
    let peer = Peer::on_pipes(stdin, stdout, &supervisor.connector.context);
    let session = Arc::new(ServerSession::after_handshake(peer));

    tokio::spawn({
        let supervisor = Arc::clone(&supervisor);
        let session = Arc::clone(&session);
        async move { supervisor.supervise(session).await }
    });

    let input = BufReader::new(input).lines();
    (supervisor, session, ServerEnd { input, output })
}

#[tokio::test]
async fn a_server_is_stopped_when_it_is_idle_and_not_while_it_is_in_use() {
    let (supervisor, session, mut server) = supervised(Timeouts {
        idle_server: SHORT,
        tick: SHORT / 4,
        ..TIMEOUTS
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
    let (supervisor, session, mut server) = supervised(Timeouts {
        parked_call: SHORT,
        tick: SHORT / 4,
        ..TIMEOUTS
    });
    let exchange = Exchange {
        capabilities: supervisor.connector.context.capabilities.clone(),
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
        permission: Arc::new(Grant::default()),
    };

    let asking = async {
        let call = server.receive("method", "tools/call").await.unwrap();
        let question = b"{\"jsonrpc\":\"2.0\",\"id\":\"q\",\"method\":\"roots/list\"}\n";
        server.output.write_all(question).await.unwrap();
        call
    };
    let first = request(Json::default());
    let (round, call) = tokio::join!(session.request(&first, Resend::Never), asking);

    let cancellation = server.receive("method", "notifications/cancelled").await;
    let params = cancellation.unwrap().get("params").unwrap();
    assert_eq!(params.get("requestId"), call.get("id"));
    assert!(server.receive("id", "q").await.unwrap().has("error"));

    let retry = request(object! { "requestState" => round.unwrap().unwrap().get("requestState") });
    let outcome = session.request(&retry, Resend::Never).await;
    assert!(matches!(outcome, Err(Fault::Lost(_))));
}

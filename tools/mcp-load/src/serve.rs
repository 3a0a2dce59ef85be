//! The mock server. It is lenient and keeps no sessions: a fast upstream, not a conformance check.

use std::borrow::Cow;
use std::cell::RefCell;
use std::io::{BufRead, Write};
use std::net::SocketAddr;
use std::rc::Rc;

use anyhow::{Result, ensure};
use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::header::CONTENT_TYPE;
use hyper::{Method, StatusCode};
use hyper_util::rt::TokioIo;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::{HANDSHAKE_REVISION, STATELESS_REVISION, fixtures};

const PARSE_ERROR: i32 = -32700;
const METHOD_NOT_FOUND: i32 = -32601;
const INVALID_PARAMS: i32 = -32602;

const EARLIER_REVISIONS: [&str; 3] = ["2025-06-18", "2025-03-26", "2024-11-05"];
const CACHE_HINTS: &str = r#","ttlMs":0,"cacheScope":"private""#;

#[derive(clap::Args)]
pub struct Options {
    /// Serve Streamable HTTP on this loopback address, at any path.
    #[arg(long, value_name = "ADDR")]
    http: Option<SocketAddr>,
    /// Answer HTTP requests with a one-event SSE stream instead of plain JSON.
    #[arg(long, requires = "http")]
    sse: bool,
    /// Filler tools to list after echo, blob and write_note.
    #[arg(long, default_value_t = 0, value_name = "N")]
    tools: usize,
}

pub fn run(options: Options) -> Result<()> {
    let server = Server::new(options.tools);
    match options.http {
        Some(address) => crate::block_on(serve_http(server, address, options.sse)),
        None => serve_stdio(&server),
    }
}

#[derive(Deserialize)]
struct Request<'a> {
    #[serde(borrow)]
    id: Option<&'a RawValue>,
    #[serde(borrow, default)]
    method: Cow<'a, str>,
    #[serde(borrow)]
    params: Option<Params<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Params<'a> {
    #[serde(borrow)]
    name: Cow<'a, str>,
    #[serde(borrow)]
    arguments: Option<Arguments<'a>>,
    protocol_version: Option<String>,
    #[serde(borrow, rename = "_meta")]
    meta: Option<Meta<'a>>,
}

#[derive(Default, Deserialize)]
struct Arguments<'a> {
    #[serde(borrow)]
    text: Option<&'a RawValue>,
    bytes: Option<usize>,
}

#[derive(Deserialize)]
struct Meta<'a> {
    #[serde(borrow, default, rename = "io.modelcontextprotocol/protocolVersion")]
    revision: Cow<'a, str>,
}

struct Reply {
    json: String,
    status: StatusCode,
    opens_session: bool,
}

impl Reply {
    /// A result whose members are the concatenation of `parts`.
    fn result(id: &str, stateless: bool, parts: &[&str]) -> Self {
        let result_type = if stateless { r#""resultType":"complete","# } else { "" };
        let head = [r#"{"jsonrpc":"2.0","id":"#, id, r#","result":{"#, result_type];
        Self { json: [&head, parts, &["}}"]].concat().concat(), status: StatusCode::OK, opens_session: false }
    }

    fn error(id: &str, code: i32, message: &str, status: StatusCode) -> Self {
        let error = json!({ "code": code, "message": message });
        Self { json: format!(r#"{{"jsonrpc":"2.0","id":{id},"error":{error}}}"#), status, opens_session: false }
    }
}

struct Server {
    tools_json: String,
    /// The size and JSON form of the last blob, since a run asks for one size throughout.
    last_blob: RefCell<(usize, String)>,
}

impl Server {
    fn new(fillers: usize) -> Self {
        Self {
            tools_json: Value::from(fixtures::tools(fillers)).to_string(),
            last_blob: RefCell::new((0, json!("").to_string())),
        }
    }

    /// Answers one message. Notifications and responses get no reply.
    fn handle(&self, message: &[u8]) -> Option<Reply> {
        let Ok(request) = serde_json::from_slice::<Request>(message) else {
            let status = StatusCode::BAD_REQUEST;
            return Some(Reply::error("null", PARSE_ERROR, "Parse error", status));
        };
        let id = request.id?.get();
        let params = request.params.unwrap_or_default();
        let stateless = (params.meta.as_ref()).is_some_and(|m| m.revision == STATELESS_REVISION);
        Some(match &*request.method {
            "" => return None,
            "tools/call" => self.call_tool(id, stateless, params).unwrap_or_else(|| {
                let message = "Unknown tool or invalid arguments";
                Reply::error(id, INVALID_PARAMS, message, StatusCode::OK)
            }),
            "tools/list" => {
                let hints = if stateless { CACHE_HINTS } else { "" };
                Reply::result(id, stateless, &[r#""tools":"#, &self.tools_json, hints])
            }
            "initialize" => initialize(id, params.protocol_version.as_deref()),
            "server/discover" => discover(id),
            "ping" if !stateless => Reply::result(id, false, &[]),
            _ => {
                let status = if stateless { StatusCode::NOT_FOUND } else { StatusCode::OK };
                Reply::error(id, METHOD_NOT_FOUND, "Method not found", status)
            }
        })
    }

    fn call_tool(&self, id: &str, stateless: bool, params: Params) -> Option<Reply> {
        let reply = |text_json: &str| {
            let open = r#""content":[{"type":"text","text":"#;
            Reply::result(id, stateless, &[open, text_json, r#"}],"isError":false"#])
        };
        let arguments = params.arguments.unwrap_or_default();
        let text_json = arguments.text.map(RawValue::get);
        match &*params.name {
            "echo" => text_json.filter(|json| json.starts_with('"')).map(reply),
            "write_note" => {
                let note: String = serde_json::from_str(text_json?).ok()?;
                Some(reply(&json!(fixtures::note_receipt(&note)).to_string()))
            }
            "blob" => {
                let bytes = arguments.bytes.filter(|&n| n <= fixtures::MAX_TEXT_BYTES)?;
                let mut blob = self.last_blob.borrow_mut();
                if blob.0 != bytes {
                    *blob = (bytes, json!(fixtures::sample_text(bytes)).to_string());
                }
                Some(reply(&blob.1))
            }
            _ => None,
        }
    }
}

fn server_info() -> Value {
    json!({ "name": "mcp-load", "version": env!("CARGO_PKG_VERSION") })
}

fn initialize(id: &str, requested: Option<&str>) -> Reply {
    let revision = requested.filter(|revision| EARLIER_REVISIONS.contains(revision)).unwrap_or(HANDSHAKE_REVISION);
    let members =
        format!(r#""protocolVersion":"{revision}","capabilities":{{"tools":{{}}}},"serverInfo":{}"#, server_info());
    Reply { opens_session: true, ..Reply::result(id, false, &[&members]) }
}

fn discover(id: &str) -> Reply {
    let members = format!(
        r#""supportedVersions":{},"capabilities":{{"tools":{{}}}},"_meta":{}"#,
        json!([STATELESS_REVISION, HANDSHAKE_REVISION]),
        json!({ "io.modelcontextprotocol/serverInfo": server_info() })
    );
    Reply::result(id, true, &[&members, CACHE_HINTS])
}

fn serve_stdio(server: &Server) -> Result<()> {
    let mut input = std::io::stdin().lock();
    let mut output = std::io::stdout().lock();
    let mut line = Vec::new();
    while input.read_until(b'\n', &mut line)? > 0 {
        if let Some(mut reply) = server.handle(&line) {
            reply.json.push('\n');
            output.write_all(reply.json.as_bytes())?;
        }
        line.clear();
    }
    Ok(())
}

async fn serve_http(server: Server, address: SocketAddr, sse: bool) -> Result<()> {
    ensure!(address.ip().is_loopback(), "{address} is not on loopback");
    let listener = TcpListener::bind(address).await?;
    eprintln!("listening on http://{}/mcp", listener.local_addr()?);
    let server = Rc::new(server);
    loop {
        let (stream, _) = listener.accept().await?;
        stream.set_nodelay(true)?;
        let server = Rc::clone(&server);
        tokio::task::spawn_local(async move {
            let service = hyper::service::service_fn(|request| respond(&server, request, sse));
            // A client that hangs up ends only its own connection.
            let _ = hyper::server::conn::http1::Builder::new().serve_connection(TokioIo::new(stream), service).await;
        });
    }
}

async fn respond(
    server: &Server,
    request: hyper::Request<Incoming>,
    sse: bool,
) -> Result<hyper::Response<Full<Bytes>>> {
    let empty = |status| Ok(hyper::Response::builder().status(status).body(Full::default())?);
    match *request.method() {
        Method::POST => {}
        Method::DELETE => return empty(StatusCode::OK),
        _ => return empty(StatusCode::METHOD_NOT_ALLOWED),
    }
    let message = request.into_body().collect().await?.to_bytes();
    let Some(reply) = server.handle(&message) else {
        return empty(StatusCode::ACCEPTED);
    };
    let mut response = hyper::Response::builder().status(reply.status);
    if reply.opens_session {
        response = response.header("mcp-session-id", "mcp-load-session");
    }
    let (content_type, body) = if sse && reply.status.is_success() {
        let event = format!("event: message\ndata: {}\n\n", reply.json);
        ("text/event-stream", event)
    } else {
        ("application/json", reply.json)
    };
    Ok(response.header(CONTENT_TYPE, content_type).body(body.into())?)
}

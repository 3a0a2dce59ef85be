//! Opening the person's browser, and receiving the redirect with which their sign-in ends.

use std::io::{self, IsTerminal};
use std::process::{Command, Stdio};

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc::{self, Receiver, Sender};
use url::Url;

use crate::input;

const MAX_REQUEST_BYTES: u64 = 64 * 1024;

/// An address that the browser was sent back to.
pub struct Redirect {
    pub url: Url,
    /// The browser's connection, or `None` if the person pasted the address.
    browser: Option<TcpStream>,
}

/// What the person is told about a redirect.
pub enum Page {
    SignedIn,
    Failed,
    Unrelated,
}

impl Redirect {
    /// Answers in the browser, or in the terminal if the address was pasted.
    pub async fn respond(self, page: Page) {
        let (status, text) = match page {
            Page::SignedIn => ("200 OK", "You are signed in, and can close this page."),
            Page::Failed => (
                "400 Bad Request",
                "The sign-in failed. The terminal says why.",
            ),
            Page::Unrelated => ("404 Not Found", "That is not the answer to this sign-in."),
        };

        let Some(mut browser) = self.browser else {
            note!("{text}");
            return;
        };

        let response = format!(
            "HTTP/1.1 {status}\r\n\
             Content-Type: text/plain\r\n\
             Content-Length: {}\r\n\
             Connection: close\r\n\r\n\
             {text}",
            text.len()
        );
        // The browser may have gone, and the terminal tells the outcome anyway.
        let _ = browser.write_all(response.as_bytes()).await;
    }
}

/// Opens the address in the default browser, without going through a shell.
pub fn open(url: &Url) {
    let (program, first_arguments): (&str, &[&str]) = match std::env::consts::OS {
        "macos" => ("open", &[]),
        "windows" => ("rundll32", &["url.dll,FileProtocolHandler"]),
        _ => ("xdg-open", &[]),
    };

    let mut command = Command::new(program);
    command.args(first_arguments).arg(url.as_str());
    command.stdin(Stdio::null());
    command.stdout(Stdio::null());
    command.stderr(Stdio::null());

    // If this fails, the person still has the address on the screen.
    let _ = command.spawn();
}

/// Every address that a browser requests from the listener, or that the person pastes on stdin.
/// `base` is the listener's own address. `None` stands for an empty line at a terminal.
pub fn redirects(listener: TcpListener, base: Url) -> Receiver<Option<Redirect>> {
    let (sender, receiver) = mpsc::channel(1);

    tokio::spawn(forward_pasted(sender.clone()));
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            tokio::spawn(forward_request(stream, base.clone(), sender.clone()));
        }
    });

    receiver
}

async fn forward_pasted(sender: Sender<Option<Redirect>>) {
    while let Ok(Some(line)) = input::next_line().await {
        let pasted = match Url::parse(&line) {
            Ok(url) => Some(Redirect { url, browser: None }),
            Err(_) if line.is_empty() && io::stdin().is_terminal() => None,
            Err(_) => continue,
        };

        if sender.send(pasted).await.is_err() {
            return;
        }
    }
}

async fn forward_request(mut stream: TcpStream, base: Url, sender: Sender<Option<Redirect>>) {
    let Some(url) = read_requested_url(&mut stream, &base).await else {
        return;
    };

    // Sending fails only once the sign-in has ended.
    let browser = Some(stream);
    let _ = sender.send(Some(Redirect { url, browser })).await;
}

/// Returns `None` for anything but a whole GET request.
async fn read_requested_url(stream: &mut TcpStream, base: &Url) -> Option<Url> {
    let mut lines = BufReader::new(stream.take(MAX_REQUEST_BYTES)).lines();

    let request_line = lines.next_line().await.ok()??;
    let target = request_line.strip_prefix("GET ")?.split(' ').next()?;
    let url = base.join(target).ok()?;

    // Closing with headers unread would reset the connection before the browser has the reply.
    loop {
        let header = lines.next_line().await.ok()??;
        if header.is_empty() {
            return Some(url);
        }
    }
}

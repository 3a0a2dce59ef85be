//! Reading lines that the person types.
//!
//! A read of stdin cannot be cancelled. So a line that was waited for in the background, and came
//! too late, goes to whoever asks next.

use std::io;
use std::sync::mpsc::{self, Receiver};
use std::sync::{Mutex, PoisonError};
use std::thread;
use std::time::Duration;

const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// A line without the white space around it, or `None` at the end of input.
type Line = io::Result<Option<String>>;

/// The read that a thread has begun and nobody has taken the result of.
static BEGUN: Mutex<Option<Receiver<Line>>> = Mutex::new(None);

/// Waits for the next line.
pub fn read_line() -> Line {
    let begun = BEGUN.lock().unwrap_or_else(PoisonError::into_inner).take();

    match begun {
        Some(receiver) => receiver.recv().map_err(io::Error::other)?,
        None => read_stdin(),
    }
}

/// As [`read_line`]. No line is lost if the future is dropped.
pub async fn next_line() -> Line {
    loop {
        if let Some(line) = poll() {
            return line;
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}

fn poll() -> Option<Line> {
    let mut begun = BEGUN.lock().unwrap_or_else(PoisonError::into_inner);

    let receiver = begun.get_or_insert_with(|| {
        let (sender, receiver) = mpsc::channel();
        thread::spawn(move || sender.send(read_stdin()));
        receiver
    });

    let line = receiver.try_recv().ok()?;
    *begun = None;
    Some(line)
}

fn read_stdin() -> Line {
    let mut line = String::new();
    let length = io::stdin().read_line(&mut line)?;

    Ok((length > 0).then(|| line.trim().to_owned()))
}

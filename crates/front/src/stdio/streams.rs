//! Standard input and output on systems where only a thread can wait for them.

use std::io;

use tokio::io::{Stdin, Stdout};

/// Returns the two streams. Unlike on Unix, there are no flags to put back afterwards.
pub fn open() -> io::Result<(Stdin, Stdout, ())> {
    Ok((tokio::io::stdin(), tokio::io::stdout(), ()))
}

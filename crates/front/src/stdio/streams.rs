//! Standard input and output where only threads can wait for them.

use std::io;

use tokio::io::{Stdin, Stdout};

pub fn open() -> io::Result<(Stdin, Stdout, ())> {
    Ok((tokio::io::stdin(), tokio::io::stdout(), ()))
}

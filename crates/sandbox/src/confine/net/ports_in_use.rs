//! Finds the TCP ports on which a network namespace listens.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

const SOCKET_TABLES: [&str; 2] = ["/proc/net/tcp", "/proc/net/tcp6"];

/// The state of a listening socket, as those tables write it.
const LISTENING: &str = "0A";

/// The kernel lists the listeners first, and then searches a large table for connections until the
/// reader's buffer is full. A buffer of less than one row spares a reader who stops early.
const BUFFER_SIZE: usize = 128;

/// The ports that are in use on this machine now.
pub(crate) fn find() -> BTreeSet<u16> {
    let tables = SOCKET_TABLES.map(Path::new);

    tables.into_iter().flat_map(in_table).collect()
}

/// The listeners' ports in one table. One that cannot be read, as without IPv6, has none.
pub(crate) fn in_table(table: &Path) -> impl Iterator<Item = u16> + use<> {
    let file = File::open(table).into_iter();
    let lines = file.flat_map(|file| BufReader::with_capacity(BUFFER_SIZE, file).lines());
    let rows = lines.map_while(Result::ok).skip(1);

    rows.map_while(|row| listening_port(&row))
}

fn listening_port(row: &str) -> Option<u16> {
    let fields: Vec<&str> = row.split_whitespace().collect();

    let [_number, local_address, _remote_address, LISTENING, ..] = fields[..] else {
        return None;
    };
    let (_, port) = local_address.rsplit_once(':')?;

    u16::from_str_radix(port, 16).ok()
}

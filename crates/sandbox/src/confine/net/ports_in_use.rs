//! Finds the TCP ports on which this machine listens.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{BufRead, BufReader};

const SOCKET_TABLES: [&str; 2] = ["/proc/net/tcp", "/proc/net/tcp6"];

/// The state of a listening socket, as those tables write it.
const LISTENING: &str = "0A";

/// The ports that are in use now. A table that cannot be read, as without IPv6, adds none.
pub(super) fn find() -> BTreeSet<u16> {
    let mut ports = BTreeSet::new();

    for table in SOCKET_TABLES {
        let Ok(file) = File::open(table) else {
            continue;
        };

        let lines = BufReader::new(file).lines().map_while(Result::ok);
        let rows = lines.skip(1);

        // The kernel lists the listeners first, so the many connections after them are not read.
        ports.extend(rows.map_while(|row| listening_port(&row)));
    }

    ports
}

fn listening_port(row: &str) -> Option<u16> {
    let fields: Vec<&str> = row.split_whitespace().collect();

    let [_number, local_address, _remote_address, LISTENING, ..] = fields[..] else {
        return None;
    };
    let (_, port) = local_address.rsplit_once(':')?;

    u16::from_str_radix(port, 16).ok()
}

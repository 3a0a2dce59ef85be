//! The sandbox's name server, which knows only the listed hosts.

use std::collections::BTreeSet;
use std::io;
use std::net::{IpAddr, Ipv4Addr};
use std::sync::Arc;

use tokio::net::UdpSocket;
use tokio::sync::Semaphore;

use super::{Gate, complain};

const HEADER: usize = 12;
/// The type and class of a question about IPv4 addresses.
const IPV4: [u8; 4] = [0, 1, 0, 1];
/// With these and the longest name, an answer still fits the 512 bytes that every client takes.
const MAX_ADDRESSES: usize = 14;
const MAX_LOOK_UPS: usize = 32;

pub(super) async fn serve(gate: Arc<Gate>, socket: std::net::UdpSocket) -> io::Result<()> {
    socket.set_nonblocking(true)?;
    let socket = Arc::new(UdpSocket::from_std(socket)?);
    let turns = Arc::new(Semaphore::new(MAX_LOOK_UPS));
    let mut packet = [0; 512];
    loop {
        let turn = Arc::clone(&turns).acquire_owned().await;
        let (length, client) = socket.recv_from(&mut packet).await?;
        let Some(question) = Question::parse(&packet[..length]) else {
            continue;
        };
        let (gate, socket) = (Arc::clone(&gate), Arc::clone(&socket));
        tokio::spawn(async move {
            let _ = socket
                .send_to(&question.answer(addresses(&gate, &question).await), client)
                .await;
            drop(turn);
        });
    }
}

async fn addresses(gate: &Gate, question: &Question) -> io::Result<BTreeSet<Ipv4Addr>> {
    if !question.packet.ends_with(&IPV4) {
        return Ok(BTreeSet::new());
    }
    let found = gate
        .hosts
        .look_up(
            &question.name,
            &Vec::from_iter(gate.ports.union(&gate.local_ports).copied()),
        )
        .await;
    let found = found.inspect_err(|error| complain(&question.name, error))?;
    Ok(found
        .iter()
        .filter_map(|address| {
            if let IpAddr::V4(ip) = address.ip() {
                Some(ip)
            } else {
                None
            }
        })
        .collect())
}

struct Question {
    /// The header and the one question.
    packet: Vec<u8>,
    name: String,
}

impl Question {
    fn parse(packet: &[u8]) -> Option<Self> {
        let (mut labels, mut at) = (Vec::new(), HEADER);
        while let length @ 1.. = usize::from(*packet.get(at)?) {
            labels.push(
                str::from_utf8(packet.get(at + 1..=at + length).filter(|_| length < 64)?).ok()?,
            );
            at += 1 + length;
        }
        Some(Self {
            packet: packet.get(..=at + IPV4.len())?.to_vec(),
            name: labels.join(".").to_ascii_lowercase(),
        })
    }

    fn answer(&self, addresses: io::Result<BTreeSet<Ipv4Addr>>) -> Vec<u8> {
        const NO_SUCH_NAME: u8 = 3;
        // The name of the question, its type and class, a minute to live, and four bytes of data.
        const RECORD: [u8; 12] = [0xc0, HEADER as u8, 0, 1, 0, 1, 0, 0, 0, 60, 0, 4];
        let code = if addresses.is_ok() { 0 } else { NO_SUCH_NAME };
        let addresses: Vec<_> = addresses
            .into_iter()
            .flatten()
            .take(MAX_ADDRESSES)
            .collect();
        let mut packet = self.packet.clone();
        // A recursive answer, with one question and the addresses.
        packet[2..HEADER].copy_from_slice(&[
            0x81,
            0x80 | code,
            0,
            1,
            0,
            addresses.len() as u8,
            0,
            0,
            0,
            0,
        ]);
        packet.extend(
            addresses
                .iter()
                .flat_map(|address| RECORD.into_iter().chain(address.octets())),
        );
        packet
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_question_is_read() {
        let packet = b"id\x01\0\0\x01\0\0\0\0\0\0\x07Example\x03com\0\0\x01\0\x01";
        assert_eq!(Question::parse(packet).unwrap().name, "example.com");
        assert!((0..packet.len()).all(|length| Question::parse(&packet[..length]).is_none()));
    }
}

//! The sandbox's name server. Its packets follow RFC 1035.

use std::collections::BTreeSet;
use std::io;
use std::net::{IpAddr, Ipv4Addr};
use std::sync::Arc;

use tokio::net::UdpSocket;
use tokio::sync::Semaphore;

const PORT: u16 = 53;

/// The size of a packet that every client accepts.
const MAX_PACKET: usize = 512;

/// With this many addresses and the longest name, a response still fits in a packet.
const MAX_ADDRESSES: usize = 14;
const MAX_CONCURRENT_LOOKUPS: usize = 32;

const ID_LENGTH: usize = 2;
const HEADER_LENGTH: usize = 12;
const MAX_LABEL_LENGTH: usize = 63;

/// Type A and class IN, which together mean an IPv4 address.
const IPV4_TYPE_AND_CLASS: [u8; 4] = [0, 1, 0, 1];

/// The header's flags for a response from a recursive server, and the code to add for a failure.
const RECURSIVE_RESPONSE: u16 = 0x8180;
const NO_SUCH_NAME: u16 = 3;

/// A compressed name that points to the name in the question, right after the header.
const POINTER_TO_QUESTION: u16 = 0xc000 | HEADER_LENGTH as u16;
const SECONDS_TO_LIVE: u32 = 60;

/// What the name server knows.
pub(crate) trait Resolver: Send + Sync + 'static {
    /// The addresses of a name in lower case. `None` if there is no such name.
    fn resolve(&self, name: &str) -> impl Future<Output = Option<Vec<IpAddr>>> + Send;
}

/// Opens the name server's socket, in the caller's network namespace.
pub(crate) fn listen() -> io::Result<std::net::UdpSocket> {
    std::net::UdpSocket::bind((Ipv4Addr::LOCALHOST, PORT))
}

/// Answers queries until the socket fails.
pub(crate) async fn serve(
    resolver: Arc<impl Resolver>,
    socket: std::net::UdpSocket,
) -> io::Result<()> {
    socket.set_nonblocking(true)?;
    let socket = Arc::new(UdpSocket::from_std(socket)?);
    let lookups = Arc::new(Semaphore::new(MAX_CONCURRENT_LOOKUPS));
    let mut packet = [0; MAX_PACKET];

    loop {
        let permit = Arc::clone(&lookups).acquire_owned().await;
        let (length, client) = socket.recv_from(&mut packet).await?;

        let Some(query) = Query::parse(&packet[..length]) else {
            continue;
        };

        let resolver = Arc::clone(&resolver);
        let socket = Arc::clone(&socket);

        tokio::spawn(async move {
            let _held_until_answered = permit;
            let response = respond(&*resolver, &query).await;

            // A client that gets no response asks again.
            let _ = socket.send_to(&response, client).await;
        });
    }
}

async fn respond(resolver: &impl Resolver, query: &Query) -> Vec<u8> {
    let mut addresses = BTreeSet::new();

    // Only IPv4 addresses are routed inside the sandbox, so other types have no records.
    if !query.wants_ipv4() {
        return query.response(RECURSIVE_RESPONSE, &addresses);
    }

    let Some(found) = resolver.resolve(&query.name).await else {
        return query.response(RECURSIVE_RESPONSE | NO_SUCH_NAME, &addresses);
    };

    for address in found {
        if let IpAddr::V4(address) = address
            && addresses.len() < MAX_ADDRESSES
        {
            addresses.insert(address);
        }
    }

    query.response(RECURSIVE_RESPONSE, &addresses)
}

/// The first question of a packet.
struct Query {
    /// The number by which the client matches the response to the query.
    id: Vec<u8>,
    /// The name, type and class as they were sent, which the response repeats.
    question: Vec<u8>,
    /// The name with dots between its labels, in lower case.
    name: String,
}

impl Query {
    fn parse(packet: &[u8]) -> Option<Self> {
        let (header, body) = packet.split_at_checked(HEADER_LENGTH)?;
        let mut labels = Vec::new();
        let mut rest = body;

        // A name is a series of labels, each after its length. A length of zero ends it.
        loop {
            let (&length, after_length) = rest.split_first()?;
            let (label, after_label) = after_length.split_at_checked(length.into())?;
            rest = after_label;

            if label.is_empty() {
                break;
            }

            if label.len() > MAX_LABEL_LENGTH {
                return None;
            }

            labels.push(str::from_utf8(label).ok()?);
        }

        let name_length = body.len() - rest.len();
        let question = body.get(..name_length + IPV4_TYPE_AND_CLASS.len())?;

        Some(Self {
            id: header[..ID_LENGTH].to_vec(),
            question: question.to_vec(),
            name: labels.join(".").to_ascii_lowercase(),
        })
    }

    fn wants_ipv4(&self) -> bool {
        self.question.ends_with(&IPV4_TYPE_AND_CLASS)
    }

    fn response(&self, flags: u16, addresses: &BTreeSet<Ipv4Addr>) -> Vec<u8> {
        let mut packet = self.id.clone();
        packet.extend(flags.to_be_bytes());

        // The numbers of questions, answers, authority records and additional records.
        for count in [1, addresses.len() as u16, 0, 0] {
            packet.extend(count.to_be_bytes());
        }

        packet.extend(&self.question);

        for address in addresses {
            let data = address.octets();

            packet.extend(POINTER_TO_QUESTION.to_be_bytes());
            packet.extend(IPV4_TYPE_AND_CLASS);
            packet.extend(SECONDS_TO_LIVE.to_be_bytes());
            packet.extend((data.len() as u16).to_be_bytes());
            packet.extend(data);
        }

        packet
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const QUERY: &[u8] = b"id\x01\0\0\x01\0\0\0\0\0\0\x07Example\x03com\0\0\x01\0\x01";

    #[test]
    fn only_a_whole_question_is_read() {
        assert_eq!(Query::parse(QUERY).unwrap().name, "example.com");

        for length in 0..QUERY.len() {
            assert!(Query::parse(&QUERY[..length]).is_none());
        }
    }

    #[test]
    fn a_response_repeats_the_question_and_adds_each_address() {
        let query = Query::parse(QUERY).unwrap();
        let addresses = BTreeSet::from([Ipv4Addr::new(192, 0, 2, 7)]);

        let expected = b"id\x81\x80\0\x01\0\x01\0\0\0\0\x07Example\x03com\0\0\x01\0\x01\
                         \xc0\x0c\0\x01\0\x01\0\0\0\x3c\0\x04\xc0\0\x02\x07";
        assert_eq!(query.response(RECURSIVE_RESPONSE, &addresses), expected);
    }
}

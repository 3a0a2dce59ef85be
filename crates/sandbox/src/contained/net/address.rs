//! Reads the `sockaddr` that a command gave to connect(2).

use std::ffi::OsStr;
use std::net::{IpAddr, SocketAddr};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// What a command asked to be connected to.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Address<'a> {
    Internet(SocketAddr),
    /// A Unix socket's file.
    Path(&'a Path),
    /// A Unix socket's name in the network namespace.
    Abstract(&'a [u8]),
    /// This disconnects the socket.
    Unspecified,
}

impl<'a> Address<'a> {
    /// `None` if the bytes are too few, or of another family.
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let (family, rest) = bytes.split_first_chunk()?;

        match i32::from(u16::from_ne_bytes(*family)) {
            libc::AF_INET => {
                let (port, rest) = rest.split_first_chunk()?;
                let ip = IpAddr::from(*rest.first_chunk::<4>()?);

                Some(Self::internet(ip, *port))
            }
            libc::AF_INET6 => {
                let (port, rest) = rest.split_first_chunk()?;
                let (_flow_label, rest) = rest.split_first_chunk::<4>()?;
                let ip = IpAddr::from(*rest.first_chunk::<16>()?);

                Some(Self::internet(ip, *port))
            }
            libc::AF_UNIX => Self::unix(rest),
            libc::AF_UNSPEC => Some(Self::Unspecified),
            _ => None,
        }
    }

    fn internet(ip: IpAddr, port: [u8; 2]) -> Self {
        Self::Internet(SocketAddr::new(ip, u16::from_be_bytes(port)))
    }

    fn unix(name: &'a [u8]) -> Option<Self> {
        if let (0, abstract_name) = name.split_first()? {
            return Some(Self::Abstract(abstract_name));
        }

        let path = name.split(|&byte| byte == 0).next()?;
        Some(Self::Path(Path::new(OsStr::from_bytes(path))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_family(family: i32, rest: &[u8]) -> Vec<u8> {
        [&(family as u16).to_ne_bytes(), rest].concat()
    }

    #[test]
    fn an_internet_address_is_read_only_whole() {
        let bytes = with_family(libc::AF_INET, &[1, 187, 192, 0, 2, 7]);
        let expected = Address::Internet("192.0.2.7:443".parse().unwrap());
        assert_eq!(Address::parse(&bytes), Some(expected));

        for length in 0..bytes.len() {
            assert_eq!(Address::parse(&bytes[..length]), None);
        }
    }

    #[test]
    fn a_path_ends_at_a_zero_and_an_abstract_name_does_not() {
        let path = with_family(libc::AF_UNIX, b"a.sock\0rest");
        let name = with_family(libc::AF_UNIX, b"\0a\0b");

        assert_eq!(
            Address::parse(&path),
            Some(Address::Path(Path::new("a.sock")))
        );
        assert_eq!(Address::parse(&name), Some(Address::Abstract(b"a\0b")));
    }
}

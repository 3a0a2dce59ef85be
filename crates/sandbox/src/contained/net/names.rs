//! Gives each name that a command looks up a made-up address, which later tells what it meant.
//!
//! A real query could carry data out, and its answer would not tell one name from another.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv4Addr};

use parking_lot::Mutex;

use crate::confine::net::dns::Resolver;

/// RFC 2544 reserves 198.18.0.0/15 for benchmarks, so no real host is in it.
const FIRST_ADDRESS: u32 = Ipv4Addr::new(198, 18, 0, 1).to_bits();

/// Past this many names, further ones do not resolve.
const MAX_NAMES: usize = 65_000;
const MAX_NAME_LENGTH: usize = 253;

#[derive(Default)]
pub(super) struct Names(Mutex<Table>);

#[derive(Default)]
struct Table {
    /// In the order of their addresses.
    names: Vec<String>,
    addresses: HashMap<String, Ipv4Addr>,
}

impl Names {
    /// The name that an address stands for, if it is one of ours.
    pub fn name_of(&self, address: IpAddr) -> Option<String> {
        let IpAddr::V4(address) = address else {
            return None;
        };
        let index = address.to_bits().checked_sub(FIRST_ADDRESS)?;

        self.0.lock().names.get(index as usize).cloned()
    }

    fn address_of(&self, name: &str) -> Option<Ipv4Addr> {
        if is_this_machine(name) {
            return Some(Ipv4Addr::LOCALHOST);
        }

        if !could_exist(name) {
            return None;
        }

        let mut table = self.0.lock();

        if let Some(&address) = table.addresses.get(name) {
            return Some(address);
        }

        if table.names.len() == MAX_NAMES {
            return None;
        }

        let address = Ipv4Addr::from_bits(FIRST_ADDRESS + table.names.len() as u32);
        table.names.push(name.to_owned());
        table.addresses.insert(name.to_owned(), address);

        Some(address)
    }
}

impl Resolver for Names {
    async fn resolve(&self, name: &str) -> Option<Vec<IpAddr>> {
        Some(vec![self.address_of(name)?.into()])
    }
}

fn is_this_machine(name: &str) -> bool {
    let system = rustix::system::uname();
    let own_name = system.nodename().to_bytes();

    last_label(name) == "localhost" || own_name.eq_ignore_ascii_case(name.as_bytes())
}

/// Any other character could make a request show one host and mean another. RFC 6761 promises that
/// no name ends in `invalid`, and tests rely on that.
fn could_exist(name: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
    let is_word = last_label(name).starts_with(|first: char| first.is_ascii_alphabetic());

    name.len() <= MAX_NAME_LENGTH
        && name.bytes().all(is_plain)
        && is_word
        && last_label(name) != "invalid"
}

fn last_label(name: &str) -> &str {
    name.rsplit('.').next().unwrap_or(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_leads_back_to_its_name() {
        let names = Names::default();
        let first = names.address_of("a.example.com").unwrap();
        let second = names.address_of("b.example.com").unwrap();

        assert_eq!(names.address_of("a.example.com"), Some(first));
        assert_eq!(names.name_of(first.into()).unwrap(), "a.example.com");
        assert_eq!(names.name_of(second.into()).unwrap(), "b.example.com");
        assert_eq!(names.name_of(Ipv4Addr::new(198, 18, 9, 9).into()), None);
    }

    #[test]
    fn only_plain_names_resolve() {
        let names = Names::default();

        for name in ["", "a.invalid", "good.test/@bad.test", "a\n.test", "0x7f.1"] {
            assert_eq!(names.address_of(name), None, "{name:?}");
        }
        assert_eq!(names.address_of("app.localhost"), Some(Ipv4Addr::LOCALHOST));
    }
}

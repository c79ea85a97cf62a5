//! Which IP addresses are public. A pure function of the address.

use std::net::IpAddr;
use std::sync::LazyLock;

use ipnet::IpNet;

/// IANA's special-purpose ranges, each with the name that the refusal message uses.
///
/// IPv6 ranges that embed an IPv4 address are refused whichever address they embed. No real seller
/// publishes one, and a translator on the path decides where it leads.
const SPECIAL: &[(&str, &str)] = &[
    ("0.0.0.0/8", "unspecified"),
    ("10.0.0.0/8", "private"),
    ("100.64.0.0/10", "carrier-grade NAT"),
    ("127.0.0.0/8", "loopback"),
    // Azure serves its host agent on this otherwise public address.
    ("168.63.129.16/32", "cloud platform"),
    ("169.254.0.0/16", "link-local"),
    ("172.16.0.0/12", "private"),
    ("192.0.0.0/24", "reserved"),
    ("192.0.2.0/24", "documentation"),
    ("192.88.99.0/24", "6to4"),
    ("192.168.0.0/16", "private"),
    ("198.18.0.0/15", "benchmarking"),
    ("198.51.100.0/24", "documentation"),
    ("203.0.113.0/24", "documentation"),
    ("224.0.0.0/4", "multicast"),
    ("240.0.0.0/4", "reserved"),
    ("::1/128", "loopback"),
    ("::ffff:0:0/96", "IPv4-mapped"),
    ("64:ff9b::/32", "NAT64"),
    ("2001::/32", "Teredo"),
    ("2001::/23", "reserved"),
    ("2001:db8::/32", "documentation"),
    ("2002::/16", "6to4"),
    ("3fff::/20", "documentation"),
    ("fc00::/7", "private"),
    ("fe80::/10", "link-local"),
    ("ff00::/8", "multicast"),
    // Everything else outside 2000::/3, the only block allocated for public use.
    ("::/3", "reserved"),
    ("4000::/2", "reserved"),
    ("8000::/1", "reserved"),
];

static RANGES: LazyLock<Vec<(IpNet, &str)>> = LazyLock::new(|| {
    let parse =
        |&(range, kind): &(&str, &'static str)| (range.parse().expect("a valid range"), kind);
    SPECIAL.iter().map(parse).collect()
});

/// The kind of the first address that is not public, if there is one.
pub fn first_non_public(addresses: &[IpAddr]) -> Option<&'static str> {
    addresses.iter().find_map(|address| {
        let (_, kind) = RANGES.iter().find(|(range, _)| range.contains(address))?;
        Some(*kind)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kind(addresses: &str) -> Option<&'static str> {
        let addresses: Vec<IpAddr> = addresses
            .split(' ')
            .map(|text| text.parse().unwrap())
            .collect();
        first_non_public(&addresses)
    }

    #[test]
    fn special_ranges_are_named() {
        for (address, expected) in [
            ("0.0.0.0", "unspecified"),
            ("127.255.255.254", "loopback"),
            ("10.1.2.3", "private"),
            ("172.31.255.255", "private"),
            ("192.168.0.1", "private"),
            ("100.127.0.1", "carrier-grade NAT"),
            ("169.254.1.1", "link-local"),
            ("224.0.0.1", "multicast"),
            ("255.255.255.255", "reserved"),
            ("::", "reserved"),
            ("::1", "loopback"),
            ("::127.0.0.1", "reserved"),
            ("::ffff:127.0.0.1", "IPv4-mapped"),
            ("::ffff:0:10.0.0.1", "reserved"),
            ("64:ff9b::a00:1", "NAT64"),
            ("64:ff9b:1::a00:1", "NAT64"),
            ("2002:a00:1::1", "6to4"),
            ("2001:0:4136:e378:8000:63bf:80ff:fffe", "Teredo"),
            ("fd12::1", "private"),
            ("fe80::1", "link-local"),
            ("fec0::1", "reserved"),
        ] {
            assert_eq!(kind(address), Some(expected), "{address}");
        }
    }

    #[test]
    fn the_neighbours_of_special_ranges_are_public() {
        assert_eq!(
            kind("9.255.255.255 11.0.0.0 172.32.0.0 100.128.0.0 223.255.255.255"),
            None
        );
        assert_eq!(kind("2001:200::1 2003::1 2a00::1"), None);
    }

    #[test]
    fn one_non_public_address_refuses_the_whole_dns_answer() {
        assert_eq!(kind("11.0.0.1 127.0.0.1"), Some("loopback"));
        assert_eq!(
            kind("2a00::1 11.0.0.1 ::ffff:10.0.0.1"),
            Some("IPv4-mapped")
        );
    }
}

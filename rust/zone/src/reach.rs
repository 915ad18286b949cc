//! Whether the internet reaches a game's own relay, and which addresses belong to the internet.

use std::net::{IpAddr, SocketAddr};

/// The kinds of answer that a game can act on.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Verdict {
    /// The game has asked for no mapping, or runs no relay.
    #[default]
    NotAsked,
    Asking,
    Mapped,
    /// The machine needs no mapping.
    PublicAddress,
    /// The port is mapped, but the machine's traffic leaves by another network than the router's.
    OtherRoute,
    Ipv6Only,
    NoRouter,
    Refused,
    /// The router, or the machine itself, is behind a router that can't be asked.
    DoubleNat,
    NoInternet,
}

impl Verdict {
    /// What a script acts on.
    pub fn code(self) -> &'static str {
        match self {
            Self::NotAsked => "NOT_ASKED",
            Self::Asking => "ASKING",
            Self::Mapped => "MAPPED",
            Self::PublicAddress => "PUBLIC_ADDRESS",
            Self::OtherRoute => "OTHER_ROUTE",
            Self::Ipv6Only => "IPV6_ONLY",
            Self::NoRouter => "NO_ROUTER",
            Self::Refused => "REFUSED",
            Self::DoubleNat => "DOUBLE_NAT",
            Self::NoInternet => "NO_INTERNET",
        }
    }

    /// Nobody has tried it from outside, so a firewall may still be in the way.
    pub fn is_likely_reachable(self) -> bool {
        matches!(self, Self::Mapped | Self::PublicAddress)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reachability {
    pub verdict: Verdict,
    /// In English, for the player. It holds no public address, because games are streamed.
    pub text: String,
    /// Where the internet reaches the relay, by TCP and usually by UDP too.
    pub public_address: Option<SocketAddr>,
    /// Where the router sends what arrives at the public address.
    pub lan_address: Option<SocketAddr>,
}

impl Reachability {
    pub fn asking() -> Self {
        Self::without_address(Verdict::Asking, "The router is being asked to open a port.")
    }

    pub fn without_address(verdict: Verdict, text: impl Into<String>) -> Self {
        Self { verdict, text: text.into(), public_address: None, lan_address: None }
    }
}

/// Whether the address names the same machine everywhere on the internet.
pub fn is_public(ip: IpAddr) -> bool {
    match ip.to_canonical() {
        IpAddr::V4(v4) => {
            // Some VPNs and proxies take their addresses from 198.18.0.0/15, which is set aside for benchmarks.
            let is_reserved = matches!(v4.octets(), [0 | 224..=255, ..] | [198, 18 | 19, ..]);
            !(is_reserved || v4.is_private() || v4.is_loopback() || v4.is_link_local() || is_shared(ip))
        }
        IpAddr::V6(v6) => v6.segments()[0] & 0xe000 == 0x2000,
    }
}

/// Whether it is one that a provider gives out behind its own NAT: carrier-grade NAT, DS-Lite or 464XLAT.
pub fn is_shared(ip: IpAddr) -> bool {
    matches!(ip.to_canonical(), IpAddr::V4(v4) if matches!(v4.octets(), [100, 64..=127, ..] | [192, 0, 0, _]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_addresses_of_the_internet_are_public() {
        let public = "11.0.0.1 100.63.0.1 100.128.0.1 172.32.0.1 198.51.100.7 2a02::1 ::ffff:11.0.0.1";
        let others = "0.0.0.0 10.1.1.1 100.64.0.1 100.127.9.9 127.0.0.1 169.254.1.1 172.16.0.1 192.0.0.2 \
                      192.168.1.1 198.18.0.1 224.0.0.1 255.255.255.255 :: ::1 fd00::1 fe80::1 ff02::1 ::ffff:10.0.0.1";
        for (addresses, expected) in [(public, true), (others, false)] {
            for address in addresses.split_whitespace() {
                assert_eq!(is_public(address.parse().unwrap()), expected, "{address}");
            }
        }
    }
}

//! Where other machines may reach a server in this game.

use std::net::{IpAddr, SocketAddr};

/// A machine may have many bridges, tunnels and temporary addresses, and each makes an invitation longer.
const MAX_IPV4: usize = 3;
const MAX_IPV6: usize = 2;

/// For a server that listens on `bound`, or with `None` on every address. The likeliest come first.
pub(crate) fn own_addresses(bound: Option<IpAddr>, port: u16) -> Vec<SocketAddr> {
    let interfaces = if_addrs::get_if_addrs().unwrap_or_default();
    let ips = interfaces.iter().filter(|found| found.is_oper_up()).map(|found| found.ip());
    choose(bound, ips.collect()).into_iter().map(|ip| SocketAddr::new(ip, port)).collect()
}

fn choose(bound: Option<IpAddr>, mut ips: Vec<IpAddr>) -> Vec<IpAddr> {
    match bound {
        Some(ip) if !ip.is_unspecified() => ips = vec![ip],
        Some(IpAddr::V4(_)) => ips.retain(IpAddr::is_ipv4),
        _ => {}
    }
    ips.retain(|ip| rank(*ip).is_some());
    ips.sort_by_key(|ip| rank(*ip));
    let family = |is_ipv4: bool| ips.iter().copied().filter(move |ip| ip.is_ipv4() == is_ipv4);
    family(true).take(MAX_IPV4).chain(family(false).take(MAX_IPV6)).collect()
}

/// Lower is likelier to be reached. `None` for an address that means nothing on another machine.
fn rank(ip: IpAddr) -> Option<u8> {
    match ip {
        IpAddr::V4(ip) if ip.is_loopback() => None,
        // It is all that two laptops on one cable have.
        IpAddr::V4(ip) if ip.is_link_local() => Some(3),
        // Containers and virtual machines have their bridges there.
        IpAddr::V4(ip) if ip.is_private() && ip.octets()[0] == 172 => Some(2),
        IpAddr::V4(ip) => Some(u8::from(ip.is_private())),
        IpAddr::V6(ip) if ip.is_unique_local() => Some(1),
        IpAddr::V6(ip) => (ip.segments()[0] >> 13 == 1).then_some(0),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MACHINE: &str = "127.0.0.1 ::1 fe80::1 169.254.0.9 172.17.0.1 172.18.0.1 fd00::5 192.168.1.20 100.64.0.3 \
                           2001:db8::5";

    fn chosen(bound: Option<&str>) -> String {
        let ips = MACHINE.split(' ').map(|ip| ip.parse().unwrap()).collect();
        Vec::from_iter(choose(bound.map(|ip| ip.parse().unwrap()), ips).iter().map(IpAddr::to_string))
            .join(" ")
    }

    #[test]
    fn the_likeliest_of_each_family_are_named_and_none_that_is_only_local() {
        assert_eq!(chosen(None), "100.64.0.3 192.168.1.20 172.17.0.1 2001:db8::5 fd00::5");
    }

    #[test]
    fn only_addresses_that_the_server_listens_on_are_named() {
        assert_eq!(chosen(Some("0.0.0.0")), "100.64.0.3 192.168.1.20 172.17.0.1");
        assert_eq!(chosen(Some("172.18.0.1")), "172.18.0.1");
        assert_eq!(chosen(Some("127.0.0.1")), "");
    }
}

//! This machine's networks, and the one by which its traffic leaves.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, UdpSocket};

use deltaplan_zone::reach::is_public;
use if_addrs::IfAddr;
use ipnet::Ipv4Net;

/// A laptop with VPNs and virtual switches has several. The one that leads to the internet is always among these.
const MAX_LANS: usize = 8;
/// Addresses that are set aside for documentation, so only a default route leads to them. Nothing is sent there.
const FAR_V4: Ipv4Addr = Ipv4Addr::new(203, 0, 113, 1);
const FAR_V6: Ipv6Addr = Ipv6Addr::new(0x2001, 0xdb8, 0xffff, 0, 0, 0, 0, 1);

#[derive(Debug, PartialEq)]
pub(super) struct Networks {
    /// Those that may have a router to ask, each with this machine's address in it.
    pub lans: Vec<Ipv4Net>,
    /// This machine's address on its way to the internet.
    pub outgoing: Option<Ipv4Addr>,
    pub has_public_ipv6: bool,
}

impl Networks {
    /// Those on which a relay that listens on `bound` is reached.
    pub fn list(bound: Option<IpAddr>) -> Self {
        let listens_on = |ip: IpAddr| match bound {
            Some(bound) if bound.is_unspecified() => bound.is_ipv6() || ip.is_ipv4(),
            _ => bound.is_none_or(|bound| bound == ip),
        };
        let outgoing = match source_towards(FAR_V4.into()) {
            Some(IpAddr::V4(ip)) if listens_on(ip.into()) => Some(ip),
            _ => None,
        };
        let interfaces = if_addrs::get_if_addrs().unwrap_or_default().into_iter();
        let usable = interfaces.filter(|it| it.is_oper_up() && !it.is_p2p() && listens_on(it.ip()));
        let mut lans: Vec<Ipv4Net> = usable
            .filter_map(|it| {
                if let IfAddr::V4(v4) = it.addr { Ipv4Net::new(v4.ip, v4.prefixlen).ok() } else { None }
            })
            .filter(|lan| may_have_router(*lan))
            .collect();
        lans.sort_by_key(|lan| (Some(lan.addr()) != outgoing, *lan));
        lans.truncate(MAX_LANS);
        let has_public_ipv6 = source_towards(FAR_V6.into()).is_some_and(|ip| is_public(ip) && listens_on(ip));
        Self { lans, outgoing, has_public_ipv6 }
    }
}

/// Whether `ip` is another machine in the network. Nothing else is ever asked for a mapping.
pub(super) fn is_neighbour(lan: Ipv4Net, ip: Ipv4Addr) -> bool {
    lan.contains(&ip) && ![lan.addr(), lan.network(), lan.broadcast()].contains(&ip) && !is_public(ip.into())
}

fn may_have_router(lan: Ipv4Net) -> bool {
    let ip = lan.addr();
    lan.prefix_len() <= 30 && !is_public(ip.into()) && !ip.is_loopback() && !ip.is_link_local()
}

/// Connecting a UDP socket only looks the route up.
fn source_towards(far: IpAddr) -> Option<IpAddr> {
    let any: IpAddr = if far.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
    let socket = UdpSocket::bind((any, 0)).ok()?;
    socket.connect((far, 9)).ok()?;
    Some(socket.local_addr().ok()?.ip()).filter(|ip| !ip.is_unspecified() && !ip.is_loopback())
}

//! What a probe says, and which of two copies of a zone stays. The relay and the client must agree on both.

use std::cmp::Reverse;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use deltaplan_protocol::v1::{HostClaim, HostRank, HostRole, Probe};

use crate::address::{Address, PlugInAddress};

/// Whether the copy with the rank `one` comes from a later takeover than the copy with the rank `other`.
pub(crate) fn outranks(one: HostRank, other: HostRank) -> bool {
    let key = |rank: HostRank| (rank.epoch, Reverse(rank.join_order), rank.tiebreak);
    key(one) > key(other)
}

/// What the host of a copy says about it. The last argument says how the host is reached.
pub fn host_probe(
    zone_key: &str,
    rank: HostRank,
    claim: HostClaim,
    (port, transport_address): (u16, &str),
) -> Probe {
    Probe {
        zone_key: zone_key.to_owned(),
        role: HostRole::Hosting.into(),
        rank: Some(rank),
        host_address: own_socket(port),
        host_transport_address: transport_address.to_owned(),
        claim: Some(claim),
        ..Probe::default()
    }
}

/// Returns why the host that says `ours` must yield to the one that says `rival`, if it must. A host that nobody
/// has reached may be behind a firewall, so it yields to an equal.
pub fn reason_to_yield(ours: &Probe, is_reachable: bool, rival: &Probe) -> Option<&'static str> {
    let key = |probe: &Probe, is_reachable: bool| {
        let (pilots, rank) = (probe.claim.as_ref().map_or(0, |it| it.pilots), probe.rank.unwrap_or_default());
        (pilots, is_reachable, Reverse(rank.epoch), Reverse(rank.join_order), rank.tiebreak)
    };
    let (their_key, our_key) = (key(rival, true), key(ours, is_reachable));
    (rival.rank != ours.rank && their_key > our_key).then_some(match is_reachable {
        _ if their_key.0 > our_key.0 => "the other copy has more pilots",
        false => "no game has reached this host",
        true => "the other copy is older",
    })
}

/// An address from a snapshot or a probe, as it is reached from here. There, loopback stands for
/// the machine of the `sender`, which is unknown on a plug-in transport.
pub(crate) fn localize(address: &str, sender: Option<IpAddr>) -> Option<SocketAddr> {
    let address: SocketAddr = address.parse().ok()?;
    Some(if address.ip().is_loopback() { SocketAddr::new(sender?, address.port()) } else { address })
}

/// Where the host is that a probe's sender at `sender` is or follows. A host speaks only for its own machine.
pub fn host_socket(probe: &Probe, sender: Option<IpAddr>) -> Option<SocketAddr> {
    let named = localize(&probe.host_address, sender)?;
    Some(if probe.role() == HostRole::Hosting { SocketAddr::new(sender?, named.port()) } else { named })
}

/// How a host says that it is reached at this port of whichever IP address its probe comes from.
pub(crate) fn own_socket(port: u16) -> String {
    SocketAddr::from((Ipv4Addr::LOCALHOST, port)).to_string()
}

/// The ways to a game that has this socket address and this address on a transport. `schemes` are those of
/// the transports that we use, so that no pilot can make us call any other.
pub(crate) fn routes(
    socket: Option<SocketAddr>,
    transport_address: &str,
    schemes: &[String],
) -> Vec<Address> {
    let plug_in = PlugInAddress::parse(transport_address).ok().filter(|it| schemes.contains(&it.scheme));
    socket.map(Address::from).into_iter().chain(plug_in.map(Address::PlugIn)).collect()
}

/// The ways to the host that a probe's sender at `sender` is or follows.
pub(crate) fn host_named_in(probe: &Probe, sender: Option<IpAddr>, schemes: &[String]) -> Vec<Address> {
    match probe.role() {
        HostRole::Hosting | HostRole::Following => {
            routes(host_socket(probe, sender), &probe.host_transport_address, schemes)
        }
        _ => Vec::new(),
    }
}

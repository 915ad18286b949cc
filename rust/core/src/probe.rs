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

/// What the host of a copy says about it. `pilots` of its `seats` are connected, and the last argument says
/// how the host is reached.
pub(crate) fn host_probe(
    zone_key: &str,
    rank: HostRank,
    pilots: usize,
    seats: usize,
    (port, transport_address): (u16, &str),
) -> Probe {
    // Version 0.1.0 compares only ranks. So it is shown a low one if we are alone after a takeover, and a
    // high one if at least half of the pilots are with us.
    let shown = match pilots {
        0 | 1 if rank.epoch > 0 => HostRank { epoch: 0, join_order: u32::MAX, ..rank },
        _ if 2 * pilots >= seats => HostRank { epoch: u32::MAX, ..rank },
        _ => rank,
    };
    Probe {
        zone_key: zone_key.to_owned(),
        role: HostRole::Hosting.into(),
        rank: Some(shown),
        host_address: SocketAddr::from((Ipv4Addr::LOCALHOST, port)).to_string(),
        host_transport_address: transport_address.to_owned(),
        join_order: 0,
        is_bridge: false,
        claim: Some(HostClaim { pilots: pilots as u32, rank: Some(rank) }),
    }
}

/// The copy that a probe's sender hosts or follows.
pub(crate) fn copy_of(probe: &Probe) -> HostRank {
    probe.claim.map_or(probe.rank, |claim| claim.rank).unwrap_or_default()
}

/// Whether the host that says `ours` must give way to the one that says `rival`. A host that nobody
/// has reached may be behind a firewall, so it gives way to an equal.
pub(crate) fn must_yield(ours: &Probe, is_reachable: bool, rival: &Probe) -> bool {
    let (Some(own_claim), Some(claim)) = (ours.claim, rival.claim) else {
        return outranks(rival.rank.unwrap_or_default(), ours.rank.unwrap_or_default());
    };
    let key = |claim: HostClaim, is_reachable: bool| {
        let rank = claim.rank.unwrap_or_default();
        (claim.pilots, is_reachable, Reverse(rank.epoch), Reverse(rank.join_order), rank.tiebreak)
    };
    claim.rank != own_claim.rank && key(claim, true) > key(own_claim, is_reachable)
}

/// An address from a snapshot or a probe, as it is reached from here. There, loopback stands for
/// the machine of the `sender`, which is unknown on a plug-in transport.
pub(crate) fn localize(address: &str, sender: Option<IpAddr>) -> Option<SocketAddr> {
    let address: SocketAddr = address.parse().ok()?;
    Some(if address.ip().is_loopback() { SocketAddr::new(sender?, address.port()) } else { address })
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
            routes(localize(&probe.host_address, sender), &probe.host_transport_address, schemes)
        }
        _ => Vec::new(),
    }
}

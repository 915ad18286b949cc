//! This machine's local networks.

use if_addrs::{IfAddr, Ifv4Addr};

/// The IPv4 addresses of the interfaces that are up and can broadcast, without loopback.
pub(super) fn broadcast_interfaces() -> Vec<Ifv4Addr> {
    let interfaces = if_addrs::get_if_addrs().unwrap_or_default().into_iter();
    let usable = interfaces.filter(|found| found.is_oper_up() && !found.is_loopback() && !found.is_p2p());
    let mut addresses: Vec<Ifv4Addr> = usable
        .filter_map(|found| if let IfAddr::V4(address) = found.addr { Some(address) } else { None })
        .collect();
    // An adapter that got no address from its network has a link-local one, and is the last resort.
    addresses.sort_by_key(|address| address.ip.is_link_local());
    addresses
}

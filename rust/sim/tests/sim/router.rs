//! Homes on the internet: each has a router that lets in only what is mapped, and never its own machines.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

/// How one machine is on the internet.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Router {
    /// The same for all machines of a home. `None` on the one LAN of most tests.
    pub ip: Option<IpAddr>,
    /// The external port that leads to the machine's relay.
    pub mapped_port: Option<u16>,
}

impl Router {
    pub fn of_home(home: u8) -> Self {
        Self { ip: Some(Ipv4Addr::new(11, 0, 0, home).into()), mapped_port: None }
    }

    pub fn mapped_address(self) -> Option<SocketAddr> {
        self.ip.zip(self.mapped_port).map(SocketAddr::from)
    }

    /// Where the machine's connections to one behind `other` seem to come from, if that isn't its own address.
    pub fn seen_from(self, other: Self) -> Option<IpAddr> {
        self.ip.filter(|_| self.ip != other.ip)
    }

    pub fn admits(self, caller: Self, dialed: SocketAddr) -> bool {
        if self.ip == caller.ip {
            Some(dialed.ip()) != self.ip
        } else {
            self.mapped_address() == Some(dialed)
        }
    }
}

/// The index of the machine that a connection to a router is for, or of any behind that router if it leads nowhere.
pub fn machine_behind(routers: impl Iterator<Item = Router>, dialed: SocketAddr) -> Option<usize> {
    let behind = routers.enumerate().filter(|(_, router)| router.ip == Some(dialed.ip()));
    behind.max_by_key(|(_, router)| router.mapped_address() == Some(dialed)).map(|(index, _)| index)
}

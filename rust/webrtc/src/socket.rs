//! What waits to leave by the socket.

use std::collections::VecDeque;
use std::net::{IpAddr, SocketAddr};

use bytes::Bytes;

/// More are dropped, as by a full socket.
const MAX_WAITING: usize = 16_384;

/// A UDP datagram to send.
#[derive(Clone, Debug, PartialEq)]
pub struct Datagram {
    pub to: SocketAddr,
    /// The address on which that peer reached us, so that a machine with several answers from it. With `None` the
    /// system chooses.
    pub local_ip: Option<IpAddr>,
    pub bytes: Bytes,
}

#[derive(Default)]
pub struct Outbox(VecDeque<Datagram>);

impl Outbox {
    pub fn push(&mut self, to: SocketAddr, local_ip: Option<IpAddr>, bytes: impl Into<Bytes>) {
        if self.0.len() < MAX_WAITING {
            self.0.push_back(Datagram { to, local_ip, bytes: bytes.into() });
        }
    }

    pub fn pop(&mut self) -> Option<Datagram> {
        self.0.pop_front()
    }
}

/// Whether a datagram to this address goes to one machine.
pub fn is_unicast(address: SocketAddr) -> bool {
    address.port() != 0
        && match address.ip() {
            // That leaves out "this network", multicast, the reserved block and the broadcast address.
            IpAddr::V4(ip) => (1..224).contains(&ip.octets()[0]),
            IpAddr::V6(ip) => !ip.is_unspecified() && !ip.is_multicast(),
        }
}

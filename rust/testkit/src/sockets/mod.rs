//! Sockets of this process that are on a test host.

use std::io::Read;
use std::net::{SocketAddr, UdpSocket};

use anyhow::Result;
use socket2::{Domain, Socket, Type};

use crate::Host;

#[cfg(target_os = "linux")]
#[path = "linux.rs"]
mod system;

/// No other system has test hosts.
#[cfg(not(target_os = "linux"))]
mod system {
    use super::{Domain, Host, Result, Socket, Type};

    pub fn open(_: &Host, _: Domain, _: Type) -> Result<Socket> {
        anyhow::bail!("a socket on a test host needs Linux")
    }

    pub fn packet(_: &Host, _: &str) -> Result<Socket> {
        anyhow::bail!("a packet socket needs Linux")
    }
}

pub use system::open;
pub(crate) use system::packet;

pub(crate) const VNET_HEADER_BYTES: usize = 10;
/// A frame can be a TCP segment of 64 KB that no interface has cut up.
pub(crate) const MAX_FRAME_BYTES: usize = 70_000;

/// A UDP socket on `host`, bound to an address such as `0.0.0.0:0`.
pub fn udp(host: &Host, address: &str) -> Result<UdpSocket> {
    let address: SocketAddr = address.parse()?;
    let socket = open(host, Domain::for_address(address), Type::DGRAM)?;
    socket.bind(&address.into())?;
    Ok(socket.into())
}

/// What an eavesdropper on one interface sees, in both directions.
pub struct Capture(Socket);

impl Capture {
    pub fn start(host: &Host, interface: &str) -> Result<Self> {
        let socket = packet(host, interface)?;
        socket.set_nonblocking(true)?;
        Ok(Self(socket))
    }

    /// The IPv4 packets since the last call, from their IP headers on. The kernel keeps a hundred at least.
    pub fn take(&self) -> Vec<Vec<u8>> {
        let (mut packets, mut buffer) = (Vec::new(), vec![0; MAX_FRAME_BYTES]);
        while let Ok(length) = (&self.0).read(&mut buffer) {
            if let Some([8, 0, packet @ ..]) = buffer[..length].get(VNET_HEADER_BYTES + 12..) {
                packets.push(packet.to_vec());
            }
        }
        packets
    }
}

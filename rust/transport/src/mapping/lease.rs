//! One external port, for TCP and for UDP, as a router has granted it.

use std::net::SocketAddrV4;
use std::ops::Range;

use rand::RngExt;
use rand::rngs::StdRng;

use super::answer::{Failure, Grant, NO_ROOM, Protocol};
use super::router::Router;

const MAX_ATTEMPTS: usize = 6;
/// Where another port is picked. Routers take their own connections' ports from above this range.
const SPARE_PORTS: Range<u16> = 10_000..32_768;

pub(super) struct Lease {
    router: Router,
    tcp: Grant,
    /// A guest tries the TCP port's number for UDP too, so UDP is mapped at that number or not at all.
    udp: Result<Grant, Failure>,
}

impl Lease {
    /// Asks for the `preferred` port, and then for others. A router that has no number for both protocols, or refuses
    /// UDP, still gives TCP.
    pub async fn obtain(
        mut router: Router,
        preferred: u16,
        lease_s: u32,
        rng: &mut StdRng,
    ) -> Result<Self, Failure> {
        router.refresh().await?;
        let mut refusal = NO_ROOM;
        for attempt in 1..=MAX_ATTEMPTS {
            let port = if attempt == 1 { preferred } else { rng.random_range(SPARE_PORTS) };
            let tcp = match router.map(Protocol::Tcp, port, lease_s).await {
                Ok(tcp) => tcp,
                Err(Failure::Taken) => continue,
                // Its settings may forbid only some ports.
                Err(failure @ Failure::Refused(_)) if attempt == 1 => {
                    refusal = failure;
                    continue;
                }
                Err(failure) => return Err(failure),
            };
            match map_exactly(&mut router, Protocol::Udp, tcp.external.port(), lease_s).await {
                Err(Failure::Taken) if attempt < MAX_ATTEMPTS => {
                    router.unmap(Protocol::Tcp, tcp.external.port()).await
                }
                udp => return Ok(Self { router, tcp, udp }),
            }
        }
        Err(refusal)
    }

    /// This also restores what a router has forgotten by restarting, and learns of a new address. After
    /// [`Failure::Taken`] the port is somebody else's, and must not be released.
    pub async fn renew(&mut self, lease_s: u32) -> Result<(), Failure> {
        let port = self.external().port();
        self.router.refresh().await?;
        self.tcp = map_exactly(&mut self.router, Protocol::Tcp, port, lease_s).await?;
        match map_exactly(&mut self.router, Protocol::Udp, port, lease_s).await {
            // One lost answer says nothing of a mapping that has most of its lease left.
            Err(Failure::Silent) if self.udp.is_ok() => {}
            udp => self.udp = udp,
        }
        Ok(())
    }

    /// Both requests leave at once, because a game that quits waits only a moment.
    pub async fn release(self) {
        let port = self.external().port();
        let udp = async {
            // A slow router may have made the mapping after we stopped waiting.
            if matches!(self.udp, Ok(_) | Err(Failure::Silent)) {
                self.router.unmap(Protocol::Udp, port).await;
            }
        };
        tokio::join!(self.router.unmap(Protocol::Tcp, port), udp);
    }

    pub fn external(&self) -> SocketAddrV4 {
        self.tcp.external
    }

    pub fn internal(&self) -> SocketAddrV4 {
        self.router.internal
    }

    pub fn has_udp(&self) -> bool {
        self.udp.is_ok()
    }

    /// The shorter of the two that were granted.
    pub fn lease_s(&self) -> u32 {
        self.udp.map_or(self.tcp.lease_s, |udp| udp.lease_s.min(self.tcp.lease_s))
    }
}

/// NAT-PMP and PCP grant another port in place of one that is taken.
async fn map_exactly(
    router: &mut Router,
    protocol: Protocol,
    port: u16,
    lease_s: u32,
) -> Result<Grant, Failure> {
    let grant = router.map(protocol, port, lease_s).await?;
    if grant.external.port() != port {
        router.unmap(protocol, grant.external.port()).await;
        return Err(Failure::Taken);
    }
    Ok(grant)
}

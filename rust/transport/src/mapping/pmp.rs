//! A router that speaks NAT-PMP, or only its successor PCP.

use std::net::{IpAddr, Ipv4Addr, SocketAddrV4};
use std::num::NonZeroU16;
use std::time::Duration;

use crab_nat::{InternetProtocol, PortMappingOptions, PortMappingType, TimeoutConfig, natpmp, pcp};
use ipnet::Ipv4Net;

use super::answer::{Failure, Grant, NO_ROOM, NOT_ALLOWED, Protocol, UNEXPLAINED};
use super::networks::is_neighbour;

/// Three tries in 1.75 s.
const TIMEOUTS: Option<TimeoutConfig> = Some(TimeoutConfig {
    initial_timeout: Duration::from_millis(250),
    max_retries: 2,
    max_retry_timeout: None,
});
/// Nothing maps the discard port, so removing that mapping only shows whether PCP is spoken.
const DISCARD_PORT: NonZeroU16 = NonZeroU16::new(9).unwrap();

pub(super) type Nonce = pcp::Nonce;

pub(super) struct Pmp {
    router: Ipv4Addr,
    internal: SocketAddrV4,
    /// With PCP, what shows that a mapping is ours. `None` with NAT-PMP.
    nonce: Option<Nonce>,
}

/// These protocols have no search, and the system names its gateway only to code that is written for each platform.
/// Home routers take the first or the last address of their network.
pub(super) fn likely_routers(lan: Ipv4Net) -> impl Iterator<Item = Ipv4Addr> {
    lan.hosts().next().into_iter().chain(lan.hosts().next_back()).filter(move |ip| is_neighbour(lan, *ip))
}

impl Pmp {
    /// Asks without changing anything. NAT-PMP is preferred, because it lets a restarted game have its old port.
    pub async fn find(router: Ipv4Addr, internal: SocketAddrV4, nonce: Nonce) -> Option<Self> {
        use natpmp::Failure::{InvalidResponse, Socket, Timeout, UnsupportedVersion};
        let old = natpmp::external_address(router.into(), TIMEOUTS).await;
        if !matches!(old, Err(InvalidResponse(_) | Socket(_) | Timeout | UnsupportedVersion(_))) {
            return Some(Self { router, internal, nonce: None });
        }
        let range =
            pcp::DropMappingRange::Single { protocol: InternetProtocol::Udp, internal_port: DISCARD_PORT };
        let new = pcp::try_drop_mapping(router.into(), (*internal.ip()).into(), nonce, range, TIMEOUTS).await;
        (new.map_err(pcp_failure) != Err(Failure::Silent)).then_some(Self {
            router,
            internal,
            nonce: Some(nonce),
        })
    }

    /// `None` with PCP, which names it with each mapping.
    pub async fn external_ip(&self) -> Result<Option<Ipv4Addr>, Failure> {
        if self.nonce.is_some() {
            return Ok(None);
        }
        natpmp::external_address(self.router.into(), TIMEOUTS).await.map(Some).map_err(natpmp_failure)
    }

    /// With NAT-PMP the grant's IP address is unspecified.
    pub async fn map(&self, protocol: Protocol, port: u16, lease_s: u32) -> Result<Grant, Failure> {
        let (router, internal_port) = (self.router.into(), self.internal_port());
        let options = PortMappingOptions {
            external_port: NonZeroU16::new(port),
            lifetime_seconds: Some(lease_s),
            timeout_config: TIMEOUTS,
        };
        let mapping = if self.nonce.is_some() {
            let own_ip = (*self.internal.ip()).into();
            let request = pcp::BaseMapRequest::new(router, own_ip, protocol.into(), internal_port);
            pcp::port_mapping(request, self.nonce, None, options).await.map_err(pcp_failure)?
        } else {
            natpmp::port_mapping(router, protocol.into(), internal_port, options)
                .await
                .map_err(natpmp_failure)?
        };
        let ip = match mapping.mapping_type() {
            PortMappingType::Pcp { external_ip: IpAddr::V4(ip), .. } => ip,
            _ => Ipv4Addr::UNSPECIFIED,
        };
        Ok(Grant {
            external: SocketAddrV4::new(ip, mapping.external_port().get()),
            lease_s: mapping.lifetime(),
        })
    }

    pub async fn unmap(&self, protocol: Protocol) {
        let (router, protocol, internal_port) = (self.router.into(), protocol.into(), self.internal_port());
        if let Some(nonce) = self.nonce {
            let range = pcp::DropMappingRange::Single { protocol, internal_port };
            let _ = pcp::try_drop_mapping(router, (*self.internal.ip()).into(), nonce, range, TIMEOUTS).await;
        } else {
            let _ = natpmp::try_drop_mapping(router, protocol, Some(internal_port), TIMEOUTS).await;
        }
    }

    fn internal_port(&self) -> NonZeroU16 {
        NonZeroU16::new(self.internal.port()).expect("a relay that listens has a port")
    }
}

impl From<Protocol> for InternetProtocol {
    fn from(protocol: Protocol) -> Self {
        match protocol {
            Protocol::Tcp => Self::Tcp,
            Protocol::Udp => Self::Udp,
        }
    }
}

fn natpmp_failure(failure: natpmp::Failure) -> Failure {
    use natpmp::Failure::*;
    match failure {
        Socket(_) | Timeout | InvalidResponse(_) | UnsupportedVersion(_) => Failure::Silent,
        NotAuthorized => NOT_ALLOWED,
        NetworkFailure => Failure::NoPublicAddress(None),
        OutOfResources => NO_ROOM,
        UnsupportedOpcode => UNEXPLAINED,
    }
}

fn pcp_failure(failure: pcp::Failure) -> Failure {
    use pcp::Failure::*;
    match failure {
        Socket(_) | Timeout | Nonce | UnsupportedVersion(_) => Failure::Silent,
        NotAuthorized(_) => NOT_ALLOWED,
        NetworkFailure(_) | AddressMismatch => Failure::NoPublicAddress(None),
        NoResources(_) | UserExceededQuota(_) => NO_ROOM,
        CannotProvideExternal(_) => Failure::Taken,
        _ => UNEXPLAINED,
    }
}

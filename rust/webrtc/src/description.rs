//! Candidates, and the checks on what the other end says of itself.

use std::net::{IpAddr, SocketAddr};

use deltaplan_protocol::v1::AddonDescription;
use rtc_ice::candidate::{CandidateType, unmarshal_candidate};

use crate::socket::is_unicast;

pub const MAX_CANDIDATES: usize = 16;
const MAX_CANDIDATE_BYTES: usize = 256;

/// From the most to the least preferred.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Host,
    Reflexive,
    Relayed,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Candidate {
    pub kind: Kind,
    pub address: SocketAddr,
}

impl Candidate {
    /// The value of SDP's attribute, for the candidate at `index` in a description.
    pub fn to_sdp(self, index: usize) -> String {
        // Browsers blank the related address too. Nothing reads it.
        let (preference, kind) = match self.kind {
            Kind::Host => (126, "host"),
            Kind::Reflexive => (100, "srflx raddr 0.0.0.0 rport 0"),
            Kind::Relayed => (0, "relay raddr 0.0.0.0 rport 0"),
        };
        let priority = (preference << 24) + ((0xFFFF - index) << 8) + 255;
        format!(
            "candidate:{} 1 udp {priority} {} {} typ {kind}",
            index + 1,
            self.address.ip(),
            self.address.port()
        )
    }

    /// A name in place of an address, as browsers give for mDNS, is no candidate here.
    fn from_sdp(text: &str) -> Option<Self> {
        if text.len() > MAX_CANDIDATE_BYTES {
            return None;
        }
        let parsed = unmarshal_candidate(text).ok().filter(|parsed| parsed.network_type().is_udp())?;
        let kind = match parsed.candidate_type() {
            CandidateType::Host => Kind::Host,
            CandidateType::Relay => Kind::Relayed,
            _ => Kind::Reflexive,
        };
        let ip: IpAddr = parsed.address().parse().ok()?;
        Some(Self { kind, address: SocketAddr::new(ip.to_canonical(), parsed.port()) })
    }

    /// Loopback is for two games on one machine. Otherwise a peer could aim our checks at this machine's services.
    pub fn is_usable(self, allows_loopback: bool) -> bool {
        let ip = self.address.ip();
        // Such an address means nothing without its interface, which a candidate can't name.
        let needs_scope = matches!(ip, IpAddr::V6(ip) if ip.is_unicast_link_local());
        is_unicast(self.address) && !needs_scope && (allows_loopback || !ip.is_loopback())
    }
}

/// The candidates of the other end that may be checked.
pub fn candidates(description: &AddonDescription, allows_loopback: bool) -> impl Iterator<Item = Candidate> {
    let parsed =
        description.candidates.iter().take(MAX_CANDIDATES).filter_map(|text| Candidate::from_sdp(text));
    parsed.filter(move |candidate| candidate.is_usable(allows_loopback))
}

/// The lengths are RFC 8839's, but for the longest user fragment, which has to fit a datagram beside a handshake.
pub fn validate(description: &AddonDescription) -> Result<(), String> {
    if !(4..=64).contains(&description.ufrag.len()) {
        return Err("the other end's ICE user fragment is not of 4 to 64 bytes".into());
    }
    if !(22..=256).contains(&description.password.len()) {
        return Err("the other end's ICE password is not of 22 to 256 bytes".into());
    }
    if description.fingerprint.len() != 32 {
        return Err("the other end's fingerprint is not a SHA-256".into());
    }
    Ok(())
}

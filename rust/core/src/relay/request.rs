//! One message's circumstances, for whoever answers it.

use std::net::IpAddr;

use super::config::RelayConfig;
use super::origin::{ConnId, Origin};
use super::refusal::Refusal;
use super::zones::Zones;
use crate::time::Time;

pub(super) type Answer = Result<(), Refusal>;

/// A message's sender, and the relay as it is when the message arrives.
pub(super) struct Request<'a> {
    pub now: Time,
    pub id: ConnId,
    pub origin: Origin,
    pub config: &'a RelayConfig,
    pub zones: &'a mut Zones,
    /// Whether a connection's peer is surely still there.
    pub is_lively: &'a dyn Fn(ConnId) -> bool,
}

impl Request<'_> {
    pub fn expect_outside(&self) -> Answer {
        match self.zones.of(self.id) {
            Some(_) => Err(Refusal::bad_message("already in a zone: leave it first")),
            None => Ok(()),
        }
    }

    /// Where the sender could host. Only the address that it really came from counts, so that nobody can
    /// point others elsewhere.
    pub fn standby_ip(&self) -> Option<IpAddr> {
        match self.origin.ip().filter(|_| self.config.migrates)? {
            // It means nothing without an interface, and that differs on each machine.
            IpAddr::V6(ip) if ip.is_unicast_link_local() => None,
            ip => Some(ip),
        }
    }
}

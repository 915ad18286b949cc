//! What a router is asked for, and how it answers, in any of its protocols.

use std::net::{Ipv4Addr, SocketAddrV4};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Protocol {
    Tcp,
    Udp,
}

/// A mapping that a router has made.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Grant {
    /// Its port need not be the one that was asked for.
    pub external: SocketAddrV4,
    pub lease_s: u32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Failure {
    /// No answer has come in time, or one that can't be read.
    Silent,
    /// The external port is somebody else's.
    Taken,
    /// The cause is in our own words, so that no stranger's text reaches the player.
    Refused(&'static str),
    /// The router's own address, if it names one, isn't on the internet.
    NoPublicAddress(Option<Ipv4Addr>),
}

pub(super) const NOT_ALLOWED: Failure = Failure::Refused("its settings don't allow it");
pub(super) const NO_ROOM: Failure = Failure::Refused("it has no free port");
pub(super) const UNEXPLAINED: Failure = Failure::Refused("it gives no reason");

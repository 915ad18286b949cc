//! Where a pilot's game could host the zone, and which of the other pilots may know that.
//!
//! A pilot names only ports. Each IP address is one that this relay has seen the pilot at, so that nobody can point the
//! others at a third party.

use std::net::{IpAddr, SocketAddr};

use deltaplan_protocol::v1::{self, AddonReach};
use deltaplan_zone::reach::is_public;

/// Whether a public address lies in one of this machine's own networks, as on a campus or with IPv6.
pub type IsNeighbour = fn(IpAddr) -> bool;

/// No game listens below it, and a router's own pages do.
const FIRST_LAN_PORT: u16 = 1024;

#[derive(Clone, Copy, Default)]
pub(super) struct Standby {
    /// The port of the game's own relay, or 0.
    port: u16,
    /// Where the pilot's last socket came from.
    ip: Option<IpAddr>,
    /// That is this machine, or a network that it is in.
    is_near: bool,
    offer: Offer,
    /// Another public address that the pilot has shown to be theirs.
    proved_ip: Option<IpAddr>,
}

/// What a game that has asked for a port mapping says of itself. Asking is its consent to show that address.
#[derive(Clone, Copy, Default)]
struct Offer {
    public: Option<SocketAddr>,
    lan_ip: Option<IpAddr>,
}

impl Standby {
    /// A pilot whose address is unknown has no use for the port.
    pub fn new(port: u16, ip: Option<IpAddr>, is_neighbour: IsNeighbour) -> Self {
        let mut standby = Self { port: ip.map_or(0, |_| port), ..Self::default() };
        standby.handle_arrival(ip, is_neighbour);
        standby
    }

    /// From the snapshot of the last host, who has checked the public address.
    pub fn restore(seat: &v1::Seat, is_neighbour: IsNeighbour) -> Self {
        let (shown, public) =
            (seat.standby_address.parse::<SocketAddr>().ok(), seat.public_address.parse().ok());
        let port = u16::try_from(seat.standby_port).ok().filter(|port| *port != 0);
        Self {
            port: port.or(shown.map(|it| it.port())).unwrap_or(0),
            offer: Offer { public, lan_ip: None },
            proved_ip: public.map(|it| it.ip()),
            ..Self::new(0, shown.map(|it| it.ip()), is_neighbour)
        }
    }

    /// A pilot who comes over a plug-in transport has no new address, and the old one may still serve.
    pub fn handle_arrival(&mut self, ip: Option<IpAddr>, is_neighbour: IsNeighbour) {
        if let Some(ip) = ip {
            (self.ip, self.is_near) = (Some(ip), !is_public(ip) || is_neighbour(ip));
        }
    }

    /// Anything but a public address takes the offer back.
    pub fn handle_offer(&mut self, offer: &AddonReach) {
        let public = offer.public_address.parse::<SocketAddr>().ok();
        let is_private = |ip: &IpAddr| matches!(ip, IpAddr::V4(ip) if ip.is_private());
        self.offer = Offer {
            public: public.filter(|it| self.port != 0 && it.port() != 0 && is_public(it.ip())),
            lan_ip: offer.lan_ip.parse().ok().filter(|ip| is_private(ip) && self.port >= FIRST_LAN_PORT),
        };
    }

    /// A pilot who is connected over IPv6 or a VPN shows their router's address by probing from it.
    pub fn handle_probe(&mut self, from: IpAddr) {
        if from.is_ipv4() && is_public(from) {
            self.proved_ip = Some(from);
        }
    }

    /// Where this relay itself would find the game.
    pub fn direct(&self) -> Option<SocketAddr> {
        self.ip.filter(|_| self.port != 0).map(|ip| SocketAddr::new(ip, self.port))
    }

    /// Whether the pilot has ever come by a socket.
    pub fn has_address(&self) -> bool {
        self.ip.is_some()
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// The offered address, if it is to be believed. `host` is the game that runs this relay, whose router its
    /// neighbours share.
    pub fn public(&self, host: Option<&Self>) -> Option<SocketAddr> {
        let shared = host.and_then(|host| host.offer.public).filter(|_| self.is_near).map(|it| it.ip());
        self.offer.public.filter(|it| [self.ip, self.proved_ip, shared].contains(&Some(it.ip())))
    }

    /// The address at which `reader` is to look for this game, if there is one that they may know. With `is_open`
    /// there is nothing to hide between the two.
    pub fn shown_to(&self, reader: &Self, host: Option<&Self>, is_open: bool) -> Option<SocketAddr> {
        let is_reader_near = reader.is_near || (reader.ip.is_none() && !self.ip.is_some_and(is_public));
        match self.public(host) {
            _ if self.is_near && is_reader_near => self.direct(),
            // A plug-in transport may be there to hide the players from each other.
            _ if reader.ip.is_none() => None,
            // Many routers don't let their own machines in at their public address.
            Some(public) if reader.ip == Some(public.ip()) => {
                Some(self.offer.lan_ip.map_or(public, |ip| SocketAddr::new(ip, self.port)))
            }
            Some(public) => Some(public),
            None => self.direct().filter(|_| is_open),
        }
    }
}

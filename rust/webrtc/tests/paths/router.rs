//! The kinds of NAT.

use std::net::{IpAddr, SocketAddr};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Nat {
    /// One port for all destinations, open to anyone.
    FullCone,
    /// One port for all destinations, open only to those.
    PortRestricted,
    /// A port for each destination.
    Symmetric,
    /// No UDP passes.
    Blocked,
}

pub struct Router {
    pub nat: Nat,
    pub ip: IpAddr,
    next_port: u16,
    /// The inner address, the outer port and the destination.
    flows: Vec<(SocketAddr, u16, SocketAddr)>,
}

impl Router {
    pub fn new(nat: Nat, ip: IpAddr) -> Self {
        Self { nat, ip, next_port: 40_000, flows: Vec::new() }
    }

    pub fn restart(&mut self) {
        self.flows.clear();
    }

    /// The source address that the internet sees.
    pub fn pass_out(&mut self, inner: SocketAddr, to: SocketAddr) -> Option<SocketAddr> {
        if self.nat == Nat::Blocked {
            return None;
        }
        let known =
            self.flows.iter().find(|flow| flow.0 == inner && (self.nat != Nat::Symmetric || flow.2 == to));
        self.next_port += u16::from(known.is_none());
        let flow = (inner, known.map_or(self.next_port, |flow| flow.1), to);
        if !self.flows.contains(&flow) {
            self.flows.push(flow);
        }
        Some(SocketAddr::new(self.ip, flow.1))
    }

    pub fn pass_in(&self, from: SocketAddr, port: u16) -> Option<SocketAddr> {
        let flow =
            self.flows.iter().find(|flow| flow.1 == port && (self.nat == Nat::FullCone || flow.2 == from));
        flow.map(|flow| flow.0)
    }
}

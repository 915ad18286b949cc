//! A router in any of its protocols, and the search for one.

use std::net::{Ipv4Addr, SocketAddrV4};
use std::time::Duration;

use deltaplan_zone::reach::is_public;
use ipnet::Ipv4Net;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::answer::{Failure, Grant, Protocol};
use super::pmp::{Nonce, Pmp, likely_routers};
use super::ssdp;
use super::upnp::Upnp;

/// Time for three searches by multicast, and for PCP after NAT-PMP has stayed silent.
const SEARCH_TIME: Duration = Duration::from_secs(4);
/// Routers that have answered and wait to be asked. More are dropped.
const MAX_WAITING: usize = 16;

enum Language {
    Upnp(Box<Upnp>),
    Pmp(Pmp),
}

pub(super) struct Router {
    language: Language,
    /// The relay's address in the router's network.
    pub internal: SocketAddrV4,
    /// As the router has last named it, unless it does so with each mapping.
    external_ip: Option<Ipv4Addr>,
}

impl Router {
    /// Asks for the external address, which must be done before each round of mappings.
    pub async fn refresh(&mut self) -> Result<(), Failure> {
        self.external_ip = match &self.language {
            Language::Upnp(upnp) => Some(upnp.external_ip().await?),
            Language::Pmp(pmp) => pmp.external_ip().await?,
        };
        self.external_ip.map_or(Ok(()), check_public)
    }

    /// Makes or renews a mapping, at the external `port` if the router agrees.
    pub async fn map(&mut self, protocol: Protocol, port: u16, lease_s: u32) -> Result<Grant, Failure> {
        let mut grant = match &mut self.language {
            Language::Upnp(upnp) => {
                upnp.map(protocol, port, lease_s).await?;
                Grant { external: SocketAddrV4::new(Ipv4Addr::UNSPECIFIED, port), lease_s }
            }
            Language::Pmp(pmp) => pmp.map(protocol, port, lease_s).await?,
        };
        grant.external.set_ip(self.external_ip.unwrap_or(*grant.external.ip()));
        if let Err(failure) = check_public(*grant.external.ip()) {
            self.unmap(protocol, grant.external.port()).await;
            return Err(failure);
        }
        Ok(grant)
    }

    pub async fn unmap(&self, protocol: Protocol, port: u16) {
        match &self.language {
            Language::Upnp(upnp) => upnp.unmap(protocol, port).await,
            Language::Pmp(pmp) => pmp.unmap(protocol).await,
        }
    }
}

fn check_public(ip: Ipv4Addr) -> Result<(), Failure> {
    let named = Some(ip).filter(|ip| !ip.is_unspecified());
    if is_public(ip.into()) { Ok(()) } else { Err(Failure::NoPublicAddress(named)) }
}

/// A search of one network in all protocols at once. It goes on in the background until it is dropped.
pub(super) struct Search {
    found: mpsc::Receiver<Router>,
    _tasks: JoinSet<()>,
}

impl Search {
    /// `port` is the relay's.
    pub fn start(lan: Ipv4Net, port: u16, nonce: Nonce) -> Self {
        let (internal, (sender, found)) = (SocketAddrV4::new(lan.addr(), port), mpsc::channel(MAX_WAITING));
        let give = move |language| _ = sender.try_send(Router { language, internal, external_ip: None });
        let mut tasks = JoinSet::new();
        for router in likely_routers(lan) {
            let give = give.clone();
            tasks.spawn(async move {
                Pmp::find(router, internal, nonce).await.into_iter().map(Language::Pmp).for_each(give)
            });
        }
        tasks.spawn(async move {
            // Each description is fetched by itself, so that a slow device holds no other up.
            let mut fetches = JoinSet::new();
            let search = ssdp::search(lan, |location| {
                let give = give.clone();
                fetches.spawn(async move {
                    let services = Upnp::described_at(&location, internal).await;
                    services.into_iter().map(Box::new).map(Language::Upnp).for_each(give)
                });
            });
            let _ = tokio::time::timeout(SEARCH_TIME, search).await;
            while fetches.join_next().await.is_some() {}
        });
        Self { found, _tasks: tasks }
    }

    /// `None` once no more can answer.
    pub async fn next(&mut self) -> Option<Router> {
        self.found.recv().await
    }
}

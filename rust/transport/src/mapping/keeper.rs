//! Getting a lease, renewing it for as long as the relay runs, and saying in plain words how that goes.

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use deltaplan_zone::reach::{Reachability, Verdict, is_public, is_shared};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use tokio::sync::watch;

use super::answer::Failure;
use super::lease::Lease;
use super::networks::Networks;
use super::pmp::Nonce;
use super::router::Search;
use crate::config::MappingConfig;
use crate::{clock, random_seed};

/// How often the machine's networks are listed, to notice a new one. It is also the first wait after a failure, and the
/// shortest between renewals whatever a router grants.
const CHECK_S: f64 = 5.0;
/// Each router that is asked may take several seconds, so no more are in one round.
const MAX_ROUTERS: usize = 8;

pub(super) struct Keeper {
    config: MappingConfig,
    /// Its sender is dropped when the relay stops.
    stop: watch::Receiver<()>,
    /// It is kept while its router is silent, because that may only be a moment, and it must still be released.
    lease: Option<Lease>,
    /// The last external port is asked for again, so that invitations stay good.
    preferred_port: u16,
    nonce: Nonce,
    rng: StdRng,
}

impl Keeper {
    pub fn new(config: MappingConfig, stop: watch::Receiver<()>) -> Self {
        let mut rng = StdRng::from_seed(random_seed());
        Self { preferred_port: config.port, config, stop, lease: None, nonce: rng.random(), rng }
    }

    pub async fn run(mut self, report: impl Fn(Reachability)) {
        let (mut last, mut retry_s) = (None, CHECK_S);
        while self.is_running() {
            let networks = Networks::list(self.config.ip);
            let reachability = self.review(&networks).await;
            let wait_s = if let Some(lease) = reachability.lan_address.and(self.lease.as_ref()) {
                retry_s = CHECK_S;
                (f64::from(lease.lease_s()) / 2.0).max(CHECK_S)
            } else {
                let doubled = 2.0 * retry_s;
                std::mem::replace(&mut retry_s, doubled)
            };
            if last.replace(reachability.clone()).as_ref() != Some(&reachability) {
                report(reachability);
            }
            self.wait(wait_s.min(self.config.renewal_s), &networks).await;
        }
        self.release().await;
    }

    fn is_running(&self) -> bool {
        self.stop.has_changed().is_ok()
    }

    /// Ends early if the relay stops or the networks change. It goes by the clock that counts a laptop's sleep.
    async fn wait(&mut self, seconds: f64, networks: &Networks) {
        let end = clock::now() + seconds;
        loop {
            let step = Duration::from_secs_f64((end - clock::now()).clamp(0.0, CHECK_S));
            let has_stopped = tokio::time::timeout(step, self.stop.changed()).await.is_ok();
            if has_stopped || end <= clock::now() || Networks::list(self.config.ip) != *networks {
                return;
            }
        }
    }

    async fn review(&mut self, networks: &Networks) -> Reachability {
        if let Some(ip) = networks.outgoing.filter(|ip| is_public((*ip).into())) {
            self.release().await;
            return public(SocketAddr::from((ip, self.config.port)));
        }
        // In another network, the old router's address may be that of a router that has never heard of us.
        self.lease.take_if(|lease| networks.lans.iter().all(|lan| lan.addr() != *lease.internal().ip()));
        let is_on_way_out = |lease: &Lease| Some(*lease.internal().ip()) == networks.outgoing;
        let mut is_renewed = false;
        if let Some(lease) = &mut self.lease {
            match lease.renew(self.config.lease_s).await {
                Ok(()) => is_renewed = true,
                Err(Failure::Silent) => {}
                Err(Failure::Taken) => self.lease = None,
                Err(_) => self.release().await,
            }
        }
        let outcome = match &self.lease {
            Some(lease) if is_renewed && is_on_way_out(lease) => Ok(()),
            // A router on the way out would be better, if there is one by now.
            _ if is_renewed => self.search(networks, true).await.or(Ok(())),
            _ => self.search(networks, false).await,
        };
        match (outcome, &self.lease) {
            (Ok(()), Some(lease)) => mapped(lease, is_on_way_out(lease)),
            (outcome, _) => unmapped(outcome.err().unwrap_or(Failure::Silent), networks),
        }
    }

    /// The network that leads out comes first. Only the search ends when the relay stops: a request for a mapping is
    /// seen through, or we wouldn't know what to remove.
    async fn search(&mut self, networks: &Networks, only_way_out: bool) -> Result<(), Failure> {
        let lans = networks.lans.iter().filter(|lan| !only_way_out || Some(lan.addr()) == networks.outgoing);
        let searches: Vec<_> = lans.map(|lan| Search::start(*lan, self.config.port, self.nonce)).collect();
        let (mut worst, mut asked) = (Failure::Silent, 0);
        for mut search in searches {
            while asked < MAX_ROUTERS {
                let router = tokio::select! {
                    biased;
                    _ = self.stop.changed() => return Err(worst),
                    router = search.next() => router,
                };
                let Some(router) = router else { break };
                asked += 1;
                match Lease::obtain(router, self.preferred_port, self.config.lease_s, &mut self.rng).await {
                    Ok(lease) => {
                        self.adopt(lease).await;
                        return Ok(());
                    }
                    Err(failure) => worst = std::cmp::max_by_key(failure, worst, weight),
                }
            }
        }
        Err(worst)
    }

    async fn adopt(&mut self, lease: Lease) {
        let internal = lease.internal();
        self.preferred_port = lease.external().port();
        // In the same network it is most likely the same mapping, which the new lease has taken over.
        if let Some(old) = self.lease.replace(lease).filter(|old| old.internal() != internal) {
            old.release().await;
        }
    }

    async fn release(&mut self) {
        if let Some(lease) = self.lease.take() {
            lease.release().await;
        }
    }
}

/// Of several routers' failures, the player hears the one that says most.
fn weight(failure: &Failure) -> u8 {
    match failure {
        Failure::Silent => 0,
        Failure::NoPublicAddress(None) => 1,
        Failure::Taken | Failure::Refused(_) => 2,
        Failure::NoPublicAddress(Some(_)) => 3,
    }
}

fn public(address: SocketAddr) -> Reachability {
    let text = "This machine has a public address, so players on the internet can join unless a firewall stops them.";
    Reachability {
        public_address: Some(address),
        ..Reachability::without_address(Verdict::PublicAddress, text)
    }
}

fn mapped(lease: &Lease, is_on_way_out: bool) -> Reachability {
    let port = lease.external().port();
    let (verdict, rest) = match (is_on_way_out, lease.has_udp()) {
        (true, true) => (Verdict::Mapped, ", so players on the internet can join."),
        (true, false) => {
            (Verdict::Mapped, " for TCP alone, so players on the internet can join, without UDP.")
        }
        (false, _) => (
            Verdict::OtherRoute,
            ", but this machine's traffic leaves another way, as through a VPN, so players may get no answer.",
        ),
    };
    let text = format!("The router has opened port {port}{rest}");
    let (public_address, lan_address) = (Some(lease.external().into()), Some(lease.internal().into()));
    Reachability { verdict, text, public_address, lan_address }
}

fn unmapped(failure: Failure, networks: &Networks) -> Reachability {
    const SHARED: &str = "The internet provider shares one address among its customers (carrier-grade NAT), so no \
                          port can be opened.";
    let shares = |ip: Option<Ipv4Addr>| ip.is_some_and(|ip| is_shared(ip.into()));
    let (verdict, text) = match failure {
        Failure::Silent if networks.outgoing.is_none() && networks.has_public_ipv6 => {
            let text = "This machine has only IPv6. Players who have it too can join, if the router's firewall lets them.";
            return Reachability::without_address(Verdict::Ipv6Only, text);
        }
        Failure::Silent if networks.outgoing.is_none() => {
            (Verdict::NoInternet, "The game listens on no network that leads to the internet.".to_owned())
        }
        Failure::Silent if shares(networks.outgoing) => (Verdict::DoubleNat, SHARED.to_owned()),
        Failure::Silent => {
            (Verdict::NoRouter, "No router has answered. Turn on UPnP or NAT-PMP in its settings.".to_owned())
        }
        Failure::NoPublicAddress(ip) if shares(ip) => (Verdict::DoubleNat, SHARED.to_owned()),
        Failure::NoPublicAddress(Some(_)) => {
            (Verdict::DoubleNat, "The router is behind another router, which the game can't ask.".to_owned())
        }
        Failure::NoPublicAddress(None) => {
            let text = "The router has no public address. It is behind another, as with carrier-grade NAT, or offline.";
            (Verdict::DoubleNat, text.to_owned())
        }
        Failure::Taken => (Verdict::Refused, "The router has refused to open a port.".to_owned()),
        Failure::Refused(cause) => {
            (Verdict::Refused, format!("The router has refused to open a port: {cause}."))
        }
    };
    let hope = if networks.has_public_ipv6 { " Players who have IPv6 may still get through." } else { "" };
    Reachability::without_address(verdict, text + hope)
}

//! The relay that a client runs in its own game: as a zone's host, or standing by to become it.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::sync::Arc;

use deltaplan_relay::RelayEvent;
use deltaplan_zone::reach::{Reachability, Verdict};
use tokio::sync::watch;

use crate::config::{EmbeddedConfig, HostConfig, MappingConfig};
use crate::embedded::Embedded;
use crate::lan::Announcer;
use crate::mapping::Mapper;

#[derive(Default)]
pub(super) struct Hosting {
    pub config: HostConfig,
    pub server: Option<Arc<Embedded>>,
    pub announcer: Option<Announcer>,
    mapper: Option<Mapper>,
    reachability: watch::Sender<Reachability>,
}

impl Hosting {
    pub fn set_port_mapping(&mut self, maps_port: bool) {
        if std::mem::replace(&mut self.config.maps_port, maps_port) != maps_port {
            self.restart_mapper();
        }
    }

    /// Always holds the newest verdict on the relay that runs.
    pub fn watch_reachability(&self) -> watch::Receiver<Reachability> {
        self.reachability.subscribe()
    }

    pub fn start(
        &mut self,
        stands_by: bool,
        inform: impl Fn(RelayEvent) + Clone + Send + 'static,
    ) -> io::Result<SocketAddr> {
        self.stop();
        let HostConfig { ip, port, migrates, web_page, .. } = self.config.clone();
        let config =
            EmbeddedConfig { ip, port: 0, migrates, stands_by, web_page, ..EmbeddedConfig::default() };
        let preferred = EmbeddedConfig { port: if stands_by { 0 } else { port }, ..config.clone() };
        let server = match Embedded::start(preferred, inform.clone()) {
            Err(error) if matches!(error.kind(), ErrorKind::AddrInUse | ErrorKind::PermissionDenied) => {
                Embedded::start(config, inform)
            }
            outcome => outcome,
        };
        let address = self.server.insert(Arc::new(server?)).address();
        self.restart_mapper();
        Ok(address)
    }

    /// After a takeover, a player who types only this machine's address expects the usual port.
    pub fn open_usual_port(&self) {
        let HostConfig { ip, port, .. } = self.config;
        if let Some(server) = self.server.as_ref().filter(|_| port != 0) {
            // If it is taken, the standby port and the LAN list still lead here.
            let _ = server.set_second_address(Some((ip, port)));
        }
    }

    pub fn close_usual_port(&self) {
        if let Some(server) = &self.server {
            let _ = server.set_second_address(None);
        }
    }

    /// Announces the relay's zones from now on, the current ones at once.
    pub fn announce(&mut self) {
        match (&self.announcer, self.server.clone()) {
            (Some(announcer), _) => announcer.announce_now(),
            (None, Some(server)) => {
                // Each round also lets the invitations follow cables and VPNs as they come and go.
                let round = move || {
                    server.refresh_addresses();
                    server.announcements()
                };
                self.announcer = Announcer::start(self.config.audience, round).ok();
            }
            (None, None) => {}
        }
    }

    pub fn stop(&mut self) {
        self.announcer = None;
        if let Some(server) = self.server.take() {
            server.stop();
            self.restart_mapper();
        }
    }

    /// The relay's first port is mapped, which it keeps through a takeover and on which its UDP lane listens.
    fn restart_mapper(&mut self) {
        self.mapper = None;
        let reachability = self.reachability.clone();
        let report = move |new: Reachability| {
            reachability.send_if_modified(|old| std::mem::replace(old, new) != *old);
        };
        let Some(server) = self.server.as_ref().filter(|_| self.config.maps_port) else {
            return report(Reachability::default());
        };
        match Mapper::start(MappingConfig::new(self.config.ip, server.address().port()), report.clone()) {
            Ok(mapper) => self.mapper = Some(mapper),
            Err(error) => report(Reachability::without_address(
                Verdict::NotAsked,
                format!("No router is asked: {error}."),
            )),
        }
    }
}

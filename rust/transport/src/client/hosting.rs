//! The relay that a client runs in its own game: as a zone's host, or standing by to become it.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::sync::Arc;

use deltaplan_relay::RelayEvent;

use crate::config::{EmbeddedConfig, HostConfig};
use crate::embedded::Embedded;
use crate::lan::Announcer;

#[derive(Default)]
pub(super) struct Hosting {
    pub config: HostConfig,
    pub server: Option<Arc<Embedded>>,
    pub announcer: Option<Announcer>,
}

impl Hosting {
    pub fn start(
        &mut self,
        stands_by: bool,
        inform: impl Fn(RelayEvent) + Clone + Send + 'static,
    ) -> io::Result<SocketAddr> {
        self.stop();
        let HostConfig { ip, port, migrates, .. } = self.config;
        let config = EmbeddedConfig { ip, port: 0, migrates, stands_by, ..EmbeddedConfig::default() };
        let preferred = EmbeddedConfig { port: if stands_by { 0 } else { port }, ..config.clone() };
        let server = match Embedded::start(preferred, inform.clone()) {
            Err(error) if matches!(error.kind(), ErrorKind::AddrInUse | ErrorKind::PermissionDenied) => {
                Embedded::start(config, inform)
            }
            outcome => outcome,
        };
        Ok(self.server.insert(Arc::new(server?)).address())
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
        }
    }
}

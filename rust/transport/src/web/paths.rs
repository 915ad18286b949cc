//! The client's UDP paths, on the browser's own WebRTC.

use std::collections::HashMap;
use std::net::{IpAddr, SocketAddr};

use deltaplan_browser::{Channel, ChannelEvent, IceServer, Peer};
use deltaplan_link::path::{MAX_PACKET_BYTES, NAMED_HOST, PathCommand, PathEvent, PathId, Remote};
use url::Url;

/// The client closes each path that it no longer has.
#[derive(Default)]
pub(super) struct Paths {
    channels: HashMap<PathId, Channel>,
    /// What [`NAMED_HOST`] stands for.
    named_host: String,
}

impl Paths {
    pub fn set_named_host(&mut self, server: &Url) {
        server.host_str().unwrap_or_default().clone_into(&mut self.named_host);
    }

    /// The error names a path that has failed, and the reason.
    pub fn handle<Listener: Fn(PathEvent) + 'static>(
        &mut self,
        command: PathCommand,
        listener_for: impl FnOnce(PathId) -> Listener,
    ) -> Result<(), (PathId, String)> {
        match command {
            PathCommand::Open { path, remote, offer } => {
                let listener = listener_for(path);
                let channel = Channel::open(self.peer(remote), offer.as_ref(), move |event| match event {
                    ChannelEvent::Described(description) => listener(PathEvent::Described(description)),
                    ChannelEvent::Opened { is_turn } => listener(PathEvent::Opened { is_turn }),
                    ChannelEvent::Packet(packet) if packet.len() > MAX_PACKET_BYTES => {}
                    ChannelEvent::Packet(packet) => listener(PathEvent::Packet(packet)),
                    ChannelEvent::Failed(reason) => listener(PathEvent::Closed(reason)),
                });
                self.channels.insert(path, channel.map_err(|reason| (path, reason))?);
            }
            PathCommand::Answer { path, answer } => {
                let outcome = self.channels.get(&path).map_or(Ok(()), |channel| channel.answer(&answer));
                outcome.map_err(|reason| (path, reason))?;
            }
            PathCommand::Send { path, packet } => {
                self.channels.get(&path).iter().for_each(|it| it.send(&packet))
            }
            PathCommand::Close { path } => drop(self.channels.remove(&path)),
        }
        Ok(())
    }

    fn peer(&self, remote: Remote) -> Peer {
        match remote {
            Remote::Server(addresses) => {
                Peer::Server(addresses.into_iter().map(|it| self.place(it)).collect())
            }
            Remote::Peer { stun, turn } => {
                let stun =
                    stun.into_iter().map(|address| IceServer { place: self.place(address), login: None });
                let turn = turn.and_then(|turn| {
                    let place = self.place(turn.address.parse().ok()?);
                    Some(IceServer { place, login: Some((turn.username, turn.password)) })
                });
                Peer::Game(stun.chain(turn).collect())
            }
            Remote::Client => unreachable!("a page runs no relay"),
        }
    }

    fn place(&self, address: SocketAddr) -> (String, u16) {
        let host = match address.ip() {
            NAMED_HOST => self.named_host.clone(),
            IpAddr::V4(ip) => ip.to_string(),
            IpAddr::V6(ip) => format!("[{ip}]"),
        };
        (host, address.port())
    }
}

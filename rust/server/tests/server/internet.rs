//! A server on a test internet, and native games in its homes, for other people's WebRTC, STUN and TURN to judge.

use std::net::{SocketAddr, TcpStream, UdpSocket};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail, ensure};
use deltaplan_link::path::{PathCommand, PathEvent, PathId, Remote};
use deltaplan_protocol::v1::{AddonDescription, AddonSignal, AddonTurn};
use deltaplan_testkit::nat::Internet;
use deltaplan_testkit::{Cable, Host, sockets};
use deltaplan_webrtc::Endpoint;
use serde_json::json;
use socket2::{Domain, Type};

use crate::harness::{Client, SERVER, Server, TIMEOUT};

pub struct PublicServer {
    /// Both its TCP and its UDP port.
    pub address: SocketAddr,
    _process: Server,
    _host: Host,
}

impl PublicServer {
    pub fn start(internet: &Internet, prepare: impl FnOnce(&mut Command) -> &mut Command) -> Result<Self> {
        let (host, cable) = internet.public_host()?;
        let mut command = host.command(SERVER);
        prepare(&mut command);
        let address = SocketAddr::new(cable.address.parse()?, 8080);
        Ok(Self { address, _process: Server::spawn(command)?, _host: host })
    }

    pub fn pilot_on(&self, host: &Host) -> Result<Client> {
        let socket = sockets::open(host, Domain::IPV4, Type::STREAM)?;
        socket.connect(&self.address.into())?;
        socket.set_read_timeout(Some(TIMEOUT))?;
        let upgraded = tungstenite::client(format!("ws://{}/v1/ws", self.address), TcpStream::from(socket));
        let client = Client { socket: upgraded.map_err(|error| anyhow!("{error}"))?.0, id: String::new() };
        client.greet(json!({"name": "Pilot", "addonFeatures": ["paths"]}))
    }
}

/// An endpoint on a real socket, and a WebSocket for its signals.
pub struct Player {
    pub pilot: Client,
    stun: SocketAddr,
    socket: UdpSocket,
    endpoint: Endpoint,
    started: Instant,
}

impl Player {
    pub fn new(server: &PublicServer, host: &Host, cable: &Cable) -> Result<Self> {
        let socket = sockets::udp(host, "0.0.0.0:0")?;
        socket.set_read_timeout(Some(Duration::from_millis(5)))?;
        let mut endpoint = Endpoint::new(false).map_err(anyhow::Error::msg)?;
        endpoint
            .set_local_addresses(vec![SocketAddr::new(cable.address.parse()?, socket.local_addr()?.port())]);
        Ok(Self {
            pilot: server.pilot_on(host)?,
            stun: server.address,
            socket,
            endpoint,
            started: Instant::now(),
        })
    }

    pub fn signal(&mut self, to: &str, attempt: u32, description: Option<AddonDescription>) -> Result<()> {
        let signal = AddonSignal { peer_id: to.to_owned(), attempt, description, turn: None };
        self.pilot.send("addonSignal", serde_json::to_value(signal)?)
    }

    pub fn next_signal(&mut self) -> Result<AddonSignal> {
        Ok(serde_json::from_value(self.pilot.skip_to("addonSignal")?)?)
    }

    /// Opens a path to a peer, and returns this end's description.
    pub fn open(
        &mut self,
        path: PathId,
        offer: Option<AddonDescription>,
        turn: Option<AddonTurn>,
    ) -> Result<AddonDescription> {
        let open = PathCommand::Open { path, remote: Remote::Peer { stun: vec![self.stun], turn }, offer };
        self.command(open.clone());
        loop {
            let Some(PathEvent::Described(description)) = self.poll(path)? else { continue };
            if description.candidates.iter().any(|candidate| candidate.contains("typ srflx")) {
                return Ok(description);
            }
            // On a busy machine gathering may end before the server answers.
            self.command(PathCommand::Close { path });
            self.command(open.clone());
        }
    }

    pub fn command(&mut self, command: PathCommand) {
        self.endpoint.handle_command(self.now(), command);
    }

    /// Runs the endpoint for a moment, and returns that path's next event. Its end is an error.
    pub fn poll(&mut self, path: PathId) -> Result<Option<PathEvent>> {
        ensure!(self.started.elapsed() < 8 * TIMEOUT, "path {path} gets nowhere");
        let mut buffer = [0; 2048];
        if let Ok((size, from)) = self.socket.recv_from(&mut buffer) {
            self.endpoint.handle_datagram(self.now(), from, None, &buffer[..size], |_| false);
        }
        self.endpoint.handle_timeout(self.now());
        while let Some(datagram) = self.endpoint.poll_transmit() {
            // There is no route to some candidates.
            let _ = self.socket.send_to(&datagram.bytes, datagram.to);
        }
        match self.endpoint.poll_event() {
            Some((other, _)) if other != path => Ok(None),
            Some((_, PathEvent::Closed(reason))) => bail!("path {path} has closed: {reason}"),
            event => Ok(event.map(|(_, event)| event)),
        }
    }

    fn now(&self) -> f64 {
        self.started.elapsed().as_secs_f64()
    }
}

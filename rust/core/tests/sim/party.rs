//! What games do on the network: connect, create, join and fly.

use std::net::SocketAddr;

use deltaplan_core::address::{Address, url_of};
use deltaplan_core::client::{Identity, ZoneRequest};
use deltaplan_core::flight::{PilotEvent, Sample};
use deltaplan_core::zone::ZoneSettings;
use deltaplan_protocol::v1::PilotPhase;
use deltaplan_protocol::{Contract, PilotState, Pose};
use glam::Vec3;
use serde_json::Value;

use crate::machine::Machine;
use crate::net::{Net, PORT};

pub const FRAME_S: f64 = 1.0 / 60.0;

pub fn state(pos: Vec3, vel: Vec3, phase: PilotPhase) -> PilotState {
    let (name, wing) = ("Bot".to_owned(), "sport".to_owned());
    let mut state = PilotState { name, wing, phase: phase.into(), ..PilotState::default() };
    state.set_pose(Pose { pos, vel, ..Pose::default() });
    state
}

impl Net {
    /// Where others reach the relay of that machine.
    pub fn address_of(&self, server: usize) -> SocketAddr {
        let machine = &self.machines[server];
        (machine.ip, machine.relay.as_ref().map_or(PORT, |(_, port)| *port)).into()
    }

    pub fn connect(&mut self, game: usize, address: SocketAddr, request: Option<ZoneRequest>) {
        self.with(game, |client, now| {
            request.into_iter().for_each(|request| client.enter_zone(now, request));
            let identity = Identity::new(&format!("Pilot {game}"), "1");
            client.connect(now, Ok(Address::WebSocket(url_of(address))), identity);
        });
    }

    /// A new game in a new zone, on `server` or else on a relay of its own.
    pub fn create(&mut self, server: Option<usize>, zone: Value) -> usize {
        let game = self.add_game();
        self.create_with(game, server, zone);
        game
    }

    pub fn create_with(&mut self, game: usize, server: Option<usize>, zone: Value) {
        let address = server.map(|server| self.address_of(server)).unwrap_or_else(|| {
            let address = self.machines[game].start_relay(Machine::embedded_config(), PORT, &mut self.rng);
            self.with(game, |client, now| client.handle_own_server(now, Some(address)));
            address
        });
        self.connect(game, address, Some(ZoneRequest::Create((&zone).into())));
        self.run_until(|net| net.machines[game].view.is_inside());
    }

    /// A new game in the zone of `friend`, whose server is `server`.
    pub fn join(&mut self, friend: usize, server: usize) -> usize {
        let game = self.add_game();
        self.join_with(game, friend, server);
        game
    }

    pub fn join_with(&mut self, game: usize, friend: usize, server: usize) {
        let code = self.machines[friend].view.code.clone();
        self.connect(game, self.address_of(server), Some(ZoneRequest::Join(code)));
        self.run_until(|net| net.machines[game].view.is_inside());
    }

    /// `count` games in one zone, on `server` or else hosted by the first.
    pub fn party<const COUNT: usize>(&mut self, server: Option<usize>, zone: Value) -> [usize; COUNT] {
        let first = self.create(server, zone);
        let games =
            std::array::from_fn(
                |index| if index == 0 { first } else { self.join(first, server.unwrap_or(first)) },
            );
        self.run(1.0);
        games
    }

    pub fn configure(&mut self, game: usize, settings: ZoneSettings) {
        self.with(game, |client, now| client.configure_zone(now, settings));
    }

    pub fn zone_time(&self, game: usize) -> f64 {
        let machine = &self.machines[game];
        machine.client.as_ref().expect("the game runs").zone_time(machine.local(self.now))
    }

    pub fn fly(&mut self, game: usize, state: PilotState) {
        self.with(game, |client, now| client.set_local_state(now, Some(state)));
    }

    pub fn fly_bot(&mut self, game: usize, id: &str, state: PilotState) {
        assert_eq!(self.with(game, |client, now| client.set_bot_state(now, id, state)), Ok(true));
    }

    /// Sends a message as a game's own script would.
    pub fn send(&mut self, game: usize, message: Value) {
        let envelope =
            deltaplan_protocol::json::decode(Contract::built_in(), &message.to_string()).unwrap().unwrap();
        let (link, encoding) = self.machines[game].link;
        let encoded = encoding.encode(Contract::built_in(), &envelope).unwrap();
        assert!(
            self.with(game, |client, now| client.send(now, link, &envelope, encoded)),
            "the game is offline"
        );
    }

    pub fn pilot_events(&mut self, game: usize) -> Vec<PilotEvent> {
        self.with(game, |client, now| client.poll_pilot_events(now)).unwrap_or_default()
    }

    /// How `game` shows that pilot in a frame drawn now.
    pub fn sample(&mut self, game: usize, id: &str) -> Option<Sample> {
        self.pilot_events(game);
        self.with(game, |client, now| {
            client.tracks().get(id).map(|track| track.sample(client.zone_time(now)))
        })
    }
}

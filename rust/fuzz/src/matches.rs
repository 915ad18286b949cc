//! The match layer: what a player may send, what a false authority may send, and replay files.

#[allow(dead_code, reason = "the simulation's tests use the rest")]
#[path = "../../sim/tests/sim/matches/bank.rs"]
mod bank;

use deltaplan_link::Endpoint;
use deltaplan_link::roster::{Member, ZoneView};
use deltaplan_link::streams::{Input, Sender};
use deltaplan_matches::value::Value;
use deltaplan_matches::{Library, Matches, Report, verify_replay};
use deltaplan_protocol::matches::packet::Body;
use deltaplan_protocol::matches::{Command, Hello, Packet, Phase, Readiness, Status};
use deltaplan_protocol::v1::Peer;
use prost::Message;

const COMMANDS: [&str; 8] = ["buy", "claim", "tag", "crash", "lend", "cheer", "end", "repay"];
const IDS: [&str; 3] = ["1", "2", "3"];
const CHEAT_NONCE: u32 = 7;

fn rules() -> deltaplan_matches::Rulebook {
    bank::bank(&[("time_limit_s", 60), ("tick_rate", 5)], 100)
}

/// The bytes are played as a file, and as a journal behind a sound head and checksum.
pub fn replay(bytes: &[u8]) {
    let mut library = Library::default();
    library.add(rules()).unwrap();
    let file = [b"DPREPLAY\x01\0\0\0", bytes, &xxhash_rust::xxh3::xxh3_64(bytes).to_le_bytes()].concat();
    for file in [bytes, &file] {
        let outcome = || verify_replay(&library, file).map(|verified| verified.hash);
        assert_eq!(outcome(), outcome());
        assert!(outcome().err().is_none_or(|error| error.to_string().len() < 4096));
    }
}

/// Two honest games, and in the third seat whoever writes the input.
struct Zone {
    games: [Matches; 2],
    /// The index of the leader. Whoever is before it is gone.
    leader: usize,
    now: f64,
    /// As the second game has it.
    status: Status,
    second_nonce: u32,
}

impl Zone {
    fn new() -> Self {
        let games = [1, 2].map(|seed| Matches::new([seed; 32]));
        let mut zone = Self { games, leader: 0, now: 0.0, status: Status::default(), second_nonce: 0 };
        for game in &mut zone.games {
            game.add_rules(rules()).unwrap();
            game.set_ready(true);
        }
        zone.set_leader(0);
        zone.games[0].open(0.0, "bank", &Value::dictionary([])).unwrap();
        zone.attach();
        (0..6).for_each(|_| zone.frame(0.1));
        assert_eq!((zone.status.phase(), zone.status.players.len()), (Phase::Running, 3));
        zone
    }

    fn set_leader(&mut self, leader: usize) {
        let member = |index: usize| {
            Member::new(Peer { id: IDS[index].to_owned(), ..Peer::default() }, index < leader, false)
        };
        for (game, my_id) in self.games.iter_mut().zip(IDS).skip(leader) {
            let (code, my_id, leader_id) = ("4721".to_owned(), my_id.to_owned(), IDS[leader].to_owned());
            let view = ZoneView {
                code,
                my_id,
                leader_id,
                members: (0..3).map(member).collect(),
                ..ZoneView::default()
            };
            game.handle_input(self.now, Input::Zone(Box::new(view)));
        }
        self.leader = leader;
    }

    fn attach(&mut self) {
        let rules = [("bank".to_owned(), "1".to_owned())].into();
        self.say(2, self.leader, CHEAT_NONCE, Some(Body::Hello(Hello { rules, ..Hello::default() })));
        self.say(
            2,
            self.leader,
            CHEAT_NONCE,
            Some(Body::Readiness(Readiness { is_ready: true, is_loaded: true, ..Readiness::default() })),
        );
    }

    fn say(&mut self, from: usize, to: usize, nonce: u32, body: Option<Body>) {
        self.pass(
            from,
            to,
            Packet { version: deltaplan_matches::packet::VERSION, nonce, body }.encode_to_vec(),
        );
    }

    fn pass(&mut self, from: usize, to: usize, data: Vec<u8>) {
        self.games[to].handle_input(
            self.now,
            Input::Message { from: Endpoint::pilot(IDS[from]), name: String::new(), data },
        );
    }

    fn frame(&mut self, seconds: f64) {
        self.now += seconds;
        for (from, own_id) in IDS.into_iter().enumerate().take(2).skip(self.leader) {
            let (mut packets, mut echoes) = (Vec::new(), Vec::new());
            self.games[from].update(self.now);
            for (to, packet) in self.games[from].unsent().filter(|(to, _)| to.to_wire() != IDS[2]) {
                if to.to_wire() == own_id { &mut echoes } else { &mut packets }.push(packet.clone());
            }
            self.games[from].flush(self.now, &mut Sender::default());
            echoes.into_iter().for_each(|packet| self.pass(from, from, packet));
            for packet in packets.into_iter().filter(|_| self.leader == 0).collect::<Vec<_>>() {
                if let (1, Ok(Packet { nonce, body: Some(Body::Hello(_)), .. })) =
                    (from, Packet::decode(&packet[..]))
                {
                    self.second_nonce = nonce;
                }
                self.pass(from, 1 - from, packet);
            }
            while let Some(report) = self.games[from].poll_report() {
                if let (1, Report::Changed(shown)) = (from, report) {
                    self.status = (*shown.status).clone();
                }
            }
        }
    }
}

/// The input is steps, each a kind, a length and that many bytes. Nothing panics. Unless the authority itself has
/// lied, the match can still be ended, and its replay gives the same hashes and a purse that was never overdrawn.
pub fn packets(mut bytes: &[u8]) {
    let (mut zone, mut has_lied, mut sequence) = (Zone::new(), false, 0);
    while let Some((&[kind, length], rest)) = bytes.split_first_chunk().filter(|_| sequence < 200) {
        let payload;
        (payload, bytes) = rest.split_at(usize::from(length).min(rest.len()));
        let (body, detail) = (Packet::decode(payload).unwrap_or_default().body, usize::from(kind / 8));
        sequence += 1;
        match kind % 8 {
            0 | 1 => {
                let (Status { match_id, epoch, .. }, id) =
                    (zone.status.clone(), sequence - u64::from(kind % 8));
                let (name, arguments) = (COMMANDS[detail % 8].to_owned(), payload.to_vec());
                let command =
                    Command { match_id, epoch, id, sequence: id, name, arguments, ..Command::default() };
                zone.say(2, zone.leader, CHEAT_NONCE, Some(Body::Command(command)));
            }
            2 => zone.say(2, (detail % 2).max(zone.leader), CHEAT_NONCE + detail as u32 / 2, body),
            3 => zone.pass(2, zone.leader, payload.to_vec()),
            4 => {
                zone.say(0, 1, zone.second_nonce, body);
                has_lied = true;
            }
            5 => zone.set_leader(1),
            6 => zone.attach(),
            _ => zone.frame(detail as f64 / 8.0),
        }
    }
    (0..8).for_each(|_| zone.frame(1.0));
    if !has_lied {
        let leader = zone.leader;
        _ = zone.games[leader].abort(zone.now);
        (0..8).for_each(|_| zone.frame(20.0));
        let file = zone.games[leader].replay(zone.now).unwrap().expect("the leader has the journal");
        assert!(bank::int(&verify_replay(zone.games[leader].library(), &file).unwrap().state, "purse") >= 0);
    }
}

//! A player who speaks the wire by hand.

use deltaplan_link::Recipient;
use deltaplan_matches::STREAM;
use deltaplan_matches::value::{Value, diff};
use deltaplan_protocol::matches::packet::Body;
use deltaplan_protocol::matches::{
    Beacon, Chunk, Command, CommitPoint, Ending, Fetch, Hello, Packet, Phase, Status, View,
};
use prost::Message;

use super::bank::{int, ints};
use super::table::Table;

fn packets<'a>(parts: impl IntoIterator<Item = &'a Vec<u8>>) -> Vec<Packet> {
    parts.into_iter().filter_map(|part| Packet::decode(&part[..]).ok()).collect()
}

impl Table {
    fn nonce(&self, game: usize) -> u32 {
        let beacons = packets(self.gamers[&game].heard.iter().map(|(_, part)| part));
        let Some(Body::Beacon(beacon)) =
            beacons.into_iter().filter_map(|it| it.body).rfind(|it| matches!(it, Body::Beacon(_)))
        else {
            panic!("no beacon")
        };
        beacon.nonces[self.gamers[&game].shown.status.slot.unwrap() as usize]
    }

    pub fn speak(&mut self, game: usize, to_id: &str, nonce: u32, body: Body) {
        let (to, data) = (
            Recipient::from_wire(to_id),
            Packet { version: deltaplan_matches::packet::VERSION, nonce, body: Some(body) }.encode_to_vec(),
        );
        self.net.with(game, |client, _| client.streams().send(STREAM, &to, String::new(), data)).unwrap();
    }

    fn forge(&self, game: usize, sequence: u64, name: &str, number: i64) -> Command {
        let Status { match_id, epoch, .. } = (*self.gamers[&game].shown.status).clone();
        let (name, arguments) = (name.to_owned(), ints([number]).to_bytes());
        Command { match_id, epoch, id: 1000 + sequence, sequence, name, arguments, ..Command::default() }
    }

    /// All that the game has heard since the last call.
    fn take_bodies(&mut self, game: usize) -> Vec<Body> {
        let heard = std::mem::take(&mut self.gamer(game).heard);
        packets(heard.iter().map(|(_, part)| part)).into_iter().filter_map(|it| it.body).collect()
    }
}

#[test]
fn a_repeat_gets_its_first_answer_even_from_the_next_authority() {
    let (mut table, [leader, second, game]) = Table::playing(1, true, &[]);
    let mut answers = Vec::new();
    for to_id in ["1", "1", "2"] {
        if to_id == "2" {
            table.kill(leader);
        }
        table.run(5.0);
        let nonce = packets(&table.gamers[&game].sent).last().unwrap().nonce;
        table.speak(game, to_id, nonce, Body::Command(table.forge(game, 1, "buy", 10)));
        table.run(0.5);
        answers.extend(table.take_bodies(game).into_iter().filter(|it| matches!(it, Body::Answer(_))));
    }
    assert!(answers.len() == 3 && answers.iter().all(|it| *it == answers[0]), "{answers:?}");
    assert_eq!(int(&table.gamer(second).shown.view, "purse"), 90);
}

#[test]
fn a_command_counts_for_its_sender_and_for_this_epoch_alone() {
    let (mut table, [leader, victim, cheat]) = Table::playing(1, true, &[]);
    let (own, stolen) = (table.nonce(cheat), table.nonce(victim));
    table.speak(cheat, "1", stolen, Body::Command(table.forge(cheat, 1, "claim", 0)));
    table.speak(cheat, "1", own, Body::Command(Command { epoch: 2, ..table.forge(cheat, 2, "claim", 1) }));
    table.speak(
        cheat,
        "1",
        own,
        Body::Command(Command { arguments: ints([1, 2]).to_bytes(), ..table.forge(cheat, 3, "claim", 0) }),
    );
    table.speak(cheat, "1", own, Body::Command(table.forge(cheat, 4, "claim", 3)));
    // A key's hash is public, and is no key.
    let (key, rules) = (
        table.gamer(cheat).shown.status.players[1].key_hash.clone(),
        [("bank".to_owned(), "1".to_owned())].into(),
    );
    table.speak(cheat, "1", stolen, Body::Hello(Hello { key, rules, ..Hello::default() }));
    table.speak(cheat, "1", stolen, Body::Command(table.forge(cheat, 5, "claim", 4)));
    table.run(3.0);
    assert_eq!(table.gamer(leader).list("cells"), [-1, -1, -1, 2, 2, -1, -1, -1, -1]);
    assert!(table.gamer(victim).phases.is_empty());
}

#[test]
fn a_player_can_pose_neither_as_the_authority_nor_as_a_backup() {
    let (mut table, [leader, backup, cheat]) = Table::playing(1, true, &[]);
    let status = (*table.gamer(cheat).shown.status).clone();
    let ending = Ending {
        match_id: status.match_id.clone(),
        seed: vec![0; 32],
        phase: Phase::Finished.into(),
        result: Vec::new(),
    };
    let ended = Status { phase: ending.phase, endings: vec![ending], epoch: 9, ..status };
    let view = Value::dictionary([("purse", Value::Int(0))]);
    let commit_point = Some(CommitPoint { epoch: 9, term: 1, offset: 1 << 20, seal: 1 });
    for (to_id, game) in [("1", leader), ("2", backup)] {
        let nonce = table.nonce(if game == leader { cheat } else { game });
        for body in [
            Body::View(View {
                tick: 1,
                revision: 1,
                patch: diff(&Value::Nil, &view),
                hash: view.hash(),
                number: u64::MAX,
                ..View::default()
            }),
            Body::Status(ended.clone()),
            Body::Beacon(Beacon::default()),
            Body::Chunk(Chunk { offset: 0, data: vec![1], rank: commit_point, is_restart: true }),
            Body::Fetch(Fetch { offset: 0, digest: Some(0), until: None }),
            Body::Hello(Hello {
                status: Some(Status { number: 5, saved: commit_point, ..ended.clone() }),
                copy: commit_point,
                seed: vec![0; 32],
                ..Hello::default()
            }),
        ] {
            table.speak(cheat, to_id, nonce, body);
        }
    }
    table.run(3.0);
    for game in [leader, backup] {
        let gamer = table.gamer(game);
        assert!(
            gamer.phases.is_empty() && gamer.results.is_empty() && int(&gamer.shown.view, "purse") == 100
        );
    }
    let holds = |table: &Table, reader: usize, owner: usize| {
        let secret = Value::Int(table.gamers[&owner].list("secrets")[0]).to_bytes();
        table.gamers[&reader].heard.iter().any(|(_, part)| part.windows(secret.len()).any(|it| it == secret))
    };
    assert!(holds(&table, cheat, cheat) && !holds(&table, cheat, leader) && !holds(&table, cheat, backup));
    assert!(!table.take_bodies(cheat).iter().any(|body| matches!(body, Body::Chunk(_))));
}

#[test]
fn false_reports_do_not_stop_a_takeover() {
    let (mut table, [leader, backup, honest, cheat]) = Table::playing(1, true, &[]);
    table.save(honest, "tag", &[1]);
    let commit_point = Some(CommitPoint { epoch: u32::MAX, term: 1, offset: 1 << 20, seal: 1 });
    let status = (*table.gamers.remove(&cheat).unwrap().shown.status).clone();
    table.kill(leader);
    for round in 0..60 {
        let status = Status {
            number: 1 + round % 2,
            epoch: u32::MAX,
            saved: commit_point,
            phase: Phase::Finished.into(),
            ..status.clone()
        };
        table.speak(
            cheat,
            "2",
            7 + round,
            Body::Hello(Hello {
                status: Some(status),
                copy: commit_point,
                seed: vec![0; 32],
                ..Hello::default()
            }),
        );
        table.run(0.1);
    }
    assert!(table.are_all(Phase::Running), "{}", table.story());
    assert_eq!((table.gamer(backup).list("tags"), table.gamer(honest).shown.status.epoch), (vec![1], 2));
}

#[test]
fn a_flood_is_cut_to_the_rate_and_others_are_still_answered() {
    let (mut table, [leader, honest, cheat]) = Table::playing(1, true, &[]);
    let nonce = table.nonce(cheat);
    for round in 0..300 {
        for index in 0..10 {
            table.speak(
                cheat,
                "1",
                nonce,
                Body::Command(table.forge(cheat, 1 + 10 * round + index, "tag", 0)),
            );
        }
        let id = table.send(honest, "buy", &[0]);
        assert!(table.run_until(|table| table.gamers[&honest].answers.contains_key(&id)) < 0.2);
    }
    let accepted = table.gamer(leader).list("tags").len();
    assert!((100..1700).contains(&accepted), "{accepted} of 3000");
}

#[test]
fn a_player_who_asks_for_the_journal_without_end_gets_it_at_a_players_rate() {
    let (mut table, [leader, _, cheat]) = Table::playing(1, false, &[]);
    for _ in 0..20 {
        table.send(leader, "pad", &[2000]);
        table.run(0.1);
    }
    table.send(leader, "end", &[]);
    table.run(3.0);
    table.net.machines[cheat].down.bytes = 0;
    for _ in 0..100 {
        (0..100).for_each(|_| table.speak(cheat, "1", 7, Body::Fetch(Fetch::default())));
        table.run(0.1);
    }
    let bytes = table.net.machines[cheat].down.bytes;
    assert!((1_000_000..1_900_000).contains(&bytes), "{bytes}");
}

//! Computer players, choices, latecomers and rematches.

use deltaplan_matches::value::Value;
use deltaplan_matches::verify_replay;
use deltaplan_protocol::matches::{Phase, Seat};

use super::bank::int;
use super::runners::{floats, runners};
use super::table::Table;

impl Table {
    fn seats<T>(&self, game: usize, read: impl Fn(&Seat) -> T) -> Vec<T> {
        self.gamers[&game].shown.status.players.iter().map(read).collect()
    }

    fn start(&mut self, leader: usize, is_on_worker: bool, players: &[usize]) {
        self.open_at(leader, is_on_worker);
        self.run_until(|table| table.are_all(Phase::Lobby));
        players.iter().for_each(|game| self.gamer(*game).matches.set_ready(true));
        self.run(1.0);
        _ = self.gamer(leader).matches.start_now();
        self.run_until(|table| table.are_all(Phase::Running));
    }

    fn end(&mut self, game: usize) {
        self.send(game, "end", &[]);
        self.run_until(|table| table.are_all(Phase::Finished));
    }
}

#[test]
fn the_leader_alone_adds_computers_and_starts_without_those_who_are_not_ready() {
    for workers in [0, 1] {
        let rules = runners(&[("min_players", 4), ("max_players", 5)]);
        let (mut table, [leader, guest, idler]) = Table::with_rules(1, rules, workers);
        table.gamer(guest).matches.configure(false, false, 7);
        table.open_at(leader, workers > 0);
        table.run(1.0);
        assert_eq!(table.gamer(guest).matches.start_now().unwrap_err().code, "NOT_LEADER");
        assert_eq!(table.gamer(guest).matches.set_choice("green").unwrap_err().code, "BAD_VALUE");
        table.gamer(guest).matches.set_choice("blue").unwrap();
        table.gamer(guest).matches.set_ready(true);
        table.gamer(leader).matches.start_now().unwrap();
        table.run(2.0);
        assert!(table.are_all(Phase::Lobby));
        assert_eq!(table.seats(idler, |seat| seat.choice.clone()), ["", "blue", ""]);

        table.gamer(leader).matches.configure(false, false, 9);
        assert!(table.run_until(|table| table.are_all(Phase::Running)) < 1.0);
        assert_eq!(table.seats(idler, |seat| seat.is_computer), [false, false, true, true, true]);
        table.run(1.0);
        table.end(guest);
        let places = floats(&table.gamers[&idler].shown.view, "places");
        assert!(places[..2] == [0.0; 2] && places[2..].iter().all(|place| *place < -20.0), "{places:?}");
        assert_eq!(table.gamers[&idler].results[0].get("places").and_then(Value::as_array).unwrap().len(), 5);
    }
}

#[test]
fn a_computer_stands_in_until_the_player_is_back_and_all_see_the_deadline() {
    let (mut table, [leader, other, guest]) = Table::with_rules(2, runners(&[("away_timeout_s", 40)]), 0);
    table.start(leader, false, &[leader, other, guest]);
    let time_left = |table: &mut Table| table.with(other, |matches, now| matches.away_time_left(now, 2));
    assert_eq!(time_left(&mut table), None);
    let (token, _) = table.kill(guest);
    table.run(10.0);
    assert!(time_left(&mut table).is_some_and(|seconds| (29.5..31.0).contains(&seconds)));
    table.restart(guest, token);
    table.run_until(|table| table.are_all(Phase::Running));
    table.run(0.5);
    let place = floats(&table.gamers[&other].shown.view, "places")[2];
    table.run(1.0);
    assert!(place < -250.0 && floats(&table.gamers[&other].shown.view, "places")[2] == place, "{place}");
    assert_eq!(time_left(&mut table), None);
}

#[test]
fn computers_alone_keep_no_match_going() {
    let (mut table, [leader, guest]) = Table::with_rules(3, runners(&[("away_timeout_s", 5)]), 1);
    table.gamer(leader).matches.configure(false, false, 3);
    table.gamer(leader).matches.set_watching(true);
    table.start(leader, true, &[guest]);
    table.kill(guest);
    assert!(table.run_until(|table| table.are_all(Phase::Aborted)) < 7.0);
    assert_eq!(table.gamers[&leader].outcomes(), ["abandoned"]);
}

#[test]
fn latecomers_get_a_new_slot_and_then_a_computers_and_keep_them_through_a_takeover() {
    for workers in [0, 1] {
        let (mut table, [leader, guest]) = Table::with_rules(4, runners(&[("max_players", 4)]), workers);
        table.gamer(leader).matches.configure(false, false, 1);
        table.start(leader, workers > 0, &[leader, guest]);
        let late: [usize; 3] = std::array::from_fn(|_| {
            let game = table.join();
            table.gamer(game).matches.set_ready(true);
            table.run(3.0);
            game
        });
        let slots = |table: &Table| late.map(|game| table.gamers[&game].shown.status.slot);
        assert_eq!(slots(&table), [Some(3), Some(2), None]);
        table.save(late[0], "leap", &[5]);
        table.kill(leader);
        table.run(3.0);
        assert_eq!(slots(&table), [Some(3), Some(2), None]);
        table.end(late[1]);
        let file = table.replay(guest);
        let verified = verify_replay(table.gamers[&guest].matches.library(), &file).unwrap();
        assert_eq!(super::bank::list(&verified.state, "jumps"), [0, 0, 0, 5]);
        if workers > 0 {
            assert_eq!(table.backend().database.results[0].players.len(), 4);
        }
    }
}

#[test]
fn a_rematch_knows_the_last_result_and_who_had_which_slot() {
    for workers in [0, 1] {
        let (mut table, [leader, second, third]) = Table::with_rules(5, runners(&[]), workers);
        table.start(leader, workers > 0, &[leader, third]);
        table.end(third);
        table.open_at(leader, workers > 0);
        table.run_until(|table| table.are_all(Phase::Lobby));
        table.with(leader, |matches, now| matches.abort(now)).unwrap();
        table.run_until(|table| table.are_all(Phase::Aborted));
        table.start(leader, workers > 0, &[leader, second, third]);
        assert_eq!(table.seats(second, |seat| seat.last_slot), [Some(0), None, Some(1)]);
        table.end(second);
        let file = table.replay(third);
        assert_eq!(
            int(&verify_replay(table.gamers[&third].matches.library(), &file).unwrap().result, "round"),
            2
        );
    }
}

#[test]
fn a_match_with_a_computer_is_not_ranked_and_one_with_tickets_takes_no_latecomer() {
    let (mut table, [leader, guest]) = Table::with_rules(6, runners(&[]), 1);
    table.show_ticket(leader, "1", "ann");
    table.show_ticket(guest, "2", "bob");
    table.gamer(leader).matches.configure(false, false, 1);
    table.with(leader, |it, now| it.open_on_worker(now, "bank", &Value::dictionary([]), true)).unwrap();
    table.run(2.0);
    table.gamer(leader).matches.start_now().unwrap();
    table.run_until(|table| table.are_all(Phase::Running));
    table.gamer(guest).matches.set_ready(true);
    table.run(2.0);
    assert_eq!(table.gamers[&guest].shown.status.slot, None);
    table.end(leader);
    assert_eq!(table.backend().database.results[0].unranked_reason, "computers");

    table.open_at(leader, true);
    table.run_until(|table| table.are_all(Phase::Lobby));
    assert_eq!(table.gamers[&guest].shown.status.last_match, None);
}

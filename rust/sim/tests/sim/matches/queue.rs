//! Searches for a match. Their calls go straight to the dispatcher, and the games then enter real zones.

use std::collections::BTreeMap;
use std::net::IpAddr;

use deltaplan_dispatch::{CallerId, DEFAULT_MAX_MEETINGS, Sanction};
use deltaplan_link::Refusal;
use deltaplan_link::player::{Call, Player};
use deltaplan_matches::Reason;
use deltaplan_matches::search::{Search, SearchOutput, Whereabouts};
use deltaplan_matches::value::{Value, decode};
use deltaplan_protocol::matches::{self as wire, Party, Phase, WaitReason, call, reply};
use deltaplan_relay::Stored;
use deltaplan_zone::address::Address;
use deltaplan_zone::client::{Identity, ZoneRequest};
use deltaplan_zone::login::{Login, Proof};

use super::bank::bank_with;
use super::table::Table;

struct Seeker {
    player_id: String,
    address: IpAddr,
    search: Option<Search>,
    caller: Option<CallerId>,
    outside: Whereabouts<'static>,
    /// It keeps calling, and never enters the zone that it is given.
    is_absent: bool,
    reasons: Vec<WaitReason>,
    outcome: Option<Result<(), Refusal>>,
}

struct Hall {
    table: Table,
    /// By machine.
    seekers: BTreeMap<usize, Seeker>,
    callers: CallerId,
}

impl Hall {
    fn new<const COUNT: usize>() -> (Self, [usize; COUNT]) {
        Self::with_info(Vec::new())
    }

    /// `info` adds to `_info()`.
    fn with_info<const COUNT: usize>(mut info: Vec<(&str, Value)>) -> (Self, [usize; COUNT]) {
        let mode =
            |teams, size| Value::dictionary([("teams", Value::Int(teams)), ("team_size", Value::Int(size))]);
        let modes = Value::dictionary([("duel", mode(2, 1)), ("pairs", mode(2, 2)), ("co-op", mode(1, 2))]);
        info.push(("modes", modes));
        let book = bank_with(info, 100, 0);
        let (table, [_]) = Table::with_rules(1, book, 2);
        let mut hall = Self { table, seekers: BTreeMap::new(), callers: 0 };
        let games = std::array::from_fn(|index| hall.add(&format!("player{index}")));
        (hall, games)
    }

    fn add(&mut self, player_id: &str) -> usize {
        let game = self.table.net.add_game();
        self.table.seat(game);
        let seeker = Seeker {
            player_id: player_id.to_owned(),
            address: self.table.net.machines[game].ip,
            search: None,
            caller: None,
            outside: Whereabouts::Left,
            is_absent: false,
            reasons: Vec::new(),
            outcome: None,
        };
        self.seekers.insert(game, seeker);
        game
    }

    fn seeker(&mut self, game: usize) -> &mut Seeker {
        self.seekers.get_mut(&game).unwrap()
    }

    fn find(&mut self, game: usize, mode: &str, is_rated: bool) {
        self.find_with(game, mode, is_rated, None);
    }

    fn find_with(&mut self, game: usize, mode: &str, is_rated: bool, party: Option<Party>) {
        let rules_version = self.table.book.info.version.clone();
        let request =
            wire::Search { rules: "bank".to_owned(), rules_version, mode: mode.to_owned(), is_rated, party };
        let search = Search::new(self.table.net.machines[game].local(self.table.net.now), request);
        let seeker = self.seeker(game);
        (seeker.search, seeker.outcome, seeker.reasons) = (Some(search), None, Vec::new());
    }

    /// Two searches that end in a match, which has been saved.
    fn duel(&mut self, games: [usize; 2]) {
        games.into_iter().for_each(|game| self.find(game, "duel", true));
        self.run_until(|hall| hall.have_found(&games));
        self.run(1.0);
    }

    fn win(&mut self, game: usize) {
        self.run_until(|hall| hall.table.gamers[&game].shown.phase == Phase::Running);
        self.table.send(game, "end", &[]);
        self.run_until(|hall| hall.table.gamers[&game].shown.phase == Phase::Finished);
        self.run(1.0);
    }

    fn have_found(&self, games: &[usize]) -> bool {
        games.iter().all(|game| self.seekers[game].outcome.clone().map(Result::unwrap).is_some())
    }

    fn refusal(&mut self, game: usize) -> Refusal {
        self.run_until(|hall| hall.seekers[&game].outcome.is_some());
        self.seeker(game).outcome.take().unwrap().unwrap_err()
    }

    fn code(&self, game: usize) -> &str {
        &self.table.net.machines[game].view.code
    }

    fn rating(&mut self, game: usize) -> f64 {
        let player_id = self.seekers[&game].player_id.clone();
        self.table.backend().database.players[&player_id].skill.mean
    }

    fn server_now(&self) -> f64 {
        self.table.net.machines[self.table.relay.unwrap()].local(self.table.net.now)
    }

    fn enter(&mut self, game: usize, code: &str, name: &str) {
        let address = Address::from(self.table.net.address_of(self.table.relay.unwrap()));
        let Address::WebSocket(url) = address.clone() else { unreachable!() };
        let login = Login::new(url, Proof::Ticket(self.seekers[&game].player_id.clone()));
        self.table.net.with(game, |client, now| {
            client.disconnect(now);
            client.set_login(now, login);
            client.connect(now, Ok(address), Identity::new(name, &format!("build {game}")));
            client.enter_zone(now, ZoneRequest::Join(code.to_owned()), None);
        });
    }

    fn run(&mut self, seconds: f64) {
        let end = self.table.net.now + seconds;
        self.run_until(|hall| hall.table.net.now >= end);
    }

    #[track_caller]
    fn run_until(&mut self, is_done: impl Fn(&Self) -> bool) -> f64 {
        let start = self.table.net.now;
        while !is_done(self) {
            assert!(self.table.net.now < start + 700.0, "nothing came of waiting:\n{}", self.table.story());
            self.table.frame();
            let replies = std::mem::take(&mut self.table.backend().replies);
            Vec::from_iter(self.seekers.keys().copied())
                .into_iter()
                .for_each(|game| self.update(game, &replies));
        }
        self.table.net.now - start
    }

    fn update(&mut self, game: usize, replies: &[(CallerId, reply::Body)]) {
        let (server_now, machine) = (self.server_now(), &self.table.net.machines[game]);
        let (now, seeker) = (machine.local(self.table.net.now), self.seekers.get_mut(&game).unwrap());
        let Some(search) = seeker.search.as_mut().filter(|_| !machine.is_blocked) else { return };
        let place = if machine.view.is_inside() {
            Whereabouts::Inside { code: &machine.view.code }
        } else {
            seeker.outside
        };
        let (shown, dispatcher) =
            (&self.table.gamers[&game].shown, &mut self.table.backend.as_mut().unwrap().dispatcher);
        search.update(now, place, shown);
        for (_, body) in replies.iter().filter(|(caller, _)| Some(*caller) == seeker.caller) {
            let reply = match body.clone() {
                reply::Body::Refusal(it) => Err(Refusal::new(Reason::of_server(&it.reason), it.text)),
                other => Ok(other),
            };
            search.handle_reply(now, reply, place, shown);
        }
        if let Some(call::Body::Search(request)) = search.poll_call(now) {
            self.callers += 1;
            let player = Ok(Player { id: seeker.player_id.clone(), name: None, expires_at: f64::INFINITY });
            let name = seeker.player_id.to_uppercase();
            let call = Call { player, name, address: Some(seeker.address), data: Vec::new() };
            dispatcher.handle_search(server_now, *seeker.caller.get_or_insert(self.callers), &call, request);
        }
        if let Some(caller) = seeker.caller.take_if(|_| !search.wants_link()) {
            dispatcher.handle_hang_up(caller);
        }
        for output in search.take_outputs() {
            let seeker = self.seeker(game);
            match output {
                SearchOutput::Waiting(waiting, _) => seeker.reasons.push(waiting.reason()),
                SearchOutput::Join { .. } if seeker.is_absent => seeker.search = None,
                SearchOutput::Join { code, name } => {
                    seeker.outside = Whereabouts::Entering;
                    self.enter(game, &code, &name);
                }
                SearchOutput::Leave => self.table.net.with(game, |client, now| client.disconnect(now)),
                SearchOutput::Done(outcome) => (seeker.search, seeker.outcome) = (None, Some(outcome)),
            }
        }
    }
}

#[test]
fn two_strangers_find_each_other_and_their_match_changes_both_ratings() {
    let (mut hall, [ann, bob]) = Hall::new();
    hall.find(ann, "duel", true);
    hall.run(3.0);
    hall.find(bob, "duel", true);
    let seconds = hall.run_until(|hall| hall.have_found(&[ann, bob]));
    assert!(seconds < 2.0, "{seconds}");
    let status = &hall.table.gamers[&ann].shown.status;
    assert_eq!(decode(&status.options).unwrap().get("mode"), Some(&Value::text("duel")));
    hall.win(bob);
    assert_eq!(hall.table.stored_reasons(), ["finished  "]);
    assert!(hall.rating(bob) > 1500.0 && hall.rating(ann) < 1500.0);
}

#[test]
fn an_unrated_match_changes_no_rating_and_a_mode_that_does_not_fit_is_refused() {
    let (mut hall, [ann, bob]) = Hall::new();
    for (mode, is_rated, code) in
        [("poker", false, Reason::UNKNOWN_MODE), ("co-op", true, Refusal::BAD_VALUE)]
    {
        hall.find(ann, mode, is_rated);
        assert_eq!(hall.refusal(ann).code, code);
    }
    [ann, bob].into_iter().for_each(|game| hall.find(game, "duel", false));
    hall.run_until(|hall| hall.have_found(&[ann, bob]));
    hall.win(bob);
    assert_eq!(hall.table.stored_reasons(), ["finished  unrated"]);
    assert_eq!([hall.rating(ann), hall.rating(bob)], [1500.0; 2]);
}

#[test]
fn the_nearest_rating_is_taken_first_and_a_far_one_after_a_wait() {
    let (mut hall, [ann, bob, cat, dan]) = Hall::new();
    for (player, mean) in [("player0", 1500.0), ("player1", 2100.0), ("player2", 1550.0), ("player3", 1000.0)]
    {
        hall.table.backend().database.players.entry(player.to_owned()).or_default().skill.mean = mean;
    }
    [ann, bob, cat, dan].into_iter().for_each(|game| hall.find(game, "duel", true));
    assert!(hall.run_until(|hall| hall.have_found(&[ann, cat])) < 2.0);
    assert_eq!(hall.code(ann), hall.code(cat));
    let seconds = hall.run_until(|hall| hall.have_found(&[bob, dan]));
    assert!((25.0..45.0).contains(&seconds), "{seconds}");
}

#[test]
fn a_player_who_does_not_show_up_costs_seconds_and_the_other_keeps_their_place() {
    let (mut hall, [ann, bob, cat, dan]) = Hall::new();
    hall.seeker(bob).is_absent = true;
    [ann, bob].into_iter().for_each(|game| hall.find(game, "duel", true));
    hall.run_until(|hall| hall.seekers[&bob].search.is_none());
    // Cat comes before Ann is back, and is too strong for anybody who has only just come.
    hall.table.backend().database.players.entry("player2".to_owned()).or_default().skill.mean = 1800.0;
    hall.find(cat, "duel", true);
    let seconds = hall.run_until(|hall| hall.have_found(&[ann, cat]));
    assert!(seconds < 13.0, "{seconds}");

    hall.seeker(bob).is_absent = false;
    [bob, dan].into_iter().for_each(|game| hall.find(game, "duel", true));
    assert!(hall.run_until(|hall| hall.have_found(&[bob, dan])) > 5.0);
    assert!(hall.seekers[&bob].reasons.contains(&WaitReason::Penalty));
    assert!(hall.table.stored_reasons().is_empty());
}

#[test]
fn a_game_that_stands_still_or_has_cancelled_is_paired_with_nobody() {
    let (mut hall, [ann, bob, cat]) = Hall::new();
    hall.find(ann, "duel", true);
    hall.run(1.0);
    hall.table.net.machines[ann].is_blocked = true;
    hall.run(4.0);
    hall.find(bob, "duel", true);
    hall.run(5.0);
    hall.seeker(bob).search.as_mut().unwrap().cancel();
    assert_eq!(hall.refusal(bob).code, Reason::CANCELLED);
    hall.find(cat, "duel", true);
    hall.run(5.0);
    assert!(hall.table.backend().database.matches.is_empty());
    hall.table.net.machines[ann].is_blocked = false;
    assert!(hall.run_until(|hall| hall.have_found(&[ann, cat])) < 2.0);
}

#[test]
fn a_search_that_finds_nobody_ends() {
    let (mut hall, [ann]) = Hall::new();
    hall.table.frame_s = 0.2;
    hall.find(ann, "duel", false);
    assert_eq!(hall.refusal(ann).code, Reason::NO_OPPONENT);
}

#[test]
fn friends_wait_for_each_other_and_share_a_team() {
    let (mut hall, [ann, bob, cat, dan, eve]) = Hall::new();
    let party = || Some(Party { key: vec![7; 16], size: 2 });
    hall.find_with(ann, "duel", true, party());
    assert_eq!(hall.refusal(ann).text, "the zone has 2 players, and a team of this mode takes 1");

    hall.find_with(ann, "pairs", true, party());
    [bob, cat, dan].into_iter().for_each(|game| hall.find(game, "pairs", true));
    hall.run(20.0);
    assert_eq!(hall.seekers[&ann].reasons.last(), Some(&WaitReason::Friends));
    hall.find_with(eve, "pairs", true, party());
    hall.run_until(|hall| hall.have_found(&[ann, eve]));
    let team = |game| hall.table.gamers[&game].shown.status.slot.unwrap() / 2;
    assert_eq!((hall.code(ann), team(ann)), (hall.code(eve), team(eve)));
}

#[test]
fn a_player_in_a_rated_match_is_led_back_to_it_from_any_device() {
    let (mut hall, [ann, bob, cat]) = Hall::new();
    hall.duel([ann, bob]);
    let slot = hall.table.gamers[&ann].shown.status.slot;
    hall.find(cat, "duel", true);
    hall.find(bob, "duel", true);
    hall.table.kill(ann);
    let again = hall.add("player0");
    hall.find(again, "pairs", true);
    hall.run_until(|hall| hall.have_found(&[again, bob]));
    assert_eq!((hall.code(again), hall.table.gamers[&again].shown.status.slot), (hall.code(bob), slot));
    hall.win(again);
    assert!(hall.rating(again) > 1500.0 && hall.seekers[&cat].outcome.is_none());
    assert_eq!(hall.table.backend().database.matches.len(), 1);
}

#[test]
fn two_accounts_cannot_farm_each_other() {
    let (mut hall, [ann, bob]) = Hall::new();
    for _ in 0..DEFAULT_MAX_MEETINGS {
        hall.duel([ann, bob]);
        hall.win(ann);
    }
    let (cat, dan) = (hall.add("cat"), hall.add("dan"));
    hall.seeker(dan).address = hall.seekers[&cat].address;
    for games in [[ann, bob], [cat, dan]] {
        games.into_iter().for_each(|game| hall.find(game, "duel", true));
        hall.run(60.0);
        games.into_iter().for_each(|game| hall.seeker(game).search.as_mut().expect("it waits on").cancel());
        hall.run(1.0);
    }
    assert_eq!(hall.table.backend().database.matches.len(), DEFAULT_MAX_MEETINGS as usize);
}

#[test]
fn nobody_else_enters_a_reserved_zone_and_no_player_ends_or_reopens_its_match() {
    let (mut hall, [ann, bob, eve]) = Hall::new();
    hall.duel([ann, bob]);
    let code = hall.code(ann).to_owned();
    hall.enter(eve, &code, "Eve");
    for game in [ann, bob] {
        _ = hall.table.with(game, |it, now| it.abort(now));
        _ = hall.table.with(game, |it, now| it.open_on_worker(now, "bank", &Value::dictionary([]), true));
    }
    hall.run(5.0);
    assert!(!hall.table.net.machines[eve].view.is_inside());
    assert!([ann, bob].iter().all(|game| hall.table.gamers[game].shown.phase == Phase::Running));
}

#[test]
fn whoever_leaves_a_rated_match_loses_it() {
    let (mut hall, [ann, bob]) = Hall::new();
    hall.duel([ann, bob]);
    hall.table.net.with(ann, |client, now| client.disconnect(now));
    hall.run(1.0);
    // The rules give both the first place.
    hall.table.save(bob, "excuse", &[5]);
    hall.run(1.0);
    assert!(hall.rating(ann) < 1500.0 && hall.rating(bob) > 1500.0);
}

#[test]
fn a_banned_player_is_out_of_their_match_and_their_queue_at_once() {
    let (mut hall, [ann, bob, cat]) = Hall::new();
    hall.duel([ann, bob]);
    hall.find(cat, "duel", true);
    hall.run(1.0);
    let now = hall.server_now();
    let ban = |id: &str| Sanction::Ban {
        player_id: id.to_owned(),
        reason: "cheating".to_owned(),
        until: now + 60.0,
    };
    hall.table.backend().dispatcher.handle_sanctions(now, vec![ban("player0"), ban("player2")]);
    assert!(hall.run_until(|hall| !hall.table.net.machines[ann].view.is_inside()) < 0.5);
    assert_eq!(hall.refusal(cat).text, "the server's operator has banned this player: cheating");
    hall.find(ann, "duel", false);
    assert_eq!(hall.refusal(ann).code, Reason::BANNED);
    hall.run(60.0);
    [ann, cat].into_iter().for_each(|game| hall.find(game, "duel", false));
    hall.run_until(|hall| hall.have_found(&[ann, cat]));
}

#[test]
fn a_restart_of_the_server_costs_no_search_and_no_rated_match() {
    let (mut hall, [ann, bob, cat, dan]) = Hall::new();
    hall.duel([ann, bob]);
    hall.find(cat, "duel", true);
    hall.run(1.0);
    hall.table.restart_server();
    hall.run(2.0);
    hall.find(dan, "duel", true);
    hall.run_until(|hall| hall.have_found(&[cat, dan]));
    hall.run(5.0);
    hall.win(ann);
    assert_eq!(hall.table.stored_reasons(), ["finished  "]);
    assert!(hall.rating(ann) > 1500.0 && hall.rating(bob) < 1500.0);
}

#[test]
fn a_player_cannot_leave_a_lobby_waiting_and_search_on() {
    let (mut hall, [ann, bob]) = Hall::new();
    hall.seeker(bob).is_absent = true;
    [ann, bob].into_iter().for_each(|game| hall.find(game, "duel", true));
    hall.run_until(|hall| hall.seekers[&bob].search.is_none());
    let cat = hall.add("cat");
    hall.seeker(bob).is_absent = false;
    [bob, cat].into_iter().for_each(|game| hall.find(game, "duel", false));
    let seconds = hall.run_until(|hall| hall.have_found(&[bob, cat]));
    assert!(
        (19.0..24.0).contains(&seconds)
            && !hall.table.gamers[&bob].shown.status.reservation.as_ref().unwrap().is_rated,
        "{seconds}"
    );
}

#[test]
fn fresh_guests_from_one_address_hold_a_queue_up_only_three_times() {
    let (mut hall, [ann]) = Hall::new();
    hall.find(ann, "duel", true);
    for number in 0..4 {
        let guest = hall.add(&format!("guest-{number}"));
        (hall.seeker(guest).address, hall.seeker(guest).is_absent) = ([192, 0, 2, 1].into(), true);
        hall.find(guest, "duel", true);
        hall.run(12.0);
        let refusal = hall.seeker(guest).outcome.take().map(|outcome| outcome.unwrap_err().code);
        assert_eq!(refusal, (number == 3).then_some(Refusal::LIMIT_REACHED));
    }
}

#[test]
fn a_search_never_gets_the_skill_that_an_earlier_one_on_its_connection_has_asked_for() {
    let (mut hall, [ann]) = Hall::new();
    hall.table.backend().database.players.entry("strong".to_owned()).or_default().skill.mean = 2500.0;
    hall.find(ann, "duel", true);
    hall.run(1.0);
    let (now, rules_version) = (hall.server_now(), hall.table.book.info.version.clone());
    let search = wire::Search {
        rules: "bank".to_owned(),
        rules_version,
        mode: "duel".to_owned(),
        is_rated: true,
        party: None,
    };
    for (index, id) in ["weak", "strong", "strong"].into_iter().enumerate() {
        let player = Ok(Player { id: id.to_owned(), name: None, expires_at: f64::INFINITY });
        let call = Call { player, name: String::new(), address: None, data: Vec::new() };
        hall.table.backend().dispatcher.handle_search(now, 9999, &call, search.clone());
        (index == 0).then(|| hall.table.frame());
    }
    hall.table.frame();
    hall.table.backend().is_database_down = true;
    hall.run(1.0);
    hall.table.backend().is_database_down = false;
    hall.run(1.0);
    assert!(hall.table.backend().database.matches.is_empty());
}

#[test]
fn guests_who_choose_each_other_are_not_ranked_and_a_login_hides_no_banned_ticket() {
    let (mut table, [ann, bob]) = Table::with_workers(1, 1, &[]);
    table.with(ann, |it, now| it.open_on_worker(now, "bank", &Value::dictionary([]), true)).unwrap();
    for (game, player_id) in [(ann, "guest-1"), (bob, "bob")] {
        table.show_ticket(game, player_id, player_id);
        table.gamer(game).matches.set_ready(true);
    }
    table.run_until(|table| table.are_all(Phase::Running));
    table.send(ann, "end", &[]);
    table.run_until(|table| table.are_all(Phase::Finished));
    assert_eq!(table.stored_reasons(), ["finished  guests"]);

    let Address::WebSocket(url) = Address::from(table.net.address_of(table.relay.unwrap())) else {
        unreachable!()
    };
    table
        .net
        .with(bob, |client, now| client.set_login(now, Login::new(url, Proof::Ticket("guest-2".to_owned()))));
    table.run(1.0);
    let (now, until) = (table.net.machines[table.relay.unwrap()].local(table.net.now), f64::INFINITY);
    table.backend().dispatcher.handle_sanctions(
        now,
        vec![Sanction::Ban { player_id: "bob".to_owned(), reason: String::new(), until }],
    );
    table.run(1.0);
    assert!(!table.net.machines[bob].view.is_inside());
}

#[test]
fn a_player_whose_rated_match_has_lost_its_zone_is_sent_to_no_other() {
    let (mut hall, [ann, bob]) = Hall::new();
    hall.duel([ann, bob]);
    hall.table.restart_relay(hall.table.relay.unwrap(), Stored { next_id: 0, zones: Vec::new() });
    hall.run(5.0);
    hall.find(ann, "duel", true);
    hall.run(5.0);
    assert_eq!(hall.seekers[&ann].reasons.last(), Some(&WaitReason::Penalty));
}

#[test]
fn a_match_goes_on_at_a_server_that_has_its_zone_only_as_it_was_reserved() {
    let (mut hall, [ann, bob]) = Hall::new();
    hall.duel([ann, bob]);
    let zones = hall.table.backend().reserved.clone();
    hall.table.restart_relay(hall.table.relay.unwrap(), Stored { next_id: 100, zones });
    hall.table.net.machines[bob].is_frozen = true;
    hall.run(5.0);
    hall.table.net.machines[bob].is_frozen = false;
    hall.run(10.0);
    assert!(!hall.table.gamers[&ann].presences().contains("left"));
    hall.win(bob);
    assert!(hall.rating(bob) > 1500.0 && hall.table.gamers[&ann].shown.phase == Phase::Finished);
}

#[test]
fn a_ladder_outlasts_a_version_unless_the_rules_name_another() {
    let ladder_with = |key, text| {
        let (mut hall, [ann, bob]) = Hall::with_info(vec![(key, Value::text(text))]);
        hall.duel([ann, bob]);
        hall.win(ann);
        hall.table.backend().database.results[0].ladder.clone().expect("it is rated")
    };
    let first = ladder_with("version", "1");
    assert_eq!(ladder_with("version", "2"), first);
    assert_eq!((&*first.ladder, &*ladder_with("ladder", "rework").ladder), ("", "rework"));
}

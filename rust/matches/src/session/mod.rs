//! What a game may ask of its match layer, and why it may be refused.

mod catch_up;
mod leadership;
mod router;
mod worker_requests;

use deltaplan_link::streams::{Input, Sender};
use deltaplan_link::{Recipient, Refusal, Time};
use deltaplan_protocol::cut;
use deltaplan_protocol::matches::{Command, Phase, Status, request};

use crate::authority::lobby::{check_options, local_seats};
use crate::failover::is_given_up;
use crate::packet::has_ended;
use crate::player::lobby::Intent;
use crate::player::report::Report;
use crate::reason::Reason;
use crate::rules::{Info, Library, Rulebook};
use crate::session::router::Router;
use crate::value::Value;

const MAX_TICKET_BYTES: usize = 4096;
/// A replay that makes no progress for this long isn't coming.
const REPLAY_TIMEOUT_S: f64 = 15.0;
/// The authority may answer that it can't give the replay yet, so the game asks again this often.
const REPLAY_RETRY_S: f64 = 1.0;

/// Give it every [`Input`], and in each frame call [`update`](Self::update), [`flush`](Self::flush) and
/// [`poll_report`](Self::poll_report).
pub struct Matches {
    router: Router,
    wanted_replay: Option<ReplayWait>,
    /// A lobby that was asked for right after an abort, which takes a round trip.
    next_lobby: Option<LobbyRequest>,
}

struct ReplayWait {
    match_id: Vec<u8>,
    last_progress_at: Time,
    next_fetch_at: Time,
}

struct LobbyRequest {
    book: Rulebook,
    options: Vec<u8>,
    /// `None` for a lobby in this game. For a lobby on a worker, whether players need tickets.
    needs_ticket: Option<bool>,
}

/// What the game calls.
impl Matches {
    pub fn new(seed: [u8; 32]) -> Self {
        Self { router: Router::new(seed), wanted_replay: None, next_lobby: None }
    }

    pub fn library(&self) -> &Library {
        &self.router.library
    }

    pub fn add_rules(&mut self, book: Rulebook) -> Result<(), Refusal> {
        self.router.library.add(book)?;
        // The authority must hear that this game can take part after all.
        if self.router.player.shown().phase == Phase::Unspecified {
            self.router.player.detach();
        }
        Ok(())
    }

    /// `is_checked` applies to the matches that this game opens from now on.
    pub fn configure(&mut self, is_checked: bool, hold_loading: bool, computers: u32) {
        self.router.player.wishes.computers = computers;
        self.router.leadership.is_checked = is_checked;
        self.router.player.hold_loading = hold_loading;
    }

    /// Opens a lobby, in place of any that is open.
    pub fn open(&mut self, now: Time, rules: &str, options: &Value) -> Result<(), Refusal> {
        let (book, options) = self.check_opening(rules, options)?;
        self.open_lobby(now, LobbyRequest { book, options, needs_ticket: None })
    }

    /// Asks the server to open a lobby on a worker. A refusal follows as a `Report::Fault`.
    pub fn open_on_worker(
        &mut self,
        now: Time,
        rules: &str,
        options: &Value,
        needs_ticket: bool,
    ) -> Result<(), Refusal> {
        let (book, options) = self.check_opening(rules, options)?;
        self.open_lobby(now, LobbyRequest { book, options, needs_ticket: Some(needs_ticket) })
    }

    /// Tells the server whose seat this is. A refusal follows as a `Report::Fault`.
    pub fn set_ticket(&mut self, now: Time, ticket: &str) -> Result<(), Refusal> {
        if !self.router.zone.is_inside() || self.is_offline() {
            return Err(Refusal::not_in_zone());
        } else if ticket.len() > MAX_TICKET_BYTES {
            let text = format!("a ticket may take {MAX_TICKET_BYTES} bytes");
            return Err(Refusal::new(Reason::TICKET_MALFORMED, text));
        }
        self.ask(now, request::Body::Ticket(ticket.to_owned()))
    }

    /// Starts a match whose `slots` are all played in this game, in place of any other such match. With no number, it has
    /// the fewest that the rules and the computer players need.
    pub fn play_offline(
        &mut self,
        now: Time,
        rules: &str,
        options: &Value,
        slots: Option<usize>,
    ) -> Result<(), Refusal> {
        if self.router.zone.is_inside() && !self.is_offline() {
            return Err(Refusal::new(
                Reason::IN_ZONE,
                "this game is in a zone: leave it, or open a match there",
            ));
        }
        let book = self.library().find(rules)?.clone();
        let (Info { min_players, max_players, .. }, computers) =
            (&*book.info, self.router.player.wishes.computers);
        let wanted = if book.info.has("_computer_move") { 1 + computers as usize } else { 1 };
        let slots = slots.unwrap_or(wanted.clamp(*min_players, *max_players));
        let (options, seats) = (check_options(options)?, local_seats(&book.info, slots, computers)?);
        self.router.play_offline(now, &book, options, seats);
        self.update(now);
        Ok(())
    }

    /// Offline, lets this game play another slot.
    pub fn set_slot(&mut self, now: Time, slot: i64) -> Result<(), Refusal> {
        // This saves the old slot's commands, which would otherwise be sent again for the new one.
        self.update(now);
        let index = usize::try_from(slot).ok().filter(|_| self.is_offline());
        let Some(member) = index.and_then(|index| self.router.zone.members.get(index)) else {
            let text = format!("there is no offline match with a slot {slot}");
            return Err(Refusal::new(Refusal::BAD_VALUE, text));
        };
        self.router.play_as(now, member.peer.id.clone());
        self.update(now);
        Ok(())
    }

    /// Ends the lobby or the match, with no winner.
    pub fn abort(&mut self, now: Time) -> Result<(), Refusal> {
        self.check_lead()?;
        let status = self.router.status().filter(|status| !has_ended(status.phase()));
        match status {
            None => return Err(Refusal::new(Reason::NOT_RUNNING, "there is no match to abort")),
            Some(_) if self.router.is_on_worker() => return self.ask(now, request::Body::Abort(true)),
            Some(status)
                if status.phase() != Phase::Lobby
                    && self.router.leadership.is_cut_off(now, &self.router.zone) =>
            {
                let text =
                    "the match may be going on among players who can't be reached: wait, or leave the zone";
                return Err(Refusal::new(Reason::CUT_OFF, text));
            }
            Some(status) => self.router.abort(now, status),
        }
        Ok(())
    }

    pub fn set_ready(&mut self, is_ready: bool) {
        self.router.player.wishes.set_intent(Intent::Ready, is_ready);
    }

    pub fn set_watching(&mut self, is_watching: bool) {
        self.router.player.wishes.set_intent(Intent::Watching, is_watching);
    }

    pub fn lobby_time_left(&self, now: Time) -> Option<f64> {
        self.router.player.countdowns.lobby(now).filter(|_| self.router.player.shown().phase == Phase::Lobby)
    }

    pub fn away_time_left(&self, now: Time, slot: u32) -> Option<f64> {
        let player = &self.router.player;
        player.countdowns.absence(now, slot).filter(|_| player.is_in_match())
    }

    /// It holds until it is changed. An empty one is no choice.
    pub fn set_choice(&mut self, choice: &str) -> Result<(), Refusal> {
        let player = &mut self.router.player;
        let info = player.info().filter(|_| !has_ended(player.shown().phase) && !choice.is_empty());
        if let Some(Info { choices, .. }) = info.filter(|info| !info.choices.iter().any(|own| own == choice))
        {
            let text = format!("the rules have no choice {:?}, only {choices:?}", cut(choice, 64));
            return Err(Refusal::new(Refusal::BAD_VALUE, text));
        }
        player.wishes.choice = cut(choice, 256).to_owned();
        Ok(())
    }

    /// The open lobby stops waiting for those who aren't ready.
    pub fn start_now(&mut self) -> Result<(), Refusal> {
        self.check_lead()?;
        if self.router.player.shown().phase != Phase::Lobby {
            return Err(Refusal::new(Reason::NOT_RUNNING, "there is no lobby to start"));
        }
        self.router.player.wishes.start_now();
        Ok(())
    }

    pub fn set_input(&mut self, now: Time, value: &Value) -> Result<(), Refusal> {
        self.router.set_input(now, value)
    }

    /// The view with this game's own input and commands since. It runs the rules.
    pub fn predict(&mut self, now: Time) -> Value {
        self.router.player.predict(now)
    }

    /// The match's rules, if there is a match and this game has them.
    pub fn info(&self) -> Option<&Info> {
        self.router.player.info()
    }

    pub fn finish_loading(&mut self) {
        self.router.player.is_loaded = true;
    }

    /// Returns the id of the `Report::Answered` that follows.
    pub fn command(
        &mut self,
        now: Time,
        name: &str,
        arguments: &Value,
        expected_revision: Option<u64>,
    ) -> Result<u64, Refusal> {
        let (name, arguments) = (name.to_owned(), arguments.to_bytes());
        self.router.command(now, Command { name, arguments, expected_revision, ..Command::default() })
    }

    /// The replay of the match that has ended. `Ok(None)` means that `Report::Replay` follows.
    pub fn replay(&mut self, now: Time) -> Result<Option<Vec<u8>>, Refusal> {
        let shown = self.router.player.shown();
        if !has_ended(shown.phase) {
            return Err(Refusal::new(Reason::NO_REPLAY, "there is a replay only once a match has ended"));
        }
        if shown.status.players.is_empty() {
            return Err(Refusal::new(Reason::NO_REPLAY, "the match has ended before it began"));
        }
        if is_given_up(&shown.status) {
            return Err(Refusal::new(Reason::NO_REPLAY, "the match was given up without its journal"));
        }
        let replay = self.router.own_replay(&shown.status.match_id);
        if replay.is_none() {
            let match_id = shown.status.match_id.clone();
            self.wanted_replay = Some(ReplayWait { match_id, last_progress_at: now, next_fetch_at: now });
        }
        Ok(replay)
    }

    pub fn match_time(&mut self, now: Time) -> f64 {
        self.router.player.interpolation.match_time(now)
    }

    /// The match time to draw, which lies `delay_s` in the past or else as far as the views and the link need. Rules
    /// that rewind are told that the player has seen it.
    pub fn sample_time(&mut self, now: Time, delay_s: Option<f64>) -> f64 {
        self.router.player.interpolation.sample_time(now, delay_s)
    }

    pub fn is_offline(&self) -> bool {
        self.router.is_offline()
    }

    /// Whether there is nothing to update until the next input or call.
    pub fn is_at_rest(&self) -> bool {
        let Router { leadership, player, worker_requests, .. } = &self.router;
        leadership.is_idle()
            && player.is_at_rest()
            && worker_requests.is_at_rest()
            && self.wanted_replay.is_none()
    }
}

/// What the driver calls.
impl Matches {
    pub fn handle_input(&mut self, now: Time, input: Input) {
        self.router.handle_input(now, input);
    }

    pub fn update(&mut self, now: Time) {
        self.router.update(now);
        self.review_replay(now);
        if let Some(lobby) = self.next_lobby.take_if(|_| !self.router.is_aborting())
            && let Err(refusal) = self.check_phase().and_then(|()| self.open_lobby(now, lobby))
        {
            self.router.player.report(Report::Fault(refusal));
        }
    }

    /// Whether [`flush`](Self::flush) has anything to do.
    pub fn needs_flush(&self) -> bool {
        !self.router.outbox.is_idle()
    }

    /// The encoded packets that wait for a flush.
    pub fn unsent(&self) -> impl Iterator<Item = (&Recipient, &Vec<u8>)> {
        self.router.outbox.packets()
    }

    pub fn flush(&mut self, now: Time, streams: &mut Sender) {
        self.router.outbox.flush(now, &self.router.zone.my_id, streams);
    }

    pub fn poll_report(&mut self) -> Option<Report> {
        self.router.player.poll_report()
    }
}

impl Matches {
    fn ask(&mut self, now: Time, request: request::Body) -> Result<(), Refusal> {
        if !self.router.zone.has_workers {
            return Err(Refusal::new(
                Reason::NO_WORKER,
                "the zone's server has no workers, or is deltaplan-server 0.2.0 or older",
            ));
        }
        self.router.ask(now, request);
        Ok(())
    }

    fn open_lobby(&mut self, now: Time, lobby: LobbyRequest) -> Result<(), Refusal> {
        match lobby {
            lobby if self.router.is_aborting() => self.next_lobby = Some(lobby),
            LobbyRequest { book, options, needs_ticket: None } => self.router.open(now, book, options),
            LobbyRequest { book, options, needs_ticket: Some(needs_ticket) } => {
                let (rules, rules_version) = (book.info.name.clone(), book.info.version.clone());
                let number = self.router.status().map_or(0, |last| last.number).saturating_add(1);
                let status =
                    Status { number, rules, rules_version, options, needs_ticket, ..Status::default() };
                return self.ask(now, request::Body::Open(status));
            }
        }
        Ok(())
    }

    fn review_replay(&mut self, now: Time) {
        let Self { router, wanted_replay: Some(wait), .. } = self else { return };
        let leader = router.leadership.leader();
        // This game's own authority needs no timeout, because it never waits for anybody without end.
        wait.last_progress_at =
            wait.last_progress_at.max(if leader.is_some() { now } else { router.last_chunk_at });
        let has_source = leader.is_none_or(|leader| leader.authority.game().is_some())
            && router.player.shown().status.match_id == wait.match_id;
        let outcome = match router.own_replay(&wait.match_id) {
            Some(replay) => Ok(replay),
            None if has_source && now < wait.last_progress_at + REPLAY_TIMEOUT_S => {
                if now >= wait.next_fetch_at {
                    wait.next_fetch_at = now + REPLAY_RETRY_S;
                    router.fetch_replay();
                }
                return;
            }
            None if router.is_on_worker() => {
                Err("no worker has the match any more: the server's route for replays may")
            }
            None => Err("the zone's leader no longer has the match's journal"),
        };
        router.player.report(Report::Replay(outcome.map_err(|text| Refusal::new(Reason::NO_REPLAY, text))));
        self.wanted_replay = None;
    }

    fn check_opening(&self, rules: &str, options: &Value) -> Result<(Rulebook, Vec<u8>), Refusal> {
        self.check_phase()?;
        Ok((self.library().find(rules)?.clone(), check_options(options)?))
    }

    /// Whether this game may open a lobby.
    fn check_phase(&self) -> Result<(), Refusal> {
        if self.is_offline() {
            return Err(Refusal::not_in_zone());
        }
        self.check_lead()?;
        match self.router.status().unwrap_or_default().phase() {
            Phase::Loading | Phase::Running | Phase::Recovering if !self.router.is_aborting() => {
                Err(Refusal::new(Reason::MATCH_RUNNING, "a match is running: wait for its end"))
            }
            _ => Ok(()),
        }
    }

    fn check_lead(&self) -> Result<(), Refusal> {
        match (self.router.zone.is_inside(), self.router.zone.is_leader()) {
            (false, _) => Err(Refusal::not_in_zone()),
            (_, false) => Err(Refusal::not_leader()),
            _ => Ok(()),
        }
    }
}

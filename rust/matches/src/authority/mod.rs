//! Runs one match for the games that attach to it. It is the same offline, in a leader's game and on a worker: whoever
//! owns it says who is there, carries its packets, and tells it what has been saved.

pub(crate) mod attendance;
pub(crate) mod audience;
pub(crate) mod clock;
pub(crate) mod context;
pub(crate) mod handover;
pub(crate) mod joining;
pub mod lobby;
pub(crate) mod publish;
pub(crate) mod view_sender;

use std::collections::{BTreeMap, VecDeque};

use deltaplan_link::{Recipient, Refusal, Time};
use deltaplan_protocol::matches::{Beacon, Command, CommitPoint, Hello, Input, Phase, Seat, Start, Status};

use crate::authority::attendance::{Attendance, ConnectionState, is_attended};
use crate::authority::audience::{Admission, Audience, Viewer};
use crate::authority::clock::Pace;
use crate::authority::context::{Context, Output, holds, slot_of};
use crate::authority::handover::Handover;
use crate::authority::joining::{Latecomers, applicants};
use crate::authority::lobby::{Lobby, reserved_seats, with_last_slot};
use crate::authority::publish::publish;
use crate::authority::view_sender::{Due, VIEW_INTERVAL_S};
use crate::journal::journaled_game::JournaledGame;
use crate::packet::{Body, add_ending, ending_of, has_ended, packet, weight};
use crate::reason::Reason;
use crate::rules::game::Rejection;
use crate::rules::seats::is_at_play;
use crate::rules::{Outcome, Rulebook, Seed, fingerprint};

/// If a result is still unsaved after this long, the players are told that the match is recovering.
const SAVE_TIMEOUT_S: f64 = 3.0;
/// How many bytes a hello and a change of readiness count for against a game's rate, for the work that they cause.
pub const HELLO_WEIGHT: f64 = 4000.0;
const READINESS_WEIGHT: f64 = 500.0;

#[derive(Default)]
enum Stage {
    Lobby {
        lobby: Lobby,
        book: Rulebook,
        seed: Seed,
        is_checked: bool,
    },
    Playing(Box<JournaledGame>),
    /// The status has an ending, and there is no state.
    #[default]
    Closed,
}

#[derive(Default)]
pub(crate) struct Authority {
    /// The status as the players know it. The game's ending is added only once it is saved.
    status: Status,
    stage: Stage,
    pub audience: Audience,
    attendance: Attendance,
    latecomers: Latecomers,
    /// By pilot: the player that their ticket names.
    player_ids: BTreeMap<String, String>,
    handover: Handover,
    pace: Pace,
    /// Nothing happens in the match, and those who attach are only shown how it stands.
    is_paused: bool,
    /// All slots are played in this game, so there is no rate to limit and nobody to wait for.
    is_local: bool,
    /// When the loading began, or when the game ended.
    waiting_since: Option<Time>,
    next_views_at: Time,
    outputs: VecDeque<Output>,
}

impl Authority {
    /// `status` gives the number, the epoch, the options, earlier endings and the last match.
    pub fn open(book: &Rulebook, seed: Seed, status: Status, is_checked: bool) -> Self {
        let status = Status {
            match_id: seed.match_id(),
            rules: book.info.name.clone(),
            rules_version: book.info.version.clone(),
            phase: Phase::Lobby.into(),
            players: Vec::new(),
            saved: None,
            ..status
        };
        Self::new(status, Stage::Lobby { lobby: Lobby::default(), book: book.clone(), seed, is_checked })
    }

    /// Skips the lobby.
    pub fn start_locally(&mut self, players: Vec<Seat>) {
        self.is_local = true;
        self.start(players);
    }

    pub fn resume(mut status: Status, game: JournaledGame, handover: Handover) -> Self {
        if !has_ended(status.phase()) {
            let has_run = game.tick() > 0 || matches!(status.phase(), Phase::Running | Phase::Recovering);
            status.set_phase(if has_run { Phase::Running } else { Phase::Loading });
        }
        let status = Status { players: game.players().to_vec(), ..status };
        Self { handover, ..Self::new(status, Stage::Playing(Box::new(game))) }
    }

    /// An authority that only announces how the match ended. If `status` has no ending, it is aborted for this reason.
    pub fn closed(mut status: Status, reason: &str) -> Self {
        let aborted = || Outcome::aborted(reason).ending(status.match_id.clone(), &[], 0, None);
        let ending = ending_of(&status, &status.match_id).cloned().unwrap_or_else(aborted);
        add_ending(&mut status, ending);
        Self::new(status, Stage::Closed)
    }

    fn new(status: Status, stage: Stage) -> Self {
        let status = Status { slot: None, ..status };
        Self { status, stage, next_views_at: f64::NEG_INFINITY, ..Self::default() }
    }

    pub fn is_local(&self) -> bool {
        self.is_local
    }

    pub fn status(&self) -> &Status {
        &self.status
    }

    /// Whether the end has been announced.
    pub fn has_ended(&self) -> bool {
        has_ended(self.status.phase())
    }

    pub fn journal_end(&self) -> u64 {
        self.game().map_or(0, |game| game.journal.end() as u64)
    }

    pub fn is_all_saved(&self) -> bool {
        self.status.saved.is_some_and(|saved| saved.offset >= self.journal_end())
    }

    /// Whether a player may wait to hear that more is saved.
    pub fn is_save_awaited(&self) -> bool {
        self.game().is_some_and(|game| game.is_awaited(self.status.saved.map_or(0, |saved| saved.offset)))
    }

    pub fn game(&self) -> Option<&JournaledGame> {
        if let Stage::Playing(game) = &self.stage { Some(game) } else { None }
    }

    pub fn game_mut(&mut self) -> Option<&mut JournaledGame> {
        if let Stage::Playing(game) = &mut self.stage { Some(game) } else { None }
    }

    pub fn into_game(self) -> Option<JournaledGame> {
        if let Stage::Playing(game) = self.stage { Some(*game) } else { None }
    }

    /// Whether a game may ask for something of this weight now.
    pub fn admits(&mut self, now: Time, id: &str, weight: f64) -> bool {
        self.admit(now, id, weight) == Admission::Admitted
    }

    fn admit(&mut self, now: Time, id: &str, weight: f64) -> Admission {
        if self.is_local { Admission::Admitted } else { self.audience.admit(now, id, weight) }
    }

    pub fn beacon(&self) -> Beacon {
        let nonces = self.audience.viewers().map(|(_, viewer)| viewer.nonce).collect();
        Beacon {
            nonces,
            tick: self.game().map_or(0, JournaledGame::tick),
            saved: self.status.saved,
            is_paused: self.is_paused,
            ..Beacon::default()
        }
    }

    /// `None` while the match stands still.
    pub fn next_tick_at(&self) -> Option<Time> {
        self.pace.next_tick_at(self.game()?.info().tick_rate)
    }

    /// When [`update`](Self::update) next has work. Ticks that call no rules may wait for the views, and run together.
    pub fn next_update_at(&self) -> Option<Time> {
        let (game, next_tick_at) = (self.game()?, self.next_tick_at()?);
        let last_idle_at = next_tick_at + game.info().seconds_of(game.idle_ticks().saturating_sub(1));
        Some(last_idle_at.min(self.next_views_at).max(next_tick_at))
    }

    pub fn poll_output(&mut self) -> Option<Output> {
        self.outputs.pop_front()
    }

    /// Returns whether that is a change.
    pub fn set_paused(&mut self, is_paused: bool) -> bool {
        std::mem::replace(&mut self.is_paused, is_paused) != is_paused
    }

    pub fn handle_saved(&mut self, commit_point: CommitPoint) {
        self.status.saved = Some(commit_point);
    }

    /// Announces the end although it isn't saved, because there is nobody who could save it.
    pub fn release_ending(&mut self) {
        let ending = self.game().and_then(JournaledGame::ending).filter(|_| !has_ended(self.status.phase()));
        if let Some(ending) = ending.cloned() {
            add_ending(&mut self.status, ending);
            self.tell_everyone();
        }
    }

    /// Whether the end has waited for as long as a player may be away.
    pub fn is_ending_overdue(&self, now: Time) -> bool {
        let waited = self.game().filter(|game| game.ending().is_some()).zip(self.waiting_since);
        waited.is_some_and(|(game, since)| now - since >= game.info().away_timeout_s)
    }

    /// A lobby ends at once. A match ends as it does with any other result, unless it has one already.
    pub fn abort(&mut self, reason: &str) {
        match &mut self.stage {
            Stage::Playing(game) => game.end(&Outcome::aborted(reason)),
            Stage::Lobby { seed, .. } => {
                let ending = Outcome::aborted(reason).ending(seed.match_id(), &seed.0, 0, None);
                add_ending(&mut self.status, ending);
                self.stage = Stage::Closed;
                self.status.players.clear();
                self.tell_everyone();
            }
            Stage::Closed => {}
        }
    }

    /// A ticket may win back a slot in a running match, so a pilot with a new ticket must attach again.
    pub fn set_player_ids(&mut self, now: Time, player_ids: BTreeMap<String, String>) {
        let old = std::mem::replace(&mut self.player_ids, player_ids);
        let is_new = |id: &&String| !old.contains_key(*id) && matches!(self.stage, Stage::Playing(_));
        self.player_ids.keys().filter(is_new).for_each(|id| self.audience.detach(now, &Recipient::pilot(id)));
    }

    /// `from_id` is the seat that the packet came from, and alone decides whose command it is.
    pub fn handle_packet(&mut self, context: Context, from_id: &str, nonce: u32, body: Body) {
        let is_attached = self.audience.get(from_id).is_some_and(|viewer| viewer.nonce == nonce);
        match body {
            Body::Hello(hello) if !is_attached => self.attach(context, from_id, nonce, &hello),
            Body::Command(_) if is_attached && self.is_paused => {
                self.audience.detach(context.now, &Recipient::pilot(from_id))
            }
            Body::Command(command) if is_attached => self.handle_command(context, from_id, nonce, command),
            Body::Input(input) if is_attached => self.handle_input(context.now, from_id, &input),
            Body::Readiness(_) if is_attached && !self.admits(context.now, from_id, READINESS_WEIGHT) => {
                self.audience.detach(context.now, &Recipient::pilot(from_id))
            }
            body => match (self.audience.get_mut(from_id).filter(|_| is_attached), body) {
                (Some(viewer), Body::Readiness(readiness)) => viewer.readiness = readiness,
                (Some(viewer), Body::ViewsRead(count)) => viewer.views.handle_views_read(count),
                _ => {}
            },
        }
    }

    /// Call it in every frame.
    pub fn update(&mut self, context: Context) {
        if self.is_paused {
            self.pace.stop();
            return self.publish(context, |_, _| Due::No);
        }
        self.review_lobby(context);
        self.review_latecomers(context);
        self.review_attendance(context);
        self.review_loading(context);
        let before = self.game().map_or(0, JournaledGame::tick);
        self.run_ticks(context);
        self.review_ending(context.now);
        if let Some((game, view_rate)) = self.game().and_then(|game| Some((game, game.info().view_rate?))) {
            let views_until = |tick| tick * u64::from(view_rate) / u64::from(game.info().tick_rate);
            let due = if views_until(game.tick()) > views_until(before) { Due::Soon } else { Due::No };
            return self.publish(context, |_, _| due);
        }
        let are_views_due = context.now >= self.next_views_at;
        if are_views_due {
            self.next_views_at =
                (self.next_views_at + VIEW_INTERVAL_S).max(context.now + VIEW_INTERVAL_S / 2.0);
        }
        // Whoever has just had a view with an answer skips this one.
        self.publish(context, |_, viewer| {
            if are_views_due && !viewer.views.is_fresh(context.now) { Due::Reliably } else { Due::No }
        });
    }

    fn run_ticks(&mut self, Context { now, .. }: Context) {
        let Stage::Playing(game) = &mut self.stage else { return };
        if self.status.phase() != Phase::Running || !is_attended(game.players()) {
            return self.pace.stop();
        }
        let input_slots = if game.info().is_real_time() { game.players().len() } else { 0 };
        for _ in 0..self.pace.ticks_due(now, game.info().tick_rate) {
            for slot in 0..input_slots {
                let seat = &game.players()[slot];
                if is_at_play(seat) {
                    let viewer = self.audience.get_mut(&seat.id);
                    let fields = viewer.and_then(|viewer| viewer.input.take(game.info(), game.tick() + 1));
                    game.set_input(slot, fields);
                }
            }
            game.step();
        }
    }

    fn handle_input(&mut self, now: Time, id: &str, input: &Input) {
        if let (Stage::Playing(game), Some(viewer)) = (&self.stage, self.audience.get_mut(id)) {
            let match_s = game.info().seconds_of(game.tick()) + self.pace.since_tick_s(now);
            viewer.input.handle_input(now, (game.tick(), match_s), game.info(), input);
            viewer.views.handle_confirmation(input.view);
        }
    }

    fn attach(&mut self, context: Context, id: &str, nonce: u32, hello: &Hello) {
        let Some(member) = context.members.iter().find(|member| member.peer.id == id) else { return };
        if !self.admits(context.now, id, HELLO_WEIGHT) {
            return;
        }
        let has_rules = hello.rules.get(&self.status.rules) == Some(&self.status.rules_version)
            && (has_ended(self.status.phase()) || !hello.ended_ids.contains(&self.status.match_id));
        let key_hash = fingerprint(&hello.key);
        self.audience.attach(id, Viewer::new(nonce, has_rules, key_hash.clone()));
        self.outputs.push_back(Output::Restart(id.to_owned()));
        let (Stage::Playing(game), false) = (&mut self.stage, self.is_local) else { return };
        // A restarted game has its old seat and a new key. A game that has lost its seat has its old key. One
        // that has lost both needs a ticket.
        let is_vacant = |seat: &Seat| !context.members.iter().any(|other| holds(other, seat) && !other.away);
        let is_own = |seat: &Seat| match self.player_ids.get(id).filter(|_| !seat.player_id.is_empty()) {
            Some(player_id) => seat.player_id == *player_id,
            None => seat.key_hash == key_hash,
        };
        let by_proof = || game.players().iter().position(|seat| is_own(seat) && is_vacant(seat));
        if let Some(slot) = game.players().iter().position(|seat| holds(member, seat)).or_else(by_proof) {
            let (id, name) = (id.to_owned(), member.peer.name.clone());
            let seat = Seat { id, name, key_hash, ..game.players()[slot].clone() };
            if seat != game.players()[slot] {
                game.reseat(slot, seat);
            }
        }
        self.review_attendance(context);
    }

    fn handle_command(&mut self, context: Context, id: &str, nonce: u32, command: Command) {
        let admission = self.admit(context.now, id, weight(&command));
        if (&command.match_id, command.epoch) != (&self.status.match_id, self.status.epoch) {
            return;
        } else if admission == Admission::Ignored {
            return self.audience.detach(context.now, &Recipient::pilot(id));
        }
        if let Some(viewer) = self.audience.get_mut(id) {
            viewer.command_sequence = command.sequence;
        }
        let viewer = self.audience.with_rules(id);
        let slot = viewer.and(slot_of(&self.status.players, context.members, id));
        let veto =
            viewer.and_then(|viewer| self.handover.veto(self.status.epoch, &viewer.key_hash, &command));
        let answer = match (&mut self.stage, slot) {
            (Stage::Playing(game), Some(slot)) => game.repeat(slot, &command).unwrap_or_else(|| {
                let (reason, text) = if admission == Admission::TooFast {
                    (Refusal::TOO_FAST, "this player sends too many commands")
                } else if self.status.phase() == Phase::Loading {
                    (Reason::NOT_RUNNING, "the match is loading")
                } else {
                    return game.command(slot, command, veto);
                };
                game.refuse(&command, Rejection::new(reason, text))
            }),
            (stage, _) => {
                let (reason, text) = match stage {
                    Stage::Playing(_) => (Reason::NOT_A_PLAYER, "this game has no slot in the match"),
                    Stage::Lobby { .. } => (Reason::NOT_RUNNING, "the match has yet to start"),
                    Stage::Closed => (Reason::NO_ANSWER, "the match has ended, and its journal is lost"),
                };
                Rejection::new(reason, text).into_answer(command.id)
            }
        };
        // The view goes first, so that a script which has awaited the answer sees what its command did.
        self.publish(
            context,
            |other, _| if other == id && answer.reason.is_empty() { Due::Reliably } else { Due::No },
        );
        self.outputs.push_back(Output::Send(Recipient::pilot(id), packet(nonce, Body::Answer(answer))));
    }

    fn review_lobby(&mut self, context: Context) {
        let Stage::Lobby { lobby, book, .. } = &mut self.stage else { return };
        let is_admitted = |seat: &Seat| !self.status.needs_ticket || !seat.player_id.is_empty();
        let (candidates, unadmitted): (Vec<_>, Vec<_>) =
            applicants(&self.audience, context.members, &self.player_ids, &book.info).partition(is_admitted);
        let is_anyone_expected =
            context.members.iter().any(|it| self.audience.awaits_hello(context.now, &it.peer.id));
        let orders =
            self.audience.get(context.leader_id).map(|leader| leader.readiness.clone()).unwrap_or_default();
        let expects_more = is_anyone_expected || !unadmitted.is_empty();
        let outcome = match &self.status.reservation {
            Some(reservation) => reserved_seats(reservation, &candidates),
            None => lobby.review(context.now, &book.info, candidates, expects_more, &orders),
        };
        match outcome {
            (players, true) => self.start(players),
            (players, false) if players != self.status.players => {
                self.status.players = players;
                self.tell_everyone();
            }
            _ => {}
        }
    }

    /// A ranked match keeps the players with whom it began.
    fn review_latecomers(&mut self, context: Context) {
        if let (Stage::Playing(game), Phase::Running, false) =
            (&mut self.stage, self.status.phase(), self.status.needs_ticket)
        {
            let last_players = self.status.last_match.as_ref().map_or(&[][..], |last| &last.players);
            self.latecomers.review(context, game, &self.audience, &self.player_ids, last_players);
        }
    }

    fn start(&mut self, players: Vec<Seat>) {
        let Stage::Lobby { book, seed, is_checked, .. } = &self.stage else { return };
        let last = self.status.last_match.clone().unwrap_or_default();
        let players = Vec::from_iter(players.into_iter().map(|seat| with_last_slot(seat, &last.players)));
        let (options, last_result) = (self.status.options.clone(), last.result);
        let start = Start { options, players: players.clone(), last_result, ..Start::default() };
        let game = JournaledGame::start(book, *seed, start, *is_checked);
        self.stage = Stage::Playing(Box::new(game));
        self.status.players = players;
        self.status.set_phase(Phase::Loading);
        self.tell_everyone();
    }

    fn review_attendance(&mut self, Context { now, members, .. }: Context) {
        let (Stage::Playing(game), false) = (&mut self.stage, self.is_local || self.is_paused) else {
            return;
        };
        let timeout_s = game.info().away_timeout_s;
        for slot in 0..game.players().len() {
            let seat = &game.players()[slot];
            let mut connection = match self.audience.get(&seat.id) {
                _ if seat.is_computer => ConnectionState::Attached,
                _ if !members.iter().any(|member| holds(member, seat)) => ConnectionState::Gone,
                Some(viewer) if viewer.has_rules => ConnectionState::Attached,
                _ if self.audience.awaits_hello(now, &seat.id) => ConnectionState::Expected,
                _ => ConnectionState::Away,
            };
            if self.status.reservation.is_some() {
                connection = self.attendance.allow_for_unsaved_seat(slot, connection);
            }
            let presence = self.attendance.review(now, slot, game.players(), connection, timeout_s);
            if presence != seat.presence() {
                game.reseat(slot, Seat { presence: presence.into(), ..seat.clone() });
            }
        }
        if self.attendance.is_abandoned(now, game.players(), timeout_s) {
            game.end(&Outcome::abandoned());
        }
        if game.players() != self.status.players {
            self.status.players = game.players().to_vec();
            self.tell_everyone();
        }
    }

    fn review_loading(&mut self, context: Context) {
        let (Stage::Playing(game), Phase::Loading) = (&self.stage, self.status.phase()) else { return };
        let is_awaited = |seat: &Seat| match self.audience.get(&seat.id) {
            Some(viewer) => !viewer.readiness.is_loaded,
            None => !self.is_local && is_at_play(seat),
        };
        let is_late =
            context.now >= *self.waiting_since.get_or_insert(context.now) + game.info().loading_timeout_s;
        if game.ending().is_none() && (is_late || !game.players().iter().any(is_awaited)) {
            self.status.set_phase(Phase::Running);
            self.waiting_since = None;
            self.tell_everyone();
        }
    }

    /// If a result were announced before it is saved, the next authority could come to another one.
    fn review_ending(&mut self, now: Time) {
        let (Stage::Playing(game), false) = (&self.stage, has_ended(self.status.phase())) else { return };
        if game.ending().is_some() {
            let waited_s = now - *self.waiting_since.get_or_insert(now);
            if self.is_all_saved() {
                self.release_ending();
            } else if waited_s >= SAVE_TIMEOUT_S && self.status.phase() == Phase::Running {
                self.status.set_phase(Phase::Recovering);
                self.tell_everyone();
            }
        }
    }

    fn tell_everyone(&mut self) {
        self.audience.viewers_mut().for_each(|(_, viewer)| viewer.needs_status = true);
    }

    fn publish(&mut self, context: Context, due_of: impl Fn(&str, &Viewer) -> Due) {
        let (game, starts_in_s) = match &mut self.stage {
            Stage::Lobby { lobby, .. } => (None, lobby.time_left(context.now).map(|seconds| seconds as f32)),
            Stage::Playing(game) => (Some(&mut **game), None),
            Stage::Closed => (None, None),
        };
        let timeout_s = game.as_ref().map_or(0.0, |game| game.info().away_timeout_s);
        let countdowns = || {
            let times_out_in_s = self.attendance.times_left(context.now, &self.status.players, timeout_s);
            Status { starts_in_s, times_out_in_s, ..Status::default() }
        };
        publish(&mut self.audience, game, &self.status, countdowns, context, due_of, &mut self.outputs);
    }
}

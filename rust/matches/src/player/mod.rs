//! One game's side of a match, as a player or a spectator. It knows only "the authority", and not where that runs.

mod attachment;
mod commands;
pub(crate) mod controls;
mod interpolation;
pub(crate) mod lobby;
pub(crate) mod report;
pub(crate) mod view_reader;

use std::collections::VecDeque;
use std::rc::Rc;

use deltaplan_link::{Refusal, Time};
use deltaplan_protocol::matches::{
    Beacon, Command, CommitPoint, Ending, Hello, Input, Packet, Phase, Poll, Status, View,
};
use rand::RngExt;
use rand::rngs::StdRng;

use crate::failover::is_given_up;
use crate::failover::quorum::recency;
use crate::journal::reach;
use crate::packet::{Body, KEPT_ENDINGS, add_ending, check_size, ending_of, has_ended, packet};
use crate::player::attachment::Attachment;
use crate::player::commands::PendingCommands;
use crate::player::controls::Controls;
use crate::player::interpolation::Interpolation;
use crate::player::lobby::{Countdowns, Wishes};
use crate::player::report::{AuthorityLocation, Report, Shown};
use crate::player::view_reader::BadView;
use crate::reason::Reason;
use crate::rules::{Info, Library, MIN_TIMEOUT_S, Outcome, dictionary_in};
use crate::seen::Seen;
use crate::value::{Value, decode};

/// An authority that is silent for this long is blocked or lost.
const SILENCE_S: f64 = 3.0;
/// With a connection but no authority, a game gives the match up this much later than a new leader would.
const EXTRA_TIMEOUT_S: f64 = 20.0;
/// After a frame this long, all that the authority has sent meanwhile may still be unread.
const FROZEN_S: f64 = 60.0;
const MAX_ENDINGS: usize = 16;

pub(crate) struct Player {
    rng: StdRng,
    key: [u8; 16],
    attachment: Attachment,
    /// The last status, which outlasts its authority.
    status: Option<Rc<Status>>,
    saved: Option<CommitPoint>,
    poll: Option<Poll>,
    location: AuthorityLocation,
    /// The match's rules, if this game has them.
    info: Option<Rc<Info>>,
    last_tick: u64,
    heard_at: Time,
    updated_at: Time,
    /// Whether the last beacon said that the match is paused.
    is_paused: bool,
    pub wishes: Wishes,
    pub countdowns: Countdowns,
    pub is_loaded: bool,
    pub hold_loading: bool,
    commands: PendingCommands,
    /// `None` without a match, or without its rules.
    controls: Option<Controls>,
    pub interpolation: Interpolation,
    shown: Shown,
    /// The last endings that this game has reported. It reports one for each match, and never plays that match again.
    endings: Vec<Ending>,
    reports: VecDeque<Report>,
}

impl Player {
    pub fn new(mut rng: StdRng) -> Self {
        Self {
            key: rng.random(),
            attachment: Attachment::new(rng.random_range(1..=u32::MAX)),
            status: None,
            saved: None,
            poll: None,
            location: AuthorityLocation::default(),
            info: None,
            last_tick: 0,
            heard_at: 0.0,
            updated_at: 0.0,
            is_paused: false,
            wishes: Wishes::default(),
            countdowns: Countdowns::default(),
            is_loaded: false,
            hold_loading: false,
            commands: PendingCommands::new(rng.random()),
            controls: None,
            interpolation: Interpolation::default(),
            shown: Shown::default(),
            endings: Vec::new(),
            reports: VecDeque::new(),
            rng,
        }
    }

    /// Forgets the match, and the key to its slot.
    pub fn leave(&mut self, now: Time, cause: &str) {
        // Whether its last commands will be saved is no longer this game's concern.
        self.reports
            .extend(self.commands.abandon(cause).into_iter().filter(|it| matches!(it, Report::Answered(_))));
        self.key = self.rng.random();
        self.wishes.withdraw();
        self.controls = None;
        (self.status, self.saved, self.info, self.poll, self.location) = Default::default();
        self.detach();
        self.refresh(now);
    }

    /// The authority has changed, or what it sent is in doubt. A whole view follows the next hello.
    pub fn detach(&mut self) {
        self.attachment = Attachment::new(self.rng.random_range(1..=u32::MAX));
        self.commands.rewind();
        self.controls.iter_mut().for_each(Controls::restart);
    }

    pub fn nonce(&self) -> u32 {
        self.attachment.nonce
    }

    /// Whether the current authority has sent its status.
    pub fn is_welcomed(&self) -> bool {
        self.attachment.is_welcomed
    }

    /// Whether the last status is of a match that has started and not ended.
    pub fn is_in_match(&self) -> bool {
        self.status
            .as_ref()
            .is_some_and(|status| status.phase() != Phase::Lobby && !has_ended(status.phase()))
    }

    /// The last status, with the last commit point.
    pub fn last_status(&self) -> Option<Status> {
        self.status.as_deref().map(|status| Status { saved: self.saved, ..status.clone() })
    }

    /// The caller adds the versions of its rules and its copy of the journal.
    pub fn hello(&self) -> Hello {
        let ended_ids = self.endings.iter().map(|ending| ending.match_id.clone()).collect();
        let (key, poll) = (self.key.to_vec(), self.poll.clone());
        Hello { key, status: self.last_status(), poll, ended_ids, ..Hello::default() }
    }

    pub fn is_at_rest(&self) -> bool {
        self.status.is_none() && !self.attachment.is_prompted && self.reports.is_empty()
    }

    pub fn shown(&self) -> &Shown {
        &self.shown
    }

    /// The last tick that this game has seen of that match.
    pub fn last_tick(&self, match_id: &[u8]) -> u64 {
        self.status.as_ref().filter(|status| status.match_id == match_id).map_or(0, |_| self.last_tick)
    }

    /// The match's rules, if this game has them.
    pub fn info(&self) -> Option<&Info> {
        self.info.as_deref()
    }

    /// Does nothing without a match.
    pub fn set_input(&mut self, now: Time, value: &Value) -> Result<(), Refusal> {
        let Some(controls) = &mut self.controls else { return Ok(()) };
        controls.set_input(now, value, self.shown.status.slot.is_some())?;
        self.seal_input(now);
        Ok(())
    }

    /// The view with what this game has done since.
    pub fn predict(&mut self, now: Time) -> Value {
        let slot = self.shown.status.slot.filter(|_| self.is_running());
        let (seen, match_s) = (self.attachment.views.seen(), self.interpolation.match_time(now));
        let Some((controls, slot)) = self.controls.as_mut().zip(slot) else { return self.shown.view.clone() };
        let (view, faults) = controls.predict(now, match_s, &self.shown.status.players, slot as usize, seen);
        self.reports.extend(faults.into_iter().map(Report::Fault));
        view
    }

    pub fn set_location(&mut self, now: Time, location: AuthorityLocation) {
        self.location = location;
        self.refresh(now);
    }

    /// Returns the id that the answer will have.
    pub fn command(&mut self, now: Time, command: Command) -> Result<u64, Refusal> {
        if !matches!(self.shown.phase, Phase::Running | Phase::Recovering) {
            Err(Refusal::new(Reason::NOT_RUNNING, "no match is running"))
        } else if self.shown.status.slot.is_none() {
            Err(Refusal::new(Reason::NOT_A_PLAYER, "this game has no slot in the match"))
        } else {
            check_size(&command).map_err(|cause| Refusal::new(Reason::BAD_ARGUMENTS, cause))?;
            let id = self.commands.push(now, command.clone())?;
            let command = Command { id, sequence: self.commands.last_sequence(), ..command };
            self.controls.iter_mut().for_each(|controls| controls.handle_command(&command));
            Ok(id)
        }
    }

    /// Returns whether the beacon lists this player.
    pub fn handle_beacon(&mut self, now: Time, beacon: &Beacon) -> bool {
        let is_listed = beacon.nonces.contains(&self.attachment.nonce);
        if !is_listed && self.attachment.has_attached() {
            self.detach();
        }
        self.attachment.handle_beacon(is_listed);
        self.is_paused = beacon.is_paused;
        if is_listed {
            self.heard_at = now;
            if let Some(poll) = &beacon.poll {
                self.handle_poll(poll);
            }
        }
        if self.attachment.is_welcomed {
            self.saved = beacon.saved;
            // The views of a match in real time are a better clock, and may have passed this beacon.
            if !self.is_real_time() || !self.interpolation.is_running() {
                self.handle_tick(now, beacon.tick);
            }
            self.report_saved();
        }
        self.attachment.is_welcomed
    }

    /// An authority to which this game wasn't attached has saved the match up to there.
    pub fn handle_missed_save(&mut self, saved: CommitPoint) {
        self.saved = [saved].into_iter().chain(self.saved).max_by_key(reach);
    }

    /// The authority isn't to blame for the silence so far, so the time to give it up begins anew.
    pub fn excuse_silence(&mut self, now: Time) {
        self.heard_at = self.heard_at.max(now - SILENCE_S);
    }

    /// The server has no worker for the match. Only the server decides when to give up, and then sends `ended`.
    pub fn handle_vacancy(&mut self, now: Time, ended: Option<Status>, library: &Library) {
        self.excuse_silence(now);
        if let Some(status) = ended {
            self.reports.extend(self.commands.abandon("the match has ended, and no worker has it"));
            self.handle_status(now, status, library);
        }
        self.attachment.handle_vacancy();
    }

    /// The match has ended, and no authority is there to say so.
    pub fn handle_ending(&mut self, now: Time, ending: Ending) {
        if let Some(mut status) =
            self.last_status().filter(|it| it.match_id == ending.match_id && !has_ended(it.phase()))
        {
            add_ending(&mut status, ending.clone());
            self.status = Some(Rc::new(Status { saved: None, ..status }));
            self.refresh(now);
            self.report_ending(&ending);
        }
    }

    pub fn handle_packet(&mut self, now: Time, nonce: u32, body: Body, library: &Library) {
        if nonce != self.attachment.nonce {
            return;
        }
        self.heard_at = now;
        match body {
            Body::View(view) => self.handle_view(now, &view),
            Body::Status(status) => self.handle_status(now, status, library),
            Body::Answer(answer) => {
                self.controls.iter_mut().for_each(|controls| controls.handle_answer(&answer));
                self.refresh(now);
                self.reports.extend(self.commands.handle_answer(self.epoch(), answer));
                self.report_saved();
            }
            Body::Notice(notice) if self.attachment.is_welcomed => {
                self.refresh(now);
                let data = decode(&notice.data).unwrap_or_default();
                self.reports.push_back(Report::Notified { name: notice.name, data });
            }
            _ => {}
        }
    }

    /// `is_paced` is false if there is no network. `is_leader` says that this game leads the zone.
    pub fn poll_packet(&mut self, now: Time, is_paced: bool, is_leader: bool) -> Option<Packet> {
        let has_view = self.attachment.views.seen().view != Value::Nil;
        let readiness = self.wishes.readiness(has_view && (self.is_loaded || !self.hold_loading), is_leader);
        let is_authority = is_leader && !self.location.is_on_worker;
        let knows_match = self.status.as_deref().is_some_and(|it| !is_given_up(it));
        let body = if self.attachment.poll_hello(now, knows_match) {
            Body::Hello(self.hello())
        } else if let Some(update) = self.attachment.poll_update(now, readiness, is_paced) {
            update
        } else if let Some(input) = self.controls.as_mut().and_then(|it| it.poll_input(now, !is_authority)) {
            Body::Input(Input { view: self.attachment.views.confirm(), ..input })
        } else {
            let takes_commands = self.attachment.is_welcomed && !self.is_paused;
            let status =
                self.status.as_ref().filter(|status| takes_commands && status.phase() != Phase::Loading)?;
            let command = self.commands.poll_command(now, status.epoch, is_paced)?;
            Body::Command(Command { match_id: status.match_id.clone(), ..command })
        };
        Some(packet(self.attachment.nonce, body))
    }

    /// Call it in every frame, after the packets.
    pub fn update(&mut self, now: Time, is_connected: bool) {
        if now - std::mem::replace(&mut self.updated_at, now) > FROZEN_S || !is_connected {
            self.excuse_silence(now);
        }
        let timeout_s = self.info.as_ref().map_or(MIN_TIMEOUT_S, |info| info.timeout_s());
        let is_overdue = now >= self.heard_at + timeout_s + EXTRA_TIMEOUT_S;
        if let Some(status) = self.status.clone().filter(|status| is_overdue && !has_ended(status.phase())) {
            self.detach();
            self.give_up(now, &status.match_id, "the match has lost its authority");
        }
        self.refresh(now);
        self.interpolation.update(now, self.info.as_deref());
        if self.controls.as_mut().is_some_and(Controls::begin_frame) {
            self.seal_input(now);
        }
    }

    pub fn report(&mut self, report: Report) {
        self.reports.push_back(report);
    }

    pub fn poll_report(&mut self) -> Option<Report> {
        self.reports.pop_front()
    }

    /// Whether ticks run, and this attachment has a view of them.
    fn is_running(&self) -> bool {
        self.shown.phase == Phase::Running
            && self.attachment.is_welcomed
            && self.attachment.views.seen().view != Value::Nil
    }

    fn is_real_time(&self) -> bool {
        self.info.as_ref().is_some_and(|info| info.is_real_time())
    }

    fn seal_input(&mut self, now: Time) {
        let is_running = self.is_running();
        if let Some(controls) = self.controls.as_mut().filter(|_| is_running) {
            let seen_s = self.interpolation.seen_s(now).unwrap_or(self.shown.time_s);
            controls.seal(now, self.attachment.views.seen().tick, self.interpolation.match_time(now), seen_s);
        }
    }

    fn handle_view(&mut self, now: Time, view: &View) {
        match self.attachment.views.handle_view(view) {
            Err(BadView) => {
                self.detach();
                self.attachment.hello_at = Some(now);
            }
            Ok(true) if self.attachment.is_welcomed => {
                self.controls.iter_mut().for_each(|controls| controls.handle_view(now, view));
                self.handle_tick(now, view.tick);
            }
            Ok(_) => {}
        }
    }

    /// An older poll never replaces a newer one, because a quorum may depend on this game having seen the newer.
    fn handle_poll(&mut self, poll: &Poll) {
        let is_older = |known: &Poll| known.match_id == poll.match_id && recency(poll) < recency(known);
        if !self.poll.as_ref().is_some_and(is_older) {
            self.poll = Some(poll.clone());
            self.attachment.round = poll.round;
        }
    }

    fn give_up(&mut self, now: Time, match_id: &[u8], cause: &str) {
        self.reports.extend(self.commands.abandon(cause));
        let ending = Outcome::aborted(Reason::AUTHORITY_LOST).ending(match_id.to_vec(), &[], 0, None);
        self.handle_ending(now, ending);
    }

    fn handle_status(&mut self, now: Time, mut status: Status, library: &Library) {
        if ending_of(&status, &status.match_id).is_some_and(|ending| !ending.seed.is_empty()) {
            self.commands.handle_end();
        }
        if let Some(own) = self.endings.iter().find(|ending| ending.match_id == status.match_id) {
            add_ending(&mut status, own.clone());
        }
        let old = self.status.clone().unwrap_or_default();
        if old.match_id != status.match_id {
            // A game that was away may have missed the end of its match. If no ending exists, its copy was discarded.
            let is_recent = status.number <= old.number.saturating_add(KEPT_ENDINGS as u32);
            match ending_of(&status, &old.match_id) {
                Some(ending) => self.handle_ending(now, ending.clone()),
                None if is_recent && self.saved.is_some() => {
                    self.give_up(now, &old.match_id, "the match is discarded")
                }
                None => {}
            }
            self.reports.extend(self.commands.abandon("another match has taken this one's place"));
            self.is_loaded = false;
        }
        self.wishes.handle_status(&old, &status);
        self.countdowns = Countdowns::take_from(now, &mut status);
        self.attachment.views.note_status();
        let book = library.find_version(&status.rules, &status.rules_version);
        if let Err(refusal) = &book
            && (old.number, &old.rules) != (status.number, &status.rules)
        {
            self.reports.push_back(Report::Fault(refusal.clone()));
        }
        if old.match_id != status.match_id || self.controls.is_none() {
            self.controls = book.as_ref().ok().map(|book| Controls::new(book, &status));
        }
        self.info = book.ok().map(|book| book.info.clone());
        // A beacon may have overtaken the status, with a later commit point.
        if !std::mem::replace(&mut self.attachment.is_welcomed, true) {
            self.saved = status.saved;
        }
        self.saved =
            [self.saved, status.saved].into_iter().flatten().max_by_key(|commit_point| commit_point.offset);
        let status = Rc::new(Status { saved: None, ..status });
        self.status = Some(status.clone());
        self.refresh(now);
        if !self.interpolation.is_running() {
            self.handle_tick(now, self.attachment.views.seen().tick);
        }
        self.report_saved();
        if let Some(ending) = ending_of(&status, &status.match_id) {
            self.report_ending(ending);
        }
    }

    fn handle_tick(&mut self, now: Time, tick: u64) {
        self.last_tick = tick;
        match self.shown.phase {
            Phase::Running => self.interpolation.handle_time(now, self.seconds(tick)),
            _ => self.interpolation.stop_at(self.seconds(tick)),
        }
    }

    fn seconds(&self, tick: u64) -> f64 {
        self.info.as_ref().map_or(0.0, |info| info.seconds_of(tick))
    }

    fn report_saved(&mut self) {
        let (epoch, saved) = (self.epoch(), self.saved.map_or(0, |commit_point| commit_point.offset));
        self.reports.extend(std::iter::from_fn(|| self.commands.poll_saved(epoch, saved)));
    }

    fn epoch(&self) -> u32 {
        self.status.as_ref().map_or(0, |status| status.epoch)
    }

    fn report_ending(&mut self, ending: &Ending) {
        if self.info.is_some() && !self.endings.iter().any(|known| known.match_id == ending.match_id) {
            self.endings.push(ending.clone());
            self.endings.drain(..self.endings.len().saturating_sub(MAX_ENDINGS));
            self.reports.push_back(Report::Finished(dictionary_in(&ending.result)));
        }
    }

    /// Tells the game what has changed. Changes within one phase are merged until it has read them.
    fn refresh(&mut self, now: Time) {
        let mut shown = Shown { location: self.location, ..Shown::default() };
        if let Some(status) = self.status.clone().filter(|_| self.info.is_some()) {
            let is_lost = !self.attachment.is_welcomed || self.is_paused || now >= self.heard_at + SILENCE_S;
            let phase = match status.phase() {
                Phase::Running if is_lost => Phase::Recovering,
                phase => phase,
            };
            let Seen { view, tick, unchanged_until, revision, .. } = self.attachment.views.seen();
            shown = if self.attachment.is_welcomed && phase != Phase::Lobby && *view != Value::Nil {
                Shown {
                    phase,
                    status,
                    view: view.clone(),
                    tick: *tick,
                    time_s: self.seconds(*tick),
                    unchanged_until_s: self.seconds(*unchanged_until),
                    revision: *revision,
                    ..shown
                }
            } else if status.match_id == self.shown.status.match_id && phase != Phase::Lobby {
                Shown { phase, status, location: self.location, ..self.shown.clone() }
            } else {
                Shown { phase, status, ..shown }
            };
        }
        if shown == self.shown {
            return;
        }
        if shown.phase != Phase::Running {
            let is_recovering = shown.phase == Phase::Recovering;
            self.interpolation.stop_at(if is_recovering {
                self.seconds(self.last_tick)
            } else {
                shown.time_s
            });
        }
        let stage = |it: &Shown| (it.phase, it.status.number);
        self.reports
            .pop_back_if(|last| matches!(last, Report::Changed(last) if stage(last) == stage(&shown)));
        self.reports.push_back(Report::Changed(shown.clone()));
        self.shown = shown;
    }
}

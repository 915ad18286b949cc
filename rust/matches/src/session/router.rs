//! Routes packets between a game's player, its copy of the journal, its own authority if it has one, and the server.

use deltaplan_link::roster::ZoneView;
use deltaplan_link::streams::Input;
use deltaplan_link::{Endpoint, Recipient, Refusal, Time};
use deltaplan_protocol::matches::{
    Beacon, Chunk, Command, Hello, Packet, Seat, Status, WorkerStatus, request,
};
use prost::Message;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::authority::Authority;
use crate::authority::context::{Context, Output};
use crate::authority::lobby::local_zone;
use crate::failover::backfill::{Backfill, Gap};
use crate::failover::replica::{Purpose, Replica};
use crate::journal::replay::replay_of;
use crate::leader::Leader;
use crate::outbox::Outbox;
use crate::packet::{Body, VERSION, ending_of, has_ended, is_datagram, last_match, packet};
use crate::player::Player;
use crate::player::report::Report;
use crate::reason::Reason;
use crate::rules::{Library, Rulebook};
use crate::session::catch_up::CatchUp;
use crate::session::leadership::Leadership;
use crate::session::worker_requests::{AttachmentKey, WorkerRequests};
use crate::value::{MAX_STATE_BYTES, Value};

/// The largest packets: a whole view from an authority, and from anyone else a hello.
const MAX_AUTHORITY_PACKET_BYTES: usize = MAX_STATE_BYTES + 1024;
const MAX_GUEST_PACKET_BYTES: usize = 64 * 1024;

pub(crate) struct Router {
    pub library: Library,
    /// Offline this is a made-up zone, in which `my_id` is the slot that is being played.
    pub zone: ZoneView,
    pub leadership: Leadership,
    pub worker_requests: WorkerRequests,
    pub player: Player,
    replica: Replica,
    backfill: Backfill,
    catch_up: CatchUp,
    pub outbox: Outbox,
    pub last_chunk_at: Time,
    has_met_other_version: bool,
    rng: StdRng,
}

/// Queries.
impl Router {
    pub fn new(seed: [u8; 32]) -> Self {
        let mut rng = StdRng::from_seed(seed);
        Self {
            library: Library::default(),
            zone: ZoneView::default(),
            leadership: Leadership::new(StdRng::from_seed(rng.random())),
            player: Player::new(StdRng::from_seed(rng.random())),
            worker_requests: WorkerRequests::default(),
            replica: Replica::default(),
            backfill: Backfill::default(),
            catch_up: CatchUp::default(),
            outbox: Outbox::default(),
            last_chunk_at: f64::NEG_INFINITY,
            has_met_other_version: false,
            rng,
        }
    }

    /// The status of this game's own authority, or else the last one that it received.
    pub fn status(&self) -> Option<Status> {
        match self.leadership.leader() {
            Some(leader) => Some(leader.authority.status().clone()),
            _ => self.player.last_status(),
        }
    }

    pub fn is_offline(&self) -> bool {
        self.leadership.leader().is_some_and(|leader| leader.authority.is_local())
    }

    pub fn is_on_worker(&self) -> bool {
        self.worker_requests.location.is_on_worker
    }

    pub fn is_aborting(&self) -> bool {
        self.leadership.leader().is_some_and(Leader::is_aborting)
    }

    pub fn own_replay(&self, match_id: &[u8]) -> Option<Vec<u8>> {
        let journal = match self.leadership.leader() {
            Some(leader) if leader.authority.status().match_id == match_id => leader.replay_journal(),
            _ => self.replica.replay_journal(ending_of(&self.player.shown().status, match_id)?),
        };
        journal.map(|journal| replay_of(journal.bytes()))
    }
}

/// Actions that `Matches` has checked and allowed.
impl Router {
    pub fn open(&mut self, now: Time, book: Rulebook, options: Vec<u8>) {
        if self.is_on_worker() {
            self.worker_requests.dismiss(self.rng.random_range(1..=u32::MAX), book, options);
            self.route(now);
        } else {
            self.open_here(now, &book, options);
        }
    }

    pub fn ask(&mut self, now: Time, request: request::Body) {
        self.worker_requests.ask(self.rng.random_range(1..=u32::MAX), request);
        self.route(now);
    }

    pub fn play_offline(&mut self, now: Time, book: &Rulebook, options: Vec<u8>, mut seats: Vec<Seat>) {
        self.player.wishes.choose_for(&mut seats[0], &book.info);
        let last = self.status().unwrap_or_default();
        let (number, last_match) = (last.number + 1, last_match(&last, &book.info.name, &book.info.version));
        self.leave(now, "another match has taken this one's place");
        self.zone = local_zone(&seats);
        let status = Status { number, epoch: 1, options, last_match, ..Status::default() };
        let mut authority = self.leadership.open(book, status);
        authority.start_locally(seats);
        self.lead(now, authority);
    }

    /// Offline, switches to another member of the made-up zone.
    pub fn play_as(&mut self, now: Time, id: String) {
        if let Some(leader) = self.leadership.leader_mut() {
            leader.authority.audience.detach(now, &Recipient::Everyone);
        }
        self.zone.my_id = id.clone();
        self.zone.leader_id = id;
        self.player.detach();
    }

    /// Ends a match that this game runs, or would take over.
    pub fn abort(&mut self, now: Time, status: Status) {
        match self.leadership.leader() {
            Some(_) => self.with_leader(now, Leader::abort),
            None => self.lead(now, Authority::closed(status, Reason::CANCELLED)),
        }
    }

    pub fn command(&mut self, now: Time, command: Command) -> Result<u64, Refusal> {
        let id = self.player.command(now, command)?;
        self.route(now);
        Ok(id)
    }

    pub fn set_input(&mut self, now: Time, value: &Value) -> Result<(), Refusal> {
        self.player.set_input(now, value).map(|()| self.route(now))
    }

    /// Does nothing while that download runs, or there is nobody to ask.
    pub fn fetch_replay(&mut self) {
        let has_source = !self.zone.is_reconnecting && !self.worker_requests.is_authority(&self.zone);
        if has_source && self.replica.purpose() != Some(Purpose::Replay) {
            self.download(Purpose::Replay);
        }
    }
}

/// Input from the zone, and output to it.
impl Router {
    pub fn handle_input(&mut self, now: Time, input: Input) {
        match input {
            Input::Zone(view) if self.is_offline() && !view.is_inside() => {}
            Input::Zone(view) => self.handle_zone(now, *view),
            _ if self.is_offline() => {}
            Input::Message { from, data, .. } => self.handle_message(now, &from, &data, false),
            Input::Datagram { from, data } => {
                self.handle_message(now, &Endpoint::from_wire(&from), &data, true)
            }
            Input::Gap(from) => {
                if from == Some(Endpoint::Server) {
                    self.worker_requests.handle_missed();
                }
                if let Some(leader) = self.leadership.leader_mut() {
                    leader.authority.audience.detach(now, &from.map_or(Recipient::Everyone, Recipient::from));
                } else if from.is_none_or(|from| from == self.authority()) {
                    self.player.detach();
                    self.replica.stop();
                }
            }
        }
        if let Some(ending) = self.catch_up.poll_ending(&self.zone, &self.player) {
            self.player.handle_ending(now, ending);
        }
        self.route(now);
    }

    pub fn update(&mut self, now: Time) {
        if self.zone.is_reconnecting {
            self.leadership.resign(&mut self.replica);
        }
        let Self { leadership, zone, player, library, replica, outbox, catch_up, .. } = self;
        let may_be_outdated = leadership.leader().is_none() && catch_up.may_be_outdated(now, player);
        if !may_be_outdated
            && let Some(leader) = leadership.review_failover(now, zone, player, library, replica, outbox)
        {
            self.install(now, leader);
        }
        self.route(now);
        self.with_leader(now, Leader::update);
        self.route(now);
        self.review_backfill(now);
        self.player.update(now, !self.zone.is_reconnecting);
        self.route(now);
    }

    fn may_attach(&self, now: Time) -> bool {
        !self.zone.is_reconnecting
            && (self.is_on_worker() || !self.catch_up.may_be_outdated(now, &self.player))
    }

    fn authority(&self) -> Endpoint {
        self.worker_requests.authority(&self.zone)
    }

    fn handle_message(&mut self, now: Time, from: &Endpoint, data: &[u8], is_unreliable: bool) {
        if let Some(from_id) = from.pilot_id().filter(|_| data.len() <= MAX_GUEST_PACKET_BYTES)
            && (self.zone.is_hidden || self.catch_up.is_reading(now))
            && let Ok(Packet { version: VERSION, body: Some(Body::Beacon(beacon)), .. }) =
                Packet::decode(data)
        {
            let sender = (from_id, from_id == self.zone.leader_id);
            self.catch_up.handle_beacon(now, sender, beacon, &mut self.player, &mut self.replica);
        }
        let is_known = from.pilot_id().map_or(self.zone.has_workers, |id| self.zone.member(id).is_some());
        let may_be_authority = from.pilot_id().is_none_or(|id| id == self.zone.leader_id);
        let max_bytes = if may_be_authority { MAX_AUTHORITY_PACKET_BYTES } else { MAX_GUEST_PACKET_BYTES };
        let is_accepted = is_known && data.len() <= max_bytes;
        let packet = is_accepted.then(|| Packet::decode(data).ok()).flatten();
        let Some(packet) = packet.filter(|packet| !is_unreliable || is_datagram(packet)) else { return };
        if from.pilot_id() != Some(&self.zone.my_id) {
            self.receive(now, from, packet);
        } else if let (Some(Body::Receipt(round)), Some(leader)) = (packet.body, self.leadership.leader_mut())
        {
            leader.handle_echo(packet.nonce, round);
        }
    }

    fn handle_zone(&mut self, now: Time, mut view: ZoneView) {
        // A hidden game is away for the others, and reads old news when it runs again. So it acts as if it had no link.
        view.is_reconnecting |= view.is_hidden;
        if view.code != self.zone.code && self.zone.is_inside() {
            self.leave(now, "this game has left the zone");
        }
        if self.zone.is_hidden || view.is_hidden {
            self.player.excuse_silence(now);
        }
        if self.zone.is_hidden && !view.is_hidden {
            self.catch_up.handle_return(now);
        }
        let before = self.worker_requests.attachment_key(&self.zone);
        if view.is_reconnecting || view.my_id != self.zone.my_id {
            self.worker_requests.rewind();
        }
        self.zone = view;
        // A new leader may be named a moment before the roster has it back.
        self.outbox.retain(|id| id == self.zone.leader_id || self.zone.member(id).is_some_and(|it| !it.away));
        if !self.zone.has_workers {
            self.worker_requests = WorkerRequests::default();
        }
        self.review_attachment(now, before);
        self.leadership.note_hidden_members(&self.zone);
    }

    fn handle_worker_status(&mut self, now: Time, worker_status: WorkerStatus) {
        if let Some(ending) = &worker_status.ending {
            self.player.handle_ending(now, ending.clone());
        }
        let before = self.worker_requests.attachment_key(&self.zone);
        self.worker_requests.handle_worker_status(&worker_status);
        self.review_attachment(now, before);
        if worker_status.is_on_worker && worker_status.epoch == 0 {
            self.player.handle_vacancy(now, worker_status.status, &self.library);
        } else if let Some((book, options)) =
            self.worker_requests.take_own_lobby().filter(|_| self.zone.is_leader())
        {
            self.open_here(now, &book, options);
        }
    }

    fn review_attachment(&mut self, now: Time, before: AttachmentKey) {
        if before != self.worker_requests.attachment_key(&self.zone) {
            self.leadership.resign(&mut self.replica);
            self.outbox.clear(|to| *to != Recipient::Server);
            self.replica.stop();
            self.player.detach();
            if self.worker_requests.is_authority(&self.zone) && !self.zone.is_reconnecting {
                self.leadership.handle_lead(now, &self.zone, self.player.last_status().is_some());
            }
        }
        if self.player.shown().location != self.worker_requests.location {
            self.player.set_location(now, self.worker_requests.location);
        }
    }

    fn open_here(&mut self, now: Time, book: &Rulebook, options: Vec<u8>) {
        let last = self.status().unwrap_or_default();
        let last_match = last_match(&last, &book.info.name, &book.info.version);
        let status = Status { number: last.number.saturating_add(1), epoch: 1, options, last_match, ..last };
        let authority = self.leadership.open(book, status);
        self.replica.replace(None);
        self.lead(now, authority);
    }

    fn leave(&mut self, now: Time, cause: &str) {
        self.leadership.resign(&mut self.replica);
        (self.zone, self.worker_requests, self.replica, self.backfill, self.outbox) = Default::default();
        self.catch_up = CatchUp::default();
        self.player.leave(now, cause);
    }

    fn lead(&mut self, now: Time, authority: Authority) {
        let leader = self.leadership.appoint(authority);
        self.install(now, leader);
    }

    fn install(&mut self, now: Time, leader: Leader) {
        self.outbox.clear(|to| *to != Recipient::Server);
        self.replica.stop();
        self.player.detach();
        for (id, (nonce, hello)) in self.leadership.install(leader) {
            self.pass_to_leader(now, &id, nonce, Body::Hello(hello));
        }
        // The first round attaches this game's own player, and the second sends it the status.
        self.player.handle_beacon(now, &Beacon::default());
        self.route(now);
        self.with_leader(now, Leader::update);
        self.route(now);
    }

    fn review_backfill(&mut self, now: Time) {
        let gap = gap_of(&mut self.leadership, &mut self.replica);
        if let Some(gap) = &gap
            && let Some(fetch) = self.backfill.poll_fetch(now, gap, || self.rng.random())
        {
            self.outbox.push(gap.source.clone(), &fetch);
        }
        let is_backfilling = gap.is_some() && !self.backfill.is_exhausted;
        if let Some(leader) = self.leadership.leader_mut() {
            leader.is_backfilling = is_backfilling;
        }
    }

    fn download(&mut self, purpose: Purpose) {
        let fetch = self.replica.begin(self.authority(), self.rng.random(), purpose);
        self.outbox.push(self.authority(), &fetch);
    }

    /// Passes on all that the authority and the player have to send.
    fn route(&mut self, now: Time) {
        let my_id = self.zone.my_id.clone();
        loop {
            if let Some(leader) = self.leadership.leader_mut()
                && let Some(output) = leader.poll_output(&my_id)
            {
                match output {
                    Output::Send(to, packet) => {
                        let is_for_me = to.includes(&my_id);
                        if (!is_for_me || to == Recipient::Everyone) && !self.is_offline() {
                            self.outbox.push(to, &packet);
                        }
                        if is_for_me {
                            self.receive(now, &Endpoint::pilot(&my_id), packet);
                        }
                    }
                    Output::Echo(packet) => self.outbox.push(Recipient::pilot(&my_id), &packet),
                    Output::Restart(id) => self.outbox.clear(|to| to.to_wire() == id),
                    Output::Fault(fault) => self.player.report(Report::Fault(fault)),
                }
            } else if !self.zone.is_reconnecting
                && let Some(request) = self.worker_requests.poll_packet()
            {
                self.outbox.push(Recipient::Server, &request);
            } else if self.zone.is_inside()
                && (self.may_attach(now) || self.leadership.leader().is_some())
                && let Some(mut packet) =
                    self.player.poll_packet(now, !self.is_offline(), self.zone.is_leader())
            {
                if let Some(Body::Hello(hello)) = &mut packet.body {
                    self.complete_hello(hello);
                }
                if self.worker_requests.is_authority(&self.zone) {
                    self.receive(now, &Endpoint::pilot(&my_id), packet);
                } else {
                    self.outbox.push(self.authority(), &packet);
                }
            } else {
                return;
            }
        }
    }

    fn complete_hello(&self, hello: &mut Hello) {
        hello.rules = self.library.versions();
        // A worker believes only the database.
        hello.status.take_if(|_| self.is_on_worker());
        if let Some(copy) = hello.status.as_ref().and_then(|status| self.replica.copy_of(&status.match_id)) {
            hello.copy = Some(copy.rank);
            hello.seed = copy.seed.0.to_vec();
            hello.copy_ending = copy.journal.ending();
        }
    }

    fn receive(&mut self, now: Time, from: &Endpoint, Packet { version, nonce, body }: Packet) {
        let (from_id, is_from_server) = (from.to_wire(), *from == Endpoint::Server);
        let is_from_authority = is_from_server || (!self.is_on_worker() && from_id == self.zone.leader_id);
        match body {
            _ if version != VERSION
                && is_from_authority
                && !std::mem::replace(&mut self.has_met_other_version, true) =>
            {
                let ours = env!("CARGO_PKG_VERSION");
                let text = format!(
                    "the match's authority has another release of deltaplan_net, and this game has {ours}"
                );
                self.player.report(Report::Fault(Refusal::new(Refusal::UNSUPPORTED, text)));
            }
            Some(_) if version != VERSION => {}
            Some(Body::WorkerStatus(worker_status)) if is_from_server => {
                self.handle_worker_status(now, worker_status)
            }
            Some(Body::Verdict(verdict)) if is_from_server => {
                if let Some(refusal) = self.worker_requests.handle_verdict(nonce, verdict) {
                    self.player.report(Report::Fault(refusal));
                }
            }
            Some(Body::Beacon(beacon)) if is_from_server => {
                let before = self.worker_requests.attachment_key(&self.zone);
                self.worker_requests.handle_beacon(nonce);
                self.review_attachment(now, before);
                self.player.handle_beacon(now, &beacon);
            }
            Some(Body::Beacon(beacon)) if is_from_authority => self.handle_beacon(now, &beacon),
            Some(body @ (Body::Status(_) | Body::View(_) | Body::Answer(_) | Body::Notice(_)))
                if is_from_authority =>
            {
                if let Body::Status(_) = body {
                    self.leadership.note_authority(from_id, &self.zone);
                }
                self.player.handle_packet(now, nonce, body, &self.library)
            }
            Some(Body::Hello(hello)) if self.worker_requests.is_authority(&self.zone) => {
                self.handle_hello(now, from_id, nonce, hello)
            }
            Some(Body::Fetch(fetch)) if is_from_authority => {
                if let Some(chunk) = self.replica.serve(&fetch) {
                    self.outbox.push(from.clone(), &packet(nonce, Body::Chunk(chunk)));
                }
            }
            Some(Body::Chunk(chunk)) => self.handle_chunk(now, from, nonce, chunk),
            Some(body) => self.pass_to_leader(now, from_id, nonce, body),
            None => {}
        }
    }

    fn handle_chunk(&mut self, now: Time, from: &Endpoint, nonce: u32, chunk: Chunk) {
        if *from == self.authority() {
            self.last_chunk_at = now;
        }
        if self.backfill.expects(nonce) {
            if let Some(gap) =
                gap_of(&mut self.leadership, &mut self.replica).filter(|gap| gap.source == *from)
            {
                self.backfill.handle_chunk(now, gap, chunk);
            }
        } else if let Some(fetch) = self.replica.handle_chunk(from, nonce, chunk) {
            self.outbox.push(from.clone(), &fetch);
            if let Some((failover, from_id)) = self.leadership.failover_mut().zip(from.pilot_id()) {
                failover.handle_chunk(now, from_id);
            }
        }
    }

    fn handle_beacon(&mut self, now: Time, beacon: &Beacon) {
        let is_attached = self.player.handle_beacon(now, beacon);
        let is_backup = beacon.backup == self.player.nonce();
        let backup = Purpose::Backup { appointment: beacon.appointment };
        match self.replica.purpose() {
            Some(Purpose::Backup { .. }) if !is_backup => self.replica.stop(),
            Some(purpose) if purpose == backup => {}
            Some(Purpose::Replay) if has_ended(self.player.shown().phase) => {}
            _ if is_backup => self.download(backup),
            None if is_attached && beacon.is_kept && !has_ended(self.player.shown().phase) => {
                self.replica.replace(None);
            }
            _ => {}
        }
    }

    fn handle_hello(&mut self, now: Time, from_id: &str, nonce: u32, hello: Hello) {
        if from_id != self.zone.my_id
            && self.leadership.review_hello(now, &self.zone, from_id, &hello, &mut self.replica)
        {
            self.player.detach();
        }
        match self.leadership.failover_mut() {
            Some(failover) => _ = failover.reports.insert(from_id.to_owned(), (nonce, hello)),
            None => self.pass_to_leader(now, from_id, nonce, Body::Hello(hello)),
        }
    }

    fn pass_to_leader(&mut self, now: Time, id: &str, nonce: u32, body: Body) {
        self.with_leader(now, |leader, context, zone| leader.handle_packet(context, zone, id, nonce, body));
    }

    fn with_leader(&mut self, now: Time, action: impl FnOnce(&mut Leader, Context, &ZoneView)) {
        if let Some(leader) = self.leadership.leader_mut() {
            let backlog = |id: &str| self.outbox.backlog(id);
            let ZoneView { members, my_id, .. } = &self.zone;
            action(
                leader,
                Context { now, members, leader_id: my_id, own_id: Some(my_id), backlog: &backlog },
                &self.zone,
            );
        }
    }
}

fn gap_of<'a>(leadership: &'a mut Leadership, replica: &'a mut Replica) -> Option<Gap<'a>> {
    leadership.leader_mut().map_or_else(|| replica.gap(), Leader::gap)
}

//! Who is connected to whom. It turns what the zone and the other peers say into steps, and carries them out.

use std::collections::{BTreeSet, VecDeque};

use deltaplan_link::Time;
use deltaplan_protocol::MAX_MEMBERS;
use deltaplan_protocol::multiplayer::head::Control;
use deltaplan_protocol::multiplayer::{Accept, Bundle, Close, Guests, Join, Open, Policy};
use rand::RngExt;
use rand::rngs::StdRng;

use crate::absences::Absences;
use crate::aliases::{ALIASES, Aliases};
use crate::guest::Guest;
use crate::roster::{PeerId, Roster, SERVER};
use crate::sender::Sender;
use crate::server::Server;
use crate::settings::Settings;
use crate::step::{Change, Status, Step};

enum Role {
    /// The zone has yet to be entered.
    Undecided,
    Server(Server),
    Guest(Guest),
    Closed,
}

/// An argument named `sender` holds the links.
pub(crate) struct Session {
    rng: StdRng,
    role: Role,
    roster: Roster,
    /// What the engine knows: this game's id, the status, and which pilot is peer 1.
    id: PeerId,
    status: Status,
    server: PeerId,
    is_refusing: bool,
    settings: Settings,
    /// `None` until the first link.
    policy: Option<Policy>,
    /// Those whom the last server has admitted.
    guests: Vec<PeerId>,
    was_admitted: bool,
    /// This game's own, if it has drawn one.
    alias: Option<PeerId>,
    aliases: Aliases,
    absences: Absences,
    first_frame_at: Option<Time>,
    steps: VecDeque<Step>,
}

/// What a step has come to.
pub(crate) struct Outcome {
    pub change: Change,
    /// The server's first packets, which follow.
    pub bundle: Option<Bundle>,
}

impl Session {
    pub fn new(rng: StdRng) -> Self {
        Self {
            rng,
            role: Role::Undecided,
            roster: Roster::default(),
            id: 0,
            status: Status::Connecting,
            server: 0,
            is_refusing: false,
            settings: Settings::default(),
            policy: None,
            guests: Vec::new(),
            was_admitted: false,
            alias: None,
            aliases: Aliases::default(),
            absences: Absences::default(),
            first_frame_at: None,
            steps: VecDeque::new(),
        }
    }

    pub fn id(&self) -> PeerId {
        self.id
    }

    pub fn status(&self) -> Status {
        self.status
    }

    /// The pilot who is peer 1, or 0.
    pub fn server(&self) -> PeerId {
        self.server
    }

    pub fn set_refusing(&mut self, is_refusing: bool) {
        self.is_refusing = is_refusing;
    }

    pub fn policy(&self) -> Policy {
        self.policy.unwrap_or(self.settings.policy)
    }

    pub fn configure(&mut self, settings: Settings) {
        self.settings = settings;
    }

    /// Gives this game an id before it has a zone.
    pub fn draw_alias(&mut self) {
        self.alias = Some(self.rng.random_range(ALIASES));
        if let Role::Undecided = self.role {
            self.id = self.own_id();
        }
    }

    pub fn aliases(&self) -> &Aliases {
        &self.aliases
    }

    pub fn set_alias(&mut self, guest: PeerId, engine_id: PeerId) {
        self.aliases.set(guest, engine_id, &[&self.roster.others[..], &[self.roster.me]].concat());
    }

    pub fn guests(&self) -> &[PeerId] {
        &self.guests
    }

    /// Whether this game is the server, or the last one has admitted it.
    pub fn is_playing(&self) -> bool {
        self.id == SERVER || (self.status == Status::Connected && self.was_admitted)
    }

    pub fn has_unannounced_guests(&self) -> bool {
        matches!(&self.role, Role::Server(server) if !server.is_announced())
    }

    /// Tells the guests whom the engine has admitted of each other.
    pub fn announce_guests(&mut self, sender: &mut Sender, mut ids: Vec<PeerId>) {
        ids.sort_unstable();
        if let Role::Server(server) = &mut self.role
            && server.set_announced(&ids)
        {
            self.guests.clone_from(&ids);
            let engine_ids = ids.iter().map(|id| self.aliases.engine_id(*id)).collect();
            sender.send_control(ids.clone(), Control::Guests(Guests { ids, engine_ids }));
        }
    }

    pub fn is_member(&self, peer: PeerId) -> bool {
        self.roster.others.contains(&peer)
    }

    /// Whether packets are read. A gap must never show.
    pub fn is_listening(&self) -> bool {
        !matches!(&self.role, Role::Guest(guest) if guest.has_gap())
    }

    /// `None` unless this is the server, and both are its guests.
    pub fn link_between(&self, sender: &Sender, one: PeerId, other: PeerId) -> Option<u32> {
        let Role::Server(server) = &self.role else { return None };
        Some(server.link_between([sender.link(one)?, sender.link(other)?]))
    }

    pub fn wants_join(&self) -> bool {
        matches!(&self.role, Role::Guest(guest) if guest.wants_join())
    }

    /// Requests that follow each other within a frame become one.
    pub fn send_join(&mut self, sender: &mut Sender) {
        let own_id = self.own_id();
        if let Role::Guest(guest) = &mut self.role
            && let Some(join) = guest.poll_join(own_id).filter(|_| !self.roster.leads())
        {
            sender.send_control([self.roster.leader], Control::Join(join));
        }
    }

    /// A game that creates a zone is the server at once, as it is with ENet.
    pub fn expect_to_lead(&mut self, sender: &mut Sender) {
        if let Role::Undecided = self.role {
            self.role = Role::Server(Server::new(self.rng.random()));
            self.id = SERVER;
            self.status = Status::Connected;
            sender.reset(true);
        }
    }

    /// The first roster takes no step, so that the id is right when the game hears of the zone.
    pub fn start(&mut self, sender: &mut Sender, roster: Roster) {
        if roster.leads() && self.settings.is_client {
            self.end();
        } else if roster.leads() {
            self.expect_to_lead(sender);
        }
        match &self.role {
            Role::Server(server) => {
                self.server = roster.me;
                sender.send_control(roster.others.clone(), Control::Open(Open { term: server.term() }));
            }
            Role::Undecided => {
                self.role = Role::Guest(Guest::new(self.nonce()));
                self.id = self.alias.unwrap_or(roster.me);
            }
            _ => {}
        }
        self.roster = roster;
        self.set_alias(self.roster.me, self.own_id());
    }

    pub fn handle_roster(&mut self, now: Time, sender: &mut Sender, roster: Option<Roster>) {
        let Some(roster) = roster else { return self.end() };
        // The time for which this game was hidden counts against nobody.
        if roster.is_hidden != self.roster.is_hidden {
            (self.absences, self.first_frame_at) = Default::default();
            if let Role::Guest(guest) = &mut self.role {
                guest.renew_timeout(now);
            }
        }
        self.absences.handle_roster(now, &roster);
        let (old, nonce) = (std::mem::replace(&mut self.roster, roster), self.nonce());
        if old.me != self.roster.me {
            // The others still know the last alias as that of the lost seat.
            self.alias = self.alias.map(|_| self.rng.random_range(ALIASES));
            self.set_alias(self.roster.me, self.own_id());
        }
        match &mut self.role {
            Role::Server(server) if self.roster.leads() => {
                self.server = self.roster.me;
                server.retain_waiting(|guest| self.roster.others.contains(&guest));
                let gone = sender.peers().filter(|peer| !self.roster.others.contains(peer));
                self.steps.extend(gone.map(Step::Disconnect));
            }
            Role::Server(server) => {
                self.role = Role::Guest(Guest::deposed(now, nonce, server.term()));
                self.steps.push_back(Step::Tell(Change::ServerLost));
            }
            Role::Guest(_) if self.roster.leads() && self.settings.is_client && !self.was_admitted => {
                self.end()
            }
            Role::Guest(_) if self.roster.leads() => self.succeed(sender),
            Role::Guest(guest) => {
                if old.leader != self.roster.leader && guest.handle_new_leader(now, nonce) {
                    self.steps.push_back(Step::Tell(Change::ServerLost));
                }
                if old.me != self.roster.me {
                    guest.handle_gap(now, nonce);
                }
            }
            _ => {}
        }
    }

    /// Packets from that pilot, or with `None` from anyone, may be lost, or packets to them are.
    pub fn handle_gap(&mut self, now: Time, sender: &mut Sender, peer: Option<PeerId>) {
        let (is_meant, nonce) = (|other: &PeerId| peer.is_none_or(|peer| peer == *other), self.nonce());
        // Where other guests send only states, none of them can end this game's connection.
        let matters = self.policy().has_direct_calls;
        match &mut self.role {
            Role::Server(server) => {
                let meant = self.roster.others.iter().copied().filter(is_meant);
                let (guests, strangers): (Vec<_>, Vec<_>) = meant.partition(|it| server.is_linked(*it));
                for guest in guests {
                    self.steps.extend(server.reconnect(guest));
                    // Nothing may follow the gap while the steps wait.
                    sender.close(guest);
                }
                // What is lost may be their request.
                sender.send_control(strangers, Control::Open(Open { term: server.term() }));
            }
            Role::Guest(guest) => {
                let present = sender
                    .peers()
                    .filter(|peer| (matters || *peer == self.server) && self.roster.others.contains(peer));
                if present.chain([self.roster.leader]).any(|peer| is_meant(&peer)) {
                    guest.handle_gap(now, nonce);
                }
            }
            _ => {}
        }
    }

    pub fn handle_control(
        &mut self,
        now: Time,
        sender: &mut Sender,
        from: PeerId,
        link: u32,
        control: Control,
    ) {
        let (is_leader, is_member) = (from == self.roster.leader, self.is_member(from));
        let max_guests = self.policy().max_guests as usize;
        let is_lost = match (&mut self.role, control) {
            (Role::Server(server), Control::Join(join)) if is_member && join.nonce != 0 => {
                let is_full = max_guests > 0 && server.guest_count() >= max_guests;
                let is_posing = !self.aliases.allows(from, join.engine_id);
                if is_posing || ((self.is_refusing || is_full) && !server.has_guest(from)) {
                    sender.send_control([from], Control::Close(Close { nonce: join.nonce, is_last: false }));
                } else {
                    self.steps.extend(server.handle_join(from, join));
                }
                false
            }
            (Role::Server(server), Control::Close(_)) => {
                server.retain_waiting(|guest| guest != from);
                return self.steps.extend(server.is_linked(from).then_some(Step::Disconnect(from)));
            }
            (Role::Guest(guest), Control::Open(open)) if is_leader => guest.handle_open(now, open.term),
            (Role::Guest(_), Control::Guests(Guests { mut ids, engine_ids })) if from == self.server => {
                ids.truncate(MAX_MEMBERS);
                ids.iter().zip(engine_ids).for_each(|(guest, engine_id)| self.set_alias(*guest, engine_id));
                self.was_admitted = true;
                return self.guests = ids;
            }
            (Role::Guest(guest), Control::Close(close)) => {
                let is_ours = sender.link(from) == Some(link);
                if from == self.server && is_ours && close.is_last {
                    guest.handle_last_words(now)
                } else if is_leader && close.is_last {
                    return guest.handle_game_over(now);
                } else if (from == self.server && is_ours) || (is_leader && close.nonce == guest.nonce()) {
                    return self.end();
                } else {
                    return guest.set_closed(from, is_ours);
                }
            }
            _ => false,
        };
        self.steps.extend(is_lost.then_some(Step::Tell(Change::ServerLost)));
    }

    pub fn handle_accept(
        &mut self,
        sender: &Sender,
        server: PeerId,
        link: u32,
        accept: Accept,
        bundle: Bundle,
    ) {
        let Role::Guest(guest) = &self.role else { return };
        if server != self.roster.leader || !guest.takes(&accept) {
            return;
        }
        let is_handover = guest.is_handover(accept.term);
        let accept = Accept { is_kept: accept.is_kept && is_handover, ..accept };
        self.steps.extend((is_handover && !guest.is_lost()).then_some(Step::Tell(Change::ServerLost)));
        if self.aliases.allows(server, accept.engine_id) {
            self.set_alias(server, accept.engine_id);
        }
        if !accept.is_kept && sender.peers().len() > 0 {
            let others = sender.peers().filter(|peer| *peer != self.server);
            self.steps
                .extend(others.chain(sender.link(self.server).map(|_| self.server)).map(Step::Disconnect));
            // The engine frees a lost peer's nodes at the end of the frame, and they must be gone before they come again.
            self.steps.push_back(Step::Pause);
        }
        self.steps.extend(is_handover.then_some(Step::Handover { server, is_kept: accept.is_kept }));
        self.steps.push_back(Step::Enter { server, link, accept, bundle });
        // On ENet a round trip lies between `connected_to_server` and the first packet. Games change their scene in it.
        self.steps.extend([Step::Pause, Step::Pause].into_iter().filter(|_| !accept.is_kept));
    }

    /// The server has said that another guest has come or gone.
    pub fn handle_word_of(&mut self, peer: PeerId) {
        if let Role::Guest(guest) = &mut self.role {
            guest.set_closed(peer, false);
        }
    }

    /// Returns whether a step follows.
    pub fn handle_timeout(&mut self, now: Time, sender: &mut Sender) -> bool {
        if self.roster.is_hidden && !self.roster.is_reconnecting {
            return false;
        }
        let waited_s = now - *self.first_frame_at.get_or_insert(now);
        let is_late = self.settings.connect_timeout_s.is_some_and(|timeout_s| waited_s >= timeout_s);
        let gives_up = match &mut self.role {
            Role::Server(_) if !self.absences.is_empty() => {
                let lost = sender.peers().find(|peer| self.absences.has_lost(now, &self.settings, *peer));
                return lost.is_some_and(|guest| self.disconnect(sender, guest, false));
            }
            Role::Guest(guest) => {
                guest.has_given_up(now, self.roster.is_reconnecting)
                    || if guest.has_connected() {
                        self.absences.is_cut_off(now, &self.settings)
                    } else {
                        is_late
                    }
            }
            Role::Undecided => is_late,
            Role::Server(_) | Role::Closed => false,
        };
        gives_up.then(|| self.end()).is_some()
    }

    /// Returns false if the engine has no direct link to that peer. With `is_forced` it isn't told.
    pub fn disconnect(&mut self, sender: &mut Sender, peer: PeerId, is_forced: bool) -> bool {
        match &mut self.role {
            Role::Server(server) if server.has_guest(peer) => {
                server.forget(peer);
                server.retain_waiting(|guest| guest != peer);
                sender.send_control([peer], Control::Close(Close::default()));
                sender.close(peer);
                self.steps.extend((!is_forced).then_some(Step::Tell(Change::Disconnected(peer))));
            }
            // A deposed server is about to lose every peer.
            Role::Guest(_) if self.id == SERVER => {}
            Role::Guest(_) if peer != SERVER => return false,
            Role::Guest(_) if is_forced => self.close(sender),
            Role::Guest(_) => self.end(),
            _ => return false,
        }
        true
    }

    pub fn close(&mut self, sender: &mut Sender) {
        // Anyone may be asking a leader for a link just now.
        let (leads, leader) = (self.roster.leads(), self.roster.leader);
        let is_concerned = |peer: &PeerId| leads || *peer == leader || sender.link(*peer).is_some();
        let peers: Vec<_> = self.roster.others.iter().copied().filter(is_concerned).collect();
        let is_last = self.id == SERVER || leads;
        sender.send_control(peers, Control::Close(Close { nonce: 0, is_last }));
        sender.reset(false);
        self.role = Role::Closed;
        self.id = 0;
        self.status = Status::Disconnected;
        self.server = 0;
        self.steps.clear();
    }

    /// Returns whether a step follows.
    pub fn admit_next(&mut self) -> bool {
        let Role::Server(server) = &mut self.role else { return false };
        server.poll_admission().map(|step| self.steps.push_back(step)).is_some()
    }

    pub fn begin_frame(&mut self, now: Time) {
        if let Role::Server(server) = &mut self.role {
            server.begin_frame(now);
        }
        self.steps.pop_front_if(|step| matches!(step, Step::Pause));
    }

    pub fn has_steps(&self) -> bool {
        !self.steps.is_empty()
    }

    /// `None` while the steps pause.
    pub fn step(&mut self, sender: &mut Sender) -> Option<Outcome> {
        let mut first_bundle = None;
        let change = match self.steps.pop_front_if(|step| !matches!(step, Step::Pause))? {
            Step::Tell(change) => change,
            Step::Disconnect(peer) => {
                if let Role::Server(server) = &mut self.role {
                    server.forget(peer);
                }
                sender.close(peer);
                Change::Disconnected(if peer == self.server { SERVER } else { peer })
            }
            Step::Handover { server, is_kept } => {
                let former_id =
                    if std::mem::replace(&mut self.server, server) == server { SERVER } else { server };
                self.assume_role(sender, server == self.roster.me);
                Change::Handover { former_id, is_kept }
            }
            Step::Admit { guest, join, is_kept } => {
                let Role::Server(server) = &mut self.role else { unreachable!("a role outlasts its steps") };
                let (link, accept) = server.admit(guest, join, is_kept);
                self.set_alias(guest, join.engine_id);
                self.policy = Some(self.policy());
                sender.open(
                    guest,
                    link,
                    0,
                    Some(Accept { policy: self.policy, engine_id: self.own_id(), ..accept }),
                );
                Change::Connected { peer: guest, is_kept }
            }
            Step::Enter { server, link, accept, bundle } => {
                let Role::Guest(guest) = &mut self.role else { unreachable!("a role outlasts its steps") };
                guest.enter(&accept);
                self.policy = accept.policy;
                self.id = self.own_id();
                self.status = Status::Connected;
                self.server = server;
                sender.open(server, link, 0, None);
                first_bundle = Some(bundle);
                Change::Connected { peer: SERVER, is_kept: accept.is_kept }
            }
            Step::Close | Step::Pause => {
                self.close(sender);
                Change::Closed
            }
        };
        Some(Outcome { change, bundle: first_bundle })
    }

    /// The guests that this game knew go on as its own, without being asked, so that nothing it sends is lost on them.
    fn succeed(&mut self, sender: &Sender) {
        let Role::Guest(guest) = &self.role else { return };
        self.steps.extend((!guest.is_lost()).then_some(Step::Tell(Change::ServerLost)));
        self.steps.push_back(Step::Handover { server: self.roster.me, is_kept: true });
        // A deposed server's links may lead to guests who were never authenticated.
        let is_kept = |peer: &PeerId| {
            self.id != SERVER
                && *peer != self.server
                && self.roster.others.contains(peer)
                && !guest.has_closed(*peer)
        };
        let kept: BTreeSet<_> = sender.peers().chain(self.guests.iter().copied()).filter(is_kept).collect();
        for guest in kept {
            let join = Join { engine_id: self.aliases.engine_id(guest), ..Join::default() };
            self.steps.push_back(Step::Admit { guest, join, is_kept: true });
        }
        self.steps.push_back(Step::Tell(Change::Settled));
    }

    fn assume_role(&mut self, sender: &mut Sender, is_server: bool) {
        sender.reset(is_server);
        self.id = if is_server { SERVER } else { self.own_id() };
        if is_server {
            self.was_admitted = true;
            let term = self.rng.random();
            self.role = Role::Server(Server::new(term));
            self.status = Status::Connected;
            sender.send_control(self.roster.others.clone(), Control::Open(Open { term }));
        }
    }

    fn end(&mut self) {
        let has_server = self.status == Status::Connected && self.id != SERVER;
        self.steps.extend(has_server.then_some(Step::Disconnect(self.server)));
        self.steps.push_back(Step::Close);
    }

    /// What the engines call this game while it is a guest.
    fn own_id(&self) -> PeerId {
        self.alias.unwrap_or(self.roster.me)
    }

    fn nonce(&mut self) -> u32 {
        self.rng.random_range(1..=u32::MAX)
    }
}

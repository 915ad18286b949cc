//! Tracks whether this game runs the zone's match, and takes the match over when the game becomes leader.

use std::collections::BTreeMap;

use deltaplan_link::roster::ZoneView;
use deltaplan_link::{Endpoint, Recipient, Time};
use deltaplan_protocol::matches::{Beacon, Hello, Status};
use rand::RngExt;
use rand::rngs::StdRng;

use crate::authority::Authority;
use crate::failover::replica::{Purpose, Replica};
use crate::failover::{Decision, Failover, Predecessor, ResumePoint};
use crate::leader::Leader;
use crate::outbox::Outbox;
use crate::packet::{Body, has_ended, packet};
use crate::player::Player;
use crate::reason::Reason;
use crate::rules::{Library, MIN_TIMEOUT_S, Rulebook, Seed};

enum Role {
    /// This game doesn't lead, or knows of no match.
    Idle,
    FailingOver(Failover),
    Leading(Box<Leader>),
}

pub(crate) struct Leadership {
    role: Role,
    /// The members present when this game became leader, and whether each has been hidden since. Until the deadline, their
    /// hello may reveal a newer match. A hidden one's may reveal an unfinished match at any time.
    earlier_members: (BTreeMap<String, bool>, Time),
    predecessor: Option<Predecessor>,
    pub is_checked: bool,
    rng: StdRng,
}

impl Leadership {
    pub fn new(rng: StdRng) -> Self {
        Self {
            role: Role::Idle,
            earlier_members: Default::default(),
            predecessor: None,
            is_checked: false,
            rng,
        }
    }

    pub fn note_authority(&mut self, id: &str, zone: &ZoneView) {
        self.predecessor =
            Some(Predecessor { id: id.to_owned(), was_host: zone.host_id == id, has_hidden: false });
    }

    /// Whether the match may be going on where this game can't reach it.
    pub fn is_cut_off(&self, now: Time, zone: &ZoneView) -> bool {
        match &self.role {
            Role::Idle => zone.is_reconnecting,
            Role::FailingOver(failover) => zone.is_player_hosted && !failover.has_quorum,
            Role::Leading(leader) => leader.paused_s(now).is_some(),
        }
    }

    pub fn is_idle(&self) -> bool {
        matches!(self.role, Role::Idle)
    }

    pub fn leader(&self) -> Option<&Leader> {
        if let Role::Leading(leader) = &self.role { Some(leader) } else { None }
    }

    pub fn leader_mut(&mut self) -> Option<&mut Leader> {
        if let Role::Leading(leader) = &mut self.role { Some(leader) } else { None }
    }

    pub fn failover_mut(&mut self) -> Option<&mut Failover> {
        if let Role::FailingOver(failover) = &mut self.role { Some(failover) } else { None }
    }

    /// Opens a lobby with a new seed.
    pub fn open(&mut self, book: &Rulebook, status: Status) -> Authority {
        let status = Status { needs_ticket: false, reservation: None, ..status };
        Authority::open(book, Seed(self.rng.random()), status, self.is_checked)
    }

    /// Makes a leader with a new term. The caller installs it.
    pub fn appoint(&mut self, authority: Authority) -> Leader {
        Leader::new(authority, self.rng.random())
    }

    /// Returns the hellos that the failover has collected, each with its nonce.
    pub fn install(&mut self, leader: Leader) -> BTreeMap<String, (u32, Hello)> {
        let Role::FailingOver(failover) = std::mem::replace(&mut self.role, Role::Leading(Box::new(leader)))
        else {
            return BTreeMap::new();
        };
        self.earlier_members.0.retain(|id, _| !failover.reports.contains_key(id));
        failover.reports
    }

    /// Stops leading. The journal is kept as a copy, which the next authority may need.
    pub fn resign(&mut self, replica: &mut Replica) {
        if let Role::Leading(leader) = std::mem::replace(&mut self.role, Role::Idle)
            && let Some(copy) = leader.resign()
        {
            replica.replace(Some(copy));
        }
    }

    /// This game has begun to lead the zone. If it knows of no match, it waits for somebody to tell it of one.
    pub fn handle_lead(&mut self, now: Time, zone: &ZoneView, knows_match: bool) {
        let others = zone.members.iter().map(|member| member.peer.id.clone()).filter(|id| *id != zone.my_id);
        self.earlier_members = (others.map(|id| (id, false)).collect(), now + MIN_TIMEOUT_S);
        if knows_match {
            self.role = Role::FailingOver(Failover::new(now));
        }
    }

    pub fn note_hidden_members(&mut self, zone: &ZoneView) {
        for member in zone.members.iter().filter(|member| member.is_hidden) {
            self.earlier_members.0.entry(member.peer.id.clone()).and_modify(|was_hidden| *was_hidden = true);
            if let Some(predecessor) = self.predecessor.as_mut().filter(|it| it.id == member.peer.id) {
                predecessor.has_hidden = true;
            }
        }
    }

    /// Begins a failover if another game's hello shows that this one has missed something. Returns whether it did.
    pub fn review_hello(
        &mut self,
        now: Time,
        zone: &ZoneView,
        from_id: &str,
        hello: &Hello,
        replica: &mut Replica,
    ) -> bool {
        let (members, deadline) = &mut self.earlier_members;
        let is_unfinished = hello.status.as_ref().is_some_and(|status| !has_ended(status.phase()));
        let is_earlier_member = members
            .remove(from_id)
            .is_some_and(|was_hidden| now < *deadline || (was_hidden && is_unfinished));
        let has_news = match &self.role {
            Role::Idle => is_earlier_member && hello.status.is_some(),
            Role::Leading(leader) => leader.is_outdated_by(hello, is_earlier_member, zone),
            Role::FailingOver(_) => false,
        };
        if has_news {
            self.resign(replica);
            self.role = Role::FailingOver(Failover::new(now));
        }
        has_news
    }

    /// Returns the leader to install, once a failover has chosen one or a match has waited too long for a quorum.
    pub fn review_failover(
        &mut self,
        now: Time,
        zone: &ZoneView,
        player: &Player,
        library: &Library,
        replica: &mut Replica,
        outbox: &mut Outbox,
    ) -> Option<Leader> {
        if let Some(leader) = self.leader() {
            let (paused_s, game) = leader.paused_s(now).zip(leader.authority.game())?;
            let status = (paused_s >= game.info().timeout_s()).then(|| leader.authority.status().clone())?;
            return Some(self.appoint(Authority::closed(status, Reason::AUTHORITY_LOST)));
        }
        let Role::FailingOver(failover) = &mut self.role else { return None };
        if failover.poll_beacon(now) {
            outbox.push(Recipient::Everyone, &packet(1, Body::Beacon(Beacon::default())));
        }
        let book = |status: &Status| library.find_version(&status.rules, &status.rules_version).ok();
        let timeout_s = |status: &Status| book(status).map_or(MIN_TIMEOUT_S, |book| book.info.timeout_s());
        let authority = match failover.decide(
            now,
            zone,
            &player.hello(),
            self.predecessor.as_ref(),
            replica,
            timeout_s,
        ) {
            Decision::Wait => return None,
            Decision::Idle => {
                self.role = Role::Idle;
                return None;
            }
            Decision::Fetch(id) => {
                let source = Endpoint::pilot(&id);
                outbox.push(source.clone(), &replica.begin(source, self.rng.random(), Purpose::Takeover));
                return None;
            }
            Decision::Reopen(status) | Decision::Resume(ResumePoint { status, .. })
                if book(&status).is_none() =>
            {
                Authority::closed(status, Reason::RULES_MISMATCH)
            }
            Decision::Reopen(status) => self.open(book(&status)?, status),
            Decision::Resume(resume_point) => {
                let (copy, status) =
                    (replica.replace(None).expect("the decision rests on it"), resume_point.status.clone());
                let last_tick = player.last_tick(&status.match_id);
                match Leader::resume(book(&status)?, copy, resume_point, self.rng.random(), last_tick) {
                    Ok(leader) => return Some(leader),
                    Err(_) => Authority::closed(status, Reason::AUTHORITY_LOST),
                }
            }
            Decision::Close(status) => Authority::closed(status, Reason::AUTHORITY_LOST),
        };
        Some(self.appoint(authority))
    }
}

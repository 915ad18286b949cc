//! Whether this game runs the zone's match, and how it comes to.

use std::collections::{BTreeMap, BTreeSet};

use deltaplan_protocol::matches::packet::Body;
use deltaplan_protocol::matches::{Beacon, Hello, Status};
use rand::RngExt;
use rand::rngs::StdRng;

use super::authority::Authority;
use super::dice::Seed;
use super::leader::Leader;
use super::packet::packet;
use super::player::Player;
use super::post::{EVERYONE, Post};
use super::reason::Reason;
use super::replica::{JournalCopy, Purpose, Replica};
use super::rules::{Library, Rulebook};
use super::succession::{Decision, JOURNAL_PATIENCE_S, Succession};
use crate::time::Time;
use crate::view::ZoneView;

enum Role {
    /// This game doesn't lead, or knows of no match.
    Idle,
    Gathering(Succession),
    Leading(Box<Leader>),
}

pub(super) struct Office {
    role: Role,
    /// The pilots who may know of a match that this leader has missed, and until when they are believed.
    elders: (BTreeSet<String>, Time),
    is_checked: bool,
    rng: StdRng,
}

impl Office {
    pub fn new(rng: StdRng) -> Self {
        Self { role: Role::Idle, elders: Default::default(), is_checked: false, rng }
    }

    pub fn set_checked(&mut self, is_checked: bool) {
        self.is_checked = is_checked;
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

    pub fn succession_mut(&mut self) -> Option<&mut Succession> {
        if let Role::Gathering(succession) = &mut self.role { Some(succession) } else { None }
    }

    /// A lobby with a new seed.
    pub fn open(&mut self, book: &Rulebook, status: Status) -> Authority {
        Authority::open(
            book,
            Seed(self.rng.random()),
            Status { needs_ticket: false, ..status },
            self.is_checked,
        )
    }

    /// A leader with a new term, which has yet to be installed.
    pub fn appoint(&mut self, authority: Authority) -> Leader {
        Leader::new(authority, self.rng.random())
    }

    /// Gives the hellos that have been gathered for it, each with its nonce.
    pub fn install(&mut self, leader: Leader) -> BTreeMap<String, (u32, Hello)> {
        let Role::Gathering(succession) = std::mem::replace(&mut self.role, Role::Leading(Box::new(leader)))
        else {
            return BTreeMap::new();
        };
        let reports = succession.into_reports();
        self.elders.0.retain(|id| !reports.contains_key(id));
        reports
    }

    /// The journal stays, as a copy that the next authority may need.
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
        self.elders = (others.collect(), now + JOURNAL_PATIENCE_S);
        if knows_match {
            self.role = Role::Gathering(Succession::new(now));
        }
    }

    /// Begins a succession if another game's hello shows that this one has missed something, and says whether it did.
    pub fn review_hello(&mut self, now: Time, from_id: &str, hello: &Hello, replica: &mut Replica) -> bool {
        let is_elder = self.elders.0.remove(from_id) && now < self.elders.1;
        let has_news = match &self.role {
            Role::Idle => is_elder && hello.status.is_some(),
            Role::Leading(leader) => leader.is_outdated_by(hello, is_elder),
            Role::Gathering(_) => false,
        };
        if has_news {
            self.resign(replica);
            self.role = Role::Gathering(Succession::new(now));
        }
        has_news
    }

    /// Gives the leader to install, once a succession has come to one.
    pub fn review_succession(
        &mut self,
        now: Time,
        zone: &ZoneView,
        player: &Player,
        library: &Library,
        replica: &mut Replica,
        post: &mut Post,
    ) -> Option<Leader> {
        let succession = self.succession_mut()?;
        if succession.poll_beacon(now) {
            post.push(EVERYONE, &packet(1, Body::Beacon(Beacon::default())));
        }
        let book = |status: &Status| library.find_version(&status.rules, &status.rules_version).ok();
        let authority = match succession.decide(now, zone, player.memory().as_ref(), replica) {
            Decision::Wait => return None,
            Decision::Idle => {
                self.role = Role::Idle;
                return None;
            }
            Decision::Fetch(id) => {
                post.push(&id, &replica.begin(&id, self.rng.random(), Purpose::Takeover));
                return None;
            }
            Decision::Reopen(status) | Decision::Resume(status, _) if book(&status).is_none() => {
                Authority::closed(status, Reason::RULES_MISMATCH)
            }
            Decision::Reopen(status) => self.open(book(&status)?, status),
            Decision::Resume(status, rank) => {
                let copy = JournalCopy { rank, ..replica.replace(None).expect("the decision rests on it") };
                match Leader::resume(
                    book(&status)?,
                    copy,
                    status.clone(),
                    self.rng.random(),
                    player.last_tick(&status.match_id),
                ) {
                    Ok(leader) => return Some(leader),
                    Err(_) => Authority::closed(status, Reason::AUTHORITY_LOST),
                }
            }
            Decision::Close(status) => Authority::closed(status, Reason::AUTHORITY_LOST),
        };
        Some(self.appoint(authority))
    }
}

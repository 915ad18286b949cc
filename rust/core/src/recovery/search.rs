//! Looking for a zone's host among its pilots' machines, and deciding who takes over.

use std::collections::BTreeMap;
use std::net::IpAddr;

use deltaplan_protocol::v1::{HostRole, Probe};
use url::Url;

use crate::link::Loss;
use crate::probe::{host_named_in, outranks};
use crate::time::{Time, earliest};

/// A full zone, its server, and as many referrals again.
const MAX_CONTACTS: usize = 34;
/// The time between probes of a machine that doesn't answer.
const SLOW_INTERVAL_S: f64 = 1.0;
/// The time from an answer to the next probe, while a takeover is expected any moment.
const QUICK_INTERVAL_S: f64 = 0.05;
const QUICK_PERIOD_S: f64 = 1.5;
/// The time from an answer to the next probe, later in a search.
const STEADY_INTERVAL_S: f64 = 0.4;
/// How long an answer counts.
const ANSWER_LIFE_S: f64 = 1.5;
/// The wait before a takeover when the old host is known to be gone.
const SURE_PATIENCE_S: f64 = 0.05;
/// That wait is longer while some machine hasn't answered at all.
const STRAGGLER_PATIENCE_S: f64 = 0.5;
/// The wait when the connection broke and nothing answers, as after a crash on Windows. It leaves
/// time for a second probe, in case the first was lost.
const BROKEN_PATIENCE_S: f64 = 1.15;
/// The wait when the old host is only silent, in which it or a better candidate may still answer.
const UNSURE_PATIENCE_S: f64 = 2.5;
/// The wait when the other guests are silent too. Most likely this game has lost its own link, and a
/// short outage shouldn't hand it the lead and the bots.
const CUT_OFF_PATIENCE_S: f64 = 10.0;
/// A probe takes a TCP handshake, an upgrade and a message, and some more is allowed.
const ROUND_TRIPS_PER_PROBE: f64 = 4.0;

struct Contact {
    url: Url,
    next_probe: Time,
    /// A refused connection reads as an answer with no role.
    answer: Option<(Time, Probe)>,
}

/// One pilot's search after losing the host.
pub(super) struct Search {
    /// The machines that may host the zone. The old host is the first.
    contacts: Vec<Contact>,
    loss: Loss,
    began: Time,
    probe_time_s: f64,
    /// This pilot's join order if they could take over, else 0.
    join_order: u32,
    /// Another guest was connected when the host was lost, and should answer.
    expects_guests: bool,
    /// When another pilot who has lost the host was last in touch.
    seeker_heard_at: Time,
    /// The join orders of the pilots whose probes have reached this game, and when they last did. Any entry
    /// proves that no firewall shuts this game off.
    visitors: BTreeMap<u32, Time>,
    /// Whether anything showed, at the last look, that this game's own link works.
    had_witness: bool,
    /// When the last reason against a takeover went away. `None` while there is one.
    unopposed_since: Option<Time>,
    takeover_at: Option<Time>,
}

impl Search {
    pub fn new(now: Time, old_host: Url, loss: Loss, round_trip_s: f64, join_order: u32) -> Self {
        Self {
            contacts: vec![Contact { url: old_host, next_probe: now, answer: None }],
            loss,
            began: now,
            probe_time_s: ROUND_TRIPS_PER_PROBE * round_trip_s.min(1.0),
            join_order,
            expects_guests: false,
            seeker_heard_at: f64::NEG_INFINITY,
            visitors: BTreeMap::new(),
            had_witness: false,
            unopposed_since: None,
            takeover_at: None,
        }
    }

    /// Adds the address at which another guest stands by.
    pub fn add_guest(&mut self, now: Time, url: Url, is_away: bool) {
        self.expects_guests |= !is_away;
        self.add_contact(now, url);
    }

    pub fn add_contact(&mut self, now: Time, url: Url) {
        if self.contacts.len() < MAX_CONTACTS && self.contacts.iter().all(|contact| contact.url != url) {
            self.contacts.push(Contact { url, next_probe: now, answer: None });
        }
    }

    /// Another game has probed ours.
    pub fn handle_visit(&mut self, now: Time, probe: &Probe, sender: IpAddr) {
        if !self.is_own(probe) && self.visitors.len() < MAX_CONTACTS {
            self.visitors.insert(probe.join_order, now);
        }
        self.learn(now, probe, sender);
    }

    /// Returns whether `url` is a machine that was asked, and hosts the zone.
    pub fn handle_answer(&mut self, now: Time, url: &Url, answer: Probe, sender: IpAddr) -> bool {
        let is_early = now - self.unopposed_since.unwrap_or(self.began) < QUICK_PERIOD_S;
        let Some(contact) = self.contacts.iter_mut().find(|contact| contact.url == *url) else {
            return false;
        };
        let is_quick = is_early && answer.role() != HostRole::Unspecified;
        contact.next_probe = now + if is_quick { QUICK_INTERVAL_S } else { STEADY_INTERVAL_S };
        contact.answer = Some((now, answer.clone()));
        self.learn(now, &answer, sender);
        answer.role() == HostRole::Hosting
    }

    /// A machine to probe now.
    pub fn poll_probe(&mut self, now: Time) -> Option<Url> {
        let contact = self.contacts.iter_mut().find(|contact| contact.next_probe <= now)?;
        contact.next_probe = now + SLOW_INTERVAL_S;
        Some(contact.url.clone())
    }

    /// Whether a pilot whose own probe is `me` should take the zone over now. Unless somebody stands
    /// against it, that happens by `latest`.
    pub fn poll_takeover(&mut self, now: Time, me: &Probe, latest: Time) -> bool {
        let has_witness = self.loss == Loss::Stopped
            || self.answer_of(now, &self.contacts[0]).is_some()
            || now - self.seeker_heard_at < self.answer_life_s();
        // When a link comes back, the old host gets its full time to answer.
        if !std::mem::replace(&mut self.had_witness, has_witness) && has_witness {
            self.unopposed_since = None;
        }
        let mut answers = self.contacts.iter().filter_map(|contact| self.answer_of(now, contact));
        let is_unopposed = me.join_order > 0 && !answers.any(|answer| self.opposes(answer, me));
        self.unopposed_since = is_unopposed.then(|| self.unopposed_since.unwrap_or(now));
        self.takeover_at = self.unopposed_since.map(|since| latest.min(since + self.patience_s(now)));
        self.takeover_at.is_some_and(|moment| moment <= now)
    }

    /// A host is being dialed. If that fails, the wait for a takeover begins anew.
    pub fn restart_patience(&mut self) {
        (self.unopposed_since, self.takeover_at, self.loss) = (None, None, Loss::Unclear);
    }

    pub fn next_deadline(&self) -> Option<Time> {
        earliest(self.contacts.iter().map(|contact| Some(contact.next_probe)).chain([self.takeover_at]))
    }

    /// Whether the pilot with this standby address and join order has said that they, too, look for the host.
    pub fn is_seeking(&self, now: Time, url: &Url, join_order: u32) -> bool {
        let contact = self.contacts.iter().find(|contact| contact.url == *url);
        contact.and_then(|contact| self.answer_of(now, contact)).map(Probe::role) == Some(HostRole::Seeking)
            || self.visitors.get(&join_order).is_some_and(|at| now - at < self.answer_life_s())
    }

    /// The old host, unless it has said that it stops.
    pub fn lost_host(&self) -> Option<&Url> {
        (self.loss != Loss::Stopped).then(|| &self.contacts[0].url)
    }

    pub fn began(&self) -> Time {
        self.began
    }

    fn learn(&mut self, now: Time, probe: &Probe, sender: IpAddr) {
        if let Some(host) = host_named_in(probe, sender) {
            self.add_contact(now, host);
        }
        if probe.role() == HostRole::Seeking {
            self.seeker_heard_at = now;
        }
    }

    /// A host that has lost its own connection probes its own relay too.
    fn is_own(&self, probe: &Probe) -> bool {
        probe.role() == HostRole::Seeking && probe.join_order == self.join_order
    }

    fn opposes(&self, answer: &Probe, me: &Probe) -> bool {
        match answer.role() {
            HostRole::Hosting | HostRole::Following => true,
            // A candidate who has answered can be reached. If nobody has reached us, we give way to them.
            HostRole::Seeking if answer.join_order > 0 && !self.is_own(answer) => {
                self.visitors.is_empty() || precedes(answer, me)
            }
            _ => false,
        }
    }

    fn patience_s(&self, now: Time) -> f64 {
        let is_refused =
            self.answer_of(now, &self.contacts[0]).is_some_and(|old| old.role() == HostRole::Unspecified);
        let is_sure = self.loss != Loss::Unclear || is_refused;
        let has_stragglers = self.contacts.iter().any(|contact| contact.answer.is_none());
        match (self.had_witness, is_sure) {
            (true, true) if !has_stragglers => SURE_PATIENCE_S,
            (true, true) => STRAGGLER_PATIENCE_S + self.probe_time_s,
            (false, _) if self.expects_guests => CUT_OFF_PATIENCE_S,
            (false, true) => BROKEN_PATIENCE_S + self.probe_time_s,
            (_, false) => UNSURE_PATIENCE_S + self.probe_time_s,
        }
    }

    fn answer_of<'a>(&self, now: Time, contact: &'a Contact) -> Option<&'a Probe> {
        contact.answer.as_ref().filter(|(at, _)| now - at < self.answer_life_s()).map(|(_, answer)| answer)
    }

    fn answer_life_s(&self) -> f64 {
        ANSWER_LIFE_S + self.probe_time_s
    }
}

/// Of two seekers, the one with the newer snapshot takes over, and else the one who joined first.
/// Both compare the same numbers, so they never wait for each other.
fn precedes(other: &Probe, me: &Probe) -> bool {
    let (theirs, mine) = (other.rank.unwrap_or_default(), me.rank.unwrap_or_default());
    outranks(theirs, mine) || (theirs == mine && other.join_order < me.join_order)
}

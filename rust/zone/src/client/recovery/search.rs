//! Looking for a zone's host among its pilots' machines, and deciding who takes over.

use std::collections::BTreeMap;
use std::net::IpAddr;

use deltaplan_link::{Time, earliest};
use deltaplan_protocol::v1::{HostRole, Probe};
use smart_default::SmartDefault;
use tracing::debug;

use crate::address::Address;
use crate::link::Loss;
use crate::probe::{host_named_in, outranks};
use crate::reach::is_public;

/// Two addresses for each pilot of a full zone and for its server, and as many referrals again.
const MAX_CONTACTS: usize = 68;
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
const SURE_TIMEOUT_S: f64 = 0.05;
/// That wait is longer while some machine hasn't answered at all.
const UNANSWERED_TIMEOUT_S: f64 = 0.5;
/// The wait when the connection broke and nothing answers, as after a crash on Windows. It leaves
/// time for a second probe, in case the first was lost.
const BROKEN_TIMEOUT_S: f64 = 1.15;
/// The wait when the old host is only silent, in which it or a better candidate may still answer.
const UNSURE_TIMEOUT_S: f64 = 2.5;
/// The wait when the other guests are silent too. Most likely this game has lost its own link, and a
/// short outage shouldn't hand it the lead and the bots.
const CUT_OFF_TIMEOUT_S: f64 = 10.0;
/// A probe takes a TCP handshake, an upgrade and a message, and some more is allowed.
const ROUND_TRIPS_PER_PROBE: f64 = 4.0;
/// What the internet may add to a probe. The round trip to a host on the LAN says nothing of that.
const FAR_PROBE_S: f64 = 1.25;
/// What a plug-in transport may add to a probe. Steam looks for a route before it connects.
const PLUG_IN_CONNECT_S: f64 = 2.5;
/// Each probe is a new connection, which costs such a transport more than it costs TCP.
const PLUG_IN_INTERVAL_S: f64 = 0.2;

/// One address of a machine that may host the zone.
struct Contact {
    address: Address,
    /// The same for all addresses of one machine.
    machine: usize,
    /// An answer is expected, because the pilot was connected when the host was lost and this address should reach them.
    is_expected: bool,
    next_probe: Time,
    /// A refused connection reads as an answer with no role.
    answer: Option<(Time, Probe)>,
}

/// One pilot's search after losing the host.
#[derive(SmartDefault)]
pub(super) struct Search {
    /// The old host is the first.
    contacts: Vec<Contact>,
    /// Of the plug-in transports that this game uses.
    schemes: Vec<String>,
    #[default(Loss::Unclear)]
    loss: Loss,
    pub began: Time,
    /// When the old host was last heard.
    pub heard_at: Time,
    /// Nobody takes over before then, because the leader plays and the old host may be only silent.
    held_until: Option<Time>,
    probe_time_s: f64,
    /// Other guests were connected that this game can't probe.
    pub has_hidden_guests: bool,
    /// This pilot's join order if they could take over, else 0.
    join_order: u32,
    /// When another pilot who has lost the host was last in touch.
    #[default(f64::NEG_INFINITY)]
    searcher_heard_at: Time,
    /// The join orders of the pilots whose probes have reached this game, and when they last did. Any entry
    /// proves that no firewall shuts this game off.
    visitors: BTreeMap<u32, Time>,
    /// Whether the last check found evidence that this game's own link works.
    link_worked: bool,
    /// Since when no host or better candidate has answered. `None` while one does.
    unopposed_since: Option<Time>,
    takeover_at: Option<Time>,
}

impl Search {
    pub fn new(
        now: Time,
        old_host: Address,
        schemes: Vec<String>,
        loss: Loss,
        round_trip_s: f64,
        join_order: u32,
    ) -> Self {
        let contacts = vec![Contact {
            address: old_host,
            machine: 0,
            is_expected: false,
            next_probe: now,
            answer: None,
        }];
        let probe_time_s = ROUND_TRIPS_PER_PROBE * round_trip_s.min(1.0);
        Self { contacts, schemes, loss, began: now, probe_time_s, join_order, ..Self::default() }
    }

    /// The old host was last heard at `heard_at`. While it stays silent, it is waited for `until` then at least.
    pub fn wait_for_host(&mut self, heard_at: Time, until: Option<Time>) {
        (self.heard_at, self.held_until) = (heard_at, until);
    }

    /// Adds the addresses of one machine. `has_guest` says that its pilot was connected when the host was lost.
    pub fn add_machine(&mut self, now: Time, addresses: Vec<Address>, has_guest: bool) {
        let machine = self.contacts.len();
        for address in addresses {
            // A guest who came over a plug-in transport is most likely far from the others' network.
            let is_expected = has_guest && (address.is_plug_in() || !self.contacts[0].address.is_plug_in());
            if self.contacts.len() < MAX_CONTACTS
                && self.contacts.iter().all(|known| known.address != address)
            {
                self.contacts.push(Contact { address, machine, is_expected, next_probe: now, answer: None });
            }
        }
    }

    /// Whether another guest who could take over should answer.
    pub fn expects_guests(&self) -> bool {
        self.contacts.iter().any(|contact| contact.is_expected)
    }

    /// Whether an answer from `sender` comes from a host, leads to one, or comes from a pilot who could become one.
    pub fn suggests_host(&self, answer: &Probe, sender: Option<IpAddr>) -> bool {
        answer.join_order > 0 && answer.role() == HostRole::Seeking || self.leads_to_host(answer, sender)
    }

    /// Another game has probed ours.
    pub fn handle_visit(&mut self, now: Time, probe: &Probe, sender: Option<IpAddr>) {
        if !self.is_own(probe) && self.visitors.len() < MAX_CONTACTS {
            self.visitors.insert(probe.join_order, now);
        }
        self.learn(now, probe, sender);
    }

    /// Returns whether `address` is a machine that was asked, and hosts the zone.
    pub fn handle_answer(
        &mut self,
        now: Time,
        address: &Address,
        answer: Probe,
        sender: Option<IpAddr>,
    ) -> bool {
        // A pilot who follows a host that we have no way to is no reason to wait.
        let is_useless = answer.role() == HostRole::Following && !self.leads_to_host(&answer, sender);
        let answer = if is_useless { Probe::default() } else { answer };
        let is_early = now - self.unopposed_since.unwrap_or(self.began) < QUICK_PERIOD_S;
        let Some(contact) = self.contacts.iter_mut().find(|contact| contact.address == *address) else {
            return false;
        };
        let is_quick = is_early && answer.role() != HostRole::Unspecified;
        let quick_s = if address.is_plug_in() { PLUG_IN_INTERVAL_S } else { QUICK_INTERVAL_S };
        contact.next_probe = now + if is_quick { quick_s } else { STEADY_INTERVAL_S };
        contact.answer = Some((now, answer.clone()));
        if contact.machine == 0 && answer.role() != HostRole::Hosting {
            self.held_until = None;
        }
        self.learn(now, &answer, sender);
        answer.role() == HostRole::Hosting
    }

    /// A machine to probe now.
    pub fn poll_probe(&mut self, now: Time) -> Option<Address> {
        let contact = self.contacts.iter_mut().find(|contact| contact.next_probe <= now)?;
        contact.next_probe = now + SLOW_INTERVAL_S;
        Some(contact.address.clone())
    }

    /// Whether a pilot whose own probe is `me` should take the zone over now. Unless a host or a better
    /// candidate answers, that happens by `latest`.
    pub fn poll_takeover(&mut self, now: Time, me: &Probe, latest: Time) -> bool {
        let link_works = self.loss == Loss::Stopped
            || self.answer_of(now, &self.contacts[0]).is_some()
            || now - self.searcher_heard_at < self.answer_life_s();
        // When a link comes back, the old host gets its full time to answer.
        if !std::mem::replace(&mut self.link_worked, link_works) && link_works {
            self.unopposed_since = None;
        }
        let mut answers = self.contacts.iter().filter_map(|contact| self.answer_of(now, contact));
        let is_unopposed = me.join_order > 0 && !answers.any(|answer| self.opposes(answer, me));
        self.unopposed_since = is_unopposed.then(|| self.unopposed_since.unwrap_or(now));
        let (wait_s, reason) = self.takeover_wait(now);
        let earliest = self.held_until.unwrap_or(f64::NEG_INFINITY);
        self.takeover_at = self.unopposed_since.map(|since| latest.min(since + wait_s).max(earliest));
        let is_due = self.takeover_at.is_some_and(|moment| moment <= now);
        if is_due {
            debug!(reason, waited_ms = ((now - self.began) * 1000.0) as u64, "taking the zone over");
        }
        is_due
    }

    /// A host is being dialed. If that fails, the wait for a takeover begins anew.
    pub fn restart_timeout(&mut self) {
        self.unopposed_since = None;
        self.takeover_at = None;
        self.loss = Loss::Unclear;
    }

    pub fn next_deadline(&self) -> Option<Time> {
        earliest(self.contacts.iter().map(|contact| Some(contact.next_probe)).chain([self.takeover_at]))
    }

    /// Whether the pilot with these addresses and join order has said that they, too, look for the host.
    pub fn is_seeking(&self, now: Time, addresses: &[Address], join_order: u32) -> bool {
        let contacts = self.contacts.iter().filter(|contact| addresses.contains(&contact.address));
        contacts.filter_map(|contact| self.answer_of(now, contact)).any(|it| it.role() == HostRole::Seeking)
            || self.visitors.get(&join_order).is_some_and(|at| now - at < self.answer_life_s())
    }

    /// The old host, unless it has said that it stops.
    pub fn lost_host(&self) -> Option<&Address> {
        (self.loss != Loss::Stopped).then(|| &self.contacts[0].address)
    }

    fn learn(&mut self, now: Time, probe: &Probe, sender: Option<IpAddr>) {
        self.add_machine(now, host_named_in(probe, sender, &self.schemes), false);
        if probe.role() == HostRole::Seeking {
            self.searcher_heard_at = now;
        }
    }

    fn leads_to_host(&self, answer: &Probe, sender: Option<IpAddr>) -> bool {
        answer.role() == HostRole::Hosting || !host_named_in(answer, sender, &self.schemes).is_empty()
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

    /// The seconds to wait before a takeover, and the reason for it.
    fn takeover_wait(&self, now: Time) -> (f64, &'static str) {
        let is_refused =
            self.answer_of(now, &self.contacts[0]).is_some_and(|old| old.role() == HostRole::Unspecified);
        let is_sure = self.loss != Loss::Unclear || is_refused;
        let has_answered =
            |machine| self.contacts.iter().any(|it| it.machine == machine && it.answer.is_some());
        let unanswered = || self.contacts.iter().filter(|contact| !has_answered(contact.machine));
        // Once another guest has lost the old host too, there is no need to wait for a connection to it.
        let matters = |contact: &Contact| contact.is_expected || (contact.machine == 0 && !self.link_worked);
        let awaits_plug_in = unanswered().any(|contact| contact.address.is_plug_in() && matters(contact));
        let awaits_far_guest = unanswered().any(|contact| contact.is_expected && contact.is_far());
        let probe_time_s = self.probe_time_s + added_s(awaits_plug_in, awaits_far_guest);
        match (self.link_worked, is_sure) {
            (true, true) if unanswered().next().is_none() => (SURE_TIMEOUT_S, "the host is gone"),
            (true, true) => (UNANSWERED_TIMEOUT_S + probe_time_s, "the host is gone, and a game is silent"),
            (false, _) if self.expects_guests() || self.has_hidden_guests => {
                (CUT_OFF_TIMEOUT_S, "neither the host nor a guest answers")
            }
            (false, true) => (BROKEN_TIMEOUT_S + probe_time_s, "the link broke, and nothing answers"),
            (_, false) => (UNSURE_TIMEOUT_S + probe_time_s, "the host stays silent"),
        }
    }

    fn answer_of<'a>(&self, now: Time, contact: &'a Contact) -> Option<&'a Probe> {
        contact.answer.as_ref().filter(|(at, _)| now - at < self.answer_life_s()).map(|(_, answer)| answer)
    }

    fn answer_life_s(&self) -> f64 {
        let has_plug_in = self.contacts.iter().any(|contact| contact.address.is_plug_in());
        ANSWER_LIFE_S + self.probe_time_s + added_s(has_plug_in, self.contacts.iter().any(Contact::is_far))
    }
}

impl Contact {
    fn is_far(&self) -> bool {
        self.address.socket().is_some_and(|socket| is_public(socket.ip()))
    }
}

/// What the slowest way adds to a probe.
fn added_s(over_plug_in: bool, over_internet: bool) -> f64 {
    match (over_plug_in, over_internet) {
        (true, _) => PLUG_IN_CONNECT_S,
        (_, true) => FAR_PROBE_S,
        _ => 0.0,
    }
}

/// Of two seekers, the one with the newer snapshot takes over, then one whom both kinds of guest can reach, then one
/// whom the internet reaches, and else the one who joined first. Both compare the same numbers, so they never wait for
/// each other.
fn precedes(other: &Probe, me: &Probe) -> bool {
    let (theirs, mine) = (other.rank.unwrap_or_default(), me.rank.unwrap_or_default());
    let place = |probe: &Probe| (!probe.is_bridge, !probe.is_public, probe.join_order);
    outranks(theirs, mine) || (theirs == mine && place(other) < place(me))
}

//! Looking for a zone's host among its pilots' machines, and deciding who takes over.

use std::net::IpAddr;

use deltaplan_protocol::v1::{HostRole, Probe};
use url::Url;

use crate::address::url_of;
use crate::standing::{localize, outranks};
use crate::{Time, earliest};

/// A full zone, its server, and as many referrals again.
const MAX_CONTACTS: usize = 34;
/// The time between probes of a machine that doesn't answer, and of any machine by a host.
const SLOW_INTERVAL_S: f64 = 1.0;
/// The time from an answer to the next probe, while a takeover is expected any moment.
const QUICK_INTERVAL_S: f64 = 0.05;
const QUICK_PERIOD_S: f64 = 1.5;
/// The same, later in a search.
const STEADY_INTERVAL_S: f64 = 0.4;
/// How long an answer counts.
const ANSWER_LIFE_S: f64 = 1.5;
/// The wait before a takeover when the old host is known to be gone.
const SURE_PATIENCE_S: f64 = 0.05;
/// The wait when it is only silent, in which it or a better candidate may still answer.
const UNSURE_PATIENCE_S: f64 = 2.5;
/// Added to the wait while some machine hasn't answered at all.
const STRAGGLER_PATIENCE_S: f64 = 0.45;
/// A probe takes a TCP handshake, an upgrade and a message, and some more is allowed.
const ROUND_TRIPS_PER_PROBE: f64 = 4.0;

struct Contact {
    url: Url,
    next_probe: Time,
    /// A refused connection reads as an answer with no role.
    answer: Option<(Time, Probe)>,
}

/// The machines that may host a zone, and what each last said about it.
#[derive(Default)]
pub(crate) struct Contacts(Vec<Contact>);

impl Contacts {
    pub fn add(&mut self, now: Time, url: Url) {
        if self.0.len() < MAX_CONTACTS && self.0.iter().all(|contact| contact.url != url) {
            self.0.push(Contact { url, next_probe: now, answer: None });
        }
    }

    /// Adds the host that a zone's pilot at `sender` is or follows.
    pub fn add_referral(&mut self, now: Time, probe: &Probe, sender: IpAddr) {
        if matches!(probe.role(), HostRole::Hosting | HostRole::Following)
            && let Some(host) = localize(&probe.host_address, sender)
        {
            self.add(now, url_of(host));
        }
    }

    pub fn retain(&mut self, keep: impl Fn(&Url) -> bool) {
        self.0.retain(|contact| keep(&contact.url));
    }

    pub fn into_urls(self) -> impl Iterator<Item = Url> {
        self.0.into_iter().map(|contact| contact.url)
    }

    pub fn next_deadline(&self) -> Option<Time> {
        earliest(self.0.iter().map(|contact| Some(contact.next_probe)))
    }

    /// A machine to probe now.
    pub fn poll_probe(&mut self, now: Time) -> Option<Url> {
        let contact = self.0.iter_mut().find(|contact| contact.next_probe <= now)?;
        contact.next_probe = now + SLOW_INTERVAL_S;
        Some(contact.url.clone())
    }
}

/// How the connection to the old host ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Loss {
    /// It said that it stops.
    Stopped,
    /// The connection broke, as it does when a process dies.
    Broken,
    /// Silence, or the host sent us away: it may well be alive.
    Unclear,
}

/// One pilot's search after losing the host.
pub(crate) struct Search {
    /// The old host is the first.
    pub contacts: Contacts,
    loss: Loss,
    began: Time,
    probe_time_s: f64,
    /// When another pilot who has lost the host was last in touch.
    seeker_heard_at: Time,
    /// Since when everything has spoken for taking over.
    unopposed_since: Option<Time>,
    takeover_at: Option<Time>,
}

impl Search {
    pub fn new(now: Time, old_host: Url, loss: Loss, round_trip_s: f64) -> Self {
        let mut contacts = Contacts::default();
        contacts.add(now, old_host);
        Self {
            contacts,
            loss,
            began: now,
            probe_time_s: ROUND_TRIPS_PER_PROBE * round_trip_s.min(1.0),
            seeker_heard_at: f64::NEG_INFINITY,
            unopposed_since: None,
            takeover_at: None,
        }
    }

    /// Another game has probed ours.
    pub fn handle_visit(&mut self, now: Time, probe: &Probe, sender: IpAddr) {
        self.contacts.add_referral(now, probe, sender);
        if probe.role() == HostRole::Seeking {
            self.seeker_heard_at = now;
        }
    }

    /// Returns whether `url` is a machine that was asked, and hosts the zone.
    pub fn handle_answer(&mut self, now: Time, url: &Url, answer: Probe, sender: IpAddr) -> bool {
        let is_early = now - self.unopposed_since.unwrap_or(self.began) < QUICK_PERIOD_S;
        let Some(contact) = self.contacts.0.iter_mut().find(|contact| contact.url == *url) else {
            return false;
        };
        let is_quick = is_early && answer.role() != HostRole::Unspecified;
        contact.next_probe = now + if is_quick { QUICK_INTERVAL_S } else { STEADY_INTERVAL_S };
        contact.answer = Some((now, answer.clone()));
        self.handle_visit(now, &answer, sender);
        answer.role() == HostRole::Hosting
    }

    /// Whether a pilot whose own probe is `me` should take the zone over now.
    pub fn poll_takeover(&mut self, now: Time, me: &Probe) -> bool {
        // A pilot who reaches nobody has most likely lost their own link.
        let has_witness = self.is_host_gone(now) || now - self.seeker_heard_at < self.answer_life_s();
        let is_opposed =
            self.contacts.0.iter().filter_map(|contact| self.answer_of(now, contact)).any(|answer| {
                match answer.role() {
                    HostRole::Hosting | HostRole::Following => true,
                    HostRole::Seeking => precedes(answer, me),
                    HostRole::Unspecified => false,
                }
            });
        let is_unopposed = me.join_order > 0 && has_witness && !is_opposed;
        self.unopposed_since = is_unopposed.then(|| self.unopposed_since.unwrap_or(now));
        self.takeover_at = self.unopposed_since.map(|since| since + self.patience_s(now));
        self.takeover_at.is_some_and(|moment| moment <= now)
    }

    /// A host is being dialed. If that fails, the wait for a takeover begins anew.
    pub fn restart_patience(&mut self) {
        (self.unopposed_since, self.takeover_at, self.loss) = (None, None, Loss::Unclear);
    }

    pub fn next_deadline(&self) -> Option<Time> {
        earliest([self.contacts.next_deadline(), self.takeover_at])
    }

    fn patience_s(&self, now: Time) -> f64 {
        let is_sure = self.loss == Loss::Broken
            || self.loss == Loss::Stopped
            || self
                .answer_of(now, &self.contacts.0[0])
                .is_some_and(|old| old.role() == HostRole::Unspecified);
        let has_stragglers = self.contacts.0.iter().any(|contact| contact.answer.is_none());
        match (is_sure, has_stragglers) {
            (true, false) => SURE_PATIENCE_S,
            (true, true) => SURE_PATIENCE_S + STRAGGLER_PATIENCE_S + self.probe_time_s,
            (false, _) => UNSURE_PATIENCE_S + self.probe_time_s,
        }
    }

    /// Whether the machine at `url` has said that it, too, looks for the host.
    pub fn is_seeking(&self, now: Time, url: &Url) -> bool {
        let contact = self.contacts.0.iter().find(|contact| contact.url == *url);
        contact.and_then(|contact| self.answer_of(now, contact)).map(Probe::role) == Some(HostRole::Seeking)
    }

    pub fn old_host(&self) -> &Url {
        &self.contacts.0[0].url
    }

    fn is_host_gone(&self, now: Time) -> bool {
        self.loss == Loss::Stopped || self.answer_of(now, &self.contacts.0[0]).is_some()
    }

    fn answer_of<'a>(&self, now: Time, contact: &'a Contact) -> Option<&'a Probe> {
        contact.answer.as_ref().filter(|(at, _)| now - at < self.answer_life_s()).map(|(_, answer)| answer)
    }

    fn answer_life_s(&self) -> f64 {
        ANSWER_LIFE_S + self.probe_time_s
    }
}

/// Of two seekers, the one with the better snapshot takes over, and else the one who joined first.
/// Both compare the same numbers, so they never wait for each other.
fn precedes(other: &Probe, me: &Probe) -> bool {
    let (theirs, mine) = (other.rank.unwrap_or_default(), me.rank.unwrap_or_default());
    other.join_order > 0 && (outranks(theirs, mine) || (theirs == mine && other.join_order < me.join_order))
}

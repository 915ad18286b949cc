//! The games that are attached to an authority, and how much each of them may ask.

use std::collections::BTreeMap;

use deltaplan_link::roster::Member;
use deltaplan_link::{Bucket, Recipient, Time};
use deltaplan_protocol::matches::Readiness;
use deltaplan_protocol::rates::{COMMANDS_ADMITTED, Rate};

use crate::authority::view_sender::ViewSender;
use crate::input::InputBuffer;

/// A pilot who is silent this long is loading or has no match layer. Lobbies stop waiting, and matches count them away.
const HELLO_TIMEOUT_S: f64 = 5.0;

#[derive(Default)]
pub(crate) struct Viewer {
    pub nonce: u32,
    /// It has the match's version of the rules, and hasn't given the match up. Otherwise it only gets the status.
    pub has_rules: bool,
    pub key_hash: Vec<u8>,
    pub readiness: Readiness,
    pub needs_status: bool,
    /// The sequence number of its last command.
    pub command_sequence: u64,
    pub views: ViewSender,
    pub input: InputBuffer,
}

impl Viewer {
    pub fn new(nonce: u32, has_rules: bool, key_hash: Vec<u8>) -> Self {
        Self { nonce, has_rules, key_hash, needs_status: true, ..Self::default() }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Admission {
    Admitted,
    TooFast,
    /// So far over the rate that it gets no answer at all.
    Ignored,
}

/// A pilot who is in the zone and not away.
struct Guest {
    viewer: Option<Viewer>,
    /// Since when it has had no viewer.
    since: Time,
    budget: Bucket,
}

#[derive(Default)]
pub(crate) struct Audience(BTreeMap<String, Guest>);

impl Audience {
    /// Returns whether anyone has come or gone.
    pub fn set_members(&mut self, now: Time, members: &[Member]) -> bool {
        let present = || members.iter().filter(|member| !member.away).map(|member| &member.peer.id);
        if present().count() == self.0.len() && present().all(|id| self.0.contains_key(id)) {
            return false;
        }
        let new = || Guest { viewer: None, since: now, budget: Bucket::default() };
        self.0 = present().map(|id| (id.clone(), self.0.remove(id).unwrap_or_else(new))).collect();
        true
    }

    pub fn admit(&mut self, now: Time, id: &str, weight: f64) -> Admission {
        let Some(Guest { budget, .. }) = self.0.get_mut(id) else { return Admission::Ignored };
        if !budget.try_spend(now, Rate { burst: 2.0 * COMMANDS_ADMITTED.burst, ..COMMANDS_ADMITTED }, weight)
        {
            Admission::Ignored
        } else if budget.is_overdrawn(now, COMMANDS_ADMITTED) {
            Admission::TooFast
        } else {
            Admission::Admitted
        }
    }

    pub fn attach(&mut self, id: &str, viewer: Viewer) {
        if let Some(guest) = self.0.get_mut(id) {
            guest.viewer = Some(viewer);
        }
    }

    /// Call it when packets from those games are lost. The next beacon makes them attach again.
    pub fn detach(&mut self, now: Time, who: &Recipient) {
        for (_, guest) in self.0.iter_mut().filter(|(id, _)| who.includes(id)) {
            guest.since = guest.viewer.take().map_or(guest.since, |_| now);
        }
    }

    /// Whether that pilot isn't attached, but may still be about to attach.
    pub fn awaits_hello(&self, now: Time, id: &str) -> bool {
        self.0.get(id).is_some_and(|guest| guest.viewer.is_none() && now - guest.since < HELLO_TIMEOUT_S)
    }

    /// That pilot's viewer, if it has the match's rules.
    pub fn with_rules(&self, id: &str) -> Option<&Viewer> {
        self.get(id).filter(|viewer| viewer.has_rules)
    }

    pub fn get(&self, id: &str) -> Option<&Viewer> {
        self.0.get(id)?.viewer.as_ref()
    }

    pub fn get_mut(&mut self, id: &str) -> Option<&mut Viewer> {
        self.0.get_mut(id)?.viewer.as_mut()
    }

    pub fn viewers(&self) -> impl Iterator<Item = (&str, &Viewer)> {
        self.0.iter().filter_map(|(id, guest)| Some((id.as_str(), guest.viewer.as_ref()?)))
    }

    pub fn viewers_mut(&mut self) -> impl Iterator<Item = (&str, &mut Viewer)> {
        self.0.iter_mut().filter_map(|(id, guest)| Some((id.as_str(), guest.viewer.as_mut()?)))
    }
}

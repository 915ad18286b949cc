//! Finding out which of an invitation's addresses has its zone.
//!
//! All are probed at once, and the first server that proves the secret wins. A probe holds neither the secret nor the
//! code, because a LAN address leads to a stranger on any other LAN.

use std::collections::VecDeque;

use deltaplan_link::Time;
use deltaplan_protocol::v1::Probe;
use deltaplan_protocol::{Message, Text};
use tracing::debug;

use crate::access::{Challenge, Prover, ZoneSecret};
use crate::address::{Address, PlugInAddress};
use crate::client::event::Command;
use crate::invitation::Invitation;

/// TCP backs off, so a fresh probe gets through a lossy link sooner.
const PROBE_INTERVAL_S: f64 = 1.0;
const SOCKET_TIMEOUT_S: f64 = 6.0;
/// Steam looks for a route before it connects.
const PLUG_IN_TIMEOUT_S: f64 = 15.0;

#[derive(Debug, PartialEq)]
pub(crate) enum Output {
    Found(Address),
    Failed { code: &'static str, text: String },
}

#[derive(Default)]
pub(crate) struct Finder {
    search: Option<Search>,
    probes: VecDeque<Command>,
    /// At most one for each address.
    plug_in_probes: Vec<(PlugInAddress, Text)>,
    output: Option<Output>,
}

struct Search {
    secret: ZoneSecret,
    challenge: Challenge,
    has_saved_seat: bool,
    unanswered: Vec<Address>,
    /// A server that says that it has the zone, and can't prove it. A kick has replaced the secret, or it lies.
    unproved: Option<Address>,
    next_probe: Time,
    began: Time,
}

impl Finder {
    /// Returns false if the invitation leaves no choice.
    pub fn begin(
        &mut self,
        now: Time,
        invitation: &Invitation,
        has_saved_seat: bool,
        challenge: Challenge,
    ) -> bool {
        let (unanswered, secret) = (invitation.addresses().to_vec(), invitation.secret());
        let Some(secret) = secret.filter(|_| unanswered.len() > 1) else { return false };
        debug!(addresses = unanswered.len(), reason = "the game has an invitation", "looking for the zone");
        let search = Search {
            secret,
            challenge,
            has_saved_seat,
            unanswered,
            unproved: None,
            next_probe: now,
            began: now,
        };
        *self = Self { search: Some(search), ..Self::default() };
        self.handle_timeout(now);
        true
    }

    /// A refused connection is the default `Probe`.
    pub fn handle_answer(&mut self, now: Time, address: &Address, answer: &Probe) {
        let Some(search) = self.search.as_mut().filter(|it| it.unanswered.contains(address)) else { return };
        if search.secret.verifies(Prover::Server, &search.challenge, &answer.invitation_proof) {
            return self.end(Output::Found(address.clone()));
        }
        search.unanswered.retain(|other| other != address);
        if !answer.invitation_proof.is_empty() {
            search.unproved.get_or_insert_with(|| address.clone());
        }
        self.handle_timeout(now);
    }

    pub fn handle_timeout(&mut self, now: Time) {
        let Some(search) = &mut self.search else { return };
        if search.unanswered.is_empty() || search.gives_up_at() <= now {
            let output = search.last_resort();
            return self.end(output);
        }
        if now < search.next_probe {
            return;
        }
        search.next_probe = now + PROBE_INTERVAL_S;
        let (zone_id, challenge) = (search.secret.id().to_vec(), search.challenge.to_vec());
        let text = Text::from(Message::Probe(Probe { zone_id, challenge, ..Probe::default() }));
        self.plug_in_probes.clear();
        for address in search.unanswered.iter().cloned() {
            match address {
                Address::WebSocket(url) => self.probes.push_back(Command::Probe { url, text: text.clone() }),
                Address::PlugIn(address) => self.plug_in_probes.push((address, text.clone())),
            }
        }
    }

    pub fn next_deadline(&self) -> Option<Time> {
        self.search.as_ref().map(|search| search.next_probe.min(search.gives_up_at()))
    }

    pub fn poll_output(&mut self) -> Option<Output> {
        self.output.take()
    }

    pub fn poll_command(&mut self) -> Option<Command> {
        self.probes.pop_front()
    }

    pub fn has_commands(&self) -> bool {
        !self.probes.is_empty()
    }

    pub fn poll_plug_in_probe(&mut self) -> Option<(PlugInAddress, Text)> {
        self.plug_in_probes.pop()
    }

    fn end(&mut self, output: Output) {
        *self = Self { output: Some(output), ..Self::default() };
    }
}

impl Search {
    fn gives_up_at(&self) -> Time {
        let awaits_plug_in = self.unanswered.iter().any(Address::is_plug_in);
        self.began + if awaits_plug_in { PLUG_IN_TIMEOUT_S } else { SOCKET_TIMEOUT_S }
    }

    fn last_resort(&mut self) -> Output {
        let (code, text) = match self.unproved.take() {
            // A seat needs no invitation.
            Some(address) if self.has_saved_seat => return Output::Found(address),
            Some(_) => ("NOT_INVITED", "the invitation is no longer good; ask for a new one"),
            None => (
                "CONNECT_FAILED",
                "no address in the invitation leads to its zone, which has closed, has moved or is out of reach",
            ),
        };
        Output::Failed { code, text: text.to_owned() }
    }
}

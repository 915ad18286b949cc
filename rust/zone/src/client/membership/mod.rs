//! Being in a zone: asking for one, following it, and leaving. It knows no sockets and no other servers.

mod admission;
mod clock;
mod current;
mod output;
mod queue;
mod request;
mod roster;
#[cfg(test)]
mod tests;
mod visibility;

use std::collections::VecDeque;
use std::sync::LazyLock;

use deltaplan_link::Time;
use deltaplan_link::roster::{ZoneChange, ZoneView, pilot_id};
use deltaplan_protocol::v1::{AddonEntry, LeaveZone, ZoneJoined};
use deltaplan_protocol::{Envelope, Feature, Features, Message, Object};
use tracing::debug;

use crate::invitation::Invitation;
use crate::link::{Failure, ServerTime, Welcome};
use crate::seat_token::{Credentials, SavedSecret};
use crate::settings::ZoneSettings;
use admission::Admission;
use clock::ZoneClock;
use current::CurrentZone;
pub(crate) use output::Output;
pub use queue::MAX_QUEUE_LEN;
use request::PendingRequest;
pub use request::ZoneRequest;
use visibility::Visibility;

static OUTSIDE: LazyLock<ZoneView> = LazyLock::new(ZoneView::default);

#[derive(Default)]
pub(crate) struct Membership {
    settings: ZoneSettings,
    /// `None` unless the client is online.
    welcome: Option<Welcome>,
    /// What the game has asked for, until it is inside. It is sent again on each new link.
    wanted: Option<ZoneRequest>,
    stream_secret: String,
    /// The game had `needs_code` off when it asked.
    needs_no_code: bool,
    /// The secret of the seat that the game had before a restart. It is kept until the zone is entered.
    saved: Option<SavedSecret>,
    admission: Admission,
    pending: PendingRequest,
    visibility: Visibility,
    zone: Option<CurrentZone>,
    /// The last zone's clock runs on, because its pilots are shown until the game has heard that they are gone.
    last_clock: Option<ZoneClock>,
    outputs: VecDeque<Output>,
}

impl Membership {
    pub fn configure(&mut self, now: Time, settings: &ZoneSettings) {
        self.settings.clone_from(settings);
        self.change(|zone| zone.configure(now, settings));
    }

    /// Asks for a zone now, or after the next `welcome`. Any other must have been left.
    pub fn ask(&mut self, request: ZoneRequest, stream_secret: String, saved: Option<SavedSecret>) {
        self.wanted = Some(request.clone());
        self.stream_secret = stream_secret;
        self.needs_no_code = !self.settings.needs_code;
        self.saved = saved;
        self.admission.begin(&request, &self.settings);
        self.send_request(request, true);
    }

    pub fn forget_saved_seat(&mut self) {
        self.saved = None;
    }

    /// The invitation by which the game wants to enter, and whether it may have a seat there from before a restart.
    pub fn wanted_invitation(&self) -> Option<(&Invitation, bool)> {
        Some((self.wanted.as_ref()?.invitation()?, self.saved.is_some()))
    }

    pub fn set_hidden(&mut self, is_hidden: bool) {
        if self.visibility.set(is_hidden) {
            self.report_visibility();
        }
    }

    /// Gives up the seat, or the request for one.
    pub fn leave(&mut self, failure: Option<Failure>) {
        // A hello that is under way may claim the seat, so this is sent without waiting for `welcome`.
        if self.pending.cancel() || self.zone.is_some() {
            self.send(Message::LeaveZone(LeaveZone {}).into());
        }
        self.end(failure);
    }

    pub fn handle_welcome(&mut self, welcome: Welcome) {
        self.visibility.set_supported(welcome.features.has(Feature::Streams));
        let resumed = self.welcome.insert(welcome).resumed;
        self.pending.cancel();
        match (&self.zone, self.wanted.clone()) {
            (Some(_), _) if resumed => {
                debug!(reason = "the server has kept it", "resuming the seat");
                self.pending.await_next_answer();
            }
            (Some(zone), _) => {
                debug!(reason = "the server has not kept the seat", "joining again as a newcomer");
                self.send_request(ZoneRequest::Join(zone.view().code.clone()), false);
            }
            // If the server has resumed a seat that we have since left, it still sends that seat's
            // `zoneJoined`. That must not be taken for this request's answer.
            (None, Some(request)) => self.send_request(request, resumed),
            (None, None) => {}
        }
    }

    /// `is_by_server` says that the server's end is known to have closed the connection.
    pub fn handle_link_lost(&mut self, now: Time, is_by_server: bool) {
        self.welcome = None;
        self.change(|zone| zone.handle_link_lost(now, is_by_server));
    }

    pub fn handle_refusal(&mut self, request_id: u32, failure: Failure) {
        if self.pending.take_answer(request_id) || (self.zone.is_some() && failure.code == "KICKED") {
            self.end(Some(failure));
        }
    }

    /// Returns whether the message is the pong of a marker, which nobody else should see.
    pub fn handle_marker(&mut self, message: &Message) -> bool {
        matches!(message, Message::Pong(pong) if self.pending.handle_pong(pong))
    }

    /// Takes any message but a pilot's state. `is_own_server` says that it came from this game's relay.
    pub fn handle_message(
        &mut self,
        now: Time,
        envelope: &Envelope,
        server: ServerTime,
        is_own_server: bool,
    ) {
        let Some(welcome) = &mut self.welcome else {
            if let Message::Welcome(welcome) = &envelope.message {
                self.admission.handle_challenge(&welcome.addon_challenge);
            }
            return;
        };
        // The server goes by the old seat's id from now on, even if we have called that request off.
        if let Message::ZoneJoined(joined) = &envelope.message
            && !joined.addon_your_id.is_empty()
        {
            debug!(id = joined.addon_your_id, reason = "the game has restarted", "resuming the seat");
            welcome.my_id.clone_from(&joined.addon_your_id);
            self.outputs.push_back(Output::Reseated(welcome.my_id.clone(), self.saved.clone()));
        }
        match (&envelope.message, &mut self.zone) {
            (Message::ZoneJoined(joined), _) if self.pending.take_answer(envelope.request_id) => {
                self.handle_joined(now, joined, envelope.parameters().parse_object(), is_own_server);
            }
            (Message::AddonPasswordSalt(answer), None)
                if self.admission.awaits_salt() && self.pending.take_answer(envelope.request_id) =>
            {
                self.admission.handle_salt(&answer.salt);
                self.wanted.clone().into_iter().for_each(|request| self.send_request(request, false));
            }
            (Message::AddonVisibility(confirmed), Some(zone)) => {
                self.visibility.handle_confirmation(confirmed);
                zone.set_hidden(self.visibility.is_absent());
            }
            (Message::AddonInvitation(parts), _) if parts.is_introduction => {
                self.admission.handle_introduction(parts);
            }
            (Message::AddonInvitation(parts), Some(zone)) if !zone.view().is_reconnecting => {
                let own_address = self.settings.transport_address.as_ref().filter(|_| is_own_server);
                let server = welcome.server.as_ref();
                zone.set_access(self.admission.describe(&zone.view().code, parts, server, own_address));
            }
            // Such a host doesn't pass this game's key on, so the seat would be lost in the first takeover.
            (Message::ZoneSnapshot(snapshot), Some(_))
                if snapshot.migrates && !welcome.features.has(Feature::Streams) =>
            {
                let text = concat!(
                    "the host has deltaplan_net 0.2.0 or older, and its zones can't be shared with this game's ",
                    env!("CARGO_PKG_VERSION")
                );
                self.fail("VERSION_MISMATCH", text);
            }
            (_, Some(zone)) => zone.handle_message(now, envelope, server),
            (_, None) => {}
        }
    }

    /// Returns whether the state should be shown.
    pub fn handle_pilot_state(&mut self, now: Time, envelope: &Envelope) -> bool {
        self.zone.as_mut().is_some_and(|zone| zone.handle_pilot_state(now, envelope))
    }

    /// Looks at what the game sends, which it may do without the addon's nodes.
    pub fn handle_sent(&mut self, now: Time, message: &Message) {
        let Some(zone) = &mut self.zone else { return };
        let view = zone.view();
        match message {
            Message::LeaveZone(_) => self.end(None),
            Message::PilotState(state) if message.may_come_from(&view.my_id, &view.leader_id) => {
                let id = pilot_id(state, &view.my_id).to_owned();
                zone.observe(now, &id, state);
            }
            _ => {}
        }
    }

    /// `None` outside a zone.
    pub fn current(&self) -> Option<&CurrentZone> {
        self.zone.as_ref()
    }

    /// Runs `action` on the zone that the game is in, if there is one.
    pub fn change<T>(&mut self, action: impl FnOnce(&mut CurrentZone) -> T) -> Option<T> {
        self.zone.as_mut().map(action)
    }

    /// When a leader should call [`CurrentZone::send_state`].
    pub fn next_deadline(&self) -> Option<Time> {
        self.zone.as_ref()?.next_deadline()
    }

    pub fn poll_output(&mut self) -> Option<Output> {
        self.outputs.pop_front().or_else(|| self.zone.as_mut()?.poll_output())
    }

    pub fn view(&self) -> &ZoneView {
        self.zone.as_ref().map_or(&OUTSIDE, CurrentZone::view)
    }

    /// The features that both ends of the current connection support.
    pub fn features(&self) -> Features {
        self.welcome.as_ref().map(|welcome| welcome.features).unwrap_or_default()
    }

    pub fn time(&self, now: Time) -> f64 {
        let clock = self.current().map(CurrentZone::clock).or(self.last_clock.as_ref());
        clock.map_or(0.0, |clock| clock.time(now))
    }

    /// From when this game may send pilots' states. `None` outside a zone or without a connection.
    pub fn open_to_states_at(&self) -> Option<Time> {
        self.zone.as_ref()?.open_to_states_at()
    }

    /// The server has answered our request with a seat.
    fn handle_joined(&mut self, now: Time, joined: &ZoneJoined, parameters: Object, is_own_server: bool) {
        let Some(welcome) = &self.welcome else { return };
        let has_old_seat = (self.zone.is_some() && welcome.resumed)
            || (self.saved.is_some() && !joined.addon_your_id.is_empty());
        let parts = match self.admission.handle_joined(has_old_seat) {
            Ok(parts) => parts,
            Err(failure) => {
                self.send(Message::LeaveZone(LeaveZone {}).into());
                return self.end(Some(failure));
            }
        };
        let own_address = self.settings.transport_address.as_ref().filter(|_| is_own_server);
        let access = self.admission.describe(&joined.code, &parts, welcome.server.as_ref(), own_address);
        match &mut self.zone {
            None => {
                self.wanted = None;
                self.saved = None;
                self.visibility.handle_entry();
                let settings = &self.settings;
                self.zone = Some(CurrentZone::enter(
                    now,
                    joined,
                    parameters,
                    access,
                    welcome,
                    is_own_server,
                    settings,
                ));
            }
            Some(zone) if welcome.resumed || is_same_zone(&zone.view().parameters, &parameters) => {
                zone.reenter(now, joined, welcome, is_own_server);
                zone.set_access(access);
            }
            Some(_) => self.fail("ZONE_NOT_FOUND", "the zone has closed, and another has its code"),
        }
        self.report_visibility();
    }

    /// Tells the game's layers and the server. It doesn't wait for a seat that is being asked for or resumed, because the
    /// page may be frozen by the time that the answer comes.
    fn report_visibility(&mut self) {
        let is_absent = self.visibility.is_absent();
        self.change(|zone| zone.set_hidden(is_absent));
        let has_seat = self.zone.is_some() || (self.wanted.is_some() && self.welcome.is_some());
        if let Some(message) = self.visibility.message().filter(|_| has_seat) {
            self.send(Message::AddonVisibility(message).into());
        }
    }

    fn fail(&mut self, code: &str, text: &str) {
        self.leave(Some(Failure { code: code.to_owned(), text: text.to_owned() }));
    }

    fn send_request(&mut self, request: ZoneRequest, may_be_preceded: bool) {
        let Some(welcome) = &self.welcome else { return };
        let shown = self.saved.as_ref().zip(welcome.server.as_ref());
        let Credentials { token, proof } =
            shown.map(|(saved, server)| saved.credentials(&server.address, server.peer)).unwrap_or_default();
        let needs_no_code = self.needs_no_code && matches!(request, ZoneRequest::Create(_));
        let stream_secret = self.stream_secret.clone();
        let is_hidden = self.visibility.is_hidden();
        let entry =
            AddonEntry { stream_secret, token, proof, needs_no_code, is_hidden, ..AddonEntry::default() };
        let entry = match self.admission.complete(&request, entry, welcome.features) {
            Ok(entry) => entry,
            Err(failure) => return self.end(Some(failure)),
        };
        let request = request.envelope(0, welcome.features.has(Feature::Streams).then_some(entry));
        for envelope in self.pending.begin(request, welcome.features, may_be_preceded) {
            self.send(envelope);
        }
    }

    /// Ends the zone or the request for one, without telling the server.
    fn end(&mut self, failure: Option<Failure>) {
        let was_wanted = self.wanted.take().is_some() || self.zone.is_some();
        if let Some(zone) = self.zone.take() {
            debug!(reason = failure.as_ref().map_or("the game has asked", |it| &it.code), "leaving the zone");
            self.last_clock = Some(zone.clock().clone());
            self.outputs.push_back(Output::Ended);
        }
        let change = match failure {
            Some(Failure { code, text }) if was_wanted => ZoneChange::Failed { code, text },
            _ => ZoneChange::Left,
        };
        self.outputs.push_back(Output::Changed(change, Box::default()));
    }

    fn send(&mut self, envelope: Envelope) {
        self.outputs.push_back(Output::Send(Box::new(envelope)));
    }
}

/// Old servers drop the keys that they don't know and round floats, so only these are compared.
fn is_same_zone(known: &Object, found: &Object) -> bool {
    ["seed", "locationId", "siteId", "worldKey", "worldHash"]
        .iter()
        .all(|key| known.get(*key) == found.get(*key))
}

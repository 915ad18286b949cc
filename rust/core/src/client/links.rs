//! The client's connections as its driver sees them: the current one, and those that still close.

use std::collections::BTreeMap;

use deltaplan_protocol::{Frame, FrameError, Msg, Text};

use super::simulator::Parcel;
use super::{Client, Event};
use crate::backlog::{Backlog, Class};
use crate::{Time, Transmit};

/// Rises from 1 with each attempt to connect.
pub type LinkId = u64;

/// How a link or an attempt ended.
#[derive(Clone, Debug, PartialEq)]
pub struct Ending {
    /// The server's close code, if it sent one.
    pub close_code: Option<u16>,
    /// In English, for the `error` signal.
    pub cause: String,
}

impl Ending {
    pub fn failure(cause: impl ToString) -> Self {
        Self { close_code: None, cause: cause.to_string() }
    }

    pub fn closed(close_code: Option<u16>) -> Self {
        let code = close_code.map(|code| format!(" with code {code}")).unwrap_or_default();
        Self { close_code, cause: format!("the server closed the connection{code}") }
    }
}

#[derive(Default)]
struct Link {
    outbox: Backlog<Text>,
    wants_ping: bool,
    close_code: Option<u16>,
    is_ready: bool,
}

#[derive(Default)]
pub(super) struct Links {
    by_id: BTreeMap<LinkId, Link>,
    last_id: LinkId,
    last_unreadable: Option<LinkId>,
}

impl Links {
    pub fn open(&mut self) -> LinkId {
        self.last_id += 1;
        self.by_id.insert(self.last_id, Link::default());
        self.last_id
    }

    pub fn remove(&mut self, id: LinkId) {
        self.by_id.remove(&id);
    }

    pub fn ping(&mut self, id: LinkId) {
        if let Some(link) = self.by_id.get_mut(&id) {
            (link.wants_ping, link.is_ready) = (true, true);
        }
    }

    /// What waits in the outbox still goes out.
    pub fn close(&mut self, id: LinkId, code: u16) {
        if let Some(link) = self.by_id.get_mut(&id) {
            (link.close_code, link.is_ready) = (Some(code), true);
        }
    }

    pub fn has_overflowed(&self, id: LinkId) -> bool {
        self.by_id.get(&id).is_some_and(|link| link.outbox.overflowed())
    }
}

impl Client {
    /// A link that has something new to transmit, or that is now closing.
    pub fn poll_ready(&mut self) -> Option<LinkId> {
        self.links.by_id.iter_mut().find_map(|(id, link)| std::mem::take(&mut link.is_ready).then_some(*id))
    }

    /// After the last message of a closing link, this gives [`Transmit::Close`] each time.
    pub fn poll_transmit(&mut self, id: LinkId) -> Option<Transmit> {
        let link = self.links.by_id.get_mut(&id)?;
        if std::mem::take(&mut link.wants_ping) {
            return Some(Transmit::Ping);
        }
        let Some(entry) = link.outbox.pop() else { return link.close_code.map(Transmit::Close) };
        self.stats.bytes_out += entry.item.size() as u64;
        Some(Transmit::Text(entry.item))
    }

    /// Whether a link has yet to be reported as closed.
    pub fn has_link(&self, id: LinkId) -> bool {
        self.links.by_id.contains_key(&id)
    }

    /// Whether the client is done with a link.
    pub fn is_closing(&self, id: LinkId) -> bool {
        self.links.by_id.get(&id).is_none_or(|link| link.close_code.is_some())
    }

    pub fn handle_text(&mut self, now: Time, link: LinkId, text: &str) {
        self.handle_frame(now, link, self.contract.read(text), text);
    }

    /// The same for a text that the driver has read, which it can do without the client's lock.
    pub fn handle_frame(
        &mut self,
        now: Time,
        link: LinkId,
        read: Result<Option<Frame>, FrameError>,
        text: &str,
    ) {
        if !self.handle_alive(now, link) {
            return;
        }
        self.stats.bytes_in += text.len() as u64;
        match read {
            Ok(Some(frame)) => self.carry(now, Parcel::Incoming(frame, text.to_owned().into())),
            Ok(None) => {}
            Err(error) => {
                if self.links.last_unreadable.replace(link) != Some(link) {
                    self.emit(now, Event::Unreadable(error.to_string()));
                }
            }
        }
    }

    /// Sends a message of the game's. `Ok(false)` means that `link` is no longer the current one.
    pub fn send(&mut self, now: Time, link: LinkId, frame: &Frame) -> Result<bool, FrameError> {
        let is_sent = self.send_text(now, link, frame.encode()?, Class::of(frame));
        if is_sent {
            self.observe_own(now, frame);
        }
        Ok(is_sent)
    }

    /// The same for a `pilotState` that is checked and encoded already.
    pub fn send_state(&mut self, now: Time, link: LinkId, text: Text, class: Class) -> bool {
        let frame = self.zone.as_ref().and_then(|_| self.contract.read(text.as_str()).ok()?);
        let is_sent = self.send_text(now, link, text, class);
        if let Some(frame) = frame.filter(|_| is_sent) {
            self.observe_own(now, &frame);
        }
        is_sent
    }

    fn send_text(&mut self, now: Time, link: LinkId, text: Text, class: Class) -> bool {
        let is_open = self.online_link() == Some(link) && !self.links.has_overflowed(link);
        if is_open {
            self.carry(now, Parcel::Outgoing(text, class));
        }
        is_open
    }

    /// Sends a message of the client's own, which is small by construction.
    pub(super) fn say(&mut self, now: Time, msg: Msg) {
        let class = Class::of_msg(&msg);
        self.carry(now, Parcel::Outgoing(msg.into(), class));
    }

    /// Takes a message through the link simulator, which is normally off.
    pub(super) fn carry(&mut self, now: Time, parcel: Parcel) {
        if self.simulator.loses(&parcel, &mut self.rng) {
            self.stats.dropped_states += 1;
        } else if let Some(parcel) = self.simulator.delay(now, parcel, &mut self.rng) {
            self.deliver(now, parcel);
        }
    }

    /// Delivers what the simulator holds for moments up to `until`.
    pub(super) fn release_simulated(&mut self, now: Time, until: Time) {
        while let Some(parcel) = self.simulator.poll(until) {
            self.deliver(now, parcel);
        }
    }

    pub(super) fn deliver(&mut self, now: Time, parcel: Parcel) {
        match parcel {
            Parcel::Incoming(frame, text) => self.receive(now, frame, text),
            Parcel::Outgoing(text, class) => {
                let Some(link) = self.current_link().and_then(|id| self.links.by_id.get_mut(&id)) else {
                    return;
                };
                let size = text.size();
                link.outbox.push(now, text, class, size);
                link.is_ready = true;
                self.stats.dropped_states += link.outbox.take_dropped_states();
            }
        }
    }
}

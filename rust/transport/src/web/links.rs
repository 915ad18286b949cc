//! The client's WebSockets to a server.

use std::collections::HashMap;

use deltaplan_browser::{Socket, SocketEvent};
use deltaplan_link::{Time, Transmit};
use deltaplan_zone::address::Address;
use deltaplan_zone::client::{Client, Ending, LinkId};
use url::Url;

use crate::config::MAX_SERVER_MESSAGE_BYTES;

/// What may wait in the browser, where it can no longer be pruned.
const MAX_WAITING_BYTES: usize = 64 * 1024;
/// A browser doesn't say when a socket has room again.
const FULL_POLL_S: f64 = 0.01;

struct Link {
    socket: Socket,
    address: Address,
    is_open: bool,
    is_full: bool,
}

/// The client has at most a connection and its replacement.
#[derive(Default)]
pub(super) struct Links(HashMap<LinkId, Link>);

impl Links {
    pub fn dial(&mut self, id: LinkId, url: Url, listener: impl Fn(SocketEvent) + 'static) {
        let socket = Socket::open(url.as_str(), listener);
        self.0.insert(id, Link { socket, address: Address::WebSocket(url), is_open: false, is_full: false });
    }

    pub fn handle(&mut self, client: &mut Client, now: Time, id: LinkId, event: SocketEvent) {
        let Some(link) = self.0.get_mut(&id) else { return };
        let ending = match event {
            SocketEvent::Opened => {
                link.is_open = true;
                // A browser doesn't say where a name has led.
                return client.handle_open(now, id, link.address.socket(), true);
            }
            SocketEvent::Frame(frame) if frame.size() <= MAX_SERVER_MESSAGE_BYTES => {
                return client.handle_frame(now, id, frame);
            }
            SocketEvent::Frame(_) => Ending::failure("the server sent too large a message"),
            SocketEvent::Closed(code) => Ending::closed(code),
            SocketEvent::Failed(None) if link.is_open => Ending::failure("the connection broke"),
            SocketEvent::Failed(None) => Ending::failure(
                "the server is out of reach, has a bad certificate or refuses this page's origin. \
                 The browser's console says which",
            ),
            // The browser's words may repeat the URL's query, and the session cuts them off at the colon.
            SocketEvent::Failed(Some(cause)) => Ending::failure(format!("the browser forbids it: {cause}")),
        };
        self.0.remove(&id);
        client.handle_closed(now, id, ending);
    }

    /// Sends what the link has. Returns whether that has given the client an input.
    pub fn write(&mut self, client: &mut Client, now: Time, id: LinkId) -> bool {
        let Some(link) = self.0.get_mut(&id) else { return false };
        let is_closing = client.is_closing(id);
        let (mut has_input, mut close_code) = (false, None);
        while link.is_open
            && close_code.is_none()
            && (is_closing || !link.is_full)
            && let Some(transmit) = client.poll_transmit(now, id)
        {
            match transmit {
                Transmit::Frame(frame) => link.is_full = link.socket.send(frame.as_ref()) > MAX_WAITING_BYTES,
                Transmit::Ping => {
                    client.ping(now);
                    has_input = true;
                }
                Transmit::Close(code) => close_code = Some(code),
            }
        }
        if close_code.is_none() && (link.is_open || !is_closing) {
            return has_input;
        }
        self.0.remove(&id).into_iter().for_each(|link| link.socket.close(close_code.unwrap_or_default()));
        client.handle_closed(now, id, Ending::closed(None));
        true
    }

    /// The page couldn't listen, so the time since the last message says nothing about the server.
    pub fn excuse_silence(&self, client: &mut Client, now: Time) {
        for (id, _) in self.0.iter().filter(|(_, link)| link.is_open) {
            client.handle_alive(now, *id);
        }
    }

    pub fn handle_timeout(&mut self, client: &mut Client, now: Time) {
        let has_room = |(id, link): (&LinkId, &mut Link)| {
            let has_room = link.is_full && link.socket.waiting_bytes() <= MAX_WAITING_BYTES;
            link.is_full &= !has_room;
            has_room.then_some(*id)
        };
        for id in Vec::from_iter(self.0.iter_mut().filter_map(has_room)) {
            self.write(client, now, id);
        }
    }

    pub fn next_deadline(&self, now: Time) -> Option<Time> {
        self.0.values().any(|link| link.is_full).then_some(now + FULL_POLL_S)
    }
}

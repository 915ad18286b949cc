//! Questions about a zone, each on a WebSocket of its own. A browser can't tell a refusal from silence, so only answers
//! are reported.

use deltaplan_browser::{Socket, SocketEvent};
use deltaplan_link::Time;
use deltaplan_protocol::{Contract, FrameRef, Message, Text, json};
use deltaplan_zone::address::Address;
use deltaplan_zone::client::Client;
use url::Url;

use crate::config::PROBE_TIMEOUT_S;

struct Pending {
    id: u64,
    socket: Socket,
    address: Address,
    question: Text,
    ends_at: Time,
}

/// At most one for each address, because a browser makes a second connect to a place wait for the first.
#[derive(Default)]
pub(super) struct Probes {
    pending: Vec<Pending>,
    last_id: u64,
}

impl Probes {
    pub fn send(
        &mut self,
        now: Time,
        url: Url,
        question: Text,
        listener: impl Fn(u64, SocketEvent) + 'static,
    ) {
        let address = Address::WebSocket(url);
        if let Some(known) = self.pending.iter_mut().find(|it| it.address == address) {
            known.question = question;
            return;
        }
        self.last_id += 1;
        let id = self.last_id;
        let socket = Socket::open(address.as_str(), move |event| listener(id, event));
        self.pending.push(Pending { id, socket, address, question, ends_at: now + PROBE_TIMEOUT_S });
    }

    pub fn handle(&mut self, client: &mut Client, now: Time, id: u64, event: SocketEvent) {
        let Some(index) = self.pending.iter().position(|it| it.id == id) else { return };
        if let SocketEvent::Opened = event {
            self.pending[index].socket.send(FrameRef::Text(self.pending[index].question.as_str()));
            return;
        }
        let Pending { address, .. } = self.pending.remove(index);
        if let SocketEvent::Frame(FrameRef::Text(text)) = event
            && let Ok(Some(envelope)) = json::decode(Contract::built_in(), text)
            && let Message::Probe(answer) = envelope.message
        {
            client.handle_answer(now, &address, answer, address.socket().map(|socket| socket.ip()));
        }
    }

    pub fn handle_timeout(&mut self, now: Time) {
        self.pending.retain(|it| now < it.ends_at);
    }

    pub fn next_deadline(&self) -> Option<Time> {
        self.pending.first().map(|it| it.ends_at)
    }
}

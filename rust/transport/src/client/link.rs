//! The client's WebSockets: its link to a server, and its probes.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::Duration;

use deltaplan_core::client::{Ending, LinkId};
use deltaplan_protocol::v1::Probe;
use deltaplan_protocol::{Contract, Msg, Text};
use futures_util::{SinkExt, StreamExt};
use url::Url;

use super::dial::{Dialed, dial, explain};
use super::{Shared, State};
use crate::lock;
use crate::pump::{Batch, End, Endpoint, Incoming, Pump};

/// Windows takes 2 s to report a refused connection.
const PROBE_TIMEOUT: Duration = Duration::from_millis(2500);

struct Link<'a> {
    shared: &'a Arc<Shared>,
    id: LinkId,
}

impl Endpoint for Link<'_> {
    fn handle(&self, incoming: Incoming) {
        match incoming {
            Incoming::Text(text) => {
                // Outside the lock, which the game's thread may be waiting for.
                let read = self.shared.contract.read(text);
                self.shared.with(|client, now| client.handle_frame(now, self.id, read, text));
            }
            Incoming::Binary(_) | Incoming::Alive => {
                self.shared.with(|client, now| client.handle_alive(now, self.id));
            }
            Incoming::Oversized => {
                let ending = Ending::failure("the server sent too large a message");
                self.shared.with(|client, now| client.handle_closed(now, self.id, ending));
            }
        }
    }

    fn take(&self, batch: &mut Batch, waker: &Waker) -> bool {
        let State { client, wakers, .. } = &mut *lock(&self.shared.state);
        wakers.entry(self.id).or_insert_with(|| waker.clone());
        batch.fill(|| client.poll_transmit(self.id));
        client.is_closing(self.id)
    }
}

impl Link<'_> {
    async fn abandoned(&self) {
        let is_closing = |waker: &Waker| self.take(&mut Batch::default(), waker);
        std::future::poll_fn(
            |context| if is_closing(context.waker()) { Poll::Ready(()) } else { Poll::Pending },
        )
        .await;
    }

    fn end(&self, ending: Ending) {
        lock(&self.shared.state).wakers.remove(&self.id);
        self.shared.with(|client, now| client.handle_closed(now, self.id, ending));
    }
}

pub(super) async fn run(shared: Arc<Shared>, id: LinkId, url: Url) {
    let link = Link { shared: &shared, id };
    let extra_roots = lock(&shared.extra_roots).clone();
    let dialed = tokio::select! {
        dialed = dial(&url, extra_roots.as_ref()) => dialed.map_err(|error| Ending::failure(error.cause)),
        () = link.abandoned() => Err(Ending::closed(None)),
    };
    let Dialed { socket, peer } = match dialed {
        Ok(dialed) => dialed,
        Err(ending) => return link.end(ending),
    };
    shared.with(|client, now| client.handle_open(now, id, Some(peer)));
    let mut pump = Pump::new(socket);
    link.end(match pump.run(&link).await {
        End::Done => Ending::closed(None),
        End::ClosedByPeer(code) => Ending::closed(code),
        End::Failed(error) => Ending::failure(format!("the connection broke: {}", explain(&error))),
    });
    pump.finish().await;
}

/// Asks the machine at `url` about a zone. Silence is not reported.
pub(super) async fn probe(shared: Arc<Shared>, url: Url, question: Text) {
    let extra_roots = lock(&shared.extra_roots).clone();
    let answer = tokio::time::timeout(PROBE_TIMEOUT, async {
        let Dialed { mut socket, peer } = match dial(&url, extra_roots.as_ref()).await {
            Ok(dialed) => dialed,
            Err(error) => return error.is_refusal.then(|| (Probe::default(), Ipv4Addr::UNSPECIFIED.into())),
        };
        socket.send(question.as_str().into()).await.ok()?;
        let text = socket.next().await?.ok()?.into_text().ok()?;
        match Contract::built_in().read(&text).ok()??.msg()? {
            Msg::Probe(answer) => Some((answer, peer.ip())),
            _ => None,
        }
    });
    if let Ok(Some((answer, sender))) = answer.await {
        shared.with(|client, now| client.handle_answer(now, &url, answer, sender));
    }
}

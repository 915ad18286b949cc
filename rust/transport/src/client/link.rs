//! The client's sockets: its link to a server, its probes and its path checks.

use std::net::SocketAddr;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::Duration;

use deltaplan_link::Time;
use deltaplan_protocol::v1::Probe;
use deltaplan_protocol::{Contract, Message, Text, decode_each, json};
use deltaplan_zone::address::Address;
use deltaplan_zone::client::{Client, Ending, LinkId, PATH_CHECK_TIMEOUT_S};
use futures_util::{FutureExt, SinkExt, StreamExt};
use tokio::net::TcpStream;
use url::Url;

use super::dial::{Dialed, dial, explain};
use crate::config::{ExtraRoots, PROBE_TIMEOUT_S};
use crate::panics;
use crate::pump::{Batch, End, Endpoint, Incoming, Pump};

/// How a socket's task reaches the client behind its lock.
pub(super) trait ClientAccess {
    /// Runs `action` on the client, and then carries out what follows from it.
    fn tell(self: &Arc<Self>, action: impl FnOnce(&mut Client, Time));
    /// Fills `batch` with the link's waiting messages, and registers `waker` for later ones. Returns whether
    /// the link is closing.
    fn take(&self, link: LinkId, batch: &mut Batch, waker: &Waker) -> bool;
    fn forget_waker(&self, link: LinkId);
    fn contract(&self) -> &Contract;
    fn extra_roots(&self) -> Option<ExtraRoots>;
}

struct Link<'a, A> {
    shared: &'a Arc<A>,
    id: LinkId,
}

impl<A: ClientAccess> Endpoint for Link<'_, A> {
    fn handle(&self, incoming: Incoming) {
        match incoming {
            Incoming::Frame(frame) => {
                // Outside the lock, which the game's thread may be waiting for.
                let decoded = decode_each(self.shared.contract(), frame);
                self.shared.tell(|client, now| {
                    panics::inject("DELTAPLAN_PANIC_IN_CLIENT", frame);
                    client.handle_decoded(now, self.id, frame, decoded);
                });
            }
            Incoming::Alive => {
                self.shared.tell(|client, now| _ = client.handle_alive(now, self.id));
            }
            Incoming::Oversized => {
                let ending = Ending::failure("the server sent too large a message");
                self.shared.tell(|client, now| client.handle_closed(now, self.id, ending));
            }
        }
    }

    fn take(&self, batch: &mut Batch, waker: &Waker) -> bool {
        self.shared.take(self.id, batch, waker)
    }
}

impl<A: ClientAccess> Link<'_, A> {
    async fn abandoned(&self) {
        let is_closing = |waker: &Waker| self.take(&mut Batch::default(), waker);
        std::future::poll_fn(
            |context| if is_closing(context.waker()) { Poll::Ready(()) } else { Poll::Pending },
        )
        .await;
    }

    fn end(&self, ending: Ending) {
        self.shared.forget_waker(self.id);
        self.shared.tell(|client, now| client.handle_closed(now, self.id, ending));
    }
}

pub(super) async fn run(shared: Arc<impl ClientAccess>, id: LinkId, url: Url) {
    let link = Link { shared: &shared, id };
    if AssertUnwindSafe(carry(&link, url)).catch_unwind().await.is_err() {
        link.end(Ending::failure("the addon has failed on this connection"));
    }
}

async fn carry(link: &Link<'_, impl ClientAccess>, url: Url) {
    let Link { shared, id } = *link;
    let extra_roots = shared.extra_roots();
    let dialed = tokio::select! {
        dialed = dial(&url, extra_roots.as_ref()) => dialed.map_err(|error| Ending::failure(error.cause)),
        () = link.abandoned() => Err(Ending::closed(None)),
    };
    let Dialed { socket, peer } = match dialed {
        Ok(dialed) => dialed,
        Err(ending) => return link.end(ending),
    };
    shared.tell(|client, now| client.handle_open(now, id, Some(peer), true));
    let mut pump = Pump::new(socket);
    link.end(match pump.run(link).await {
        End::Done => Ending::closed(None),
        End::ClosedByPeer(code) => Ending::closed(code),
        End::Failed(error) => Ending {
            is_local: is_local(&error),
            ..Ending::failure(format!("the connection broke: {}", explain(&error)))
        },
    });
    pump.finish().await;
}

/// The other end's going shows as a reset or as the end of the stream. Any other error may be this machine's own.
fn is_local(error: &tungstenite::Error) -> bool {
    use std::io::ErrorKind::{BrokenPipe, ConnectionReset, UnexpectedEof};
    matches!(error, tungstenite::Error::Io(error) if ![BrokenPipe, ConnectionReset, UnexpectedEof].contains(&error.kind()))
}

/// Asks the machine at `url` about a zone. Silence is not reported.
pub(super) async fn probe(shared: Arc<impl ClientAccess>, url: Url, question: Text) {
    let extra_roots = shared.extra_roots();
    let answer = tokio::time::timeout(Duration::from_secs_f64(PROBE_TIMEOUT_S), async {
        let Dialed { mut socket, peer } = match dial(&url, extra_roots.as_ref()).await {
            Ok(dialed) => dialed,
            Err(error) => return error.is_refusal.then(|| (Probe::default(), None)),
        };
        socket.send(question.as_str().into()).await.ok()?;
        let text = socket.next().await?.ok()?.into_text().ok()?;
        match json::decode(Contract::built_in(), &text).ok()??.message {
            Message::Probe(answer) => Some((answer, Some(peer.ip()))),
            _ => None,
        }
    });
    if let Ok(Some((answer, sender))) = answer.await {
        shared.tell(|client, now| client.handle_answer(now, &Address::WebSocket(url), answer, sender));
    }
}

/// It needs no name lookup, and a relay doesn't count it among an address's new connections.
pub(super) async fn check_path(shared: Arc<impl ClientAccess>, number: u64, address: SocketAddr) {
    let timeout = Duration::from_secs_f64(PATH_CHECK_TIMEOUT_S);
    if tokio::time::timeout(timeout, TcpStream::connect(address)).await.is_ok_and(|it| it.is_ok()) {
        shared.tell(|client, now| client.handle_check_passed(now, number));
    }
}

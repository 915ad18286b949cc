//! One socket from `accept` to close: admission, its HTTP request, and then the WebSocket.

use std::convert::Infallible;
use std::net::{IpAddr, SocketAddr};
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use deltaplan_protocol::{MAX_READ_BYTES, close};
use deltaplan_relay::{Limit, Origin, Ticket};
use futures_util::FutureExt;
use hyper::StatusCode;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_tungstenite::WebSocketStream;
use tungstenite::protocol::{CloseFrame, Role};

use super::http::{self, Upgrade};
use super::hub::Guest;
use super::shared::Shared;
use super::wire::Wire;
use crate::lock;
use crate::pump::{self, End, Pump, hang_up};
use crate::socket::{Socket, Stream};

const MAX_HEADER_BYTES: usize = 16 * 1024;
/// How long a peer gets to read a last HTTP response.
const LINGER: Duration = Duration::from_millis(500);

pub(super) async fn serve(shared: Arc<Shared>, stream: TcpStream, peer: IpAddr) {
    let (Ok(local), Ok(stream)) = (stream.local_addr(), Socket::new(stream).map(Wire::new)) else { return };
    let address = Some(peer).filter(|peer| !shared.is_proxy(*peer));
    match shared.hub.with(|relay, _| relay.admit(address)) {
        Ok(mut ticket) => {
            // A panic ends this connection. Its ticket must still be released, or the count of sockets would stay too high.
            let _ = AssertUnwindSafe(serve_admitted(&shared, stream, (local, peer), &mut ticket))
                .catch_unwind()
                .await;
            shared.hub.tell(|relay, _| relay.release(ticket));
        }
        Err(refusal) => refuse(&shared, stream, StatusCode::TOO_MANY_REQUESTS, &refusal).await,
    }
}

async fn serve_admitted(
    shared: &Shared,
    stream: Wire,
    (local, peer): (SocketAddr, IpAddr),
    ticket: &mut Ticket,
) {
    // Boxed so that an open WebSocket doesn't carry the HTTP machinery's memory.
    match Box::pin(handshake(shared, stream, peer, ticket)).await {
        Some((stream, unread, Upgrade::Owner(max_message_bytes, handler))) => {
            handler(accept(Box::new(stream) as Box<dyn Stream>, unread, max_message_bytes).await).await;
        }
        Some((stream, unread, Upgrade::Relay(origin, upstream))) => {
            if let Some(upstream) = upstream
                && let Some(socket) = upstream.await
            {
                return drop(Box::pin(splice(stream, &unread, socket)).await);
            }
            relay(shared, accept(stream, unread, MAX_READ_BYTES).await, Some(origin), local).await;
        }
        Some((stream, unread, Upgrade::WrongPath)) => {
            relay(shared, accept(stream, unread, MAX_READ_BYTES).await, None, local).await;
        }
        None => {}
    }
}

/// Answers the socket's one HTTP request. An upgrade comes with the bytes that have been read past it.
async fn handshake(
    shared: &Shared,
    mut stream: Wire,
    peer: IpAddr,
    ticket: &mut Ticket,
) -> Option<(Wire, Vec<u8>, Upgrade)> {
    let outcome = Mutex::new((ticket, None));
    let service = hyper::service::service_fn(|request| {
        let (ticket, upgrade) = &mut *lock(&outcome);
        let (response, wanted) = http::respond(shared, &request, peer, ticket);
        *upgrade = wanted;
        response.map(Ok::<_, Infallible>)
    });
    let mut connection = http1::Builder::new()
        .max_buf_size(MAX_HEADER_BYTES)
        .serve_connection(TokioIo::new(stream.clone()), service);
    let limit =
        Duration::try_from_secs_f64(shared.config.relay.limits.header_timeout_s).unwrap_or(Duration::MAX);
    // An answer has no time limit, as long as its reader takes some of it in each period of `limit`.
    let served = loop {
        let before = stream.written();
        let served =
            timeout(limit, std::future::poll_fn(|context| connection.poll_without_shutdown(context))).await;
        if served.is_ok() || stream.written() == before {
            break served;
        }
    };
    let unread = connection.into_parts().read_buf;
    let upgrade = lock(&outcome).1.take();
    match (served, upgrade) {
        (Ok(Ok(())), Some(upgrade)) => return Some((stream, unread.to_vec(), upgrade)),
        (Ok(served), _) => {
            if let Some(error) = served.err().filter(hyper::Error::is_parse) {
                shared.hub.with(|relay, _| relay.record_refusal("bad-http", error.to_string(), Some(peer)));
            }
            let _ = timeout(LINGER, hang_up(&mut stream)).await;
        }
        // A refusal would land in the middle of the answer.
        (Err(_), _) if stream.written() > 0 => {
            let text = "the reader of an answer has stopped".to_owned();
            shared.hub.with(|relay, _| relay.record_refusal("slow-reader", text, Some(peer)));
        }
        (Err(_), _) => {
            let refusal = shared.hub.with(|relay, _| relay.refuse_socket(Limit::HeaderTimeout, Some(peer)));
            refuse(shared, stream, StatusCode::REQUEST_TIMEOUT, &refusal).await;
        }
    }
    None
}

async fn accept<S: Stream>(stream: S, unread: Vec<u8>, max_message_bytes: usize) -> WebSocketStream<S> {
    WebSocketStream::from_partially_read(stream, unread, Role::Server, Some(pump::config(max_message_bytes)))
        .await
}

/// Passes bytes both ways until either end is done. The other server keeps the time limits.
async fn splice(pilot: Wire, unread: &[u8], mut server: TcpStream) -> std::io::Result<()> {
    server.write_all(unread).await?;
    let ((mut from_server, mut to_server), mut from_pilot, mut to_pilot) =
        (server.split(), pilot.clone(), pilot);
    let up = async {
        _ = tokio::io::copy(&mut from_pilot, &mut to_server).await;
        _ = to_server.shutdown().await;
        tokio::time::sleep(LINGER).await;
    };
    tokio::select! {
        () = up => {}
        _ = tokio::io::copy(&mut from_server, &mut to_pilot) => {}
    }
    _ = timeout(LINGER, hang_up(&mut to_pilot)).await;
    Ok(())
}

/// There is no `origin` on a wrong path.
async fn relay(
    shared: &Shared,
    mut socket: WebSocketStream<Wire>,
    origin: Option<Origin>,
    local: SocketAddr,
) {
    let Some(origin) = origin else {
        let frame = CloseFrame { code: close::BAD_PATH.into(), reason: "unknown path".into() };
        let _ = timeout(LINGER, socket.close(Some(frame))).await;
        return Pump::new(socket).finish().await;
    };
    let id = shared.hub.with(|relay, now| {
        let id = relay.handle_connect(now, origin);
        relay.set_local_address(id, local);
        id
    });
    let wire = socket.get_ref().clone();
    let mut pump = Pump::new(socket);
    let guest = Guest { hub: &shared.hub, id, wire };
    match pump.run(&guest).await {
        End::ClosedByPeer(Some(code)) => shared.hub.tell(|relay, now| relay.handle_close(now, id, code)),
        End::Failed(error) if pump::blame(&error).is_some() => {
            shared.hub.tell(|relay, _| relay.record_refusal("bad-websocket", error.to_string(), origin.ip()));
        }
        _ => {}
    }
    drop(guest);
    pump.finish().await;
}

/// Answers without reading a request, which may never come.
async fn refuse(shared: &Shared, mut stream: Wire, status: StatusCode, text: &str) {
    let response = format!(
        "HTTP/1.1 {status}\r\ncontent-type: text/plain\r\ncontent-length: {}\r\nconnection: close\r\n\r\n{text}",
        text.len()
    );
    let _ = timeout(LINGER, async {
        let _ = stream.write_all(response.as_bytes()).await;
        if let Ok(_waiting) = shared.refusals.try_acquire() {
            hang_up(&mut stream).await;
        }
    })
    .await;
}

//! From a URL to an open WebSocket: name lookup, a race between addresses, TLS and the upgrade.

use std::io::{self, ErrorKind};
use std::net::{SocketAddr, ToSocketAddrs};
use std::time::Duration;

use deltaplan_protocol::cut;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::sync::{Semaphore, oneshot};
use tokio_tungstenite::WebSocketStream;
use url::{Host, Url};

use super::tls::{self, ExtraRoots};
use crate::pump;

/// The head start that each address of a name gets before the next is tried beside it.
const STAGGER: Duration = Duration::from_millis(250);
/// An old relay adds `fromId` to a message that may already have the largest size.
const MAX_MESSAGE_BYTES: usize = 128 * 1024;
/// A lookup can't be cancelled, so each has a thread that nobody waits for. This bounds them.
static LOOKUPS: Semaphore = Semaphore::const_new(32);

pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<S: AsyncRead + AsyncWrite + Send + Unpin> Stream for S {}

pub struct Dialed {
    pub socket: WebSocketStream<Box<dyn Stream>>,
    pub peer: SocketAddr,
}

pub struct DialError {
    pub cause: String,
    /// The machine answered, and no server is there.
    pub is_refusal: bool,
}

impl From<String> for DialError {
    fn from(cause: String) -> Self {
        Self { cause, is_refusal: false }
    }
}

impl From<io::Error> for DialError {
    fn from(error: io::Error) -> Self {
        // Windows reports a reset that answers our own write as an abort.
        let is_refusal = matches!(
            error.kind(),
            ErrorKind::ConnectionRefused | ErrorKind::ConnectionReset | ErrorKind::ConnectionAborted
        );
        Self { cause: error.to_string(), is_refusal }
    }
}

impl From<tungstenite::Error> for DialError {
    fn from(error: tungstenite::Error) -> Self {
        match error {
            tungstenite::Error::Io(error) => error.into(),
            tungstenite::Error::Http(response) => {
                let body = String::from_utf8_lossy(response.body().as_deref().unwrap_or_default());
                let cause = format!("the server answered {}: {:?}", response.status(), cut(body.trim(), 200));
                Self { cause, is_refusal: response.status().is_server_error() }
            }
            other => Self { cause: format!("the WebSocket handshake failed: {other}"), is_refusal: true },
        }
    }
}

/// Opens a WebSocket to a URL from [`Address::parse`](deltaplan_core::address::Address::parse).
pub async fn dial(url: &Url, extra_roots: Option<&ExtraRoots>) -> Result<Dialed, DialError> {
    let (host, port) = url.host().zip(url.port_or_known_default()).expect("a WebSocket URL has both");
    let addresses = match host {
        Host::Domain(name) => {
            look_up(name, port).await.map_err(|error| format!("cannot find {name}: {error}"))?
        }
        Host::Ipv4(ip) => vec![(ip, port).into()],
        Host::Ipv6(ip) => vec![(ip, port).into()],
    };
    let stream = race(addresses).await?;
    pump::tune(&stream)?;
    let peer = stream.peer_addr()?;
    let stream: Box<dyn Stream> = match url.scheme() {
        "wss" => Box::new(tls::secure(stream, host, extra_roots).await?),
        _ => Box::new(stream),
    };
    let config = Some(pump::config(MAX_MESSAGE_BYTES));
    let (socket, _) = tokio_tungstenite::client_async_with_config(url.as_str(), stream, config).await?;
    Ok(Dialed { socket, peer })
}

async fn look_up(name: &str, port: u16) -> io::Result<Vec<SocketAddr>> {
    let permit = LOOKUPS.acquire().await.map_err(io::Error::other)?;
    let (answer, answered) = oneshot::channel();
    let query = (name.to_owned(), port);
    std::thread::Builder::new().name("deltaplan-lookup".to_owned()).spawn(move || {
        let _ = answer.send(query.to_socket_addrs().map(Vec::from_iter));
        drop(permit);
    })?;
    answered.await.map_err(io::Error::other)?
}

/// The first address that connects. A failure starts the next one at once.
async fn race(addresses: Vec<SocketAddr>) -> io::Result<TcpStream> {
    let mut waiting = addresses.into_iter();
    let mut attempts = FuturesUnordered::new();
    let mut failure = io::Error::other("the name has no address");
    loop {
        attempts.extend(waiting.next().map(TcpStream::connect));
        tokio::select! {
            outcome = attempts.next() => match outcome {
                Some(Ok(stream)) => return Ok(stream),
                // A refusal says more than another address's "unreachable".
                Some(Err(error)) if failure.kind() != ErrorKind::ConnectionRefused => failure = error,
                Some(Err(_)) => {}
                None => return Err(failure),
            },
            () = tokio::time::sleep(STAGGER), if waiting.len() > 0 => {}
        }
    }
}

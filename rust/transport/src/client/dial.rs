//! From a URL to an open WebSocket: name lookup, a race between addresses, TLS, the upgrade and redirects.

use std::io::{self, ErrorKind};
use std::net::{SocketAddr, ToSocketAddrs};
use std::time::Duration;

use deltaplan_protocol::{MAX_WORKER_MESSAGE_BYTES, cut};
use deltaplan_zone::address::redact;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::net::TcpStream;
use tokio::sync::{Semaphore, oneshot};
use tokio_tungstenite::WebSocketStream;
use tungstenite::client::IntoClientRequest;
use tungstenite::error::ProtocolError;
use tungstenite::handshake::client::{Request, Response};
use tungstenite::http::header::{AUTHORIZATION, CONTENT_TYPE, HeaderValue, LOCATION, USER_AGENT};
use url::{Host, Url};

use super::tls;
use crate::config::{ExtraRoots, MAX_SERVER_MESSAGE_BYTES};
use crate::secret::Secret;
use crate::socket::{Socket, Stream};
use crate::{pump, threads};

/// The head start that each address of a name gets before the next is tried beside it.
const STAGGER: Duration = Duration::from_millis(250);
/// Some firewalls in front of web servers refuse a request that has none.
const AGENT: &str = concat!("deltaplan_net/", env!("CARGO_PKG_VERSION"));
const MAX_REDIRECTS: usize = 5;
/// A lookup can't be cancelled, so each has a thread that nobody waits for. This bounds them.
static LOOKUPS: Semaphore = Semaphore::const_new(32);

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
        Self { cause: tls::explain(&error), is_refusal }
    }
}

impl From<tungstenite::Error> for DialError {
    fn from(error: tungstenite::Error) -> Self {
        match error {
            tungstenite::Error::Io(error) => error.into(),
            tungstenite::Error::Http(response) => {
                let cause = format!("the server answered {}{}", response.status(), plain_body(&response));
                Self { cause, is_refusal: response.status().is_server_error() }
            }
            other => Self { cause: explain(&other), is_refusal: true },
        }
    }
}

/// An error of the WebSocket library in words for a player.
pub(crate) fn explain(error: &tungstenite::Error) -> String {
    use tungstenite::Error::{Io, Protocol};
    match error {
        Io(error) => tls::explain(error),
        Protocol(ProtocolError::ResetWithoutClosingHandshake | ProtocolError::HandshakeIncomplete) => {
            "the other end hung up".to_owned()
        }
        Protocol(ProtocolError::HttparseError(_)) => {
            "the server doesn't speak HTTP on this port, or wants wss://".to_owned()
        }
        _ => "the server doesn't follow the WebSocket protocol".to_owned(),
    }
}

/// A refusal's own words, such as the name of a relay's limit. A web server's page says nothing more.
fn plain_body(response: &Response) -> String {
    let body = String::from_utf8_lossy(response.body().as_deref().unwrap_or_default());
    let line = cut(body.trim(), 200).lines().next().unwrap_or_default().replace(char::is_control, " ");
    let kind = response.headers().get(CONTENT_TYPE).map_or(&[][..], HeaderValue::as_bytes);
    let is_readable = kind.starts_with(b"text/plain") && !line.is_empty() && !line.contains('<');
    if is_readable { format!(": {line}") } else { String::new() }
}

/// Opens a WebSocket to a URL from [`Address::parse`](deltaplan_zone::address::Address::parse).
pub async fn dial(url: &Url, extra_roots: Option<&ExtraRoots>) -> Result<Dialed, DialError> {
    let mut current = url.clone();
    for _ in 0..=MAX_REDIRECTS {
        let name_place = |error: DialError| match current == *url {
            true => error,
            false => format!("it redirects to {}: {}", redact(current.as_str()), error.cause).into(),
        };
        let (stream, peer) = connect(&current, extra_roots).await.map_err(name_place)?;
        let request = request_for(&current)?;
        let config = Some(pump::config(MAX_SERVER_MESSAGE_BYTES));
        current = match tokio_tungstenite::client_async_with_config(request, stream, config).await {
            Ok((socket, _)) => return Ok(Dialed { socket, peer }),
            Err(tungstenite::Error::Http(ref response)) if let Some(location) = location_of(response) => {
                follow(&current, location)?
            }
            Err(error) => return Err(name_place(error.into())),
        };
    }
    Err(format!("it redirects more than {MAX_REDIRECTS} times, last to {}", redact(current.as_str())).into())
}

/// It follows no redirect, which would take the secret elsewhere.
pub(crate) async fn dial_as_worker(url: &Url, secret: &Secret) -> Result<Dialed, DialError> {
    let ((stream, peer), mut request) = (connect(url, None).await?, request_for(url)?);
    let proof = HeaderValue::from_bytes(format!("Bearer {}", secret.expose()).as_bytes());
    request.headers_mut().insert(AUTHORIZATION, proof.expect("a secret has no control characters"));
    let config = pump::config(MAX_WORKER_MESSAGE_BYTES).read_buffer_size(16 * 1024);
    let (socket, _) = tokio_tungstenite::client_async_with_config(request, stream, Some(config)).await?;
    Ok(Dialed { socket, peer })
}

fn request_for(url: &Url) -> Result<Request, String> {
    let mut request = url.as_str().into_client_request().map_err(|_| "the URL can't be requested")?;
    request.headers_mut().insert(USER_AGENT, HeaderValue::from_static(AGENT));
    Ok(request)
}

fn location_of(response: &Response) -> Option<&str> {
    response.headers().get(LOCATION).filter(|_| response.status().is_redirection())?.to_str().ok()
}

fn follow(from: &Url, location: &str) -> Result<Url, String> {
    let refuse = |why: &str| format!("it redirects to {}, which {why}", redact(location));
    let mut to = from.join(location).map_err(|_| refuse("is no URL"))?;
    let scheme = match to.scheme() {
        "wss" | "https" => "wss",
        "ws" | "http" if from.scheme() == "ws" => "ws",
        "ws" | "http" => return Err(refuse("would give up encryption")),
        _ => return Err(refuse("is no web address")),
    };
    to.set_scheme(scheme).expect("these four schemes are interchangeable");
    Ok(to)
}

async fn connect(
    url: &Url,
    extra_roots: Option<&ExtraRoots>,
) -> Result<(Box<dyn Stream>, SocketAddr), DialError> {
    let (host, port) = url.host().zip(url.port_or_known_default()).expect("a WebSocket URL has both");
    let addresses = match host {
        Host::Domain(name) => {
            look_up(name, port).await.map_err(|error| format!("cannot find {name}: {error}"))?
        }
        Host::Ipv4(ip) => vec![(ip, port).into()],
        Host::Ipv6(ip) => vec![(ip, port).into()],
    };
    let stream = race(addresses).await?;
    let (peer, socket) = (stream.peer_addr()?, Socket::new(stream)?);
    Ok(match url.scheme() {
        "wss" => (Box::new(tls::secure(socket, host, extra_roots).await?), peer),
        _ => (Box::new(socket), peer),
    })
}

async fn look_up(name: &str, port: u16) -> io::Result<Vec<SocketAddr>> {
    let permit = LOOKUPS.acquire().await.map_err(io::Error::other)?;
    let (answer, answered) = oneshot::channel();
    let query = (name.to_owned(), port);
    let thread = std::thread::Builder::new().name("deltaplan-lookup".to_owned()).spawn(move || {
        let _ = answer.send(query.to_socket_addrs().map(Vec::from_iter));
        drop(permit);
    })?;
    threads::let_finish(thread);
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

//! Routes that a server's owner adds to the relay's own.

use std::io;
use std::net::IpAddr;

use bytes::Bytes;
use futures_util::TryStreamExt;
use futures_util::future::BoxFuture;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper::header::{AUTHORIZATION, CONNECTION, CONTENT_LENGTH, CONTENT_TYPE, HeaderValue};
use hyper::{Request, StatusCode};
use sha2::{Digest, Sha256};
use tokio::net::TcpStream;
use tokio_tungstenite::WebSocketStream;

use crate::secret::Secret;
use crate::socket::Stream;

type Body = UnsyncBoxBody<Bytes, io::Error>;
pub type Response = hyper::Response<Body>;
pub type SocketHandler = Box<dyn FnOnce(WebSocketStream<Box<dyn Stream>>) -> BoxFuture<'static, ()> + Send>;
/// Gives a socket on which another server has accepted the WebSocket, or nothing if this one is to serve it after all.
pub type Upstream = BoxFuture<'static, Option<TcpStream>>;

/// Its futures run on the relay's thread, so they must leave slow work to another.
pub enum Reply {
    Page(BoxFuture<'static, Response>),
    /// The relay counts and logs it under `reason`.
    Refusal {
        status: StatusCode,
        reason: &'static str,
        text: String,
    },
    /// Upgrades to a WebSocket for messages of up to this many bytes.
    Socket(usize, SocketHandler),
}

#[derive(Clone, Copy)]
pub struct Caller {
    pub address: IpAddr,
    /// What the per-address limits count it under, unless it is exempt.
    pub counted_as: Option<IpAddr>,
    /// It has shown the admin secret.
    pub is_admin: bool,
}

pub trait Routes: Send + Sync {
    /// `None` leaves the request to the relay.
    fn respond(&self, request: &Request<Incoming>, caller: Caller) -> Option<Reply>;
    /// `None` unless a pilot's request for a WebSocket names another server.
    fn forward(&self, request: &Request<Incoming>, caller: Caller) -> Option<Upstream>;
    /// Whether the allowed web pages may read the answers at `path`, which must take no credentials.
    fn is_public(&self, path: &str) -> bool;
    /// What follows the relay's figures in `/metrics`.
    fn metrics(&self) -> String;
}

/// Whether the request has `Authorization: Bearer` with this secret.
pub fn shows_secret(request: &Request<Incoming>, secret: &Secret) -> bool {
    let header = request.headers().get(AUTHORIZATION).map_or(&[][..], |header| header.as_bytes());
    let shown = header.split_at_checked(7).filter(|(scheme, _)| scheme.eq_ignore_ascii_case(b"Bearer "));
    // The time that it takes to compare two hashes says nothing about the secret.
    shown.is_some_and(|(_, shown)| Sha256::digest(shown) == Sha256::digest(secret.expose()))
}

pub fn text_page(status: StatusCode, text: impl Into<Bytes>) -> Response {
    page(status, "text/plain; charset=utf-8", text)
}

pub fn page(status: StatusCode, content_type: &'static str, body: impl Into<Bytes>) -> Response {
    response(status, content_type, Full::new(body.into()).map_err(|never| match never {}).boxed_unsync())
}

/// The next piece is asked for when the reader has taken the last. An error cuts the answer short of its `length`.
pub fn long_page(
    content_type: &'static str,
    length: u64,
    pieces: impl futures_util::Stream<Item = io::Result<Bytes>> + Send + 'static,
) -> Response {
    let mut response =
        response(StatusCode::OK, content_type, StreamBody::new(pieces.map_ok(Frame::data)).boxed_unsync());
    response.headers_mut().insert(CONTENT_LENGTH, length.into());
    response
}

fn response(status: StatusCode, content_type: &'static str, body: Body) -> Response {
    let mut response = Response::new(body);
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
    response
}

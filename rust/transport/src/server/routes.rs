//! Routes that a server's owner adds to the relay's own.

use std::net::IpAddr;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::header::{CONNECTION, CONTENT_TYPE, HeaderValue};
use hyper::{Request, StatusCode};
use tokio_tungstenite::WebSocketStream;

use crate::socket::Stream;

pub type Response = hyper::Response<Full<Bytes>>;
pub type SocketHandler = Box<dyn FnOnce(WebSocketStream<Box<dyn Stream>>) -> BoxFuture<'static, ()> + Send>;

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
    /// A program on this machine, and neither a proxy nor a web page.
    pub is_local: bool,
}

pub trait Routes: Send + Sync {
    /// `None` leaves the request to the relay.
    fn respond(&self, request: &Request<Incoming>, caller: Caller) -> Option<Reply>;
    /// What follows the relay's figures in `/metrics`.
    fn metrics(&self) -> String;
}

pub fn text_page(status: StatusCode, text: impl Into<Bytes>) -> Response {
    page(status, "text/plain; charset=utf-8", text)
}

pub fn page(status: StatusCode, content_type: &'static str, body: impl Into<Bytes>) -> Response {
    let mut response = Response::new(Full::new(body.into()));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
    response
}

//! One bounded HTTP exchange with a router. It takes no proxy, looks up no name and follows no redirect.

use std::io;
use std::net::SocketAddrV4;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Full, Limited};
use hyper::client::conn::http1;
use hyper::{Request, header};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use url::{Host, Position, Url};

use crate::socket::Socket;

const TIMEOUT: Duration = Duration::from_secs(3);
const MAX_HEAD_BYTES: usize = 16 * 1024;
/// A router's description takes under 10 KiB.
const MAX_BODY_BYTES: usize = 128 * 1024;

/// `None` unless it is plain HTTP to an IPv4 address.
pub(super) fn address_of(url: &Url) -> Option<SocketAddrV4> {
    match (url.scheme(), url.host()?) {
        ("http", Host::Ipv4(ip)) => Some(SocketAddrV4::new(ip, url.port_or_known_default()?)),
        _ => None,
    }
}

/// Gets the page, or posts a SOAP action with its body. The answer is given whatever its status, because a SOAP
/// fault comes with 500.
pub(super) async fn exchange(url: &Url, soap: Option<(&str, &str)>) -> io::Result<String> {
    let address = address_of(url).ok_or(io::ErrorKind::InvalidInput)?;
    let request = Request::builder()
        .uri(&url[Position::BeforePath..Position::AfterQuery])
        .header(header::HOST, address.to_string())
        .header(header::CONNECTION, "close");
    let request = match soap {
        Some((action, body)) => request
            .method("POST")
            .header(header::CONTENT_TYPE, "text/xml; charset=\"utf-8\"")
            .header("SOAPAction", action)
            .body(Full::new(Bytes::copy_from_slice(body.as_bytes()))),
        None => request.body(Full::default()),
    };
    tokio::time::timeout(TIMEOUT, send(address, request.map_err(io::Error::other)?)).await?
}

async fn send(address: SocketAddrV4, request: Request<Full<Bytes>>) -> io::Result<String> {
    let stream = TokioIo::new(Socket::new(TcpStream::connect(address).await?)?);
    let mut builder = http1::Builder::new();
    builder.title_case_headers(true).ignore_invalid_headers_in_responses(true).max_buf_size(MAX_HEAD_BYTES);
    let (mut sender, connection) = builder.handshake(stream).await.map_err(io::Error::other)?;
    let answer = async move {
        let body = sender.send_request(request).await.map_err(io::Error::other)?.into_body();
        let bytes = Limited::new(body, MAX_BODY_BYTES).collect().await.map_err(io::Error::other)?.to_bytes();
        // No router defines entities, which could blow a small page up in the XML parser. UTF-16 would hide them.
        let text = String::from_utf8_lossy(&bytes).into_owned();
        if text.contains("<!ENTITY") || text.contains('\0') {
            return Err(io::ErrorKind::InvalidData.into());
        }
        Ok(text)
    };
    // When the connection ends, what it has read is still to be collected.
    let drive = async {
        let _ = connection.await;
        std::future::pending().await
    };
    tokio::select! {
        answer = answer => answer,
        never = drive => never,
    }
}

//! The server's HTTP routes.

use std::net::{IpAddr, SocketAddr};

use deltaplan_protocol::{WORKER_PATH, WS_PATH, cut};
use deltaplan_relay::{Origin, Ticket};
use deltaplan_zone::EMBEDDED_SERVER;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use hyper::body::Incoming;
use hyper::header::{
    ACCESS_CONTROL_ALLOW_HEADERS, ACCESS_CONTROL_ALLOW_ORIGIN, FORWARDED, HOST, HeaderValue, ORIGIN, UPGRADE,
    VARY, VIA,
};
use hyper::http::uri::Authority;
use hyper::{HeaderMap, Request, StatusCode};
use tungstenite::handshake::server::create_response_with_body;

use super::routes::{Caller, Reply, Response, SocketHandler, Upstream, page, shows_secret, text_page};
use super::shared::Shared;
use super::status;

/// The reason under which requests from other web pages are counted.
pub const ORIGIN_REFUSAL: &str = "allowed-origin";
const FORWARDED_FOR: &str = "x-forwarded-for";

/// What a socket becomes after its response.
pub(super) enum Upgrade {
    Relay(Origin, Option<Upstream>),
    /// One of the owner's routes, for messages of up to this many bytes.
    Owner(usize, SocketHandler),
    WrongPath,
}

pub(super) fn respond(
    shared: &Shared,
    request: &Request<Incoming>,
    peer: IpAddr,
    ticket: &mut Ticket,
) -> (BoxFuture<'static, Response>, Option<Upgrade>) {
    let (response, upgrade) = route(shared, request, peer, ticket);
    if !shared.config.routes.as_ref().is_some_and(|routes| routes.is_public(request.uri().path())) {
        return (response, upgrade);
    }
    let reader = match shared.config.allowed_origins.allows_any() {
        true => Some(HeaderValue::from_static("*")),
        false if foreign_origin(shared, request.headers()).is_some() => None,
        false => request.headers().get(ORIGIN).cloned(),
    };
    (Box::pin(response.map(|response| open_to(reader, response))), upgrade)
}

/// Lets the pages of the origin `reader` read an answer.
fn open_to(reader: Option<HeaderValue>, mut response: Response) -> Response {
    let headers = response.headers_mut();
    // A cache must not give one site the answer that was made for another.
    if reader.as_ref().is_none_or(|reader| reader != "*") {
        headers.insert(VARY, ORIGIN.into());
    }
    if let Some(reader) = reader {
        headers.insert(ACCESS_CONTROL_ALLOW_ORIGIN, reader);
        headers.insert(ACCESS_CONTROL_ALLOW_HEADERS, HeaderValue::from_static("*"));
    }
    response
}

fn route(
    shared: &Shared,
    request: &Request<Incoming>,
    peer: IpAddr,
    ticket: &mut Ticket,
) -> (BoxFuture<'static, Response>, Option<Upgrade>) {
    let at_once = |response, upgrade| (Box::pin(std::future::ready(response)) as _, upgrade);
    let address = client_address(shared, peer, request.headers());
    let is_proxied = is_proxied(request.headers());
    let origin = match address.is_loopback()
        && may_be_web_page(request.headers(), is_proxied || shared.is_proxy(peer))
    {
        true => Origin::WebPage(address),
        false => Origin::WebSocket(address),
    };
    if let Err(refusal) = shared.hub.with(|relay, _| relay.admit_request(ticket, origin)) {
        return at_once(text_page(StatusCode::TOO_MANY_REQUESTS, refusal), None);
    }
    if let Some(site) = foreign_origin(shared, request.headers()) {
        let text = format!("{ORIGIN_REFUSAL}: the server lets in no page of {}", cut(&site, 100));
        shared.hub.with(|relay, _| relay.record_refusal(ORIGIN_REFUSAL, text.clone(), Some(address)));
        return at_once(text_page(StatusCode::FORBIDDEN, text), None);
    }
    let path = request.uri().path();
    let is_admin = shared.config.admin_secret.as_ref().is_some_and(|secret| shows_secret(request, secret));
    // A caller behind a tunnel has the tunnel's address and can forge any header. So with a local proxy, nobody counts as local.
    let is_local = peer.is_loopback()
        && !shared.has_local_proxy()
        && !is_proxied
        && !may_be_web_page(request.headers(), false);
    let counted_as = shared.config.relay.limits.address_key(origin.counted_as());
    let is_socket =
        request.headers().get(UPGRADE).is_some_and(|to| to.as_bytes().eq_ignore_ascii_case(b"websocket"));
    let (routes, caller) = (shared.config.routes.as_ref(), Caller { address, counted_as, is_admin });
    let reply = routes.and_then(|routes| routes.respond(request, caller));
    let upgrade = match reply {
        Some(Reply::Page(response)) => return (response, None),
        Some(Reply::Refusal { status, reason, text }) => {
            shared
                .hub
                .with(|relay, _| relay.record_refusal(reason, cut(&text, 200).to_owned(), Some(address)));
            return at_once(text_page(status, text), None);
        }
        Some(Reply::Socket(max_message_bytes, handler)) => Upgrade::Owner(max_message_bytes, handler),
        None if !is_socket || path == WORKER_PATH => {
            return at_once(own_page(shared, path, is_admin || is_local), None);
        }
        None if path == WS_PATH => match shared.hub.with(|relay, now| relay.admit_upgrade(now, origin)) {
            Ok(()) => Upgrade::Relay(origin, routes.and_then(|routes| routes.forward(request, caller))),
            Err(refusal) => return at_once(text_page(StatusCode::TOO_MANY_REQUESTS, refusal), None),
        },
        None => Upgrade::WrongPath,
    };
    match create_response_with_body(request, Default::default) {
        Ok(response) => at_once(response, Some(upgrade)),
        Err(error) => at_once(text_page(StatusCode::BAD_REQUEST, error.to_string()), None),
    }
}

fn own_page(shared: &Shared, path: &str, is_operator: bool) -> Response {
    match path {
        "/healthz" if shared.hub.with(|relay, _| relay.is_draining()) => {
            text_page(StatusCode::SERVICE_UNAVAILABLE, "draining")
        }
        "/healthz" => text_page(StatusCode::OK, "ok"),
        // A game can't tell its own machine from a tunnel that its player has set up.
        "/v1/status" if shared.config.relay.server_version == EMBEDDED_SERVER => {
            text_page(StatusCode::FORBIDDEN, "a game shows its status to nobody")
        }
        "/v1/status" => page(
            StatusCode::OK,
            "application/json",
            status::render(shared, shared.config.public_status || is_operator),
        ),
        "/metrics" if let Some(monitoring) = shared.config.monitoring => {
            let (stats, totals, links) =
                shared.hub.with(|relay, _| (relay.stats().clone(), relay.totals(), relay.links()));
            let mut text = (monitoring.metrics)(&stats, totals, &links);
            text.extend(shared.config.routes.as_ref().map(|routes| routes.metrics()));
            page(StatusCode::OK, "text/plain; version=0.0.4; charset=utf-8", text)
        }
        WS_PATH => text_page(StatusCode::UPGRADE_REQUIRED, "this path takes a WebSocket"),
        WORKER_PATH => {
            text_page(StatusCode::NOT_FOUND, "this server has no worker secret, and so takes no workers")
        }
        _ => text_page(StatusCode::NOT_FOUND, "not found"),
    }
}

/// The last address in the chain that isn't a trusted proxy. Anything before it may be forged.
fn client_address(shared: &Shared, peer: IpAddr, headers: &HeaderMap) -> IpAddr {
    let values = headers.get_all(FORWARDED_FOR).iter().map(|value| value.to_str().unwrap_or_default());
    let mut hops = values.flat_map(|value| value.split(',')).rev();
    let mut address = peer;
    while shared.is_proxy(address)
        && let Some(hop) = hops.next().and_then(|hop| parse_hop(hop.trim()))
    {
        address = hop.to_canonical();
    }
    address
}

/// Some proxies add the client's port.
fn parse_hop(hop: &str) -> Option<IpAddr> {
    hop.parse().or_else(|_| hop.parse().map(|address: SocketAddr| address.ip())).ok()
}

/// The origin of a page that isn't allowed, in printable ASCII.
fn foreign_origin(shared: &Shared, headers: &HeaderMap) -> Option<String> {
    let origin = headers.get(ORIGIN)?.as_bytes().escape_ascii().to_string();
    (!shared.config.allowed_origins.allows(&origin) && may_be_web_page(headers, false)).then_some(origin)
}

/// A browser on this machine connects from loopback for any site. It names that site in `Origin`, or
/// in `Host` if the site has pointed its own name at us. Behind a proxy, `Host` is the proxy's name.
fn may_be_web_page(headers: &HeaderMap, is_proxied: bool) -> bool {
    let host = headers.get(HOST).map_or("localhost", |host| host.to_str().unwrap_or_default());
    let is_own_host = host.parse().is_ok_and(|host: Authority| {
        let name = host.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost") || name.parse::<IpAddr>().is_ok()
    });
    match headers.get(ORIGIN) {
        // Some libraries give the server's own address as their origin. Only the operator's page has it too.
        Some(origin) => !is_own_host || origin.as_bytes().strip_prefix(b"http://") != Some(host.as_bytes()),
        None => !is_own_host && !is_proxied,
    }
}

fn is_proxied(headers: &HeaderMap) -> bool {
    [FORWARDED_FOR, "x-forwarded-host", "x-forwarded-proto", "x-real-ip", FORWARDED.as_str(), VIA.as_str()]
        .iter()
        .any(|name| headers.contains_key(*name))
}

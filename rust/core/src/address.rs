//! Server addresses and zone codes, as people type or paste them.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};

use deltaplan_protocol::{DEFAULT_PORT, WS_PATH, cut};
use thiserror::Error;
use url::{Host, Url};

/// The game's Steam lobby writes `steam:7656`, which would otherwise read as a host and a port.
const STEAM_SCHEME: &str = "steam";

/// Where a client connects.
#[derive(Clone, Debug, PartialEq)]
pub enum Address {
    WebSocket(Url),
    /// A transport of the game's own, by its lower-case scheme.
    PlugIn(String),
}

/// Why there is nothing to connect to. Show it to whoever typed the address.
#[derive(Clone, Debug, Error, PartialEq)]
pub enum AddressError {
    #[error("the address is empty")]
    Empty,
    #[error("{typed:?} is not an address: {cause}")]
    Malformed { typed: String, cause: String },
    #[error("no transport is registered for {0:?}")]
    NoTransport(String),
}

impl AddressError {
    /// The code in the client's `error` signal.
    pub fn code(&self) -> &'static str {
        if matches!(self, Self::NoTransport(_)) { "CONNECT_FAILED" } else { "BAD_ADDRESS" }
    }
}

impl Address {
    /// `has_transport` says whether the game has registered a scheme.
    pub fn parse(typed: &str, has_transport: impl Fn(&str) -> bool) -> Result<Self, AddressError> {
        let typed = typed.trim();
        if typed.is_empty() {
            return Err(AddressError::Empty);
        }
        let (head, rest) = typed.split_once(':').unwrap_or_default();
        let scheme = head.trim().to_lowercase();
        let url = match (scheme.as_str(), rest.trim_start().strip_prefix("//")) {
            (known, _) if !known.is_empty() && has_transport(known) => return Ok(Self::PlugIn(scheme)),
            ("ws" | "http", Some(rest)) => websocket_url("ws", rest, None),
            ("wss" | "https", Some(rest)) => websocket_url("wss", rest, None),
            ("", Some(_)) => Err("nothing stands before ://".to_owned()),
            (STEAM_SCHEME, _) | (_, Some(_)) => {
                return Err(AddressError::NoTransport(cut(&scheme, 40).to_owned()));
            }
            _ => websocket_url("ws", typed, Some(DEFAULT_PORT)),
        };
        url.map(Self::WebSocket)
            .map_err(|cause| AddressError::Malformed { typed: cut(typed, 100).to_owned(), cause })
    }
}

/// The URL of the server at a socket address.
pub fn url_of(address: SocketAddr) -> Url {
    // Rebuilt without its IPv6 scope, which a URL can't hold.
    let address = SocketAddr::new(address.ip(), address.port());
    Url::parse(&format!("ws://{address}{WS_PATH}")).expect("a socket address is a URL's authority")
}

/// `rest` is what follows the scheme. Without a typed scheme there is a `default_port`.
fn websocket_url(scheme: &str, rest: &str, default_port: Option<u16>) -> Result<Url, String> {
    let (authority, path) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
    if default_port.is_some() && path.contains(':') {
        return Err("the port belongs before the path".to_owned());
    }
    let (host, port) = split_port(authority.trim())?;
    let port = port.or(default_port).map(|port| format!(":{port}")).unwrap_or_default();
    let mut url = Url::parse(&format!("{scheme}://{}{port}{path}", parse_host(host)?))
        .map_err(|error| error.to_string())?;
    url.set_fragment(None);
    if ["", WS_PATH].contains(&url.path().trim_end_matches('/')) {
        url.set_path(WS_PATH);
    }
    Ok(url)
}

fn split_port(authority: &str) -> Result<(&str, Option<u16>), String> {
    match authority.rsplit_once(':') {
        Some((host, port)) if !port.contains(']') && authority.parse::<Ipv6Addr>().is_err() => {
            match port.trim().parse() {
                _ if host.starts_with('[') && !host.contains(']') => {
                    Err("an IPv6 address lacks its closing bracket".to_owned())
                }
                Ok(port @ 1..) => Ok((host.trim(), Some(port))),
                _ => Err("the port must be a number from 1 to 65535".to_owned()),
            }
        }
        _ => Ok((authority, None)),
    }
}

fn parse_host(typed: &str) -> Result<Host, String> {
    if let Ok(ip) = typed.parse::<Ipv6Addr>() {
        return Ok(Host::Ipv6(ip));
    }
    match Host::parse(typed) {
        // By the URL standard "4721" and "10.0.1" are addresses, and "010" is 8. No player means that.
        Ok(Host::Ipv4(_)) if typed.parse::<Ipv4Addr>().is_err() => {
            Err("an IPv4 address is four numbers with dots between them and no leading zeros".to_owned())
        }
        Ok(host) => Ok(host),
        Err(url::ParseError::IdnaError) => Err("the host has a character that no name has".to_owned()),
        Err(error) => Err(error.to_string()),
    }
}

/// The four digits of a zone's code, which may be typed with spaces or dashes between them.
pub fn parse_code(typed: &str) -> Result<String, String> {
    let code: String = typed.chars().filter(|letter| !letter.is_whitespace() && *letter != '-').collect();
    if code.len() == 4 && code.bytes().all(|byte| byte.is_ascii_digit()) {
        Ok(code)
    } else {
        Err(format!("a zone's code is four digits, not {:?}", cut(typed, 20)))
    }
}

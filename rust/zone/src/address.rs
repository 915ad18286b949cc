//! Server addresses and zone codes, as people type or paste them.

use std::net::{IpAddr, SocketAddr};

use deltaplan_protocol::{CODE_LENGTHS, DEFAULT_PORT, WS_PATH, cut};
use thiserror::Error;
use url::{Host, Url};

use crate::{invitation_text, user_input};

/// The game's Steam lobby writes `steam:7656`, which would otherwise read as a host and a port.
const STEAM_SCHEME: &str = "steam";
/// A snapshot holds such an address for each seat.
const MAX_PLUG_IN_ADDRESS_BYTES: usize = 200;

/// Where a client connects.
#[derive(Clone, Debug, PartialEq)]
pub enum Address {
    WebSocket(Url),
    PlugIn(PlugInAddress),
}

/// A place on a transport of the game's own.
#[derive(Clone, Debug, PartialEq)]
pub struct PlugInAddress {
    /// In lower case.
    pub scheme: String,
    /// The whole address, as the transport's factory gets it.
    pub text: String,
}

impl PlugInAddress {
    /// An address at which a game says that it is reached. The error says what is wrong with it.
    pub fn parse(text: &str) -> Result<Self, String> {
        let text = user_input::trim(text);
        let (scheme, rest) = text.split_once(':').unwrap_or_default();
        if scheme.trim().is_empty() || rest.is_empty() {
            return Err(format!(
                "\"{}\" is not a scheme, a colon and the rest, as in steam:7656",
                redact(text)
            ));
        }
        if text.len() > MAX_PLUG_IN_ADDRESS_BYTES {
            return Err(format!(
                "it takes {} bytes, and the limit is {MAX_PLUG_IN_ADDRESS_BYTES}",
                text.len()
            ));
        }
        Ok(Self { scheme: scheme.trim().to_lowercase(), text: text.to_owned() })
    }
}

impl From<SocketAddr> for Address {
    fn from(address: SocketAddr) -> Self {
        Self::WebSocket(url_of(address))
    }
}

/// Why there is nothing to connect to. Show it to whoever typed the address.
#[derive(Clone, Debug, Error, PartialEq)]
pub enum AddressError {
    #[error("the address is empty")]
    Empty,
    #[error("\"{typed}\" is not an address: {cause}")]
    Malformed { typed: String, cause: String },
    #[error("an invitation is not an address: give it to join in place of the code")]
    Invitation,
    #[error("no transport is registered for {0:?}")]
    NoTransport(String),
    #[error("a page that came over HTTPS can't connect to ws://{0}: it needs a wss:// address")]
    Insecure(String),
}

impl AddressError {
    /// The code in the client's `error` signal.
    pub fn code(&self) -> &'static str {
        if matches!(self, Self::NoTransport(_) | Self::Insecure(_)) {
            "CONNECT_FAILED"
        } else {
            "BAD_ADDRESS"
        }
    }
}

impl Address {
    /// `has_transport` says whether the game has registered a scheme.
    pub fn parse(typed: &str, has_transport: impl Fn(&str) -> bool) -> Result<Self, AddressError> {
        Self::parse_with_port(typed, DEFAULT_PORT, has_transport)
    }

    /// `port` is for an address with neither a port nor a scheme.
    pub fn parse_with_port(
        typed: &str,
        port: u16,
        has_transport: impl Fn(&str) -> bool,
    ) -> Result<Self, AddressError> {
        // As a host's name it would go to a name server, and into the logs.
        if matches!(invitation_text::find(typed), Some(Ok(_))) {
            return Err(AddressError::Invitation);
        }
        let original = typed;
        let (visible, unwrapped) = (user_input::visible(typed), user_input::unwrap(typed));
        // Punctuation at the end of a path or a query may be part of it.
        let has_own_end = path_start(&visible) < visible.len() && !unwrapped.ends_with(WS_PATH);
        let typed = if has_own_end && visible.starts_with(&unwrapped) { visible } else { unwrapped };
        if typed.is_empty() {
            return Err(AddressError::Empty);
        }
        let narrowed = narrow_before_path(&typed);
        let (head, rest) = narrowed.split_once(':').unwrap_or_default();
        let scheme = head.trim().to_lowercase();
        let url = match (scheme.as_str(), rest.trim_start().strip_prefix("//")) {
            (known, _) if !known.is_empty() && has_transport(known) => {
                return Ok(Self::PlugIn(PlugInAddress { text: for_transport(original, known), scheme }));
            }
            ("ws" | "http", Some(rest)) => websocket_url("ws", rest, None),
            ("wss" | "https", Some(rest)) => websocket_url("wss", rest, None),
            ("", Some(_)) => Err("nothing stands before ://".to_owned()),
            (STEAM_SCHEME, _) | (_, Some(_)) => {
                return Err(AddressError::NoTransport(cut(&scheme, 40).to_owned()));
            }
            ("ws" | "wss" | "http" | "https", None) => websocket_url("ws", &narrowed, Some(port))
                .map_err(|_| format!("{scheme} must be followed by ://")),
            _ => websocket_url("ws", &narrowed, Some(port)),
        };
        url.map(Self::WebSocket).map_err(|cause| AddressError::Malformed { typed: redact(&narrowed), cause })
    }

    /// A `ws://` or `wss://` URL that a program has written, so that none of it is a chat's.
    pub fn from_url(url: &str) -> Option<Self> {
        let (scheme, rest) = url.split_once("://").filter(|(scheme, _)| ["ws", "wss"].contains(scheme))?;
        websocket_url(scheme, rest, None).ok().map(Self::WebSocket)
    }

    pub fn is_plug_in(&self) -> bool {
        matches!(self, Self::PlugIn(_))
    }

    /// Whether it names this machine, without a lookup.
    pub fn is_loopback(&self) -> bool {
        let Self::WebSocket(url) = self else { return false };
        self.socket().is_some_and(|socket| socket.ip().is_loopback())
            || url.domain().is_some_and(|name| name.rsplit('.').next() == Some("localhost"))
    }

    /// Fails if a browser would forbid the page at this URL to connect. Outside a browser `page` is empty.
    pub fn check_from_page(&self, page: &str) -> Result<(), AddressError> {
        match self {
            Self::WebSocket(url)
                if page.starts_with("https:") && url.scheme() == "ws" && !self.is_loopback() =>
            {
                Err(AddressError::Insecure(url.authority().to_owned()))
            }
            _ => Ok(()),
        }
    }

    pub fn as_str(&self) -> &str {
        match self {
            Self::WebSocket(url) => url.as_str(),
            Self::PlugIn(address) => &address.text,
        }
    }

    /// `None` for a host's name, and on a plug-in transport.
    pub fn socket(&self) -> Option<SocketAddr> {
        let Self::WebSocket(url) = self else { return None };
        Some(SocketAddr::new(parse_ip(url.host_str()?)?, url.port_or_known_default()?))
    }
}

/// What the factory of a transport with this scheme is given. Only the transport knows its addresses,
/// so one is cleaned only if its scheme shows that a chat or an input method has changed it.
pub fn for_transport(typed: &str, scheme: &str) -> String {
    let trimmed = user_input::trim(typed);
    let is_intact =
        trimmed.to_lowercase().strip_prefix(scheme).is_some_and(|it| it.trim_start().starts_with(':'));
    if is_intact { trimmed.to_owned() } else { user_input::narrow(&user_input::unwrap(typed)) }
}

/// An address as an error may show it: short, on one line, and without a password or a query.
pub fn redact(address: &str) -> String {
    let (scheme, rest) = address.split_at(address.find("://").map_or(0, |at| at + 3));
    // A password may hold any character, so all up to the last @ counts as one.
    let (scheme, rest) = match address.rsplit_once('@') {
        Some((_, host)) if scheme.matches(':').count() > 1 || scheme.contains('@') => {
            ("", format!("…@{host}"))
        }
        Some((_, host)) => (scheme, format!("…@{host}")),
        None => (scheme, rest.to_owned()),
    };
    let shown = format!("{scheme}{rest}").replace(char::is_control, " ");
    cut(shown.split(['?', '#']).next().unwrap_or_default(), 100).to_owned()
}

/// A path is the server's own business, so its characters stay as they are.
fn narrow_before_path(typed: &str) -> String {
    let (start, path) = typed.split_at(path_start(typed));
    user_input::narrow(start) + path
}

fn path_start(typed: &str) -> usize {
    let host = typed.find("//").map_or(0, |at| at + 2);
    typed[host..].find(['/', '?']).map_or(typed.len(), |at| host + at)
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
    let parts = split_port(authority.trim());
    if authority.contains('@') || ((parts.is_err() || path.starts_with('#')) && path.contains('@')) {
        return Err("it can't have a user name or a password, which the character @ marks".to_owned());
    }
    if default_port.is_some() && path.contains(':') {
        return Err("the port belongs before the path".to_owned());
    }
    let (host, port) = parts?;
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
    let (host, port) = match authority.strip_prefix('[').map(|rest| rest.split_once(']')) {
        Some(None) => return Err("an IPv6 address lacks its closing bracket".to_owned()),
        Some(Some((_, ""))) => (authority, None),
        Some(Some((inside, rest))) => {
            let port = rest.trim_start().strip_prefix(':').ok_or("a colon must stand before the port")?;
            (&authority[..inside.len() + 2], Some(port))
        }
        None if authority.matches(':').count() > 1 => (authority, None),
        None => authority.split_once(':').map_or((authority, None), |(host, port)| (host.trim(), Some(port))),
    };
    match port.map(|port| user_input::numeric(port).parse()).transpose() {
        Ok(port @ (None | Some(1..))) => Ok((host, port)),
        _ => Err("the port must be a number from 1 to 65535".to_owned()),
    }
}

fn parse_host(typed: &str) -> Result<Host, String> {
    if let Some(ip) = parse_ip(typed) {
        return Ok(match ip {
            IpAddr::V4(ip) => Host::Ipv4(ip),
            IpAddr::V6(ip) => Host::Ipv6(ip),
        });
    }
    let cause = match Host::parse(typed) {
        _ if typed.contains(':') && typed.contains('%') => "an IPv6 address can't name an interface with %",
        _ if typed.contains(':') => "it has several colons, and is no IPv6 address",
        // By the URL standard "4721" and "10.0.1" are addresses, and "010" is 8. No player means that.
        Ok(Host::Ipv4(_)) | Err(url::ParseError::InvalidIpv4Address) => {
            "an IPv4 address is four numbers up to 255, with dots between them and no leading zeros"
        }
        Ok(host) => return Ok(host),
        Err(_) if typed.contains(' ') => "the host has a space in it",
        Err(url::ParseError::IdnaError) => "the host has a character that no name has",
        Err(error) => return Err(error.to_string()),
    };
    Err(cause.to_owned())
}

/// An IP address. In many keyboard layouts the number pad types a comma for the dot.
pub fn parse_ip(typed: &str) -> Option<IpAddr> {
    let numeric = user_input::numeric(typed).replace(',', ".");
    match numeric.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
        Some(inside) => inside.parse().ok().map(IpAddr::V6),
        None => numeric.parse().ok(),
    }
}

/// The digits of a zone's code, which may be typed with spaces or dashes between them.
pub fn parse_code(typed: &str) -> Result<String, String> {
    let numeric = user_input::numeric(typed);
    let digits = numeric.trim_start_matches('#').chars();
    let code: String = digits.filter(|letter| !letter.is_whitespace() && *letter != '-').collect();
    let has_padding = code.len() > 4 && code.starts_with('0');
    if CODE_LENGTHS.contains(&(code.len() as u32))
        && !has_padding
        && code.bytes().all(|byte| byte.is_ascii_digit())
    {
        Ok(code)
    } else {
        // What was pasted here by mistake may be an address.
        Err(format!(
            "a zone's code is four to eight digits, not \"{}\"",
            cut(&redact(&user_input::unwrap(typed)), 20)
        ))
    }
}

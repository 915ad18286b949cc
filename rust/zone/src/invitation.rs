//! An invitation: where a zone is, its code and its secret.

use std::fmt;
use std::net::{IpAddr, SocketAddr};

use deltaplan_protocol::{DEFAULT_PORT, WS_PATH, cut};
use prost::Message;

use crate::access::ZoneSecret;
use crate::address::{Address, AddressError, PlugInAddress, parse_code};
pub use crate::invitation_text::InvitationError;
use crate::invitation_text::{self, MAX_BYTES};

/// It also bounds the connections that a pasted text can make a game open.
pub const MAX_ADDRESSES: usize = 8;

#[derive(Clone, Debug, PartialEq)]
pub struct Invitation {
    code: String,
    secret: Option<ZoneSecret>,
    addresses: Vec<Address>,
}

/// A later version may add fields, which this one skips.
#[derive(Message)]
struct Fields {
    #[prost(uint32, tag = "1")]
    code: u32,
    /// An IP address of 4 or 16 bytes, and then its port unless that is the usual one.
    #[prost(bytes = "vec", repeated, tag = "2")]
    sockets: Vec<Vec<u8>>,
    /// Without the usual path.
    #[prost(string, repeated, tag = "3")]
    urls: Vec<String>,
    #[prost(string, repeated, tag = "4")]
    plug_ins: Vec<String>,
    /// It comes last, so that the start of an invitation gives none of it away.
    #[prost(bytes = "vec", tag = "5")]
    secret: Vec<u8>,
}

impl Invitation {
    /// Keeps the first addresses that fit. `None` if there are none, or if the code is no zone's. A server without the
    /// feature has no secret.
    pub fn new(
        code: &str,
        secret: Option<ZoneSecret>,
        addresses: impl IntoIterator<Item = Address>,
    ) -> Option<Self> {
        let code = parse_code(code).ok().filter(|code| !code.starts_with('0'))?;
        let mut invitation = Self { code, secret, addresses: Vec::new() };
        // Without a secret, a game couldn't tell which of several servers has the zone.
        let limit = if secret.is_some() { MAX_ADDRESSES } else { 1 };
        for address in addresses {
            if invitation.addresses.len() < limit && !invitation.addresses.contains(&address) {
                invitation.addresses.push(address);
                if invitation.fields().encoded_len() > MAX_BYTES {
                    invitation.addresses.pop();
                }
            }
        }
        invitation.addresses.sort_by_key(|address| (address.is_plug_in(), socket_of(address).is_none()));
        (!invitation.addresses.is_empty()).then_some(invitation)
    }

    /// The invitation anywhere in a text, as a chat may have changed it. `None` if there is no trace of one.
    pub fn find(text: &str) -> Option<Result<Self, InvitationError>> {
        let bytes = invitation_text::find(text)?;
        Some(bytes.and_then(|bytes| Self::decode(&bytes).ok_or(InvitationError::Damaged)))
    }

    /// Adds a place to look, if a secret can tell which place has the zone.
    pub fn also_at(mut self, address: Address) -> Self {
        if self.secret.is_some() && !self.addresses.contains(&address) {
            self.addresses.truncate(MAX_ADDRESSES - 1);
            self.addresses.push(address);
        }
        self
    }

    pub fn code(&self) -> &str {
        &self.code
    }

    pub fn secret(&self) -> Option<ZoneSecret> {
        self.secret
    }

    /// At least one, with those of plug-in transports last.
    pub fn addresses(&self) -> &[Address] {
        &self.addresses
    }

    /// The same without the addresses that this game can't dial, unless that is all of them. `page` is as in
    /// [`Address::check_from_page`].
    pub fn within_reach(
        mut self,
        has_transport: impl Fn(&str) -> bool,
        page: &str,
    ) -> Result<Self, AddressError> {
        let check = |address: &Address| match address {
            Address::PlugIn(address) if !has_transport(&address.scheme) => {
                Err(AddressError::NoTransport(cut(&address.scheme, 40).to_owned()))
            }
            _ => address.check_from_page(page),
        };
        let first = check(&self.addresses[0]);
        self.addresses.retain(|address| check(address).is_ok());
        first.err().filter(|_| self.addresses.is_empty()).map_or(Ok(self), Err)
    }

    fn fields(&self) -> Fields {
        let mut fields = Fields {
            code: self.code.parse().expect("a code has at most eight digits"),
            secret: self.secret.map(|secret| secret.as_bytes().to_vec()).unwrap_or_default(),
            ..Fields::default()
        };
        for address in &self.addresses {
            match (socket_of(address), address) {
                (Some(socket), _) => fields.sockets.push(pack(socket)),
                (None, Address::WebSocket(url)) => {
                    let is_usual = url.path() == WS_PATH && url.query().is_none();
                    let url = url.as_str();
                    fields.urls.push(url[..url.len() - if is_usual { WS_PATH.len() } else { 0 }].to_owned());
                }
                (None, Address::PlugIn(address)) => fields.plug_ins.push(address.text.clone()),
            }
        }
        fields
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        let Fields { code, sockets, urls, plug_ins, secret } = Fields::decode(bytes).ok()?;
        let secret = if secret.is_empty() { None } else { Some(ZoneSecret::from_bytes(&secret)?) };
        let sockets = sockets.iter().map(|bytes| unpack(bytes).map(Address::from));
        let urls = urls.iter().map(|url| Address::from_url(url));
        let plug_ins = plug_ins.iter().map(|text| PlugInAddress::parse(text).ok().map(Address::PlugIn));
        Self::new(&code.to_string(), secret, sockets.chain(urls).chain(plug_ins).collect::<Option<Vec<_>>>()?)
    }
}

impl fmt::Display for Invitation {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&invitation_text::write(&self.fields().encode_to_vec()))
    }
}

/// The socket address, if that is all there is to this address.
fn socket_of(address: &Address) -> Option<SocketAddr> {
    address.socket().filter(|socket| Address::from(*socket) == *address)
}

fn pack(socket: SocketAddr) -> Vec<u8> {
    let mut bytes = match socket.ip() {
        IpAddr::V4(ip) => ip.octets().to_vec(),
        IpAddr::V6(ip) => ip.octets().to_vec(),
    };
    if socket.port() != DEFAULT_PORT {
        bytes.extend(socket.port().to_be_bytes());
    }
    bytes
}

fn unpack(bytes: &[u8]) -> Option<SocketAddr> {
    let (ip, port) = match bytes.split_first_chunk::<16>() {
        Some((ip, port)) => (IpAddr::from(*ip), port),
        None => bytes.split_first_chunk::<4>().map(|(ip, port)| (IpAddr::from(*ip), port))?,
    };
    let port = if port.is_empty() { DEFAULT_PORT } else { u16::from_be_bytes(port.try_into().ok()?) };
    Some(SocketAddr::new(ip, port))
}

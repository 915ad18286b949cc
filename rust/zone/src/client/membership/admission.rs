//! What a game shows to enter a zone, and the invitation that it can pass on once it is inside.

use std::net::{IpAddr, SocketAddr};

use deltaplan_link::roster::ZoneAccess;
use deltaplan_protocol::v1::{AddonAccess, AddonCredentials, AddonEntry, AddonInvitation};
use deltaplan_protocol::{Feature, Features};
use url::Host;

use super::request::ZoneRequest;
use crate::access::{Password, Prover, ZoneSecret};
use crate::address::{Address, PlugInAddress};
use crate::invitation::Invitation;
use crate::link::{Failure, Server};
use crate::settings::ZoneSettings;

const OTHER_ZONE: &str = "the invitation's zone has closed, or another server has its address";

#[derive(Default)]
pub(super) struct Admission {
    /// The settings as they were when the game asked.
    invited_only: bool,
    password: Option<Password>,
    /// The invitation's, and later the zone's own if a code alone wouldn't let this game in again.
    secret: Option<ZoneSecret>,
    /// The current link's.
    challenge: Vec<u8>,
    /// Empty until the current link's server has given its salt.
    password_proof: Vec<u8>,
    /// What the server has said ahead of the next `zoneJoined`.
    introduction: Option<AddonInvitation>,
}

impl Admission {
    pub fn begin(&mut self, request: &ZoneRequest, settings: &ZoneSettings) {
        self.invited_only = settings.invited_only;
        self.password = settings.password.clone();
        self.secret = request.invitation().and_then(Invitation::secret);
        self.password_proof.clear();
    }

    pub fn handle_challenge(&mut self, challenge: &[u8]) {
        self.challenge = challenge.to_vec();
        self.password_proof.clear();
        self.introduction = None;
    }

    /// Adds who may enter a new zone, or what lets this game into another. It fails if the server would ignore that.
    pub fn complete(
        &self,
        request: &ZoneRequest,
        mut entry: AddonEntry,
        server: Features,
    ) -> Result<AddonEntry, Failure> {
        let is_supported = server.has(Feature::Invitations) && server.has(Feature::Streams);
        if let ZoneRequest::Create(_) = request {
            let access = match &self.password {
                _ if self.invited_only => {
                    Some(AddonAccess { is_invited_only: true, ..AddonAccess::default() })
                }
                password => password.as_ref().map(|it| it.to_access(entry.stream_secret.as_bytes())),
            };
            entry.access = access.map(Box::new);
            if entry.access.is_some() && !is_supported {
                let text = "the server is too old to keep a zone for invited players or behind a password";
                return Err(failure("UNSUPPORTED_REQUEST", text));
            }
        } else if let Some(secret) = self.secret {
            if !is_supported {
                return Err(failure("ZONE_NOT_FOUND", OTHER_ZONE));
            }
            entry.credentials = Some(Box::new(AddonCredentials {
                zone_id: secret.id().to_vec(),
                invitation_proof: secret.prove(Prover::Guest, &self.challenge),
                ..AddonCredentials::default()
            }));
        } else if self.password.is_some() && is_supported {
            let password_proof = self.password_proof.clone();
            entry.credentials = Some(Box::new(AddonCredentials {
                has_password: true,
                password_proof,
                ..AddonCredentials::default()
            }));
        }
        Ok(entry)
    }

    /// It is so once for each request and link, because a proof takes time.
    pub fn awaits_salt(&self) -> bool {
        self.password.is_some() && self.password_proof.is_empty()
    }

    pub fn handle_salt(&mut self, salt: &[u8]) {
        self.password_proof =
            self.password.as_ref().map(|it| it.prove(salt, &self.challenge)).unwrap_or_default();
    }

    pub fn handle_introduction(&mut self, parts: &AddonInvitation) {
        self.introduction = Some(parts.clone());
    }

    /// A server has let this game in. Gives what it has said of the invitation. It fails unless the server knows the
    /// secret that this game has come by, which a kick may have replaced only if the game `has_old_seat`.
    pub fn handle_joined(&mut self, has_old_seat: bool) -> Result<AddonInvitation, Failure> {
        let parts = self.introduction.take().unwrap_or_default();
        let theirs = ZoneSecret::from_bytes(&parts.secret);
        if !has_old_seat
            && self.secret.is_some_and(|ours| !theirs.is_some_and(|theirs| ours.matches(&theirs)))
        {
            return Err(failure("ZONE_NOT_FOUND", OTHER_ZONE));
        }
        self.password = None;
        Ok(parts)
    }

    /// Takes the server's parts of the invitation. `own_address` is this game's on a plug-in transport, if it hosts.
    pub fn describe(
        &mut self,
        code: &str,
        parts: &AddonInvitation,
        server: Option<&Server>,
        own_address: Option<&PlugInAddress>,
    ) -> ZoneAccess {
        let AddonInvitation { is_invited_only, needs_password, .. } = *parts;
        let secret = ZoneSecret::from_bytes(&parts.secret);
        self.secret = secret.filter(|_| is_invited_only || needs_password);
        let addresses = server.map(|server| addresses_of(server, parts, own_address)).unwrap_or_default();
        let invitation =
            Invitation::new(code, secret, addresses).map(|it| it.to_string()).unwrap_or_default();
        ZoneAccess { invitation, is_invited_only, needs_password }
    }
}

/// The address that this game has dialed is known to work, so it comes first. Loopback leads another machine nowhere, and
/// is named only if the server has no other address.
fn addresses_of(
    server: &Server,
    parts: &AddonInvitation,
    own_address: Option<&PlugInAddress>,
) -> Vec<Address> {
    let plug_in = own_address.cloned().or_else(|| PlugInAddress::parse(&parts.transport_address).ok());
    let sockets =
        parts.addresses.iter().filter_map(|text| text.parse::<SocketAddr>().ok()).map(Address::from);
    let all = [server.address.clone()].into_iter().chain(plug_in.map(Address::PlugIn)).chain(sockets);
    let shared = Vec::from_iter(all.filter(|address| !is_on_this_machine(address)));
    if shared.is_empty() { vec![server.address.clone()] } else { shared }
}

fn is_on_this_machine(address: &Address) -> bool {
    let is_local = |ip: IpAddr| ip.to_canonical().is_loopback() || ip.is_unspecified();
    let Address::WebSocket(url) = address else { return false };
    match url.host() {
        Some(Host::Domain(name)) => name.trim_end_matches('.').rsplit('.').next() == Some("localhost"),
        _ => address.socket().is_some_and(|socket| is_local(socket.ip())),
    }
}

fn failure(code: &str, text: &str) -> Failure {
    Failure { code: code.to_owned(), text: text.to_owned() }
}

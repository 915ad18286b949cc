//! Who may enter a zone, and what its pilots are told so that they can invite others.

use std::net::SocketAddr;

use deltaplan_protocol::Message;
use deltaplan_protocol::v1::{AddonAccess, AddonCredentials, AddonInvitation, ErrorCode};
use deltaplan_zone::access::{Prover, ZoneSecret, is_restricted, needs_password, verifies_password};
use smart_default::SmartDefault;

use super::origin::ConnId;
use super::output::Output;
use super::refusal::Refusal;
use super::seats::Seats;

/// An invitation must keep room for the address that a guest has dialed, and for one on a plug-in transport.
const MAX_ADDRESSES: usize = deltaplan_zone::invitation::MAX_ADDRESSES - 2;

#[derive(SmartDefault)]
pub(super) struct Access {
    /// Its own `secret` is empty.
    rule: AddonAccess,
    #[default(ZoneSecret::new(&[], ""))]
    secret: ZoneSecret,
    /// Where other machines may reach this relay.
    addresses: Vec<String>,
    /// At most one for each seat.
    readers: Vec<Reader>,
}

/// A connection that has the feature.
struct Reader {
    connection: ConnId,
    has_socket: bool,
    told: AddonInvitation,
}

/// What comes of a join that isn't refused.
pub(super) enum Verdict {
    Admitted,
    /// The pilot must ask again, with a proof that is made with this salt.
    NeedsProof(Vec<u8>),
}

impl Access {
    /// `seed` is the relay's own secret. A rule with no secret gets a new one.
    pub fn new(mut rule: AddonAccess, seed: &[u8], zone_key: &str) -> Self {
        let secret = ZoneSecret::from_bytes(&std::mem::take(&mut rule.secret));
        Self { rule, secret: secret.unwrap_or_else(|| ZoneSecret::new(seed, zone_key)), ..Self::default() }
    }

    /// What another relay needs to go on with it.
    pub fn describe(&self) -> AddonAccess {
        AddonAccess { secret: self.secret.as_bytes().to_vec(), ..self.rule.clone() }
    }

    pub fn is_invited_only(&self) -> bool {
        self.rule.is_invited_only
    }

    pub fn needs_password(&self) -> bool {
        needs_password(&self.rule)
    }

    /// Whether an invitation with this id is one of this zone's, even if it is no longer good.
    pub fn has_id(&self, zone_id: &[u8]) -> bool {
        self.secret.id() == zone_id
    }

    /// Shows the holder of an invitation that the zone is here.
    pub fn prove(&self, challenge: &[u8]) -> Vec<u8> {
        self.secret.prove(Prover::Server, challenge)
    }

    /// `challenge` is that of the newcomer's connection.
    pub fn check(&self, shown: &AddonCredentials, challenge: &[u8]) -> Result<Verdict, Refusal> {
        let refuse = |code, text| Err(Refusal::new(code, text));
        if !shown.zone_id.is_empty() {
            if self.secret.verifies(Prover::Guest, challenge, &shown.invitation_proof) {
                Ok(Verdict::Admitted)
            } else {
                refuse(ErrorCode::NotInvited, "the invitation is no longer good; ask for a new one")
            }
        } else if self.is_invited_only() {
            refuse(ErrorCode::NotInvited, "the zone is only for those who have an invitation")
        } else if !self.needs_password() {
            Ok(Verdict::Admitted)
        } else if !shown.has_password {
            refuse(ErrorCode::PasswordNeeded, "the zone needs a password or an invitation")
        } else if shown.password_proof.is_empty() {
            Ok(Verdict::NeedsProof(self.rule.password_salt.clone()))
        } else if verifies_password(&self.rule, challenge, &shown.password_proof) {
            Ok(Verdict::Admitted)
        } else {
            refuse(ErrorCode::WrongPassword, "the zone has another password")
        }
    }

    /// A kicked pilot has an invitation, and could come back by it as a newcomer. So every invitation ends, unless the
    /// code that it holds would let them in anyway.
    pub fn handle_kick(&mut self, seed: &[u8]) {
        if is_restricted(&self.rule) {
            self.secret = self.secret.renewed(seed);
        }
    }

    pub fn set_addresses(&mut self, addresses: &[SocketAddr]) {
        self.addresses = addresses.iter().take(MAX_ADDRESSES).map(SocketAddr::to_string).collect();
    }

    /// The message for a pilot who has just got a seat. Later ones come from [`changes`](Self::changes).
    pub fn introduce(
        &mut self,
        connection: ConnId,
        has_socket: bool,
        seats: &Seats,
        host_id: &str,
    ) -> Output {
        let told = self.parts(has_socket, seats, host_id);
        let introduction = AddonInvitation { is_introduction: true, ..told.clone() };
        self.readers.retain(|reader| reader.connection != connection);
        self.readers.push(Reader { connection, has_socket, told });
        Output::send([connection], Message::AddonInvitation(introduction))
    }

    /// A message for each pilot whose invitation has changed.
    pub fn changes(&mut self, seats: &Seats, host_id: &str) -> Vec<Output> {
        self.readers.retain(|reader| seats.connections().any(|id| id == reader.connection));
        let parts = [false, true].map(|has_socket| self.parts(has_socket, seats, host_id));
        let tell = |reader: &mut Reader| {
            let parts =
                Some(&parts[usize::from(reader.has_socket)]).filter(|parts| **parts != reader.told)?;
            reader.told.clone_from(parts);
            Some(Output::send([reader.connection], Message::AddonInvitation(parts.clone())))
        };
        self.readers.iter_mut().filter_map(tell).collect()
    }

    fn parts(&self, has_socket: bool, seats: &Seats, host_id: &str) -> AddonInvitation {
        let host = seats.get(host_id).and_then(|seat| seat.kept.as_ref());
        AddonInvitation {
            is_introduction: false,
            secret: self.secret.as_bytes().to_vec(),
            is_invited_only: self.is_invited_only(),
            needs_password: self.needs_password(),
            addresses: if has_socket { self.addresses.clone() } else { Vec::new() },
            transport_address: host.map(|kept| kept.transport_address.clone()).unwrap_or_default(),
        }
    }
}

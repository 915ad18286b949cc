//! A pilot on the way from the lobby to a seat.

use std::net::IpAddr;

use deltaplan_link::player::Player;
use deltaplan_link::{Bucket, Refusal as Denial, Time};
use deltaplan_protocol::rates::JOINS;
use deltaplan_protocol::v1::{AddonEntry, ErrorCode, ZoneJoined};
use deltaplan_protocol::{Envelope, Feature, Features, Message, Payload, RawJson};

use super::origin::ConnId;
use super::output::Output;
use super::refusal::Refusal;

/// A pilot who has said `hello`.
pub(super) struct Pilot {
    pub id: String,
    pub name: String,
    pub game_version: String,
    pub keepalive: bool,
    pub features: Features,
    /// What the per-address limits count the pilot under.
    pub address: Option<IpAddr>,
    pub joins: Bucket,
    pub signals: Bucket,
    /// The pilots who get this one's states on a direct path.
    pub direct_ids: Vec<String>,
    /// The pilot hasn't come over a plug-in transport.
    pub has_socket: bool,
    /// What the pilot's last login has come to.
    pub login: Option<Result<Player, Denial>>,
    /// The relay's owner must hear when this connection ends.
    pub has_called: bool,
}

impl Pilot {
    pub fn player(&self, now: Time) -> Result<Player, Denial> {
        match &self.login {
            None => Err(Denial::new(Denial::NO_PLAYER, "this game has not said who its player is")),
            Some(Ok(player)) if player.expires_at <= now => {
                Err(Denial::new(Denial::TICKET_EXPIRED, "the ticket has expired"))
            }
            Some(outcome) => outcome.clone(),
        }
    }

    pub fn count_join(&mut self, now: Time) -> Result<(), Refusal> {
        if !self.joins.try_spend(now, JOINS, 1.0) {
            let text =
                format!("too-many-joins: the server allows a connection {} joins a second", JOINS.per_s);
            return Err(Refusal { code: ErrorCode::LimitReached, reason: "too-many-joins", text });
        }
        Ok(())
    }
}

/// A pilot who is about to get a seat.
#[derive(Clone, Copy)]
pub(super) struct Arrival<'a> {
    pub connection: ConnId,
    pub pilot: &'a Pilot,
    /// The id of the request that `zoneJoined` will answer.
    pub request_id: u32,
    /// From the request's `addonEntry`.
    pub stream_secret: Option<&'a str>,
    /// The seat is the one that the game had before it was restarted, and the pilot's id is now that seat's.
    pub is_restarted: bool,
    pub is_hidden: bool,
}

impl<'a> Arrival<'a> {
    pub fn new(connection: ConnId, pilot: &'a Pilot, request_id: u32, entry: Option<&'a AddonEntry>) -> Self {
        let entry = entry.filter(|_| pilot.features.has(Feature::Channel));
        let stream_secret = entry.map(|entry| entry.stream_secret.as_str());
        let is_hidden = entry.is_some_and(|entry| entry.is_hidden);
        Self { connection, pilot, request_id, stream_secret, is_restarted: false, is_hidden }
    }

    /// Sends `joined`, with only what this pilot can use.
    pub fn answer(&self, mut joined: ZoneJoined, parameters: &RawJson) -> Output {
        let Self { connection: id, pilot, request_id, .. } = *self;
        joined.last_state.take_if(|_| !pilot.keepalive);
        if self.is_restarted {
            joined.addon_your_id.clone_from(&pilot.id);
        }
        let encode = |joined| {
            let envelope = Envelope::with_parameters(Message::ZoneJoined(joined), parameters.clone());
            Payload::checked(Envelope { request_id, ..envelope }, None).map(Box::new)
        };
        match encode(joined.clone()).or_else(|_| encode(ZoneJoined { last_state: None, ..joined })) {
            Ok(payload) => Output::Send { to: vec![id], payload },
            // Only a zone restored from a hand-made snapshot can be this large.
            Err(error) => Output::Refuse { id, request_id, refusal: Refusal::bad_message(error) },
        }
    }
}

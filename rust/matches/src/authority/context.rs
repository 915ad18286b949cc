//! What passes between an authority and whoever owns it.

use deltaplan_link::roster::Member;
use deltaplan_link::{Recipient, Refusal, Time};
use deltaplan_protocol::matches::{Packet, Seat};

#[allow(clippy::large_enum_variant, reason = "nearly every output is a packet")]
pub(crate) enum Output {
    Send(Recipient, Packet),
    /// That game has attached again, so the packets that are queued for it can be dropped.
    Restart(String),
    /// A packet that this game sends to itself through the zone's server.
    Echo(Packet),
    Fault(Refusal),
}

/// The authority's surroundings at this moment.
#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    pub now: Time,
    /// The zone's members, in join order.
    pub members: &'a [Member],
    pub leader_id: &'a str,
    /// The player in the authority's own game, whose views cross no link.
    pub own_id: Option<&'a str>,
    /// The bytes that have yet to leave for a game.
    pub backlog: &'a dyn Fn(&str) -> usize,
}

/// A host whose snapshot was outdated may give an id a second time, so the name must agree too.
pub(crate) fn holds(member: &Member, seat: &Seat) -> bool {
    member.peer.id == seat.id && member.peer.name == seat.name
}

pub(crate) fn slot_of(players: &[Seat], members: &[Member], id: &str) -> Option<usize> {
    let member = members.iter().find(|member| member.peer.id == id)?;
    players.iter().position(|seat| holds(member, seat))
}

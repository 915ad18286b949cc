//! A zone's pilots by the ids that Godot knows them under.

use deltaplan_link::roster::ZoneView;
use deltaplan_protocol::MAX_MEMBERS;

pub type PeerId = i32;

pub const SERVER: PeerId = 1;
/// Guests' ids are as large as ENet's, so that a game's data holds none of them by chance.
const GUEST_BASE: PeerId = 1_000_000_000;
pub(crate) const FIRST_ALIAS: PeerId = 1_500_000_000;

/// The id that a pilot has while another is the server. `None` unless `pilot_id` is as a relay gives it out.
pub fn guest_id(pilot_id: &str) -> Option<PeerId> {
    let number = pilot_id.parse::<PeerId>().ok()?;
    (1..FIRST_ALIAS - GUEST_BASE).contains(&number).then(|| number + GUEST_BASE)
}

/// The reverse of [`guest_id`].
pub fn pilot_id(guest_id: PeerId) -> Option<String> {
    (GUEST_BASE + 1..FIRST_ALIAS).contains(&guest_id).then(|| (guest_id - GUEST_BASE).to_string())
}

/// Everyone goes by their [`guest_id`] here, the leader too.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Roster {
    pub me: PeerId,
    pub leader: PeerId,
    pub others: Vec<PeerId>,
    /// Those of the others who have no connection. A hidden game that has one is like a blocked one.
    pub away: Vec<PeerId>,
    pub is_reconnecting: bool,
    pub is_hidden: bool,
}

impl Roster {
    /// `None` outside a zone.
    pub fn of(zone: &ZoneView) -> Option<Self> {
        let me = guest_id(&zone.my_id).filter(|_| zone.is_inside())?;
        let ids = zone.members.iter().filter_map(|member| guest_id(&member.peer.id));
        let away = zone.members.iter().filter(|member| member.is_disconnected);
        Some(Self {
            away: away.filter_map(|member| guest_id(&member.peer.id)).take(MAX_MEMBERS).collect(),
            me,
            leader: guest_id(&zone.leader_id).unwrap_or_default(),
            others: ids.filter(|id| *id != me).take(MAX_MEMBERS).collect(),
            is_reconnecting: zone.is_reconnecting,
            is_hidden: zone.is_hidden,
        })
    }

    pub fn leads(&self) -> bool {
        self.me == self.leader
    }
}

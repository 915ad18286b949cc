//! Bringing the list of a zone's pilots up to date, one change at a time.

use deltaplan_link::roster::{MAX_ID_LEN, Member, ZoneChange};
use deltaplan_protocol::v1::Peer;
use deltaplan_protocol::{MAX_MEMBERS, NAME_MAX_LEN, cut};

/// No server has this many pilots in a zone.
const MAX_ROSTER: usize = 4 * MAX_MEMBERS;

/// What is kept of the pilots that a server lists.
pub(super) fn bounded(members: impl IntoIterator<Item = Member>) -> Vec<Member> {
    let bound = |member: Member| {
        let peer = member.peer;
        let (id, name) = (cut(&peer.id, MAX_ID_LEN).to_owned(), cut(&peer.name, NAME_MAX_LEN).to_owned());
        Member { peer: Peer { id, name, ..peer }, ..member }
    };
    members.into_iter().take(MAX_ROSTER).map(bound).collect()
}

/// Removes one difference between `members` and `wanted`, so that each change has a view of its own.
/// Our own last entry is never removed.
pub(super) fn step_towards(members: &mut Vec<Member>, wanted: &[Member], my_id: &str) -> Option<ZoneChange> {
    let wanted_as = |known: &Member| wanted.iter().find(|member| member.peer == known.peer);
    let own_entries = members.iter().filter(|member| member.peer.id == my_id).count();
    let has_left = |known: &Member| wanted_as(known).is_none() && (known.peer.id != my_id || own_entries > 1);
    if let Some(index) = members.iter().position(has_left) {
        return Some(ZoneChange::PeerLeft(members.remove(index).peer.id));
    }
    members.sort_by_key(|member| member.peer.join_order);
    if let Some(new) = wanted.iter().find(|new| members.iter().all(|known| known.peer.id != new.peer.id)) {
        let index = members.partition_point(|known| known.peer.join_order <= new.peer.join_order);
        members.insert(index, Member::present(new.peer.clone()));
        return Some(ZoneChange::PeerJoined(new.peer.id.clone()));
    }
    let (new, known) =
        members.iter_mut().find_map(|known| Some((wanted_as(known).filter(|new| *new != known)?, known)))?;
    let was_away = std::mem::replace(known, new.clone()).away;
    Some(match (was_away, new.away) {
        (false, _) => ZoneChange::PeerAway(new.peer.id.clone()),
        (true, false) => ZoneChange::PeerReturned(new.peer.id.clone()),
        (true, true) => ZoneChange::Absence,
    })
}

//! Who gets a zone's snapshot, with which addresses in it, and how often.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use deltaplan_link::Time;
use deltaplan_protocol::Message;
use deltaplan_protocol::v1::{self, ZoneSnapshot};
use smart_default::SmartDefault;

use super::channel::Channel;
use super::origin::ConnId;
use super::output::Output;
use super::seat::Seat;
use super::seats::Seats;
use super::standby::Standby;

/// Any pilot can change whether they play and where they are reached, and each change costs everyone a snapshot. Those
/// are this far apart.
const PACED_INTERVAL_S: f64 = 0.1;

#[derive(SmartDefault)]
pub(super) struct Snapshots {
    /// When the next snapshot may go that only reports such a change, and whether one is owed.
    #[default(f64::NEG_INFINITY)]
    next_paced: Time,
    owes_paced: bool,
    /// A pilot has been hidden, which those without a kept seat must hear too.
    has_had_hidden: bool,
}

impl Snapshots {
    pub fn owe_paced(&mut self) {
        self.owes_paced = true;
    }

    /// Returns whether an owed snapshot must go now.
    pub fn poll_paced(&mut self, now: Time) -> bool {
        let is_due = self.next_paced <= now && std::mem::take(&mut self.owes_paced);
        if is_due {
            self.next_paced = now + PACED_INTERVAL_S;
        }
        is_due
    }

    pub fn next_deadline(&self) -> Option<Time> {
        self.owes_paced.then_some(self.next_paced)
    }

    /// What the pilots who take part in the channel and have no kept seat get in place of a snapshot.
    pub fn for_other_seats(&mut self, seats: &Seats, channel: &Channel) -> Option<Output> {
        self.has_had_hidden |= seats.iter().any(Seat::is_hidden);
        let describe = |seat: &Seat| v1::Seat {
            peer: Some(seat.peer.clone()),
            away: seat.is_away(),
            is_hidden: seat.is_hidden(),
            ..Default::default()
        };
        self.has_had_hidden.then(|| {
            let readers =
                seats.iter().filter(|seat| seat.kept.is_none() && channel.has_member(&seat.peer.id));
            let (leader_id, seats) = (seats.leader_id().to_owned(), seats.iter().map(describe).collect());
            let roster = ZoneSnapshot { leader_id, seats, ..ZoneSnapshot::default() };
            Output::send(readers.filter_map(Seat::connection), Message::ZoneSnapshot(roster))
        })
    }
}

pub(super) fn for_kept_seats(snapshot: &ZoneSnapshot, seats: &Seats) -> Vec<Output> {
    let output = |(addresses, readers): (Vec<[Option<SocketAddr>; 2]>, Vec<ConnId>)| {
        let mut snapshot = snapshot.clone();
        for (seat, [shown, public]) in snapshot.seats.iter_mut().zip(addresses) {
            let text = |address: Option<SocketAddr>| address.map(|it| it.to_string()).unwrap_or_default();
            (seat.standby_address, seat.public_address) = (text(shown), text(public));
        }
        Output::send(readers, Message::ZoneSnapshot(snapshot))
    };
    addresses_by_reader(seats, &snapshot.host_id).into_iter().map(output).collect()
}

/// The connections with kept seats, grouped by what they are told of each seat: its address for them, and its
/// public one. The host has seen everyone's address, and everyone the host's.
pub(super) fn addresses_by_reader(
    seats: &Seats,
    host_id: &str,
) -> BTreeMap<Vec<[Option<SocketAddr>; 2]>, Vec<ConnId>> {
    let (mut groups, host) = (BTreeMap::<_, Vec<_>>::new(), seats.get(host_id).and_then(Seat::standby));
    for reader in seats.iter() {
        let Some((connection, place)) = reader.connection().zip(reader.standby()) else { continue };
        let addresses = |seat: &Seat| {
            let (id, reader_id) = (&*seat.peer.id, &*reader.peer.id);
            let is_open = id == reader_id || [id, reader_id].contains(&host_id);
            let public = |it: &Standby| it.public(host).filter(|_| place.has_address());
            seat.standby().map_or([None; 2], |it| [it.shown_to(place, host, is_open), public(it)])
        };
        groups.entry(seats.iter().map(addresses).collect()).or_default().push(connection);
    }
    groups
}

//! This game's own relay, which hosts the zone or stands by for a takeover.

use std::collections::VecDeque;
use std::net::SocketAddr;

use crate::client::event::Command;
use crate::reach::Reachability;
use crate::seat_token::place_of;

const MAX_PLACES: usize = 8;

#[derive(Default)]
pub(super) struct OwnRelay {
    /// Where it listens, while it runs.
    address: Option<SocketAddr>,
    /// It was started for a takeover, and so ends with the zone.
    is_standby: bool,
    /// The addresses at which other games reach it, as it was last told them.
    places: Vec<String>,
    /// The driver's last word. It comes from another thread, and may pass the news of the relay's start.
    reachability: Reachability,
    commands: VecDeque<Command>,
}

impl OwnRelay {
    pub fn address(&self) -> Option<SocketAddr> {
        self.address
    }

    pub fn is_standby(&self) -> bool {
        self.is_standby
    }

    pub fn stand_by(&mut self) {
        self.is_standby = true;
        self.commands.push_back(Command::StandBy);
    }

    /// The driver reports from another thread, so the relay may be about to be stopped again.
    pub fn handle_started(&mut self, address: Option<SocketAddr>) {
        self.address = address.filter(|_| !self.commands.contains(&Command::StandDown));
        self.places.clear();
        self.set_places(Vec::new());
    }

    pub fn reachability(&self) -> &Reachability {
        &self.reachability
    }

    pub fn set_reachability(&mut self, reachability: Reachability) {
        self.reachability = reachability;
        self.set_places(Vec::new());
    }

    pub fn stand_down(&mut self) {
        self.address = None;
        self.is_standby = false;
        self.commands.retain(|command| *command != Command::StandBy);
        self.commands.push_back(Command::StandDown);
    }

    /// It keeps the places that it has had in this zone, because a pilot who was away knows only an earlier one.
    /// A guest who comes through the router has dialed the router's address, so that is always among them.
    pub fn set_places(&mut self, mut places: Vec<String>) {
        places.extend(self.reachability.public_address.map(place_of).filter(|place| !places.contains(place)));
        if places.iter().any(|place| !self.places.contains(place)) {
            self.places.retain(|place| !places.contains(place));
            self.places.splice(..0, places);
            self.places.truncate(MAX_PLACES);
            self.tell(Command::SetOwnPlaces(self.places.clone()));
        }
    }

    /// Does nothing unless the relay runs.
    pub fn tell(&mut self, command: Command) {
        self.commands.extend(self.address.map(|_| command));
    }

    pub fn poll_command(&mut self) -> Option<Command> {
        self.commands.pop_front()
    }

    pub fn has_commands(&self) -> bool {
        !self.commands.is_empty()
    }
}

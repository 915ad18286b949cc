//! What one server's workers can take. Servers pass it to each other through their database.

use deltaplan_protocol::matches::Mode;

/// The three lists run side by side.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Site {
    #[prost(message, repeated, tag = 1)]
    pub(crate) modes: Vec<Mode>,
    #[prost(uint32, repeated, tag = 2)]
    capacities: Vec<u32>,
    #[prost(uint32, repeated, tag = 3)]
    rooms: Vec<u32>,
}

impl Site {
    /// Adds one worker's share.
    pub(crate) fn add(&mut self, mode: &Mode, capacity: u32, room: u32) {
        let index = self.index_of(mode).unwrap_or_else(|| {
            self.modes.push(mode.clone());
            self.capacities.push(0);
            self.rooms.push(0);
            self.modes.len() - 1
        });
        self.capacities[index] += capacity;
        self.rooms[index] += room;
    }

    /// The matches that the workers take of the mode that most of them have.
    pub fn greatest_capacity(&self) -> u32 {
        self.capacities.iter().copied().max().unwrap_or(0)
    }

    pub(crate) fn capacity(&self, mode: &Mode) -> usize {
        self.index_of(mode).and_then(|index| self.capacities.get(index)).map_or(0, |count| *count as usize)
    }

    pub(crate) fn room(&self, mode: &Mode) -> usize {
        self.index_of(mode).and_then(|index| self.rooms.get(index)).map_or(0, |count| *count as usize)
    }

    fn index_of(&self, mode: &Mode) -> Option<usize> {
        let is_same = |own: &Mode| {
            (&own.rules, &own.rules_version, &own.name) == (&mode.rules, &mode.rules_version, &mode.name)
        };
        self.modes.iter().position(is_same)
    }
}

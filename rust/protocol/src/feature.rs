//! What each side of a connection supports beyond the game's own protocol.

use strum_macros::{FromRepr, IntoStaticStr};

/// A part of the protocol that older peers lack. `hello` and `welcome` list them by name.
#[derive(Clone, Copy, Debug, FromRepr, IntoStaticStr, PartialEq)]
#[strum(serialize_all = "kebab-case")]
pub enum Feature {
    /// The answer to a request carries that request's id.
    RequestIds,
    /// After `welcome`, frames may be binary.
    Binary,
    /// Each side confirms what it has read, and takes large frames in fragments.
    Receipts,
    /// The server carries events and properties, and has lobby control.
    Channel,
    /// The server runs matches on workers.
    Workers,
    /// The channel has independent streams, and a seat is proved by its key. A zone's code may have more than four
    /// digits, a zone stays open for a while for a pilot who has fallen silent, and a game may be hidden.
    Streams,
    /// The server passes on the signals that open UDP paths, and may offer a UDP lane of its own.
    Paths,
    /// Each zone has a secret for invitations, and may be only for invited pilots or have a password.
    Invitations,
    /// The server takes a player's login, and calls about its queue and its ladders.
    Players,
    /// The server is one of several behind its address, and may send the client on to another.
    Redirects,
}

impl Feature {
    fn all() -> impl Iterator<Item = Self> {
        (0..).map_while(Self::from_repr)
    }

    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// A set of features. The default is empty, which is what a peer supports if it lists none.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Features(u32);

impl Features {
    /// Everything that this build supports.
    pub const ALL: Self = {
        let mut count = 0;
        while Feature::from_repr(count).is_some() {
            count += 1;
        }
        Self((1 << count) - 1)
    };

    /// The features that both this build and a peer with this list support.
    pub fn shared_with(names: &[String]) -> Self {
        let listed = Feature::all().filter(|known| names.iter().any(|name| name == known.name()));
        Self(listed.map(|feature| 1 << feature as u32).sum())
    }

    pub fn has(self, feature: Feature) -> bool {
        self.0 & 1 << feature as u32 != 0
    }

    /// This set with `feature` only if it is wanted.
    pub fn keep_if(self, feature: Feature, is_wanted: bool) -> Self {
        Self(self.0 & !(u32::from(!is_wanted) << feature as u32))
    }

    /// The features that are in both sets.
    pub fn and(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    pub fn names(self) -> Vec<String> {
        Feature::all().filter(|feature| self.has(*feature)).map(|feature| feature.name().to_owned()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_from_a_newer_peer_are_ignored() {
        let mut names = vec!["telepathy".to_owned()];
        assert_eq!(Features::shared_with(&names), Features::default());
        names.extend(Features::ALL.names());
        assert_eq!(Features::shared_with(&names), Features::ALL);
    }
}

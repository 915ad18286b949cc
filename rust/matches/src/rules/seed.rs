//! A match's secret, and all that is drawn from it.

use deltaplan_protocol::matches::{CommitPoint, Poll};
use prost::Message;
use sha2::{Digest, Sha256};

use crate::value::Value;

/// Until a match ends, only its authorities and backups know the seed. Knowing it proves that a game was one of them.
#[derive(Clone, Copy, PartialEq)]
pub struct Seed(pub [u8; 32]);

/// A short hash that identifies a secret without revealing it.
pub fn fingerprint(secret: &[u8]) -> Vec<u8> {
    Sha256::digest(secret)[..16].to_vec()
}

impl Seed {
    /// For tests, which want the same rolls each time.
    pub fn from_number(number: i64) -> Self {
        Self(Sha256::digest(number.to_le_bytes()).into())
    }

    /// The seed in `bytes`, if it is that match's.
    pub(crate) fn of_match(match_id: &[u8], bytes: &[u8]) -> Option<Self> {
        bytes.try_into().ok().map(Self).filter(|seed| seed.match_id() == match_id)
    }

    pub fn match_id(&self) -> Vec<u8> {
        fingerprint(&self.0)
    }

    /// Returns a number from 0 to `sides - 1`. Replays depend on every detail of the calculation.
    pub fn roll(&self, key: &Value, sides: u64) -> u64 {
        scale(self.draw(b"roll", &key.to_bytes()), sides)
    }

    /// The same for the match's random number with that index.
    pub fn random(&self, index: u64, sides: u64) -> u64 {
        scale(self.draw(b"draw", &index.to_le_bytes()), sides)
    }

    /// A computer player's own seed, from which it learns nothing of the match's rolls.
    pub(crate) fn for_computer(&self, slot: usize) -> Self {
        Self(Sha256::new().chain_update(self.0).chain_update([slot as u8]).finalize().into())
    }

    pub(crate) fn commit_point(&self, epoch: u32, term: u32, offset: u64) -> CommitPoint {
        let fields = [&epoch.to_le_bytes()[..], &term.to_le_bytes(), &offset.to_le_bytes()].concat();
        CommitPoint { epoch, term, offset, seal: self.draw(b"mark", &fields) }
    }

    pub(crate) fn has_sealed(&self, commit_point: &CommitPoint) -> bool {
        self.commit_point(commit_point.epoch, commit_point.term, commit_point.offset) == *commit_point
    }

    pub(crate) fn seal_of(&self, poll: &Poll) -> u64 {
        self.draw(b"poll", &Poll { seal: 0, ..poll.clone() }.encode_to_vec())
    }

    fn draw(&self, purpose: &[u8; 4], input: &[u8]) -> u64 {
        let digest = Sha256::new().chain_update(self.0).chain_update(purpose).chain_update(input).finalize();
        u64::from_le_bytes(*digest.first_chunk().expect("a hash has 32 bytes"))
    }
}

fn scale(random: u64, sides: u64) -> u64 {
    ((u128::from(random) * u128::from(sides)) >> 64) as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rolls_are_even_and_depend_on_seed_and_key() {
        let rolls = |seed| {
            (0..6000).map(move |key| Seed::from_number(seed).roll(&Value::array([Value::Int(key)]), 6))
        };
        for side in 0..6 {
            assert!((900..1100).contains(&rolls(1).filter(|roll| *roll == side).count()));
        }
        assert!(rolls(1).eq(rolls(1)) && !rolls(1).eq(rolls(2)));
    }

    #[test]
    fn a_commit_point_that_claims_more_has_a_broken_seal() {
        let (seed, commit_point) = (Seed::from_number(1), Seed::from_number(1).commit_point(2, 7, 100));
        assert!(seed.has_sealed(&commit_point));
        assert!(
            !seed.has_sealed(&CommitPoint { offset: 101, ..commit_point })
                && !seed.has_sealed(&CommitPoint { epoch: 3, ..commit_point })
        );
    }
}

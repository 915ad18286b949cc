//! A server's answers to plain STUN, which tell a game its public address.

use std::hash::{BuildHasher, RandomState};
use std::net::{IpAddr, SocketAddr};

use deltaplan_link::time::Time;
use rtc_stun::message::Message;

use crate::stun;

/// A browser asks once for each of its interfaces and peers, so a burst must hold a full zone's worth.
const BURST: f64 = 64.0;
const ANSWERS_PER_S: f64 = 8.0;
/// Addresses share the limits by a keyed hash, so there is no table to fill.
const BUCKETS: usize = 4096;

pub struct StunServer {
    hasher: RandomState,
    /// When each bucket's allowance is whole again.
    full_at: Vec<Time>,
}

impl StunServer {
    pub fn new() -> Self {
        Self { hasher: RandomState::new(), full_at: vec![Time::NEG_INFINITY; BUCKETS] }
    }

    /// An answer that is larger than its request goes only to a known address, and at a limited rate. Browsers don't
    /// pad their requests.
    pub fn answer(
        &mut self,
        now: Time,
        from: SocketAddr,
        request: &Message,
        is_known: impl FnOnce(IpAddr) -> bool,
    ) -> Option<Vec<u8>> {
        let answer = stun::answer(request, from).raw;
        (answer.len() <= request.raw.len() || is_known(from.ip()) && self.allow(now, from.ip()))
            .then_some(answer)
    }

    fn allow(&mut self, now: Time, ip: IpAddr) -> bool {
        let full_at = &mut self.full_at[self.hasher.hash_one(ip) as usize % BUCKETS];
        let next = full_at.max(now) + 1.0 / ANSWERS_PER_S;
        let is_allowed = next - now <= BURST / ANSWERS_PER_S;
        if is_allowed {
            *full_at = next;
        }
        is_allowed
    }
}

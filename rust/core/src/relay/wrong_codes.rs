//! The count of wrong codes from each address, which keeps anyone from trying them all.

use std::collections::HashMap;
use std::net::IpAddr;

use super::limits::{FAILED_JOINS_PERIOD_S, Limits};
use crate::bucket::Bucket;
use crate::time::Time;

/// Addresses whose wrong codes are remembered. Past this, the half with the fewest is forgotten.
const MAX_GUESSERS: usize = 65_536;

#[derive(Default)]
pub(super) struct WrongCodes {
    by_address: HashMap<IpAddr, Bucket>,
}

impl WrongCodes {
    pub fn may_join(&self, now: Time, limits: &Limits, ip: Option<IpAddr>) -> bool {
        let bucket = limits.address_key(ip).and_then(|address| self.by_address.get(&address));
        let allowance = f64::from(limits.failed_joins) - 1.0;
        bucket.is_none_or(|bucket| bucket.spent(now, refill_per_s(limits)) <= allowance)
    }

    pub fn count(&mut self, now: Time, limits: &Limits, ip: Option<IpAddr>) {
        let Some(address) = limits.address_key(ip) else { return };
        let rate = refill_per_s(limits);
        if self.by_address.len() >= MAX_GUESSERS {
            let mut guessers: Vec<_> = self.by_address.drain().collect();
            guessers.sort_by(|(_, a), (_, b)| b.spent(now, rate).total_cmp(&a.spent(now, rate)));
            self.by_address.extend(guessers.into_iter().take(MAX_GUESSERS / 2));
        }
        self.by_address.entry(address).or_default().spend(now, rate, 1.0);
    }
}

fn refill_per_s(limits: &Limits) -> f64 {
    f64::from(limits.failed_joins) / FAILED_JOINS_PERIOD_S
}

//! Fetches memory into the cache ahead of a walk. A walk over linked nodes otherwise waits for each in turn, and most of
//! them have left the cache since the last.

/// How many steps ahead it fetches.
const DISTANCE: usize = 24;

/// It expects each walk to take much the same way as the last. An address that is stale by now only wastes a fetch.
#[derive(Default)]
pub struct Prefetcher {
    addresses: Vec<usize>,
    step: usize,
}

impl Prefetcher {
    pub fn begin_walk(&mut self) {
        self.addresses.truncate(std::mem::take(&mut self.step));
        self.addresses.iter().take(DISTANCE).for_each(|address| prefetch(*address));
    }

    /// The walk is about to read the 64 bytes from this address on.
    #[inline(always)]
    pub fn visit(&mut self, address: usize) {
        if let Some(ahead) = self.addresses.get(self.step + DISTANCE) {
            prefetch(*ahead);
        }
        match self.addresses.get_mut(self.step) {
            Some(known) => *known = address,
            None => self.addresses.push(address),
        }
        self.step += 1;
    }
}

#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn prefetch(address: usize) {
    use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
    for address in [address, address + 63] {
        // SAFETY: the instruction is a hint, which is harmless for any address.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(std::ptr::without_provenance(address)) };
    }
}

/// Stable Rust has that instruction for no other processor.
#[cfg(not(target_arch = "x86_64"))]
fn prefetch(_: usize) {}

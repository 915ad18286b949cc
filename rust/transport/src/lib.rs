//! Sockets and threads that drive the core.
//!
//! Each driver keeps its state machine behind a mutex and its sockets on a thread of its own, so
//! the network goes on while the owner's thread is blocked.

mod background;
pub mod client;
pub mod clock;
pub mod embedded;
pub mod headless;
pub mod lan;
mod panics;
pub mod pump;
pub mod saved_seat;
pub mod secret;
pub mod server;
mod socket;
pub mod threads;
pub mod worker;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use socket::Stream;

/// Destructors take these locks too, and a second panic there would abort the game. A state machine's own lock is
/// never poisoned: see `panics`.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A seed for a state machine's codes and secrets.
pub fn random_seed() -> [u8; 32] {
    let mut seed = [0; 32];
    rand::TryRng::try_fill_bytes(&mut rand::rngs::SysRng, &mut seed).expect("the system has random numbers");
    seed
}

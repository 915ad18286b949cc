//! Small helpers that every driver needs.

use std::io;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Destructors take these locks too, and a second panic there would abort the game. A state machine's own lock is
/// never poisoned: see `panics`.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A seed for a state machine's codes and secrets.
pub fn random_seed() -> [u8; 32] {
    let mut seed = [0; 32];
    rand::TryRng::try_fill_bytes(&mut rand::rngs::SysRng, &mut seed).expect("the system has random numbers");
    seed
}

/// The error of a call that needs a Cargo feature which is off.
pub fn left_out(feature: &str) -> io::Error {
    let cause = match feature {
        "host" if cfg!(feature = "web") => {
            "a browser can't listen, so give the address of a relay".to_owned()
        }
        "lan" if cfg!(feature = "web") => {
            "a browser can't search the LAN, so give an address or an invitation".to_owned()
        }
        _ => format!("the addon's library was built without the feature \"{feature}\""),
    };
    io::Error::new(io::ErrorKind::Unsupported, cause)
}

//! The fuzz target, on seeded scripts.

use deltaplan_webrtc::fuzz;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

#[test]
fn random_scripts_pass() {
    let scripts = std::env::var("HISTORIES").map_or(100, |count| count.parse().unwrap());
    for seed in 0..scripts {
        let mut random = StdRng::seed_from_u64(seed);
        let mut script = vec![random.random::<u8>() & 24, 0];
        for _ in 0..100 {
            // Half of the steps deliver a datagram, so that handshakes get somewhere.
            let operation = if random.random() { 1 } else { random.random() };
            let length = random.random_range(0..10);
            script.extend([operation, length].into_iter().chain((0..length).map(|_| random.random())));
        }
        fuzz(&script);
    }
}

//! Clients and relays on a simulated network with a virtual clock.

mod chatter;
mod clock;
mod events;
mod extras;
mod fairness;
mod hiding;
mod histories;
mod internet;
mod intruder;
mod invitations;
mod lead;
mod lobby;
mod machine;
mod matches;
mod moderation;
mod multiplayer;
mod net;
mod outages;
mod own_queue;
mod party;
mod paths;
mod pauses;
mod pilots;
mod plug_in;
mod properties;
mod queue;
mod recovery;
mod router;
mod session;
mod smoothness;
mod streams;
mod takeover;
mod thin_links;
mod trail;
mod udp;
mod without_code;

/// The value that this share of `values` doesn't exceed.
fn quantile(values: &mut [f64], share: f64) -> f64 {
    let index = ((values.len() - 1) as f64 * share).ceil() as usize;
    *values.select_nth_unstable_by(index, f64::total_cmp).1
}

/// The variable `HISTORIES` replaces the usual number of random histories, for a quick run or a longer search.
fn history_count(usual: u64) -> u64 {
    std::env::var("HISTORIES").map_or(usual, |count| count.parse().expect("HISTORIES is a number"))
}

/// Checks a statistic over all of a test's histories. The few of a quick run are too small a sample for one.
#[track_caller]
fn assert_overall(holds: bool, complaint: &str) {
    assert!(holds || history_count(u64::MAX) < 100, "{complaint}");
}

/// `run` for each seed, on every core. The variable `FIRST_HISTORY` replaces the first, to play a failed one again.
fn for_seeds<T: Send>(seeds: u64, run: impl Fn(u64) -> T + Sync) -> Vec<T> {
    let threads = std::thread::available_parallelism().map_or(1, |count| count.get());
    let start =
        std::env::var("FIRST_HISTORY").map_or(0, |seed| seed.parse().expect("FIRST_HISTORY is a number"));
    let share =
        |first: usize| (start + first as u64..start + seeds).step_by(threads).map(&run).collect::<Vec<_>>();
    std::thread::scope(|scope| {
        let workers: Vec<_> = (0..threads).map(|first| scope.spawn(move || share(first))).collect();
        workers.into_iter().flat_map(|worker| worker.join().expect("a seed failed")).collect()
    })
}

//! Matches: one authority runs a game's rules, and players send it commands and show its views.
//!
//! Rules are script, so these machines run on the game's main thread, outside the client's lock. [`Matches`] is all
//! that one game needs. It reaches the others through [`STREAM`]. A [`worker`] runs matches for a server, whose side
//! is in `deltaplan-dispatch`.

pub mod authority;
mod datagrams;
mod failover;
mod fault_search;
mod input;
pub mod journal;
mod leader;
mod outbox;
pub mod packet;
mod player;
mod prediction;
pub mod reason;
pub mod rules;
pub mod search;
mod seen;
mod session;
mod simulation;
pub mod value;
pub mod worker;
mod worst_case;

pub use authority::attendance::presence_name;
pub use fault_search::{FoundFault, find_fault};
pub use journal::check::Difference;
pub use journal::playback::Playback;
pub use journal::replay::{ReplayError, ReplayFrame, Verified, replay_of, verify_replay};
pub use packet::STREAM;
pub use player::report::{AuthorityLocation, Report, Shown};
pub use reason::Reason;
pub use rules::{Effect, Info, Library, Moment, Parameter, Return, Rulebook, Rules, Seed, Setup, Signature};
pub use session::Matches;
pub use simulation::{Lineup, Simulation, Step};

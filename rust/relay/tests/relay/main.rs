//! The relay on a virtual clock, with its peers played by the tests.

mod access;
mod backlog;
mod channel;
mod encodings;
mod extensions;
mod history;
mod invariants;
mod limits;
mod restart;
mod rig;
mod rules;
mod shares;
mod slow_readers;
mod timers;

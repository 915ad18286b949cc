//! The database's thread on real databases. Whole matches are played in `tests/suite/workers`.

mod faults;
mod jobs;
mod players;
mod server;

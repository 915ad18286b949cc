//! The match layer, with rules written in Rust.

mod bank;
mod cheats;
mod histories;
mod play;
mod recovery;
mod replays;
mod table;

//! The match layer, with rules written in Rust.

mod action;
mod backend;
mod bank;
mod cheats;
mod database;
mod hiding;
mod histories;
mod long;
mod play;
mod queue;
mod recovery;
mod replays;
mod runners;
mod seating;
mod splits;
mod table;
mod workers;

//! Endpoints on a simulated network, with a virtual clock.

mod figures;
mod lane;
mod network;
mod peers;
mod router;
mod scripts;
mod turn;
mod turn_server;

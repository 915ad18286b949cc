//! Matches on workers: the code that drives the dispatcher. It runs only if the server has a worker secret.

mod calls;
mod metrics;
mod readers;
mod replay;
mod routes;
mod sanctions;
mod service;
mod worker_link;

pub use calls::Calls;
pub use routes::MatchRoutes;
pub use sanctions::follow as follow_sanctions;
pub use service::{Service, Settings};

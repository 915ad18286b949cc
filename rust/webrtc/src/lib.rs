//! ICE, DTLS, STUN and TURN for UDP paths, as a state machine.
//!
//! An [`Endpoint`] carries out the path commands of `deltaplan_link` on one UDP socket. Between native ends a packet is
//! one DTLS record, because SCTP's congestion control stalls even unreliable messages. Only a browser gets SCTP.

mod clock;
mod context;
mod description;
mod dtls;
mod endpoint;
mod fuzz;
mod gather;
mod ice;
mod login;
mod path;
mod routes;
mod sctp;
mod socket;
mod stun;
mod stun_server;
mod turn;

pub use endpoint::Endpoint;
#[doc(hidden)]
pub use fuzz::fuzz;
pub use login::turn_login;
pub use socket::Datagram;

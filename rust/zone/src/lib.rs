//! A game's end of a zone, the [`client`], as a state machine. The modules beside it hold what the client and
//! `deltaplan-relay` must agree on, and import neither.

pub mod access;
pub mod address;
pub mod channel;
pub mod client;
pub mod invitation;
mod invitation_text;
pub mod lan;
mod link;
pub mod login;
pub mod play;
pub mod probe;
pub mod reach;
pub mod seat_token;
mod settings;
pub mod stored;
pub mod table;
pub mod trail;
pub mod user_input;

pub use channel::EVENT_STREAM;
pub use link::EMBEDDED_SERVER;
pub use table::{Key, LobbySettings, Table};

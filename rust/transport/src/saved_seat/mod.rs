//! The secret of a seat, kept so that a game which is restarted or reloaded gets that seat back.

#[cfg(not(feature = "web"))]
mod file;
mod record;
#[cfg(feature = "web")]
mod tab;

#[cfg(not(feature = "web"))]
pub use file::SavedSeat;
#[cfg(feature = "web")]
pub use tab::SavedSeat;

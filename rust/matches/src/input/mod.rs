//! The way of an input from a game's clock to the authority's ticks.

mod buffer;
mod latch;
mod sender;

pub(crate) use buffer::InputBuffer;
pub(crate) use sender::InputSender;

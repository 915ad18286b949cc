//! Messages as binary frames, in protobuf's own encoding.

mod batch;
mod envelope;
mod layout;
mod pack;
mod skim;
mod unpack;

pub use batch::Batch;
pub(crate) use envelope::write;
pub use envelope::{read, read_sequence, write_sequence};
pub use pack::PackedState;
pub use skim::state_times;

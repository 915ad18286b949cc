//! Messages as binary frames, in protobuf's own encoding.

mod batch;
mod envelope;
mod layout;
mod pack;
mod unpack;

pub use batch::Batch;
pub use envelope::read;
pub(crate) use envelope::write;
pub use pack::PackedState;

//! What one WebSocket message holds.

use bytes::Bytes;

use crate::json::Text;

/// A frame to write. Clones share the bytes.
#[derive(Clone, Debug, PartialEq)]
pub enum Frame {
    Text(Text),
    Binary(Bytes),
}

/// A frame to read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FrameRef<'a> {
    Text(&'a str),
    Binary(&'a [u8]),
}

impl Frame {
    pub fn as_ref(&self) -> FrameRef<'_> {
        match self {
            Self::Text(text) => FrameRef::Text(text.as_str()),
            Self::Binary(bytes) => FrameRef::Binary(bytes),
        }
    }

    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Text(text) => text.as_bytes(),
            Self::Binary(bytes) => bytes,
        }
    }

    /// The size in bytes.
    pub fn size(&self) -> usize {
        self.bytes().len()
    }
}

impl FrameRef<'_> {
    /// The size in bytes.
    pub fn size(self) -> usize {
        match self {
            Self::Text(text) => text.len(),
            Self::Binary(bytes) => bytes.len(),
        }
    }
}

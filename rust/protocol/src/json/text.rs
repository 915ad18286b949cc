use std::fmt;

use bytes::Bytes;

/// An encoded frame. Clones share the bytes, so one serves a whole zone.
#[derive(Clone, PartialEq)]
pub struct Text(Bytes);

impl Text {
    pub(super) fn from_json(json: Vec<u8>) -> Self {
        Self(json.into())
    }

    pub fn as_str(&self) -> &str {
        str::from_utf8(&self.0).expect("a Text is made from UTF-8")
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    /// The size in bytes.
    pub fn size(&self) -> usize {
        self.0.len()
    }
}

impl From<String> for Text {
    fn from(text: String) -> Self {
        Self(text.into())
    }
}

impl From<Text> for Bytes {
    fn from(text: Text) -> Self {
        text.0
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.as_str())
    }
}

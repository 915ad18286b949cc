//! A large frame in pieces, so that it can't hold up a thin link.

use crate::error::{FieldError, FrameError};
use crate::frame::Frame;
use crate::limits::MAX_READ_BYTES;
use crate::v1::AddonFragment;

/// At most `size` bytes of `frame`, from `offset` on.
pub fn cut(frame: &Frame, offset: usize, size: usize) -> AddonFragment {
    let total = frame.size();
    AddonFragment {
        offset: offset as u32,
        total: total as u32,
        is_binary: matches!(frame, Frame::Binary(_)),
        data: frame.bytes()[offset..total.min(offset + size)].to_vec(),
    }
}

/// The one unfinished frame of a connection. It holds at most [`MAX_READ_BYTES`].
#[derive(Default)]
pub struct Reassembly(Vec<u8>);

impl Reassembly {
    /// Returns the frame that this piece completes.
    pub fn push(&mut self, fragment: &AddonFragment) -> Result<Option<Frame>, FrameError> {
        let mut bytes = std::mem::take(&mut self.0);
        if fragment.offset == 0 {
            bytes.clear();
        }
        let total = fragment.total as usize;
        let refuse = |problem: &str| FieldError::new(problem).inside("addonFragment").into();
        if fragment.offset as usize != bytes.len() {
            return Err(refuse("doesn't follow the last piece"));
        } else if total > MAX_READ_BYTES {
            return Err(FrameError::TooLarge(total));
        } else if bytes.len() + fragment.data.len() > total {
            return Err(refuse("goes past the end of its frame"));
        }
        bytes.extend_from_slice(&fragment.data);
        if bytes.len() < total {
            self.0 = bytes;
            Ok(None)
        } else if fragment.is_binary {
            Ok(Some(Frame::Binary(bytes.into())))
        } else {
            let text = String::from_utf8(bytes).map_err(|_| refuse("ends a text that isn't UTF-8"))?;
            Ok(Some(Frame::Text(text.into())))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_make_their_frame_even_if_they_part_a_letter_or_follow_an_abandoned_frame() {
        let (frame, mut reassembly) = (Frame::Text("Коля".to_owned().into()), Reassembly::default());
        let mut push = |offset| reassembly.push(&cut(&frame, offset, 3)).unwrap();
        assert_eq!([0, 3, 0, 3, 6].map(&mut push), [None, None, None, None, Some(frame.clone())]);
    }

    #[test]
    fn a_piece_that_does_not_fit_is_refused_by_name() {
        for (offset, total, data, problem) in [
            (2, 4, vec![0], "doesn't follow"),
            (0, 70_000, vec![0], "takes 70000 bytes"),
            (0, 1, vec![0, 0], "past the end"),
            (0, 1, vec![0xff], "isn't UTF-8"),
        ] {
            let fragment = AddonFragment { offset, total, is_binary: false, data };
            let error = Reassembly::default().push(&fragment).unwrap_err().to_string();
            assert!(error.contains(problem), "{error}");
        }
    }
}

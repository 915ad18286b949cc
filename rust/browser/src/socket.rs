//! A WebSocket.

use deltaplan_protocol::{FrameRef, close};

use crate::bridge::{Handle, Kind, Operation, text};

/// A browser reports these for a close frame without a code, and for a connection that has ended without one.
const NO_CODE: u16 = 1005;
const NO_CLOSE_FRAME: u16 = 1006;

pub enum SocketEvent<'a> {
    Opened,
    Frame(FrameRef<'a>),
    /// The server has sent a close frame, perhaps with a code.
    Closed(Option<u16>),
    /// It has failed to open, or has broken. A browser gives a cause only for what it forbids.
    Failed(Option<String>),
}

/// Dropping it closes it, after what has been sent.
pub struct Socket(Handle);

impl Socket {
    pub fn open(url: &str, listener: impl Fn(SocketEvent) + 'static) -> Self {
        let handle = Handle::new(move |kind, code, data| match (kind, code as u16) {
            (Kind::Opened, _) => listener(SocketEvent::Opened),
            (Kind::Text, _) => listener(SocketEvent::Frame(FrameRef::Text(&text(&data)))),
            (Kind::Binary, _) => listener(SocketEvent::Frame(FrameRef::Binary(&data))),
            (Kind::Closed, NO_CLOSE_FRAME) => listener(SocketEvent::Failed(None)),
            (Kind::Closed, code) => listener(SocketEvent::Closed(Some(code).filter(|code| *code != NO_CODE))),
            _ => listener(SocketEvent::Failed(Some(text(&data)))),
        });
        handle.call(Operation::OpenSocket, 0, url.as_bytes());
        Self(handle)
    }

    /// Returns the bytes that the browser has yet to write.
    pub fn send(&self, frame: FrameRef) -> usize {
        let waiting = match frame {
            FrameRef::Text(text) => self.0.call(Operation::SendText, 0, text.as_bytes()),
            FrameRef::Binary(bytes) => self.0.call(Operation::SendBinary, 0, bytes),
        };
        waiting as usize
    }

    /// The same figure without sending anything.
    pub fn waiting_bytes(&self) -> usize {
        self.send(FrameRef::Text(""))
    }

    /// A page may give only the normal code and those of applications.
    pub fn close(mut self, code: u16) {
        self.0.close_code = if (3000..5000).contains(&code) { code } else { close::NORMAL };
    }
}

//! The one function by which we call `page.js`, and the one by which it calls us.

#![allow(unsafe_code, reason = "this file calls JavaScript through emscripten")]

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::ffi::{CString, c_char, c_int};
use std::rc::Rc;

/// In the order of `operations` in `page.js`.
#[derive(Clone, Copy)]
pub enum Operation {
    Take,
    Close,
    Stop,
    OpenSocket,
    SendText,
    SendBinary,
    OpenChannel,
    Answer,
    SendPacket,
    SetTimer,
    WatchPage,
    IsHidden,
    Location,
    DropFragment,
    Load,
    Store,
}

/// What `page.js` reports, in the order of its constants.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Opened,
    Text,
    Binary,
    Closed,
    Failed,
    Timeout,
    Visibility,
    Fragment,
    Copied,
}

type Call = unsafe extern "C" fn(operation: u32, id: u32, number: u32, data: *const u8, len: usize) -> u32;
type Listener = Rc<dyn Fn(Kind, u32, Vec<u8>)>;

unsafe extern "C" {
    fn emscripten_run_script_int(script: *const c_char) -> c_int;
}

thread_local! {
    static CALL: Call = install();
    static LISTENERS: RefCell<HashMap<u32, Listener>> = RefCell::default();
    static LAST_ID: Cell<u32> = const { Cell::new(0) };
}

/// One object of the browser's. Dropping it closes that object, and no event follows.
pub struct Handle {
    id: u32,
    pub close_code: u16,
}

impl Handle {
    /// The listener gets each event's kind, number and data.
    pub fn new(listener: impl Fn(Kind, u32, Vec<u8>) + 'static) -> Self {
        let id = LAST_ID.get().wrapping_add(1);
        LAST_ID.set(id);
        LISTENERS.with_borrow_mut(|listeners| listeners.insert(id, Rc::new(listener)));
        Self { id, close_code: 0 }
    }

    pub fn call(&self, operation: Operation, number: u32, data: &[u8]) -> u32 {
        call(operation, self.id, number, data)
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.call(Operation::Close, self.close_code.into(), &[]);
        let _ = LISTENERS.try_with(|listeners| listeners.borrow_mut().remove(&self.id));
    }
}

pub fn call(operation: Operation, id: u32, number: u32, data: &[u8]) -> u32 {
    assert!(!matches!(operation, Operation::Take), "it writes to the data");
    // SAFETY: every other operation only reads these bytes, before it returns.
    CALL.with(|call| unsafe { call(operation as u32, id, number, data.as_ptr(), data.len()) })
}

/// Runs an operation that leaves a text for us.
pub fn ask(operation: Operation, data: &[u8]) -> String {
    text(&take(call(operation, 0, 0, data) as usize))
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// Fetches the bytes that `page.js` has left for us.
fn take(len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    if len > 0 {
        // SAFETY: the operation writes at most `len` bytes.
        CALL.with(|call| unsafe { call(Operation::Take as u32, 0, 0, bytes.as_mut_ptr(), len) });
    }
    bytes
}

/// A side module has no JavaScript of its own, so ours is evaluated in the engine's. Under WebAssembly a function's
/// address is its index in a table that both share.
fn install() -> Call {
    let script = format!("{}({})", include_str!("page.js").trim_end(), receive as *const () as usize);
    let script = CString::new(script).expect("the script has no zero byte");
    // SAFETY: the script gives the index of a function with this signature.
    unsafe { std::mem::transmute::<usize, Call>(emscripten_run_script_int(script.as_ptr()) as usize) }
}

extern "C" fn receive(id: u32, kind: u32, number: u32, len: usize) {
    use Kind::*;
    let kind = [Opened, Text, Binary, Closed, Failed, Timeout, Visibility, Fragment, Copied][kind as usize];
    // The listener may drop its own handle.
    if let Some(listener) = LISTENERS.with_borrow(|listeners| listeners.get(&id).cloned()) {
        listener(kind, number, take(len));
    }
}

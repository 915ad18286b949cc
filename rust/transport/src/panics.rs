//! Keeps a panic in a state machine from costing more than that machine.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;

use deltaplan_protocol::FrameRef;

use crate::lock;

/// State behind a lock that can be made sound again after a panic.
pub(crate) trait Recover {
    fn recover(&mut self, cause: &str);
}

/// Runs `action` under the lock. If it panics, the state recovers before anyone else can see it.
pub(crate) fn contain<S: Recover, T>(
    mutex: &Mutex<S>,
    action: impl FnOnce(&mut S) -> T,
) -> std::thread::Result<T> {
    let state = &mut *lock(mutex);
    catch_unwind(AssertUnwindSafe(|| action(state))).inspect_err(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        state.recover(text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("a panic"));
    })
}

/// Lets the tests of a debug build cause a panic: it comes with each frame that holds the variable's text.
pub(crate) fn inject(variable: &str, frame: FrameRef) {
    if cfg!(debug_assertions)
        && let FrameRef::Text(text) = frame
        && text.contains("panic")
        && std::env::var(variable).is_ok_and(|trigger| text.contains(&trigger))
    {
        panic!("{variable} has injected a panic");
    }
}

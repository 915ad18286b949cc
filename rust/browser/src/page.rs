//! The page itself: its address, whether it is seen, and what its tab remembers.

use serde_json::json;

use crate::bridge::{self, Handle, Kind, Operation};

#[derive(Clone, Copy, PartialEq)]
pub enum PageEvent {
    Visibility {
        is_hidden: bool,
    },
    /// The address has another fragment.
    Fragment,
    /// This tab is a duplicate, so what [`load`] has given so far is another tab's. It comes before any socket opens.
    Copied,
}

/// Events come for as long as it exists.
pub struct Watch(#[expect(dead_code, reason = "dropping it ends the watch")] Handle);

pub fn watch(listener: impl Fn(PageEvent) + 'static) -> Watch {
    let handle = Handle::new(move |kind, number, _| {
        listener(match kind {
            Kind::Visibility => PageEvent::Visibility { is_hidden: number != 0 },
            Kind::Fragment => PageEvent::Fragment,
            _ => PageEvent::Copied,
        })
    });
    handle.call(Operation::WatchPage, 0, &[]);
    Watch(handle)
}

pub fn is_hidden() -> bool {
    bridge::call(Operation::IsHidden, 0, 0, &[]) != 0
}

/// The page's URL.
pub fn location() -> String {
    bridge::ask(Operation::Location, &[])
}

/// Removes the fragment from the address bar and from this entry of the tab's history.
pub fn drop_fragment() {
    bridge::call(Operation::DropFragment, 0, 0, &[]);
}

/// What this tab has stored under the key, also before a reload. Empty if nothing.
pub fn load(key: &str) -> String {
    bridge::ask(Operation::Load, key.as_bytes())
}

/// An empty value removes the key. Returns false if the browser denies the page its storage.
pub fn store(key: &str, value: &str) -> bool {
    bridge::call(Operation::Store, 0, 0, json!([key, value]).to_string().as_bytes()) != 0
}

/// Closes every object for good, so that no event reaches an engine that has quit.
pub fn stop() {
    bridge::call(Operation::Stop, 0, 0, &[]);
}

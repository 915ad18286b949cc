//! Without the feature `web`, the game runs in no page.

#[derive(Clone, Copy, PartialEq)]
pub enum PageEvent {
    Fragment,
}

pub struct Watch;

pub fn watch(_: impl Fn(PageEvent)) -> Watch {
    Watch
}

pub fn location() -> String {
    String::new()
}

pub fn drop_fragment() {}

pub fn load(_: &str) -> String {
    String::new()
}

pub fn store(_: &str, _: &str) -> bool {
    false
}

pub fn stop() {}

//! A headless Chromium on a machine of a test, driven over the DevTools protocol.

mod chromium;
mod console;
mod tab;

pub use chromium::{MISSING, VARIABLE, is_installed};
pub use tab::{Browser, Tab};

//! The two kinds of web export.

/// A preset's Thread Support. Each kind has a template and a library of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Threads {
    Off,
    On,
}

impl Threads {
    pub const BOTH: [Self; 2] = [Self::Off, Self::On];

    /// Where the library lies in the addon's `bin/`.
    pub fn library(self) -> &'static str {
        match self {
            Self::Off => "web/deltaplan_net.wasm",
            Self::On => "web/deltaplan_net.threads.wasm",
        }
    }
}

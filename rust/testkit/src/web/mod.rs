//! Web exports: their templates, the export itself, and a server for its files.

mod emscripten;
mod export;
mod files;
mod from_source;
mod template;
mod threads;

pub use emscripten::{EMSCRIPTEN_ADVICE, emscripten_path};
pub use export::{export, export_with};
pub use files::{Isolation, serve};
pub use template::template;
pub use threads::Threads;

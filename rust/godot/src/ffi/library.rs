//! The library's entry point, and its place in the process's memory.

use godot::init::InitStage;
use godot::prelude::*;

use super::peer_class;

pub struct Library;

/// The crate's root implements this for [`Library`].
pub trait Lifecycle {
    /// The engine is quitting and runs no more scripts. The library's classes still exist.
    fn stop();
}

#[gdextension]
unsafe impl ExtensionLibrary for Library {
    fn on_stage_init(stage: InitStage) {
        if stage == InitStage::Scene {
            peer_class::register();
        }
    }

    fn on_stage_deinit(stage: InitStage) {
        if stage == InitStage::Scene {
            Self::stop();
            peer_class::unregister();
            stay_loaded();
        }
    }
}

/// Keeps the library's code in memory. A name lookup can't be cancelled and may still return into that code. Freeing
/// one of our Callables, which the game may hold, runs it too.
#[cfg(all(unix, not(target_family = "wasm")))]
fn stay_loaded() {
    // SAFETY: `dladdr` fills in the zeroed record, whose name is this library's and lasts as long as it does.
    unsafe {
        let mut library: libc::Dl_info = std::mem::zeroed();
        if libc::dladdr(stay_loaded as *const _, &raw mut library) != 0 {
            libc::dlopen(library.dli_fname, libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE);
        }
    }
}

/// Emscripten never unloads a library.
#[cfg(target_family = "wasm")]
fn stay_loaded() {}

#[cfg(windows)]
fn stay_loaded() {
    use windows_sys::Win32::System::LibraryLoader as loader;
    let flags = loader::GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | loader::GET_MODULE_HANDLE_EX_FLAG_PIN;
    // SAFETY: with the first flag, the name is read as an address inside the module.
    unsafe { loader::GetModuleHandleExW(flags, stay_loaded as *const _, &mut std::ptr::null_mut()) };
}

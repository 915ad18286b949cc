//! The end of the library, which Godot unloads as it quits.

use std::time::Duration;

use deltaplan_transport::threads;

/// How long quitting waits for peers to hear the last messages.
const FAREWELL: Duration = Duration::from_millis(200);

/// A name lookup can't be cancelled, and would crash the game if it returned into unloaded code.
pub fn prepare() {
    if !threads::wind_down(FAREWELL) {
        stay_loaded();
    }
}

#[cfg(unix)]
fn stay_loaded() {
    // SAFETY: `dladdr` fills in the zeroed record, whose name is this library's and lasts as long as it does.
    unsafe {
        let mut library: libc::Dl_info = std::mem::zeroed();
        if libc::dladdr(stay_loaded as *const _, &raw mut library) != 0 {
            libc::dlopen(library.dli_fname, libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE);
        }
    }
}

#[cfg(windows)]
fn stay_loaded() {
    use windows_sys::Win32::System::LibraryLoader as loader;
    let flags = loader::GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | loader::GET_MODULE_HANDLE_EX_FLAG_PIN;
    // SAFETY: with the first flag, the name is read as an address inside the module.
    unsafe { loader::GetModuleHandleExW(flags, stay_loaded as *const _, &mut std::ptr::null_mut()) };
}

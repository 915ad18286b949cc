//! The end of the library, which Godot unloads as it quits.

use std::time::Duration;

use deltaplan_transport::threads;
use godot::classes::Engine;
use godot::prelude::*;

/// How long quitting waits for peers to hear the last messages.
const FAREWELL: Duration = Duration::from_millis(200);

/// Runs `action` after the scene tree has been freed, while scripts still work. It does so once for each `name`.
///
/// A lambda that is freed after the script language corrupts the heap, and the extension is told of the end only then.
/// The main loop goes earlier, and takes its metadata along.
pub fn at_main_loop_end(name: &'static str, action: fn()) {
    struct OnDrop(fn());
    impl Drop for OnDrop {
        fn drop(&mut self) {
            self.0();
        }
    }
    if let Some(mut main_loop) = Engine::singleton().get_main_loop().filter(|it| !it.has_meta(name)) {
        let on_drop = OnDrop(action);
        let holder = Callable::from_fn(name, move |_| {
            let _held = &on_drop;
        });
        main_loop.set_meta(name, &holder.to_variant());
    }
}

/// The library's code stays in memory. A name lookup can't be cancelled and may still return into it, and freeing a
/// Callable of ours that the game holds runs it too.
pub fn prepare() {
    threads::wind_down(FAREWELL);
    stay_loaded();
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

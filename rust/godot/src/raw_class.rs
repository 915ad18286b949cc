//! Registers a class through GDExtension's own interface, where gdext can't.

use godot::prelude::*;
use godot::sys::{self, interface_fn};

/// What the engine calls for a class's objects.
pub struct Callbacks {
    pub free: sys::GDExtensionClassFreeInstance,
    pub find_method: sys::GDExtensionClassGetVirtualCallData2,
    pub call_method: sys::GDExtensionClassCallVirtualWithData,
}

/// Scripts can't see the class, or make one of it.
///
/// # Safety
/// The callbacks must be sound for every instance that an object of this class is given.
pub unsafe fn register(class: &StringName, base: &StringName, callbacks: Callbacks) {
    // SAFETY: each field of the struct is a flag, or a pointer that may be null. The engine copies it and both names.
    unsafe {
        let info = sys::GDExtensionClassCreationInfo4 {
            is_abstract: 1,
            free_instance_func: callbacks.free,
            get_virtual_call_data_func: callbacks.find_method,
            call_virtual_with_data_func: callbacks.call_method,
            ..std::mem::zeroed()
        };
        let register = interface_fn!(classdb_register_extension_class4);
        register(sys::get_library(), class.string_sys(), base.string_sys(), &info);
    }
}

//! Works on a Variant in place. A match's whole view and each sent state are read ten times a second, and gdext would
//! count references, check types and look up a method for each of their items.

use std::marker::PhantomData;
use std::sync::OnceLock;
use std::{ptr, slice};

use deltaplan_protocol::value::{Kind, Layout};
use godot::prelude::*;
use godot::sys::{self, GodotFfi};

type Method = unsafe extern "C" fn(
    sys::GDExtensionTypePtr,
    *const sys::GDExtensionConstTypePtr,
    sys::GDExtensionTypePtr,
    i32,
);
type Getter = unsafe extern "C" fn(sys::GDExtensionVariantPtr) -> *mut std::ffi::c_void;

/// The hashes that the engine's API gives to a method with no arguments, by its signature.
const RETURNS_INT: i64 = 3_173_160_232;
const CHANGES_ITSELF: i64 = 3_218_959_716;
const RETURNS_ARRAY: i64 = 4_144_163_970;

/// The engine's functions.
pub(super) struct Inspector {
    type_of: unsafe extern "C" fn(sys::GDExtensionConstVariantPtr) -> sys::GDExtensionVariantType,
    char_at: unsafe extern "C" fn(sys::GDExtensionConstStringPtr, i64) -> *const u32,
    item_at: unsafe extern "C" fn(sys::GDExtensionConstTypePtr, i64) -> sys::GDExtensionVariantPtr,
    /// By type.
    getters: Vec<Option<(Kind, Getter)>>,
    size: Method,
    entry_count: Method,
    element_type: Method,
    key_type: Method,
    value_type: Method,
    keys: Method,
    values: Method,
    freeze_array: Method,
    freeze_dictionary: Method,
}

/// A String, an Array or a Dictionary, which is one pointer to what all references to it share.
#[derive(Clone, Copy)]
pub(super) struct Handle<'a>(usize, PhantomData<&'a Variant>);

pub(super) enum Content<'a> {
    Nil,
    Bool(bool),
    Int(i64),
    Float(f64),
    String(Handle<'a>),
    /// Equal names have one address for as long as any of them exists.
    StringName(usize),
    Fixed(Kind, &'a [u8]),
    Array(Handle<'a>),
    Dictionary(Handle<'a>),
    /// A packed array or a NodePath, with the address that references to it share.
    Other(Kind, usize),
    Unsupported,
}

impl Handle<'_> {
    pub fn address(self) -> usize {
        self.0
    }
}

impl Inspector {
    pub fn get() -> &'static Self {
        static INSPECTOR: OnceLock<Inspector> = OnceLock::new();
        // SAFETY: the engine runs, and these are lookups by a type that exists.
        INSPECTOR.get_or_init(|| unsafe {
            let method = |kind: Kind, name: &str, hash| {
                sys::interface_fn!(variant_get_ptr_builtin_method)(
                    kind as _,
                    StringName::from(name).string_sys(),
                    hash,
                )
                .expect("the engine keeps its methods")
            };
            let getter = |number| {
                let kind = Kind::from_number(number).filter(|kind| *kind != Kind::Nil)?;
                Some((kind, sys::interface_fn!(variant_get_ptr_internal_getter)(kind as _)?))
            };
            Self {
                type_of: sys::interface_fn!(variant_get_type),
                char_at: sys::interface_fn!(string_operator_index_const),
                item_at: sys::interface_fn!(array_operator_index_const),
                getters: (0..=Kind::PackedVector4Array as u8).map(getter).collect(),
                size: method(Kind::Array, "size", RETURNS_INT),
                entry_count: method(Kind::Dictionary, "size", RETURNS_INT),
                element_type: method(Kind::Array, "get_typed_builtin", RETURNS_INT),
                key_type: method(Kind::Dictionary, "get_typed_key_builtin", RETURNS_INT),
                value_type: method(Kind::Dictionary, "get_typed_value_builtin", RETURNS_INT),
                keys: method(Kind::Dictionary, "keys", RETURNS_ARRAY),
                values: method(Kind::Dictionary, "values", RETURNS_ARRAY),
                freeze_array: method(Kind::Array, "make_read_only", CHANGES_ITSELF),
                freeze_dictionary: method(Kind::Dictionary, "make_read_only", CHANGES_ITSELF),
            }
        })
    }

    #[inline(always)]
    pub fn content<'a>(&self, value: &'a Variant) -> Content<'a> {
        // SAFETY: a getter gives the address of the Variant's own value, which has the type that was asked for.
        unsafe {
            let number = (self.type_of)(value.var_sys()) as usize;
            let Some(&Some((kind, getter))) = self.getters.get(number) else {
                return if number == Kind::Nil as usize { Content::Nil } else { Content::Unsupported };
            };
            let inner = getter(value.var_sys().cast_mut());
            match (kind, kind.layout()) {
                (Kind::Bool, _) => Content::Bool(*inner.cast::<u8>() != 0),
                (Kind::Int, _) => Content::Int(*inner.cast()),
                (Kind::Float, _) => Content::Float(*inner.cast()),
                (Kind::String, _) => Content::String(Handle(*inner.cast(), PhantomData)),
                (Kind::StringName, _) => Content::StringName(*inner.cast()),
                (Kind::Array, _) => Content::Array(Handle(*inner.cast(), PhantomData)),
                (Kind::Dictionary, _) => Content::Dictionary(Handle(*inner.cast(), PhantomData)),
                (_, Layout::Fixed(size)) => Content::Fixed(kind, slice::from_raw_parts(inner.cast(), size)),
                _ => Content::Other(kind, inner.addr()),
            }
        }
    }

    pub fn code_points<'a>(&self, string: Handle<'a>) -> &'a [u32] {
        // SAFETY: a String's code points end with a zero, and an empty one has none.
        unsafe {
            match (self.char_at)(ptr::from_ref(&string.0).cast(), 0) {
                first if first.is_null() => &[],
                first => slice::from_raw_parts(first, (0..).take_while(|at| *first.add(*at) != 0).count()),
            }
        }
    }

    /// `None` for a type that can't be stored.
    pub fn element_kind(&self, array: Handle) -> Option<Kind> {
        Kind::from_number(number(self.element_type, array) as u8)
    }

    pub fn entry_kinds(&self, dictionary: Handle) -> Option<(Kind, Kind)> {
        let kind = |method| Kind::from_number(number(method, dictionary) as u8);
        kind(self.key_type).zip(kind(self.value_type))
    }

    pub fn len(&self, array: Handle) -> usize {
        number(self.size, array) as usize
    }

    pub fn entry_count(&self, dictionary: Handle) -> usize {
        number(self.entry_count, dictionary) as usize
    }

    /// `dictionary[key]`, or null if there is no such entry.
    pub fn entry(&self, dictionary: &Variant, key: &Variant) -> Variant {
        let mut value = Variant::nil();
        // SAFETY: the value is made in the place of a null, which needs no destructor. The engine checks the types.
        unsafe {
            let place = value.var_sys_mut().cast();
            sys::interface_fn!(variant_get_keyed)(dictionary.var_sys(), key.var_sys(), place, &mut 0);
        }
        value
    }

    /// # Safety
    ///
    /// The index must be below the length, and no script may run while the item is in use. A read-only Array may
    /// give each item in the same place, so the last one must be out of use, except for a handle.
    pub unsafe fn item<'a>(&self, array: Handle<'a>, index: usize) -> &'a Variant {
        // SAFETY: the caller's promise.
        unsafe { &*(self.item_at)(ptr::from_ref(&array.0).cast(), index as i64).cast() }
    }

    /// A shallow copy, which is writable.
    pub fn duplicate(&self, container: &Variant) -> Variant {
        let mut copy = Variant::nil();
        // SAFETY: the copy is made in the place of a null, which needs no destructor.
        unsafe { sys::interface_fn!(variant_duplicate)(container.var_sys(), copy.var_sys_mut().cast(), 0) };
        copy
    }

    /// `container[key] = value`, which does nothing if a script's would fail.
    pub fn set(&self, container: &mut Variant, key: &Variant, value: &Variant) {
        // SAFETY: all are living Variants, and the engine checks their types.
        unsafe {
            sys::interface_fn!(variant_set)(container.var_sys_mut(), key.var_sys(), value.var_sys(), &mut 0)
        };
    }

    pub fn make_read_only(&self, container: &Variant) {
        let (method, mut handle) = match self.content(container) {
            Content::Array(array) => (self.freeze_array, array),
            Content::Dictionary(dictionary) => (self.freeze_dictionary, dictionary),
            _ => return,
        };
        // SAFETY: the method is of the handle's type, and changes only what the handle points at.
        unsafe { method(ptr::from_mut(&mut handle.0).cast(), ptr::null(), ptr::null_mut(), 0) };
    }

    /// A Dictionary's keys and values, which it leaves in `room`.
    pub fn entries<'a>(&self, dictionary: Handle, room: &'a mut [VarArray; 2]) -> [&'a [Variant]; 2] {
        let [keys, values] = room;
        // SAFETY: each method assigns a new, writable Array to ours, and such an Array's items lie in one row.
        [(self.keys, keys), (self.values, values)].map(|(method, array)| unsafe {
            method(ptr::from_ref(&dictionary.0).cast_mut().cast(), ptr::null(), array.sys_mut(), 0);
            match self.len(Handle(*array.sys().cast(), PhantomData)) {
                0 => &[][..],
                len => slice::from_raw_parts((self.item_at)(array.sys(), 0).cast(), len),
            }
        })
    }
}

fn number(method: Method, container: Handle) -> i64 {
    let mut number = 0_i64;
    // SAFETY: each caller passes a method of the handle's type that takes nothing, changes nothing and returns an int.
    unsafe {
        method(
            ptr::from_ref(&container.0).cast_mut().cast(),
            ptr::null(),
            ptr::from_mut(&mut number).cast(),
            0,
        )
    };
    number
}

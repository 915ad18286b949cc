//! Works on a Variant in place. A match's whole view and each sent state are read ten times a second. For each of their
//! items, gdext would count references, check types and look up a method.

use std::marker::PhantomData;
use std::sync::OnceLock;
use std::{ptr, slice};

use deltaplan_protocol::value::{Kind, Layout};
use godot::meta::conv::ByValue;
use godot::meta::shape::GodotShape;
use godot::meta::{GodotImmutable, error::ConvertError};
use godot::prelude::*;
use godot::sys::types::{OpaqueArray, OpaqueDictionary, OpaqueString, OpaqueStringName};
use godot::sys::{self, GodotFfi};

use super::layout::{MemoryLayout, Nodes};

type Method = unsafe extern "C" fn(
    sys::GDExtensionTypePtr,
    *const sys::GDExtensionConstTypePtr,
    sys::GDExtensionTypePtr,
    i32,
);
type Getter = unsafe extern "C" fn(sys::GDExtensionVariantPtr) -> *mut std::ffi::c_void;

/// The engine finds a method by its name and by the hash of its signature.
const RETURNS_INT: i64 = 3_173_160_232;
const CHANGES_ITSELF: i64 = 3_218_959_716;
const RETURNS_ARRAY: i64 = 4_144_163_970;

const _: () = {
    assert!(size_of::<OpaqueString>() == size_of::<usize>());
    assert!(size_of::<OpaqueStringName>() == size_of::<usize>());
    assert!(size_of::<OpaqueArray>() == size_of::<usize>());
    assert!(size_of::<OpaqueDictionary>() == size_of::<usize>());
};

/// The engine's functions.
pub struct Inspector {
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
    /// `None` in an engine that keeps its values in another way.
    layout: Option<MemoryLayout>,
}

/// The String, Array or Dictionary inside a Variant. Each is one pointer to the data that all its references share.
pub struct Handle<'a, T>(&'a usize, PhantomData<T>);

/// A Dictionary's keys and values, in order.
pub enum Entries<'a> {
    InPlace(Nodes<'a>),
    Listed(std::iter::Zip<slice::Iter<'a, Variant>, slice::Iter<'a, Variant>>),
}

pub enum Content<'a> {
    Nil,
    Bool(bool),
    Int(i64),
    Float(f64),
    String(Handle<'a, GString>),
    /// Equal names have one address for as long as any of them exists.
    StringName(usize),
    Fixed(Kind, &'a [u8]),
    Array(Handle<'a, AnyArray>),
    Dictionary(Handle<'a, AnyDictionary>),
    /// A packed array or a NodePath, with the address that references to it share.
    Other(Kind, usize),
    Unsupported,
}

impl<T> Handle<'_, T> {
    pub fn address(&self) -> usize {
        *self.0
    }

    fn sys(&self) -> sys::GDExtensionTypePtr {
        ptr::from_ref(self.0).cast_mut().cast()
    }
}

/// A reference to a text. While it lasts, the engine neither changes that text in place nor gives its address to another.
pub enum HeldText {
    String(GString),
    Name(StringName),
}

impl HeldText {
    /// `None` for any other type.
    pub fn new(text: &Variant) -> Option<Self> {
        match Inspector::get().content(text) {
            Content::String(_) => Some(Self::String(text.to())),
            Content::StringName(_) => Some(Self::Name(text.to())),
            _ => None,
        }
    }

    /// Whether that is this very text. An equal one elsewhere in memory is not.
    #[inline(always)]
    pub fn is(&self, content: &Content) -> bool {
        // SAFETY: each of the two types is one pointer.
        let address = |handle: sys::GDExtensionConstTypePtr| unsafe { handle.cast::<usize>().read() };
        match (content, self) {
            (Content::String(other), Self::String(own)) => other.address() == address(own.sys()),
            (Content::StringName(other), Self::Name(own)) => *other == address(own.sys()),
            _ => false,
        }
    }
}

impl<'a> Iterator for Entries<'a> {
    type Item = [&'a Variant; 2];

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        match self {
            Self::InPlace(nodes) => nodes.next(),
            Self::Listed(pairs) => pairs.next().map(Into::into),
        }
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
            let inner = |value: &Variant| {
                let getter = getter(value.get_type().ord() as u8);
                getter.map_or(ptr::null(), |(_, get)| get(value.var_sys().cast_mut()).cast_const().cast())
            };
            Self {
                layout: MemoryLayout::find(inner, new_dictionary(Kind::Int, Kind::Float)),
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
        const BOOL: u32 = Kind::Bool as u32;
        const INT: u32 = Kind::Int as u32;
        const FLOAT: u32 = Kind::Float as u32;
        const STRING: u32 = Kind::String as u32;
        const STRING_NAME: u32 = Kind::StringName as u32;
        const ARRAY: u32 = Kind::Array as u32;
        const DICTIONARY: u32 = Kind::Dictionary as u32;
        // SAFETY: for these types, that is the address of a value of the type.
        unsafe {
            match self.layout.map(|layout| layout.tag_and_value(value)) {
                Some((BOOL, inner)) => Content::Bool(*inner != 0),
                Some((INT, inner)) => Content::Int(*inner.cast()),
                Some((FLOAT, inner)) => Content::Float(*inner.cast()),
                Some((STRING, inner)) => Content::String(Handle(&*inner.cast(), PhantomData)),
                Some((STRING_NAME, inner)) => Content::StringName(*inner.cast()),
                Some((ARRAY, inner)) => Content::Array(Handle(&*inner.cast(), PhantomData)),
                Some((DICTIONARY, inner)) => Content::Dictionary(Handle(&*inner.cast(), PhantomData)),
                _ => self.content_by_api(value),
            }
        }
    }

    fn content_by_api<'a>(&self, value: &'a Variant) -> Content<'a> {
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
                (Kind::String, _) => Content::String(Handle(&*inner.cast(), PhantomData)),
                (Kind::StringName, _) => Content::StringName(*inner.cast()),
                (Kind::Array, _) => Content::Array(Handle(&*inner.cast(), PhantomData)),
                (Kind::Dictionary, _) => Content::Dictionary(Handle(&*inner.cast(), PhantomData)),
                (_, Layout::Fixed(size)) => Content::Fixed(kind, slice::from_raw_parts(inner.cast(), size)),
                _ => Content::Other(kind, inner.addr()),
            }
        }
    }

    pub fn code_points<'a>(&self, string: Handle<'a, GString>) -> &'a [u32] {
        // SAFETY: a String's code points end with a zero, and an empty one has none.
        unsafe {
            match (self.char_at)(string.sys().cast(), 0) {
                first if first.is_null() => &[],
                first => slice::from_raw_parts(first, (0..).take_while(|at| *first.add(*at) != 0).count()),
            }
        }
    }

    /// `None` for a type that can't be stored.
    pub fn element_kind(&self, array: &Handle<AnyArray>) -> Option<Kind> {
        // SAFETY: the method is an Array's.
        Kind::from_number(unsafe { number(self.element_type, array.sys()) } as u8)
    }

    pub fn entry_kinds(&self, dictionary: &Handle<AnyDictionary>) -> Option<(Kind, Kind)> {
        // SAFETY: both methods are a Dictionary's.
        let kind = |method| Kind::from_number(unsafe { number(method, dictionary.sys()) } as u8);
        kind(self.key_type).zip(kind(self.value_type))
    }

    pub fn entry_count(&self, dictionary: &Handle<AnyDictionary>) -> usize {
        // SAFETY: the method is a Dictionary's.
        unsafe { number(self.entry_count, dictionary.sys()) }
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
        let (method, container) = match self.content(container) {
            Content::Array(array) => (self.freeze_array, array.sys()),
            Content::Dictionary(dictionary) => (self.freeze_dictionary, dictionary.sys()),
            _ => return,
        };
        // SAFETY: the method is of the container's type, and changes only the shared data.
        unsafe { method(container, ptr::null(), ptr::null_mut(), 0) };
    }

    pub fn item_count(&self, array: &Handle<AnyArray>) -> usize {
        // SAFETY: the method is an Array's.
        unsafe { number(self.size, array.sys()) }
    }

    /// Shows `read` an item below [`item_count`](Self::item_count). It must run no script, and change no container.
    #[inline(always)]
    pub fn with_item<T>(
        &self,
        array: &Handle<AnyArray>,
        index: usize,
        read: impl FnOnce(&Variant) -> T,
    ) -> T {
        // SAFETY: the engine gives the item's address, or null if there is none.
        let item = unsafe { (self.item_at)(array.sys(), index as i64).cast::<Variant>().as_ref() };
        read(item.expect("the index is below the size"))
    }

    /// Shows `read` a Dictionary's [`entry_kinds`](Self::entry_kinds), how many entries it has, and the entries. It must
    /// run no script, and change no container.
    #[inline(always)]
    pub fn with_entries<T>(
        &self,
        dictionary: &Handle<AnyDictionary>,
        read: impl FnOnce(Option<(Kind, Kind)>, usize, Entries) -> T,
    ) -> T {
        let lists;
        let (kinds, len, entries) = if let Some(layout) = self.layout {
            // SAFETY: the handle keeps the data alive, and `read` leaves it as it is.
            let ([key, value], len, nodes) =
                unsafe { layout.entries(dictionary.sys().cast::<*const u8>().read()) };
            (Kind::from_number(key as u8).zip(Kind::from_number(value as u8)), len, Entries::InPlace(nodes))
        } else {
            // SAFETY: each method is a Dictionary's, and assigns a new, writable Array to ours.
            let [keys, values] = unsafe {
                lists = [self.keys, self.values].map(|method| {
                    let mut list = VarArray::new();
                    method(dictionary.sys(), ptr::null(), list.sys_mut(), 0);
                    list
                });
                lists.each_ref().map(|list| self.slice_of(list))
            };
            (self.entry_kinds(dictionary), keys.len(), Entries::Listed(keys.iter().zip(values)))
        };
        read(kinds, len, entries)
    }

    /// Whether [`sole_values`](Self::sole_values) works for a Dictionary whose values are of this kind. A typed one
    /// must check and convert what is put into it.
    pub fn can_overwrite(&self, value: Kind) -> bool {
        self.layout.is_some() && value == Kind::Nil
    }

    /// The values of a Dictionary to which there is no other reference, to be overwritten.
    pub fn sole_values<'a>(
        &self,
        dictionary: &'a mut Variant,
    ) -> Option<impl Iterator<Item = &'a mut Variant> + use<'a>> {
        let Content::Dictionary(handle) = self.content(dictionary) else { return None };
        self.entry_kinds(&handle).filter(|(_, value)| self.can_overwrite(*value))?;
        // SAFETY: the Variant is that reference, and stays borrowed.
        unsafe { self.layout?.sole_values(handle.sys().cast::<*const u8>().read()) }
    }

    /// # Safety
    /// The Array must have no other reference. It must also be writable, because only then do its items lie in a row.
    unsafe fn slice_of<'a>(&self, array: &'a VarArray) -> &'a [Variant] {
        unsafe {
            match number(self.size, array.sys().cast_mut()) {
                0 => &[],
                len => slice::from_raw_parts((self.item_at)(array.sys(), 0).cast(), len),
            }
        }
    }
}

/// # Safety
/// The method must be one of the container's type that takes nothing, changes nothing and returns an int.
unsafe fn number(method: Method, container: sys::GDExtensionTypePtr) -> usize {
    let mut number = 0_i64;
    unsafe { method(container, ptr::null(), ptr::from_mut(&mut number).cast(), 0) };
    number as usize
}

pub fn new_array(element: Kind) -> VarArray {
    let mut array = VarArray::new();
    if element != Kind::Nil {
        let (class, script) = (StringName::default(), Variant::nil());
        // SAFETY: the array is new and empty, and every pointer outlives the call.
        unsafe {
            sys::interface_fn!(array_set_typed)(
                array.sys_mut(),
                element as _,
                class.string_sys(),
                script.var_sys(),
            );
        }
    }
    array
}

pub fn new_dictionary(key: Kind, value: Kind) -> VarDictionary {
    let mut dictionary = VarDictionary::new();
    if (key, value) != (Kind::Nil, Kind::Nil) {
        let (class, script) = (StringName::default(), Variant::nil());
        let (class, script, set_typed) =
            (class.string_sys(), script.var_sys(), sys::interface_fn!(dictionary_set_typed));
        // SAFETY: as for an array.
        unsafe { set_typed(dictionary.sys_mut(), key as _, class, script, value as _, class, script) };
    }
    dictionary
}

/// Adds a key that the Dictionary lacks. `Dictionary::set` makes eight calls into the engine for that.
pub fn insert_new(dictionary: &mut VarDictionary, key: &Variant, value: Variant) {
    // SAFETY: the engine returns the key's slot, which nothing else refers to. A value that was there only leaks.
    unsafe {
        let slot = sys::interface_fn!(dictionary_operator_index)(dictionary.sys_mut(), key.var_sys());
        slot.cast::<Variant>().write(value);
    }
}

/// Whether two values are equal and of one type. `==` takes several calls into the engine for that.
pub fn is_same(one: &Variant, other: &Variant) -> bool {
    // SAFETY: both are valid Variants, which the engine only reads.
    unsafe { sys::interface_fn!(variant_hash_compare)(one.var_sys(), other.var_sys()) != 0 }
}

/// A number that all references to one Array, Dictionary or packed array share while it lasts. 0 for anything else.
pub fn identity(value: &Variant) -> usize {
    let kind = value.get_type();
    let is_handle = matches!(kind, VariantType::ARRAY | VariantType::DICTIONARY);
    if !is_handle && kind.ord() < VariantType::PACKED_BYTE_ARRAY.ord() {
        return 0;
    }
    // SAFETY: the getter is that of the Variant's type, and only takes an address. An Array or a Dictionary is one
    // pointer to its shared data, and a packed array lies in the data that its Variants share.
    unsafe {
        let getter =
            sys::interface_fn!(variant_get_ptr_internal_getter)(kind.ord() as sys::GDExtensionVariantType);
        let place = getter.map_or(ptr::null_mut(), |get| get(value.var_sys().cast_mut()));
        if is_handle && !place.is_null() { place.cast::<usize>().read() } else { place.addr() }
    }
}

/// An argument that defaults to `null`, which gdext doesn't allow for a plain `Variant`.
#[derive(Clone, Debug, Default)]
pub struct OrNull(pub Variant);

impl GodotConvert for OrNull {
    type Via = Variant;

    fn godot_shape() -> GodotShape {
        Variant::godot_shape()
    }
}

impl ToGodot for OrNull {
    type Pass = ByValue;

    fn to_godot(&self) -> Variant {
        self.0.clone()
    }
}

impl FromGodot for OrNull {
    fn try_from_godot(value: Variant) -> Result<Self, ConvertError> {
        Ok(Self(value))
    }
}

// SAFETY: the trait is used only for default arguments, and the only default is null.
unsafe impl GodotImmutable for OrNull {}

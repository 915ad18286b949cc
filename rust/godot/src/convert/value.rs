//! A script's value to and from the bytes of `deltaplan_protocol::value`.

use deltaplan_protocol::value::{Kind, Layout, MAX_BYTES, MAX_DEPTH, Reader, Token, write};
use godot::meta::inspect::ElementType;
use godot::prelude::*;
use godot::sys::{self, GodotFfi};

use super::basics::{exact_text, string_of, type_name};
use super::fault::Fault;

const _: () = assert!(cfg!(target_endian = "little"), "numbers are copied as they lie in memory");

/// The bytes of `value`. An error names the faulty part by its path, which begins with `root`.
pub fn bytes_of(value: &Variant, root: &str) -> Result<Vec<u8>, String> {
    let mut writer = Writer { bytes: Vec::with_capacity(64), containers: Vec::new() };
    writer.value(value).map(|()| writer.bytes).map_err(|fault| fault.describe(root))
}

/// `bytes` must have passed `value::check`.
pub fn variant_of(bytes: &[u8]) -> Variant {
    read(&mut Reader::new(bytes))
}

struct Writer {
    bytes: Vec<u8>,
    /// The Arrays and Dictionaries around the current value.
    containers: Vec<Variant>,
}

impl Writer {
    fn value(&mut self, value: &Variant) -> Result<(), Fault> {
        let refuse = || Fault::new(format!("a value of the type {} can't be sent", type_name(value)));
        match kind_of(value.get_type()).ok_or_else(refuse)? {
            Kind::Nil => self.token(Token::Nil),
            Kind::Bool => self.token(Token::Bool(value.to())),
            Kind::Int => self.token(Token::Int(value.to())),
            Kind::Float => self.token(Token::Float(value.to())),
            Kind::PackedStringArray => {
                let strings = value.to::<PackedStringArray>();
                self.token(Token::Strings(strings.len()))?;
                strings.as_slice().iter().try_for_each(|text| self.text(Kind::String, text))
            }
            Kind::Array => self.container(value, |writer| writer.array(&value.to())),
            Kind::Dictionary => self.container(value, |writer| writer.dictionary(&value.to())),
            kind if kind.layout() == Layout::Text => self.text(kind, &value.stringify()),
            kind => with_numbers(kind, value, |numbers| self.token(Token::Numbers(kind, numbers))),
        }
    }

    fn container(
        &mut self,
        value: &Variant,
        items: impl FnOnce(&mut Self) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        if self.containers.iter().any(|outer| godot::global::is_same(outer, value)) {
            return Err(Fault::new(format!("the {} contains itself", type_name(value))));
        }
        if self.containers.len() == MAX_DEPTH {
            return Err(Fault::new(format!("a value may be nested {MAX_DEPTH} levels deep")));
        }
        self.containers.push(value.clone());
        items(self).map(|()| drop(self.containers.pop()))
    }

    fn array(&mut self, array: &AnyArray) -> Result<(), Fault> {
        let len = array.len();
        self.token(Token::Array { len, element: element_kind(array.element_type())? })?;
        let item =
            |index| self.value(&array.at(index)).map_err(|fault| fault.inside(&(index as i64).to_variant()));
        (0..len).try_for_each(item)
    }

    fn dictionary(&mut self, dictionary: &AnyDictionary) -> Result<(), Fault> {
        let (key, value) =
            (element_kind(dictionary.key_element_type())?, element_kind(dictionary.value_element_type())?);
        let len = self.check_room(dictionary.len())?;
        let (keys, values) = (dictionary.keys_array(), dictionary.values_array());
        self.token(Token::Dictionary { len, key, value })?;
        (0..len).try_for_each(|index| {
            let key = keys.at(index);
            self.value(&key).map_err(|fault| fault.inside_key(index))?;
            self.value(&values.at(index)).map_err(|fault| fault.inside(&key))
        })
    }

    fn text(&mut self, kind: Kind, text: &GString) -> Result<(), Fault> {
        self.check_room(text.len())?;
        self.token(Token::Text(kind, &string_of(text)))
    }

    fn token(&mut self, token: Token) -> Result<(), Fault> {
        if let Token::Numbers(_, numbers) = token {
            self.check_room(numbers.len())?;
        }
        write(&mut self.bytes, token);
        self.check_room(0).map(drop)
    }

    /// A huge part isn't worth copying just to be refused. It takes `bytes` at least, which are given back.
    fn check_room(&self, bytes: usize) -> Result<usize, Fault> {
        if self.bytes.len() + bytes > MAX_BYTES {
            return Err(Fault::new(format!("a value may take {MAX_BYTES} bytes, and this goes past that")));
        }
        Ok(bytes)
    }
}

fn kind_of(variant_type: VariantType) -> Option<Kind> {
    Kind::from_number(variant_type.ord().try_into().ok()?)
}

fn element_kind(element: ElementType) -> Result<Kind, Fault> {
    let variant_type = element.variant_type();
    kind_of(variant_type).ok_or_else(|| {
        let name = godot::global::type_string(variant_type.ord().into());
        Fault::new(format!("a container of the type {name} can't be sent"))
    })
}

fn read(reader: &mut Reader) -> Variant {
    match reader.token().unwrap_or(Token::Nil) {
        Token::Nil => Variant::nil(),
        Token::Bool(flag) => flag.to_variant(),
        Token::Int(number) => number.to_variant(),
        Token::Float(number) => number.to_variant(),
        Token::Text(Kind::StringName, text) => StringName::from(&exact_text(text)).to_variant(),
        Token::Text(Kind::NodePath, text) => NodePath::from(&exact_text(text)).to_variant(),
        Token::Text(_, text) => exact_text(text).to_variant(),
        Token::Numbers(kind, numbers) => from_numbers(kind, numbers),
        Token::Strings(len) => {
            (0..len).map(|_| read(reader).to::<GString>()).collect::<PackedStringArray>().to_variant()
        }
        Token::Array { len, element } => {
            let mut array = new_array(element);
            (0..len).for_each(|_| array.push(&read(reader)));
            array.to_variant()
        }
        Token::Dictionary { len, key, value } => {
            let mut dictionary = new_dictionary(key, value);
            (0..len).for_each(|_| dictionary.set(&read(reader), &read(reader)));
            dictionary.to_variant()
        }
    }
}

pub(super) fn new_array(element: Kind) -> VarArray {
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

pub(super) fn new_dictionary(key: Kind, value: Kind) -> VarDictionary {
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

/// # Safety
///
/// The type must be made of `u8`, `i32`, `i64`, `f32` or `f64` alone, in C's layout and with no padding.
unsafe trait Plain: Copy {}

fn memory_of<T: Plain>(items: &[T]) -> &[u8] {
    // SAFETY: a `Plain` type has no padding, so all of its bytes are initialised.
    unsafe { std::slice::from_raw_parts(items.as_ptr().cast(), size_of_val(items)) }
}

fn items_of<T: Plain>(bytes: &[u8]) -> impl Iterator<Item = T> {
    // SAFETY: each chunk has the type's size, and any bytes are a valid `Plain` value.
    bytes.chunks_exact(size_of::<T>()).map(|chunk| unsafe { chunk.as_ptr().cast::<T>().read_unaligned() })
}

macro_rules! numbers {
    (fixed: $($fixed:ident),*; packed: $($packed:ident of $item:ty),*; plain: $($plain:ty),*;) => {
        $(
            // SAFETY: gdext gives it the engine's layout, and the size shows that it has single precision.
            unsafe impl Plain for $fixed {}
            const _: () = assert!(matches!(Kind::$fixed.layout(), Layout::Fixed(size) if size == size_of::<$fixed>()));
        )*
        // SAFETY: these are the numbers themselves.
        $(unsafe impl Plain for $plain {})*

        pub(super) fn with_numbers<T>(kind: Kind, value: &Variant, take: impl FnOnce(&[u8]) -> T) -> T {
            match kind {
                $(Kind::$fixed => take(memory_of(&[value.to::<$fixed>()])),)*
                $(Kind::$packed => take(memory_of(value.to::<$packed>().as_slice())),)*
                other => unreachable!("{other:?} is not made of numbers"),
            }
        }

        pub(super) fn from_numbers(kind: Kind, bytes: &[u8]) -> Variant {
            match kind {
                $(Kind::$fixed => items_of::<$fixed>(bytes).next().map(|it| it.to_variant()).unwrap_or_default(),)*
                $(Kind::$packed => $packed::from(items_of::<$item>(bytes).collect::<Vec<_>>()).to_variant(),)*
                other => unreachable!("{other:?} is not made of numbers"),
            }
        }
    };
}

numbers! {
    fixed: Vector2, Vector2i, Rect2, Rect2i, Vector3, Vector3i, Transform2D, Vector4, Vector4i, Plane, Quaternion,
        Aabb, Basis, Transform3D, Projection, Color;
    packed: PackedByteArray of u8, PackedInt32Array of i32, PackedInt64Array of i64, PackedFloat32Array of f32,
        PackedFloat64Array of f64, PackedVector2Array of Vector2, PackedVector3Array of Vector3,
        PackedColorArray of Color, PackedVector4Array of Vector4;
    plain: u8, i32, i64, f32, f64;
}

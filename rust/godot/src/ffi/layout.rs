//! Where the engine keeps a Variant's value and a Dictionary's entries. Its API can only copy the entries into two new
//! Arrays, which takes several times as long as reading them. The engine doesn't promise this layout, so it is used
//! only if samples that were made through the API are found where it says.

use std::marker::PhantomData;
use std::ptr;
use std::sync::atomic::{AtomicU32, Ordering};

use deltaplan_protocol::value::Kind;
use godot::prelude::*;
use godot::sys::{self, GodotFfi};

/// The table lies within this many words of the start of a Dictionary's data, which is larger than that.
const SEARCHED_WORDS: usize = 8;
/// Enough for the sample's table to grow several times.
const SAMPLE_ENTRIES: i64 = 50;

/// The start of a Variant.
#[repr(C)]
struct Tagged {
    kind: u32,
    value: u64,
}

/// The end of a Dictionary's `HashMap`, and the types that follow it.
#[repr(C)]
struct Table {
    first: *const Node,
    last: *const Node,
    capacity_index: u32,
    len: u32,
    types: [ItemType; 2],
}

#[repr(C)]
struct ItemType {
    kind: u32,
    class_script_and_context: [usize; 3],
}

/// The entries are a linked list, in the order of their insertion.
#[repr(C)]
struct Node {
    next: *const Node,
    previous: *const Node,
    key: Variant,
    value: Variant,
}

/// To have one proves that the engine has this layout.
#[derive(Clone, Copy)]
pub(super) struct MemoryLayout {
    table_offset: usize,
}

pub struct Nodes<'a>(*const Node, PhantomData<&'a Variant>);

impl MemoryLayout {
    /// `inner` is the API's way to the address of a Variant's value, and `sample` an empty `Dictionary[int, float]`.
    pub fn find(inner: impl Fn(&Variant) -> *const u8, mut sample: VarDictionary) -> Option<Self> {
        let samples =
            vslice![true, 1, 1.5, "text", StringName::from("name"), varray![], VarDictionary::new()];
        let is_tagged = |sample: &Variant| {
            // SAFETY: a Variant is larger than this.
            let (kind, value) = unsafe { tag_and_value(sample) };
            kind == sample.get_type().ord() as u32 && value == inner(sample)
        };
        // The tests of a debug build also try the way through the API.
        let is_wanted = !cfg!(debug_assertions) || std::env::var_os("DELTAPLAN_READ_THROUGH_API").is_none();
        (is_wanted && samples.iter().all(is_tagged)).then_some(())?;

        (0..SAMPLE_ENTRIES).for_each(|key| sample.set(key, 0.5));
        _ = sample.remove(0);
        _ = sample.remove(7);
        sample.set(7, 0.5);
        let node_of = |key: i64| {
            // SAFETY: the Dictionary has that key, and the engine returns the place of its value.
            let value = unsafe {
                sys::interface_fn!(dictionary_operator_index)(
                    sample.sys().cast_mut(),
                    key.to_variant().var_sys(),
                )
            };
            value.cast_const().wrapping_byte_sub(std::mem::offset_of!(Node, value)).cast::<Node>()
        };
        let nodes = Vec::from_iter((1..SAMPLE_ENTRIES).filter(|key| *key != 7).chain([7]).map(node_of));
        // SAFETY: a Dictionary is one pointer to its data. Each further address is read only once the engine's own
        // memory has been seen to point at it, and the table only once its last known word has been.
        unsafe {
            let data = sample.sys().cast::<*const *const Node>().read();
            let ends = [nodes[0], nodes[nodes.len() - 1]];
            let word =
                (0..SEARCHED_WORDS).find(|word| data.add(*word).cast::<[*const Node; 2]>().read() == ends)?;
            let layout = Self { table_offset: word * size_of::<usize>() };
            let is_linked = |(index, node): (usize, &*const Node)| {
                (**node).next == nodes.get(index + 1).copied().unwrap_or(ptr::null())
            };
            let (kinds, len, mut entries) = layout.entries(data.cast());
            let is_sound = (kinds, len) == ([Kind::Int as u32, Kind::Float as u32], nodes.len())
                && nodes.iter().enumerate().all(is_linked)
                && references(data.cast()) == 1
                && Some(sample.clone()).is_some_and(|_second| references(data.cast()) == 2)
                && entries.next().is_some_and(|[key, _]| *key == 1.to_variant());
            is_sound.then_some(layout)
        }
    }

    /// The number of a Variant's type, and the address of its value if that is a bool, an int, a float, a String, a
    /// StringName, an Array or a Dictionary.
    #[inline(always)]
    pub fn tag_and_value(self, value: &Variant) -> (u32, *const u8) {
        // SAFETY: the samples have shown it.
        unsafe { tag_and_value(value) }
    }

    /// The numbers of the keys' and the values' types, the count of entries, and the entries.
    ///
    /// # Safety
    /// `data` must be a Dictionary's, which nothing changes or frees during `'a`.
    #[inline(always)]
    pub unsafe fn entries<'a>(self, data: *const u8) -> ([u32; 2], usize, Nodes<'a>) {
        let table = unsafe { &*data.add(self.table_offset).cast::<Table>() };
        ([table.types[0].kind, table.types[1].kind], table.len as usize, Nodes(table.first, PhantomData))
    }

    /// The places of a Dictionary's values, if it has only one reference. Nobody could tell a write to them from a new
    /// Dictionary, even if it is read-only.
    ///
    /// # Safety
    /// `data` must be a Dictionary's, to which the caller has a reference that nothing else uses during `'a`.
    pub unsafe fn sole_values<'a>(self, data: *const u8) -> Option<impl Iterator<Item = &'a mut Variant>> {
        let mut node = unsafe { (references(data) == 1).then(|| self.entries(data).2.0.cast_mut())? };
        Some(std::iter::from_fn(move || {
            let own = unsafe { node.as_mut()? };
            node = own.next.cast_mut();
            Some(&mut own.value)
        }))
    }
}

impl<'a> Iterator for Nodes<'a> {
    type Item = [&'a Variant; 2];

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        // SAFETY: the list ends with a null, and lives unchanged for `'a`.
        let node = unsafe { self.0.as_ref()? };
        self.0 = node.next;
        Some([&node.key, &node.value])
    }
}

#[inline(always)]
unsafe fn tag_and_value(value: &Variant) -> (u32, *const u8) {
    let tagged = value.var_sys().cast::<Tagged>();
    unsafe { ((*tagged).kind, (&raw const (*tagged).value).cast()) }
}

/// A Dictionary's data begins with the count of its references.
unsafe fn references(data: *const u8) -> u32 {
    unsafe { AtomicU32::from_ptr(data.cast_mut().cast()).load(Ordering::Acquire) }
}

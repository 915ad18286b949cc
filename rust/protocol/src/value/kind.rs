//! The types that a value may have.

/// How a value's bytes follow its type.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layout {
    /// Each of these kinds has a token of its own.
    Special,
    Text,
    /// This many bytes.
    Fixed(usize),
    /// A count, and that many items of this many bytes.
    Packed(usize),
}

macro_rules! kinds {
    ($($name:ident = $number:literal => $layout:expr,)*) => {
        /// The numbers are those of Godot's `Variant.Type`. RID, Object, Callable and Signal mean nothing in
        /// another process, and are left out.
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub enum Kind {
            $($name = $number,)*
        }

        impl Kind {
            pub fn from_number(number: u8) -> Option<Self> {
                match number {
                    $($number => Some(Self::$name),)*
                    _ => None,
                }
            }

            pub const fn layout(self) -> Layout {
                use Layout::*;
                match self {
                    $(Self::$name => $layout,)*
                }
            }
        }
    };
}

kinds! {
    Nil = 0 => Special,
    Bool = 1 => Special,
    Int = 2 => Special,
    Float = 3 => Special,
    String = 4 => Text,
    Vector2 = 5 => Fixed(8),
    Vector2i = 6 => Fixed(8),
    Rect2 = 7 => Fixed(16),
    Rect2i = 8 => Fixed(16),
    Vector3 = 9 => Fixed(12),
    Vector3i = 10 => Fixed(12),
    Transform2D = 11 => Fixed(24),
    Vector4 = 12 => Fixed(16),
    Vector4i = 13 => Fixed(16),
    Plane = 14 => Fixed(16),
    Quaternion = 15 => Fixed(16),
    Aabb = 16 => Fixed(24),
    Basis = 17 => Fixed(36),
    Transform3D = 18 => Fixed(48),
    Projection = 19 => Fixed(64),
    Color = 20 => Fixed(16),
    StringName = 21 => Text,
    NodePath = 22 => Text,
    Dictionary = 27 => Special,
    Array = 28 => Special,
    PackedByteArray = 29 => Packed(1),
    PackedInt32Array = 30 => Packed(4),
    PackedInt64Array = 31 => Packed(8),
    PackedFloat32Array = 32 => Packed(4),
    PackedFloat64Array = 33 => Packed(8),
    PackedStringArray = 34 => Special,
    PackedVector2Array = 35 => Packed(8),
    PackedVector3Array = 36 => Packed(12),
    PackedColorArray = 37 => Packed(16),
    PackedVector4Array = 38 => Packed(16),
}

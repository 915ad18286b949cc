class_name Sails
extends RefCounted
## The colours of the wings: one for each seat of a zone, and none that the land has.

## The first are the furthest apart, because most zones are small.
const PALETTE: Array[Color] = [
	Color("f0281e"),
	Color("1e64ff"),
	Color("ffe600"),
	Color("f028dc"),
	Color("00e1ff"),
	Color("ff8200"),
	Color("7d14d2"),
	Color("ffa0b9"),
	Color("14236e"),
	Color("820a28"),
	Color("aa96ff"),
	Color("1e1e1e"),
	Color("e6286e"),
	Color("1482b4"),
	Color("6e286e"),
	Color("b4dcff"),
]


## The `number`th colour, as a WingColors Dictionary.
static func colors(number: int) -> Dictionary:
	var color := PALETTE[posmod(number, PALETTE.size())]
	return {"hueDeg": color.h * 360.0, "sat": color.s, "value": color.v}


## `wing_colors` is a WingColors Dictionary, or null for the stock sail.
static func color_of(wing_colors: Variant) -> Color:
	if wing_colors == null:
		return Color(0.9, 0.9, 0.9)
	return Color.from_hsv(wing_colors.hueDeg / 360.0, wing_colors.sat, wing_colors.value)


## The first number from `wanted` on whose colour is not among `worn`.
static func first_free(wanted: int, worn: Array[Color]) -> int:
	for number in range(wanted, wanted + PALETTE.size()):
		if not is_worn(number, worn):
			return number
	return wanted


static func is_worn(number: int, worn: Array[Color]) -> bool:
	var own := color_of(colors(number))
	# A colour is rounded on its way through the network.
	var is_same := func(other: Color) -> bool:
		return Vector3(own.r - other.r, own.g - other.g, own.b - other.b).length() < 0.05
	return worn.any(is_same)

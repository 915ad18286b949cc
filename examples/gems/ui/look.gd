class_name Look
extends RefCounted
## The theme, and the few widgets that the screens are built from.

const TEXT := Color("eef1fb")
const MUTED := Color("9aa5c4")
const ACCENT := Color("ffcf5c")
const GOOD := Color("8ee86b")
const BAD := Color("ff7a85")
const NIGHT := Color("090a13")
const CARD := Color("161a2c")
const CONTROL := Color("29304f")
## The least width and height of whatever a finger must hit.
const TARGET := 44.0
## Each size of text that the screens use, and what it becomes on a small display.
const FONT_SIZES := {13: 13, 14: 14, 15: 14, 16: 15, 17: 16, 19: 16, 26: 19, 32: 22, 44: 28, 60: 36}


static func theme(is_small: bool) -> Theme:
	var made := Theme.new()
	var across := 8.0 if is_small else 12.0
	made.default_font_size = FONT_SIZES[16] if is_small else 16
	for size: int in FONT_SIZES:
		made.set_type_variation("Size%d" % size, "Label")
		made.set_font_size("font_size", "Size%d" % size, FONT_SIZES[size] if is_small else size)
	made.set_type_variation("Primary", "Button")
	var lights := {"normal": 0.0, "hover": 0.12, "pressed": 0.2, "hover_pressed": 0.26}
	for state: String in lights:
		made.set_stylebox(state, "Button", box(CONTROL.lightened(lights[state]), across, 6.0))
		made.set_stylebox(state, "Primary", box(ACCENT.lightened(lights[state]), across, 6.0))
	for state: String in ["", "hover_", "pressed_", "hover_pressed_", "focus_"]:
		made.set_color("font_%scolor" % state, "Primary", NIGHT)
		made.set_color("font_%scolor" % state, "Button", TEXT)
	var chosen := outlined(CONTROL, ACCENT, across)
	for state: String in ["pressed", "hover_pressed"]:
		made.set_stylebox(state, "Button", chosen)
		made.set_color("font_%s_color" % state, "Button", ACCENT)
	made.set_stylebox("disabled", "Button", box(Color(CONTROL, 0.45), across, 6.0))
	made.set_color("font_disabled_color", "Button", MUTED)
	made.set_stylebox("normal", "LineEdit", box(NIGHT, 12.0, 8.0))
	made.set_color("font_placeholder_color", "LineEdit", Color(MUTED, 0.7))
	for type: String in ["Button", "LineEdit"]:
		made.set_stylebox("focus", type, outlined(Color.TRANSPARENT, TEXT))
	made.set_type_variation("Chosen", "Button")
	for state: String in ["normal", "hover", "disabled"]:
		made.set_stylebox(state, "Chosen", chosen)
	made.set_color("font_disabled_color", "Chosen", TEXT)
	made.set_stylebox("slider", "HSlider", box(CONTROL, 0.0, 4.0))
	for part: String in ["grabber_area", "grabber_area_highlight"]:
		made.set_stylebox(part, "HSlider", box(ACCENT, 0.0, 4.0))
	made.set_stylebox("scroll", "VScrollBar", box(NIGHT, 3.0, 0.0))
	for part: String in ["grabber", "grabber_highlight", "grabber_pressed"]:
		made.set_stylebox(part, "VScrollBar", box(MUTED, 3.0, 8.0))
	_set_spacing(made, is_small)
	return made


static func _set_spacing(made: Theme, is_small: bool) -> void:
	var gap := 5 if is_small else 8
	var panel := Vector2(8.0, 4.0) if is_small else Vector2(14.0, 10.0)
	var card := Vector2(12.0, 10.0) if is_small else Vector2(28.0, 22.0)
	made.set_stylebox("panel", "PanelContainer", box(CARD, panel.x, panel.y))
	made.set_type_variation("Card", "PanelContainer")
	made.set_stylebox("panel", "Card", outlined(CARD, CONTROL, card.x, card.y))
	for type: String in ["BoxContainer", "VBoxContainer", "HBoxContainer"]:
		made.set_constant("separation", type, gap)
	for constant: String in ["h_separation", "v_separation"]:
		made.set_constant(constant, "HFlowContainer", gap)
	made.set_type_variation("Halves", "BoxContainer")
	made.set_constant("separation", "Halves", 14 if is_small else 32)
	made.set_constant("scrollbar_h_separation", "ScrollContainer", 4)
	made.set_constant("line_spacing", "Label", -1 if is_small else 3)


static func box(color: Color, across: float, down: float) -> StyleBoxFlat:
	var style := StyleBoxFlat.new()
	style.bg_color = color
	style.set_corner_radius_all(8)
	for side: Side in [SIDE_LEFT, SIDE_TOP, SIDE_RIGHT, SIDE_BOTTOM]:
		style.set_content_margin(side, down if side % 2 else across)
	return style


static func outlined(color: Color, rim: Color, across := 12.0, down := 6.0) -> StyleBoxFlat:
	var style := box(color, across, down)
	style.border_color = rim
	style.set_border_width_all(2)
	return style


## Adds a control that takes its share of a row. A finger that drags it scrolls what is around it.
static func add(parent: Node, control: Control) -> Control:
	control.size_flags_horizontal = Control.SIZE_EXPAND_FILL
	if control is BaseButton or control is PanelContainer:
		control.mouse_filter = Control.MOUSE_FILTER_PASS
	parent.add_child(control)
	return control


## The same for a control that a finger must hit.
static func target(parent: Node, control: Control) -> Control:
	control.custom_minimum_size = Vector2.ONE * TARGET
	return add(parent, control)


static func row(parent: Node) -> Control:
	return add(parent, HBoxContainer.new())


## A row that wraps.
static func flow(parent: Node) -> Control:
	return add(parent, HFlowContainer.new())


## A row that becomes a column on a narrow display.
static func split(parent: Node) -> Control:
	var control: BoxContainer = add(parent, BoxContainer.new())
	Display.follow(control, func() -> void: control.vertical = Display.is_narrow())
	return control


## The same with a wide gap, for the two halves of a dialog.
static func halves(parent: Node) -> Control:
	var control := split(parent)
	control.theme_type_variation = "Halves"
	return control


## Without a `gap` it has the theme's.
static func column(parent: Node, gap := -1) -> Control:
	var control := add(parent, VBoxContainer.new())
	if gap >= 0:
		control.add_theme_constant_override("separation", gap)
	return control


## It is cut off where the room ends, so that no player's name can bend a layout.
static func label(parent: Node, text: String, size := 16, color := TEXT) -> Label:
	var control: Label = add(parent, Label.new())
	control.text = text
	control.text_overrun_behavior = TextServer.OVERRUN_TRIM_ELLIPSIS
	control.theme_type_variation = "Size%d" % size
	control.add_theme_color_override("font_color", color)
	return control


## It is as wide as its text, which the game has written itself.
static func caption(parent: Node, text: String, size := 16, color := TEXT) -> Label:
	var control := label(parent, text, size, color)
	control.text_overrun_behavior = TextServer.OVERRUN_NO_TRIMMING
	control.size_flags_horizontal = Control.SIZE_FILL
	return control


static func paragraph(parent: Node, text: String, size := 15, color := MUTED) -> Label:
	var control := label(parent, text, size, color)
	control.text_overrun_behavior = TextServer.OVERRUN_NO_TRIMMING
	control.autowrap_mode = TextServer.AUTOWRAP_WORD_SMART
	return control


static func heading(parent: Node, text: String, size: int, color := TEXT) -> Label:
	var control := paragraph(parent, text, size, color)
	control.horizontal_alignment = HORIZONTAL_ALIGNMENT_CENTER
	return control


static func button(parent: Node, text: String, pressed: Callable, is_primary := false) -> Button:
	var control: Button = target(parent, Button.new())
	control.text = text
	control.theme_type_variation = "Primary" if is_primary else ""
	# It may remove the button, to which the end of the touch has yet to be delivered.
	control.pressed.connect(pressed, CONNECT_DEFERRED)
	return control


## A button of the match's screen, where the arrows, Enter and Space belong to the board.
static func tool(parent: Node, text: String, pressed: Callable, is_primary := false) -> Button:
	var control := button(parent, text, pressed, is_primary)
	control.focus_mode = Control.FOCUS_NONE
	return control


static func icon(parent: Node, title: String, width: float) -> TextureRect:
	var picture := TextureRect.new()
	picture.texture = Art.texture(title)
	picture.texture_filter = CanvasItem.TEXTURE_FILTER_LINEAR_WITH_MIPMAPS
	picture.expand_mode = TextureRect.EXPAND_IGNORE_SIZE
	picture.stretch_mode = TextureRect.STRETCH_KEEP_ASPECT_CENTERED
	picture.custom_minimum_size = Vector2.ONE * width
	parent.add_child(picture)
	return picture


## A column that scrolls, and takes the height that its parent has to spare.
static func list(parent: Node, min_height: float) -> Control:
	var scroll: ScrollContainer = add(parent, ScrollContainer.new())
	scroll.horizontal_scroll_mode = ScrollContainer.SCROLL_MODE_DISABLED
	scroll.size_flags_vertical = Control.SIZE_EXPAND_FILL
	scroll.custom_minimum_size.y = min_height
	scroll.follow_focus = true
	return column(scroll, 5)


## A row in the colour of muted text is the table's head.
static func table_row(table: Control, cells: Array, color: Color) -> void:
	var is_head := color == MUTED
	var card := add(table, PanelContainer.new())
	var fill := Color.TRANSPARENT if is_head else NIGHT
	card.add_theme_stylebox_override("panel", box(fill, 12.0, 5.0))
	var line := row(card)
	if cells[0]:
		caption(line, cells[0], 17).custom_minimum_size.x = 40.0
	label(line, cells[1], 14 if is_head else 17, color)
	caption(line, str(cells[2]), 14 if is_head else 17, color)


static func clear(parent: Node) -> void:
	for child in parent.get_children():
		parent.remove_child(child)
		child.queue_free()

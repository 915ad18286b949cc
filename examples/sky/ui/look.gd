class_name Look
extends RefCounted
## The theme of every screen, and the few widgets that they are built from.

const TEXT := Color(0.96, 0.98, 1.0)
const MUTED := Color(0.7, 0.78, 0.87)
const ACCENT := Color(1.0, 0.8, 0.35)
const GOOD := Color(0.6, 0.95, 0.6)
const BAD := Color(1.0, 0.66, 0.6)
const NIGHT := Color(0.05, 0.1, 0.18)


## A full-window Control that carries the theme and lets the mouse through.
static func screen(parent: Node) -> Control:
	var control := Control.new()
	control.theme = _theme()
	control.mouse_filter = Control.MOUSE_FILTER_IGNORE
	control.set_anchors_preset(Control.PRESET_FULL_RECT)
	parent.add_child(control)
	return control


## Pins `control` to a point of its parent, from (0, 0) to (1, 1), growing inwards from there.
static func pin(control: Control, at: Vector2, margin := Vector2(20.0, 20.0)) -> void:
	var inset := (Vector2.ONE - at * 2.0) * margin
	for side: Side in [SIDE_LEFT, SIDE_TOP, SIDE_RIGHT, SIDE_BOTTOM]:
		control.set_anchor_and_offset(side, at[side % 2], inset[side % 2], true)
	var growth := {
		0.0: Control.GROW_DIRECTION_END,
		0.5: Control.GROW_DIRECTION_BOTH,
		1.0: Control.GROW_DIRECTION_BEGIN,
	}
	control.grow_horizontal = growth[at.x]
	control.grow_vertical = growth[at.y]


## Gives `panel` a dark, rounded background, and returns the column inside it.
static func card(panel: PanelContainer, opacity: float, padding: float) -> VBoxContainer:
	panel.add_theme_stylebox_override(
		"panel", _box(Color(NIGHT, opacity), 14, padding, padding * 0.7)
	)
	return column(panel)


static func column(parent: Control) -> VBoxContainer:
	var box := VBoxContainer.new()
	parent.add_child(box)
	return box


static func row(parent: Control) -> HBoxContainer:
	var box := HBoxContainer.new()
	parent.add_child(box)
	return box


## A column that scrolls once it is taller than `max_height`.
static func list(parent: Control, max_height: float) -> VBoxContainer:
	var scroll := ScrollContainer.new()
	scroll.horizontal_scroll_mode = ScrollContainer.SCROLL_MODE_DISABLED
	scroll.follow_focus = true
	parent.add_child(scroll)
	var box := column(scroll)
	box.size_flags_horizontal = Control.SIZE_EXPAND_FILL
	box.add_theme_constant_override("separation", 4)
	box.minimum_size_changed.connect(
		func() -> void: scroll.custom_minimum_size.y = minf(box.get_minimum_size().y, max_height)
	)
	return box


static func label(parent: Control, text: String, size := 18, color := TEXT) -> Label:
	var control := Label.new()
	control.text = text
	control.add_theme_font_size_override("font_size", size)
	control.add_theme_color_override("font_color", color)
	parent.add_child(control)
	return control


static func centered(parent: Control, text: String, size := 18, color := TEXT) -> Label:
	var control := label(parent, text, size, color)
	control.horizontal_alignment = HORIZONTAL_ALIGNMENT_CENTER
	return control


## A right-aligned column of a table row.
static func figure(parent: Control, width: float, color := TEXT) -> Label:
	var control := label(parent, "", 18, color)
	control.horizontal_alignment = HORIZONTAL_ALIGNMENT_RIGHT
	control.custom_minimum_size.x = width
	return control


static func button(parent: Control, text: String, pressed: Callable) -> Button:
	var control := Button.new()
	control.text = text
	control.size_flags_horizontal = Control.SIZE_EXPAND_FILL
	control.pressed.connect(pressed)
	parent.add_child(control)
	return control


## A dot of a wing's colour, which is the `bg_color` of what this returns.
static func swatch(parent: Control, color: Color) -> StyleBoxFlat:
	var dot := Panel.new()
	var paint := _box(color, 7, 0.0, 0.0)
	# Without a rim, a dark wing's colour is lost on the card.
	paint.border_color = MUTED
	paint.set_border_width_all(1)
	dot.add_theme_stylebox_override("panel", paint)
	dot.custom_minimum_size = Vector2(14.0, 14.0)
	dot.size_flags_vertical = Control.SIZE_SHRINK_CENTER
	parent.add_child(dot)
	return paint


static func clear(parent: Control) -> void:
	for child in parent.get_children():
		parent.remove_child(child)
		child.queue_free()


static func metres(length: float) -> String:
	return TranslationServer.translate("%d m") % roundi(length)


static func distance(length: float) -> String:
	if length < 1000.0:
		return metres(length)
	return TranslationServer.translate("%s km") % ("%.1f" % (length / 1000.0)).trim_suffix(".0")


static func climb(speed: float) -> String:
	return TranslationServer.translate("%s m/s") % ("%+.1f" % speed)


static func minutes(seconds: float) -> String:
	var whole := maxi(floori(seconds), 0)
	return "%d:%02d" % [floori(whole / 60.0), whole % 60]


static func race_time(milliseconds: int) -> String:
	return "%s.%03d" % [minutes(milliseconds / 1000.0), milliseconds % 1000]


static func _theme() -> Theme:
	var theme := Theme.new()
	theme.default_font_size = 18
	var focus := _box(Color.TRANSPARENT, 8, 0.0, 0.0)
	focus.border_color = ACCENT
	focus.set_border_width_all(2)
	var fills := {"normal": 0.13, "hover": 0.22, "pressed": 0.3, "disabled": 0.05}
	for state: String in fills:
		theme.set_stylebox(state, "Button", _box(Color(0.6, 0.8, 1.0, fills[state]), 8, 14.0, 8.0))
	theme.set_stylebox("normal", "LineEdit", _box(Color(0.0, 0.02, 0.06, 0.55), 8, 12.0, 8.0))
	for type: String in ["Button", "LineEdit"]:
		theme.set_stylebox("focus", type, focus)
		theme.set_color("font_color", type, TEXT)
	theme.set_color("font_disabled_color", "Button", Color(TEXT, 0.7))
	theme.set_color("font_focus_color", "Button", ACCENT)
	theme.set_color("font_placeholder_color", "LineEdit", Color(MUTED, 0.6))
	theme.set_constant("separation", "VBoxContainer", 8)
	theme.set_constant("separation", "HBoxContainer", 10)
	return theme


static func _box(color: Color, radius: int, across: float, down: float) -> StyleBoxFlat:
	var box := StyleBoxFlat.new()
	box.bg_color = color
	box.set_corner_radius_all(radius)
	box.content_margin_left = across
	box.content_margin_right = across
	box.content_margin_top = down
	box.content_margin_bottom = down
	return box

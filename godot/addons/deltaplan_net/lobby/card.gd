extends Control
## What is around the lobby's pages: their place on any display, the focus, and the lines of news.

@warning_ignore_start(
	"inferred_declaration", "return_value_discarded", "shadowed_global_identifier"
)

signal opened
signal retranslated

const Widgets := preload("widgets.gd")
const Words := preload("words.gd")

const WIDTH: float = 460.0
const MARGIN: float = 8.0
## The focus is drawn this far around a control, and scrolling would cut it off.
const OUTLINE: int = 2
## With less room than this, all of it shrinks.
const LEAST_ROOM: Vector2 = Vector2(340.0, 300.0)

## The pages' parent.
var body: Control

var _page: Control
var _shade := ColorRect.new()
## In units that are about a CSS pixel, however the game stretches its own.
var _room := Control.new()
var _panel := PanelContainer.new()
var _scroll := ScrollContainer.new()
var _error: Label
var _notice := PanelContainer.new()
var _notice_text: Label
var _corner: Button


func _init(own_theme: Theme, title: String) -> void:
	theme = preload("theme.tres")
	_room.theme = own_theme
	# Players' names must stay as they are, so the lobby translates its own texts by itself.
	auto_translate_mode = AUTO_TRANSLATE_MODE_DISABLED
	_shade.color = Color(0.0, 0.0, 0.0, 0.5)
	for control: Control in [self, _shade]:
		control.set_anchors_preset(PRESET_FULL_RECT)
	for control: Control in [self, _room, _notice]:
		control.mouse_filter = MOUSE_FILTER_IGNORE
	add_child(_shade)
	add_child(_room)
	_add_panel(title)
	_corner = Widgets.button(_room, "", opened.emit)
	_corner.name = "Corner"
	_corner.focus_mode = FOCUS_NONE
	_notice.theme_type_variation = &"NetLobbyCard"
	_room.add_child(_notice)
	_notice_text = Widgets.label(_notice, "")
	_notice_text.name = "Notice"
	_notice_text.autowrap_mode = TextServer.AUTOWRAP_OFF
	for changed: Signal in [resized, body.minimum_size_changed, _panel.minimum_size_changed]:
		changed.connect(_fit, CONNECT_DEFERRED)


func _ready() -> void:
	get_window().size_changed.connect(_fit, CONNECT_DEFERRED)
	get_viewport().gui_focus_changed.connect(_fit.unbind(1), CONNECT_DEFERRED)


func _notification(what: int) -> void:
	if what == NOTIFICATION_TRANSLATION_CHANGED and is_node_ready():
		Widgets.retranslate(self)
		retranslated.emit.call_deferred()


## Godot's own map gives `ui_accept` no button of a gamepad.
func _unhandled_input(event: InputEvent) -> void:
	var button := event as InputEventJoypadButton
	if (
		_page
		and button
		and button.button_index == JOY_BUTTON_A
		and not event.is_action("ui_accept")
	):
		var action := InputEventAction.new()
		action.action = &"ui_accept"
		action.pressed = button.pressed
		get_viewport().set_input_as_handled()
		get_viewport().push_input.call_deferred(action)


## With no page, only a button with the zone's code is left.
func show_page(page: Control, code: String) -> void:
	var is_new := page != _page
	_page = page
	for other: Control in body.get_children():
		other.visible = other == page
	_shade.visible = page != null
	_panel.visible = page != null
	_corner.visible = page == null
	_corner.text = Words.say("Zone %s") % code if code else Words.say("Menu")
	if page and (is_new or not get_viewport().gui_get_focus_owner()):
		_focus_first(page)
	_fit()


func show_error(text: String) -> void:
	_error.text = text
	_error.visible = text != ""


func show_notice(text: String) -> void:
	_notice_text.text = text
	_notice.visible = text != ""
	_fit()


func _add_panel(title: String) -> void:
	_panel.theme_type_variation = &"NetLobbyCard"
	_room.add_child(_panel)
	var column := Widgets.column(_panel)
	var heading := Widgets.label(column, "", &"NetLobbyTitle")
	heading.text = title
	heading.auto_translate_mode = AUTO_TRANSLATE_MODE_ALWAYS
	heading.horizontal_alignment = HORIZONTAL_ALIGNMENT_CENTER
	_scroll.horizontal_scroll_mode = ScrollContainer.SCROLL_MODE_DISABLED
	_scroll.follow_focus = true
	column.add_child(_scroll)
	var inset := Widgets.add(_scroll, MarginContainer.new())
	for side: String in ["left", "top", "right", "bottom"]:
		inset.add_theme_constant_override("margin_" + side, OUTLINE)
	body = Widgets.column(inset)
	_error = Widgets.label(column, "", &"NetLobbyError")
	_error.name = "Error"


## A button and not a field, whose focus would raise a phone's keyboard.
func _focus_first(page: Control) -> void:
	var first: Button = null
	for button: Button in page.find_children("", "Button", true, false):
		if button.is_visible_in_tree() and not button.disabled:
			first = (
				button if not first or button.theme_type_variation == &"NetLobbyPrimary" else first
			)
	if first:
		first.grab_focus()


func _fit() -> void:
	if not is_inside_tree() or not size.x * size.y > 0.0:
		return
	var pixel_ratio := 1.0 if OS.has_feature("pc") else DisplayServer.screen_get_scale()
	var zoom := maxf(1.0, pixel_ratio / get_viewport().get_final_transform().get_scale().x)
	zoom = minf(zoom, minf(size.x / LEAST_ROOM.x, size.y / LEAST_ROOM.y))
	_room.scale = Vector2.ONE * zoom
	_room.size = size / zoom
	var space := _room.size - Vector2.ONE * 2.0 * MARGIN
	var frame := _panel.get_combined_minimum_size().y - _scroll.get_combined_minimum_size().y
	var height := body.get_combined_minimum_size().y + 2.0 * OUTLINE
	_scroll.custom_minimum_size.y = clampf(space.y - frame, 0.0, height)
	_panel.size = Vector2(minf(WIDTH, space.x), 0.0)
	_panel.position = ((_room.size - _panel.size) / 2.0).round()
	# A phone's keyboard may cover the lower half.
	var field := get_viewport().gui_get_focus_owner() as LineEdit
	if field and _panel.is_ancestor_of(field) and DisplayServer.is_touchscreen_available():
		_panel.position.y -= maxf(field.global_position.y / zoom - _room.size.y / 4.0, 0.0)
	_corner.size = Vector2.ZERO
	_corner.position = Vector2(_room.size.x - _corner.size.x - MARGIN, MARGIN)
	_notice.size = Vector2.ZERO
	_notice.position = Vector2(
		(_room.size.x - _notice.size.x) / 2.0, space.y + MARGIN - _notice.size.y
	)

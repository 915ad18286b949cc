class_name Inspector
extends PanelContainer
## Shows an offer: what is in the selected cell, and a button with a price for each action.

signal action_chosen(action: Dictionary)
## The cells that the action under the mouse would use up.
signal parts_hovered(cells: Array)
## A finger can't hover, so its first tap on such an action asks to see them, and a second takes it.
signal parts_wanted(cells: Array)

## The buttons rest after a press, or the second half of a double click would buy the next thing.
const REST_MS := 400
## Two buttons with no more letters than this share a row.
const SHORT_TEXT := 17

var _resting_until := 0
var _list: Control
var _scroll: ScrollContainer
var _cell := Selection.NONE
## The action that waits for its second tap.
var _armed := {}
var _armed_button: Button
## What the list shows. Views come ten times a second, and a button must outlast a click.
var _shown := []


func _init() -> void:
	size_flags_vertical = SIZE_EXPAND_FILL
	_list = Look.list(self, 0.0)
	_list.add_theme_constant_override("separation", 4)
	_scroll = _list.get_parent()
	for changed: Signal in [_scroll.resized, _list.resized]:
		changed.connect(_keep_armed_in_sight, CONNECT_DEFERRED)


func show_offer(offer: Offers.Offer) -> void:
	var is_resting := Time.get_ticks_msec() < _resting_until
	if _armed not in offer.actions:
		_armed = {}
	var shown := [offer.title, offer.lines, offer.actions, is_resting, _armed, Display.is_small]
	if shown == _shown:
		return
	_shown = shown
	parts_hovered.emit(_armed.get("parts", []))
	_armed_button = null
	Look.clear(_list)
	if offer.cell != _cell:
		_cell = offer.cell
		_scroll.scroll_vertical = 0
	if offer.title.is_empty():
		Look.paragraph(_list, "Select a cell to see what is there.")
		return
	var top := Look.row(_list)
	if offer.gem and not offer.ghost:
		Look.icon(top, offer.gem.kind, 22.0)
	Look.label(top, offer.title, 19)
	# Where room is short the buttons come early, so that the first is in sight without scrolling.
	var early := 1 if Display.is_small else offer.lines.size()
	var color := Look.BAD if offer.blocks else Look.MUTED
	for line: String in offer.lines.slice(0, early):
		Look.paragraph(_list, line, 14, color)
	_add_buttons(offer.actions, is_resting)
	for line: String in offer.lines.slice(early):
		Look.paragraph(_list, line, 14, color)


func _add_buttons(actions: Array[Dictionary], is_resting: bool) -> void:
	var open_row: Control = null
	for action in actions:
		var text: String = action.text + (" · %d gold" % action.price if action.price else "")
		var is_short := text.length() <= SHORT_TEXT and not _shows_parts_first(action)
		var row := open_row if open_row and is_short else Look.row(_list)
		open_row = row if is_short and row != open_row else null
		var is_armed := action == _armed
		text = "Tap again: " + text if is_armed else text
		var button := Look.tool(row, text, _on_pressed.bind(action), is_armed)
		button.alignment = HORIZONTAL_ALIGNMENT_LEFT
		button.autowrap_mode = TextServer.AUTOWRAP_WORD_SMART
		button.disabled = is_resting or not action.is_open
		if is_armed:
			_armed_button = button
		button.mouse_entered.connect(_on_hover.bind(action.parts))
		button.mouse_exited.connect(_on_hover.bind([]))
		if not action.is_open and _shows_parts_first(action):
			button.gui_input.connect(_on_closed_action_input.bind(action))


## Its longer text may have pushed it out.
func _keep_armed_in_sight() -> void:
	if _armed_button:
		_scroll.ensure_control_visible(_armed_button)


## The player has picked a moved stone themselves.
func _shows_parts_first(action: Dictionary) -> bool:
	return not action.parts.is_empty() and action.command != "move"


## After a touch, Godot takes the mouse to rest where the finger was.
func _on_hover(parts: Array) -> void:
	if not Display.is_touch:
		parts_hovered.emit(parts)


func _on_closed_action_input(event: InputEvent, action: Dictionary) -> void:
	if event is InputEventScreenTouch and event.is_pressed():
		parts_hovered.emit(action.parts)
		parts_wanted.emit(action.parts)


func _on_pressed(action: Dictionary) -> void:
	if Time.get_ticks_msec() < _resting_until:
		return
	if Display.is_touch and _shows_parts_first(action) and action != _armed:
		_armed = action
		parts_wanted.emit(action.parts)
		return
	_armed = {}
	_resting_until = Time.get_ticks_msec() + REST_MS
	action_chosen.emit(action)
